"""The ignition test: is one agent a better editor than another, from the same start?"""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ..agent.models import canonical
from ..config import load_settings
from .events import RunCallbacks
from .evolution import Evolution
from .evolve import start_run
from .stats.paired import paired
from .store.agents import find_agent
from .store.records import RunHeadline
from .store.runs import Run
from .store.summary import headline

PSEUDO_COUNT = 0.02  # gains lie close together, unlike passes and fails


def race(
    editors: tuple[str, str],
    seeds: int,
    flags: dict[str, Any],
    folders: Sequence[Path],
    origin: str,
    callbacks: RunCallbacks,
    carry_out: Callable[[Evolution], object],
) -> dict[str, Any]:
    """A run's gain is its sealed difference, or 0 if it kept its seed. The runs share the caps equally."""
    settings = load_settings(**flags)
    for name in {*editors} - {"stable", "self"}:
        find_agent(name, canonical(settings.model))  # a bad second must not show only after the first has run
    shares = {cap: getattr(settings, cap) / (2 * seeds) for cap in ("max_cost", "max_hours")}
    heats: list[dict[str, Any]] = []
    cut_short = 0
    for seed in range(settings.seed, settings.seed + seeds):
        runs = []
        for editor in editors:
            terms = flags | {"editor": editor, "seed": seed}
            evolution = start_run(terms, folders, origin, None, callbacks)
            evolution.settings = evolution.settings.adjusted(**shares)
            evolution.run.ledger.set(racing=True)  # so that no winner becomes the current agent
            carry_out(evolution)
            with Run.open(evolution.run.folder) as run:
                runs.append(headline(run))
        gains = [run["verdict"].get("difference", 0.0) for run in runs]
        cut_short += sum(map(_was_cut_short, runs))
        dollars = _total([run["dollars"] for run in runs])
        heats.append({"seed": seed, "runs": [run["id"] for run in runs], "gains": gains, "dollars": dollars})
    leads = {str(heat["seed"]): [(heat["gains"][1] - heat["gains"][0]) / 200] for heat in heats}
    interval = paired(
        leads, pseudo_count=PSEUDO_COUNT
    )  # on a scale from -1 to 1, where two gains can be 200 points apart
    return {
        "a": editors[0],
        "b": editors[1],
        "result": interval.result,
        **{name: round(200 * getattr(interval, name), 3) for name in ("difference", "low", "high")},
        "gains": [fmean(heat["gains"][side] for heat in heats) for side in (0, 1)],
        "dollars": _total([heat["dollars"] for heat in heats]),
        "heats": heats,
        "cut_short": cut_short,
    }


def _total(costs: list[float | None]) -> float | None:
    return None if None in costs else sum(filter(None, costs), 0.0)


def _was_cut_short(run: RunHeadline) -> bool:
    """It had a winner, and a cap ended its verdict early."""
    return bool(run["verdict"]["winner"] and not run["verdict"].get("complete"))
