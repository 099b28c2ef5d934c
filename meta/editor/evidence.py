"""What the editor learns of its parent. It is built from train trials and nothing else."""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from statistics import fmean
from typing import Any

from ...agent.host.conversation import Trajectory
from ...eval.trial import TrialResult
from ...utils.formatting import first_few
from ..proposal import Attempt, Evidence
from ..stats.objectives import mean, reward
from ..stats.tokens import token_shares
from ..store.effects import effect_of
from ..store.ledger import EditRow, TrialRow
from ..store.runs import Run
from ..store.state import RunState, measure_of

MAX_FAILURES, MAX_COSTLY, MAX_EDITS, MAX_MEASURED = 8, 3, 30, 50
MAX_ENTRY, MAX_DIFF, MAX_EDIT_DIFF, MAX_SHOWN = 12_000, 3000, 20_000, 40_000  # characters
MAX_TRANSCRIPT, LEAST_TRANSCRIPT, ALL_TRANSCRIPTS = 100_000, 2000, 8_000_000  # characters
Scores = dict[int, dict[str, float]]  # each agent's mean value on each train task that it has tried


def train_scores(train: Sequence[TrialRow], objective: str) -> Scores:
    """Return the agents' rewards under the objective, with the first agent's train trials as the scale."""
    if not train:
        return {}
    reference = mean(measure_of(trial) for trial in train if trial.agent == train[0].agent)
    return _means(train, lambda trial: reward(objective, measure_of(trial), reference))


def _means(train: Sequence[TrialRow], value: Callable[[TrialRow], float]) -> Scores:
    grouped: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for trial in train:
        grouped[trial.agent][trial.task].append(value(trial))
    return {agent: {task: fmean(s) for task, s in tasks.items()} for agent, tasks in grouped.items()}


def train_gains(edit: EditRow, scores: Scores) -> list[float]:
    """Return the child's value less its parent's, on each train task that both have tried."""
    return [child - parent for parent, child in _pairs(edit, scores)]


def _pairs(edit: EditRow, scores: Scores) -> list[tuple[float, float]]:
    parent = scores.get(edit.parent, {})
    child = {} if edit.child is None else scores.get(edit.child, {})
    return [(parent[task], score) for task, score in child.items() if task in parent]


def gather(state: RunState, parent: int, train: Sequence[TrialRow], rng: random.Random) -> Evidence:
    """Collect the parent's own failures or, where the aim is to save, its costliest trials."""
    run, objective = state.run, state.settings.objective
    own = [trial for trial in train if trial.agent == parent]
    passed = {trial.task: trial for trial in [*train, *own] if trial.score == 1}
    failed = {trial.task: trial for trial in rng.sample(own, len(own)) if trial.score < 1}
    by_cause = defaultdict(list)
    for trial in sorted(failed.values(), key=lambda trial: trial.task not in passed):  # these teach the most
        by_cause[trial.cause or "low score"].append(trial)
    groups = dict(sorted(by_cause.items(), key=lambda group: -len(group[1])))
    in_turn = [trial for rank in zip_longest(*groups.values()) for trial in rank if trial]
    failures = [] if objective == "cost" else in_turn[:MAX_FAILURES]
    costly = sorted((trial for trial in own if trial not in failures), key=lambda trial: -trial.tokens)
    others = [passed[trial.task] for trial in failures if trial.task in passed]
    if objective != "pass" or not failures:
        others = costly[:MAX_COSTLY] + others
    lines = [_headline(parent, own)]
    lines += [f"- {cause}: {len(ts)} ({first_few([t.task for t in ts], 6)})" for cause, ts in groups.items()]
    shares = token_shares(run.transcript("trial", trial.id)[0] for trial in own[-MAX_MEASURED:])
    if parts := ", ".join(f"{part} {share:.0%}" for part, share in shares.items()):
        lines.append(f"Its tokens, counted each time that they are sent: {parts}.")
    return Evidence(
        overview="\n".join(lines),
        causes=list(groups) if failures else [],
        earlier_edits=_describe(state, parent, train),
        failures={_file_name(trial): _transcript(run, trial) for trial in failures},
        passes={_file_name(trial): _transcript(run, trial) for trial in others},
    )


def _headline(parent: int, own: Sequence[TrialRow]) -> str:
    if not own:
        return f"This agent, number {parent}, has not yet run on a train task."
    passes, tasks = sum(trial.outcome == "pass" for trial in own), len({trial.task for trial in own})
    has_failed = any(trial.score < 1 for trial in own)
    return (
        f"This agent, number {parent}, passed {passes} of {len(own)} trials on {tasks} train tasks, "
        f"on {fmean(trial.tokens for trial in own):,.0f} tokens each. "
        + ("The tasks that it failed, by cause:" if has_failed else "It has no failure so far.")
    )


def with_transcripts(evidence: Evidence, run: Run, parent: int, train: Sequence[TrialRow]) -> Evidence:
    """Add what only an editor with tools can use."""
    own = [trial for trial in train if trial.agent == parent]
    return replace(evidence, transcripts=_all_transcripts(run, parent, train), attempts=_attempts(run, own))


