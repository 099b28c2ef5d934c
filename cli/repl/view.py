"""A turn as the user sees it: the reply as it streams, tool calls, questions, and what came of it."""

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

from ...agent.interactive.completion import INCOMPLETE
from ...agent.interactive.project import holds_us
from ...agent.interactive.session import Session
from ...agent.interactive.turn import Consent, Question, SessionCallbacks, TurnResult
from ...agent.interactive.undo import Undone
from ...agent.types import ToolCall
from ...utils.formatting import cost, printable
from ...utils.interrupts import interruptible_once
from ..output import console, print_diff, say
from .blocks import BlockBuffer

RESULT_LINES, CHECK_LINES, NAMES = 4, 12, 8
# A longer block is printed as it is: parsing, highlighting and laying out take more than linear time.
LONGEST_MARKDOWN = 30_000
QUESTIONS: dict[Question, str] = {
    "command": "Run this? [y] once  [a] always in this session  [n] no: ",
    "private file": "Let the model see it? [y] in this session  [a] always in this folder  [n] no: ",
    "irreversible change": "Go ahead? [y] yes  [n] no: ",
}


class TurnView(SessionCallbacks):
    def __init__(self, yes: bool, can_ask: bool = True, stderr: bool = False) -> None:
        super().__init__(yes)
        self.can_ask, self.console = can_ask, console(stderr)
        self._runs_all_commands = False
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

    def notice(self, text: str) -> None:
        self._line(text, "yellow")

    def standing_answer(self, question: Question, subject: str) -> Consent | None:
        answer = super().standing_answer(question, subject)
        if answer == "yes" or (question == "command" and self._runs_all_commands):
            return "yes"
        if self.can_ask:
            return None
        if question != "private file":
            self.notice(
                f"Refused, since there is no terminal to ask in and no --yes: {_concern(question, subject)}"
            )
        return "no"

    def ask(self, question: Question, subject: str) -> Consent:
        self._pause()
        self._line(textwrap.indent(_concern(question, subject), "  "), "bold yellow")
        answers: dict[str, Consent] = {"a": "always", "n": "no"}
        answer = answers.get(self._ask(f"  {QUESTIONS[question]}"), "yes")
        self._runs_all_commands |= question == "command" and answer == "always"
        self._animate()
        return answer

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


def _concern(question: Question, subject: str) -> str:
    match question:
        case "command":
            return "\n".join(f"$ {line}" for line in subject.split("\n"))
        case "private file":
            return f"The agent wants to read {subject}, which git ignores or which may hold keys."
        case "irreversible change":
            return f"The agent wants to change {subject}. No copy can be made, so that could not be undone."


def show_agent(session: Session, stderr: bool = False) -> None:
    unproven = "the shipped agent" if session.agent.name == "seed" else "no verdict"
    say(
        f"Agent {session.agent.name} ({session.agent.verdict or unproven}) with {session.model}",
        stderr=stderr,
    )


def show_risks(session: Session) -> None:
    if session.settings.sandbox == "none":
        say("There is no sandbox: the agent can do all that you can.", "red", True)
    elif holds_us(session.folder.path):
        risk = "Cladewright runs from this folder, so a turn could change it. A copy elsewhere is safer."
        say(risk, "yellow", True)


def show_outcome(session: Session, turn: TurnResult, diff_lines: int | None = None) -> None:
    if lines := turn.diff.splitlines():
        print_diff("\n".join(lines[:diff_lines]))
    if diff_lines and len(lines) > diff_lines:
        say(f"… {len(lines) - diff_lines} more lines: /diff shows them", "dim")
    if turn.restored:
        why = "no turn may change them or write over their secrets"
        say(f"Put back, since {why}: {some(turn.restored)}", "yellow")
    if turn.withheld:
        say(
            f"Kept from the model as private: {some(turn.withheld)}. To share one, name it as @PATH.",
            "yellow",
        )
    if turn.changed_by_others:
        say(f"Changed meanwhile, but not by the agent: {some(turn.changed_by_others)}", "dim")
    if turn.ending in INCOMPLETE:
        say(f"The job is not done ({turn.ending}): {turn.detail}", "red")
    elif turn.ending == "interrupted":
        say("Interrupted.", "yellow")
    elif turn.ending != "finished":
        say(f"The agent stopped early ({turn.ending}): {turn.detail}", "red")
    if turn.check and turn.check.passed:
        say(f"The check passes: {session.check}", "green")
    elif turn.check:
        say("\n".join(turn.check.output.strip().splitlines()[-CHECK_LINES:]), "dim")
        say(f"The check fails: {session.check}", "red")
    changed = f"{len(turn.changed)} file{'s' * (len(turn.changed) != 1)} changed"
    say(f"{changed} · {turn.tokens:,} tokens · {cost(turn.dollars)}", "dim")


def show_undone(undone: Undone, is_another_conversations: bool = False) -> None:
    turn = undone.turn
    say(f"Undid: {_one_line(turn.text)[:80]}")
    if is_another_conversations:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(turn.started))
        say(f"That turn was part of another conversation or a `solve`, on {started}.", "yellow")
    if undone.later_turns:
        later = f"{undone.later_turns} later turn{'s' * (undone.later_turns > 1)}"
        say(f"That was not the last turn: {later} changed nothing.", "yellow")
    if turn.settled_late:
        say("That turn had been cut short, by a crash or a full disk.", "yellow")
    if undone.restored:
        say(f"Put back: {some(undone.restored)}", "green")
    if undone.merged:
        say(f"Put back, keeping your later edits: {some(undone.merged)}", "green")
    for name, why in undone.kept.items():
        say(f"Left {name} as it is: {why}", "yellow")
    if undone.aside:
        say(f"What was taken away is kept in {undone.aside}", "dim")


def some(names: list[str]) -> str:
    return ", ".join(names[:NAMES]) + (f" and {len(names) - NAMES} more" if len(names) > NAMES else "")


def _one_line(text: str) -> str:
    return printable(" ".join(text[:400].split()))
