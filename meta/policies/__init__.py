"""Search policies. Each is one module with a class of the same name, imported only when it is asked for."""

from importlib import import_module

from ...errors import UserError
from .base import EDIT_COST, Policy

NAMES = ("clade", "hgm", "dgm", "sica", "hill", "aide")
REPEATING = ("hill", "aide")  # the others have no use for `n_per_eval`
REPLAY_AWARE = ("clade",)  # the published policies count every trial in full, and every edit as EDIT_COST


def make_policy(name: str, seed: int, *, n_per_eval: int = 5) -> Policy:
    if name not in NAMES:
        raise UserError(f"There is no policy named {name!r}. Choose one of: {', '.join(NAMES)}.")
    build = getattr(import_module(f".{name}", __name__), name.capitalize())
    policy: Policy = build(seed % 2**64, n_per_eval)
    return policy


def trial_cost(policy: str, paid_share: float) -> float:
    """Return what a trial takes from the budget."""
    return paid_share if policy in REPLAY_AWARE else 1


def budget_for(generations: int, n_per_eval: int, tasks: int) -> int:
    """Return the budget that `hill` needs to score the seed and then one child per generation."""
    return (generations + 1) * n_per_eval * tasks + generations * EDIT_COST
