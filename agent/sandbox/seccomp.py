"""A system-call filter, assembled as classic BPF so that it needs no library."""

import ctypes
import errno
import functools
import os
import socket
import struct
from contextlib import suppress
from typing import NamedTuple

from . import linux

ALLOW, ASK_SUPERVISOR, _ERRNO = 0x7FFF0000, 0x7FC00000, 0x50000
PRETEND = _ERRNO  # the call returns 0, and does nothing
DENY, MISSING, UNSUPPORTED = (_ERRNO | code for code in (errno.EPERM, errno.ENOSYS, errno.ENOTSUP))

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_NUMBERS: dict[str, tuple[int, int | None]] = {  # on x86-64 and on Arm
    "add_key": (248, 217), "bpf": (321, 280), "chmod": (90, None), "clone": (56, 220), "clone3": (435, 435),
    "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452), "fremovexattr": (199, 16),
    "fsetxattr": (190, 7), "io_uring_setup": (425, 425), "keyctl": (250, 219), "kill": (62, 129),
    "lremovexattr": (198, 15), "lsetxattr": (189, 6), "memfd_create": (319, 279), "mq_open": (240, 180),
    "msgctl": (71, 187), "msgget": (68, 186), "msgrcv": (70, 188), "msgsnd": (69, 189), "open": (2, None),
    "openat": (257, 56), "openat2": (437, 437), "perf_event_open": (298, 241), "pidfd_getfd": (438, 438),
    "pidfd_send_signal": (424, 424), "prlimit64": (302, 261), "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271), "ptrace": (101, 117), "removexattr": (197, 14),
    "removexattrat": (466, 466), "request_key": (249, 218), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "seccomp": (317, 277), "semctl": (66, 191), "semget": (64, 190),
    "semop": (65, 193), "semtimedop": (220, 192), "setns": (308, 268), "setxattr": (188, 5),
    "setxattrat": (463, 463), "shmat": (30, 196), "shmctl": (31, 195), "shmget": (29, 194),
    "socket": (41, 198), "socketpair": (53, 199), "tgkill": (234, 131), "tkill": (200, 130),
    "truncate": (76, 45), "unshare": (272, 97), "userfaultfd": (323, 282),
    "creat": (85, None), "link": (86, None), "linkat": (265, 37), "mkdir": (83, None), "mkdirat": (258, 34),
    "mknod": (133, None), "mknodat": (259, 33), "prctl": (157, 167), "rename": (82, None),
    "renameat": (264, 38), "renameat2": (316, 276), "rmdir": (84, None), "symlink": (88, None),
    "symlinkat": (266, 36), "unlink": (87, None), "unlinkat": (263, 35),
}  # fmt: skip
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_X32_CALLS, _CLONE_NEWUSER = 0x40000000, 0x10000000
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32


class Rule(NamedTuple):
    """The first rule that matches decides. With `argument`, it matches if `argument & mask == value`."""

    calls: str
    action: int
    argument: int | None = None
    value: int = 0
    mask: int = 0xFFFFFFFF


# Other processes, the kernel's key store, memory that no process is charged for, and new namespaces.
ALWAYS = [
    Rule("ptrace process_vm_readv process_vm_writev pidfd_getfd bpf perf_event_open userfaultfd", DENY),
    Rule("add_key keyctl request_key shmget shmat shmctl setns unshare", DENY),
    Rule("clone", DENY, 0, _CLONE_NEWUSER, _CLONE_NEWUSER),
    Rule("clone3 io_uring_setup memfd_create", MISSING),  # callers fall back to calls that can be filtered
]


def socket_rules(internet: bool) -> list[Rule]:
    """Return rules that refuse Unix sockets, which no namespace stops and which reach the user's services."""
    families = (socket.AF_INET, socket.AF_INET6) if internet else ()
    return [
        *(Rule("socket", ALLOW, 0, family) for family in families),
        *(Rule("socketpair", ALLOW, 1, kind, 0xF) for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)),
        Rule("socket socketpair", DENY),  # a datagram pair can send to any address
    ]


def number(call: str) -> int | None:
    return _NUMBERS[call][_architecture()[0]]


@functools.cache
def name_of(call: int) -> str:
    return next(name for name in _NUMBERS if number(name) == call)


def install(rules: list[Rule]) -> int | None:
    """Filter this process and its children. Returns a listener if any rule asks the supervisor."""
    program = _assemble(rules)
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    set_filter = functools.partial(linux.call, "syscall", number("seccomp"), _SET_FILTER)
    if not any(rule.action == ASK_SUPERVISOR for rule in rules):
        set_filter(0, header)
        return None
    with suppress(OSError):  # from Linux 5.19, a signal need not interrupt a call that is being decided
        return set_filter(_NEW_LISTENER | _WAIT_KILLABLE, header)
    return set_filter(_NEW_LISTENER, header)


def _architecture() -> tuple[int, int]:
    machine = os.uname().machine
    if machine not in _ARCHITECTURES:
        raise OSError(f"there is no system-call filter for {machine}")
    return _ARCHITECTURES[machine]


def _assemble(rules: list[Rule]) -> bytes:
    column, architecture = _architecture()
    steps = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, architecture), (_RETURN, 0, 0, MISSING)]
    steps += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), (_RETURN, 0, 0, MISSING)]
    for rule in rules:
        body = [(_RETURN, 0, 0, rule.action)]
        if rule.argument is not None:
            test = [(_LOAD, 0, 0, 16 + 8 * rule.argument), (_AND, 0, 0, rule.mask)]
            body = [*test, (_IF_EQUAL, 0, 1, rule.value), *body, (_LOAD, 0, 0, 0)]
        for call in rule.calls.split():
            if (known := _NUMBERS[call][column]) is not None:
                steps += [(_IF_EQUAL, 0, len(body), known), *body]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, (_RETURN, 0, 0, ALLOW)])
