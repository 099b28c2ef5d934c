"""All that a trial or an edit needs from the machine that it runs on."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from ...config import Settings, data_folder
from ...errors import UserError
from ...utils import threads
from ..models import canonical, connect
from ..models.base import ModelSpec, ProgressCallback
from ..models.prices import Price, price_for
from ..sandbox.manager import SandboxManager
from .callbacks import AgentCallbacks
from .model_client import LASTING_SECONDS, CostLimiter, CostLimitExceeded, ModelClient, RetriesExhausted
from .replay import Replay, Stream


def no_progress(label: str, done: int, total: int) -> None: ...


@dataclass(frozen=True)
class Runtime:
    """The settings, the sandboxes and the model clients."""

    settings: Settings
    sandboxes: SandboxManager
    task_model: ModelClient
    editor_model: ModelClient
    callbacks: AgentCallbacks = field(default_factory=AgentCallbacks)
    streams: Mapping[str, Stream] = field(default_factory=dict)  # those that this work may use, by task

    @property
    def workers(self) -> int:
        return self.settings.workers or (1 if self.task_model.model.local else 4)

    def replay(self, task: str) -> Replay | None:
        """Return a new trial's use of the task's stream, if this work has one."""
        model = self.task_model.model.name, self.settings.effort
        return Replay(self.streams[task], model) if task in self.streams else None

    def known_cost(self, dollars: float) -> float | None:
        """Return what the task model's calls cost, or None if its price is unknown."""
        return dollars if self.task_model.price else None


def open_sandboxes(settings: Settings, hidden: Iterable[Path] = ()) -> SandboxManager:
    readable = (path.expanduser() for path in settings.readable)
    return SandboxManager(settings.sandbox, [data_folder(), *hidden], readable, settings.engine)


def open_model_clients(
    settings: Settings, limiter: CostLimiter, progress: ProgressCallback = no_progress
) -> tuple[ModelClient, ModelClient]:
    """Return the clients of the task model and the editor's. Nothing is spent."""
    stop = threading.Event()

    def open_client(spec: ModelSpec) -> ModelClient:
        model = connect(spec, progress)
        waits = settings.backoff_seconds, settings.patience_seconds
        return ModelClient(model, price_for(model, spec), limiter, *waits, stop)

    task_spec, editor_spec = model_specs(settings)
    task = open_client(task_spec)
    return task, task if editor_spec == task_spec else open_client(editor_spec)


def probe_models(runtime: Runtime) -> None:
    """Raise `FatalModelError` if a model refuses a tiny request. An outage or a cap is left to the run."""
    with suppress(RetriesExhausted, CostLimitExceeded):
        runtime.task_model.probe(runtime.callbacks, patience=2 * LASTING_SECONDS)
        if runtime.editor_model is not runtime.task_model:
            runtime.editor_model.probe(runtime.callbacks, patience=2 * LASTING_SECONDS)


def model_specs(settings: Settings) -> tuple[ModelSpec, ModelSpec]:
    """Return the specs of the task model and the editor's."""
    name, stall = canonical(settings.model), settings.stall_seconds
    task = ModelSpec(name, settings.base_url, settings.window, settings.price, stall, settings.effort)
    editor = canonical(settings.editor_model or name)
    if editor == name and not settings.editor_base_url:
        return task, replace(task, effort=settings.editor_effort or settings.effort)
    url = settings.editor_base_url or inherited_url(editor, settings)
    return task, ModelSpec(editor, url, None, settings.editor_price, stall, settings.editor_effort)


def inherited_url(model: str, settings: Settings) -> str | None:
    """Return `base_url` if a second model may use it. One provider's address must never get another's key."""
    same_provider = model.partition("/")[0] == canonical(settings.model).partition("/")[0]
    return settings.base_url if same_provider else None


def require_price(spec: ModelSpec, price: Price | None, flag: str = "--price", capped: bool = False) -> str:
    """Refuse a model whose calls the cap on dollars cannot count. Returns a warning to show, or "".

    Only a server on this machine may go without a price, and only if the user has set no cap (`capped`),
    since that server may be a proxy for a paid API.
    """
    if price is not None:
        return ""
    message = (
        f"No price is known for {spec.name}, so --max-cost cannot count its calls. "
        f"Give {flag} IN,OUT in dollars per million tokens, or 0,0 if it is free."
    )
    address = spec.base_url or os.environ.get(f"{spec.name.partition('/')[0].upper()}_BASE_URL", "")
    if capped or urlsplit(address).hostname not in ("localhost", "127.0.0.1", "::1"):
        raise UserError(message)
    return message


@contextmanager
def open_runtime(
    settings: Settings,
    limiter: CostLimiter,
    hidden: Iterable[Path] = (),
    progress: ProgressCallback = no_progress,
) -> Iterator[Runtime]:
    """Start the sandboxes and connect the models, and stop both afterwards."""
    starting = threads.start(open_sandboxes, settings, hidden)  # while the model's SDK is imported
    try:
        task, editor = open_model_clients(settings, limiter, progress)
    except BaseException:
        if not starting.exception():
            starting.result().close()
        raise
    with starting.result() as sandboxes:
        try:
            yield Runtime(settings, sandboxes, task, editor)
        finally:
            task.stop.set()
