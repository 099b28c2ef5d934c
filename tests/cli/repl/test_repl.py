"""The REPL, through a real terminal."""

import json
import os
import re
import shlex
import signal
import time

import pexpect
import pytest
from scripted import Fault, Say, Scripted
from support import cli_json, make_genome, refusal, stray_processes, wait_until, write_files
from terminal import BUGGY, FIXED, QUESTION, TEST, git, make_project, obedient, repl, state

MESS = (
    "run: echo agent >> notes.txt; rm -r docs; mkdir -p new/deep; echo x > new/deep/file; chmod +x calc.py; "
    "ln -sfn /etc link; echo 2 > build.log; rm data.bin; mkdir data.bin; mv big.bin moved.bin; "
    "rm -r lib; ln -s {outside} lib; chmod 500 new"
)


@pytest.fixture
def server():
    with Scripted(obedient) as server:
        yield server


@pytest.mark.quick
def test_a_fix_is_shown_costed_and_can_be_continued(tmp_path, server, home):
    make_project(tmp_path, **{"AGENTS.md": "Prefer tabs.", "notes.md": "Sums matter."})
    with repl(tmp_path, server, "--price", "1000,1000", "--max-cost", 1000) as terminal:
        assert "Agent seed" in terminal.greeting
        terminal.child.send("fix\\\rsee @not")
        terminal.wait("notes.md")
        shown = terminal.enter("\t")
        assert (tmp_path / "calc.py").read_text() == FIXED
        assert "It subtracts." in shown and "edit calc.py" in shown and "1 file changed" in shown
        assert "\x1b[32m+    return a + b" in terminal.child.before
        assert "Prefer tabs." in server.seen[0].system
        assert re.match(r"fix\nsee @notes.md.*Sums matter", server.seen[0].messages[0]["content"], re.S)
        assert "-    return a - b" in terminal.enter("/diff")
        assert f"{server.billed.total:,} tokens, ${server.billed.total / 1000:.2f}" in terminal.enter("/cost")
        for typo in ("/udno", "/run", "/redo", "/und-o"):
            assert "There is no" in (shown := terminal.enter(typo)) and "mean /undo" not in shown
        assert "Did you mean /diff?" in terminal.enter("/dif")
        assert "There is no agent" in terminal.enter("/agent nobody")
        assert "Unknown model" in terminal.enter("/model nothing")
        assert "/task" in terminal.enter("/help")
    (chat,) = home.glob("folders/*/chats/*.json")
    assert json.loads(chat.read_text())["format"] == 1
    assert not chat.stat().st_mode & 0o077 and not chat.parents[1].stat().st_mode & 0o077

    with repl(tmp_path, server, "--continue") as terminal:
        terminal.enter("and now?")
        assert "It **subtracts**." in server.seen[-1].text
        terminal.enter("/clear")
        terminal.enter("afresh")
        assert len(server.seen[-1].messages) == 1
        terminal.enter("/undo")
        assert (tmp_path / "calc.py").read_text() == BUGGY
        assert "nothing to undo" in terminal.enter("/undo")


def test_commands_wait_for_the_user_on_the_users_time(tmp_path, server, monkeypatch):
    monkeypatch.setenv("CLADEWRIGHT_TRIAL_SECONDS", "5")
    with repl(make_project(tmp_path), server) as terminal:
        assert "$ touch refused" in terminal.enter("run: touch refused", QUESTION)
        terminal.enter("n")
        assert "did not allow" in server.seen[-1].text
        terminal.enter("run: touch once", QUESTION)
        time.sleep(5)
        assert "stopped early" not in terminal.enter("y")
        terminal.enter("run: touch interrupted", QUESTION)
        assert "Interrupted" in terminal.interrupt()
        terminal.enter("run: touch always", QUESTION)
        terminal.enter("what?", QUESTION)
        terminal.enter("a")
        terminal.enter("run: touch unasked")
    assert {path.name for path in tmp_path.iterdir() if not path.suffix} == {"once", "always", "unasked"}


def test_an_interrupt_keeps_a_conversation_that_a_strict_provider_accepts(tmp_path, server):
    marker = f"sleep 1000.{os.getpid()}"
    with repl(make_project(tmp_path), server, "--yes", backend="anthropic") as terminal:
        terminal.child.send("stall\r")
        wait_until(lambda: server.seen)
        assert "Interrupted" in terminal.interrupt()
        terminal.child.send(f"run: touch started; {marker}\r")
        wait_until((tmp_path / "started").exists)
        assert "1 file changed" in terminal.interrupt()
        assert not stray_processes(marker)
        assert "Done." in terminal.enter("go on")
        assert "stall" in server.seen[-1].text and "stopped before it gave a result" in server.seen[-1].text
        terminal.enter("/undo")
        assert not (tmp_path / "started").exists()


