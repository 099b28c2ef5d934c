"""The sealed verdict: the winner against the seed, on tasks that played no part in choosing it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import cast

from ..config import Settings
from ..eval import splits
from ..eval.task import Task
from ..eval.trial import TrialResult
from .budget import CLEARLY_DEARER
from .driver import Driver, describe
from .execution.paired_trials import CONTROL, A, B, PairedTrials, TrialKey, spread_over_families
from .execution.pool import DeadlineExceeded
from .stats.objectives import comparison_data
from .store.agents import agent_of, choices, current_best, make_current, save_choices
from .store.records import SealedUse, Verdict
from .store.runs import Run
from .store.state import measure_of

FEWEST_TASKS, MOST_REPEATS = 30, 3


def schedule(sealed: Sequence[Task], settings: Settings) -> tuple[list[Task], int]:
    """The tasks and repeats of a verdict: on a fair budget, about a third as many trials as the search."""
    tasks = spread_over_families(sealed, settings.seed)[: max(FEWEST_TASKS, settings.budget // 4)]
    return tasks, settings.verdict_repeats or max(1, min(MOST_REPEATS, settings.budget // 6 // len(tasks)))


def reach_verdict(driver: Driver, winner: int, openings: Path | None = None) -> Verdict:
    state, pool = driver.state, driver.pool
    sealed_use = _sealed_use(driver, winner)
    tasks = spread_over_families(state.sealed_tasks, state.settings.seed)[: sealed_use["tasks"]]
    splits.record_sealed_use(f"{state.run.id}-{sealed_use['number']}", tasks, openings)
    names = ("the seed", f"agent {winner}")
    paired_trials = PairedTrials(
        state.agents[0].genome, state.agents[winner].genome, tasks, state.keys, sealed_use["repeats"], names
    )
    for trial in state.trials:
        if trial.opening == sealed_use["number"] and trial.outcome != "unscored":
            side = CONTROL if trial.phase == "control" else B if trial.agent else A
            paired_trials.results[TrialKey(side, trial.task, trial.repeat)] = measure_of(trial)
    pairs = len(tasks) * paired_trials.repeats

    def record(trial_key: TrialKey, attempt: TrialResult) -> None:
        agent, phase = (
            winner if trial_key.side == B else 0,
            "control" if trial_key.side == CONTROL else "verdict",
        )
        trial = state.add_trial(agent, trial_key.task, attempt, phase, sealed_use["number"], trial_key.repeat)
        driver.verdict_progress = (
            len(paired_trials.results) + 1,
            pairs * (3 if trial_key.side == CONTROL else 2),
        )
        driver.callbacks.note(describe(trial))

    driver.verdict_progress = len(paired_trials.results), 2 * pairs
    with suppress(DeadlineExceeded):
        paired_trials.run(pool, [A, B], record)
    if not (comparison := paired_trials.comparison(state.settings.objective)):
        return not_shown(winner, "A cap was reached before any sealed task had been tried by both agents.")
    verdict = cast(Verdict, comparison_data(comparison, state.settings.objective, names))
    verdict["winner"] = winner
    verdict["complete"] = comparison.pairs == pairs
    verdict["openings"] = splits.sealed_uses(tasks, openings)
    if comparison.pairs < pairs:
        verdict["explanation"] += f" A cap cut the verdict short of its {pairs} pairs."
    if comparison.second.cost > CLEARLY_DEARER * comparison.first.cost:
        with suppress(DeadlineExceeded):
            paired_trials.run(pool, [CONTROL], record)
        if control := paired_trials.comparison("pass", CONTROL):
            verdict["control"] = comparison_data(control, "pass", ("the seed with retries", names[1]))
        else:
            verdict["explanation"] += " A cap left no room for the equal-cost control."
    return verdict


def not_shown(winner: int, explanation: str) -> Verdict:
    return {"result": "not shown", "winner": winner, "summary": "not shown", "explanation": explanation}


def promote(run: Run, model: str, verdict: Verdict) -> str:
    """Make an `improved` winner the model's current agent. Returns what happened, in words."""
    winner, best = agent_of(run, verdict["winner"]), current_best(model)
    if verdict["winner"] == 0 or run.ledger.metadata().get("racing"):
        return ""
    promoted = f"{winner.name} is now the current agent for {model}."
    if verdict["result"] != "improved":
        outcome = f"The current agent for {model} is unchanged."
        # An earlier verdict, cut short, may have let it in. If the user chose it, it stays.
        if best and best.name == winner.name and run.ledger.metadata().get("promotion") == promoted:
            save_choices(model, choices(model)[:-1])
            outcome = f"{winner.name} is no longer the current agent for {model}."
        if verdict["result"] == "not shown":
            outcome += (
                f" To try the winner anyway, give `--agent {winner.name}`, or make it the current agent:\n"
                f"  cladewright use {winner.name}"
            )
        return outcome
    if best and best.genome != agent_of(run, 0).genome and not best.name.startswith(f"{run.id}:"):
        return (
            f"This run did not start from the current agent, {best.name}, so that one stays. To choose:\n"
            f"  cladewright compare best {winner.name} --model {model}\n"
            f"  cladewright use {winner.name} --model {model}"
        )
    make_current(model, winner)
    return promoted


def _sealed_use(driver: Driver, winner: int) -> SealedUse:
    """Each winner is tried on the sealed tasks once, however often the run is resumed or extended."""
    state = driver.state
    earlier = state.ledger.metadata().get("openings", [])
    for sealed_use in earlier:
        if sealed_use["winner"] == winner:
            return sealed_use
    tasks, repeats = schedule(state.sealed_tasks, state.settings)
    sealed_use = {"number": len(earlier) + 1, "winner": winner, "tasks": len(tasks), "repeats": repeats}
    state.ledger.set(openings=[*earlier, sealed_use])
    return sealed_use