def _all_transcripts(run: Run, parent: int, train: Sequence[TrialRow]) -> dict[str, str]:
    """Return the train transcripts and their index, by file name.

    In a large run they are shortened to share a fixed size, and the parent's and the newest come first.
    """
    ranked = sorted(train, key=lambda trial: (trial.agent != parent, -trial.id))
    ranked = ranked[: ALL_TRANSCRIPTS // LEAST_TRANSCRIPT]
    pages, room = {}, ALL_TRANSCRIPTS
    index = ["file\tagent\ttask\toutcome\tcause\tsteps\ttokens\tseconds"]
    for done, trial in enumerate(ranked):
        left = len(ranked) - done
        share = min(room - LEAST_TRANSCRIPT * (left - 1), 4 * room // left)  # few need a whole share
        pages[_file_name(trial)] = text = clip(_transcript(run, trial), max(share, LEAST_TRANSCRIPT))
        room -= len(text)
        row = (trial.agent, trial.task, trial.outcome, trial.cause, trial.steps, trial.tokens)
        index.append("\t".join(map(str, [_file_name(trial), *row, round(trial.seconds)])))
    return pages | {"index.tsv": "\n".join(index) + "\n"}


def _attempts(run: Run, own: Sequence[TrialRow]) -> dict[str, Attempt]:
    """Return an agent's worst trial of each task, failures first and then the costliest."""
    worst: dict[str, TrialRow] = {}
    for trial in sorted(own, key=lambda trial: (trial.score, -trial.tokens)):
        worst.setdefault(trial.task, trial)
    return {
        task: attempt_of(trial, trial, clip(run.transcript("trial", trial.id)[1], MAX_DIFF), trial.repeat)
        for task, trial in worst.items()
    }


def attempt_of(
    result: TrialRow | TrialResult, used: TrialRow | Trajectory, diff: str = "", repeat: int = 0
) -> Attempt:
    score = f"score {result.score:.2f}" if 0 < result.score < 1 else ""
    return Attempt(result.outcome, score or result.cause, used.steps, used.tokens, used.seconds, diff, repeat)


def examples(evidence: Evidence, room: int) -> list[str]:
    """Return the first failures and one other trial, in about `room` characters."""
    shown = [*list(evidence.failures.values())[: 1 + room // 5000], *list(evidence.passes.values())[:1]]
    return [clip(transcript, room // len(shown)) for transcript in shown]


def room_in(window: int) -> int:
    """Return how many characters of evidence to put in a message: about an eighth of the window."""
    return min(MAX_SHOWN, int(window * 0.4))


def render(entries: Sequence[dict[str, Any]], diff: str) -> str:
    """Return a trial's transcript and its changes as plain text."""
    blocks = []
    for position, entry in enumerate(entries):
        if position == 0 and entry["role"] == "system":  # the genome has it
            continue
        calls = entry.get("calls", [])
        if entry["role"] == "action":  # its arguments would repeat the reply
            parts = [calls[0]["name"], entry["content"]]
        else:
            parts = [entry["content"], *(f"{c['name']}({json.dumps(c['arguments'])})" for c in calls)]
        blocks.append(f"[{entry['role']}]\n" + "\n".join(clip(part, MAX_ENTRY) for part in parts if part))
    blocks.append(f"[changes]\n{clip(diff, MAX_DIFF) or 'none'}")
    return clip("\n\n".join(blocks), MAX_TRANSCRIPT)


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[...]\n{text[len(text) - limit // 2 :]}"


def _file_name(trial: TrialRow) -> str:
    return f"agent-{trial.agent}/{trial.outcome}-{trial.id}.md"


def _transcript(run: Run, trial: TrialRow) -> str:
    # `detail` stays out: it can name a hidden test.
    title = f"Agent {trial.agent} on {trial.task}: {attempt_of(trial, trial)}"
    return f"{title}\n\n{render(*run.transcript('trial', trial.id))}"


def _describe(state: RunState, parent: int, train: Sequence[TrialRow]) -> list[str]:
    """Return the latest edits, each as a line with its effect, and then its diagnosis and its diff."""
    scores, tokens = train_scores(train, "pass"), _means(train, lambda trial: trial.tokens)
    families = {task.name: task.family for task in state.open_tasks}
    described, ancestor = [], parent
    for edit in state.edits[::-1][:MAX_EDITS]:
        outcome = f"agent {edit.child}, {_effect(edit, scores, tokens)}"
        if edit.child is not None:
            effect = effect_of(edit.child, edit.parent, train, families, state.settings.objective)
            outcome += f": {effect['summary']}"
        if edit.child == ancestor:
            outcome, ancestor = f"{outcome}; this agent has it", edit.parent
        elif edit.rejection:
            outcome = f"rejected: {edit.rejection}"
        described.append(
            f"Edit of agent {edit.parent}: {edit.change} ({outcome})\n"
            f"Diagnosis: {edit.diagnosis or 'none given'}\n{clip(edit.diff, MAX_EDIT_DIFF)}"
        )
    return described


def _effect(edit: EditRow, scores: Scores, tokens: Scores) -> str:
    if not (gains := train_gains(edit, scores)):
        return "not yet compared with its parent"
    better, worse = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    before, after = map(sum, zip(*_pairs(edit, tokens), strict=True))
    return (
        f"passed more on {better} and less on {worse} of {len(gains)} shared train tasks, "
        f"on {after / (before or 1):.2f} times the tokens"
    )
