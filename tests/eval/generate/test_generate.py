"""`tasks mutate` and `tasks mine`, on a small library with a short history."""

import json
import os
import signal
import subprocess
import sysconfig
import tomllib
import venv

import pytest
from scripted import Say, Scripted
from support import cli, cli_json, evolving, launch, log_of, refusal, turn, wait_until, write_files

from cladewright.eval.generate.mutation_operators import Source

FUNCTIONS = {
    "clamp": "def clamp(value, low, high):\n    if value<low:   # odd  spacing\n        return low\n"
    "    return min(value, high)\n",
    "total": "def total(prices, tip):\n    found = 0\n    for price in prices:\n        found += price\n"
    "    return found + tip\n",
    "pages": "def pages(items, size):\n    return (items + size - 1) // size\n",
}
MISTAKES = {"clamp": ("min(", "max("), "total": ("+ tip", "- tip"), "pages": (" + size - 1", "")}
CLAIMS = {
    "clamp": ["clamp(9, 1, 5) == 5", "clamp(3, 1, 5) == 3", "clamp(0, 1, 5) == 1"],
    "total": ["total([1, 2], 4) == 7", "total([], 1) == 1", "total([5], 0) == 5"],
    "pages": ["pages(11, 5) == 3", "pages(1, 5) == 1", "pages(10, 5) == 2"],
}
SETTINGS = "[tool.pytest.ini_options]\naddopts = '--cov shop --cov-fail-under=100 -n 2 --doctest-modules'\n"


def git(folder, *arguments):
    who = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", folder, *who, *arguments], text=True)


def commit(folder, message, files):
    write_files(folder, files)
    if not (folder / ".git").exists():
        git(folder, "init", "-q")
    git(folder, "add", "--", *files)
    git(folder, "commit", "-qm", message)
    return folder


def library(fixed):
    """Each function is wrong, and has only its weakest test, until it is in `fixed`."""
    code = [text if name in fixed else text.replace(*MISTAKES[name]) for name, text in FUNCTIONS.items()]
    tests = [
        f"def test_{name}_{number}(till):\n    assert {claim}\n"
        for name, claims in CLAIMS.items()
        for number, claim in enumerate(claims)
        if name in fixed or number == 2
    ]
    return {
        "src/shop/sums.py": "\n\n".join(code),
        "tests/test_sums.py": "\n\n".join(["from shop.sums import clamp, pages, total\n", *tests]),
    }


@pytest.fixture
def repo(tmp_path):
    folder = tmp_path / "my shop"
    start = {
        "src/shop/__init__.py": "from ._version import version\n",
        "tests/conftest.py": "import pytest\n\n\n@pytest.fixture\ndef till():\n    return 1\n",
        "pyproject.toml": SETTINGS + "[tool.setuptools_scm]\nversion_file = 'src/shop/_version.py'\n",
        ".gitignore": ".env\n.venv\n",
        "README.md": "A shop.\n",
    }
    commit(folder, "Start", start | library([]))
    commit(folder, "Keep values under the limit\n\nSigned-off-by: Ann <ann@example.com>", library(["clamp"]))
    commit(folder, "--output=x $(touch y): add the tip", library(["clamp", "total"]))
    commit(folder, "Tidy", {name: text + "\n" for name, text in library(["clamp", "total"]).items()})
    commit(folder, "Count a part page", library(FUNCTIONS))
    return write_files(folder, {".env": "KEY=private-word", "notes.txt": "private-word"})