@pytest.mark.parametrize("with_git", [True, False])
def test_undo_takes_back_exactly_one_turn(tmp_path, server, with_git):
    files = {"docs/a/b.md": "b", "lib/c.txt": "c", "notes.txt": "", ".gitignore": "*.log\n*.bin\n"}
    folder = make_project(tmp_path / "project", with_git, **files, **{"build.log": "1", "data.bin": b"\0\1"})
    outside = write_files(tmp_path / "outside", {"c.txt": "not the project's"})
    write_files(folder, {"notes.txt": "uncommitted\n", "untracked.txt": "mine", "big.bin": bytes(33 * 2**20)})
    (folder / "link").symlink_to("notes.txt")
    with repl(folder, server, "--yes") as terminal:
        terminal.enter("fix")
        write_files(folder, {"between.txt": "the user's, between turns"})
        before = state(folder)
        terminal.enter(MESS.format(outside=outside))
        assert not (folder / "docs").exists() and (folder / "lib").is_symlink()
        terminal.enter("run: mkdir .pytest_cache")  # nothing that anyone would call a change
        (folder / ".pytest_cache").rmdir()
        assert "Left" not in terminal.enter("/undo")
        assert state(folder) == before
        assert (outside / "c.txt").read_text() == "not the project's"
        terminal.enter("/undo")
        assert state(folder) == before | {"calc.py": (before["calc.py"][0], BUGGY.encode())}
        terminal.enter("what happened?")
        assert "took back" in server.seen[-1].messages[-1]["content"]


def test_undo_keeps_later_edits_and_says_what_it_left(tmp_path, server):
    lines = "".join(f"{number}\n" for number in range(20))
    make_project(tmp_path, True, **{"apart.txt": lines, "clash.txt": "old\n"})
    with repl(tmp_path, server, "--yes") as terminal:
        terminal.enter("run: sed -i s/^1$/one/ apart.txt; echo agent > clash.txt; mkdir d; touch d/a new")
        (tmp_path / "apart.txt").write_text((tmp_path / "apart.txt").read_text() + "mine\n")
        write_files(tmp_path, {"clash.txt": "mine\n", "d/mine": "", "new": "mine"})
        git(tmp_path, "commit", "-qam", "Mine")
        shown = terminal.enter("/undo")
    assert (tmp_path / "apart.txt").read_text() == lines + "mine\n"
    assert (tmp_path / "clash.txt").read_text() == "mine\n" and (tmp_path / "new").read_text() == "mine"
    assert [path.name for path in (tmp_path / "d").iterdir()] == ["mine"]
    assert "Left clash.txt" in shown and "Left new" in shown
    assert (tmp_path / re.search(r"earlier version is in (\S+)", shown)[1]).read_text() == "old\n"
    assert "Mine" in git(tmp_path, "log")


def test_undo_takes_back_a_commit_and_the_removal_of_a_large_file(tmp_path, server):
    write_files(make_project(tmp_path, True), {"big.bin": bytes(33 * 2**20)})
    head = git(tmp_path, "rev-parse", "HEAD")
    with repl(tmp_path, server, "--yes", "--sandbox", "landlock") as terminal:
        terminal.enter("run: echo >> calc.py; git commit -qam Agent; cp big.bin copy.bin; rm big.bin")
        assert "Agent" in git(tmp_path, "log")
        terminal.enter("/undo")
    assert git(tmp_path, "rev-parse", "HEAD") == head and git(tmp_path, "status", "-s") == "?? big.bin\n"


def test_escapes_and_markup_stay_text(tmp_path):
    nasty = "\x1b]0;owned\x07\x1b[2J [bold red]loud[/] [/nothing]"
    reply = (
        f"{nasty}\n\n<script>alert(1)</script>\n\n<http://example.com/%1b]0;owned%07> [x](http://example.com)"
    )
    calls = [
        ("write", {"path": "a\x1b[2J.txt", "content": nasty}),
        ("bash", {"command": f"cat a*; : '{nasty}'"}),
    ]
    answers = iter([Say(reply, calls), Say(reply)])
    with Scripted(lambda seen: next(answers)) as server, repl(make_project(tmp_path), server) as terminal:
        for line, until in (
            ("hello", QUESTION),
            ("y", "changed ·"),
            ("/diff", "loud.*\n"),
            ("/undo", "Removed.*\n"),
        ):
            shown = terminal.enter(line, until)
            raw = terminal.child.before + terminal.child.after
            assert "\x1b]" not in raw and "\x1b[2J" not in raw and "\x07" not in raw
            if line in ("hello", "y"):
                assert "[bold red]loud[/]" in shown and "<script>alert(1)</script>" in shown


def test_a_long_conversation_stays_inside_the_window_whatever_the_genome_does(tmp_path):
    hoarder = "def shape_history(messages, job):\n    return [m for m in messages if not m.get('calls')] * 2"
    agent = make_genome(tmp_path / "agent", context=hoarder)
    folder = make_project(tmp_path / "project", **{"long.txt": "word " * 4000})

    def script(seen):
        if len(seen.text) > 4000:  # the true window is smaller than the one given
            return Fault("overflow")
        return Say("chatter " * 300)

    with Scripted(script) as server, repl(folder, server, "--agent", agent, "--window", 2048) as terminal:
        for number in range(6):
            assert "stopped early" not in terminal.enter(f"question {number} about @long.txt")
            assert f"question {number}" in server.seen[-1].text
    assert max(len(seen.text) for seen in server.seen) < 2048 * 3


