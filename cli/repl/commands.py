"""The slash commands. The first line of each docstring is its help, and the second shows its arguments."""

import difflib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from ...agent.interactive.context_window import BYTES_PER_TOKEN, size
from ...agent.interactive.session import Session
from ...errors import UserError
from ...utils import formatting
from ..output import console, print_diff, say
from . import summaries
from .view import choose, waiting

KEYS = """
Enter sends. Alt-Enter, or \\ at the end of a line, starts a new line.
!COMMAND runs a command of your own, outside the sandbox, and can add its output to the conversation.
@path attaches a file, and Tab completes.
Ctrl-C stops a turn and keeps the conversation. Ctrl-D leaves."""
# What other agents' commands are here.
ELSEWHERE = {"/run": "!COMMAND", "/git": "!git", "/test": "/check", "/add": "@path", "/reset": "/clear"}


def take_turn(session: Session, text: str, read_only: bool = False) -> None:
    with waiting(session):
        turn = session.take_turn(text, read_only)
    summaries.show_outcome(session, turn, summaries.DIFF_LINES)


def run_in_shell(session: Session, command: str) -> None:
    """Run the user's own command, and offer to add its output to the conversation."""
    if not command:
        raise UserError("Type a command after the !, as in !git status")
    ran = session.run_as_user([shutil.which(os.environ.get("SHELL", "")) or "/bin/sh", "-c", command])
    if ran.code:
        say(f"It exited with {ran.code}." if ran.code > 0 else "It was stopped.", "yellow")
    if ran.output.strip() and choose("Add the output to the conversation?", {"y": "yes", "n": "no"}) == "y":
        session.add_output(command, ran)
        say("The model will get it with your next message.", "dim")


def help_(session: Session, given: str) -> None:
    """Show this list."""
    for name, command in COMMANDS.items():
        summary, usage = describe(command)
        say(f"{f'{name} {usage}':<36}{summary}")
    say(KEYS, "dim")


def ask(session: Session, given: str) -> None:
    """Ask a question. The agent can change nothing.
    QUESTION"""
    if not given:
        raise UserError("Type the question after it, as in /ask why does add() subtract?")
    take_turn(session, given, read_only=True)


def diff(session: Session, given: str) -> None:
    """Show the last changes, or all of them.
    [all]"""
    print_diff(session.diff(everything=given == "all").rstrip("\n") or "No turn has changed a file.")


def undo(session: Session, given: str) -> None:
    """Take back the last turn that changed this folder."""
    undone = session.folder.undo()
    summaries.show_undone(undone, all(record.step != undone.turn.step for record in session.chat.turns))


def commit(session: Session, given: str) -> None:
    """Commit the agent's changes, and none of yours.
    [MESSAGE]"""
    from . import committing

    committing.commit(session, given)


def compact(session: Session, given: str) -> None:
    """Replace the conversation with a summary of it.
    [WHAT TO KEEP]"""
    from ...agent.interactive import writing
    from .markdown import Reply

    before = size(session.chat.messages) // BYTES_PER_TOKEN
    with waiting(session, "summarising the conversation"):
        writing.compact(session, given)
    console().print(Reply(session.chat.messages[0]["content"]))
    after = size(session.chat.messages) // BYTES_PER_TOKEN
    say(f"The conversation went from about {before:,} tokens to {after:,}.", "dim")


def network(session: Session, given: str) -> None:
    """Show whether the agent has the network, or change it.
    [on | off]"""
    if given.lower() not in ("", "on", "off"):
        raise UserError("Type /network on, or /network off.")
    if given and session.network != (given.lower() == "on"):
        session.network = not session.network
        session.chat.news += f"[The user turned the network {given.lower()}.]\n"
    if session.settings.sandbox == "none":
        say("There is no sandbox, so the agent always has the network.", "yellow")
    elif session.network:
        say("The network is on for the agent, with this machine's own ports. /network off turns it off.")
    else:
        say("The network is off for the agent. /network on turns it on.")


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

    parts = re.fullmatch(r"""(\d{1,6}(?!\S))?\s*(.*?)\s*(?:--passed[ =](['"]?)(.*)\3)?""", given, re.DOTALL)
    assert parts
    say("Checking that it makes a sound task…", "dim")
    saved = save_task(session, int(parts[1] or 1), parts[2], parts[4] or "")
    say(f"Saved {saved.folder}" + ", with the present code as its solution" * saved.has_solution, "green")
    if saved.left_out:
        say(f"Left out, besides ignored files: {formatting.first_few(saved.left_out)}", "dim")
    say(f"To learn from it tonight:\n  {_evolve_command(session, saved.folder.parent)}")


def _evolve_command(session: Session, tasks: Path) -> str:
    """Return a command that runs from the user's shell, and reaches the model as this session does."""
    from ...eval.task import BUNDLED

    is_on_path = shutil.which("cladewright", path=session.users_path)
    words = ["cladewright"] if is_on_path else [sys.executable, "-m", "cladewright"]
    settings = session.settings
    flags = {
        "--model": session.model,
        "--base-url": not session.model.startswith("embedded/") and settings.base_url,
        "--window": settings.window,
        "--price": ",".join(map(str, settings.price or ())),
        "--effort": settings.effort,
        "--max-cost": settings.has_cost_cap and settings.max_cost,
        "--sandbox": settings.sandbox != "auto" and settings.sandbox,
    }
    given = [str(word) for flag, value in flags.items() if value for word in (flag, value)]
    return shlex.join([*words, "evolve", *given, "--tasks", str(tasks), "--tasks", str(BUNDLED)])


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
    for command in (
        help_,
        ask,
        diff,
        undo,
        commit,
        check,
        task,
        network,
        agent,
        model,
        cost,
        compact,
        clear,
        exit_,
    )
}


def describe(command: Command) -> tuple[str, str]:
    summary, _, usage = (command.__doc__ or "").partition("\n")
    return summary, usage.strip()


def run(session: Session, name: str, given: str) -> None:
    if not (command := (COMMANDS | {"/quit": exit_}).get(name.lower())):
        # /undo acts at once on the user's files, so it is never offered as a guess.
        guesses = difflib.get_close_matches(name.lower(), COMMANDS, 1, cutoff=0.7)
        near = ELSEWHERE.get(name.lower()) or next((guess for guess in guesses if guess != "/undo"), "")
        raise UserError(f"There is no {name}. " + (f"Did you mean {near}?" if near else "/help lists all."))
    if given and not describe(command)[1]:
        raise UserError(f"{name} takes nothing after it. Type it alone.")
    command(session, given)
