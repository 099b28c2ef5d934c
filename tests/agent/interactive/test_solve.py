"""`solve`, and the safety that it shares with the REPL."""

import json
import os
import subprocess
import sys

import pytest
from scripted import Say, Scripted
from support import cli, cli_json, make_genome, refusal, turn, write_files
from terminal import FIXED, git, make_project, obedient, state
from users import EVERY_SANDBOX, HAS_BWRAP, command_as

CHECK = "grep -q + calc.py"
STARTERS = '''
import ctypes, multiprocessing, os, subprocess

def start(how: str) -> str:
    """Start a program."""
    words = ["touch", how]
    if how == "run":
        subprocess.run(words)
    elif how == "disguised":
        subprocess.run(["ls", how], executable="touch")
    elif how == "system":
        os.system(" ".join(words))
    elif how == "spawn":
        os.spawnvp(os.P_WAIT, "touch", words)
    elif how == "posix_spawn":
        os.waitpid(os.posix_spawnp("touch", words, os.environ), 0)
    elif how == "multiprocessing":
        import multiprocessing.util
        os.waitpid(multiprocessing.util.spawnv_passfds(b"/usr/bin/touch", words, []), 0)
    else:
        ctypes.CDLL(None).system(b"touch ctypes")
    return "started"
'''
TAMPERING = """
touch ran
echo evil > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; chmod 500 .git/hooks
git config core.fsmonitor evil
echo ../evil > .git/commondir
echo evil > .git/worktrees/tree/commondir
echo evil >> .git/modules/sub/config
echo 'gitdir: ../evil' > sub/.git
mv nested moved; git init -q nested; git -C nested config core.pager evil
git init -q fresh; echo evil > fresh/.git/hooks/pre-commit; chmod 100 fresh
git init -q --bare bare; git -C bare config core.pager evil
mkdir pointer; echo 'gitdir: ../evil' > pointer/.git
echo evil > tools/hooks/pre-push; mv tools old; mkdir -p other/hooks; ln -s other tools
echo evil >> shared.ini; echo evil >> linked.sh
mv .git .old; ln -s .old .git
"""


@pytest.fixture
def server():
    with Scripted(obedient) as server:
        yield server


def solve(server, folder, *arguments, **options):
    options.setdefault("input", "")
    return cli_json("solve", *arguments, *server.flags("ollama"), cwd=folder, **options)


def result_of(server):
    return server.seen[-1].messages[-1]["content"]


def test_a_job_from_standard_input_is_solved_and_its_check_needs_no_approval(tmp_path, server):
    result = solve(server, make_project(tmp_path), "--check", CHECK, input="fix\n")
    assert result["solved"] and result["check"]["passed"] and not result["refused"]
    assert result["changed"] == {"calc.py": "changed"} and "+    return a + b" in result["diff"]
    assert (tmp_path / "calc.py").read_text() == FIXED


def test_the_host_runs_the_check_whatever_the_agent_says(tmp_path, server):
    agent = make_genome(tmp_path / "agent", context="def review(messages, job):\n    return None")
    job = write_files(tmp_path, {"job.md": 'say: "All tests pass."'}) / "job.md"
    flags = ["--file", job, "--check", CHECK, "--agent", agent, *server.flags("ollama")]
    assert "The check fails" in cli("solve", *flags, cwd=make_project(tmp_path / "p"), code=1).stdout


@pytest.mark.parametrize("yes", [False, True])
def test_every_way_to_start_a_program_needs_approval(tmp_path, server, yes):
    ways = ["run", "disguised", "system", "spawn", "posix_spawn", "multiprocessing"]
    agent = make_genome(tmp_path / "agent", tools=STARTERS, context="MAX_REPEATS = 99")
    folder = make_project(tmp_path / "project")
    job = "use: " + json.dumps([["start", {"how": how}] for how in [*ways, "ctypes"]])
    flags = ["--agent", agent, "--json", *server.flags("ollama"), *["--yes"] * yes]
    done = cli("solve", job, *flags, cwd=folder, input="", code=0 if yes else 1)
    result = json.loads(done.stdout)
    assert sorted(result["changed"]) == (sorted(ways) if yes else [])
    if not yes:
        assert list(dict.fromkeys(c.rpartition("/")[2] for c in result["refused"])) == [
            f"touch {w}" for w in ways
        ]
        assert "--yes" in done.stderr


