"""What a turn's sandboxes may do only with the user's consent, and asking for it."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from ..host.callbacks import AgentCallbacks, Consent, Question
from ..host.episode import Interaction
from ..sandbox.file_requests import FileRequest, FileRules
from ..sandbox.manager import Sandbox
from ..types import ToolCall
from .private_files import source_of
from .recording import Recording
from .repository import ReadableFiles, is_always_public
from .snapshots import Snapshots
from .turn import TurnResult
from .user_folder import UserFolder

_GIT_OBJECT = re.compile(r"""\bgit\b[^;&|\n]*?\b(?:show|cat-file)\b[^;&|\n:]*:["']?(?:\./)?([^;&|\n<>"']+)""")
APPROVED_BY_YES: frozenset[Question] = frozenset({"command", "irreversible change"})  # never a private file


class Permissions:
    """Decides what one turn may do, and notes each refusal in its result.

    `approved` holds the kinds of question that the session no longer asks.
    """

    def __init__(
        self, folder: UserFolder, snapshots: Snapshots, callbacks: AgentCallbacks, approved: set[Question]
    ) -> None:
        self._snapshots, self._private, self._secrets = snapshots, folder.private, folder.secrets
        self._folder, self._callbacks, self._approved = folder, callbacks, approved
        self.calls_with_commands: set[str] = set()  # the ids of the tool calls that started a program
        self.turn = TurnResult()
        self._prefix = f"{snapshots.folder}/"
        self._original_names: dict[str, str] = {}  # of private files that the turn has moved
        self.recording: Recording | None = None
        self.sandboxes: list[Sandbox] = []  # the open ones, to pause at a question
        self.interaction: Interaction | None = None
        self._refused_call: ToolCall | None = None

    def file_rules(self, for_check: bool = False) -> FileRules:
        """Return what a sandbox must ask about. The user's own check reads private files freely."""
        assert self.recording
        uncopied = [name for name, version in self._snapshots.files.items() if not version.copied]
        return FileRules(
            journal=self.recording.journal,
            private=None
            if for_check
            else [os.path.normpath(self._prefix + name) for name in self._private.names],
            uncopied=[self._prefix + name for name in uncopied if self._snapshots.files[name].is_file],
            decide=self._decide,
            root=self._folder.root,
        )

    def may_run(self, command: str) -> bool:
        # `git show HEAD:.env` gives a tracked file's content without opening the file.
        shown = [name for rest in _GIT_OBJECT.findall(command) for name in (rest.strip(), *rest.split()[:1])]
        # Git takes such a name from the repository's top, unless it starts with a dot.
        starts = (self._folder.root, self._folder.path)
        shown = [os.path.relpath(start / name, self._prefix) for name in shown for start in starts]
        allowed = all(map(self.may_read, shown)) and self._ask("command", command) != "no"
        if not allowed:
            self.turn.refused.append(command)
        elif self.interaction and self.interaction.current_call:
            self.calls_with_commands.add(self.interaction.current_call["id"])
        return allowed

    def may_read(self, name: str, ask: bool = True) -> bool:
        """Return whether the model may see a file. A private one takes the user's consent."""
        private = self._private
        if name not in private.names:
            return True
        if ask and name not in private.declined:
            answer = self._ask("private file", name)
            if answer != "no":
                self.share(name, always=answer == "always")
                return True
            private.declined.add(name)
        if name not in self.turn.withheld:
            self.turn.withheld.append(name)
        return False

    def share(self, name: str, always: bool = False) -> None:
        """Let the model see a file, if it is private, with its values unmasked."""
        if name in self._private.names:
            self._private.share(name, always)
            self._secrets.share(self._folder.readable(self._snapshots), name)

    def _decide(self, request: FileRequest) -> bool:
        """Return whether a file operation that the sandbox's monitor has held up may go on."""
        name = self._name(request.path)
        match request.op:
            case "read":
                return self._tool_may_read(source_of(name))
            case "new":
                return not self._is_private_now(name)
            case "overwrite":  # the new content would have been made from the placeholder
                is_blocked = name in self.turn.withheld
                if is_blocked:
                    self.turn.refused.append(f"change {name}")
                return not is_blocked
            case "moved":
                self._original_names[request.path] = self._name(request.source)
                self._private.pin([request.path.removeprefix(self._prefix)])
                return True
            case "copy":
                self._callbacks.on_status(f"copying {name}, so that it can be undone")
                return self._snapshots.large_files.copy(request.path) or self._may_destroy(name)

    def _is_private_now(self, name: str) -> bool:
        is_sibling = name.startswith("../")

        def look() -> ReadableFiles:
            assert self.recording
            (self._folder.siblings if is_sibling else self.recording).scan()
            return self._folder.readable(self._snapshots)

        if not (is_sibling and is_always_public(name)):
            self._private.notice_new(name, look)
        if name in self._private.names:
            self._secrets.learn(self._folder.readable(self._snapshots), [name])
        return name in self._private.names

    def _tool_may_read(self, name: str) -> bool:
        call = self.interaction.current_call if self.interaction else None
        if call is None:  # a hook may read every source file, and the model has asked for none of them
            return False
        # One refusal answers for the whole call, which may be a search through every file.
        allowed = self.may_read(name, ask=call is not self._refused_call)
        if not allowed:
            self._refused_call = call
        return allowed

    def _may_destroy(self, name: str) -> bool:
        allowed = self._ask("irreversible change", name) != "no"
        if allowed:
            self._callbacks.on_notice(
                f"There is no room for a copy of {name}, so this change cannot be undone."
            )
        else:
            self.turn.refused.append(f"change {name}")
        return allowed

    def _name(self, path: str) -> str:
        return self._original_names.get(path) or os.path.relpath(path, self._prefix)

    def _ask(self, question: Question, subject: str) -> Consent:
        if question in self._approved:
            return "yes"
        text = _describe(question, subject)
        if not self._callbacks.can_ask:
            if question in APPROVED_BY_YES:
                self._callbacks.on_notice(
                    f"Refused, since there is no terminal to ask in and no --yes: {text}"
                )
            return "no"
        with self._users_time():
            answer = self._callbacks.ask(question, text)
        if question == "command" and answer == "always":
            self._approved.add(question)
        return answer

    @contextmanager
    def _users_time(self) -> Iterator[None]:
        """Pause the sandboxes, and attribute every change in the block to the user."""
        with ExitStack() as stack:
            for sandbox in self.sandboxes:
                stack.enter_context(sandbox.paused())
            if self.recording:
                stack.enter_context(self.recording.users_time())
            yield


def _describe(question: Question, subject: str) -> str:
    match question:
        case "command":
            return "\n".join(f"$ {line}" for line in subject.split("\n"))
        case "private file":
            return f"The agent wants to read {subject}, which git ignores or which may hold keys."
        case "irreversible change":
            return f"The agent wants to change {subject}. No copy can be made, so that could not be undone."
