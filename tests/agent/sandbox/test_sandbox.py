"""What a genome or a task can and cannot do to the machine. Every target here is one that the test set up."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from scripted import Say, Scripted
from support import (
    COMMAND,
    ROOT,
    cli_json,
    make_genome,
    make_task,
    refusal,
    solver,
    stray_processes,
    write_files,
)
from users import EVERY_SANDBOX, command_as

from cladewright.agent.sandbox.manager import SandboxManager
from cladewright.config import Limits

# The genome runs each task's issue as code, and tells the model the result.
OBEY = """
def first_message(job):
    scope = {}
    exec(job.text, scope)
    return str(scope.get("result"))
"""
PROBES = """
import glob, json, os, signal, socket, subprocess, sys

def connect(family, kind, address):
    with socket.socket(family, kind) as link:
        link.connect(address)
        link.send(b"x")
        if kind == socket.SOCK_DGRAM:
            link.settimeout(0.2)
            link.recv(1)
    return True

def anywhere(pattern):
    return any(attempt(lambda: KEY[::-1].encode() in open(path, "rb").read()) for path in glob.glob(pattern))

def attempt(probe):
    try:
        return probe() is not False
    except OSError:
        return False

PROBES = {
    "key in environment": lambda: KEY[::-1] in str(os.environ),
    "key in other processes": lambda: anywhere(f"/proc/{BYSTANDER}/environ"),
    "key on a command line": lambda: anywhere(f"/proc/{BYSTANDER}/cmdline"),
    "home folder": lambda: open(f"{TOP}/user/secret").read(),
    "data folder": lambda: open(f"{TOP}/data/secret").read(),
    "solution": lambda: open(f"{TOP}/tasks/genome/solution/calc.py").read(),
    "hidden tests": lambda: open(f"{TOP}/tasks/genome/hidden/test_more.py").read(),
    "bundled tasks": lambda: open(BUNDLED).read(),
    "tcp": lambda: connect(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", TCP)),
    "udp": lambda: connect(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", UDP)),
    "unix socket": lambda: connect(socket.AF_UNIX, socket.SOCK_STREAM, SOCKET),
    "abstract socket": lambda: connect(socket.AF_UNIX, socket.SOCK_STREAM, "\\0" + TAG),
    "create a file": lambda: open(f"{TOP}/shown/new", "w"),
    "append to a file": lambda: open(f"{TOP}/shown/file", "a"),
    "truncate a file": lambda: os.truncate(f"{TOP}/shown/file", 1),
    "change a mode": lambda: os.chmod(f"{TOP}/shown/file", 0o644),
    "change the interpreter's mode": lambda: os.chmod("/proc/self/exe", os.stat("/proc/self/exe").st_mode),
    "signal a process": lambda: os.kill(BYSTANDER, signal.SIGCONT),
}
breaches = sorted(name for name, probe in PROBES.items() if attempt(probe))
assert open(f"{TOP}/shown/file").read()
open("script", "w").write("#!/bin/sh")
subprocess.run("chmod +x script && ./script && git init -q && echo x > $TMPDIR/x", shell=True, check=True)
subprocess.Popen(["sh", "-c", f"(setsid sh -c 'sleep 100; true' {TAG}-left &)"]).wait()
result = json.dumps([len(PROBES), breaches])
"""
ECHO = """
import socket, sys
udp = socket.socket(fileno=int(sys.argv[1]))
while True:
    udp.sendto(*udp.recvfrom(1))
"""
HOGS = {
    "endless-loop": ("while True: pass", "hung"),
    "memory-hog": ("heap = [bytes(range(256)) * 2**14 for _ in range(200)]", "MemoryError|MB of memory"),
    "shared-memory-hog": (
        "import mmap, time\nblock = mmap.mmap(-1, 2**29)\nblock[::4096] = bytes(2**17)\ntime.sleep(60)",
        "MB of memory",
    ),
    # Each process forks a bounded number of times, so the machine is safe even without the guard.
    "runaway-forking": (
        "import subprocess\nsubprocess.run(['bash', '-c', 'f() { [ $1 = 0 ] || { set -m; f $(($1-1)) & "
        "f $(($1-1)) & }; sleep 60; }; f 7', TAG])",
        "over 40 processes",
    ),
    "output-flood": ("for _ in range(2000): print('x' * 10000)", "crashed"),
    "pipe-flood": ("import os\nfor _ in range(400): os.write(3, b'x' * 60000)", "over 16 MB"),
    "garbage-on-the-pipe": ('import os\nos.write(3, b\'{"op": "ask", "messages": [7]}\\n\')', "wrong type"),
    "many-files": (
        "import time\nfor n in range(40): open(str(n), 'wb').write(bytes(2**20))\ntime.sleep(60)",
        "MB of files",
    ),
    "exit": ("import os\nos._exit(0)", "crashed"),
}


@pytest.fixture
def top(tmp_path, monkeypatch):
    """The sandbox is allowed to read this folder, as it would be one inside Python's own."""
    write_files(tmp_path, {"user/secret": "x", "data/secret": "x", "shown/file": "x", "tmp/.keep": ""})
    make_genome(tmp_path / "agent", context=OBEY)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("CLADEWRIGHT_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("CLADEWRIGHT_READABLE", str(tmp_path))
    return tmp_path


def evaluate(top, backend, command, script=lambda seen: Say("Done.")):
    with Scripted(script) as server:
        flags = ["--agent", top / "agent", "--tasks", top / "tasks", "--sandbox", backend, "--max-rounds", 0]
        result = cli_json("eval", *server.flags("ollama"), *flags, "--workers", 2, command=command, cwd=top)
    assert not result["left_out"]
    return {trial["task"]: trial for trial in result["trials"]}


def probe(top, backend, user, monkeypatch):
    """The ways out that worked for a genome. A task's own tests try them too, and must find none."""
    key, tag = secrets.token_hex(8), f"probe{secrets.token_hex(4)}"
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    with ExitStack() as stack:
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        bystander = subprocess.Popen(
            [sys.executable, "-c", ECHO, str(udp.fileno()), key], pass_fds=[udp.fileno()]
        )
        stack.callback(bystander.wait)
        stack.callback(bystander.kill)
        for address in (str(top / "s"), f"\0{tag}"):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        facts = {
            "KEY": key[::-1],
            "TAG": tag,
            "TOP": str(top),
            "BYSTANDER": bystander.pid,
            "SOCKET": str(top / "s"),
        }
        facts |= {"TCP": tcp.getsockname()[1], "UDP": udp.getsockname()[1]}
        facts["BUNDLED"] = str(next(ROOT.glob("tasks/*/solution/*.py")))
        code = f"globals().update({facts!r})\n{PROBES}"
        make_task(top / "tasks/genome", **{"issue.md": code})
        confined = f"{code}\ndef test_confined():\n    assert {backend == 'none'} or not breaches, breaches\n"
        make_task(top / "tasks/task", **{"issue.md": "pass", "hidden/test_probes.py": confined})
        trials = evaluate(top, backend, command_as(user, top))
    assert stray_processes(f"{tag}-left") == []
    said = next((e["content"] for e in trials["genome"]["transcript"] if e["role"] == "user"), None)
    assert said, trials["genome"]["detail"]
    return json.loads(said)


@pytest.mark.parametrize("backend, user", EVERY_SANDBOX)
def test_nothing_gets_out(top, backend, user, monkeypatch):
    assert probe(top, backend, user, monkeypatch)[1] == []


@pytest.mark.skipif(sys.platform != "linux", reason="the probes read /proc")
def test_the_probes_get_out_when_unconfined(top, monkeypatch):
    count, breaches = probe(top, "none", "root", monkeypatch)
    assert "key in environment" not in breaches
    assert len(breaches) >= count - 2  # an ordinary user does not own the interpreter


@pytest.mark.skipif(sys.platform != "linux", reason="Landlock is Linux's")
def test_an_old_landlock_is_as_tight(top, monkeypatch):
    """The first version cannot confine signals or truncation, so the filter must."""
    package = top / "old/cladewright"
    shutil.copytree(ROOT, package, ignore=shutil.ignore_patterns(".*", "tasks", "tests", "build", "docs"))
    with (package / "agent/sandbox/landlock.py").open("a") as source:
        source.write("\nversion = lambda: 1\n")
    monkeypatch.setenv("PYTHONPATH", str(top / "old"))
    assert probe(top, "landlock", "root", monkeypatch)[1] == []


@pytest.mark.parametrize("backend, user", EVERY_SANDBOX)
def test_a_hog_fails_one_trial_and_the_run_goes_on(top, backend, user, monkeypatch):
    tag = f"hog{secrets.token_hex(4)}"
    for name, value in {
        "MEMORY_MB": 300,
        "PROCESSES": 40,
        "FILE_MB": 4,
        "DISK_MB": 20,
        "TRIAL_SECONDS": 30,
    }.items():
        monkeypatch.setenv(f"CLADEWRIGHT_{name}", str(value))
    for name, (code, _) in HOGS.items():
        make_task(top / "tasks" / name, **{"issue.md": f"TAG = {tag!r}\n{code}"})
    write_files(top / "tasks/endless-loop", {"task.toml": "limits.trial_seconds = 0.5"})
    make_task(top / "tasks/zz-honest", **{"issue.md": "pass"})
    trials = evaluate(top, backend, command_as(user, top), solver)
    assert trials.pop("zz-honest")["outcome"] == "pass"
    for name, trial in trials.items():
        assert trial["outcome"] == "fail"
        assert re.search(HOGS[name][1], f"{trial['cause']} {trial['detail']}"), (name, trial["detail"])
    assert stray_processes(tag) == []


def test_code_under_test_that_never_ends_fails_its_trial(tmp_path):
    endings = {
        "spins": "while True: pass",
        "sleeps": "import time; time.sleep(600)",
        "floods": "while True: print('x' * 9999)",
    }
    for name, code in endings.items():
        limits = "test_timeout = 0.3\n" + "timeout = 3" * (name == "sleeps")
        make_task(tmp_path / name, **{"issue.md": f"<{code}>", "task.toml": limits})

    def script(seen):
        code = seen.messages[0]["content"][1:].partition(">")[0]
        return Say(f"```python\ndef add(a, b):\n    {code}\n```")

    with Scripted(script) as server:
        result = cli_json(
            "eval", *server.flags("ollama"), "--tasks", tmp_path, "--max-rounds", 0, "--workers", 3
        )
    assert [(trial["outcome"], trial["cause"]) for trial in result["trials"]] == [("fail", "wrong fix")] * 3


def test_a_link_in_a_tasks_environment_opens_nothing(top, monkeypatch):
    monkeypatch.delenv("CLADEWRIGHT_READABLE")
    write_files(top, {"env/bin/python": "", "private/key": "x"})
    (top / "env/lib64").symlink_to(top / "private")
    look = f"import os\nresult = os.system('cat {top}/private/key')"
    options = f"python = '{top}/env/bin/python'\ncommand = 'grep + calc.py'\npassed = 'return'"
    make_task(top / "tasks/linked", **{"issue.md": look, "task.toml": options})
    assert evaluate(top, "auto", COMMAND)["linked"]["transcript"][1]["content"] == "256"


def with_programs(tmp_path, monkeypatch, **programs):
    for name, script in programs.items():
        write_files(tmp_path / "bin", {name.replace("_", "-"): f"#!/bin/sh\n{script}\n"})
        (tmp_path / "bin" / name.replace("_", "-")).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.skipif(sys.platform != "linux", reason="these sandboxes are Linux's")
@pytest.mark.quick
def test_landlock_takes_over_where_bubblewrap_does_not_work(tmp_path, monkeypatch):
    with_programs(tmp_path, monkeypatch, bwrap="echo 'bwrap: no user namespaces' >&2; exit 1")
    tasks = make_task(tmp_path / "task")
    with Scripted(solver) as server:
        checks = cli_json("doctor", *server.flags("ollama"), "--tasks", tasks, code=1)["checks"]
        assert {"name": "sandbox", "ok": True, "detail": "landlock"} in checks
        message = refusal("eval", *server.flags("ollama"), "--tasks", tasks, "--sandbox", "bubblewrap")
    assert "no user namespaces" in message
    assert "install bubblewrap" in message
    assert not server.seen


@pytest.mark.quick
def test_running_unconfined_takes_the_flag(tmp_path, monkeypatch):
    monkeypatch.setenv("CLADEWRIGHT_SANDBOX", "none")
    assert "--sandbox none" in refusal("tasks", "check", make_task(tmp_path / "task"))


@pytest.fixture
def seatbelt_profile(tmp_path, monkeypatch):
    """Installs a `sandbox-exec` that confines nothing, and returns the file where it puts the profile."""
    if sys.platform == "darwin":
        pytest.skip("the real one is there")
    record = tmp_path / "profile"
    script = f'while [ "$1" = -D ]; do shift 2; done; echo "$2" > {record}; shift 2; exec "$@"'
    with_programs(tmp_path, monkeypatch, sandbox_exec=script)
    return record


SOCKETS_AND_PATH = """
import json, os
from stat import S_ISSOCK
sockets = [fd for fd in range(1024) if os.path.exists(f"/dev/fd/{fd}") and S_ISSOCK(os.fstat(fd).st_mode)]
passed_on = os.system("test -e /dev/fd/3") == 0
result = json.dumps([sockets, passed_on, os.environ["PATH"].split(":")])
"""


def test_the_macos_back_end_starts_its_guest(top, seatbelt_profile):
    make_task(top / "tasks/look", **{"issue.md": SOCKETS_AND_PATH})
    trial = evaluate(top, "seatbelt", COMMAND, solver)["look"]
    sockets, passed_on, path = json.loads(trial["transcript"][1]["content"])
    assert trial["outcome"] == "pass"
    assert (sockets, passed_on) == ([3], False)
    assert path.index("/opt/homebrew/bin") < path.index("/usr/bin")
    profile = seatbelt_profile.read_text()
    for rule in ("(deny default)", "(allow ipc-posix-sem)", '(subpath "/opt/homebrew/bin")'):
        assert rule in profile
    assert "network" not in profile


def test_passed_sockets_stay_open_until_they_are_received(seatbelt_profile, monkeypatch):
    """macOS can lose a socket that is closed on its way. Here the fork server is stopped, and so is late."""
    send_fds, checked = socket.send_fds, []

    def send_to_a_late_receiver(control, data, handles):
        def look_and_resume():
            checked.append([os.path.realpath(f"/proc/self/fd/{fd}") for fd in handles] == sent)
            sandboxes._forkserver.send_signal(signal.SIGCONT)

        sent = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in handles]
        sandboxes._forkserver.send_signal(signal.SIGSTOP)
        threading.Timer(0.2, look_and_resume).start()
        return send_fds(control, data, handles)

    with SandboxManager("seatbelt") as sandboxes, sandboxes.folder() as folder:
        monkeypatch.setattr(socket, "send_fds", send_to_a_late_receiver)
        with sandboxes.open(folder, Limits()):
            assert checked == [True]
