"""Running one turn: the agent in its sandbox, then the user's check, with every change recorded for undo."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...config import Limits
from ...errors import UserError
from ...utils.interrupts import interruptible_once
from ..host.callbacks import AgentCallbacks, Question
from ..host.check_runner import check_in
from ..host.episode import EpisodeConfig, GenomeFiles, Interaction, run_agent
from ..host.model_client import CostLimitExceeded, ModelClient, RetriesExhausted
from ..host.project_notes import paragraphs
from ..sandbox.manager import Access, Sandbox, SandboxManager
from ..types import Check, Report
from . import attachments, completion, git_guard, lacking, undo, watchdog
from .context_window import BYTES_PER_TOKEN, FittedConversation, fit
from .history import Chat, TurnRecord
from .permissions import Permissions
from .recording import Recording, finish_turn
from .snapshots import Snapshots
from .turn import TurnResult
from .user_folder import UserFolder

CHECK_SECONDS = 900
MAX_HISTORY = 2**21  # bytes
MAX_READ_ONLY = 200  # nested repositories that are mounted read-only; the guard covers all
READ_ONLY = "[Answer without changing anything. The files are read-only for this message.]"
IN_A_SUBFOLDER = (
    "You work in {}/ of a git repository. You can read the rest of it, from {}, but not change it."
)


class TurnRunner:
    """Runs a single turn. The caller holds the folder's snapshots throughout."""

    def __init__(
        self,
        folder: UserFolder,
        snapshots: Snapshots,
        sandboxes: SandboxManager,
        access: Access,
        limits: Limits,
        callbacks: AgentCallbacks,
        approved: set[Question],
        check: str,
        read_only: bool,
    ) -> None:
        self._folder, self._snapshots, self._secrets = folder, snapshots, folder.secrets
        self._sandboxes, self._access = sandboxes, access
        self._limits, self._callbacks = limits, callbacks
        self._read_only = read_only
        self._check = Check(check, timeout=CHECK_SECONDS) if check and not read_only else None
        if read_only:  # it cannot mend anything, so it is not sent back
            self._limits = limits.model_copy(update={"max_rounds": 0})
        self._permissions = Permissions(folder, snapshots, callbacks, approved)
        self.turn = self._permissions.turn
        self._interaction = Interaction(self._permissions.may_run, self._run_check)
        self._permissions.interaction = self._interaction

    def run(self, client: ModelClient, genome: GenomeFiles, chat: Chat, text: str) -> TurnResult:
        """Answer the user's text, and add the exchange to the chat."""
        self._folder.find_secrets(self._snapshots)
        self._share_repository()
        conversation, config = self._prepare(client, genome, chat, text)
        with self._guarded_turn(chat, text, config) as recording:
            self._run_agent(conversation, config)
            if self._check:  # it runs the agent's code, so it is part of the turn
                self._revert_guarded(recording)
                self._callbacks.on_status("running the check")
                self.turn.check = self._run_check()
        self._summarise(recording.step, text, conversation)
        return self.turn

    def _share_repository(self) -> None:
        """Make the rest of the repository readable, and git's folders, which a worktree has elsewhere."""
        folder, root = self._folder.path, self._folder.root
        own, common = (home.resolve() for home in git_guard.git_homes(root / ".git"))
        places = [root, own, common] if (own / "HEAD").is_file() and (common / "objects").is_dir() else [root]
        outside = (place for place in places if not place.is_relative_to(folder))
        self._access = replace(self._access, readable=(*self._access.readable, *outside))

    def _prepare(
        self, client: ModelClient, genome: GenomeFiles, chat: Chat, text: str
    ) -> tuple[FittedConversation, EpisodeConfig]:
        """Build the request, with its attachments and the history that fits."""
        conversation = FittedConversation(client, self._limits, self._callbacks, self._secrets, text)
        conversation.withheld = self.turn.withheld
        folder, root, room = self._folder.path, self._folder.root, conversation.window
        parts = [chat.news + text, *[READ_ONLY] * self._read_only]
        for mention, name in attachments.mentioned(folder, root, text, self._callbacks.on_notice).items():
            content = attachments.read_start(folder / name, room)
            self._permissions.share(name)
            parts.append(f"{mention}:\n```\n{content.rstrip()}\n```")
        if root != folder:
            conversation.notes.append(
                IN_A_SUBFOLDER.format(folder.relative_to(root), os.path.relpath(root, folder))
            )
        notes = attachments.project_notes(folder, root, self._callbacks.on_notice)
        files = {name: (folder / name).read_bytes() for name in notes if self._permissions.may_read(name)}
        conversation.notes += paragraphs(files, room)
        if chat.messages:
            chat.messages = fit(chat.messages, min(MAX_HISTORY, 4 * room * BYTES_PER_TOKEN))
        request = self._secrets.hide("\n\n".join(parts))
        config = EpisodeConfig(genome, request, self._check, self._interaction, history=list(chat.messages))
        return conversation, config

    @contextmanager
    def _guarded_turn(self, chat: Chat, text: str, config: EpisodeConfig) -> Iterator[Recording]:
        """Record the block as a turn, and revert its changes to guarded files, however it ends.

        Ctrl-C ends the block, and is not raised.
        """
        snapshots, turn, hide = self._snapshots, self.turn, self._secrets.hide
        rules = self._protect_git()
        with (
            self._sandboxes.folder() as liveness_marker,
            watchdog.watching(snapshots, liveness_marker),
            interruptible_once() as hold_signals,
        ):
            recording = Recording(snapshots, hide(text), rules, self._sandboxes.monitors_files)
            self._permissions.recording = recording
            check = self._check.command if self._check else ""
            try:
                chat.turns.append(
                    TurnRecord(
                        step=recording.step, text=hide(text), check=hide(check), read_only=self._read_only
                    )
                )
                chat.save(self._folder.store, self._folder.env)
                yield recording
                hold_signals()
            except KeyboardInterrupt:
                turn.ending = "interrupted"
            finally:
                hold_signals()
                said = self._interaction.messages or [{"role": "user", "content": config.text}]
                chat.add(hide(said), turn.ending)
                restored, turn.changed_by_others = finish_turn(snapshots)
                turn.restored = list(dict.fromkeys(self._folder.recovered + turn.restored + restored))
                self._folder.recovered.clear()
                self._folder.private.keep_after_turn(
                    self._folder.readable(snapshots), snapshots.changes(recording.step)
                )
                self._save(chat)

    def _revert_guarded(self, recording: Recording) -> None:
        with interruptible_once() as hold_signals:
            hold_signals()
            self.turn.restored += git_guard.enforce(self._snapshots, recording.step, recording.rules)

    def _save(self, chat: Chat) -> None:
        try:
            chat.save(self._folder.store, self._folder.env)
        except OSError as error:  # the turn's result still has to be shown
            self._callbacks.on_notice(
                f"The conversation was not saved: {error.strerror}. Free some disk space."
            )

    def _protect_git(self) -> git_guard.GuardRules:
        """Ask for git's files to be mounted read-only, and return the rules for the guard."""
        files = self._snapshots.files
        git = git_guard.GitFolders(files)
        guarded = git_guard.guarded_paths(self._snapshots, git)
        if self._read_only:
            self._access = replace(self._access, read_only=(str(self._folder.path),))
            return git_guard.GuardRules(guarded, git_is_read_only=True)
        names = [*sorted(git.named, key=len)[:MAX_READ_ONLY], *guarded]
        names = [name for name in names if name in files and (files[name].is_file or files[name].is_folder)]
        self._access = replace(self._access, read_only=tuple(str(self._folder.path / name) for name in names))
        return git_guard.GuardRules(guarded, self._sandboxes.backend == "bubblewrap" and ".git" in names)

    def _run_agent(self, conversation: FittedConversation, config: EpisodeConfig) -> None:
        turn = self.turn
        try:
            with self._sandbox(self._access, for_check=False) as sandbox:
                episode = run_agent(sandbox, conversation, config)
        except CostLimitExceeded:
            turn.ending = "out of money"
            cap = conversation.client.limiter.cap
            turn.detail = f"the next call could pass the cap of ${cap:g}. Raise --max-cost"
        except (RetriesExhausted, UserError) as error:
            turn.ending, turn.detail = "failed", str(error)
        else:
            turn.ending, turn.detail = episode.ending, self._secrets.hide(episode.detail)
            if episode.history:
                self._interaction.messages = list(episode.history[len(config.history) :])

    def _run_check(self) -> Report:
        assert self._check
        # The agent may have moved a deeper path, or put a link in its way.
        top_level = [
            path for path in self._access.read_only if path.rpartition("/")[0] == str(self._folder.path)
        ]
        with self._sandbox(replace(self._access, read_only=tuple(top_level)), for_check=True) as sandbox:
            report = check_in(sandbox, self._check)
        return replace(report, output=self._secrets.hide(report.output))

    @contextmanager
    def _sandbox(self, access: Access, for_check: bool) -> Iterator[Sandbox]:
        rules = self._permissions.file_rules(for_check)
        with self._sandboxes.open(self._folder.path, self._limits, access, rules) as sandbox:
            self._permissions.sandboxes.append(sandbox)
            try:
                yield sandbox
            finally:
                self._permissions.sandboxes.remove(sandbox)

    def _summarise(self, step: int, text: str, conversation: FittedConversation) -> None:
        turn, hide = self.turn, self._secrets.hide
        changes = undo.visible(undo.own_changes(self._snapshots, step)[0])
        turn.changed = {name: undo.kind(change) for name, change in changes.items()}
        turn.diff = hide(undo.diff(self._snapshots, changes))
        turn.steps, turn.tokens = conversation.trajectory.steps, conversation.trajectory.tokens
        replies = [message for message in self._interaction.messages if message["role"] == "assistant"]
        turn.reply = replies[-1]["content"] if replies else ""
        if not (turn.check and turn.check.passed):
            ran = self._permissions.calls_with_commands
            outputs = [m["content"] for m in self._interaction.messages if m.get("call_id") in ran]
            outputs += [turn.check.output] if turn.check else []
            turn.lacking = hide(lacking.in_output("\n".join(outputs), self._access, self._snapshots.files))
        if turn.ending == "finished":
            actions = self._interaction.actions
            shortfall = completion.shortfall(
                turn, text, conversation, actions, self._snapshots, self._read_only
            )
            turn.ending, turn.detail = shortfall or ("finished", "")
        turn.reply, turn.detail = hide(turn.reply), hide(turn.detail)
