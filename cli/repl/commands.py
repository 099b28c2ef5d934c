"""The slash commands. The first line of each docstring is its help, and the second shows its arguments."""

import difflib
import re
import shlex
from collections.abc import Callable

from ...agent.interactive.session import Session
from ...errors import UserError
from ...utils import formatting
from ..output import print_diff, say
from . import summaries

KEYS = """
Enter sends. Alt-Enter, or \\ at the end of a line, starts a new line.
@path attaches a file, and Tab completes.
Ctrl-C stops a turn and keeps the conversation. Ctrl-D leaves."""


def help_(session: Session, given: str) -> None:
    """Show this list."""
    for name, command in COMMANDS.items():
        summary, usage = describe(command)
        say(f"{f'{name} {usage}':<36}{summary}")
    say(KEYS, "dim")


def diff(session: Session, given: str) -> None:
    """Show the last changes, or all of them.
    [all]"""
    print_diff(session.diff(everything=given == "all").rstrip("\n") or "No turn has changed a file.")


def undo(session: Session, given: str) -> None:
    """Take back the last turn that changed this folder."""
    undone = session.folder.undo()
    summaries.show_undone(undone, all(record.step != undone.turn.step for record in session.chat.turns))


def check(session: Session, given: str) -> None:
    """Set the command that tests each turn.
    [CMD | off]"""
    session.check = "" if given == "off" else given or session.check
    if session.check:
        say(f"The check is: {session.check}")
    else:
        say("There is no check. Set one, as in /check pytest -q")


def task(session: Session, given: str) -> None:
    """Save the last job, or N turns, as a task.
    [N] [CMD] [--passed REGEX]"""
    from ...eval.generate.from_session import save_task
    from ...eval.task import BUNDLED

    parts = re.fullmatch(r"""(\d{1,6}(?!\S))?\s*(.*?)\s*(?:--passed[ =](['"]?)(.*)\3)?""", given, re.DOTALL)
    assert parts
    say("Checking that it makes a sound task…", "dim")
    saved = save_task(session, int(parts[1] or 1), parts[2], parts[4] or "")
    say(f"Saved {saved.folder}" + ", with the present code as its solution" * saved.has_solution, "green")
    if saved.left_out:
        say(f"Left out, besides ignored files: {formatting.first_few(saved.left_out)}", "dim")
    model = ["--model", session.model, *(["--base-url", url] if (url := session.settings.base_url) else [])]
    tasks = ["--tasks", str(saved.folder.parent), "--tasks", str(BUNDLED)]
    say(f"To learn from it tonight:\n  {shlex.join(['cladewright', 'evolve', *model, *tasks])}")


def agent(session: Session, given: str) -> None:
    """Show the agent, or change it.
    [seed | best | RUN:N | DIR]"""
    if given:
        session.choose_agent(given)
    summaries.show_agent(session)


def model(session: Session, given: str) -> None:
    """Show the model, or change it.
    [MODEL [URL]]"""
    if given:
        say("Connecting…", "dim")
        session.choose_model(*given.split(maxsplit=1))
    summaries.show_agent(session)


def cost(session: Session, given: str) -> None:
    """Show what this session has used."""
    cap = f"The cap is {formatting.money(session.limiter.cap)}"
    if session.dollars is None:
        cap += ", but it cannot count a model with no --price"
    say(f"{session.tokens:,} tokens, {formatting.cost(session.dollars)}. {cap}.")


def clear(session: Session, given: str) -> None:
    """Start a new conversation."""
    session.clear()
    say("The conversation is cleared. Your files are as they were.")


def exit_(session: Session, given: str) -> None:
    """Leave."""
    raise EOFError


Command = Callable[[Session, str], None]
COMMANDS: dict[str, Command] = {
    f"/{command.__name__.rstrip('_')}": command
    for command in (help_, diff, undo, check, task, agent, model, cost, clear, exit_)
}


def describe(command: Command) -> tuple[str, str]:
    summary, _, usage = (command.__doc__ or "").partition("\n")
    return summary, usage.strip()


def run(session: Session, name: str, given: str) -> None:
    if not (command := (COMMANDS | {"/quit": exit_}).get(name.lower())):
        near = difflib.get_close_matches(name, COMMANDS, 1)
        raise UserError(
            f"There is no {name}. " + (f"Did you mean {near[0]}?" if near else "/help lists all.")
        )
    if given and not describe(command)[1]:
        raise UserError(f"{name} takes nothing after it. Type it alone.")
    command(session, given)
