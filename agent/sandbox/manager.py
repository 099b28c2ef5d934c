"""The host's side of sandboxing: it chooses a back end, starts the fork server, and opens sandboxes."""

import errno
import functools
import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self

from ...config import Limits
from ...errors import UserError
from .. import lent
from ..bootstrap import PACKAGE, call_main
from ..repeatable import SCRATCH_PREFIX
from ..rpc import Channel, masked
from ..types import Report
from . import handles, processes, scratch
from .file_requests import FileRules, MonitoredChannel
from .spares import Spares
from .spec import SYSTEM_PATH, SandboxSpec, python_paths, resolve_mounts, site_folders, system_paths

START_SECONDS = 120
LOG_TAIL = 3000
LEAST_FREE = 2**20
FIXED_HASH_SEED = {"PYTHONHASHSEED": "0"}  # so that sets have the same order in every trial


class SandboxFault(UserError):
    """A sandbox could not be started or kept running. This is never the agent's fault."""


@dataclass(frozen=True)
class Access:
    """What one sandbox needs beyond its workspace, the system and our own Python."""

    python: Path | None = None
    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    env: tuple[tuple[str, str], ...] = ()
    secrets: tuple[str, ...] = ()  # values in `env`, masked in all that the sandbox sends
    network: bool = False
    read_only: tuple[str, ...] = ()  # the workspace, or paths in it
    libraries: tuple[str, ...] = ()  # modules that a warm runner may import beforehand
    links: tuple[tuple[str, str], ...] = ()  # to make in a scratch workspace, each with its target


class Sandbox:
    """A confined guest, waiting on its channel."""

    def __init__(self, channel: Channel, supervisor: Channel, log: IO[bytes], tmp: Path) -> None:
        self.channel, self._supervisor, self._log, self.tmp = channel, supervisor, log, tmp
        self.warm_runner: Callable[..., Report] | None = None  # runs checks on the same workspace
        self._is_stopped = False
        self._exceeded_limit = ""

    def interrupt(self, exceeded_limit: str = "") -> None:
        """Have the guest killed, perhaps for a limit that the host saw it break. Any thread may call this."""
        self._exceeded_limit = self._exceeded_limit or exceeded_limit
        with suppress(OSError):
            self._supervisor.connection.shutdown(socket.SHUT_WR)

    def paused(self) -> AbstractContextManager[None]:
        """Stop a monitored sandbox's processes, so that any change meanwhile is someone else's."""
        if isinstance(self.channel, MonitoredChannel):
            return processes.paused(self.channel.supervisor_pid)
        return nullcontext()

    def stop(self) -> str:
        """End every process in the sandbox, and return the limit that it broke, if any."""
        if not self._is_stopped:
            self.interrupt()
            message = self.channel.supervisor_said if isinstance(self.channel, MonitoredChannel) else {}
            try:
                while "exceeded_limit" not in message:  # a file request may have been on its way
                    message = self._supervisor.receive()
            except EOFError:
                self._is_stopped = True
                reason = self.output() or "its supervisor was killed"
                raise SandboxFault(f"The sandbox failed: {reason}") from None
            self._is_stopped = True
            self._exceeded_limit = message["exceeded_limit"] or self._exceeded_limit
        return self._exceeded_limit

    def output(self) -> str:
        """Return the end of what the guest printed."""
        start = max(0, os.fstat(self._log.fileno()).st_size - LOG_TAIL)
        tail = os.pread(self._log.fileno(), LOG_TAIL, start)
        return masked(tail, self.channel.secrets).decode(errors="replace").strip()


