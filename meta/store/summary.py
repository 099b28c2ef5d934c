"""A run as plain data: what `show --json` prints and what the API returns."""

from collections.abc import Sequence
from dataclasses import asdict
from math import ceil
from typing import TYPE_CHECKING, Any, Literal

from ...utils.formatting import duration, money
from ..policies import trial_cost
from ..policies.base import EDIT_COST, Result, SearchHistory
from ..policies.counts import diagnose
from .ledger import EditRow, ProgressRow, TaskRow, TrialRow
from .pricing import unpriced_work
from .records import Replayed, RunHeadline, RunSummary, Verdict, objective_of, origin_of
from .runs import Run
from .stored_bounds import read_bounds

if TYPE_CHECKING:
    from ...agent.host.conversation import Trajectory

NO_VERDICT: Verdict = {
    "result": None,
    "summary": "no verdict yet",
    "explanation": "The run has not reached its verdict.",
}


def headline(run: Run) -> RunHeadline:
    """Return a run in brief. This is quick, however large the run is."""
    metadata = run.ledger.metadata()
    dollars, unconfirmed = run.ledger.dollars()
    finished = metadata["stage"] == "finished"
    unfinished: Literal["running", "stopped"] = "running" if run.is_running else "stopped"
    verdict = metadata.get("verdict") if finished else None
    settings = {name: value for name, value in metadata["settings"].items() if not name.endswith("base_url")}
    return {
        "id": run.id,
        "folder": str(run.folder),
        "state": "finished" if finished else unfinished,
        "stop": metadata.get("stop") if not finished and unfinished == "stopped" else None,
        "started": metadata["started"],
        "model": metadata["model"],
        "project": metadata.get("project"),
        "origin": metadata["origin"],
        "settings": settings,
        "objective": "pass" if objective_of(metadata) == "auto" else objective_of(metadata),
        "baseline": metadata.get("baseline"),
        "seconds": metadata.get("seconds", 0),
        "dollars": None if unpriced_work(run.ledger) else dollars,
        "unconfirmed_dollars": unconfirmed,
        "selected": run.selected,
        "verdict": verdict or NO_VERDICT,
        "ending": metadata.get("ending", "") if metadata["stage"] != "search" else "",
        "promotion": metadata.get("promotion", "") if finished else "",
        "left_out": metadata.get("left_out", {}),
    }


def summarise(run: Run) -> RunSummary:
    """Return a whole run, which may still be in progress."""
    head = headline(run)
    trials = run.ledger.trials()
    edits = run.ledger.edits()
    agents = run.ledger.agents()  # last, so that it has every agent that a trial or an edit names
    searched = [trial for trial in trials if trial.guides_search]
    parents = [agent.parent for agent in agents]
    known, progress = read_bounds(run.ledger, parents, searched)
    standings = dict(enumerate(known))
    tallies = [{"train": [0.0, 0], "holdout": [0.0, 0]} for _ in agents]
    for trial in searched:
        tallies[trial.agent][trial.split][0] += trial.score
        tallies[trial.agent][trial.split][1] += 1
    origins = {edit.child: edit.id for edit in edits}
    metadata = run.ledger.metadata()
    unpriced = unpriced_work(run.ledger)
    paid = sum(trial_cost(head["settings"]["policy"], trial.paid_share) for trial in searched)
    work: list[TrialRow | EditRow] = [*trials, *edits]
    tasks = run.ledger.tasks()
    return {
        **head,
        "spent": ceil(paid) + EDIT_COST * len(edits),
        "tokens": sum(row.tokens - row.replayed_tokens for row in work),
        "replayed": replayed(trials, "trials" not in unpriced),
        "tasks": [{"name": row.name, "family": row.family, "split": row.split} for row in tasks],
        "agents": [
            {"id": agent.id, "parent": agent.parent, "branch": agent.branch, "edit": origins.get(agent.id)}
            | {"candidate": origin_of(metadata, agent.genome)}
            | dict(zip(("score", "bound"), standings.get(agent.id, (None, None)), strict=True))
            | tallies[agent.id]
            for agent in agents
        ],
        "edits": [
            _row(edit, "edits" in unpriced) | {"restored": edit.restored.splitlines()} for edit in edits
        ],
        "trials": [_row(trial, "trials" in unpriced) for trial in trials],
        "progress": [_row(row, bool(unpriced)) for row in progress],
        "lineage": _lineage(head, parents, searched, tasks),
        "diagnostic": _diagnostic(parents, searched),
    }


def _row(row: TrialRow | EditRow | ProgressRow, unpriced: bool) -> dict[str, Any]:
    return {name: None if unpriced and "dollars" in name else value for name, value in row._asdict().items()}


def replayed(trials: "Sequence[TrialRow | Trajectory]", is_priced: bool) -> Replayed:
    calls = sum(trial.replayed_steps for trial in trials)
    tokens = sum(trial.replayed_tokens for trial in trials)
    return {
        "calls": calls,
        "share_of_calls": calls / max(1, sum(trial.steps for trial in trials)),
        "tokens": tokens,
        "share_of_tokens": tokens / max(1, sum(trial.tokens for trial in trials)),
        "dollars": sum(trial.replayed_dollars for trial in trials) if is_priced else None,
        "seconds": sum(trial.replayed_seconds for trial in trials),
    }


def replayed_in_words(saved: Replayed) -> str:
    """Return what replay saved, or "" if nothing was replayed."""
    if not saved["calls"]:
        return ""
    dollars = f", {money(saved['dollars'])}" if saved["dollars"] else ""
    return (
        f"Replayed {saved['share_of_calls']:.0%} of the trials' model calls and "
        f"{saved['share_of_tokens']:.0%} of their tokens, which saved {saved['tokens']:,} tokens{dollars} "
        f"and {duration(saved['seconds'])} of the model's time."
    )


def _lineage(
    run: RunHeadline, parents: list[int | None], trials: list[TrialRow], tasks: list[TaskRow]
) -> list[dict[str, Any]]:
    if not run["selected"]:
        return []
    from .effects import lineage_effects, with_verdict  # slow to import

    families = {task.name: task.family for task in tasks}
    effects = lineage_effects(run["selected"], parents, trials, families, run["objective"])
    return [dict(with_verdict(effect, run["verdict"])) for effect in effects]


def _diagnostic(parents: list[int | None], trials: list[TrialRow]) -> dict[str, Any] | None:
    holdout = {trial.task: trial.split == "holdout" for trial in trials}
    number = {task: index for index, task in enumerate(holdout)}
    results = [Result(trial.agent, number[trial.task], trial.score) for trial in trials]
    history = SearchHistory([*holdout.values()], [*number.values()], 0, parents=parents, results=results)
    found = diagnose(history) if parents else None
    return asdict(found) if found else None


def caveats(run: RunHeadline) -> list[str]:
    """Return the sentences to show beside the verdict."""
    # Version 0.1.0 stored advice after the first sentence.
    lines = [run["promotion"].partition(" To ")[0]] if run["promotion"] else []
    if control := run["verdict"].get("control"):
        lines.append(f"At equal cost: {control['result']}. {control['explanation']}")
    if openings := run["verdict"].get("openings"):
        lines.append(f"These sealed tasks have now been opened {times_in_words(openings)}.")
    if baseline := run["baseline"]:
        lines.append(baseline["explanation"])
    if run["ending"]:
        lines.append(run["ending"])
    if unconfirmed := run["unconfirmed_dollars"]:
        lines.append(f"Calls that were cut off may have cost up to {money(unconfirmed)} more.")
    return lines


def times_in_words(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")
