"""Plans, lineages and finished runs, as text."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from ..meta.events import Plan
from ..meta.report.terms import Glossary
from ..meta.store.records import RunSummary
from ..meta.store.summary import caveats, replayed_in_words, times_in_words
from ..utils.formatting import cost, counted, duration, money
from .output import say

if TYPE_CHECKING:
    from ..meta.report.overview import Overview

MAX_PREFIX = 28  # columns; deeper down, the parent is named and not drawn
LARGE_GAIN = 0.15
BOUND_LEGEND = (
    "Train, Holdout: passes/trials. Score: a holdout estimate, which also draws on relatives.\n"
    "  Bound: the one-sided 95% lower bound on the true score. Neither says which edit helped."
)
LINEAGE_LEGEND = "These trials also chose the agent, so the intervals are widened for the number of edits."
STYLES = {"improved": "bold green", "worse": "bold red"}


def tree_rows(
    parents: Sequence[int | None], shown: Collection[int] | None = None
) -> Iterator[tuple[int, str]]:
    """Yield each agent with the tree lines to draw before it. The children of one not shown move up."""
    children: dict[int | None, list[int]] = defaultdict(list)
    anchors: list[int | None] = []
    for agent, parent in enumerate(parents):
        above = None if parent is None else anchors[parent]
        visible = shown is None or agent in shown
        anchors.append(agent if visible else above)
        if visible:
            children[above].append(agent)
    waiting = [(root, "", "") for root in reversed(children[None])]
    while waiting:
        agent, prefix, indent = waiting.pop()
        yield agent, prefix if len(prefix) <= MAX_PREFIX else f"{prefix[:MAX_PREFIX]}{parents[agent]} → "
        for position, child in enumerate(reversed(children[agent])):
            branch, trunk = ("├ ", "│ ") if position else ("└ ", "  ")
            waiting.append((child, indent + branch, indent + trunk))


def plan_text(plan: Plan) -> str:
    estimate, settings = plan.estimate, plan.settings
    aim = "pass or cost (the baseline decides)" if settings.objective == "auto" else settings.objective
    lines = {
        "Run": f"{plan.run} in {plan.folder}",
        "Model": plan.model + (f", edited by {plan.editor_model}" if plan.editor_model != plan.model else ""),
        "Starts from": plan.origin,
        "Candidates": ", ".join(plan.candidates),
        "Tasks": ", ".join(f"{plan.tasks[split]} {split}" for split in ("train", "holdout", "sealed"))
        + f", in {sum(plan.families.values())} families"
        + (f"; {len(plan.left_out)} left out as invalid" if plan.left_out else ""),
        "Search": f"{settings.policy} for {aim}, with a budget of {settings.budget} trials"
        + (f" ({plan.budget_source})" if plan.budget_source else "")
        + (f", {plan.spent} of them spent" if plan.spent else ""),
        "Scope": "only the notes on the project may change" if settings.scope == "notes" else "",
        "Verdict": _verdict_trials(plan) + _power(plan),
        "Workers": f"{plan.workers}, " + ("UNCONFINED" if plan.sandbox == "none" else f"in {plan.sandbox}"),
        "Estimate": str(estimate),
        "Caps": f"{money(settings.max_cost)} and {settings.max_hours:g} h",
    }
    if (estimate.dollars or 0) > settings.max_cost or estimate.seconds > settings.max_hours * 3600:
        lines["Caps"] += ", which will probably end the search early"
    if estimate.dollars is None:
        lines["Caps"] += "; calls with no known price do not count towards the dollars"
    if plan.busy_workers < plan.workers:
        lines["Workers"] += (
            f"; clade builds on each gain, so about {plan.busy_workers} are busy unless time is short"
        )
    if plan.openings:
        lines["Sealed set"] = (
            f"opened {times_in_words(plan.openings)} before; each use makes a lucky verdict likelier"
        )
    advice = (
        "More task families would show smaller gains. Get them with `cladewright init --count N`, "
        "`tasks mine`, `tasks stub` or `tasks mutate`.\n"
    )
    table = "".join(f"  {label:<12}{text}\n" for label, text in lines.items() if text)
    return f"Plan\n{table}{advice if plan.smallest_gain > LARGE_GAIN else ''}"


def _print_tree(run: RunSummary) -> None:
    agents = run["agents"]
    changes = {edit["child"]: edit["change"] for edit in run["edits"]}
    rows = [
        (agents[number], f"{prefix}{number}") for number, prefix in tree_rows([a["parent"] for a in agents])
    ]
    width = max([5, *(len(name) for _, name in rows)])
    say(f"  {'Agent':<{width}}  {'Train':>7}  {'Holdout':>7}  Score  Bound  Change", "bold")
    lines = []
    for agent, name in rows:
        counts = (f"{round(total, 1):g}/{trials}" for total, trials in (agent["train"], agent["holdout"]))
        shares = ("" if agent[key] is None else f"{agent[key]:.0%}" for key in ("score", "bound"))
        change = changes.get(agent["id"], f"from {run['origin']}")
        change = change[:57] + "..." if len(change) > 60 else change
        if agent["candidate"]:
            change = f"candidate, from {agent['candidate']}"
        cells = [f"{name:<{width}}", *(f"{c:>7}" for c in counts), *(f"{s:>5}" for s in shares)]
        mark = "*" if agent["id"] == run["selected"] else " "
        lines.append(f"{mark} {'  '.join(cells)}  {change}")
    say("\n".join(lines))
    say(f"  {BOUND_LEGEND}", "dim")
    if diagnostic := run["diagnostic"]:
        shown = {name: "n/a" if value is None else f"{value:.2f}" for name, value in diagnostic.items()}
        say(
            f"  Correlation with the best descendant, over {diagnostic['agents']} agents: clade estimate "
            f"{shown['clade']} ({shown['clade_weighted']} weighted), own score {shown['own']} "
            f"({shown['own_weighted']} weighted).",
            "dim",
        )
    say()


def _print_lineage(run: RunSummary) -> None:
    say("Each step from the seed to the selected agent, against its parent", "bold")
    say(
        "\n".join(f"  Agent {step['parent']} → {step['agent']}: {step['summary']}" for step in run["lineage"])
    )
    say("" if run["lineage"][0].get("sealed") else f"  {LINEAGE_LEGEND}\n", "dim")


def print_run(run: RunSummary, overview: "Overview | None" = None) -> None:
    """Print the tree of agents and the verdict, and last what happened, why, and what to do next."""
    _print_tree(run)
    if run["lineage"]:
        _print_lineage(run)
    verdict = run["verdict"]
    style = STYLES.get(verdict["result"] or "", "bold")
    rejected = sum(edit["child"] is None for edit in run["edits"])
    work = f"{counted(len(run['trials']), 'trial')} and {counted(len(run['edits']), 'edit')}"
    lines = [
        verdict["explanation"],
        *caveats(run),
        f"Selected agent {run['selected']} of {len(run['agents'])}, after {work} ({rejected} rejected): "
        f"{run['tokens']:,} tokens, {cost(run['dollars'])}, {duration(run['seconds'])}.",
        replayed_in_words(run["replayed"]),
    ]
    say(f"Verdict: {verdict['summary']}", style)
    say("\n".join(filter(None, lines)))
    if overview:
        terms = Glossary().new_in("\n".join([*lines, overview.headline, *overview.reasons]))
        say("\n" + "\n".join(f"  {term}: {meaning}" for term, meaning in terms.items()), "dim")
        say(f"\n{overview.headline}", style)
        say("\n".join(overview.reasons))
        say("\n" + "\n".join(map(str, overview.steps)))


def _verdict_trials(plan: Plan) -> str:
    fewest, most = plan.verdict_range
    if fewest == most:
        return f"{most} more trials"
    return f"{fewest} to {most} more trials, until it is clear (the estimate counts {plan.verdict_trials})"


def _power(plan: Plan) -> str:
    if plan.smallest_gain >= 1:
        return ", on too few families to show any gain"
    return f"; the smallest gain that they could show is about {100 * plan.smallest_gain:.0f} points"
