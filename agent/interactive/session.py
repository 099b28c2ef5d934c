"""One agent, one model and one conversation, at work in the user's folder."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from ...config import Settings
from ...errors import UserError
from ...utils.threads import BackgroundTask
from ..host.agent_info import Agent
from ..host.callbacks import AgentCallbacks
from ..host.conversation import LimitsExceeded
from ..host.model_client import CostLimiter, CostLimitExceeded, ModelClient, RetriesExhausted
from ..host.runtime import inherited_url, model_specs, open_model_clients, open_sandboxes, require_price
from ..models import canonical
from ..models.errors import BadRequestError, ContextWindowExceeded
from ..sandbox.manager import SandboxManager
from ..shell import Ran
from . import history, project, undo, users_shell
from .completion import is_solved
from .context_window import BYTES_PER_TOKEN, FittedConversation, clipped
from .permissions import APPROVED_BY_YES
from .turn import TurnResult
from .turn_log import TurnLog
from .turn_runner import TurnRunner
from .user_folder import UserFolder

MAX_TEXT = 10**6
MAX_OUTPUT = 20_000  # characters of the user's own command that join the conversation
# The usual limits suit a small task. These suit a real project, where the user has set none.
PROJECT_LIMITS = {
    "max_steps": 100,
    "max_tokens": 10**8,
    "trial_seconds": 3600,
    "memory_mb": max(2048, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * 3 // 2**22),
    "processes": 4096,
    "file_mb": 2048,
    "patience_seconds": 120,
}


class Session:
    """Takes turns in a folder, for the REPL and for `solve`.

    Creating one is quick. The model, the sandbox and the first snapshot are started by `prepare`.
    """

    def __init__(
        self,
        folder: Path,
        settings: Settings,
        callbacks: AgentCallbacks,
        find_agent: Callable[[str, str], Agent],  # takes an agent's name and a model's
        *,
        agent: str | None = None,
        check: str | None = None,
        yes: bool = False,
        network: bool = False,
        resume: bool = False,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._find_agent = find_agent
        self.folder = UserFolder(folder, callbacks.on_notice, env)
        self.callbacks = callbacks
        self.check = (check or "").strip()
        self.network = network
        self._approved = set(APPROVED_BY_YES) if yes else set()
        given = settings.model_fields_set
        limits = {name: value for name, value in PROJECT_LIMITS.items() if name not in given}
        self.settings = settings.without_editor().model_copy(update=limits)
        self.model = canonical(settings.model)
        self.choose_agent(agent or "best")
        self.chat = history.latest(self.folder.store, self.folder.env) if resume else history.Chat()
        self.limiter = CostLimiter(settings.max_cost)
        self.tokens = 0
        self._all_priced = True
        self._price_warning = ""
        self.users_path = os.environ.get("PATH", os.defpath)  # with the project's entries, unlike ours
        self._client = BackgroundTask(lambda: self._connect(self.settings))
        self._sandboxes = BackgroundTask(lambda: open_sandboxes(self.settings))
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._cleanup.enter_context(project.without_project_on_path(self.folder.path))
        self._cleanup.callback(self._sandboxes.finally_, SandboxManager.close)
        self._cleanup.callback(self.folder.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def prepare(self) -> None:
        """Start all that is slow, without waiting for it."""
        for task in (self._client, self._sandboxes, self.folder.first_scan):
            task.start()

    @property
    def startup_error(self) -> BaseException | None:
        return self._client.failure or self._sandboxes.failure or self.folder.first_scan.failure

    @property
    def dollars(self) -> float | None:
        """What the session has cost, or None if it has used a model whose price is unknown."""
        return self.limiter.spent if self._all_priced else None

    @property
    def sandboxes(self) -> SandboxManager:
        return self._sandboxes.result()

    def choose_agent(self, given: str) -> None:
        self.agent = self._find_agent(given, self.model)
        self._uses_best_agent = given.lower() == "best"

    def choose_model(self, name: str, base_url: str | None = None) -> None:
        """Change to another model, and to its best agent. Nothing changes unless it can be reached."""
        name = canonical(name)
        settings = self.settings
        if name != self.model or base_url:
            url = base_url or inherited_url(name, settings)
            settings = settings.model_copy(
                update={"model": name, "base_url": url, "window": None, "price": None}
            )
        agent = self._find_agent("best", name) if self._uses_best_agent else self.agent
        client = BackgroundTask(lambda: self._connect(settings))
        client.result()
        self.settings = settings
        self.model = name
        self.agent = agent
        self._client = client

    def clear(self) -> None:
        """Forget what was said. Earlier turns can still be taken back."""
        self.chat = history.Chat(turns=self.chat.turns)

    def take_turn(self, text: str, read_only: bool = False) -> TurnResult:
        """Answer the user's text. Once the agent has started, Ctrl-C ends the turn and is not raised."""
        if not text:
            raise UserError("The job is empty. Say what the agent should do.")
        if len(text) > MAX_TEXT:
            raise UserError(f"That is over {MAX_TEXT:,} characters. Put it in a file, and name the file.")
        if read_only and self.settings.sandbox == "none":
            raise UserError("Only a sandbox can keep a turn from changing files. Leave out --sandbox none.")
        self.prepare()
        self.callbacks.on_status("getting ready")
        client, sandboxes = self._client_for_use(), self.sandboxes
        access = project.sandbox_access(self.folder.path, self.users_path, self.network)
        access = replace(access, env=(*access.env, *self.folder.env.items()))
        spent_before = self.limiter.spent
        with self.folder.snapshots() as snapshots:
            self.chat.note_undone(TurnLog(snapshots).latest_first())
            runner = TurnRunner(
                self.folder,
                snapshots,
                sandboxes,
                access,
                self.settings,
                self.callbacks,
                self._approved,
                self.check,
                read_only,
            )
            turn = runner.run(client, self.agent.genome, self.chat, text)
        self.tokens += turn.tokens
        turn.dollars = self.limiter.spent - spent_before if client.price else None
        return turn

    def run_as_user(self, arguments: list[str], **more_env: str) -> Ran:
        """Run a program as the user's own shell would. Its changes count as the user's."""
        env = {**os.environ, "PATH": self.users_path, **self.folder.env, **more_env}
        return users_shell.run(arguments, self.folder.path, env)

    def add_output(self, command: str, ran: Ran) -> None:
        """Tell the model, along with the next request, what a command of the user's printed."""
        with self.folder.snapshots() as snapshots:
            self.folder.find_secrets(snapshots)
        command, output = self.folder.secrets.hide([command, ran.output])
        heading = f"[The user ran `{command}`, which exited with {ran.code}:]"
        self.tell(f"{heading}\n```\n{clipped(MAX_OUTPUT, output)}\n```")

    def tell(self, text: str) -> None:
        """Put text before the next request to the model."""
        self.chat.news += f"{text}\n"
        if self.chat.messages:  # or `--continue` would open this instead of the last real conversation
            self.save()

    def save(self) -> None:
        with self.folder.snapshots():
            self.chat.save(self.folder.store, self.folder.env)

    @property
    def room(self) -> int:
        """The characters that fill half of a request to the model."""
        return self._aside("").window * BYTES_PER_TOKEN // 2

    def ask_model(self, instruction: str, text: str) -> str:
        """Return the model's whole answer, masked, to a question that is no part of the conversation."""
        conversation = self._aside(text)
        try:
            reply = conversation.ask(instruction, [{"role": "user", "content": text}])["content"].strip()
        except CostLimitExceeded:
            raise UserError(f"That could pass the cap of ${self.limiter.cap:g}. Raise --max-cost.") from None
        except (RetriesExhausted, LimitsExceeded, BadRequestError, ContextWindowExceeded) as error:
            raise UserError(f"The model did not answer: {error}") from None
        finally:
            self.tokens += conversation.trajectory.tokens
        if not reply or conversation.stops[-1] in ("length", "refusal"):
            raise UserError("The model's reply was empty or cut off. Try again, or with another /model.")
        return self.folder.secrets.hide(reply)

    def describe(self, turn: TurnResult) -> dict[str, Any]:
        """Return a turn as `solve --json` prints it."""
        document = {"solved": is_solved(turn), "agent": self.agent.name, "model": self.model, **vars(turn)}
        if check := turn.check:
            outcome = {"passed": check.passed, "code": check.code, "output": check.output}
            document["check"] = {"command": self.check, **outcome}
        return document

    def diff(self, everything: bool = False) -> str:
        """Return the diff of the turn that undo would take back, or of all this conversation's turns."""
        ours = {record.step for record in self.chat.turns}
        with self.folder.snapshots() as snapshots:
            self.folder.find_secrets(snapshots)
            steps = [turn.step for turn in TurnLog(snapshots).latest_first() if not turn.undone]
            if everything:
                steps = [step for step in reversed(steps) if step in ours]
            diffs = (undo.diff(snapshots, undo.own_changes(snapshots, step)[0]) for step in steps)
            return self.folder.secrets.hide("".join(diffs) if everything else next(filter(None, diffs), ""))

    def _aside(self, text: str) -> FittedConversation:
        return FittedConversation(
            self._client_for_use(), self.settings, AgentCallbacks(), self.folder.secrets, text
        )

    def _client_for_use(self) -> ModelClient:
        client = self._client.result()
        if self._price_warning:
            self.callbacks.on_notice(self._price_warning)
            self._price_warning = ""
        self._all_priced &= client.price is not None
        return client

    def _connect(self, settings: Settings) -> ModelClient:
        try:
            client = open_model_clients(settings, self.limiter, self.callbacks.on_progress)[0]
        finally:
            self.callbacks.on_progress("", 0, 0)
        capped = settings.has_cost_cap
        self._price_warning = require_price(model_specs(settings)[0], client.price, capped=capped)
        return client
