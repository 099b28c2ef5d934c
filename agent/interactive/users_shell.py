"""Running a command of the user's own, outside the sandbox, on their terminal."""

import os
import re
import select
import subprocess
import termios
import tty
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from ..shell import Ran

KEPT_BYTES = 2**20  # the end of a longer output
_KEYBOARD, _SCREEN = 0, 1
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[()].|.)")


def run(arguments: list[str], folder: Path, env: Mapping[str, str]) -> Ran:
    """Run a program on a pseudo-terminal, so that it can ask questions and get Ctrl-C. Return plain text."""
    with ExitStack() as stack:
        ours, theirs = os.openpty()
        stack.callback(os.close, ours)
        stack.callback(os.close, theirs)
        modes = termios.tcgetattr(_KEYBOARD)
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
        termios.tcsetwinsize(theirs, termios.tcgetwinsize(_SCREEN))
        stack.callback(termios.tcsetattr, _KEYBOARD, termios.TCSADRAIN, modes)
        tty.setraw(_KEYBOARD, termios.TCSADRAIN)
        process = subprocess.Popen(arguments, cwd=folder, env=env, preexec_fn=lambda: os.login_tty(theirs))
        output = _relay(process, ours)
    text = _ESCAPES.sub("", output.decode(errors="replace"))
    lines = (
        line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")
    )  # a progress bar's last state
    return Ran(process.returncode, "\n".join(lines).replace("\0", "").strip("\n"))


def _relay(process: "subprocess.Popen[bytes]", terminal: int) -> bytearray:
    """Pass keys in and output out until the program ends, whatever it leaves in the background."""
    output = bytearray()
    after_its_end = 0
    os.set_blocking(terminal, False)  # a program that reads no keys must not hold up its own output
    with open(_SCREEN, "wb", closefd=False) as screen:
        while after_its_end < KEPT_BYTES:
            has_ended = process.poll() is not None
            ready = select.select([terminal] if has_ended else [terminal, _KEYBOARD], [], [], 0.02)[0]
            if _KEYBOARD in ready:
                with suppress(BlockingIOError):
                    os.write(terminal, os.read(_KEYBOARD, 1024))
            if terminal in ready:
                screen.write(data := os.read(terminal, 2**16))
                screen.flush()
                output += data
                del output[:-KEPT_BYTES]
                after_its_end += max(len(data), 2**12) * has_ended
            elif has_ended:
                break
        if output and not output.endswith(b"\n"):
            screen.write(b"\r\n")
    return output
