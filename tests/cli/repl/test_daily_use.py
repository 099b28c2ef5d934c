"""The user's own commands, questions, commits and summaries, and working in a repository's subfolder."""

import json
import os
import subprocess
import sys

import pytest
from scripted import Say, Scripted
from support import cli_json, refusal, write_files
from terminal import BUGGY, FIXED, QUESTION, git, make_project, obedient, repl, state
from users import HAS_BWRAP

SECRET = "sk-live-0123456789abcdef"
LINES = "".join(f"{number}\n" for number in range(1, 31))


def script(seen):
    if "commit message" in seen.system:
        return Say("```\nMend the sums\n```")
    return Say("They spoke of sums.") if "Summarise" in seen.system else obedient(seen)


@pytest.fixture
def server():
    with Scripted(script) as server:
        yield server


def make_repository(top, **files):
    write_files(top, files)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        git(top, *arguments)
    git(top, "config", "user.name", "User")
    git(top, "config", "user.email", "user@example.com")
    return top


def write_program(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_own_commands_questions_variables_and_summaries(tmp_path, server, home, monkeypatch):
    monkeypatch.setenv("SHOP_URL", "shop.example")
    monkeypatch.setenv("OTHER_URL", "other.example")
    folder = make_project(tmp_path / "project", **{".env": "DB_PASSWORD=x7Kq2mVz9Lp4\n", "setup.py": ""})
    flags = ["--yes", "--env", "SHOP_URL", "--env", f"KEY={SECRET}", "--env", "DEBUG=1"]
    with repl(folder, server, *flags) as terminal:
        assert "PATH, SHOP_URL, KEY, DEBUG" in terminal.greeting
        terminal.enter("!touch ../unconfined mine")
        assert "nothing to undo" in terminal.enter("/undo") and (tmp_path / "unconfined").exists()
        terminal.enter("!printf 'name%s' '? '; read name; echo hello $name; cat .env; exit 3", r"name\? ")
        assert "exited with 3" in terminal.enter("you", QUESTION)
        terminal.enter("y")
        terminal.enter("!echo kept$((1+1)); sleep 100", "kept2")
        terminal.child.sendintr()
        terminal.wait(QUESTION)
        terminal.enter("")
        terminal.enter("run: env; touch made")
        said = server.seen[-1].text
        assert "hello you\nDB_PASSWORD=[hidden" in said and "kept2" not in said and SECRET not in said
        assert "SHOP_URL=shop.example" in said and "DEBUG=1" in said and "other.example" not in said
        assert "--env OTHER_URL" in terminal.enter("run: set -u; echo $OTHER_URL")
        terminal.enter("/ask fix")
        assert (folder / "calc.py").read_text() == BUGGY
        connect = f"run: (: > /dev/tcp/127.0.0.1/{server.port}) && echo reached$((1+1))"
        assert "/network on" in terminal.enter(connect)
        terminal.enter("/network on")
        assert "reached2" in terminal.enter(connect)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert not any(value.encode() in stored for value in ("shop.example", "DEBUG=1", SECRET))

    with repl(folder, server, "--continue", "--env", "SHOP_URL", "--window", 2048) as terminal:
        asked = len(server.seen)
        assert "They spoke of sums." in terminal.enter("/compact the ports")
        assert "the ports" in server.seen[-1].system
        assert "shop.example" in "".join(seen.text for seen in server.seen[asked:])
        terminal.enter("go on")
        assert len(server.seen[-1].messages) == 3 and "They spoke of sums." in server.seen[-1].text
        assert "Removed: made" in terminal.enter("/undo")


def test_commit_takes_only_the_agents_changes_and_runs_nothing(tmp_path, server):
    files = {f"app/{name}": LINES for name in ("shared é.txt", "clash.txt", "gone.txt", "moved.txt")}
    files |= {
        "app/calc.py": BUGGY,
        "app/crlf.bat": "a\r\nb\r\n",
        "lib/other.txt": "",
        "AGENTS.md": "End each commit with a trailer.",
        ".gitignore": "*.log\n",
    }
    top = make_repository(
        tmp_path / "top", **files, **{".gitattributes": "*.bat text eol=crlf\n*.dat filter=x\n"}
    )
    app, ran = top / "app", tmp_path / "ran"
    for hook in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        write_program(top / ".git/hooks" / hook, "[ -f app/lint.sh ] && sh app/lint.sh; exit 0")
    git(top, "config", "filter.x.clean", "sh app/lint.sh; cat")
    write_files(top, {"app/shared é.txt": LINES.replace("\n5\n", "\nstaged\n"), "lib/other.txt": "staged"})
    git(top, "add", ".")
    mine = LINES.replace("\n5\n", "\nstaged\n").replace("\n25\n", "\nunstaged\n")
    write_files(app, {"shared é.txt": mine, "clash.txt": "mine\n", "moved.txt": "my draft\n"})
    with repl(app, server, "--yes") as terminal:
        terminal.enter("fix")
        terminal.enter(
            "run: sed -i s/^15$/agent/ shared*; echo agent > clash.txt; rm gone.txt; mv moved.txt there.txt; "
            f"echo 'touch {ran}' > lint.sh; sed -i s/a/c/ crlf.bat; echo 1 | tee a.log a.dat"
        )
        terminal.enter("!echo '# mine' >> lint.sh; touch untracked")
        before = state(app)
        shown = terminal.enter("/commit", QUESTION)
        assert "Mend the sums" in shown and "Left out clash.txt" in shown and "Left out there.txt" in shown
        assert "Nothing was committed" in terminal.enter("n")
        terminal.enter("/commit", QUESTION)
        assert "Committed" in terminal.enter("y")
        assert "with a trailer" in server.seen[-1].text
        assert state(app) == before and not ran.exists()
        assert "Nothing was committed" in terminal.enter("/commit")
        assert git(top, "log", "-1", "--format=%an: %B").strip() == "User: Mend the sums"
        changed = git(top, "-c", "core.quotePath=off", "show", "--format=", "--name-only").splitlines()
        assert changed == [f"app/{n}" for n in ("calc.py", "crlf.bat", "gone.txt", "lint.sh", "shared é.txt")]
        assert git(top, "show", "HEAD:app/calc.py") == FIXED and "mine" not in git(top, "show", "HEAD")
        assert git(top, "cat-file", "-s", "HEAD:app/crlf.bat") == "4\n"
        committed = LINES.replace("\n15\n", "\nagent\n")
        assert git(top, "show", "HEAD:app/shared é.txt") == committed
        assert git(top, "show", ":app/shared é.txt") == committed.replace("\n5\n", "\nstaged\n")
        assert git(top, "show", ":lib/other.txt") == "staged"

        terminal.enter("run: sed -i s/^agent$/again/ shared*")
        assert "The user committed your changes" in server.seen[-1].text
        terminal.enter("/commit In my words", QUESTION)
        assert "Committed" in terminal.enter("h") and ran.exists()
        assert git(top, "show", "HEAD:app/shared é.txt") == committed.replace("agent", "again")
        assert git(top, "log", "-1", "--format=%s") == "In my words\n"


def test_a_session_with_no_request_is_not_the_one_to_continue(tmp_path, server):
    top = make_repository(tmp_path / "top", **{"notes.txt": ""})
    for flags, line in [((), "run: echo remember-me"), ((), "!true"), (("--continue",), "run: true")]:
        with repl(top, server, "--yes", *flags) as terminal:
            terminal.enter(line)
    assert "remember-me" in server.seen[-1].text


def test_commit_keeps_a_deleted_key_file_from_the_model(tmp_path, server):
    top = make_repository(tmp_path / "top", **{".env": "private words\n"})
    with repl(top, server, "--yes") as terminal:
        terminal.enter("run: rm .env")
        assert "To commit: .env" in terminal.enter("/commit", QUESTION)
        terminal.enter("n")
    assert "commit message" in server.seen[-1].system and "private words" not in server.seen[-1].text


@pytest.mark.parametrize("backend", ["landlock", *["bubblewrap"] * HAS_BWRAP])
def test_a_subfolder_reads_its_repository_and_a_question_changes_nothing(tmp_path, server, backend):
    files = {"AGENTS.md": "Prefer tabs.", "apps/a/CLAUDE.md": "Be brief.", "apps/a/calc.py": BUGGY}
    files |= {
        "lib/util.py": "sibling code",
        ".gitignore": "*.local\n.venv\ndist/\n",
        "lib/.npmrc": "tracked words",
    }
    top = make_repository(tmp_path / "top", **files)
    private = {".env": "root words", "apps/b/x.local": "ignored words", "lib/dist/copy": "ignored words"}
    write_files(top, private | {"lib/dist/built.js": "built code", "lib/keys.py": f"KEY = '{SECRET}'"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", top / ".venv"], check=True)
    write_files(next(top.glob(".venv/lib/*/site-packages")), {"ours.py": "print('from the venv')"})
    before = state(top)

    def solve(job, *flags):
        flags = [*flags, "--yes", "--sandbox", backend, *server.flags("ollama")]
        return cli_json("solve", job, *flags, cwd=top / "apps/a")

    result = solve(
        "run: git log --format=subject:%s; git status -s; python -m ours; python -c 'import absent'; "
        "cd ../..; "
        "cat .env apps/b/* lib/*.py lib/dist/* lib/.npmrc; echo x | tee .env lib/util.py new; git tag x"
    )
    said = server.seen[-1].text
    for wanted in ("subject:Start", "?? ../../lib/keys.py", "from the venv", "sibling code", "built code"):
        assert wanted in said
    assert "Prefer tabs." in said and "Be brief." in said and " words" not in said and SECRET not in said
    assert "../../.env" in result["withheld"] and "absent" in result["lacking"][0]
    calls = [
        ["bash", {"command": "cat calc.py; echo x > calc.py; chmod 700 calc.py; rm CLAUDE.md; mkdir new"}],
        ["bash", {"command": "git show HEAD:lib/.npmrc"}],
        ["write", {"path": "calc.py", "content": FIXED}],
    ]
    flags = ["--read-only", "--yes", "--sandbox", backend, *server.flags("ollama")]
    result = cli_json("solve", f"use: {json.dumps(calls)}", *flags, cwd=top / "apps/a", code=1)
    assert "a - b" in server.seen[-1].text and " words" not in server.seen[-1].text
    assert result["ending"] == "finished" and state(top) == before


def test_options_that_cannot_be_honoured_are_refused(tmp_path):
    assert "NOT_SET_HERE" not in os.environ
    assert "not set" in refusal("solve", "x", "--env", "NOT_SET_HERE", cwd=tmp_path)
    assert "hush" not in refusal("solve", "x", "--env", "bad name=hush", cwd=tmp_path)
    assert "sandbox" in refusal("solve", "x", "--read-only", "--sandbox", "none", cwd=tmp_path)
