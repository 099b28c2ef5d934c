"""Throw a failed answer away and sample a fresh one, more freely, until the visible tests pass."""

from collections.abc import Callable
from dataclasses import replace

from cladewright.agent import kit
from cladewright.agent.kit import Job

# The most fresh answers to sample after the first attempt has failed.
RESAMPLES = 8
# How freely a local model samples a fresh answer, from 0 to 1.
RESAMPLE_TEMPERATURE = 0.8


@kit.wrap("run_job")
def _resample(inner: Callable[[Job], object], job: Job) -> None:
    """Start afresh, since a small model repeats a wrong answer that it can see."""
    start = kit.checkpoint()
    inner(job)
    for _ in range(RESAMPLES):
        if kit.keep_best().done or not kit.budget().steps:
            return
        kit.restore(start)
        kit.attempt(replace(job, rounds=0, temperature=RESAMPLE_TEMPERATURE))
