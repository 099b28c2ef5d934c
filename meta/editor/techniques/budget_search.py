"""Spend the steps that are left on a search: new drafts at first, and then repairs of the best draft."""

from collections.abc import Callable
from dataclasses import replace

from cladewright.agent import kit
from cladewright.agent.kit import Job

# The most drafts and repairs to try after the first attempt.
SEARCH_TRIES = 8
# The share of the search that goes to new drafts, from 0 to 1.
DRAFT_SHARE = 0.6
# How freely a local model samples during the search, from 0 to 1.
SEARCH_TEMPERATURE = 0.8


@kit.wrap("run_job")
def _budget_search(inner: Callable[[Job], object], job: Job) -> None:
    """Explore while much of the budget is left, and exploit near its end, as in AIDE²."""
    start = kit.checkpoint()
    inner(job)
    full = kit.budget()
    for number in range(SEARCH_TRIES):
        left = kit.budget()
        if kit.keep_best().done or not (left.steps and left.tokens):
            return
        spent = max(number / SEARCH_TRIES, 1 - left.steps / full.steps, 1 - left.tokens / full.tokens)
        if spent < DRAFT_SHARE:
            kit.restore(start)
        else:
            kit.restore_best()
        kit.attempt(replace(job, rounds=0, temperature=SEARCH_TEMPERATURE))
