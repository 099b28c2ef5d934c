"""The commands `evolve`, `eval` and `solve` as functions. Each returns what its `--json` prints."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from .agent.host.callbacks import AgentCallbacks
from .agent.interactive.session import Session
from .config import load_settings
from .errors import UserError
from .meta.evaluate import evaluate_agent
from .meta.events import RunCallbacks
from .meta.evolve import run_evolution
from .meta.startup import RunRequest
from .meta.store.agents import find_agent

PathArgument = str | os.PathLike[str]
Listener = Callable[[str], object]


def evolve(
    tasks: PathArgument | Iterable[PathArgument] = (),
    *,
    start_from: PathArgument | None = None,
    candidates: PathArgument | Iterable[PathArgument] = (),
    run_dir: PathArgument | None = None,
    resume: bool = False,
    quick: bool = False,
    on_event: Listener | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Search for a better agent, test the winner on sealed tasks, and write the run's report.

    `tasks` is a folder or several, and by default those from `init`, or else the bundled tasks.
    `start_from` is an agent, as for `--from`, and `candidates` is one or several, as for `--candidate`.
    `on_event` gets a line of text for each trial and edit. Other keywords are settings, such as `model`.
    """
    origin = None if start_from is None else str(start_from)
    folder = None if run_dir is None else _path(run_dir)
    rivals = [str(candidate) for candidate in _listed(candidates)]
    with _user_errors():
        request = RunRequest(settings, _folders(tasks), origin, folder, resume, quick, rivals)
        finished = run_evolution(request, RunCallbacks(on_event))
    return _as_json(finished.summary)


def evaluate(
    tasks: PathArgument | Iterable[PathArgument] = (),
    *,
    agent: PathArgument = "best",
    limit: int | None = None,
    on_event: Listener | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Score one agent on all the tasks, or on `limit` of them. If that is cut short, `stopped` says why."""
    with _user_errors():
        result = evaluate_agent(
            load_settings(**settings), str(agent), _folders(tasks), RunCallbacks(on_event), limit=limit
        )
    return _as_json(result)


def solve(
    text: str,
    folder: PathArgument = ".",
    *,
    check: str = "",
    yes: bool = False,
    agent: PathArgument = "best",
    network: bool = False,
    read_only: bool = False,
    env: Mapping[str, str] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Have an agent do one job in a folder. Its shell commands are refused unless `yes` is true.

    `check` is a shell command of your own. With one, `solved` is true only if it passes afterwards.
    """
    with _user_errors():
        session = Session(
            _path(folder),
            load_settings(**settings),
            AgentCallbacks(),
            partial(find_agent, place=_path(folder)),
            agent=str(agent),
            check=check,
            yes=yes,
            network=network,
            env=env,
        )
        with session:
            turn = session.take_turn(text.strip(), read_only)
    if turn.ending == "interrupted":
        raise KeyboardInterrupt
    return _as_json(session.describe(turn))


def _folders(tasks: PathArgument | Iterable[PathArgument]) -> list[Path]:
    return [*map(_path, _listed(tasks))]


def _listed(given: PathArgument | Iterable[PathArgument]) -> Iterable[PathArgument]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else given


def _path(given: Any) -> Path:
    try:
        return Path(given)
    except TypeError:
        raise UserError(f"{given!r} is not a path. Give a string or a Path.") from None


def _as_json(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return the document as the command would print it, with lists for tuples and strings for paths."""
    return dict(json.loads(json.dumps(document, default=str)))


@contextmanager
def _user_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"A file could not be used: {error}.") from error
