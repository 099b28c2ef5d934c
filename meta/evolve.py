"""The stages of a run, in order: set up, search, reach a verdict, promote the winner, write the report."""

import errno
import re
import sqlite3
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from ..agent.host.agent_info import Agent
from ..agent.host.model_client import CostLimiter
from ..config import Settings, load_settings
from ..errors import UserError
from ..utils import interrupts
from ..utils.git import require_git
from .budget import SearchBudget
from .driver import Driver
from .editor.planner import EditPlanner
from .estimate import Estimator
from .events import RunCallbacks
from .execution.pool import EvalContext, WorkerPool, open_pool
from .plan import make_plan
from .policies import make_policy
from .policies.base import Policy
from .progress import ProgressReporter
from .report.commands import is_private
from .report.overview import Overview, overview, stopped
from .report.page import remove_report, write_report
from .startup import IncompatibleResume, RunRequest, RunSetup, load_state, resume_run, start_run
from .store.clock import keep_time
from .store.pricing import record_unpriced
from .store.projects import project_at
from .store.records import RunSummary, Stop
from .store.runs import Run
from .store.state import RunState
from .store.summary import summarise
from .verdict import kept_seed, promote, reach_verdict

ONLY_NOTES = " Only the notes could change in this run, so this verdict is about them."


class Finished(NamedTuple):
    summary: RunSummary
    overview: Overview
    report: Path | None  # None if it could not be written


def run_evolution(request: RunRequest, callbacks: RunCallbacks) -> Finished:
    """Start or resume a run, and take it to its end. The command and the API both call this."""
    if not (request.resume or request.folders) and (project := project_at(Path())):
        from .prepare.project import add_new_commits

        callbacks.note(f"Using the tasks that `init` made from {project}.")
        add_new_commits(project, load_settings(**request.flags), callbacks)
    setup = resume_run(request) if request.resume else start_run(request)
    return Evolution(setup, callbacks).run_and_report()


