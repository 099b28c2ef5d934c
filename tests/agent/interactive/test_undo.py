"""Undo reaches every turn in a folder, however the turn ended, and takes back nothing of the user's."""

import os
import random
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from scripted import Scripted
from support import cli, cli_json, launch, log_of, refusal, stray_processes, wait_until, write_files
from terminal import BUGGY, FIXED, QUESTION, git, make_project, obedient, repl, state
from users import HAS_BWRAP, IS_ROOT

BACKENDS = ["bubblewrap"] * HAS_BWRAP + ["landlock"]
LARGE = 42 * 2**20
FILL = "cat /dev/zero > filler"


@pytest.fixture
def server():
    with Scripted(obedient) as server:
        yield server


@pytest.fixture
def small_disk(tmp_path, monkeypatch):
    """A file system of 64 MB, which also holds the data folder."""
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path]
    if not IS_ROOT or subprocess.run(mount, check=False).returncode:
        pytest.skip("cannot mount a small file system")
    monkeypatch.setenv("CLADEWRIGHT_HOME", str(tmp_path / "home"))
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def solve(server, folder, *arguments, **options):
    return cli("solve", *arguments, *server.flags("ollama"), cwd=folder, input="", **options)


def start(server, folder, job, *flags):
    return launch(
        "solve", job, "--yes", *flags, *server.flags("ollama"), cwd=folder, stdin=subprocess.DEVNULL
    )