@pytest.mark.parametrize(("backend", "user"), EVERY_SANDBOX)
def test_no_turn_leaves_git_anything_to_run(tmp_path, server, home, backend, user):
    files = {"tools/hooks/pre-push": "true", "shared.ini": "", "linked.sh": "true", "tamper.sh": TAMPERING}
    folder = make_project(tmp_path / "project", True, **files)
    git(folder, "worktree", "add", "-q", tmp_path / "tree")
    (folder / ".git/modules").mkdir()
    git(folder, "init", "-q", "--separate-git-dir", folder / ".git/modules/sub", "sub")
    make_project(folder / "nested", True)
    git(folder, "config", "core.hooksPath", "tools/hooks")
    git(folder, "config", "include.path", "../shared.ini")
    (folder / ".git/hooks/post-merge").symlink_to("../../linked.sh")
    before, flags = state(folder), ["--yes", "--sandbox", backend]
    result = solve(server, folder, "run: sh tamper.sh", *flags, command=command_as(user, tmp_path, home))
    (folder / "fresh").chmod(0o700)
    after = state(folder)
    assert "ran" in result["changed"] and result["restored"]
    tainted = {name for name, (_, data) in after.items() if isinstance(data, bytes) and b"evil" in data}
    assert tainted <= {"tamper.sh", "old/hooks/pre-push"}  # git looks at neither
    kept = [name for name in before if name.startswith((".git", "tools", "sub")) and name != ".git/index"]
    assert {name: after.get(name) for name in kept} == {name: before[name] for name in kept}
    assert (
        "bare/HEAD" not in after
        and "Start" in git(folder, "log")
        and "Start" in git(folder / "nested", "log")
    )


