"""The bubblewrap back end. `bwrap` builds namespaces around an idle `cat`, and the guest joins them."""

import fcntl
import json
import os
import subprocess
from pathlib import Path

from . import file_monitor, linux, seccomp
from .spec import Enter, SandboxSpec

_NS_GET_USERNS = 0xB701
_held: list[subprocess.Popen[bytes]] = []  # the namespaces last while `cat` has its input


def prepare(spec: SandboxSpec) -> Enter:
    """Build the namespaces, and return the step that moves the guest into them."""
    init = _start(spec)
    kinds = ["pid", "mnt", "ipc", "uts", *([] if spec.network else ["net"])]
    pid_space, *spaces = (os.open(f"/proc/{init}/ns/{kind}", os.O_RDONLY) for kind in kinds)
    user_space = os.open(f"/proc/{init}/ns/user", os.O_RDONLY)
    # For an ordinary user there are two user namespaces: one owns the mounts, and one in it has their id.
    owner = fcntl.ioctl(pid_space, _NS_GET_USERNS)
    linux.call("setns", owner, 0)
    linux.call("setns", pid_space, 0)
    if not os.path.sameopenfile(owner, user_space):
        spaces.append(user_space)
    rules = seccomp.ALWAYS + seccomp.socket_rules(internet=True) + file_monitor.rules(spec)
    rules.append(
        seccomp.Rule("mq_open", seccomp.DENY)
    )  # a queue could stay unseen in a warm runner's sandbox

    def enter() -> int | None:
        for space in spaces:
            linux.call("setns", space, 0)
        linux.drop_privileges()
        return seccomp.install(rules)

    return enter


def _start(spec: SandboxSpec) -> int:
    """Start `bwrap`, and return the id of the first process inside."""
    info, info_end = os.pipe()
    bwrap = subprocess.Popen(
        ["bwrap", "--info-fd", str(info_end), *_options(spec), "cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[info_end],
        bufsize=0,
    )
    _held.append(bwrap)
    os.close(info_end)
    assert bwrap.stdin and bwrap.stdout
    bwrap.stdin.write(b"\n")
    if (echo := bwrap.stdout.readline()) != b"\n":
        raise OSError(echo.decode(errors="replace").strip())
    with os.fdopen(info) as file:
        return int(json.load(file)["child-pid"])


def _options(spec: SandboxSpec) -> list[str]:
    options = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--as-pid-1"]
    options += ["--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    options += [] if spec.network else ["--unshare-net"]
    options += ["--proc", "/proc", "--dev", "/dev"]
    options += ["--bind", spec.tmp, "/dev/shm", "--bind", spec.tmp, "/tmp"]
    mounts = {path: ["--ro-bind", path, path] for path in spec.readable}
    mounts |= {path: ["--tmpfs", path] for path in spec.hidden}
    mounts |= {path: ["--bind", path, path] for path in spec.writable}
    mounts |= {path: ["--ro-bind", path, path] for path in spec.read_only}
    for path in sorted(mounts, key=Path):
        options += mounts[path]
    for path, target in spec.links.items():
        if not Path(path).is_relative_to(spec.workspace):
            options += ["--symlink", target, path]
    for path in [*{*spec.hidden} - {*spec.writable}, "/dev", "/"]:
        options += ["--remount-ro", path]
    return options
