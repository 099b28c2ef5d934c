"""The edit for capable models: the parent works on a checkout of itself, and may try its change."""

import re
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

from ...agent.host.conversation import Conversation
from ...agent.host.episode import EditMode, EpisodeConfig, GenomeFiles, run_agent
from ...agent.host.runtime import Runtime
from ...agent.types import Message
from ...eval import workspace
from ...eval.trial import run_trial
from ...utils.files import write_tree
from ...utils.git import commit, commit_text, git
from ..proposal import STABLE_PROMPT, EditRequest, Evidence, Notes, Proposal, one_line
from ..store.agents import GENOME_FILES
from ..store.archive import protected_files
from .evidence import clip, examples, render, room_in
from .screen import MAX_GENOME_BYTES, screen

MAX_TRIES, MAX_RESTORED = 2, 50
SCALE = 3  # an edit's steps, tokens and time, as a multiple of a trial's; its tries come on top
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


def drafts(runtime: Runtime, request: EditRequest, proposal: Proposal) -> Generator[None]:
    """Fill in the proposal and yield. Resumed with `proposal.rejection` set, it makes one repair."""
    usual = runtime.settings
    scaled = {name: SCALE * getattr(usual, name) for name in ("max_steps", "max_tokens", "trial_seconds")}
    limits = usual.model_copy(update=scaled)
    conversation = Conversation(runtime.editor_model, limits, runtime.callbacks)
    conversation.trajectory = proposal.trajectory
    files = protected_files() | {name: text.encode() for name, text in request.parent.items()}
    with runtime.sandboxes.folder() as folder:
        given = _check_out(folder, files, request)
        trier = _Trier(runtime, request, proposal)
        prompt = None if request.own_prompt else STABLE_PROMPT
        mode = EditMode(prompt, host_tools={"try_agent": trier.try_agent}, attached=GENOME_FILES)
        brief = EpisodeConfig(request.editor, _job(request, usual.objective, conversation.window), mode=mode)
        while True:
            with runtime.sandboxes.open(folder, limits) as sandbox:
                episode = run_agent(sandbox, conversation, brief)
            proposal.notes = _notes(episode.history, proposal.notes)
            proposal.rejection = _take_genome(folder, given, proposal)
            if proposal.genome == request.parent:
                stopped = f"the editor stopped before it changed anything: {episode.detail}"
                proposal.rejection = UNCHANGED if episode.ending == "finished" else stopped
                proposal.notes = replace(proposal.notes, change="")  # whatever it claims
            yield
            repair = REPAIR.format(reason=proposal.rejection)
            text = (
                repair
                if episode.history
                else f"{brief.text}\n\nAn earlier attempt is in the folder. {repair}"
            )
            brief = replace(brief, text=text, history=episode.history)


def _check_out(folder: Path, files: dict[str, bytes], request: EditRequest) -> dict[str, bytes]:
    """Its `.git` is a throwaway for the editor's own use. The host never runs git there again."""
    pages = _pages(request.evidence)
    given = files | {f"evidence/{name}": text.encode(errors="replace") for name, text in pages.items()}
    write_tree(folder, given)
    git(folder, "init", "--quiet", "--template=", "--initial-branch=agent")
    commit(folder, commit_text("agent", "The parent agent\n", given))
    git(folder, "read-tree", "agent")
    return given


def _take_genome(folder: Path, given: dict[str, bytes], proposal: Proposal) -> str:
    """Only the two genome files ever leave the checkout, which is how all else is restored."""
    try:
        changed = workspace.changes(folder, given)
    except workspace.TooManyChanges as reason:
        return f"the editor {reason}"
    proposal.restored = [name for name in changed if name not in GENOME_FILES][:MAX_RESTORED]
    contents = {name: changed.get(name, given[name]) for name in GENOME_FILES}
    proposal.genome = {name: _decode(content or b"") for name, content in contents.items()}
    lost = [name for name, content in contents.items() if content is None]
    return f"{lost[0]} is missing, is a link, or is far too large" if lost else ""


def _decode(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")


def _job(request: EditRequest, objective: str, window: int) -> str:
    """Every editor would begin by reading what is shown here, and a weak one would guess at it instead."""
    evidence = request.evidence
    code = [f"{name}:\n````python\n{text}````" for name, text in request.parent.items()]
    shown = [evidence.overview, *examples(evidence, room_in(window) // 2)]
    if sum(map(len, code)) <= window:  # characters against tokens, so about a quarter of it
        shown = code + shown
    recent = "".join(f"- {clip(edit.partition(chr(10))[0], 300)}\n" for edit in evidence.earlier_edits[:6])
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
    said = next((m["content"] for m in reversed(history) if m["role"] == "assistant" and m["content"]), "")
    found = {
        label.lower(): one_line(text)
        for label, text in re.findall(r"(?im)^\W*(diagnosis|change|expectation)[*_ ]*:[*_ ]*(.+)$", said)
    }
    return replace(earlier, **({"change": earlier.change or one_line(said)} | found))


class _Trier:
    def __init__(self, runtime: Runtime, request: EditRequest, proposal: Proposal) -> None:
        self.runtime, self.request, self.proposal, self.tries = runtime, request, proposal, 0

    def try_agent(self, task: str, *, attached: GenomeFiles) -> str:
        """Check your changed agent, and run it on the named task. It can be used twice."""
        if problem := screen(self.runtime, self.request, attached, self.proposal.trajectory):
            return f"It would be rejected: {problem}"
        chosen = next((known for known in self.request.tasks if known.name == task), None)
        if not chosen or self.tries >= MAX_TRIES:
            names = ", ".join(known.name for known in self.request.tasks)
            return "It passes the checks. " + ("No tries are left." if chosen else f"Tasks to try: {names}")
        self.tries += 1
        attempt = run_trial(self.runtime, attached, chosen, self.request.keys[chosen.name])
        self.proposal.trajectory.absorb(replace(attempt.trajectory, steps=0, transcript=[]))
        return (
            f"{attempt.outcome} {attempt.cause}\n\n{clip(render(attempt.trajectory.transcript, 1500), 8000)}"
        )
