"""What the editor learns of its parent. It is built from train trials and nothing else."""

import json
import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

from ..proposal import Evidence
from ..store.ledger import EditRow, TrialRow
from ..store.runs import Run

MAX_FAILURES, MAX_EDITS = 8, 30
MAX_ENTRY, MAX_DIFF, MAX_SHOWN = 6000, 3000, 40_000  # characters
Scores = dict[int, dict[str, float]]  # each agent's mean score on each train task that it has tried


def train_scores(train: Sequence[TrialRow]) -> Scores:
    grouped: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in train:
        grouped[trial.agent][trial.task].append(trial.score)
    return {agent: {task: fmean(s) for task, s in tasks.items()} for agent, tasks in grouped.items()}


def train_gains(edit: EditRow, scores: Scores) -> list[float]:
    """Return the child's score less its parent's, on each train task that both have tried."""
    parent = scores.get(edit.parent, {})
    child = {} if edit.child is None else scores.get(edit.child, {})
    return [score - parent[task] for task, score in child.items() if task in parent]


def gather(
    run: Run, parent: int, train: Sequence[TrialRow], edits: Sequence[EditRow], rng: random.Random
) -> Evidence:
    """Collect the parent's failures, grouped by cause, passes of the same tasks, and earlier edits."""
    own = [trial for trial in train if trial.agent == parent]
    # If the parent has not failed yet, use the failures of its relatives, which are much like it.
    failed = [t for t in own if t.score < 1] or [t for t in train[-200:] if t.score < 1]
    passed = {trial.task: trial for trial in [*train, *own] if trial.score == 1}
    by_cause = defaultdict(list)
    one_per_task = {trial.task: trial for trial in rng.sample(failed, len(failed))}
    for trial in one_per_task.values():
        by_cause[trial.cause or "low score"].append(trial)
    groups = sorted(by_cause.items(), key=lambda group: -len(group[1]))
    for _, trials in groups:
        trials.sort(key=lambda trial: trial.task not in passed)  # what can be passed teaches the most
    in_turn = (trial for rank in zip_longest(*(trials for _, trials in groups)) for trial in rank if trial)
    shown = list(in_turn)[:MAX_FAILURES]
    contrasts = [passed[trial.task] for trial in shown if trial.task in passed] if shown else own[-1:]
    overview = f"The agent passed {sum(trial.outcome == 'pass' for trial in own)} of {len(own)} trials"
    overview += f", on {fmean(trial.tokens for trial in own):,.0f} tokens each." if own else "."
    for cause, trials in groups:
        overview += f"\n- {cause}: {len(trials)} ({', '.join(trial.task for trial in trials[:6])})"
    scores = train_scores(train)
    return Evidence(
        overview=overview,
        causes=[cause for cause, _ in groups],
        earlier_edits=[_describe(edit, scores) for edit in edits[::-1][:MAX_EDITS]],
        failures={f"fail-{trial.id}.md": _transcript(run, trial) for trial in shown},
        passes={f"pass-{trial.id}.md": _transcript(run, trial) for trial in contrasts},
    )


def examples(evidence: Evidence, room: int) -> list[str]:
    """Return the first failures and one pass, in about `room` characters."""
    shown = [*list(evidence.failures.values())[: 1 + room // 10_000], *list(evidence.passes.values())[:1]]
    return [clip(transcript, room // len(shown)) for transcript in shown]


def room_in(window: int) -> int:
    """Return how many characters of evidence to put in a message: about an eighth of the window."""
    return min(MAX_SHOWN, int(window * 0.4))


def render(entries: Sequence[dict[str, Any]], limit: int = MAX_ENTRY) -> str:
    """Return a transcript as plain text, with each entry cut to `limit` characters."""
    blocks = []
    for entry in entries:
        content = clip(entry["content"], limit)
        calls = entry.get("calls", [])
        if entry["role"] == "action":  # its arguments would repeat the reply
            parts = [calls[0]["name"], content]
        else:
            parts = [content, *(clip(f"{c['name']}({json.dumps(c['arguments'])})", limit) for c in calls)]
        blocks.append(f"[{entry['role']}]\n" + "\n".join(filter(None, parts)))
    return "\n\n".join(blocks)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[...]\n{text[len(text) - limit // 2 :]}"


def _transcript(run: Run, trial: TrialRow) -> str:
    # `detail` stays out: it can name a hidden test.
    entries, diff = run.transcript("trial", trial.id)
    cause = f" ({trial.cause})" if trial.cause else ""
    title = f"Agent {trial.agent} on {trial.task}: {trial.outcome}{cause}"
    body = render([entry for entry in entries if entry["role"] != "system"])
    return f"{title}\n\n{body}\n\n[changes]\n{clip(diff, MAX_DIFF) or 'none'}"


def _describe(edit: EditRow, scores: Scores) -> str:
    gains = train_gains(edit, scores)
    better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    compared = f"better on {better} and worse on {worse} of {len(gains)} shared tasks"
    result = compared if gains else "not yet tried"
    outcome = f"rejected: {edit.rejection}" if edit.rejection else f"agent {edit.child}, {result}"
    return f"Edit of agent {edit.parent}: {edit.change} ({outcome})\n{clip(edit.diff, MAX_DIFF)}"
