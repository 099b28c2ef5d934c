"""The host's handle on a task's container, which has no network and can write nothing of the host's."""

import base64
import os
import resource
import select
import socket
import subprocess
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ....config import Limits
from ...rpc import Channel, ProtocolError
from ..manager import FIXED_HASH_SEED, START_SECONDS, Access, Sandbox, SandboxFault, SandboxManager
from ..spec import SandboxSpec
from . import CONTROL_SOCKET, engine, host_python

LABEL = "cladewright"
ANSWER_SECONDS, EXIT_SECONDS, DISK_SECONDS = 600, 30, 3.0
_PROXIES = ["http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy"]
_ISOLATION = [
    "--network=none",
    "--user=0:0",
    "--cap-drop=ALL",
    *(f"--cap-add={right}" for right in ("CHOWN", "DAC_OVERRIDE", "FOWNER")),  # over the image's own files
    "--security-opt=no-new-privileges",
    "--security-opt=label=disable",  # SELinux would otherwise need the host's Python to be relabelled
    *(f"--env={proxy}=" for proxy in [*_PROXIES, *map(str.upper, _PROXIES)]),  # Docker would copy its own
]


class Container:
    """A container with room for one sandbox. `prepare` lays the files in `project` over the image's."""

    def __init__(self, sandboxes: SandboxManager, limits: Limits, folder: Path) -> None:
        self.project = folder / "project"
        self.project.mkdir()
        self._sandboxes, self._limits, self._folder = sandboxes, limits, folder
        self._engine = engine.of(sandboxes)
        self._name = f"{LABEL}-{uuid.uuid4().hex}"

    @contextmanager
    def running(self, image: str) -> Iterator[None]:
        """Run the container. It exits when the control socket closes, even if this process is killed."""
        program, *arguments = host_python.command()
        command = [self._engine.name, "run", *self._options(), f"--entrypoint={program}"]
        command += ["--", _pinned(self._sandboxes, image), *arguments]
        with closing(_listen(self._folder)) as listener, (self._folder / "log").open("wb") as log:
            process = subprocess.Popen(
                command,
                env=engine.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            try:
                with self._accept(listener, process) as connection:
                    self._control = Channel(connection)
                    yield
            finally:
                listener.close()
                self._wait_for_exit(process)

    def names(self) -> list[str]:
        try:
            return list(self.call("names"))
        except ProtocolError:
            raise engine.Unavailable("Its working folder has too many files. Name a smaller one.") from None

    def read(self, name: str, most: int) -> bytes:
        content = b""
        while len(content) <= most and (chunk := self.call("read", name=name, offset=len(content))):
            content += base64.b64decode(chunk)
        return content

    @contextmanager
    def open(self, access: Access) -> Iterator[Sandbox]:
        env = {"TMPDIR": "/tmp", "TERM": "dumb", "PAGER": "cat", "PYTHONDONTWRITEBYTECODE": "1"}
        env |= {"OPENBLAS_NUM_THREADS": "1", **FIXED_HASH_SEED, **dict(access.env)}
        limits = {name: getattr(self._limits, name) for name in ("memory_mb", "processes", "file_mb")}
        spec = SandboxSpec("container", "", env["TMPDIR"], [], [], {}, env, False, disk_mb=None, **limits)
        self.call("supervise")
        done = threading.Event()
        with self._sandboxes.spawn(self._control.connection, spec) as sandbox:
            threading.Thread(target=self._watch_disk, args=(sandbox, done), daemon=True).start()
            try:
                yield sandbox
            finally:
                done.set()
        self._answer()

    def call(self, method: str, **arguments: object) -> Any:
        """Call a method of `ContainerInit`, and return its result."""
        with suppress(OSError):  # the missing answer reports it
            self._control.send({"call": method, **arguments}, ANSWER_SECONDS)
        return self._answer()

    def _answer(self) -> Any:
        try:
            return self._control.receive(ANSWER_SECONDS).get("result")
        except (EOFError, OSError):
            time.sleep(0.5)  # for its error message to come through the engine
            raise self._fault() from None

    def _options(self) -> list[str]:
        """Return the options for `run`. Its limits are wider, so that the supervisor's act first."""
        limits = self._limits
        options = ["--rm", "--pull=never", "--log-driver=none", "--no-healthcheck", "--init=false"]
        options += _ISOLATION
        options += [f"--name={self._name}", f"--label={LABEL}", f"--pids-limit={2 * limits.processes}"]
        options += [f"--{kind}={2 * limits.memory_mb}m" for kind in ("memory", "memory-swap")]
        # Podman's defaults can be above what this process is allowed to ask for.
        for name, kind in (("nofile", resource.RLIMIT_NOFILE), ("nproc", resource.RLIMIT_NPROC)):
            hard = resource.getrlimit(kind)[1]
            options.append(f"--ulimit={name}={2**14 if hard == resource.RLIM_INFINITY else min(hard, 2**14)}")
        for place, source in host_python.mounts(self._folder, self._sandboxes.hidden).items():
            options.append(f"--mount={_csv_line(['type=bind', f'src={source}', f'dst={place}', 'readonly'])}")
        return options

    def _accept(self, listener: socket.socket, process: subprocess.Popen[bytes]) -> socket.socket:
        deadline = time.monotonic() + START_SECONDS
        poller = select.poll()
        poller.register(listener, select.POLLIN)
        while not poller.poll(100):
            if process.poll() is not None or time.monotonic() > deadline:
                raise self._fault()
        (self._folder / CONTROL_SOCKET).unlink()  # before any untrusted code runs
        return listener.accept()[0]

    def _wait_for_exit(self, process: subprocess.Popen[bytes]) -> None:
        try:
            process.wait(EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            with suppress(engine.Unavailable):
                self._engine.ask("rm", "--force", "--volumes", self._name)
            process.kill()
            process.wait()

    def _watch_disk(self, sandbox: Sandbox, done: threading.Event) -> None:
        """Enforce the disk limit. Only the engine knows how much has been written over the image."""
        command = ["container", "inspect", "--size", "--format", "{{.SizeRw}}", self._name]
        pause = DISK_SECONDS
        while not done.wait(pause):
            started = time.monotonic()
            with suppress(engine.Unavailable, ValueError):
                if int(self._engine.ask(*command)) > self._limits.disk_mb * 2**20:
                    sandbox.interrupt(f"wrote over {self._limits.disk_mb} MB of files")
            pause = max(DISK_SECONDS, 10 * (time.monotonic() - started))

    def _fault(self) -> SandboxFault:
        with (self._folder / "log").open("rb") as log:
            said = engine.last_error_line(log.read(2**16).decode(errors="replace"))
        return SandboxFault(
            f"A container failed: {said}. Check that `{self._engine.name} run` works on the image."
        )


@contextmanager
def open_container(
    sandboxes: SandboxManager, limits: Limits, image: str, workdir: str, skipped: Iterable[str]
) -> Iterator[Container]:
    """Start a container. Folders with the `skipped` names are no part of the project."""
    with sandboxes.folder() as folder:
        container = Container(sandboxes, limits, folder)
        with container.running(image):
            if not container.call("enter", workdir=workdir, skipped=list(skipped)):
                raise engine.Unavailable(f"{image} has no bash. Add it to the image.")
            yield container


@lru_cache(4096)
def _pinned(sandboxes: SandboxManager, image: str) -> str:
    """Return the image's id, so that a run keeps to one image even if its tag is moved."""
    return engine.of(sandboxes).identify(image)


def _listen(folder: Path) -> socket.socket:
    listener, handle = socket.socket(socket.AF_UNIX), os.open(folder, os.O_PATH)
    try:
        listener.bind(f"/proc/self/fd/{handle}/{CONTROL_SOCKET}")  # the real path may be too long
    finally:
        os.close(handle)
    listener.listen(1)
    return listener


def _csv_line(values: list[str]) -> str:
    """Join a mount's fields, which both engines read as a line of CSV."""
    return ",".join(
        '"' + value.replace('"', '""') + '"' if {*value} & {*',"\n'} else value for value in values
    )
