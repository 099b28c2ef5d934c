"""The REPL's main loop: read a line, run it as a command or a turn, and print the result."""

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
from ..options import take_session_flags
from ..output import say
from . import commands
from .prompt import open_prompt
from .summaries import show_agent, show_risks, show_surroundings
from .view import TurnView


def repl(**flags: Any) -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UserError(
            'The REPL needs a terminal. Without one, use `cladewright solve "TEXT"`, or see --help.'
        )
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    view = TurnView()
    arguments = take_session_flags(flags)
    with Session(Path.cwd(), load_settings(**flags), view, find_agent, **arguments) as session:
        _greet(session)
        prompt = open_prompt(
            session.folder.path, session.folder.store / "history", lambda: _footer(session, view)
        )

        def prepare(_: object) -> None:  # only once the prompt is drawn, which imports would hold up
            prompt.app.after_render -= prepare
            session.prepare()

        prompt.app.after_render += prepare
        with suppress(EOFError):
            while True:
                with suppress(KeyboardInterrupt):  # a second one, while the first is being reported
                    _exchange(session, prompt.prompt)


def _exchange(session: Session, read: Callable[[], str]) -> None:
    line = ""
    try:
        line = read().strip()
        _handle(session, line)
    except KeyboardInterrupt:
        say("Interrupted." if line else "Ctrl-D leaves.", "dim")
    except (UserError, OSError) as error:
        say(f"Error: {error}", "red")
    say()


def _handle(session: Session, line: str) -> None:
    if command := re.fullmatch(r"(/[\w?-]*)(?:\s+(.*))?", line, re.DOTALL):
        commands.run(session, command[1], command[2] or "")
    elif line.startswith("!"):
        commands.run_in_shell(session, line[1:].strip())
    elif line:
        commands.take_turn(session, line)


def _greet(session: Session) -> None:
    say(f"Cladewright in {session.folder.path}", "bold")
    show_agent(session)
    show_risks(session)
    show_surroundings(session)
    if session.chat.turns:
        say(f"Continuing from: {session.chat.turns[-1].text.splitlines()[0][:80]}")
    network = "on" if session.network else "off"
    variables = ", ".join(dict.fromkeys(["PATH", *session.folder.env]))
    say(
        f"The network is {network} for the agent (/network). Of your variables it gets {variables} (--env).",
        "dim",
    )
    say("/help lists the commands.\n", "dim")


def _footer(session: Session, view: TurnView) -> str:
    figures = f"{session.agent.name} · {session.model} · {session.tokens:,} tokens · {cost(session.dollars)}"
    return printable(str(session.startup_error or view.loading or figures))
