"""A turn as the user sees it: the reply as it streams, tool calls, questions, and what came of it."""

import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from rich.console import Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from ...agent.messages import ToolCall
from ...meta.desk.desk import Desk
from ...meta.desk.place import holds_us
from ...meta.desk.signals import interruptible_once
from ...meta.desk.turn import Attendant, Turn
from ..output import console, money, print_diff, printable, say
from .blocks import BlockBuffer

RESULT_LINES, CHECK_LINES, NAMES = 4, 12, 8
# A longer block is printed as it is: parsing, highlighting and laying out take more than linear time.
LONGEST_MARKDOWN = 30_000
Consent = Literal["ask", "always", "never"]


class Screen(Attendant):
    def __init__(self, consent: Consent, stderr: bool = False) -> None:
        self.consent, self.console = consent, console(stderr)
        self.loading = ""
        self._reply = BlockBuffer()
        self._doing, self._since = "", 0.0
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None

    @contextmanager
    def busy(self) -> Iterator[None]:
        self._doing, self._since = "", time.monotonic()
        with interruptible_once() as hold_signals:  # a live view that is left running would eat the prompt
            try:
                self._animate()
                yield
            finally:
                hold_signals()
                self._pause()

    def progress(self, label: str, done: int, total: int) -> None:
        self.loading = f"{label} {100 * done // total}%" if total else label

    def status(self, doing: str) -> None:
        self._flush()
        self._doing = doing

    def waiting(self, reason: str, seconds: float) -> None:
        self._line(f"Trying again in {seconds:.0f} s: {reason}", "yellow")

    def text(self, piece: str) -> None:
        for block in self._reply.add(piece):
            self._print_block(block)

    def acting(self, call: ToolCall) -> None:
        self.status(f"running {call['name'][:40]}")
        given = call["arguments"]
        subject = given if isinstance(given, str) else given.get("path") or next(iter(given.values()), "")
        name = Text.assemble(("● ", "cyan"), (_one_line(call["name"]), "bold"), " ", _one_line(str(subject)))
        self.console.print(name, no_wrap=True, overflow="ellipsis")

    def acted(self, call: ToolCall, result: str) -> None:
        lines = result.strip().splitlines()
        more = [f"… {len(lines) - RESULT_LINES} more lines"] if len(lines) > RESULT_LINES else []
        for line in lines[:RESULT_LINES] + more:
            shown = Text(f"  {printable(line[:400])}", "red" if result.startswith("Error") else "dim")
            self.console.print(shown, no_wrap=True, overflow="ellipsis")

    def allows(self, command: str) -> bool:
        if self.consent == "never":
            self._line(f"Refused, since there is no terminal to ask in and no --yes: {command}", "yellow")
        if self.consent != "ask":
            return self.consent == "always"
        self._pause()
        self._line("\n".join(f"  $ {line}" for line in command.split("\n")), "bold yellow")
        answer = self._ask("  Run this? [y] once  [a] always in this session  [n] no: ")
        self.consent = "always" if answer == "a" else "ask"
        self._animate()
        return answer != "n"

    def _ask(self, question: str) -> str:
        while True:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)  # nothing typed earlier is an answer
            self.console.print(question, end="")
            answer = sys.stdin.buffer.readline().decode(errors="replace").strip().lower() or "no"
            if answer in ("y", "yes", "o", "once", "a", "always", "n", "no"):
                return answer[0]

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


def show_agent(desk: Desk, stderr: bool = False) -> None:
    unproven = "the shipped agent" if desk.agent.name == "seed" else "no verdict"
    say(f"Agent {desk.agent.name} ({desk.agent.verdict or unproven}) with {desk.model}", stderr=stderr)


def show_risks(desk: Desk) -> None:
    if desk.settings.sandbox == "none":
        say("There is no sandbox: the agent can do all that you can.", "red", True)
    elif holds_us(desk.folder):
        risk = "Cladewright runs from this folder, so a turn could change it. A copy elsewhere is safer."
        say(risk, "yellow", True)


def show_outcome(desk: Desk, turn: Turn, diff_lines: int | None = None) -> None:
    if lines := turn.diff.splitlines():
        print_diff("\n".join(lines[:diff_lines]))
    if diff_lines and len(lines) > diff_lines:
        say(f"… {len(lines) - diff_lines} more lines: /diff shows them", "dim")
    if turn.restored:
        why = "no turn may change them or write over their secrets"
        say(f"Put back, since {why}: {some(turn.restored)}", "yellow")
    if turn.ending == "interrupted":
        say("Interrupted.", "yellow")
    elif turn.ending != "finished":
        say(f"The agent stopped early ({turn.ending}): {turn.detail}", "red")
    if turn.check and turn.check.passed:
        say(f"The check passes: {desk.check}", "green")
    elif turn.check:
        say("\n".join(turn.check.output.strip().splitlines()[-CHECK_LINES:]), "dim")
        say(f"The check fails: {desk.check}", "red")
    changed = f"{len(turn.changed)} file{'s' * (len(turn.changed) != 1)} changed"
    say(f"{changed} · {turn.tokens:,} tokens · {cost(desk, turn.dollars)}", "dim")


def cost(desk: Desk, dollars: float) -> str:
    return money(dollars) if desk.priced else "price unknown, so --max-cost needs --price"


def some(names: list[str]) -> str:
    return ", ".join(names[:NAMES]) + (f" and {len(names) - NAMES} more" if len(names) > NAMES else "")


def _one_line(text: str) -> str:
    return printable(" ".join(text[:400].split()))
