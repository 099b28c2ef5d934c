"""One agent's attempt at one task."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from ..agent.host.conversation import Conversation, Entry, Trajectory
from ..agent.host.episode import EpisodeConfig, EpisodeResult, GenomeFiles, run_agent
from ..agent.host.model_client import RetriesExhausted
from ..agent.host.project_notes import ROOT_NOTES, paragraphs, preferred
from ..agent.host.replay import Replay
from ..agent.host.runtime import Runtime
from ..agent.toolcalls import REJECTION
from ..agent.types import ToolCall
from ..utils.diffs import exact_patch, readable_diff
from ..utils.threads import on_a_core
from .change_filter import discarded, gradable_changes
from .environment import Environment, environment_for
from .grading import ExpectedResults, grade
from .task import Task
from .workspace import Changes, TooManyChanges

Outcome = Literal["pass", "fail", "unscored"]
LOOP_REPEATS = 3
RAN_OUT = ("out of budget", "overflowed", "hung")  # of steps or tokens, of the window, of time


@dataclass(frozen=True)
class TrialResult:
    """How a trial ended, and what the agent did in it."""

    outcome: Outcome
    score: float
    cause: str = ""  # the kind of failure, by which the editor's evidence is grouped
    detail: str = ""
    trajectory: Trajectory = field(default_factory=Trajectory)
    diff: str = ""
    patch: str = ""  # exactly what was graded, if that was asked for


def run_trial(
    runtime: Runtime,
    genome: GenomeFiles,
    task: Task,
    reference: ExpectedResults,
    retry_until: float = 0,
    with_patch: bool = False,
) -> TrialResult:
    """Run an agent on a task, and grade its changes.

    With `retry_until`, it starts afresh while the visible tests fail and it has cost less than that.
    """
    environment = environment_for(runtime.sandboxes, runtime.settings, task)
    task = environment.task
    trajectory = Trajectory()
    replay = runtime.replay(task.name)  # one for all attempts, so that each is a fresh draw
    try:
        while True:
            begun, tokens_before = len(trajectory.transcript), trajectory.tokens
            episode, changed = _attempt(runtime, genome, environment, trajectory, replay)
            spent = cost_of(trajectory.dollars, trajectory.tokens)
            is_free = trajectory.tokens == tokens_before  # so no number of attempts would reach the cost
            if spent >= retry_until or is_free or _passes_visible_tests(environment, changed):
                break
    except RetriesExhausted as outage:
        return TrialResult("unscored", 0, "outage", str(outage), trajectory)
    before = environment.originals(changed)
    diff = readable_diff(before, changed)
    if episode.ending not in ("finished", *RAN_OUT):
        return TrialResult("fail", 0, episode.ending, episode.detail, trajectory, diff)
    runtime.callbacks.on_status("grading")
    with on_a_core():
        passed, score, reason = grade(environment, reference, changed)
    patch = exact_patch(before, gradable_changes(task, changed)) if with_patch else ""
    if passed:
        return TrialResult("pass", score, "", reason, trajectory, diff, patch)
    if lost := discarded(task, changed):
        # An agent that updates the tests along with the code has not failed for that.
        is_harmless = _failed_only_hidden_tests(environment, changed, reason)
        cause, reason = "failed hidden tests" if is_harmless else "change discarded", f"{lost}, and {reason}"
    elif episode.ending in ("overflowed", "hung"):
        cause, reason = episode.ending, f"{episode.detail}, and {reason}"
    else:
        cause = _cause(task, episode, bool(gradable_changes(task, changed)), trajectory.transcript[begun:])
        if cause == "wrong fix" and _failed_only_hidden_tests(environment, changed, reason):
            cause = "failed hidden tests"
    return TrialResult("fail", score, cause, reason, trajectory, diff, patch)


def cost_of(dollars: float, tokens: int) -> float:
    """Return dollars, or tokens where the model is free."""
    return dollars or tokens


def project_notes(environment: Environment, window: int) -> list[str]:
    """Return the paragraphs that a task's AGENTS.md or CLAUDE.md adds to the system prompt."""
    project = environment.task.project
    names = [name for name in (ROOT_NOTES, preferred(project)) if name and name in project]
    files = environment.originals(dict.fromkeys(names)) if names else {}
    return paragraphs({name: files[name] for name in names}, window)