def test_task_saves_the_job_as_a_task(tmp_path, server, home):
    secret = "sk-live-0123456789abcdef"
    files = {".env": f"API_KEY={secret}\n", "settings.py": f"KEY = '{secret}'\n", "out/big.log": "ignored"}
    make_project(tmp_path, True, **files, **{".gitignore": "out/\n"})
    (tmp_path / "test_calc.py").unlink()
    with repl(tmp_path, server, "--yes", "--price", "1,2", "--window", 9000) as terminal:
        assert "Ask for something first" in terminal.enter("/task")
        terminal.enter("add() gives wrong sums\\\rrun: echo >> calc.py")
        terminal.enter("/undo")
        assert "no tests" in terminal.enter("/task")
        write_files(tmp_path, {"test_calc.py": TEST, "check.sh": "grep -q + calc.py && echo ok sums"})
        assert "solution" not in terminal.enter("/task pytest -q test_calc.py")
        terminal.enter("fix")
        terminal.enter("/ask is that all?")  # which is no job
        assert "--passed" in terminal.enter("/task sh check.sh")
        shown = terminal.enter("/task sh check.sh --passed '^ok (.*)'")
        assert "as its solution" in shown and ".env, settings.py" in shown
    saved = state(home / "tasks")
    assert saved["fix/calc.py"][1] == BUGGY.encode() and saved["fix/solution/calc.py"][1] == FIXED.encode()
    assert not any(re.search(r"\.env|\.log|\.git/", name) for name in saved) and secret not in str(saved)
    assert "--window 9000 --price 1.0,2.0" in shown
    command = shlex.split(re.search(r"cladewright evolve .*", shown)[0])
    tasks = cli_json("tasks", "check", command[command.index("--tasks") + 1])["tasks"]
    assert [task["valid"] for task in tasks] == [True, True]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP])
def test_a_turn_that_is_killed_leaves_no_hook_and_can_be_undone(tmp_path, server, ending):
    before = state(make_project(tmp_path, True))
    with repl(tmp_path, server, "--yes", "--sandbox", "landlock") as terminal:
        terminal.child.send(
            "run: while :; do echo x >> .git/config; touch .git/hooks/pre-push started; sleep .1; done\r"
        )
        wait_until((tmp_path / "started").exists)
        terminal.child.kill(ending)
        terminal.wait(pexpect.EOF)
        terminal.child.wait()
    wait_until(
        lambda: state(tmp_path).keys() - before.keys() == {"started"} and not stray_processes(str(tmp_path))
    )
    assert state(tmp_path)[".git/config"] == before[".git/config"]
    with repl(tmp_path, server, "--continue") as terminal:
        terminal.enter("/undo")
    assert state(tmp_path) == before


def test_a_dead_server_costs_neither_the_session_nor_the_request(tmp_path):
    with Scripted(obedient) as server:
        pass
    with repl(make_project(tmp_path), server) as terminal:
        assert "Error" in terminal.enter("fix")
        with server:
            terminal.child.send("\x1b[A")
            terminal.wait("fix")
            terminal.enter("")
    assert (tmp_path / "calc.py").read_text() == FIXED


def test_the_repl_needs_a_terminal(tmp_path):
    assert "solve" in refusal(cwd=tmp_path, input="")
    assert "after `solve`" in refusal("--yes", "solve", "x", cwd=tmp_path)


def test_undo_destroys_nothing_that_it_takes_away(tmp_path, server, home):
    lines, big = "".join(f"{number}\n" for number in range(20)), 33 * 2**20
    make_project(tmp_path, **{"apart.txt": lines, ".hg/hgrc": "[ui]"})
    with repl(tmp_path, server, "--yes") as terminal:
        terminal.enter(f"run: truncate -s {big} a.db b.db")
        terminal.enter("run: mv a.db a.old; echo small > a.db; mv b.db b.old; sed -i s/^1$/one/ apart.txt")
        write_files(tmp_path, {"b.db": "mine", "apart.txt": lines.replace("\n1\n", "\none\n") + "mine\n"})
        terminal.enter("/undo")
        assert (tmp_path / "a.db").stat().st_size == big and (tmp_path / "b.db").read_text() == "mine"
        terminal.enter("/undo")
        terminal.enter("run: rm -r .hg")
        assert "Put back: .hg/hgrc" in terminal.enter("/undo")
    aside = {path.name: path for path in home.glob("folders/*/aside/*/after/*") if path.stat().st_size > 9}
    assert aside["a.db"].stat().st_size == aside["b.old"].stat().st_size == big
    assert "one" in aside["apart.txt"].read_text()


def test_a_change_of_model_keeps_only_what_still_applies(tmp_path, server):
    with repl(make_project(tmp_path), server, "--price", "1000,1000") as terminal:
        terminal.enter("/model ollama/scripted")
        assert "unknown" not in (shown := terminal.enter("hello")) and "$0.00\r" not in shown
        assert "--base-url" in terminal.enter("/model compat/scripted")
