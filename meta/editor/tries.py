"""The agentic editor's tools for trying its change on train tasks, beside the parent."""

import re
from dataclasses import replace

from ...agent.host.conversation import Conversation
from ...agent.host.episode import GenomeFiles
from ...agent.host.runtime import Runtime
from ...eval.trial import run_trial
from ...utils.formatting import first_few
from ..proposal import Attempt, EditRequest
from .evidence import attempt_of, clip, render, room_in
from .screen import screen

MAX_TRIALS = 20  # in one edit, with any of the parent's that a comparison needs
USUAL_TASKS = 4


class Tries:
    """Runs one edit's trials. They are part of its cost, and no result of theirs reaches the search."""

    def __init__(self, runtime: Runtime, conversation: Conversation, request: EditRequest) -> None:
        self._runtime, self._conversation, self._request = runtime, conversation, request
        self._tasks = {task.name: task for task in request.tasks}
        self._parent = {name: own for name, own in request.evidence.attempts.items() if name in self._tasks}
        self._transcripts: list[str] = []
        self._room = room_in(conversation.window)

    def try_agent(self, task: str = "", *, attached: GenomeFiles) -> str:
        """Check your changed agent, run it on train tasks, and compare it with the parent.

        `task` is one name, or several with commas between. By default it is the parent's worst few.
        A request that the parent also made gets the same reply, so a difference comes from your change.
        """
        rejection, usage = screen(self._runtime, self._request, attached)
        self._conversation.trajectory.absorb(usage)
        if rejection:
            return f"It would be rejected: {rejection}"
        names = self._named(task) or list(dict.fromkeys([*self._parent, *self._tasks]))[:USUAL_TASKS]
        if not self._tasks.keys() >= {*names}:
            return f"It passes the checks. Tasks to try: {first_few(list(self._tasks), 60)}"
        pairs: dict[str, tuple[Attempt, Attempt]] = {}
        blocks = []
        for name in names:
            if self._left < 1 + (name not in self._parent):
                blocks.append(f"{name}: not run, for lack of trials.")
                continue
            if name not in self._parent:
                self._parent[name] = self._run(self._request.parent, name, "The parent")
            pairs[name] = self._parent[name], self._run(attached, name, "Your version")
            diff_room = self._room // (2 * len(names))
            blocks.append(_compared(name, *pairs[name], len(self._transcripts), diff_room))
        totals = [_total(side) for side in zip(*pairs.values(), strict=True)]
        summary = f"Your version {totals[1]}. The parent {totals[0]}." if pairs else "It passes the checks."
        return "\n\n".join([f"{summary} Trials left: {self._left}.", *blocks])

    def read_try(self, number: int, page: int = 1, *, attached: GenomeFiles) -> str:
        """Show the transcript of a trial that `try_agent` ran, by its number."""
        if not 1 <= number <= len(self._transcripts):
            return f"Error: there is no try {number}. {len(self._transcripts)} have been run."
        text, end = self._transcripts[number - 1], max(page, 1) * self._room
        return text[end - self._room : end] + (f"\n[more on page {page + 1}]" if end < len(text) else "")

    @property
    def _left(self) -> int:
        return MAX_TRIALS - len(self._transcripts)

    def _named(self, given: object) -> list[str]:
        """Return the names in a model's argument, which may be a list whatever the schema says."""
        text = ",".join(map(str, given)) if isinstance(given, list) else str(given or "")
        names = [text] if text in self._tasks else re.split(r"[,\n]", text)
        return list(dict.fromkeys(filter(None, map(str.strip, names))))

    def _run(self, genome: GenomeFiles, name: str, who: str) -> Attempt:
        conversation = self._conversation
        trial = run_trial(self._runtime, genome, self._tasks[name], self._request.keys[name])
        used, limits = trial.trajectory, conversation.limits
        conversation.trajectory.absorb(replace(used, steps=0, replayed_steps=0, transcript=[]))
        # They count in the edit's cost, but must not use up the editor's own tokens.
        conversation.limits = limits.model_copy(update={"max_tokens": limits.max_tokens + used.tokens})
        attempt = attempt_of(trial, used, trial.diff)
        self._transcripts.append(f"{who} on {name}: {attempt}\n\n{render(used.transcript, trial.diff)}")
        return attempt


def _total(attempts: tuple[Attempt, ...]) -> str:
    passes = sum(attempt.outcome == "pass" for attempt in attempts)
    tokens, seconds = sum(a.tokens for a in attempts), sum(a.seconds for a in attempts)
    return f"passed {passes} of {len(attempts)}, on {tokens:,} tokens in {seconds:.0f} s"


def _compared(name: str, parent: Attempt, child: Attempt, number: int, room: int) -> str:
    lines = [f"## {name} (try {number})", f"Yours: {child}", f"Parent: {parent}"]
    diffs = (
        {"Both": child.diff} if child.diff == parent.diff else {"Yours": child.diff, "Parent": parent.diff}
    )
    lines += [f"{who} changed:\n{clip(diff, room).rstrip() or 'nothing'}" for who, diff in diffs.items()]
    return "\n".join(lines)
