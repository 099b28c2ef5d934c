"""A model that runs on this machine with no server. mistralrs does the work, in a child process."""

import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import IO, Any

import psutil

from ..bootstrap import call_main
from .base import (
    LOCAL_STALL_SECONDS,
    Json,
    Model,
    ModelSpec,
    ProgressCallback,
    Reply,
    Request,
    Stop,
    Usage,
    assistant,
    estimate_input,
    filled_in,
    nearest_effort,
)
from .errors import TRY_SMALLER, FatalModelError, RetryableError

_LARGEST_DEFAULT_WINDOW = 8192
_CRASHES_BEFORE_GIVING_UP = 3
_SAMPLE_SECONDS = 0.3  # for how long the machine's load is measured
# On a CPU, mistralrs never evicts from its prompt cache. Doing without the cache means reading the whole
# conversation again at every turn, so instead the worker is replaced once it may hold this many tokens.
_MOST_CACHED_TOKENS = 14_336
_CACHE_BLOCK = 512  # the cache grows in steps of this many tokens


def connect(provider: str, model_id: str, spec: ModelSpec, progress: ProgressCallback) -> Model:
    name = f"{provider}/{model_id}"
    try:
        # A process of its own, so that the memory it takes to quantise is given back.
        with closing(_Worker("prepare", model_id)) as worker:
            while (report := worker.receive())[0] == "progress":
                progress(*report[1:])
        progress("Loading the model", 0, 0)
        return Embedded(name, Path(report[1]), spec)
    except RetryableError as error:
        raise FatalModelError(f"{name} could not be loaded: {error}.") from None


class Embedded:
    """A model in a child process, which answers one request at a time."""

    native_tools = False
    local = True

    def __init__(self, name: str, folder: Path, spec: ModelSpec) -> None:
        self.name = name
        config = json.loads((folder / "config.json").read_text())
        wanted = spec.window or _LARGEST_DEFAULT_WINDOW
        self.window: int = min(wanted, config.get("max_position_embeddings") or wanted)
        templates = [*folder.glob("chat_template.*"), *folder.glob("tokenizer_config.json")]
        can_think = any(b"enable_thinking" in path.read_bytes() for path in templates)
        self._effort = spec.effort
        self.thinks = can_think and spec.thinks(by_default=True)
        self._folder = folder
        self._stall_seconds = spec.stall_seconds or LOCAL_STALL_SECONDS
        self._one_at_a_time = threading.Lock()
        self._numbers = itertools.count()
        self._crashes = 0
        self._worker = self._start()

    def _start(self) -> "_Worker":
        worker = _Worker("serve", str(self._folder))
        worker.receive(LOCAL_STALL_SECONDS)
        self._cached_tokens = 0
        return worker

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        system = [{"role": "system", "content": request.system}] if request.system else []
        job = {
            "messages": [*system, *request.messages],
            "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "window": self.window,
            "effort": self._effort and nearest_effort(self._effort),
        }
        most_tokens = min(self.window, estimate_input(request) + request.max_tokens)
        with self._one_at_a_time:
            try:
                self._make_room(most_tokens)
                text, usage, cut_short, thinking = self._generate(job, on_text)
            except RetryableError as error:
                self._crashes += 1
                if self._crashes < _CRASHES_BEFORE_GIVING_UP:
                    raise
                raise FatalModelError(f"{self.name} keeps failing: {error}. {TRY_SMALLER}") from None
            self._crashes = 0
            self._cached_tokens += usage.total - most_tokens
        message = assistant(text, [])
        usage = filled_in(usage, request, message, thinking)
        stop: Stop = "length" if cut_short else "done"
        return Reply(message, usage, stop, thinking=thinking or None, loosely_parsed=True)

    def _make_room(self, tokens: int) -> None:
        """Replace the worker if it has died, or its cache cannot take this many more tokens."""
        # Reading a prompt takes about as much memory again as caching it.
        full = self._cached_tokens > 0 and self._cached_tokens + 2 * tokens > _MOST_CACHED_TOKENS
        if full or not self._worker.running:
            self._worker.close()
            self._worker = self._start()
        self._cached_tokens += tokens + _CACHE_BLOCK

    def _generate(self, job: Json, on_text: Callable[[str], None]) -> tuple[str, Usage, bool, str]:
        number, text = next(self._numbers), ""
        self._worker.send((number, job))
        try:
            while True:
                kind, answers, *fields = self._worker.receive(self._stall_seconds)
                if answers != number:
                    continue  # left over from an abandoned request
                match kind:
                    case "text":
                        text += fields[0]
                        on_text(fields[0])
                    case "done":
                        return text, fields[0], fields[1], fields[2]
                    case "refused":
                        raise fields[0]
        finally:
            self._worker.send(None)  # any message stops the worker's generating


class _Worker:
    """A child process that prints nothing, ignores the terminal's Ctrl-C, and dies with this process."""

    def __init__(self, job: str, argument: str) -> None:
        defaults = _thread_variables() if job == "serve" else {}
        self._channel, their_channel = Pipe()
        their_liveness_pipe, liveness_pipe = Pipe(duplex=False)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        with their_channel, their_liveness_pipe:
            inherited = (their_channel.fileno(), their_liveness_pipe.fileno())
            start = call_main("agent.models.embedded_worker", job, argument, *inherited)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-B", *start],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=inherited,
                start_new_session=True,
                env={**defaults, **os.environ, "RUST_LOG": "error", "NO_COLOR": "1"},
            )
        self.close = weakref.finalize(self, _end, self._process, self._log, self._channel, liveness_pipe)

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def send(self, message: object) -> None:
        with suppress(OSError):  # the next `receive` tells why the worker is gone
            self._channel.send(message)

    def receive(self, patience: float | None = None) -> tuple[Any, ...]:
        try:
            if self._channel.poll(patience):
                report: tuple[Any, ...] = self._channel.recv()
                if report[0] == "fatal":
                    raise FatalModelError(report[1])
                return report
            reason = f"no answer for {patience:g} s"
        except (EOFError, OSError):
            reason = _last_error_line(self._process, self._log)
        self.close()
        raise RetryableError(reason)


def _thread_variables() -> dict[str, str]:
    """Return the variables that keep the engine's threads from spinning for cores that are in use."""
    variables = {"CANDLE_BARRIER_POOL_SPIN_LIMIT": "0"}  # a thread with no work sleeps
    # The main thread always spins until the others are done, so each of them needs a core that is free.
    idle = round(psutil.cpu_count() * (1 - psutil.cpu_percent(_SAMPLE_SECONDS) / 100))
    usual = psutil.cpu_count(logical=False) or psutil.cpu_count()
    if idle < usual and "RAYON_NUM_THREADS" not in os.environ:
        variables["CANDLE_NUM_THREADS"] = str(max(1, idle))
    return variables


def _last_error_line(process: subprocess.Popen[bytes], log: IO[bytes]) -> str:
    with suppress(subprocess.TimeoutExpired):
        if process.wait(2) == -signal.SIGKILL:
            return "its process was killed, probably for lack of memory"
    log.seek(0)
    lines = log.read().decode(errors="replace").strip().splitlines()
    return lines[-1][:300] if lines else f"its process ended with code {process.returncode}"


def _end(process: subprocess.Popen[bytes], *files: Any) -> None:
    process.kill()
    process.wait()
    for file in files:
        file.close()