def environment(folder):
    """A virtual environment that borrows our pytest. Returns its site-packages."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/python*/site-packages"))
    return write_files(site, {"ours.pth": sysconfig.get_path("purelib")})


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def options(task):
    return tomllib.loads((task / "task.toml").read_text())


def runs(command):
    return lambda seen: Say("Done.") if turn(seen) else Say(calls=[("bash", {"command": command})])


def trials(tasks, command):
    with Scripted(runs(command)) as server:
        return cli_json("eval", *server.flags("compat"), "--tasks", tasks, "--max-rounds", 0)["trials"]


MEND = f"cat > src/shop/sums.py <<'END'\n{library(FUNCTIONS)['src/shop/sums.py']}END"


def evolves(tasks):
    with Scripted(evolving(worker=runs(MEND))) as server:
        run = cli_json("evolve", *server.flags("compat"), "--tasks", tasks, "--budget", 12, "--max-rounds", 0)
    assert {trial["outcome"] for trial in run["trials"]} == {"pass"}
    assert run["verdict"]["result"]


def test_mutate_makes_tasks_that_a_run_can_use(repo, tmp_path, home):
    before, out = snapshot(repo), tmp_path / "out"
    made = cli_json("tasks", "mutate", repo, "--out", out, "--count", 5)

    tasks = [out / name for name in made["tasks"]]
    assert len(tasks) == len([*(home / "keys").iterdir()]) == 5
    assert {options(task)["family"] for task in tasks} == {f"my-shop-shop-sums-{name}" for name in FUNCTIONS}
    assert snapshot(repo) == before
    assert not any(b"private-word" in data for data in snapshot(out).values())
    assert [path.parts[-3] for path in out.rglob("README.md")] == [".base"]
    for task in tasks:
        issue, settings = (task / "issue.md").read_text(), options(task)
        assert "assert" in issue and "sums.py:" not in issue.replace("test_sums.py:", "")
        assert len(settings["tests"] + settings.get("hidden_tests", [])) <= 3
        for test in settings.get("hidden_tests", []):
            name = test.partition("::")[2]
            assert name not in issue + (task / "tests/test_sums.py").read_text()
    assert any("hidden_tests" in options(task) for task in tasks)
    evolves(out)


def test_mutate_goes_on_after_an_interruption(repo, tmp_path):
    out = tmp_path / "out"
    process = launch("tasks", "mutate", repo, "--out", out, "--workers", 1)
    wait_until(lambda: any(out.glob("my-*")))
    process.send_signal(signal.SIGINT)
    assert "the same command goes on" in log_of(process)
    kept = {path.name for path in out.glob("my-*")}

    made = cli_json("tasks", "mutate", repo, "--out", out, "--count", len(kept) + 1)
    assert kept < {*made["tasks"]} and made["new"] == 1
    assert not any(out.glob(".*draft-*"))


def test_the_projects_own_environment_is_used_and_gives_no_answer_away(repo, tmp_path, monkeypatch):
    site = environment(repo / ".venv")
    commit(repo, "Use the ledger", {"src/shop/__init__.py": "import ledger\n", "src/lone.py": "x = 1\n"})
    answer = "raise SystemExit('the-answer')\n"
    paths = f"{repo / 'src'}\n"
    write_files(site, {"ledger.py": "", "shop/__init__.py": answer, "lone.py": answer, "paths.pth": paths})
    monkeypatch.setenv("CLADEWRIGHT_READABLE", str(tmp_path))
    write_files(tmp_path, {"open.txt": "in-plain-sight"})

    cli("tasks", "mutate", repo, "--out", tmp_path / "out", "--count", 1)
    look = f"cat '{site}/lone.py' '{site}/shop/__init__.py' '{repo}/.env' '{tmp_path}/open.txt'; {MEND}"
    [trial] = trials(tmp_path / "out", look)
    seen = json.dumps([entry for entry in trial["transcript"] if entry["role"] == "tool"])
    assert "in-plain-sight" in seen and "the-answer" not in seen and "private-word" not in seen
    assert trial["outcome"] == "pass"


def test_mine_keeps_the_commits_that_fix_something(repo, tmp_path):
    before, out = snapshot(repo), tmp_path / "out"
    made = cli_json("tasks", "mine", repo, "--out", out)

    assert [drop["reason"] for drop in made["dropped"]] == ["no test goes from failing to passing"]
    tasks = {(out / name / "issue.md").read_text().strip(): out / name for name in made["tasks"]}
    assert {*tasks} == {
        "Keep values under the limit",
        "--output=x $(touch y): add the tip",
        "Count a part page",
    }
    settings = options(tasks["Count a part page"])
    assert settings["family"] == "my-shop-shop-sums-pages"
    assert settings["hidden_tests"] == [f"tests/test_sums.py::test_pages_{number}" for number in (0, 1)]
    assert snapshot(repo) == before and not any(out.rglob(".git"))
    assert cli_json("tasks", "mine", repo, "--out", out) == made | {"new": 0}
    evolves(out)


def test_a_model_may_write_the_reports_within_the_cost_cap(repo, tmp_path):
    def report(seen):
        return Say(
            "Use return (items + size - 1) // size" if "part page" in seen.text else "The tip is lost."
        )

    with Scripted(report) as server:
        command = ["tasks", "mine", repo, "--out", tmp_path / "out", *server.flags("anthropic"), "--count", 2]
        assert "--max-cost" in refusal(*command, "--max-cost", 0.0001)
        assert not server.seen
        made = cli_json(*command)
    issues = {path.read_text() for path in tmp_path.glob("out/*/issue.md")}
    assert issues == {"Count a part page\n", "The tip is lost.\n"}
    assert any("quoted the fix" in note for note in made["notes"])


SOURCE = {"calc.py": "def double(x):\n    return x + x\n"}
SOUND = "from calc import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
UNSTEADY = "seen = []\n\n\ndef test_a():\n    seen.append(1)\n\n\ndef test_b():\n    assert seen\n"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "has no tests"),
        ({"calc_test.go": ""}, "is in Go, and bugs are planted only in Python"),
        ({"test_calc.py": SOUND.replace("4", "5")}, "Make them pass first"),
        ({"test_calc.py": "import absent_library\n" + SOUND}, "No module named 'absent_library'"),
        ({"test_calc.py": "def test_nothing():\n    pass\n"}, "run none of the code"),
    ],
)
def test_a_project_that_cannot_be_used_is_told_why(tmp_path, files, cause):
    project = write_files(tmp_path / "project", SOURCE | files)
    assert cause in refusal("tasks", "mutate", project, "--out", tmp_path / "out")


def test_unreliable_tests_are_left_out_and_named_in_a_folder_without_git(tmp_path):
    tests = SOUND + UNSTEADY + "\n\ndef test_broken():\n    assert double(1) == 3\n"
    private = {".env": "private-word", ".gitignore": "*.key", "a.key": "private-word"}
    project = write_files(tmp_path / "project", SOURCE | private | {"test_calc.py": tests})
    said = cli("tasks", "mutate", project, "--out", tmp_path / "out").stdout
    assert "already fail: test_calc.py::test_broken" in said
    assert "flaky, or depend on their order: test_calc.py::test_b\n" in said
    assert "no room for more" in said
    assert not any(b"private-word" in data for data in snapshot(tmp_path / "out").values())


def test_a_commit_is_tried_again_once_its_missing_dependency_is_installed(tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    commit(project, "Start", {"calc.py": "def double(x):\n    return x\n"})
    commit(project, "Double it", SOURCE | {"test_calc.py": "import old_helper\n" + SOUND})
    commit(project, "Drop the helper", {"test_calc.py": SOUND})
    site = environment(tmp_path / "env")
    command = ["tasks", "mine", project, "--out", out, "--python", tmp_path / "env/bin/python"]
    assert (
        "(No module named 'old_helper'). To get tasks from them, install it" in cli(*command, code=1).stdout
    )
    write_files(site, {"old_helper.py": ""})
    assert cli_json(*command)["new"] == 1


def test_mine_leaves_out_what_git_now_ignores_and_survives_odd_commits(tmp_path):
    project, out = tmp_path / "project", tmp_path / "out"
    private = {"app/.env": "private-word", "app/keys/a.pem": "private-word"}
    commit(project, "Start", private | {"app/calc.py": "", "app/tests/data": "", "app/kept.log": ""})
    more = "\n\ndef test_size():\n    from calc import größe\n"
    fix = {"app/calc.py": SOURCE["calc.py"] + "def größe(): ...\n", "app/test_calc.py": SOUND + more}
    commit(project, "Double it", fix)
    git(project, "rm", "-q", "app/tests/data", *private)
    tidied = {name: text + "\n" for name, text in fix.items()}
    commit(project, "Tidy", tidied | {".gitignore": ".env\nkeys/\n*.log\n", "app/tests/data/a": ""})
    made = cli_json("tasks", "mine", project / "app", "--out", out)

    assert "folder in place of a file" in made["dropped"][0]["reason"]
    assert "new names: `double`, `größe`." in (out / made["tasks"][0] / "issue.md").read_text("utf-8")
    assert any(out.rglob("kept.log"))
    assert not any(b"private-word" in data for data in snapshot(out).values())


def test_mine_follows_links_to_the_projects_own_files_only(tmp_path):
    start = {"docs/helper.py": "", "calc.py": "", ".env": "private-word", "tests/__init__.py": ""}
    project, out = write_files(tmp_path / "project", start), tmp_path / "out"
    write_files(tmp_path, {"outside": "private-word"})
    links = {"tests/helper.py": "../via", "via": "docs/helper.py", "settings": ".env", "away": "../outside"}
    for name, target in links.items():
        (project / name).symlink_to(target)
    git(commit(project, "Start", start), "add", *links)
    commit(project, "Link", {})
    commit(project, "Double it", SOURCE | {"tests/test_calc.py": f"from . import helper\n{SOUND}"})
    assert cli_json("tasks", "mine", project, "--out", out)["new"] == 1
    assert not any(b"private-word" in data for data in snapshot(out).values())


def test_gits_variables_lead_to_no_other_repository(tmp_path, monkeypatch):
    files = SOURCE | {"test_calc.py": SOUND}
    other = commit(tmp_path / "other", "Start", {"a.txt": ""})
    sources = [write_files(tmp_path / "plain", files), commit(tmp_path / "cloned", "Start", files).as_uri()]
    before = snapshot(other)
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    for source in sources:
        cli("tasks", "mutate", source, "--out", tmp_path / "out", "--count", 1)
    assert snapshot(other) == before
    monkeypatch.setenv("PATH", str(other))
    assert "git is not installed" in refusal("tasks", "mutate", sources[0], "--out", tmp_path / "out")


def test_a_change_to_one_function_moves_no_other_bug_and_odd_code_is_passed_over(tmp_path):
    code = "".join(f"def {name}(x, y):\n    return x * 3 + y - 2 * x\n" for name in "abc")
    tests = "".join(f"def test_{name}():\n    assert {name}(5, 1) == deep() + 6\n" for name in "abc")
    files = {
        "calc.py": code + "def tight(x):\n    return x if x else[1]\n",
        "deep.py": "def deep():\n    return 0" + " + 0" * 400,
        "test_calc.py": "from calc import *\nfrom deep import deep\n" + tests,
    }
    command = ["tasks", "mutate", write_files(tmp_path / "p", files), "--out", tmp_path / "out", "--count", 3]
    first = cli_json(*command)
    assert "Left out deep.py, which cannot be parsed." in first["notes"]
    write_files(tmp_path / "p", {"calc.py": files["calc.py"].replace("y - 2", "y + 0 * y - 2", 1)})
    assert cli_json(*command)["tasks"][1:] == first["tasks"][1:]


def test_wrong_places_are_refused(repo, tmp_path):
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    out = ["--out", tmp_path / "out"]
    assert "git fetch --unshallow" in refusal("tasks", "mine", tmp_path / "shallow", *out)
    assert "never written to" in refusal("tasks", "mutate", repo, "--out", repo / "tasks")
    assert "is not a program" in refusal("tasks", "mutate", repo, *out, "--python", os.devnull)
    assert not (repo / "tasks").exists()


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\n", "latin-1")])
def test_every_mutation_is_valid_python_and_touches_only_its_own_lines(newline, encoding):
    more = (
        "def pick(self, a, b):\n\tself.n += 1\n\tif not (a and b): return 'é'\n"
        "\tself.log(a, b, end='é')\n\treturn a if a not in self.seen else (b - a)"
    )
    head = "# coding: latin-1\n" * (encoding == "latin-1")
    data = (head + "\n".join([*FUNCTIONS.values(), more])).replace("\n", newline).encode(encoding)
    source = Source(data)
    mutations, lines = source.mutations(), data.splitlines(keepends=True)
    assert {mutation.kind for mutation in mutations} == {
        "condition",
        "bound",
        "operand",
        "dropped statement",
        "wrong name",
    }
    for mutation in mutations:
        changed = source.with_mutations([mutation])
        compile(changed, "mutant.py", "exec")
        assert changed != data and changed.startswith(b"".join(lines[: mutation.line - 1]))
        assert changed.endswith(b"".join(lines[mutation.line + 1 :]))


def test_a_report_that_was_cut_off_is_not_used(repo, tmp_path):
    with Scripted(lambda seen: Say("The tip is", cut_short=True)) as server:
        cli_json("tasks", "mine", repo, "--out", tmp_path / "out", *server.flags("compat"), "--count", 1)
    (issue,) = tmp_path.glob("out/*/issue.md")
    assert server.seen and "The tip is" not in issue.read_text()


def test_variables_reach_the_tests_and_a_secret_reaches_no_task_or_model(repo, tmp_path, monkeypatch):
    secret, out = "plum-and-pear-42", tmp_path / "out"
    needs = f"assert os.environ['MODE'] == 'a=b' and os.environ['SHOP_TOKEN'][::-1] == {secret[::-1]!r}\n"
    conftest = (repo / "tests/conftest.py").read_text()
    commit(repo, "Need variables", {"tests/conftest.py": f"import os\n{needs}{conftest}"})
    monkeypatch.setenv("SHOP_TOKEN", secret)
    flags = ["--out", out, "--env", "MODE=a=b", "--env", "SHOP_TOKEN", "--count", 2]
    assert "not in" in refusal("tasks", "mutate", repo, *flags, "--path", "nowhere")
    assert "none of the code in README.md" in refusal("tasks", "mutate", repo, *flags, "--path", "README.md")
    assert len(cli_json("tasks", "mutate", repo, *flags, "--path", "src")["tasks"]) == 2
    assert not any(secret.encode() in data for data in snapshot(out).values())

    monkeypatch.delenv("SHOP_TOKEN")
    command = "env | tee seen.txt; python -m pytest -q -o addopts= | tail -1"
    with Scripted(
        lambda seen: Say("Done.") if turn(seen) else Say(calls=[("bash", {"command": command})])
    ) as server:
        result = cli_json("eval", *server.flags("ollama"), "--tasks", out, "--limit", 1, "--max-rounds", 0)
    said = json.dumps([result, [seen.messages for seen in server.seen]])
    assert len(result["trials"]) == 1
    assert "SHOP_TOKEN=[hidden]" in said and " passed" in said and secret not in said

    claim = {"task.toml": f'origin = "{repo}"\nprivate_env = ["SHOP_TOKEN"]\n', "issue.md": "Fix it."}
    strangers = write_files(tmp_path / "downloaded", claim | {"test_it.py": ""})
    assert "--env SHOP_TOKEN" in cli("tasks", "check", strangers, code=1).stdout

    monkeypatch.setenv("CLADEWRIGHT_HOME", str(tmp_path / "another user"))
    assert "--env SHOP_TOKEN" in cli("tasks", "check", out, code=1).stdout