def descendants(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += map(int, listing.read_text().split())
    return [found for child in children for found in (child, *descendants(child))]


def cut_power(process):
    """Kill a command and all that it started, so that none of them can tidy up."""
    everyone = [process.pid, *descendants(process.pid)]
    for kind in (signal.SIGSTOP, signal.SIGKILL):
        for pid in everyone:
            with suppress(ProcessLookupError):
                os.kill(pid, kind)
    log_of(process)


def test_undo_reaches_a_solve_behind_later_ones_and_says_so(tmp_path, server):
    before = state(make_project(tmp_path, **{"draft.txt": "uncommitted"}))
    assert "nothing to undo" in refusal("undo", cwd=tmp_path)
    solve(server, tmp_path, "fix")
    solve(server, tmp_path, "run: echo lost | tee draft.txt new.txt", "--yes")
    solve(server, tmp_path, "hello")
    shown = cli("undo", cwd=tmp_path).stdout
    assert "Undid: run: echo lost" in shown and "1 later turn changed nothing" in shown
    assert "Put back: draft.txt\nRemoved: new.txt\n" in shown
    assert (tmp_path / "draft.txt").read_text() == "uncommitted" and (
        tmp_path / "calc.py"
    ).read_text() == FIXED
    assert cli_json("undo", cwd=tmp_path)["restored"] == ["calc.py"]
    assert state(tmp_path) == before


def test_two_sessions_of_one_conversation_keep_each_others_turns(tmp_path, server):
    solve(server, make_project(tmp_path), "hello")
    with repl(tmp_path, server, "--continue") as one, repl(tmp_path, server, "--continue", "--yes") as two:
        one.enter("fix")
        two.enter("run: touch second")
        one.enter("run: touch never", QUESTION)
        shown = two.enter("/undo")
        assert "Waiting for another session" in shown and "Error: Another session" in shown
        one.enter("n")
        assert "another conversation" in one.enter("/undo") and not (tmp_path / "second").exists()
        two.enter("what now?")
        assert "took back" in server.seen[-1].messages[-1]["content"]
    cli("undo", cwd=tmp_path)
    assert (tmp_path / "calc.py").read_text() == BUGGY


@pytest.mark.parametrize("backend", BACKENDS)
def test_undo_leaves_what_the_user_did_at_a_question(tmp_path, server, backend):
    lines = "".join(f"{number}\n" for number in range(20))
    make_project(tmp_path, True, **{"both.txt": lines})
    with repl(tmp_path, server, "--sandbox", backend) as terminal:
        terminal.enter("run: sed -i s/^1$/one/ both.txt; touch new", QUESTION)
        write_files(tmp_path, {"both.txt": lines + "mine\n", "calc.py": FIXED})
        git(tmp_path, "commit", "-qam", "Mine")
        git(tmp_path, "config", "user.name", "me")
        users = state(tmp_path)
        assert "2 files changed" in terminal.enter("y")
        terminal.enter("/undo")
    assert state(tmp_path) == users and "Mine" in git(tmp_path, "reflog")


@pytest.mark.parametrize("backend", BACKENDS)
def test_undo_leaves_what_the_user_did_while_the_agent_worked(tmp_path, server, backend):
    make_project(tmp_path)
    process = start(
        server, tmp_path, "run: touch a; until test -e mine; do sleep .1; done", "--sandbox", backend
    )
    wait_until((tmp_path / "a").exists)
    write_files(tmp_path, {"calc.py": FIXED, "mine": ""})
    assert "not by the agent: calc.py, mine" in log_of(process)
    assert cli_json("undo", cwd=tmp_path)["restored"] == ["a"] and (tmp_path / "calc.py").read_text() == FIXED


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_large_file_that_is_written_over_comes_back(tmp_path, server, backend):
    before = state(make_project(tmp_path, **{"data.csv": b"1,2\n" * (LARGE // 4)}))
    solve(server, tmp_path, 'use: [["write", {"path": "data.csv", "content": "gone"}]]', "--sandbox", backend)
    cli("undo", cwd=tmp_path)
    assert state(tmp_path) == before


def test_a_change_through_one_hard_link_is_undone_in_the_other(tmp_path, server):
    (make_project(tmp_path) / "twin.py").hardlink_to(tmp_path / "calc.py")
    before = state(tmp_path)
    solve(server, tmp_path, "run: echo >> calc.py", "--yes")
    cli("undo", cwd=tmp_path)
    assert state(tmp_path) == before


def test_a_change_that_cannot_be_undone_needs_a_yes(small_disk, server):
    folder = make_project(small_disk / "project", **{"data.csv": bytes(LARGE)})
    job = 'use: [["write", {"path": "data.csv", "content": "gone"}]]'
    assert "could not be undone" in solve(server, folder, job, code=1).stderr
    with repl(folder, server) as terminal:
        assert "could not be undone" in terminal.enter(job, QUESTION)
        terminal.enter("n")
        assert (folder / "data.csv").stat().st_size == LARGE
        terminal.enter(job, QUESTION)
        terminal.enter("y")
    assert (folder / "data.csv").read_text() == "gone"


def test_a_turn_that_fills_the_disk_is_the_one_that_is_undone(small_disk, server):
    folder = make_project(small_disk / "project", **{"draft.txt": "uncommitted"})
    with repl(folder, server, "--yes") as terminal:
        terminal.enter("fix")
        assert "Free some disk space" in terminal.enter(f"run: rm draft.txt; {FILL}")
        terminal.enter("/cost " + " " * 5000)  # which the typed history has no room for
        (folder / "filler").unlink()
        terminal.enter("/undo")
    assert (folder / "draft.txt").read_text() == "uncommitted"
    assert (folder / "calc.py").read_text() == FIXED


@pytest.mark.parametrize("backend", BACKENDS)
def test_after_a_reboot_undo_takes_back_the_turn_and_not_the_users_work_since(tmp_path, server, backend):
    make_project(tmp_path, **{"draft.txt": "uncommitted", "both.txt": "old"})
    solve(server, tmp_path, "fix")
    job = "run: rm draft.txt; echo new > both.txt; touch started; sleep 50"
    process = start(server, tmp_path, job, "--sandbox", backend)
    wait_until((tmp_path / "started").exists)
    cut_power(process)
    time.sleep(0.6)
    write_files(tmp_path, {"mine.txt": "since", "both.txt": "mine"})
    shown = cli("undo", cwd=tmp_path).stdout
    assert "cut short" in shown and "Left both.txt" in shown and not (tmp_path / "started").exists()
    expected = {"draft.txt": "uncommitted", "calc.py": FIXED, "mine.txt": "since", "both.txt": "mine"}
    assert {name: (tmp_path / name).read_text() for name in expected} == expected


NAMES = ["a.txt", "b.txt", "d", "d/c.txt", "d/e", "d/e/f é.txt", "g", "link", ".env", "out.log"]
OPERATIONS = [
    "echo {n} > {a}",
    "echo {n} >> {a}",
    "rm -rf {a}",
    "mv -f {a} {b}",
    "cp -r {a} {b}",
    "mkdir -p {a}",
    "ln -sfn {a} {b}",
    "ln -f {a} {b}",
    "chmod 7{n} {a}",
    "truncate -s {n} {a}",
    "sed -i s/./{n}/ {a}",
    "(cd d && touch -d 2001-01-01 {n} && echo {n} >> c.txt)",
]


def random_operations(chance):
    def one():
        a, b = map(shlex.quote, chance.sample(NAMES, 2))
        return chance.choice(OPERATIONS).format(a=a, b=b, n=chance.choice(["00", "44", "55"]))

    return "; ".join(one() for _ in range(chance.randint(5, 25)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEEDS", 2))))
def test_undo_restores_the_tree_after_random_operations_kills_and_full_disks(small_disk, server, seed):
    chance = random.Random(seed)
    files = {name: f"{name}\n" for name in NAMES if "." in name} | {".gitignore": "*.log"}
    folder = write_files(small_disk / "project", files)
    endings = ["finish", "kill", "power cut", "full disk", "full disk and power cut"]
    states = []
    for number, ending in enumerate(chance.sample(endings, len(endings))):
        write_files(folder, {f"users-{number}": "between turns"})
        states.append(state(folder))
        steps = [random_operations(chance), *[FILL] * ("full" in ending), random_operations(chance)]
        steps += [f"mkdir done-{number}", *["sleep 50"] * (ending not in ("finish", "full disk"))]
        process = start(server, folder, "run: " + "; ".join(steps), "--sandbox", chance.choice(BACKENDS))
        wait_until((folder / f"done-{number}").exists)
        if "power cut" in ending:
            cut_power(process)
        else:
            if ending == "kill":
                process.kill()
            assert "Traceback" not in log_of(process)
        wait_until(lambda: not stray_processes(str(folder)))
        (folder / "filler").unlink(missing_ok=True)
        if chance.random() < 0.5:
            cli("undo", cwd=folder)
            assert state(folder) == states.pop(), ending
    while states:
        cli("undo", cwd=folder)
        users = {name: value for name, value in state(folder).items() if name.startswith("users-")}
        assert state(folder) == states.pop() | users and len(users) == len(endings)
