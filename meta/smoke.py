"""The whole pipeline in small: three tasks, one child, a selection and a verdict."""

from typing import Any

from ..agent.purse import Purse
from ..config import Settings
from ..errors import UserError
from ..eval.suite import load_tasks
from ..eval.task import SPLITS
from .archive import require_git
from .clock import keep_time
from .crew import OutOfTime
from .evolution import make_driver
from .history import EDIT_COST, Action, Edit, History, Standing, Trial
from .ledger import AgentRow, TaskRow
from .observer import Observer
from .opening import opening_facts
from .policies import make_policy
from .runs import Run
from .sitting import sit
from .state import State
from .summary import summarise
from .verdict import reach_verdict

MAX_EDITS = 4  # a small model may need more than one go to pass the screen
SMALL = {"budget": 4 + MAX_EDITS * EDIT_COST, "verdict_repeats": 1, "objective": "pass", "policy": "clade"}


class OneChild:
    """Try the seed on each task, edit until there is a child, try that too, and let `clade` choose."""

    def __init__(self) -> None:
        self._judge = make_policy("clade", 0)

    def next(self, history: History) -> Action | None:
        begun = [Trial(result.agent, result.task) for result in history.results] + history.running
        for agent in range(len(history.parents)):
            for task in range(len(history.holdout)):
                if Trial(agent, task) not in begun:
                    return Trial(agent, task)
        wanted = len(history.parents) == 1 and len(history.rejected) < MAX_EDITS
        return Edit(0) if wanted and not history.running else None

    def select(self, history: History) -> int:
        return self._judge.select(history)

    def standings(self, history: History) -> list[Standing]:
        return self._judge.standings(history)


def smoke(settings: Settings, observer: Observer) -> dict[str, Any]:
    """Raises UserError if any stage does not work. How well the model does is no part of that."""
    require_git()
    settings = settings.model_copy(update={**SMALL, "max_rounds": min(1, settings.max_rounds)})
    easy = [task for task in load_tasks([]) if task.options.level == "easy"]
    tasks = [
        min((t for t in easy if t.options.split == split), key=lambda t: len(t.issue)) for split in SPLITS
    ]
    facts = opening_facts(settings, "seed")
    with sit(settings, tasks, [], observer, Purse(settings.max_cost), remember=False) as sitting:
        if sitting.suite.invalid:
            raise UserError("A bundled task could not be graded here. Run `cladewright doctor`.")
        with (
            sitting.bench.sandbox.folder() as scratch,
            Run.create(scratch / "run", facts, listed=False) as run,
            keep_time(run.ledger),
        ):
            rows = [
                TaskRow(t.name, t.family, split, t.digest) for t, split in zip(tasks, SPLITS, strict=True)
            ]
            run.ledger.add(*rows, AgentRow.of(0, None, facts["seed"]))
            state = State(run, settings, tasks, sitting.suite.keys)
            driver = make_driver(state, OneChild(), sitting, observer, None)
            try:
                driver.search(may_give_up=False)
            except OutOfTime:
                raise UserError("--max-hours was reached before the smoke test ended. Raise it.") from None
            if sitting.crew.out_of_money:
                raise UserError("--max-cost was reached before the smoke test ended. Raise it.")
            if len(state.agents) == 1:
                raise UserError(
                    f"The model made no usable child in {MAX_EDITS} edits: {state.edits[-1].rejection}"
                )
            driver.refresh(force=True)
            driver.caps.release()
            selected = driver.policy.select(state.history)
            state.archive.mark_best(state.agents[selected])
            # The child is tried on the sealed task even if the seed is kept, so that every stage runs.
            verdict = reach_verdict(driver, 1, scratch / "openings")
            run.ledger.set(stage="finished", selected=selected, verdict=verdict)
            summary = summarise(run)
            if summary["dollars"] is not None:  # its calls were not written in the ledger
                summary["dollars"] = sitting.bench.worker.purse.spent
            return summary
