"""Make several whole attempts, each told how the last one failed, and keep the best."""

from collections.abc import Callable
from dataclasses import replace

from cladewright.agent import kit
from cladewright.agent.kit import Job

# The most attempts to make.
ATTEMPTS = 3
# What the model is told of an attempt that failed.
OTHER_APPROACH = "An earlier attempt was discarded, so take another approach. It ended with this failure:"


@kit.wrap("run_job")
def _best_attempt(inner: Callable[[Job], object], job: Job) -> None:
    """Agents found this for themselves in the Darwin Gödel Machine and the Huxley-Gödel Machine."""
    start = kit.checkpoint()
    inner(job)
    for _ in range(ATTEMPTS - 1):
        if kit.keep_best().done or not kit.budget().steps:
            return
        report = kit.run_tests()
        failure = next(iter(report.messages.values()), report.output)[-600:]
        kit.restore(start)
        inner(replace(job, text=f"{job.text}\n\n{OTHER_APPROACH}\n```\n{failure}\n```", temperature=0.7))
