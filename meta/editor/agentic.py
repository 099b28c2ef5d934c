"""The edit for capable models: the parent works on a checkout of itself, and may try its change."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...agent.host.conversation import Conversation
from ...agent.host.episode import EditMode, EpisodeConfig, GenomeFiles, run_agent
from ...agent.host.runtime import Runtime
from ...agent.types import Message
from ...config import Limits
from ...eval import workspace
from ...eval.trial import run_trial
from ...utils.files import write_tree
from ...utils.git import commit, commit_text, git
from ..proposal import STABLE_PROMPT, EditRequest, Evidence, Notes, Proposal, one_line, with_hint
from ..store.agents import GENOME_FILES
from ..store.archive import protected_files
from .evidence import clip, examples, render, room_in
from .screen import MAX_GENOME_BYTES, screen

MAX_TRIES = 2
MAX_RESTORED = 50
SCALE = 3  # an edit's steps, tokens and time, as a multiple of a trial's
JOB = """Improve the coding agent in this folder, so that it {aim}.

Only context.py (its prompt and hooks) and tools.py (its tools) can be changed; any other change is undone.
Together they must stay under {size:,} bytes. agent/loop.py shows how the hooks are called, and agent/kit.py
what they may import.

{shown}

Transcripts in full, and earlier edits, are in evidence/: {pages}.
{earlier}
The tasks' own files are not here, but `try_agent` can run your version on one, such as {task}.
Once a file has changed, and not before, end with three lines:
Diagnosis: the shared cause that you found
Change: what you changed
Expectation: what should now happen

Now make one small change to context.py or tools.py, by calling a tool."""
REPAIR = "That cannot be used: {reason}\nMend it by calling a tool, and then give the three lines again."
UNCHANGED = "context.py and tools.py are as they were, since only a tool call changes a file"
AIMS = {
    "pass": "solves more tasks",
    "cost": "solves as many tasks on fewer tokens",
    "utility": "solves more tasks, on fewer tokens and in less time",
}


def agentic_limits(usual: Limits) -> Limits:
    scaled = {name: SCALE * getattr(usual, name) for name in ("max_steps", "max_tokens", "trial_seconds")}
    return usual.model_copy(update=scaled)


class AgenticEditor:
    """Runs an agent, with its own tools, on a checkout of the parent in `folder`."""

    def __init__(self, runtime: Runtime, conversation: Conversation, folder: Path) -> None:
        self._runtime, self._conversation, self._folder = runtime, conversation, folder
        self._history: Sequence[Message] = []
        self._tries = 0

    def propose(self, request: EditRequest) -> Proposal:
        self._request = request
        self._given = _check_out(self._folder, request)
        settings = self._runtime.settings
        self._job = with_hint(_job(request, request.objective, self._conversation.window), settings.hint)
        self._last = self._run(self._job, request.proposal(request.parent, Notes()))
        return self._last

    def repair(self, reason: str) -> Proposal:
        text = REPAIR.format(reason=reason)
        if not self._history:  # the first episode ended abruptly
            text = f"{self._job}\n\nAn earlier attempt is in the folder. {text}"
        return self._run(text, self._last)

    def try_agent(self, task: str, *, attached: GenomeFiles) -> str:
        """Check your changed agent, and run it on the named task. It can be used twice."""
        rejection, usage = screen(self._runtime, self._request, attached)
        self._conversation.trajectory.absorb(usage)
        if rejection:
            return f"It would be rejected: {rejection}"
        tasks = {known.name: known for known in self._request.tasks}
        if task not in tasks:
            return f"It passes the checks. Tasks to try: {', '.join(tasks)}"
        if self._tries >= MAX_TRIES:
            return "It passes the checks. No tries are left."
        self._tries += 1
        trial = run_trial(self._runtime, attached, tasks[task], self._request.keys[task])
        self._conversation.trajectory.absorb(replace(trial.trajectory, steps=0, transcript=[]))
        return f"{trial.outcome} {trial.cause}\n\n{clip(render(trial.trajectory.transcript, 1500), 8000)}"

    def _run(self, text: str, earlier: Proposal) -> Proposal:
        """Run one episode in the checkout, and return what it leaves there."""
        prompt = None if self._request.own_prompt else STABLE_PROMPT
        mode = EditMode(prompt, host_tools={"try_agent": self.try_agent}, attached=GENOME_FILES)
        config = EpisodeConfig(self._request.editor, text, history=self._history, mode=mode)
        with self._runtime.sandboxes.open(self._folder, self._conversation.limits) as sandbox:
            episode = run_agent(sandbox, self._conversation, config)
        self._history = episode.history
        notes = _notes(episode.history, earlier.notes)
        proposal = replace(_read_checkout(self._folder, self._given, earlier), notes=notes)
        if proposal.genome != self._request.parent:
            return proposal
        stopped = f"the editor stopped before it changed anything: {episode.detail}"
        reason = UNCHANGED if episode.ending == "finished" else stopped
        # Whatever change it claims, it made none.
        return replace(proposal, notes=replace(notes, change=""), rejection=proposal.rejection or reason)


def _check_out(folder: Path, request: EditRequest) -> dict[str, bytes]:
    """Write the editor's files, and return them. The host must never again run git in this folder."""
    pages = {f"evidence/{name}": text for name, text in _pages(request.evidence).items()}
    texts = request.parent | pages
    given = protected_files() | {name: text.encode(errors="replace") for name, text in texts.items()}
    write_tree(folder, given)
    git(folder, "init", "--quiet", "--template=", "--initial-branch=agent")
    commit(folder, commit_text("agent", "The parent agent\n", given))
    git(folder, "read-tree", "agent")
    return given


