"""Fitting the budget and the generations to each other, once the number of tasks is known."""

from typing import Any

from ..config import Settings, load_settings
from ..errors import UserError
from .history import EDIT_COST
from .policies import REPEATING, budget_for, make_policy
from .policies.generations import Generations

QUICK_GENERATIONS = 5


def expand_quick(flags: dict[str, Any], resuming: bool) -> dict[str, Any]:
    """Turn --quick into settings: one trial of each task, for a few generations unless a budget is given."""
    if flags.get("n_per_eval") not in (None, 1, "1"):
        raise UserError("--quick means --n-per-eval 1. Give only one of them.")
    if resuming or flags.get("budget") is not None or load_settings(**flags).generations:
        return flags | {"n_per_eval": 1}
    return flags | {"n_per_eval": 1, "generations": QUICK_GENERATIONS}


def refuse_unused_repeats(flags: dict[str, Any], settings: Settings) -> None:
    """Refuse --n-per-eval where it would do nothing. In a config file it may be meant for other runs."""
    if flags.get("n_per_eval") is None or settings.generations or settings.policy in REPEATING:
        return
    raise UserError(
        f"--n-per-eval and --quick do not apply here, since {settings.policy} decides how often to try each "
        "task. Leave the option out, add --policy hill, or set the budget with --generations."
    )


def settle(settings: Settings, tasks: int, is_new: bool) -> tuple[Settings, str]:
    """The settings to search with, and a few words on what was worked out. `tasks` leaves sealed ones out."""
    if generations := settings.generations:
        budget = budget_for(generations, settings.n_per_eval, tasks)
        source = f"what hill needs for {generations} generations at {settings.n_per_eval} per task"
        return settings.model_copy(update={"budget": budget}), source
    policy = make_policy(settings.policy, 0, n_per_eval=settings.n_per_eval)
    if (
        not (is_new and isinstance(policy, Generations))
        or budget_for(1, policy.repeats, tasks) <= settings.budget
    ):
        return settings, ""
    # The whole budget would go on the seed.
    repeats = (settings.budget - EDIT_COST) // (2 * tasks)
    if repeats < 1 or "n_per_eval" in settings.model_fields_set:
        least = budget_for(1, policy.repeats if repeats else 1, tasks)
        raise UserError(
            f"{settings.policy} tries every agent on all {tasks} tasks, so one generation needs a budget of "
            f"{least}, not {settings.budget}. Raise --budget, or give --generations in its place."
        )
    return settings.model_copy(update={"n_per_eval": repeats}), f"which allows {repeats} per task"
