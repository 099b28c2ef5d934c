"""Candidates: agents that enter a run beside its seed, from the user or from the previous run."""

from collections.abc import Sequence
from contextlib import suppress

from ...agent.host.agent_info import Agent
from ...agent.host.callbacks import AgentCallbacks
from ...config import Settings
from ...errors import UserError
from ..editor.screen import duplicate_of, fingerprint, static_problem, unfit_parent
from ..events import RunCallbacks
from ..execution.pool import EvalContext
from ..policies import make_policy
from ..policies.base import EDIT_COST, Trial
from ..policies.generations import Generations
from ..store.agents import agent_of, find_agent
from ..store.ledger import AgentRow, TaskRow
from ..store.records import Candidate
from ..store.runs import Run, known_runs
from ..store.state import RunState
from ..store.summary import summarise
from .baseline import TRAIN_TASKS

SAMPLING = ("clade", "hgm")  # the other policies give every agent a fixed set of trials
FEWEST_TRIALS, MOST_TRIALS = 4, 12
BUDGET_SHARE = 0.2  # for all candidates together
RUNS_CONSULTED = 50


def find_candidates(names: Sequence[str], model: str) -> list[Candidate]:
    agents = (find_agent(name, model) for name in names)
    return [{"origin": agent.name, "genome": agent.genome} for agent in agents]


class Admission:
    """Decides which candidates enter a run. It writes nothing: the caller stores its attributes."""

    def __init__(
        self,
        run: Run,
        context: EvalContext,
        seed: Agent,
        settings: Settings,
        tasks: Sequence[TaskRow],
        callbacks: RunCallbacks,
    ) -> None:
        self.run, self.context, self.seed, self.tasks, self.callbacks = run, context, seed, tasks, callbacks
        self.settings = settings
        self.genomes = [agent.genome for agent in run.ledger.agents()] or [seed.genome]
        self.candidates: list[Candidate] = []  # all that are in the run
        self.added: list[AgentRow] = []
        self.open_tasks = sum(task.split != "sealed" for task in tasks)

    def consider(self, given: Sequence[Candidate]) -> None:
        """Enter the run's stored candidates, those given now, and in a new run the last unproven winner."""
        ledger = self.run.ledger
        is_new = not ledger.tasks()
        for candidate in ledger.metadata().get("candidates", []):
            if candidate["genome"] in self.genomes and not is_new:
                self._keep(candidate)
            elif candidate not in given:  # the run was stopped before it could enter
                self._enter(candidate, "", required=False)
        for candidate in given:
            self._enter(candidate, "", required=True)
        if is_new and self.settings.carry_over and (winner := _unproven_winner(self.run, self.tasks)):
            why = " It won the last run on these tasks, but was `not shown`. --no-carry-over leaves it out."
            if winner.genome not in self.genomes:
                self._enter({"origin": winner.name, "genome": winner.genome}, why, required=False)

    def _enter(self, candidate: Candidate, why: str, required: bool) -> None:
        """Screen the candidate like a child of the seed. One that is `required` must pass."""
        name, genome = candidate["origin"], candidate["genome"]
        problem = static_problem(self.seed.genome, genome, self.context.suite.tasks, self.settings.scope)
        known = {fingerprint(other): agent for agent, other in enumerate(self.genomes)}
        if not problem and (twin := duplicate_of(genome, known)):
            self.callbacks.note(f"The candidate {name} is in the run already: {twin}.")
            return
        problem = (
            problem or self.context.pool.executor.submit(AgentCallbacks(), unfit_parent, genome).result()
        )
        problem = f"{problem}. Mend it" if problem else self._budget_problem(0 if required else 1)
        if problem and required:
            raise UserError(f"The candidate {name} cannot enter, since {problem}, or leave it out.")
        if problem:
            self.callbacks.note(
                f"The candidate {name} does not enter, since {problem}, and give --candidate."
            )
            return
        self.callbacks.note(f"{name} enters as a candidate, agent {len(self.genomes)}.{why}")
        self.added.append(AgentRow.of(len(self.genomes), 0, genome))
        self.genomes.append(genome)
        self._keep(candidate)

    def _keep(self, candidate: Candidate) -> None:
        self.candidates.append(candidate)
        if self.settings.generations:  # a candidate does not use up a generation
            budget = self.settings.budget + self.settings.n_per_eval * self.open_tasks
            self.settings = self.settings.adjusted(budget=budget)

    def _budget_problem(self, children: int) -> str:
        """Say what budget it takes to try one more candidate and so many children, if there is less."""
        settings, ledger = self.settings, self.run.ledger
        policy = make_policy(settings.policy, 0, n_per_eval=settings.n_per_eval)
        each = min(FEWEST_TRIALS, self.open_tasks) if settings.policy in SAMPLING else self.open_tasks
        each *= policy.repeats if isinstance(policy, Generations) else 1
        spent = summarise(self.run)["spent"] if ledger.tasks() else 0
        baseline = min(TRAIN_TASKS, self.open_tasks)
        needed = max(spent, each, baseline) + each * (len(self.added) + 1) + children * (EDIT_COST + each)
        if settings.generations or needed <= settings.budget:
            return ""
        return (
            f"a budget of {settings.budget} leaves too few trials for it. Raise --budget to {needed} or more"
        )


def _unproven_winner(run: Run, tasks: Sequence[TaskRow]) -> Agent | None:
    """Return the winner of the last finished run with this model and these tasks, if it was `not shown`."""
    model = run.ledger.metadata()["model"]
    digests = {task.digest for task in tasks}
    sealed = {task.digest for task in tasks if task.split == "sealed"}
    for folder in known_runs()[::-1][:RUNS_CONSULTED]:
        with suppress(UserError), Run.open(folder) as other:
            metadata = other.ledger.metadata()
            if metadata["model"] != model or metadata["stage"] != "finished" or metadata.get("racing"):
                continue
            earlier = other.ledger.tasks()
            if 2 * sum(task.digest in digests for task in earlier) < min(len(earlier), len(tasks)):
                continue
            verdict = metadata.get("verdict")
            knows_sealed = any(task.digest in sealed for task in earlier if task.split != "sealed")
            is_unproven = verdict and verdict["result"] == "not shown" and other.selected
            return agent_of(other, None) if is_unproven and not knows_sealed else None
    return None


def entry_trials(state: RunState, order: Sequence[int]) -> list[Trial]:
    """Return the first trials that are still due: the same holdout tasks for each candidate and the seed."""
    history = state.history
    if state.settings.policy not in SAMPLING:
        return []
    share = int(BUDGET_SHARE * history.budget / len(history.candidates))
    tasks = [task for task in order if history.holdout[task]][: min(MOST_TRIALS, max(FEWEST_TRIALS, share))]
    done = {(trial.agent, trial.task) for trial in state.searched}
    return [
        Trial(agent, task)
        for task in tasks
        for agent in (*history.candidates, 0)
        if (agent, state.open_tasks[task].name) not in done
    ]
