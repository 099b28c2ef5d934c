"""The sealed verdict: the winner against the seed, on tasks that played no part in choosing it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from math import ceil
from pathlib import Path
from typing import cast

from ..config import Settings
from ..eval import splits
from ..eval.task import Task
from ..eval.trial import TrialResult
from .budget import CONTROL_THRESHOLD
from .events import RunCallbacks, TrialEvent
from .execution.paired_trials import CONTROL, A, B, PairedTrials, TrialKey, spread_over_families
from .execution.pool import DeadlineExceeded, WorkerPool
from .stats.kinds import Pair
from .stats.objectives import comparison_data
from .stats.sequential import plan_looks, run_test
from .store.agents import agent_of, choices, current_best, make_current, save_choices
from .store.notes import notes_of
from .store.records import SealedUse, Verdict
from .store.runs import Run
from .store.state import RunState, measure_of

FEWEST_TASKS = 30  # where the user fixed the repeats


def schedule(sealed: Sequence[Task], settings: Settings) -> tuple[list[Task], list[int]]:
    """Return a verdict's tasks, least used families first, and how many pairs it has run at each look."""
    tasks = spread_over_families(sealed, settings.seed, splits.uses_by_family(sealed))
    if settings.verdict_repeats:
        tasks = tasks[: max(FEWEST_TASKS, settings.budget // 4)]
        return tasks, [len(tasks) * settings.verdict_repeats]
    looks = plan_looks(len(tasks), len({task.family for task in tasks}), settings.budget)
    return tasks[: looks[-1]], looks


def reach_verdict(
    state: RunState,
    pool: WorkerPool,
    callbacks: RunCallbacks,
    on_progress: Callable[[int, int], None],
    winner: int,
    uses_folder: Path | None = None,
) -> Verdict:
    """Run the winner and the seed on the sealed tasks until the answer is clear, or cannot become so.

    A winner that costs clearly more is also compared with a seed that retries until it has spent as much.
    `uses_folder` counts the uses of sealed tasks, and is by default in the data folder.
    """
    stored = state.ledger.metadata().get("verdict")
    if stored and stored.get("complete") and stored["winner"] == winner and not _lacks_control(stored):
        return stored  # even if an earlier version's rules gave it
    use = _sealed_use(state, winner)
    shuffled = {task.name: task for task in spread_over_families(state.sealed_tasks, state.settings.seed)}
    tasks = [shuffled[name] for name in use.get("order", list(shuffled))[: use["tasks"]]]
    names = ("the seed", f"agent {winner}")
    genomes = state.agents[0].genome, state.agents[winner].genome
    trials = PairedTrials(*genomes, tasks, state.keys, names)
    for row in state.trials:  # a resumed verdict keeps the trials that it has
        if row.opening == use["number"] and row.outcome != "unscored":
            side = B if row.agent else A
            key = TrialKey(CONTROL if row.phase == "control" else side, row.task, row.repeat)
            trials.results[key] = measure_of(row)

    def record(key: TrialKey, result: TrialResult) -> None:
        agent = winner if key.side == B else 0
        phase = "control" if key.side == CONTROL else "verdict"
        row = state.add_trial(agent, key.task, result, phase, use["number"], key.repeat)
        callbacks.trial_finished(TrialEvent.of(row))

    def play(sides: Sequence[str], count: int) -> list[Pair]:
        if CONTROL not in sides:
            splits.record_sealed_use(f"{state.run.id}-{use['number']}", tasks[:count], uses_folder)
        total = (3 if CONTROL in sides else 2) * count
        with suppress(DeadlineExceeded):
            trials.run(pool, count, sides, record, lambda: on_progress(len(trials.results), total))
        return trials.pairs(count, sides[0])

    looks = use.get("looks", [len(tasks) * use["repeats"]])
    comparison = run_test(state.settings.objective, looks, partial(play, [A, B]))
    if not comparison:
        return not_shown(winner, "A cap was reached before any sealed task had been tried by both agents.")
    verdict = cast(Verdict, comparison_data(comparison, state.settings.objective, names))
    verdict["winner"] = winner
    verdict["openings"] = splits.sealed_uses(tasks[: comparison.pairs], uses_folder)
    if _lacks_control(verdict):
        if control := run_test("pass", [comparison.pairs], partial(play, [CONTROL])):
            verdict["control"] = comparison_data(control, "pass", ("the seed with retries", names[1]))
        else:
            verdict["explanation"] += " A cap left no room for the equal-cost control."
    return verdict


def not_shown(winner: int, explanation: str) -> Verdict:
    """Return a verdict that rests on no sealed trial."""
    return {"result": "not shown", "winner": winner, "summary": "not shown", "explanation": explanation}


def kept_seed(state: RunState) -> Verdict:
    """Return the verdict of a search that selected its seed."""
    if len(state.agents) > 1:
        why = "No agent was shown to beat the seed on the holdout tasks, so the sealed tasks stay closed."
        return not_shown(0, why)
    why = "every edit was rejected" if state.edits else "it ended before any edit. Raise --budget or the caps"
    return not_shown(0, f"There was no child to compare with the seed: {why}.")


def promote(run: Run, verdict: Verdict) -> str:
    """Make an `improved` winner the current agent of the run's model and project. Say what happened."""
    metadata = run.ledger.metadata()
    model, project = metadata["model"], run.project
    whose = f"{model} in {project}" if project else model
    winner = agent_of(run, verdict["winner"])
    best = current_best(model, project)
    if verdict["winner"] == 0 or metadata.get("racing"):
        return ""
    promoted = f"{winner.name} is now the current agent for {whose}."
    if verdict["result"] != "improved":
        outcome = f"The current agent for {whose} is unchanged."
        # An earlier verdict, cut short, may have promoted it. If the user chose it, it stays.
        if best and best.name == winner.name and metadata.get("promotion") == promoted:
            save_choices(model, project, choices(model, project)[:-1])
            outcome = f"{winner.name} is no longer the current agent for {whose}."
        return outcome
    if best and best.genome != agent_of(run, 0).genome and not best.name.startswith(f"{run.id}:"):
        return f"This run did not start from the current agent, {best.name}, so that one stays."
    if not project and notes_of(winner.genome) != notes_of(agent_of(run, 0).genome):
        return f"{winner.name} has notes on one project, so it does not become the agent of all."
    make_current(model, project, winner)
    return promoted


def _lacks_control(verdict: Verdict) -> bool:
    """Tell whether the winner needs the equal-cost control, and it has not been run to its end."""
    seed, winner = verdict["costs"]
    has_control = "control" in verdict and verdict["control"].get("complete", True)
    return winner > CONTROL_THRESHOLD * seed and not has_control


def _sealed_use(state: RunState, winner: int) -> SealedUse:
    """Return this winner's test on the sealed tasks. It has one, however often the run is resumed."""
    earlier = state.ledger.metadata().get("openings", [])
    for use in earlier:
        if use["winner"] == winner:
            return use
    tasks, looks = schedule(state.sealed_tasks, state.settings)
    repeats = ceil(looks[-1] / len(tasks))
    use = SealedUse(number=len(earlier) + 1, winner=winner, tasks=len(tasks), repeats=repeats, looks=looks)
    use["order"] = [task.name for task in tasks]
    state.ledger.set(openings=[*earlier, use])
    return use
