"""The Landlock back end. Landlock confines files, and a seccomp filter covers what it leaves open."""

import os
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

from . import file_monitor, linux, seccomp
from .seccomp import ALLOW, ASK_SUPERVISOR, DENY, MISSING, UNSUPPORTED, Rule
from .spec import Enter, SandboxSpec

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE, READ, LIST, TRUNCATE = 1, 2, 4, 8, 1 << 14
_FILE_RIGHTS = EXECUTE | WRITE | READ | TRUNCATE
_RIGHTS_BY_VERSION = {1: 13, 2: 14}  # how many there are; later versions have at least 15
_SCOPES_VERSION, _SCOPE_SOCKETS_AND_SIGNALS = 6, 3
DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]
# The rest of /proc shows other programs' command lines, which can hold keys.
MACHINE_FACTS = ["/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu"]

_GAPS = [
    Rule("chmod fchmod fchmodat", ASK_SUPERVISOR),
    Rule("fchmodat2 openat2 pidfd_send_signal", MISSING),
    Rule("setxattr lsetxattr fsetxattr setxattrat", UNSUPPORTED),
    Rule("removexattr lremovexattr fremovexattr removexattrat", UNSUPPORTED),
    Rule("mq_open msgget msgsnd msgrcv msgctl semget semop semtimedop semctl", DENY),
    Rule("prlimit64", ALLOW, 0, 0),
    Rule("prlimit64", DENY),
]
_TRUNCATION = [
    Rule("truncate", DENY),
    *(
        Rule(call, DENY, flags, os.O_TRUNC | mode, os.O_TRUNC | os.O_ACCMODE)
        for call, flags in (("open", 1), ("openat", 2))
        for mode in (os.O_RDONLY, os.O_ACCMODE)
    ),
]
SIGNAL_CALLS = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
_SIGNALS = [Rule(" ".join(SIGNAL_CALLS), ASK_SUPERVISOR)]


def version() -> int:
    try:
        return linux.call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        raise OSError("this kernel has no Landlock (it needs Linux 5.13 or later)") from None


def prepare(spec: SandboxSpec) -> Enter:
    """Build the ruleset and the filter, and return the step that applies them to the guest."""
    known = version()
    everything = (1 << _RIGHTS_BY_VERSION.get(known, 15)) - 1
    scoped = known >= _SCOPES_VERSION
    handled = struct.pack("QQQ", everything, 0, _SCOPE_SOCKETS_AND_SIGNALS if scoped else 0)
    ruleset = linux.call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    grants = [grant for path in spec.readable for grant in _grants(path, spec.hidden)]
    grants += [(path, READ | LIST) for path in MACHINE_FACTS if Path(path).exists()]
    grants += [(spec.workspace, EXECUTE | READ | LIST)]
    grants += [(path, everything) for path in DEVICES + spec.writable]
    for path, rights in grants:
        _grant(ruleset, path, rights & everything)
    rules = seccomp.ALWAYS + seccomp.socket_rules(spec.network) + _GAPS
    if not everything & TRUNCATE:
        rules += _TRUNCATION
    if not scoped:
        rules += _SIGNALS
    rules += file_monitor.rules(spec)

    def enter() -> int | None:
        linux.drop_privileges()
        linux.call("syscall", _RESTRICT_SELF, ruleset, 0)
        return seccomp.install(rules)

    return enter


def _grants(path: str, hidden: list[str]) -> Iterator[tuple[str, int]]:
    """Yield the grants for a path. Landlock cannot deny, so a folder with a secret goes entry by entry."""
    if path in hidden:
        return
    if not any(secret.startswith(path + "/") for secret in hidden):
        yield path, EXECUTE | READ | LIST
        return
    yield path, LIST
    for entry in os.scandir(path):
        if not entry.is_symlink():
            yield from _grants(entry.path, hidden)


def _grant(ruleset: int, path: str, rights: int) -> None:
    handle = os.open(path, os.O_PATH)
    if not stat.S_ISDIR(os.fstat(handle).st_mode):
        rights &= _FILE_RIGHTS
    linux.call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, handle), 0)
    os.close(handle)