class SandboxManager:
    """Opens sandboxes, from any thread. `hidden` folders are unreadable, even inside Python's own."""

    def __init__(
        self,
        backend: str = "auto",
        hidden: Iterable[Path] = (),
        readable: Iterable[Path] = (),
        engine: str = "auto",
    ) -> None:
        self.engine = engine  # the setting that its containers follow
        self.hidden = [PACKAGE, Path.home(), *hidden]
        self._readable = [_pytest_home(), *readable]
        self._mounts = functools.lru_cache(64)(self._resolve_mounts)
        self._open_sandboxes: set[Sandbox] = set()
        self._lock = threading.Lock()
        self.spares = Spares()
        failures = []
        for candidate in _candidates(backend):
            self.backend = candidate
            try:
                self._start()
                return
            except (SandboxFault, OSError) as error:
                self.close()
                failures.append(f"{candidate}: {error}")
        raise SandboxFault(
            f"No sandbox works here ({'; '.join(failures) or sys.platform}). On Linux, install bubblewrap "
            "(for example `apt install bubblewrap`). To run unconfined, pass --sandbox none."
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill every sandbox, and remove every scratch file."""
        self.spares.close()
        with self._lock:
            self._control.close()
            for sandbox in self._open_sandboxes:
                sandbox.interrupt()
        if self._forkserver:
            self._forkserver.wait()
        scratch.remove(self._scratch)

    @property
    def monitors_files(self) -> bool:
        return self.backend in ("bubblewrap", "landlock")

    @contextmanager
    def folder(self) -> Iterator[Path]:
        """Make an empty scratch folder, which goes away even if this process is killed."""
        path = Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            yield path
        finally:
            scratch.remove(path)

    @contextmanager
    def open(
        self, workspace: Path, limits: Limits, access: Access | None = None, files: FileRules | None = None
    ) -> Iterator[Sandbox]:
        """Start a sandbox on a workspace. With `files`, the file monitor watches it."""
        _make_links(workspace.resolve(), dict(access.links if access else ()))
        with self.folder() as tmp:
            spec = self._spec(workspace.resolve(), tmp, limits, access or Access())
            if files:
                journal = str(files.journal) if self.monitors_files else ""
                spec = replace(
                    spec,
                    journal=journal,
                    private=files.private,
                    uncopied=files.uncopied,
                    root=str(files.root),
                )
            with self.spawn(self._control, spec, files) as sandbox:
                sandbox.channel.secrets = access.secrets if access else ()
                yield sandbox

    @contextmanager
    def spawn(
        self, control_socket: socket.socket, spec: SandboxSpec, files: FileRules | None = None
    ) -> Iterator[Sandbox]:
        """Ask the fork server, or a container's init, to start a sandbox."""
        ours, guest_end = socket.socketpair()
        liveness_socket, supervisor_end = socket.socketpair()
        with ours, liveness_socket, tempfile.TemporaryFile(dir=self._scratch) as log:
            supervisor = Channel(liveness_socket, trusted=True)
            channel = Channel(ours)
            if files and spec.journal:
                channel = MonitoredChannel(ours, supervisor, files.decide)
            sandbox = Sandbox(channel, supervisor, log, Path(spec.tmp))
            with guest_end, supervisor_end, self._lock:
                try:
                    handles.send(control_socket, [supervisor_end.fileno(), guest_end.fileno(), log.fileno()])
                except OSError:
                    raise SandboxFault("The sandbox's own process has stopped.") from None
                self._open_sandboxes.add(sandbox)
            try:
                try:
                    supervisor.send(vars(spec))
                    channel.receive(START_SECONDS)  # the guest's greeting, from before any untrusted code
                except (EOFError, OSError):
                    sandbox.stop()
                    reason = sandbox.output().rpartition("\n")[2]
                    raise SandboxFault(reason or "The sandbox did not start.") from None
                yield sandbox
            finally:
                with self._lock:
                    self._open_sandboxes.discard(sandbox)
                sandbox.stop()
            self.require_room()

    def require_room(self) -> None:
        """Raise OSError if the disk is full, since a guest's writes may then have failed."""
        if shutil.disk_usage(self._scratch).free < LEAST_FREE:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._scratch.parent))

    def _start(self) -> None:
        """Start the fork server, and check that it can open a sandbox."""
        self._scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX)).resolve()
        lent.lay_out(self._scratch / "lent", _pytest_home())
        self._control, far_socket = socket.socketpair()
        self._forkserver: subprocess.Popen[bytes] | None = None
        command = [sys.executable, "-s", "-P", "-B", "-X", "utf8"]  # `-I` would ignore the hash seed
        command += call_main("agent.sandbox.forkserver", far_socket.fileno(), self._scratch, _pytest_home())
        if self.backend == "bubblewrap":
            # A forked guest reaches the interpreter's file through /proc/self/exe, so it must be read-only.
            python = str(Path(sys.executable).resolve())
            command = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", python, python, *command]
        with far_socket, (self._scratch / "log").open("wb") as log:
            self._forkserver = subprocess.Popen(
                command,
                env={"PATH": os.environ.get("PATH", os.defpath), **FIXED_HASH_SEED},
                cwd=self._scratch,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                pass_fds=[far_socket.fileno()],
                start_new_session=True,
            )
        if not self._control.recv(1):  # it sends a byte once it is ready
            said = (self._scratch / "log").read_text(errors="replace").strip()
            raise SandboxFault(said.rpartition("\n")[2] or "it did not start")
        with self.folder() as workspace, self.open(workspace, Limits()):
            pass

    def _resolve_mounts(self, access: Access) -> tuple[list[str], list[str], dict[str, str]]:
        pythons = [Path(sys.executable), *filter(None, [access.python])]
        readable = [*system_paths(access.network), *self._readable, *access.readable]
        readable += [path for python in pythons for path in python_paths(python)]
        readable += [self._scratch / "lent"] if access.python else []
        installed = [site / "cladewright" for python in pythons for site in site_folders(python)]
        return resolve_mounts(readable, [*self.hidden, *access.hidden, *installed, self._scratch])

    def _spec(self, workspace: Path, tmp: Path, limits: Limits, access: Access) -> SandboxSpec:
        readable, hidden, links = self._mounts(access)
        programs = (access.python or Path(sys.executable)).parent
        env = {"HOME": str(tmp), "TMPDIR": str(tmp), "LANG": "C.UTF-8", "TERM": "dumb", "PAGER": "cat"}
        env |= {"PATH": f"{programs}:{SYSTEM_PATH}", "PYTHONDONTWRITEBYTECODE": "1"}
        env |= {"GIT_CONFIG_NOSYSTEM": "1"}  # git stops at a file that it can see but not read
        if is_scratch := workspace.is_relative_to(self._scratch):
            env |= FIXED_HASH_SEED
        env |= {"OPENBLAS_NUM_THREADS": "1", **dict(access.env)}  # a thread per core would break the limits
        if access.python and is_scratch:
            env[lent.VARIABLE] = str(self._scratch / "lent")
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), env[lent.VARIABLE]]))
        return SandboxSpec(
            backend=self.backend,
            workspace=str(workspace),
            tmp=str(tmp),
            readable=readable,
            hidden=hidden,
            links=links,
            env=env,
            network=access.network,
            read_only=list(access.read_only),
            memory_mb=limits.memory_mb,
            processes=limits.processes,
            file_mb=limits.file_mb,
            disk_mb=limits.disk_mb if is_scratch else None,
        )


def _make_links(workspace: Path, links: dict[str, str]) -> None:
    """Make each link, unless something has its name or another link leads its folder elsewhere."""
    for name, target in links.items():
        path = workspace / name
        with suppress(FileExistsError, NotADirectoryError):
            if path.parent.resolve() == path.parent:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.symlink_to(target)


def _candidates(backend: str) -> list[str]:
    if backend != "auto":
        return [backend]
    if sys.platform == "linux":
        return ["bubblewrap", "landlock"] if shutil.which("bwrap") else ["landlock"]
    return ["seatbelt"] if sys.platform == "darwin" else []


def _pytest_home() -> Path:
    """Return pytest's site folder, which is outside Python's prefix after `pip install --user`."""
    spec = importlib.util.find_spec("pytest")
    assert spec and spec.origin
    return Path(spec.origin).parents[1]