class Evolution:
    """Runs the search and the verdict for one run."""

    remembers_tasks = True  # whether checked tasks are recorded in the data folder

    def __init__(self, setup: RunSetup, callbacks: RunCallbacks) -> None:
        self.setup = setup
        self.run = setup.run
        self.callbacks = callbacks
        self._is_under_way = False

    @interrupts.unwinding_on_termination()
    def run_and_report(self) -> Finished:
        """Run the stages, close the run, and rewrite its report however it stops."""
        try:
            with self.run:
                self._run_explaining_stops()
        except BaseException:
            # A run that never began has been removed.
            with suppress(UserError, sqlite3.Error), Run.open(self.run.folder) as run:
                if report := self._replace_report(run):
                    self.callbacks.note(f"Report: {report}")
            raise
        with Run.open(self.run.folder) as run:
            summary = summarise(run)
            return Finished(summary, overview(run, summary), self._replace_report(run))

    def run_stages(self) -> None:
        """Set up, search and conclude, skipping what a resumed run has done."""
        require_git()
        run, settings, tasks = self.run, self.setup.settings, self.setup.tasks
        metadata = run.ledger.metadata()
        limiter = CostLimiter(settings.max_cost, sum(run.ledger.dollars()), run.ledger)
        agents = [Agent(metadata["origin"], metadata["seed"])]
        editor = Agent(**metadata["editor"]) if metadata["editor"] else None
        if editor:
            agents.append(editor)
        used = metadata.get("seconds", 0)
        workers = open_pool(
            settings, tasks, agents, self.callbacks, limiter, used, [run.folder], self.remembers_tasks
        )
        with keep_time(run.ledger), workers as context, ExitStack() as stack:
            runtime, suite, pool = context
            state = self._load_state(context, agents[0])
            stack.enter_context(pool.replaying(settings, run.folder))
            record_unpriced(run.ledger, runtime)
            estimator = Estimator(state, runtime, pool)
            plan = make_plan(state, runtime, estimator, suite.invalid)
            self.callbacks.planned(plan)
            policy = self._policy(state.settings)
            budget = SearchBudget(state, pool, limiter, plan.verdict_trials)
            progress = ProgressReporter(policy, budget, estimator, self.callbacks)
            if run.ledger.metadata()["stage"] == "search":
                planner = EditPlanner(state, runtime, editor)
                with budget.reserving():  # the search keeps adjusting how much is held for the verdict
                    self._search(Driver(state, policy, pool, budget, planner, progress, self.callbacks))
            state.archive.mark_best(state.agents[run.selected])
            self._conclude(state, pool, progress)

    def _load_state(self, context: EvalContext, seed: Agent) -> RunState:
        state = load_state(self.setup, context, seed, self.callbacks)
        self.run.ledger.set(stop=None)
        self._is_under_way = True
        if "stage" in (self.setup.changes or {}):
            self._replace_report(self.run)  # now, since a kill would leave the earlier verdict on show
        return state

    def _policy(self, settings: Settings) -> Policy:
        return make_policy(settings.policy, settings.seed, n_per_eval=settings.n_per_eval)

    def _search(self, driver: Driver) -> None:
        ledger = self.run.ledger
        ending = driver.search(may_give_up=not ledger.metadata().get("ending"))
        winner = driver.policy.select(driver.state.history)
        ledger.set(stage="verdict", selected=winner, ending=ending, verdict=None)

    def _conclude(self, state: RunState, pool: WorkerPool, progress: ProgressReporter) -> None:
        if winner := self.run.selected:
            verdict = reach_verdict(state, pool, self.callbacks, progress.report_verdict, winner)
        else:
            verdict = kept_seed(state)
        if state.settings.scope == "notes":  # a stored verdict says so already
            verdict["explanation"] = verdict["explanation"].removesuffix(ONLY_NOTES) + ONLY_NOTES
        self.run.ledger.set(verdict=verdict)
        self.run.ledger.set(stage="finished", promotion=promote(self.run, verdict))

    def _run_explaining_stops(self) -> None:
        """Run the stages. If they stop, say how to resume, or remove a run that never began."""
        try:
            self.run_stages()
        except KeyboardInterrupt:
            stop = Stop(kind="interrupt", message="It was interrupted, by Ctrl-C or a signal to end.")
            raise KeyboardInterrupt(self._record_stop(stop)) from None
        except IncompatibleResume:
            raise
        except (UserError, OSError, sqlite3.OperationalError) as error:
            if self.setup.changes is None and not self._has_begun():
                self.run.discard()
                raise
            raise UserError(self._record_stop(Stop(kind="error", message=_explain(error)))) from error
        except Exception as error:
            self._record_stop(Stop(kind="error", message=f"Cladewright itself failed: {error!r}."))
            raise

    def _record_stop(self, stop: Stop) -> str:
        """Store why the run stopped, and return what to tell the user."""
        settings = self.setup.settings
        message = stop["message"]
        for address in filter(None, (settings.base_url, settings.editor_base_url)):
            if is_private(address):  # a report may be shared
                message = re.sub(r"\w+://\S+", "its address", message)
        with suppress(sqlite3.Error):
            self.run.ledger.set(stop=Stop(kind=stop["kind"], message=message))
        if self.setup.changes and not self._is_under_way:  # the options given just now are not stored
            return f"{stop['message']}\nThe run is intact. To go on, give the same `evolve --resume` again."
        return str(stopped(stop, self.run.folder, dict(settings)))

    def _has_begun(self) -> bool:
        with suppress(sqlite3.Error):
            return bool(self.run.ledger.tasks())
        return True

    def _replace_report(self, run: Run) -> Path | None:
        try:
            remove_report(run)
            return write_report(run)
        except Exception as error:  # the run's results stand, whatever becomes of its report
            self.callbacks.warn(f"The run has no report. {error}")
            return None


def _explain(error: Exception) -> str:
    """Return the cause of a stop in words."""
    no_space = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT)
    if no_space or "disk is full" in str(error) or "No space left" in str(error):
        name = getattr(error, "filename", None)
        place = f" ({Path(name).parent})" if name else ""
        return f"The disk is full{place}. Free some space."
    return str(error) if isinstance(error, UserError) else f"A file could not be used: {error}."
