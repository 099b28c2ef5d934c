"""The edit for capable models: the parent works on a checkout of itself, and may try its change."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ...agent.host.conversation import Conversation
from ...agent.host.episode import EditMode, EpisodeConfig, run_agent
from ...agent.host.runtime import Runtime
from ...agent.models.base import PLAIN_REPLY_TOKENS
from ...agent.types import Message
from ...config import Limits
from ...eval import workspace
from ...utils.files import write_tree
from ...utils.git import commit, commit_text, git
from ..proposal import STABLE_PROMPT, EditRequest, Notes, Proposal, one_line
from ..store.agents import GENOME_FILES
from ..store.archive import protected_files
from .brief import brief, reading
from .tries import Tries

MAX_RESTORED = 50
SCALE = 4  # an edit's steps, tokens and time, as a multiple of a trial's
REPAIR = "That cannot be used: {reason}\nMend it by calling a tool, and then give the three lines again."
UNCHANGED = "context.py and tools.py are as they were, since only a tool call changes a file"


def agentic_limits(usual: Limits) -> Limits:
    """Return an edit's limits. Tight limits on trials do not make them tighter than the defaults would."""
    scaled = ("max_steps", "max_tokens", "trial_seconds")
    limits = {name: SCALE * max(getattr(usual, name), getattr(Limits(), name)) for name in scaled}
    if usual.max_reply_tokens:
        limits["max_reply_tokens"] = max(usual.max_reply_tokens, PLAIN_REPLY_TOKENS)
    return usual.model_copy(update=limits)


class AgenticEditor:
    """Runs an agent, with its own tools, on a checkout of the parent in `folder`."""

    def __init__(self, runtime: Runtime, conversation: Conversation, folder: Path) -> None:
        self._runtime, self._conversation, self._folder = runtime, conversation, folder
        self._history: Sequence[Message] = []

    def propose(self, request: EditRequest) -> Proposal:
        self._request = request
        self._given = _check_out(self._folder, request)
        self._tries = Tries(self._runtime, self._conversation, request)
        self._job = brief(request, self._runtime, self._conversation)
        self._last = self._run(self._job, request.proposal(request.parent, Notes()))
        return self._last

    def repair(self, reason: str) -> Proposal:
        text = REPAIR.format(reason=reason)
        if not self._history:  # the first episode ended abruptly
            text = f"{self._job}\n\nAn earlier attempt is in the folder. {text}"
        return self._run(text, self._last)

    def _run(self, text: str, earlier: Proposal) -> Proposal:
        """Run one episode in the checkout, and return what it leaves there."""
        prompt = None if self._request.own_prompt else STABLE_PROMPT
        tools: dict[str, Callable[..., str]] = {
            "try_agent": self._tries.try_agent,
            "read_try": self._tries.read_try,
        }
        mode = EditMode(prompt, host_tools=tools, attached=GENOME_FILES)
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
    texts = request.parent | reading(request)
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


def _notes(history: Sequence[Message], earlier: Notes) -> Notes:
    """Parse the three closing lines of the editor's last reply. A missing one keeps its earlier value."""
    said = next((m["content"] for m in reversed(history) if m["role"] == "assistant" and m["content"]), "")
    found = {
        label.lower(): one_line(text)
        for label, text in re.findall(r"(?im)^\W*(diagnosis|change|expectation)[*_ ]*:[*_ ]*(.+)$", said)
    }
    return replace(earlier, **({"change": earlier.change or one_line(said)} | found))