def _read_checkout(folder: Path, given: dict[str, bytes], earlier: Proposal) -> Proposal:
    """Return `earlier` with the checkout's genome. No other file leaves the checkout."""
    try:
        changed = workspace.changes(folder, given)
    except workspace.TooManyChanges as reason:
        return replace(earlier, rejection=f"the editor {reason}")
    contents = {name: changed.get(name, given[name]) for name in GENOME_FILES}
    lost = [name for name, content in contents.items() if content is None]
    return replace(
        earlier,
        genome={name: _decode(content or b"") for name, content in contents.items()},
        restored=[name for name in changed if name not in GENOME_FILES][:MAX_RESTORED],
        rejection=f"{lost[0]} is missing, is a link, or is far too large" if lost else "",
    )


def _decode(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def _job(request: EditRequest, objective: str, window: int) -> str:
    """Return the editor's task. It quotes the genome and a failure, which a weak editor would not look up."""
    evidence = request.evidence
    code = [f"{name}:\n````python\n{text}````" for name, text in request.parent.items()]
    shown = [evidence.overview, *examples(evidence, room_in(window) // 2)]
    if sum(map(len, code)) <= window:  # characters against tokens, so about a quarter of it
        shown = code + shown
    titles = [edit.partition("\n")[0] for edit in evidence.earlier_edits[:6]]
    recent = "".join(f"- {clip(title, 300)}\n" for title in titles)
    return JOB.format(
        aim=AIMS[objective],
        size=MAX_GENOME_BYTES,
        shown="\n\n".join(shown),
        pages=", ".join(_pages(evidence)),
        earlier=f"Do not repeat these:\n{recent}" if recent else "",
        task=request.tasks[0].name,
    )


def _pages(evidence: Evidence) -> dict[str, str]:
    return {**evidence.failures, **evidence.passes, "earlier-edits.md": "\n\n".join(evidence.earlier_edits)}


def _notes(history: Sequence[Message], earlier: Notes) -> Notes:
    """Parse the three closing lines of the editor's last reply. A missing one keeps its earlier value."""
    said = next((m["content"] for m in reversed(history) if m["role"] == "assistant" and m["content"]), "")
    found = {
        label.lower(): one_line(text)
        for label, text in re.findall(r"(?im)^\W*(diagnosis|change|expectation)[*_ ]*:[*_ ]*(.+)$", said)
    }
    return replace(earlier, **({"change": earlier.change or one_line(said)} | found))
