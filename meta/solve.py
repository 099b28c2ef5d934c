"""One job in a folder, without the REPL."""

from pathlib import Path
from typing import Any

from ..agent.interactive.completion import is_solved
from ..agent.interactive.session import Session
from ..agent.interactive.turn import SessionCallbacks, TurnResult
from ..config import load_settings
from ..errors import UserError
from .store.agents import find_agent


def solve_in_folder(
    text: str,
    folder: str | Path = ".",
    *,
    check: str = "",
    yes: bool = False,
    agent: str = "best",
    network: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Have an agent do a job in a folder, inside the sandbox, and return what `solve --json` prints.

    The agent's shell commands are refused unless `yes` is true. `check` is a shell command of your own: the
    agent may always run it, and `solved` is true only if it passes afterwards. `settings` are those of the
    config file, such as `model` and `max_cost`. Bad input raises `UserError`.
    """
    with Session(
        Path(folder),
        load_settings(**settings),
        SessionCallbacks(yes),
        agent,
        check,
        network,
        find_agent=find_agent,
    ) as session:
        turn = attempt(session, text)
    if turn.ending == "interrupted":
        raise KeyboardInterrupt
    return as_data(session, turn)


def attempt(session: Session, text: str) -> TurnResult:
    if not text.strip():
        raise UserError("The job is empty. Say what the agent should do.")
    return session.take_turn(text.strip())


def as_data(session: Session, turn: TurnResult) -> dict[str, Any]:
    check = turn.check and {
        "command": session.check,
        "passed": turn.check.passed,
        "code": turn.check.code,
        "output": turn.check.output,
    }
    solved = is_solved(turn)
    return {
        "solved": solved,
        "agent": session.agent.name,
        "model": session.model,
        **vars(turn),
        "check": check,
    }
