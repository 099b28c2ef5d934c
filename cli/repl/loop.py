"""Read, work, print."""

import re
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...agent.interactive.session import Session
from ...config import load_settings
from ...errors import UserError
from ...meta.store.agents import find_agent
from ...utils.formatting import cost, printable
from ..output import say
from . import commands
from .prompt import open_prompt
from .view import TurnView, show_agent, show_outcome, show_risks

DIFF_LINES = 60


def repl(agent: str | None, check: str | None, yes: bool, network: bool, resume: bool, **flags: Any) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError(
            'The REPL needs a terminal. Without one, use `cladewright solve "TEXT"`, or see --help.'
        )
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    screen = TurnView(yes)
    settings = load_settings(**flags)
    with Session(
        Path.cwd(), settings, screen, agent or "best", check or "", network, resume, find_agent=find_agent
    ) as desk:
        _greet(desk)
        session = open_prompt(desk.folder.path, desk.folder.store / "history", lambda: _footer(desk, screen))

        def prepare(_: object) -> None:  # only once the prompt is drawn, which imports would hold up
            session.app.after_render -= prepare
            desk.prepare()

        session.app.after_render += prepare
        with suppress(EOFError):
            while True:
                with suppress(KeyboardInterrupt):  # a second one, while the first is being reported
                    _exchange(desk, screen, session.prompt)


def _exchange(desk: Session, screen: TurnView, read: Callable[[], str]) -> None:
    line = ""
    try:
        _handle(desk, screen, line := read().strip())
    except KeyboardInterrupt:
        say("Interrupted." if line else "Ctrl-D leaves.", "dim")
    except (UserError, OSError) as error:
        say(f"Error: {error}", "red")
    say()


def _handle(desk: Session, screen: TurnView, line: str) -> None:
    if command := re.fullmatch(r"(/\w*)(?:\s+(.*))?", line, re.DOTALL):
        commands.run(desk, command[1], command[2] or "")
    elif line:
        with screen.busy():
            turn = desk.take_turn(line)
        show_outcome(desk, turn, DIFF_LINES)


def _greet(desk: Session) -> None:
    say(f"Cladewright in {desk.folder.path}", "bold")
    show_agent(desk)
    show_risks(desk)
    if desk.chat.turns:
        say(f"Continuing from: {desk.chat.turns[-1].text.splitlines()[0][:80]}")
    say(f"The network is {'on' if desk.network else 'off'} for the agent. /help lists the commands.\n", "dim")


def _footer(desk: Session, screen: TurnView) -> str:
    figures = f"{desk.agent.name} · {desk.model} · {desk.tokens:,} tokens · {cost(desk.dollars)}"
    return printable(str(desk.trouble or screen.loading or figures))
