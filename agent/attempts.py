"""Several attempts at one job: rating the work so far, and ending with the best of it."""

import signal
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from . import checks, rpc
from .checkpoints import Checkpoint, checkpoint, restore
from .types import Job, Message, Rating, read_score

WIND_UP_SECONDS = 3  # of the agent's own time, kept for restoring its best work


class Budget(NamedTuple):
    """What the job may still use."""

    steps: int
    tokens: int
    seconds: float


class Work(NamedTuple):
    rating: Rating
    files: Checkpoint
    messages: list[Message]  # of the attempt that made it


def budget() -> Budget:
    """Return the model calls, tokens and seconds that are left."""
    return Budget(**rpc.request("budget"))


def rate_by_tests(job: Job) -> Rating:
    """Rate the workspace by the number of visible tests that pass, or by the score that the check prints."""
    if not job.check:
        return Rating(True, 0)
    report = checks.run(job.check, explain=False, stop_early=False)
    if job.check.scored:
        score = read_score(report)
        return Rating(score == 1, -1 if score is None else score)
    return Rating(report.passed, [*report.outcomes.values()].count("passed") + report.passed)


@dataclass
class Keeper:
    """Remembers the best state that the workspace has been in."""

    rate: Callable[[Job], Rating]
    job: Job
    best: Work | None = None
    _last: Work | None = None
    _out_of_time: bool = False

    def keep(self) -> Rating:
        """Rate the workspace, and remember it unless an earlier state was better."""
        client, files = rpc.current(), checkpoint()
        # In the user's folder, a checkpoint does not show what commands have changed.
        known = [
            w for w in (self._last, self.best) if w and w.files == files and client.mode != "interactive"
        ]
        rating = known[0].rating if known else Rating(*self.rate(replace(self.job)))
        self._last = Work(rating, checkpoint(), client.messages)
        is_first = self.best is None
        if self.best is None or rating >= self.best.rating:
            self.best = self._last
        if is_first:
            rpc.request("keep")
            self._watch_clock()
        if not known:
            state = "done" if rating.done else "not done"
            rpc.note(f"Rated the work: {state}, score {rating.score:g} (best {self.best.rating.score:g}).")
        return rating

    def finish(self) -> None:
        """Leave the best state in the workspace, if any was kept."""
        if self.best:
            try:
                if not self._out_of_time:
                    self.keep()
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
                restore(self.best.files)

    def _watch_clock(self, *_: object) -> None:
        """Interrupt the genome shortly before the host would stop it."""
        seconds = 0.5 if rpc.is_busy() else budget().seconds - WIND_UP_SECONDS
        if seconds <= 0:
            self._out_of_time = True
            raise rpc.OutOfBudget("time")
        with suppress(ValueError):  # only the main thread can have a handler
            signal.signal(signal.SIGALRM, self._watch_clock)
            signal.setitimer(signal.ITIMER_REAL, seconds)
