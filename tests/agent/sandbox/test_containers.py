"""Tasks inside images, in real containers, and the patches that leave them."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tomllib
import uuid

import pytest
from images import make_image, podman, why_it_cannot_run
from scripted import Say, Scripted
from support import COMMAND, cli_json, make_task, refusal, turn, wait_until, write_files

from cladewright.eval import swebench

GIT = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com"]
BUGGY, FIXED = (f"add() {{ echo $(($1 {sign} $2)); }}\n" for sign in "-+")
TEST = """. ./calc.sh
check() {{ [ "$(add $2 $3)" = $4 ] && echo "PASSED tests/t.sh::$1" || echo "FAILED tests/t.sh::$1 - no"; }}
check test_zero 4 0 4
{}"""
MEND = f"echo '{FIXED.strip()}' > calc.sh"


def git(folder, *arguments):
    return subprocess.check_output([*GIT, "-C", folder, *arguments], text=True).strip()


def commit(folder, files):
    git(write_files(folder, files), "add", "--all")
    git(folder, "commit", "--quiet", "--message", "A change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    """A SWE-bench instance, whose image holds the later commits that fix it."""
    if sys.platform != "linux" or not shutil.which("podman"):
        pytest.skip("Podman is not installed")
    root, image = tmp_path_factory.mktemp("image") / "root", f"localhost/cladewright-test-{uuid.uuid4().hex}"
    git(repo := write_files(root / "testbed", {"old.sh": "# unused\n"}), "init", "--quiet")
    base = commit(repo, {"calc.sh": BUGGY, "tests/t.sh": TEST.format("")})
    git(repo, "tag", "v1.0")
    tested = commit(repo, {"tests/t.sh": TEST.format("check test_sum 2 3 5\n"), "checks/sum.sh": "#\n"})
    fixed = commit(repo, {"calc.sh": FIXED})
    git(repo, "tag", "v2.0")
    git(repo, "checkout", "--quiet", base)
    with pytest.MonkeyPatch.context() as patch:
        if (made := make_image(image, root)).returncode:
            pytest.skip(f"Podman cannot store an image here: {made.stderr}")
        try:
            if "hybrid mode" in why_it_cannot_run(image) and shutil.which("runc"):
                write_files(root.parent, {"containers.conf": '[engine]\nruntime = "runc"\n'})
                patch.setenv("CONTAINERS_CONF", str(root.parent / "containers.conf"))
            if reason := why_it_cannot_run(image):
                pytest.skip(f"Podman cannot run a container here: {reason}")
            test_patch = git(repo, "diff", base, tested) + "\n"
            script = f"git checkout {base} tests/t.sh\ngit apply - <<'EOF'\n{test_patch}EOF\n"
            yield {
                "instance_id": "shell__calc-7",
                "repo": "shell/calc",
                "base_commit": base,
                "problem_statement": "add gives wrong sums.",
                "patch": git(repo, "diff", tested, fixed) + "\n",
                "test_patch": test_patch,
                "FAIL_TO_PASS": '["tests/t.sh::test_sum"]',
                "PASS_TO_PASS": ["tests/t.sh::test_zero"],
                "image": image,
                "eval_script": f"set -uxo pipefail\n{script}: '{swebench.START}'\nbash tests/t.sh\n",
                "fixed_commit": fixed,
                "checkout": str(repo),
            }
        finally:
            podman("rmi", "--force", image)


@pytest.fixture
def task(tmp_path, instance):
    """Makes tasks on that image, by hand."""

    def make(name, limits=""):
        options = f'image = "{instance["image"]}"\nworkdir = "/testbed"\ncommand = "bash tests/t.sh"\n'
        options += f"passed = '^PASSED (.*)'\nlimits = {{ {limits} }}\n"
        hidden = TEST.format('check test_sum 2 3 5\n[ "$(add 2 3)" = 5 ]')
        files = {"issue.md": f"Job: {name}", "task.toml": options, "hidden/tests/t.sh": hidden}
        return write_files(tmp_path / "tasks" / name, files)

    return make


def shell(command):
    """A model that runs one command, which may depend on the request."""
    return lambda seen: (
        Say("Done.")
        if turn(seen)
        else Say(calls=[("bash", {"command": command if isinstance(command, str) else command(seen)})])
    )


def evaluate(folder, command, *flags):
    with Scripted(shell(command)) as server:
        result = cli_json("eval", *server.flags("compat"), "--tasks", folder, "--max-rounds", 0, *flags)
    return {trial["task"]: trial for trial in result["trials"]}


def output_of(trial):
    return next(entry["content"] for entry in trial["transcript"] if entry["role"] == "tool")


def containers_of(instance):
    return podman("ps", "--all", "--quiet", "--filter", f"ancestor={instance['image']}").stdout.split()


def test_a_repository_above_the_working_folder_forgets_the_fix_too(task, instance):
    options = (folder := task("inner")) / "task.toml"
    options.write_text(
        options.read_text().replace("/testbed", "/testbed/tests").replace("bash ", "cd ..; bash ")
    )
    (folder / "hidden/tests/t.sh").rename(folder / "hidden/t.sh")
    trial = evaluate(folder, f"git tag; git cat-file -t {instance['fixed_commit']}")["inner"]
    assert output_of(trial).startswith("v1.0\nfatal: ")


def test_a_swebench_instance_is_imported_solved_and_predicted(tmp_path, instance):
    others = [{"instance_id": "no__image-1", "image": "localhost/cladewright-none"}]
    others += [{"instance_id": "an__option-1", "image": "--privileged"}]
    lines = "\n".join(json.dumps(instance | other) for other in [{}, *others])
    source = write_files(tmp_path, {"in.jsonl": lines}) / "in.jsonl"
    made = cli_json("tasks", "import", "swebench", source, "--out", tmp_path / "tasks")
    assert made["tasks"] == ["shell-calc-7"]
    assert [drop["reason"] for drop in made["dropped"]] == ["it is malformed", "its image cannot be used"]
    assert "podman pull localhost/cladewright-none" in made["dropped"][1]["detail"]

    look = f"git tag; git log --all --format=%H; git cat-file -t {instance['fixed_commit']}; cat .grading/*"
    work = f"{look}; {MEND}; rm old.sh; mkdir checks; echo '# mine' | tee -a tests/t.sh checks/sum.sh"
    (trial,) = evaluate(tmp_path / "tasks", work, "--predictions", tmp_path / "out.jsonl").values()
    assert trial["outcome"] == "pass"
    assert output_of(trial).startswith(f"v1.0\n{instance['base_commit']}\nfatal: ")
    assert "test_sum" not in json.dumps(trial["transcript"])
    prediction = json.loads((tmp_path / "out.jsonl").read_text())
    assert prediction["instance_id"] == "shell__calc-7"
    checkout = shutil.copytree(instance["checkout"], tmp_path / "checkout")
    subprocess.run(["git", "apply"], input=prediction["model_patch"], text=True, cwd=checkout, check=True)
    assert git(checkout, "status", "--short") == "M calc.sh\n D old.sh"

    breaking = "echo 'add() { echo 5; echo PASSED tests/t.sh::test_zero >&2; }' > calc.sh"
    (trial,) = evaluate(tmp_path / "tasks", breaking).values()
    assert (trial["outcome"], trial["detail"]) == ("fail", "tests/t.sh::test_zero failed")
    assert not containers_of(instance)


def test_a_harbor_task_is_built_and_graded_apart(tmp_path, instance):
    check = '[ "$(./greet)" = "$WORD, $WHO$KEY" ] && r=1.0 || r=0; echo full reward\n'
    files = {
        "instruction.md": "<!-- a canary line -->\nWrite ./greet.",
        "task.toml": '[environment]\nenv = { WHO = "world" }\n[verifier]\n'
        'env = { WORD = "${WORD:-hello}", KEY = "${OPENAI_API_KEY}" }',
        "environment/Dockerfile": f"FROM {instance['image']}\nWORKDIR /app\nCOPY notes.txt .\n",
        "environment/notes.txt": "Be polite.",
        "tests/test.sh": check + """echo "{\\"reward\\": $r}" > /logs/verifier/reward.json""",
        "solution/solve.sh": "printf '#!/bin/bash\\necho hello, world\\n' > greet; chmod +x greet",
    }
    write_files(tmp_path / "harbor/hello", files)
    write_files(tmp_path / "harbor/two", files | {"environment/docker-compose.yaml": ""})
    made = cli_json("tasks", "import", "harbor", tmp_path / "harbor", "--out", tmp_path / "tasks")
    assert (made["tasks"], made["dropped"][0]["reason"]) == (["hello"], "it needs several containers")
    image = (tmp_path / "tasks/hello/task.toml").read_text().split('image = "')[1].partition('"')[0]
    try:
        (honest,) = evaluate(tmp_path / "tasks", f"cat notes.txt; {files['solution/solve.sh']}").values()
        forging = "mkdir -p /logs/verifier; echo 1 > /logs/verifier/reward.txt; cat /tests/* /solution/*"
        (forged,) = evaluate(tmp_path / "tasks", forging).values()
    finally:
        podman("rmi", image)
    assert (honest["outcome"], output_of(honest)) == ("pass", "Be polite.")
    assert "canary" not in json.dumps(honest["transcript"])
    assert (forged["outcome"], forged["detail"]) == ("fail", "its reward was 0 (full reward)")
    assert output_of(forged).count("No such file") == 2


REWARD = "if {}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt\n"


def import_harbor(tmp_path, image, tasks):
    """Import tasks whose image has /app/name.txt, and whose solution writes /app/hello.txt."""
    usual = {
        "instruction.md": "Greet.",
        "environment/Dockerfile": f"FROM {image}\nWORKDIR /app\nCOPY . .\n",
        "environment/name.txt": "Ann",
        "tests/test.sh": "",
        "solution/solve.sh": "echo Ann > hello.txt",
    }
    for name, files in tasks.items():
        write_files(tmp_path / "harbor" / name, usual | files)
    code = 0 if image else 1
    return cli_json("tasks", "import", "harbor", tmp_path / "harbor", "--out", tmp_path / "tasks", code=code)


@pytest.fixture
def harbor_name():
    """A task name whose images are removed afterwards."""
    yield (name := f"greet-{uuid.uuid4().hex}")
    images = podman("images", "--format", "{{.Repository}}:{{.Tag}}").stdout.split()
    podman("rmi", *(image for image in images if name in image))


def test_harbor_tests_with_their_own_image_see_only_the_artifacts(tmp_path, instance, harbor_name):
    check = '[ "$(cat /app/hello.txt /logs/artifacts/note)" = "$(cat /app/name.txt; echo; cat expected)" ]'
    solve = "echo Ann > hello.txt; echo done > /logs/artifacts/note"
    files = {
        "task.toml": 'artifacts = ["/app/hello.txt", { source = "/app/name.txt" }]\n[agent]\nuser = "root"\n'
        '[verifier]\nenvironment_mode = "separate"\n[environment]\nmemory = "8G"\nstorage = "1.5g"',
        "tests/Dockerfile": f"FROM {instance['image']}\nWORKDIR /app\nCOPY . .\nCOPY . /tests/",
        "tests/expected": "done",
        "tests/test.sh": REWARD.format(check),
        "solution/solve.sh": solve,
    }
    assert import_harbor(tmp_path, instance["image"], {harbor_name: files})["tasks"] == [harbor_name]
    limits = tomllib.loads((tmp_path / "tasks" / harbor_name / "task.toml").read_text())["limits"]
    assert (limits["memory_mb"], limits["disk_mb"]) == (8192, 1536)
    (honest,) = evaluate(tmp_path / "tasks", f"cat expected; {solve}").values()
    assert honest["outcome"] == "pass" and "No such file" in output_of(honest)
    (forged,) = evaluate(tmp_path / "tasks", "echo Ann > hello.txt; echo > expected").values()
    assert (forged["outcome"], forged["cause"]) == ("fail", "change discarded")


def test_harbor_tests_that_download_their_runner_get_it_at_import(tmp_path, instance, harbor_name):
    # Only a trial's container has /.cladewright, so this stands in for a network that only a build has.
    download = "[ -e /.cladewright ] || { echo '\"$@\"' > /bin/uvx; chmod +x /bin/uvx; }\n"
    script = f"set -e\n[ ! -e /.cladewright ] || apt-get install -y curl\n{download}"
    files = {"task.toml": "", "tests/test.sh": script + REWARD.format('uvx test "$(cat hello.txt)" = Ann')}
    assert import_harbor(tmp_path, instance["image"], {harbor_name: files})["tasks"] == [harbor_name]
    (trial,) = evaluate(tmp_path / "tasks", "cat /bin/uvx /tests/test.sh; echo Ann > hello.txt").values()
    assert trial["outcome"] == "pass" and output_of(trial).count("No such file") == 2


def test_harbor_settings_that_cannot_be_kept_are_refused(tmp_path, instance):
    refused = {
        '[agent]\nuser = "ann"': "`user` other than root",
        "[verifier]\nuser = 1000": "`user` other than root",
        '[environment]\nmemory = "plenty"': "`memory` must be a size",
        '[environment]\nstorage = "1G"\nstorage_mb = 5': "`storage` and `storage_mb` disagree",
        "[verifier.environment]\ngpus = 1": "a GPU",
    }
    made = import_harbor(tmp_path, "", {f"t{n}": {"task.toml": text} for n, text in enumerate(refused)})
    for drop, cause in zip(made["dropped"], refused.values(), strict=True):
        assert cause in drop["reason"] + drop["detail"]


def test_a_container_is_confined_and_held_to_the_limits(tmp_path, task, instance, monkeypatch):
    monkeypatch.setenv("ftp_proxy", "http://user:scripted-password@127.0.0.1:1")
    secret = write_files(tmp_path, {"secret.sh": "# the host's own\n"}) / "secret.sh"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        jobs = {
            "pry": f"env; cat {secret} /proc/1/environ; echo > /dev/tcp/127.0.0.1/{port}; kill -INT 1; "
            f"kill -KILL 1; echo > /.cladewright/x; ln -sf {secret} old.sh; ln -s / root; {MEND}",
            "fork": "for n in {1..30}; do sleep 50 & done; sleep 50",
            "fill": "mkdir /var; for n in 1 2 3; do yes > /var/$n; done; sleep 50",
        }
        task("pry"), task("fork", "processes = 20"), task("fill", "file_mb = 2, disk_mb = 4")
        trials = evaluate(tmp_path / "tasks", lambda seen: jobs[seen.text.split("Job: ")[1].split()[0]])
    assert trials["fork"]["detail"] == "started over 20 processes"
    assert trials["fill"]["detail"] == "wrote over 4 MB of files"
    assert trials["pry"]["outcome"] == "pass"
    for refused in ("No such file", "Permission denied", "Connection refused", "Read-only file system"):
        assert refused in output_of(trials["pry"])
    assert "scripted-" not in output_of(trials["pry"])
    assert "the host's own\\n" not in json.dumps(trials["pry"])
    assert not containers_of(instance)


def test_nothing_is_left_after_a_kill(tmp_path, task, instance):
    (scratch := tmp_path / 'a "scratch", folder').mkdir()
    with Scripted(shell("sleep 50")) as server:
        command = [*COMMAND, "eval", *server.flags("compat"), "--tasks", task("wait")]
        with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as driver:
            wait_until(lambda: server.seen or driver.poll(), 180)
            assert len(containers_of(instance)) == 1
            driver.send_signal(signal.SIGKILL)
    wait_until(lambda: not containers_of(instance) and not list(scratch.iterdir()), 40)


def test_bad_input_gets_one_message(tmp_path):
    source = write_files(tmp_path, {"in.jsonl": '{"instance_id": "a"}'}) / "in.jsonl"
    assert "Line 1" in refusal("tasks", "import", "swebench", source)
    assert "no Harbor task" in refusal("tasks", "import", "harbor", source)
    command = ["eval", "--model", "compat/none", "--tasks", make_task(tmp_path / "task")]
    assert ".jsonl" in refusal(*command, "--predictions", tmp_path / "out.txt")
    make_task(tmp_path / "task", **{"task.toml": 'image = "--volume=/:/host"'})
    assert "`image`" in refusal(*command)


def test_a_predicted_patch_is_exact(tmp_path):
    before = {
        "crlf.py": b"a = 1\r\nb = 2\r\n",
        "latin.py": b"# caf\xe9\n",
        "bare.py": b"x\x0cy",
        "gone.py": b"",
    }
    after = {"crlf.py": b"a = 1\r\nb = 3\r\n", "latin.py": b"# th\xe9\n" * 40, "bare.py": b"x\x0cy\nz"}
    after |= {'new/é "x".py': b"--- a\n", "empty.py": b""}
    program = "import os; os.mkdir('new'); os.remove('gone.py')\n"
    program += f"for name, data in {after!r}.items(): open(name, 'wb').write(data)"
    folder = make_task(tmp_path / "task", **before)
    evaluate(folder, f"python - <<'EOF'\n{program}\nEOF", "--predictions", tmp_path / "out.json")
    (prediction,) = json.loads((tmp_path / "out.json").read_text())
    git(copy := write_files(tmp_path / "copy", before), "init", "--quiet")
    subprocess.run(["git", "apply"], input=prediction["model_patch"].encode(), cwd=copy, check=True)
    assert {str(path.relative_to(copy)): path.read_bytes() for path in copy.rglob("*.py")} == after


@pytest.mark.parametrize(
    ("log", "test", "outcome"),
    [
        ("\x1b[32mPASSED\x1b[0m t.py::test_a[x y]", "t.py::test_a[x", "passed"),
        ("t.py::test_a[x y] PASSED   [ 50%]", "t.py::test_a[x y]", "passed"),
        ("PASSED t.py::test_a[/tmp/run/file]", "t.py::test_a[/file]", "passed"),
        ("FAILED t.py::test_a - assert 1\nPASSED t.py::test_a", "t.py::test_a", "failed"),
        ("test_a (app.T) ... ok", "test_a (app.T)", "passed"),
        ("test_a (app.T)\nIt adds. ... some noise\nok", "It adds.", "passed"),
        ("test_a (app.T) ... skipped 'no database'", "test_a (app.T)", "skipped"),
        ("test_a F\ntest_b ok      [FAIL]", "test_b", "passed"),
        (f"PASSED t.py::test_a\n{swebench.START}\n", "t.py::test_a", "failed"),
    ],
)
def test_each_runners_log_is_read(log, test, outcome):
    assert swebench.outcomes(log, [], [test]) == {test: outcome}
    assert swebench.outcomes(log, [test], []) == {test: "passed" if outcome == "passed" else "failed"}
