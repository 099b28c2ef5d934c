"""The whole pipeline in small: three tasks, one child, a selection and a verdict."""

import tempfile
import time
from pathlib import Path
from typing import Any

from ..agent.host.agent_info import Agent
from ..config import Settings
from ..errors import UserError
from ..eval.dataset import load_tasks
from ..eval.task_config import SPLITS
from .driver import Driver
from .events import RunCallbacks
from .evolve import Evolution
from .execution.pool import EvalContext, WorkerPool
from .policies.base import EDIT_COST, Action, Edit, Policy, SearchHistory, Trial
from .policies.clade import Clade
from .progress import ProgressReporter
from .startup import RunSetup, initial_metadata, settings_for
from .store.records import RunSummary
from .store.runs import Run
from .store.state import RunState
from .store.summary import summarise
from .verdict import reach_verdict

MAX_EDITS = 4  # a small model may need more than one go to pass the screen
SMALL = {
    "budget": 4 + MAX_EDITS * EDIT_COST,
    "verdict_repeats": 1,
    "objective": "pass",
    "policy": "clade",
    "editor": "stable",
}


class OneChild(Clade):
    """Try the seed on each task, edit until there is a child, try that too, and let `clade` choose."""

    def next(self, history: SearchHistory) -> Action | None:
        begun = [Trial(result.agent, result.task) for result in history.results] + history.running
        for agent in range(len(history.parents)):
            for task in range(len(history.holdout)):
                if Trial(agent, task) not in begun:
                    return Trial(agent, task)
        wanted = len(history.parents) == 1 and len(history.rejected) < MAX_EDITS
        return Edit(0) if wanted and not history.running else None


class SmokeTest(Evolution):
    """A run that fails unless it reaches every stage, and that changes nothing outside its folder."""

    remembers_tasks = False

    def _policy(self, settings: Settings) -> Policy:
        return OneChild(0, settings.n_per_eval)

    def _load_state(self, context: EvalContext, seed: Agent) -> RunState:
        if context.suite.invalid:
            raise UserError("A bundled task could not be graded here. Run `cladewright doctor`.")
        return super()._load_state(context, seed)

    def _search(self, driver: Driver) -> None:
        super()._search(driver)
        if driver.pool.out_of_money or time.monotonic() >= driver.pool.deadline or not driver.state.edits:
            cap = "--max-cost" if driver.pool.out_of_money else "--max-hours"
            raise UserError(f"{cap} was reached before the smoke test ended. Raise it.")

    def _conclude(self, state: RunState, pool: WorkerPool, progress: ProgressReporter) -> None:
        if len(state.agents) == 1:
            rejection = state.edits[-1].rejection
            raise UserError(f"The model made no usable child in {MAX_EDITS} edits: {rejection}")
        # The child is tried on the sealed task even if the seed is kept, so that every stage runs.
        verdict = reach_verdict(
            state, pool, self.callbacks, progress.report_verdict, 1, self.run.folder / "openings"
        )
        self.run.ledger.set(stage="finished", verdict=verdict, ending="")


def smoke(flags: dict[str, Any], callbacks: RunCallbacks) -> RunSummary:
    """Run the smoke test. Raises UserError if a stage does not work, however well the model does."""
    settings = settings_for(flags | SMALL)
    settings = settings.adjusted(max_rounds=min(1, settings.max_rounds))
    easy = [task for task in load_tasks([]) if task.options.level == "easy"]
    tasks = [
        min((t for t in easy if t.options.split == split), key=lambda t: len(t.issue)) for split in SPLITS
    ]
    with (
        tempfile.TemporaryDirectory(prefix="cladewright-smoke-") as folder,
        Run.create(Path(folder), initial_metadata(settings, "seed"), listed=False) as run,
    ):
        SmokeTest(RunSetup(run, settings, tasks), callbacks).run_stages()
        return summarise(run)
