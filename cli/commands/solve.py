"""The `cladewright solve` command."""

import sys
from pathlib import Path
from typing import Any

import click

from ...errors import UserError
from .. import options
from ..output import print_json, say


@click.command()
@click.argument("text", required=False)
@options.path("--file", "FILE", "Read the job from a file.")
@click.option("--read-only", is_flag=True, help="Answer a question. The sandbox lets nothing be changed.")
@options.session
@options.as_json
def solve(text: str | None, file: Path | None, read_only: bool, as_json: bool, **flags: Any) -> None:
    """Do one job in the current folder.

    Without TEXT, or with `-`, the job is read from standard input. It exits with 0 if the check passes
    afterwards or, with no check, if the agent finished. It exits with 1 otherwise, and whenever the
    last reply was cut off or could not be applied.
    """
    from ...agent.interactive.session import Session
    from ...config import load_settings
    from ...meta.store.agents import find_agent
    from ..repl.summaries import show_agent, show_outcome, show_risks, show_surroundings
    from ..repl.view import TurnView

    if read_only and flags["check"]:
        raise UserError("--check tests changes, and --read-only allows none. Give only one of them.")
    job = _job(text, file)
    arguments = options.take_session_flags(flags)
    can_ask = sys.stdin.isatty() and sys.stderr.isatty()
    view = TurnView(can_ask, stderr=True)
    with Session(Path.cwd(), load_settings(**flags), view, find_agent, **arguments) as session:
        show_agent(session, stderr=True)
        show_risks(session)
        show_surroundings(session, stderr=True)
        with view.busy():
            turn = session.take_turn(job.strip(), read_only)
    result = session.describe(turn)
    if as_json:
        print_json(result)
    else:
        show_outcome(session, turn)
    if turn.refused and not (arguments["yes"] or can_ask):
        say("Some actions were refused. Pass --yes to allow them in the agent's sandbox.", "yellow", True)
    if not result["solved"]:
        raise SystemExit(130 if turn.ending == "interrupted" else 1)


def _job(text: str | None, file: Path | None) -> str:
    from ...agent.interactive.attachments import require_text
    from ...config import read_text

    if file and text:
        raise UserError("The job is given twice. Give TEXT or --file, not both.")
    if file:
        return read_text(file)
    if text is None and sys.stdin.isatty():
        raise UserError('There is no job. Say what to do, as in `cladewright solve "fix the failing test"`.')
    return require_text(sys.stdin.buffer.read(), "Standard input") if text is None or text == "-" else text
