"""A whole run, from its settings to its verdict, whether new or resumed."""

import errno
import shlex
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from ..agent.host.agent_info import Agent
from ..agent.host.callbacks import AgentCallbacks
from ..agent.host.model_client import CostLimiter
from ..config import Settings
from ..errors import UserError
from ..eval import splits
from ..eval.task import Task
from ..eval.validation import ValidatedTasks
from ..utils.git import require_git
from . import budget
from .budget import Budget
from .driver import Driver
from .editor.planner import EditPlanner
from .editor.screen import unfit_parent
from .events import RunCallbacks
from .execution.pool import DeadlineExceeded, EvalContext, open_pool
from .plan import make_plan
from .policies import make_policy
from .policies.base import Policy
from .store.clock import keep_time
from .store.ledger import AgentRow, TaskRow
from .store.pricing import record_unpriced
from .store.records import RunMetadata
from .store.runs import Run
from .store.state import RunState
from .verdict import not_shown, promote, reach_verdict

KEPT_SEED = "No agent was shown to beat the seed on the holdout tasks, so the sealed tasks stay closed."


class RunStopped(UserError):
    """The run has stopped with all that it finished intact."""


class Interrupted(KeyboardInterrupt):
    """The user stopped the run. The message says how to go on."""


@dataclass
class Evolution:
    """A locked run and what it takes to carry it on. `meta.opening` makes these."""

    run: Run
    settings: Settings
    tasks: Sequence[Task]
    callbacks: RunCallbacks = field(default_factory=RunCallbacks)
    changes: RunMetadata | None = None  # to the facts of a run that is being resumed
    on_reopened: Callable[[Run], object] = lambda run: None  # called once a finished run has lost its verdict
    remembers: ClassVar[bool] = True  # whether checked tasks are recorded in the data folder

    def run_to_end(self) -> None:
        with self.run:
            try:
                self.work()
            except KeyboardInterrupt:
                raise Interrupted(
                    f"Stopped. Nothing that had finished is lost. {self._resume_hint()}"
                ) from None
            except (UserError, OSError, sqlite3.OperationalError) as error:
                if self.changes is None and not self._has_begun():
                    self.run.discard()
                    raise
                if isinstance(error, IncompatibleResume):
                    raise
                raise RunStopped(
                    f"{_explain(error)}\nThe run has stopped, and is intact. {self._resume_hint()}"
                ) from error

    def work(self) -> None:
        """Set up, search and conclude, with errors left as they are."""
        require_git()
        ledger, settings = self.run.ledger, self.settings
        metadata = ledger.metadata()
        limiter = CostLimiter(settings.max_cost, sum(ledger.dollars()), ledger)
        agents = [Agent(metadata["origin"], metadata["seed"])]
        editor = Agent(**metadata["editor"]) if metadata["editor"] else None
        used, hidden = metadata.get("seconds", 0), [self.run.folder]
        agents += [editor] if editor else []
        with (
            keep_time(ledger),
            open_pool(
                settings, self.tasks, agents, self.callbacks, limiter, used, hidden, self.remembers
            ) as context,
        ):
            settings = self._initialise(context, agents[0])
            if "stage" in (self.changes or {}):
                self.on_reopened(self.run)
            state = RunState(self.run, settings, self._own_tasks(context.suite), context.suite.keys)
            driver = _make_driver(state, self._policy(settings), context, self.callbacks, editor)
            self._search(driver)
            winner = ledger.metadata()["selected"]
            state.archive.mark_best(state.agents[winner])
            self._conclude(driver, winner)

    def _policy(self, settings: Settings) -> Policy:
        return make_policy(settings.policy, settings.seed, n_per_eval=settings.n_per_eval)

    def _search(self, driver: Driver) -> None:
        state, ledger = driver.state, self.run.ledger
        if ledger.metadata()["stage"] == "search":
            ending = "The search ended early, to stay within --max-hours."
            with suppress(DeadlineExceeded):
                ending = driver.search(may_give_up=not ledger.metadata().get("ending"))
            driver.refresh(force=True)
            ledger.set(
                stage="verdict", selected=driver.policy.select(state.history), ending=ending, verdict=None
            )

    def _conclude(self, driver: Driver, winner: int) -> None:
        state, ledger = driver.state, self.run.ledger
        driver.caps.release()
        verdict = reach_verdict(driver, winner) if winner else not_shown(0, _why_the_seed(state))
        ledger.set(verdict=verdict)
        ledger.set(stage="finished", promotion=promote(self.run, ledger.metadata()["model"], verdict))

    def _initialise(self, context: EvalContext, seed: Agent) -> Settings:
        """Nothing is written until all is known to be in order, so a failed start changes no run."""
        ledger, suite, metadata = self.run.ledger, context.suite, self.changes or RunMetadata()
        if is_new := not (rows := ledger.tasks()):
            if problem := context.pool.executor.submit(AgentCallbacks(), unfit_parent, seed.genome).result():
                raise UserError(
                    f"Every child of {seed.name} would be rejected, since {problem}. Mend it first."
                )
            split = splits.assign(suite.tasks, remember=True)
            rows = [TaskRow(task.name, task.family, split[task.family], task.digest) for task in suite.tasks]
            metadata["left_out"] = suite.invalid
        searched = sum(row.split != "sealed" for row in rows)
        settings, source = budget.resolve_budget(self.settings, searched, is_new)
        metadata["budget_source"] = source
        metadata["settings"] = settings.model_dump(mode="json")
        ledger.set(**metadata)
        if is_new:
            ledger.add(*rows, AgentRow.of(0, None, seed.genome))
        return settings

    def _own_tasks(self, suite: ValidatedTasks) -> list[Task]:
        """In the ledger's order, which is how the policy numbers them."""
        valid = {task.name: task for task in suite.tasks}
        for row in self.run.ledger.tasks():
            if row.name not in valid:
                raise IncompatibleResume(
                    f"The task {row.name} is no longer valid: {suite.invalid[row.name]}. Mend its set-up."
                )
        return [valid[row.name] for row in self.run.ledger.tasks()]

    def _has_begun(self) -> bool:
        with suppress(sqlite3.Error):
            return bool(self.run.ledger.tasks())
        return True

    def _resume_hint(self) -> str:
        folder = shlex.quote(str(self.run.folder))
        unconfined = " --sandbox none" if self.settings.sandbox == "none" else ""
        cluster = f" --scheduler {shlex.quote(self.settings.scheduler)}" if self.settings.scheduler else ""
        return f"To go on:\n  cladewright evolve --resume --run-dir {folder}{unconfined}{cluster}"


class IncompatibleResume(UserError):
    """Going on would mix results that cannot be compared."""


def _make_driver(
    state: RunState, policy: Policy, context: EvalContext, callbacks: RunCallbacks, editor: Agent | None
) -> Driver:
    runtime, suite, pool = context
    record_unpriced(state.ledger, runtime)
    callbacks.planned(plan := make_plan(state, runtime, pool.executor.size, suite.invalid))
    caps = Budget(state, pool, runtime.task_model.limiter, plan.verdict_trials)
    return Driver(state, policy, pool, caps, EditPlanner(state, runtime, editor), callbacks)


def _why_the_seed(state: RunState) -> str:
    if len(state.agents) > 1:
        return KEPT_SEED
    cause = (
        "every edit was rejected" if state.edits else "it ended before any edit. Raise --budget or the caps"
    )
    return f"There was no child to compare with the seed: {cause}."


def _explain(error: Exception) -> str:
    full = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT) or "disk is full" in str(error)
    if full or "No space left" in str(error):
        place = f" ({Path(name).parent})" if (name := getattr(error, "filename", None)) else ""
        return f"The disk is full{place}. Free some space."
    return str(error) if isinstance(error, UserError) else f"A file could not be used: {error}."