def _attempt(
    runtime: Runtime,
    genome: GenomeFiles,
    environment: Environment,
    trajectory: Trajectory,
    replay: Replay | None,
) -> tuple[EpisodeResult, Changes]:
    task = environment.task
    conversation = Conversation(runtime.task_model, task.limits(runtime.settings), runtime.callbacks, replay)
    conversation.notes = project_notes(environment, conversation.window)
    config = EpisodeConfig(genome, task.issue, task.visible_check())
    try:
        return environment.edit(lambda sandbox: run_agent(sandbox, conversation, config))
    except TooManyChanges as reason:
        return EpisodeResult("broke a limit", str(reason)), {}
    finally:
        trajectory.absorb(conversation.trajectory)


def _passes_visible_tests(environment: Environment, changed: Changes) -> bool:
    task = environment.task
    if not (check := task.visible_check()):
        return True  # nothing could tell one attempt from another
    return environment.check({**task.project, **gradable_changes(task, changed)}, check, ()).passed


def _failed_only_hidden_tests(environment: Environment, changed: Changes, reason: str) -> bool:
    """Tell whether a failed trial passes the visible tests. They are run only if `reason` cannot tell."""
    task = environment.task
    check, failed_file = task.visible_check(), reason.partition("::")[0]
    if not (task.hidden and check) or check.scored or failed_file in task.project.keys() - task.hidden.keys():
        return False
    with on_a_core():
        return _passes_visible_tests(environment, changed)


def _cause(task: Task, episode: EpisodeResult, edited: bool, transcript: list[Entry]) -> str:
    """Name the kind of failure, from how the episode ended and what the agent did."""
    replies = [entry for entry in transcript if entry["role"] == "assistant"]
    cut_off = ["cut_off" in reply for reply in replies]
    if any(cut_off) and (not edited or all(cut_off[-2:])):
        return "reply cut off"
    if replies and "problem" in replies[-1] and not cut_off[-1]:
        return "reply unusable"
    if not edited and any(_is_edit(task, call) for call in _failed_calls(transcript)):
        return "edit did not apply"
    if _has_looped(replies):
        return "looped"
    if episode.ending == "out of budget":
        return "out of budget"
    return "wrong fix" if edited else "never edited"


def _has_looped(replies: list[Entry]) -> bool:
    """Tell whether the model kept repeating a call or a code block, with nothing new between."""
    calls = [[call["name"], call["arguments"]] for reply in replies for call in reply.get("calls", [])]
    code = [reply["content"] for reply in replies if "```" in reply["content"]]
    seen: set[str] = set()
    repeats: Counter[str] = Counter()
    for step in map(json.dumps, calls or code):
        if step not in seen:
            seen.add(step)
            repeats.clear()
        repeats[step] += 1
        if repeats[step] >= LOOP_REPEATS:
            return True
    return False


def _failed_calls(transcript: list[Entry]) -> Iterator[ToolCall]:
    calls: dict[str, ToolCall] = {}
    for entry in transcript:
        calls |= {call["id"]: call for call in entry.get("calls", [])}
        is_error = entry["role"] in ("tool", "action") and entry["content"].startswith("Error")
        if is_error and (call := calls.get(entry.get("call_id", ""))):  # an action has no id
            yield call


def _is_edit(task: Task, call: ToolCall) -> bool:
    """Tell whether a call is a rejected code block, or carries lines of text, or a file's name and more."""
    arguments = call["arguments"].values() if isinstance(call["arguments"], dict) else ()
    texts = [value for value in arguments if isinstance(value, str)]
    names_a_file = not task.project.keys().isdisjoint(map(os.path.normpath, texts))
    carries_code = (names_a_file and len(texts) > 1) or any("\n" in text for text in texts)
    return carries_code or call["name"] == REJECTION
