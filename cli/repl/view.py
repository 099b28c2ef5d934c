"""A turn as the user sees it: the reply as it streams, tool calls, and questions."""

import sys
import termios
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from ...agent.host.callbacks import AgentCallbacks, Consent, Question
from ...agent.interactive.session import Session
from ...agent.types import ToolCall
from ...utils.formatting import printable
from ...utils.interrupts import interruptible_once
from ..output import console
from .blocks import BlockBuffer

RESULT_LINES = 4
# A longer block is printed as it is: parsing, highlighting and laying out take more than linear time.
LONGEST_MARKDOWN = 30_000
QUESTIONS: dict[Question, tuple[str, dict[str, str]]] = {
    "command": ("Run this?", {"y": "once", "a": "always in this session", "n": "no"}),
    "private file": (
        "Let the model see it?",
        {"y": "in this session", "a": "always in this folder", "n": "no"},
    ),
    "irreversible change": ("Go ahead?", {"y": "yes", "n": "no"}),
}
CONSENTS: dict[str, Consent] = {"y": "yes", "a": "always", "n": "no"}
SPELT_OUT = {"yes": "y", "o": "y", "once": "y", "always": "a", "edit": "e", "no": "n", "": "n"}


def choose(question: str, choices: dict[str, str], stderr: bool = False) -> str:
    """Ask until the user types one of the choices' letters, and return it. Enter alone is `n`."""
    listed = "  ".join(f"[{letter}] {meaning}" for letter, meaning in choices.items())
    while True:
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # nothing typed earlier is an answer
        console(stderr).print(f"{question} {listed}: ", end="", soft_wrap=True)
        typed = sys.stdin.buffer.readline().decode(errors="replace").strip().lower()
        if (letter := SPELT_OUT.get(typed, typed)) in choices:
            return letter


@contextmanager
def waiting(session: Session, doing: str = "") -> Iterator[None]:
    """Show a spinner, and any reply as it streams, for the length of the block."""
    assert isinstance(session.callbacks, TurnView)
    with session.callbacks.busy():
        session.callbacks.on_status(doing)
        yield


class TurnView(AgentCallbacks):
    """Draws a turn in the terminal as it happens."""

    def __init__(self, can_ask: bool = True, stderr: bool = False) -> None:
        self.can_ask = can_ask
        self.console, self._stderr = console(stderr), stderr
        self.loading = ""
        self._reply = BlockBuffer()
        self._doing = ""
        self._since = 0.0
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Show a spinner and the streaming reply for the length of the block."""
        self._doing = ""
        self._since = time.monotonic()
        with interruptible_once() as hold_signals:  # a live view that is left running would eat the prompt
            try:
                self._animate()
                yield
            finally:
                hold_signals()
                self._pause()

    def on_progress(self, label: str, done: int, total: int) -> None:
        self.loading = f"{label} {100 * done // total}%" if total else label

    def on_status(self, doing: str) -> None:
        self._flush()
        self._doing = doing

    def on_retry(self, reason: str, seconds: float) -> None:
        self._line(f"Trying again in {seconds:.0f} s: {reason}", "yellow")

    def on_text(self, piece: str) -> None:
        for block in self._reply.add(piece):
            self._print_block(block)

    def on_tool_start(self, call: ToolCall) -> None:
        self.on_status(f"running {call['name'][:40]}")
        given = call["arguments"]
        subject = given if isinstance(given, str) else given.get("path") or next(iter(given.values()), "")
        name = Text.assemble(("● ", "cyan"), (_one_line(call["name"]), "bold"), " ", _one_line(str(subject)))
        self.console.print(name, no_wrap=True, overflow="ellipsis")

    def on_tool_end(self, call: ToolCall, result: str) -> None:
        lines = result.strip().splitlines()
        more = [f"… {len(lines) - RESULT_LINES} more lines"] if len(lines) > RESULT_LINES else []
        for line in lines[:RESULT_LINES] + more:
            shown = Text(f"  {printable(line[:400])}", "red" if result.startswith("Error") else "dim")
            self.console.print(shown, no_wrap=True, overflow="ellipsis")

    def on_notice(self, text: str) -> None:
        self._line(text, "yellow")

    def ask(self, question: Question, text: str) -> Consent:
        self._pause()
        self._line(textwrap.indent(text, "  "), "bold yellow")
        words, choices = QUESTIONS[question]
        letter = choose(f"  {words}", choices, self._stderr)
        self._animate()
        return CONSENTS[letter]

    def _line(self, text: str, style: str) -> None:
        self._flush()
        self.console.print(printable(text), style=style, soft_wrap=True)

    def _flush(self) -> None:
        """Move the rest of the reply from the live view into the terminal's history."""
        self._print_block(self._reply.take())

    def _print_block(self, block: str) -> None:
        if not block.strip():
            return
        if self.console.is_terminal and len(block) <= LONGEST_MARKDOWN:
            from .markdown import Reply

            self.console.print(Group(Reply(block), Text()))
        else:
            end = "\n\n" if self.console.is_terminal else "\n"
            self.console.print(printable(block.strip("\r\n")), soft_wrap=True, end=end)

    def _animate(self) -> None:
        if self.console.is_terminal:
            self._live = Live(
                console=self.console,
                get_renderable=self._view,
                refresh_per_second=8,
                transient=True,
                redirect_stdout=False,
            )
            self._live.start(refresh=True)

    def _pause(self) -> None:
        self._flush()
        if self._live:
            self._live.stop()
            self._live = None

    def _view(self) -> RenderableType:
        doing = (
            f"{_one_line(self.loading or self._doing)} ({time.monotonic() - self._since:.0f} s, Ctrl-C stops)"
        )
        self._spinner.update(text=Text(doing, "dim"))
        lines = max(1, self.console.height - 3)
        reply = self._reply.preview(lines)
        if not reply.strip():
            return self._spinner
        from .markdown import Reply

        return Group(Reply(reply, lines), self._spinner)


def _one_line(text: str) -> str:
    return printable(" ".join(text[:400].split()))
