"""The few system calls that Python does not wrap."""

import ctypes
import os
import struct

PR_SET_PDEATHSIG, PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 4, 36, 38
CAPABILITY_VERSION_3 = 0x20080522

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes | None) -> int:
    """Call a function of the C library, and raise OSError if it fails."""
    widened = (ctypes.c_long(value) if isinstance(value, int) else value for value in arguments)
    result: int = getattr(_libc, function)(*widened)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}: {os.strerror(code)}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def drop_privileges() -> None:
    """Give up every capability for good: with no new privileges, not even root regains one by exec."""
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    call("capset", struct.pack("Ii", CAPABILITY_VERSION_3, 0), bytes(24))
