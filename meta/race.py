"""`race`: testing whether one agent is a better editor than another, from the same start."""

from statistics import fmean
from typing import Any

from ..agent.models import canonical
from ..config import load_settings
from .events import RunCallbacks
from .evolve import Evolution
from .startup import RunRequest, start_run
from .stats.paired import paired
from .store.agents import find_agent

PSEUDO_COUNT = 0.02  # gains lie close together, unlike passes and fails
SCALE = 200  # two gains can be this many points apart, and `paired` takes differences from -1 to 1


def race(editors: tuple[str, str], seeds: int, start: RunRequest, callbacks: RunCallbacks) -> dict[str, Any]:
    """Evolve with each editor once per random seed, and compare their gains. The runs share the caps equally.

    A run's gain is its difference on the sealed tasks, or 0 if it selected the agent that it started from.
    """
    settings = load_settings(**start.flags)
    for name in {*editors} - {"stable", "self"}:
        find_agent(name, canonical(settings.model))  # a bad second must not show only after the first has run
    shares = {cap: getattr(settings, cap) / (2 * seeds) for cap in ("max_cost", "max_hours")}
    heats: list[dict[str, Any]] = []
    cut_short = 0
    objective: str = settings.objective
    for seed in range(settings.seed, settings.seed + seeds):
        runs = []
        for editor in editors:
            flags = {"editor": editor, "seed": seed, "objective": objective, "carry_over": False}
            setup = start_run(start._replace(flags=start.flags | flags))
            setup = setup._replace(settings=setup.settings.adjusted(**shares))
            setup.run.ledger.set(racing=True)
            run = Evolution(setup, callbacks).run_and_report().summary
            runs.append(run)
            objective = run["objective"]  # the first run settles `auto`, so that all gains are of one kind
            if run["verdict"]["winner"] and not run["verdict"].get("complete"):
                cut_short += 1
        gains = [run["verdict"].get("difference", 0.0) for run in runs]
        dollars = _total([run["dollars"] for run in runs])
        heats.append({"seed": seed, "runs": [run["id"] for run in runs], "gains": gains, "dollars": dollars})
    leads = {str(heat["seed"]): [(heat["gains"][1] - heat["gains"][0]) / SCALE] for heat in heats}
    interval = paired(leads, pseudo_count=PSEUDO_COUNT)
    return {
        "a": editors[0],
        "b": editors[1],
        "objective": objective,
        "result": interval.result,
        **interval.in_points(SCALE),
        "gains": [fmean(heat["gains"][side] for heat in heats) for side in (0, 1)],
        "dollars": _total([heat["dollars"] for heat in heats]),
        "heats": heats,
        "cut_short": cut_short,
    }


def _total(costs: list[float | None]) -> float | None:
    return None if None in costs else sum(filter(None, costs), 0.0)