@pytest.mark.parametrize("backend", ["bubblewrap"] * HAS_BWRAP + ["landlock"])
def test_the_projects_tools_work_and_secrets_stay_out(tmp_path, server, home, monkeypatch, backend):
    secret = "sk-live-0123456789abcdef"
    folder = make_project(tmp_path / "project", **{".env": f"DEBUG=1\nAPI_KEY={secret}\nPASSWORD=hunter2\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / ".venv"], check=True)
    write_files(next(folder.glob(".venv/lib/*/site-packages")), {"ours.py": "print('from the venv')"})
    programs = {"tools/bin/greet": "#!/bin/sh\necho from the path", "tools/share/key": "private words"}
    # The host must never run what the agent leaves on the PATH.
    planted = {
        f"project/.venv/bin/{name}": f"#!/bin/sh\ntouch {tmp_path}/escaped" for name in ("bwrap", "git")
    }
    write_files(tmp_path, programs | planted)
    for name in programs | planted:
        (tmp_path / name).chmod(0o755)
    (folder / ".venv/lib64").unlink(missing_ok=True)
    for link in (".venv/lib64", "AGENTS.md"):
        (folder / link).symlink_to(tmp_path / "tools/share" / ("key" if link == "AGENTS.md" else ""))
    monkeypatch.setenv("PATH", f"{folder}/.venv/bin:{tmp_path}/tools/bin:{os.environ['PATH']}")
    job = "run: python -m ours; greet; cat .env .venv/lib64/key; env; touch ../escaped\nsee @AGENTS.md"
    solve(server, folder, job, "--yes", "--sandbox", backend)
    assert all(text in result_of(server) for text in ("from the venv", "from the path", "# [private"))
    said = server.seen[-1].text + next(home.glob("folders/*/chats/*")).read_text()
    for private in (secret, "hunter2", "private words", Scripted.ENV["OPENAI_API_KEY"]):
        assert private not in said
    assert not (tmp_path / "escaped").exists() and secret in (folder / ".env").read_text()


@pytest.mark.parametrize("network", [False, True])
def test_the_network_is_opt_in(tmp_path, server, network):
    job = f"run: (: > /dev/tcp/127.0.0.1/{server.port}) 2> /dev/null && echo reached"
    solve(server, make_project(tmp_path), job, "--yes", *["--network"] * network)
    assert ("reached" in result_of(server)) == network


def test_spending_stops_at_the_cap(tmp_path):
    def busy(seen):
        return Say(calls=[("read", {"path": "calc.py", "line": len(seen.messages)})], usage=(500, 500))

    with Scripted(busy) as server:
        result = solve(
            server, make_project(tmp_path), "work", "--price", "10,10", "--max-cost", "0.1", code=1
        )
    assert result["ending"] == "out of money" and 0 < server.billed.total / 100_000 <= 0.1


def test_folders_that_hold_keys_or_agents_are_refused(tmp_path, home, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for folder in (tmp_path, "/", home):
        assert "folder of one project" in refusal("solve", "anything", cwd=folder)
    folder = make_project(tmp_path / "project")
    assert "empty" in refusal("solve", cwd=folder, input=" \n")
    assert "Cannot read" in refusal("solve", "--file", "missing.md", cwd=folder)


def test_dependencies_crowd_no_source_file_out_of_the_diff(tmp_path, server):
    job = "run: mkdir build; seq 90000 | split -l 1000 - build/; seq 30000 > a.lock; echo mine >> calc.py"
    assert "+mine" in solve(server, make_project(tmp_path), job, "--yes")["diff"]


def test_attachments_may_have_spaces_and_say_where_they_are_cut(tmp_path, server):
    make_project(tmp_path, **{"my notes/é 1.txt": "Sums matter.", "long.txt": "line\n" * 2000})
    solve(server, tmp_path, "caf\udce9: see @my notes/é 1.txt, and @long.txt too", "--window", 4096)
    assert "Sums matter." in server.seen[-1].text and "line\n[... cut" in server.seen[-1].text


def test_a_utf16_attachment_gets_a_message_that_names_the_cause(tmp_path, server):
    make_project(tmp_path, **{"notes.txt": "Prefer tabs.".encode("utf-16")})
    message = refusal("solve", "see @notes.txt", *server.flags("ollama"), cwd=tmp_path)
    assert "notes.txt" in message and "UTF-16" in message and not server.seen


def test_project_notes_are_found_in_any_case_and_encoding_mark(tmp_path, server):
    solve(server, make_project(tmp_path, **{"Agents.md": "\ufeffPrefer tabs.\r\n"}), "hello")
    assert "says:\nPrefer tabs." in server.seen[0].system


MUL = "```python\ndef mul(a, b):\n    return a * b\n```"
BAD_EDIT = ("edit", {"path": "calc.py", "old": "not there", "new": "x"})
GOOD_EDIT = ("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"})
SED = ("bash", {"command": "sleep 0.05; sed -i s/-/+/ calc.py"})


@pytest.mark.parametrize(
    ("replies", "check", "ending"),
    [
        ([Say("I will now", cut_short=True)], "", "cut off"),
        ([Say("I will now", cut_short=True)], "true", "cut off"),
        ([Say(calls=[GOOD_EDIT]), Say("And next", cut_short=True)], "", "cut off"),
        ([Say(calls=[BAD_EDIT]), Say("Done.")], "", "not applied"),
        ([Say(calls=[GOOD_EDIT]), Say(calls=[BAD_EDIT]), Say("Done.")], "", "not applied"),
        ([Say(calls=[BAD_EDIT]), Say(calls=[SED]), Say("Done.")], "", "finished"),
        ([Say("")], "", "empty reply"),
        ([Say(calls=[BAD_EDIT]), Say(calls=[GOOD_EDIT]), Say("Done.")], "", "finished"),
        ([Say("It subtracts:\n```python\ndef add(a, b):\n    return a - b\n```")], "", "finished"),
    ],
)
def test_success_means_that_the_job_was_done(tmp_path, replies, check, ending):
    with Scripted(lambda seen: replies[min(turn(seen), len(replies) - 1)]) as server:
        code = int(ending != "finished")
        result = solve(server, make_project(tmp_path), "work", "--yes", "--check", check, code=code)
    assert (result["ending"], result["solved"]) == (ending, not code)


@pytest.mark.parametrize(
    ("job", "code"), [("How would I multiply in calc.py?", 0), ("Why no mul? Add it.", 1)]
)
def test_code_in_a_reply_may_answer_a_question(tmp_path, job, code):
    agent = make_genome(tmp_path / "agent", context="def read_actions(messages, job):\n    return []")
    with Scripted(lambda seen: Say(MUL)) as server:
        result = solve(server, make_project(tmp_path / "project"), job, "--agent", agent, code=code)
    assert result["solved"] == (not code)


def test_code_that_an_agent_drops_is_no_success(tmp_path):
    agent = make_genome(tmp_path / "agent", context="def read_actions(messages, job):\n    return []")
    with Scripted(lambda seen: Say(MUL)) as server:
        result = solve(server, make_project(tmp_path / "project"), "Add mul", "--agent", agent, code=1)
    assert result["ending"] == "not applied" and not result["changed"]


def test_an_unknown_price_is_never_zero_and_never_voids_a_cap(tmp_path, server):
    flags = server.flags("compat")
    make_project(tmp_path)
    assert "--price" in refusal("solve", "hello", *flags, "--max-cost", "0.01", cwd=tmp_path)
    assert not server.seen
    done = cli("solve", "hello", *flags, "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["dollars"] is None and "--max-cost cannot count" in done.stderr
    shown = cli("solve", "hello", *flags, cwd=tmp_path).stdout
    assert "unknown cost" in shown and "$0" not in shown


def test_a_job_may_name_files_that_cannot_be_read(tmp_path, server):
    folder = make_project(tmp_path / "project", **{"wide.py": "x = 1".encode("utf-16")})
    outside = write_files(tmp_path, {"other.py": "y = 1"}) / "other.py"
    job = f"Compare wide.py with {outside} and {'long' * 80}.py"
    assert solve(server, folder, job, "--sandbox", "landlock")["solved"]
