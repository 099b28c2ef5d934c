"""The first process in a container: it is the box's keeper, and moves files in before it and out after it.

Nothing else in the container can signal or inspect it, and the container ends when it does.
"""

import base64
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ... import shell
from ...rpc import GUEST_FD, Channel
from .. import linux, seccomp, supervisor
from ..spec import SandboxSpec

CHUNK_BYTES = 4 * 2**20
# Only the checked-out commit and its parent stay, with the last tag, from which projects take their version.
_FORGET_THE_FUTURE = """
set -e; mv .git "$1/old"
export GIT_CONFIG_GLOBAL="$1/config" HOME="$1"
printf '[safe]\\ndirectory = *\\n' | tee "$1/config" > "$1/.gitconfig"
tag=$(git --git-dir="$1/old" describe --tags --abbrev=0 || true)
git clone --quiet --depth=2 --no-checkout --template= "file://$1/old" "$1/new"
mv "$1/new/.git" .git; git remote remove origin; git reset --quiet
[ -z "$tag" ] || git tag -- "$tag" || true
"""


class ContainerInit:
    """The host calls the public methods. The working folder is the project's."""

    def __init__(self, control: Channel, lent: Path) -> None:
        self._control, self._lent = control, lent
        self._folder = Path.cwd()
        self._skipped: set[str] = set()
        self._stamps: dict[str, tuple[int, int, int]] = {}

    def enter(self, workdir: str, skipped: list[str]) -> bool:
        """Returns whether the image has bash, which every command is run with."""
        folder = Path(workdir or (Path.cwd() if Path.cwd() != Path("/") else "/app"))
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        self._folder, self._skipped = Path.cwd(), set(skipped)
        return bool(shutil.which("bash"))

    def names(self) -> list[str]:
        return sorted(self._survey())

    def read(self, name: str, offset: int) -> str:
        with Path(name).open("rb") as file:
            return base64.b64encode(os.pread(file.fileno(), CHUNK_BYTES, offset)).decode()

    def prepare(self, laid: list[str], deleted: list[str]) -> None:
        _prune_history()
        for name in deleted:
            Path(name).unlink(missing_ok=True)
        for name in laid:
            with suppress(IsADirectoryError, NotADirectoryError, FileExistsError):  # the image's own stays
                _lay(self._lent / "project" / name, self._folder / name)
        self._stamps = self._survey()

    def keep(self) -> None:
        self._control.send({})  # ready for the handles
        liveness_fd, channel, log = socket.recv_fds(self._control.connection, 1, 3)[1]
        with socket.socket(fileno=liveness_fd) as connection:
            liveness_socket = Channel(connection)
            spec = SandboxSpec(**liveness_socket.receive())
            env = {"LANG": "C.UTF-8", **os.environ, **spec.env}
            env["PATH"] = ":".join(filter(None, [spec.env.get("PATH"), os.environ.get("PATH")]))
            sys.executable = shutil.which("python3", path=env["PATH"]) or ""  # ours needs its loader
            Path(spec.tmp).mkdir(exist_ok=True)
            spec = replace(spec, workspace=str(self._folder), env=env)
            liveness_socket.send({"broken": supervisor.supervise(spec, channel, log, connection)})

    def touched(self) -> dict[str, int | None]:
        """The size of each file that is not as `prepare` left it. None for one that has gone."""
        if self._folder.is_dir() and self._folder.resolve() == self._folder:
            os.chdir(self._folder)  # it may have been removed and made again
        now = self._survey()
        sizes: dict[str, int | None] = dict.fromkeys(self._stamps.keys() - now.keys())
        return sizes | {name: stamp[0] for name, stamp in now.items() if stamp != self._stamps.get(name)}

    def _survey(self) -> dict[str, tuple[int, int, int]]:
        files = (entry for entry in _walk(self._skipped) if entry.is_file(follow_symlinks=False))
        return {
            entry.path.removeprefix("./"): (
                (status := entry.stat()).st_size,
                status.st_ino,
                status.st_ctime_ns,
            )
            for entry in files
            if entry.path.isprintable()
        }


def main(lent: str) -> None:
    linux.prctl(linux.PR_SET_DUMPABLE, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a first process gets only the signals that it handles
    supervisor.BACKENDS["container"] = _confine
    shell.MAX_OUTPUT *= 5  # a large project's grade is read from a log of thousands of tests
    connection = socket.socket(socket.AF_UNIX)
    assert connection.fileno() == GUEST_FD  # so that each guest's pipe takes its place
    connection.connect(f"{lent}/door")
    init = ContainerInit(control := Channel(connection), Path(lent))
    with suppress(EOFError):
        while request := control.receive():
            result: Any = getattr(init, request.pop("call"))(**request)
            control.send({"result": result})


def _confine(spec: SandboxSpec) -> Callable[[], int | None]:
    def enter() -> int | None:
        linux.prctl(linux.PR_SET_DUMPABLE, 1)
        Path("/proc/self/oom_score_adj").write_text("1000")  # out of memory, the kernel spares the warden
        return seccomp.install([*seccomp.ALWAYS, seccomp.Rule("prlimit64", seccomp.DENY, 0, os.getppid())])

    return enter


def _lay(source: Path, target: Path) -> None:
    if Path(os.path.realpath(target.parent)) != target.parent:  # a link could lead to the test runner's files
        return
    if target.is_symlink():
        target.unlink()
    is_new = not target.exists()
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content := source.read_bytes())
    if source.stat().st_mode & 0o100 or (is_new and content.startswith(b"#!")):
        target.chmod(0o755)


def _prune_history() -> None:
    """An image's repository can hold the commit that fixes the task. Without git, all history goes."""
    for entry in list(_walk(set(), stop_at=".git")):
        if entry.name == ".git" and entry.path != "./.git":
            _remove(Path(entry.path))
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / ".git").exists():
            (spare := Path("/.cladewright-git")).mkdir()
            command = ["bash", "-c", _FORGET_THE_FUTURE, "bash", str(spare)]
            if subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode:
                _remove(folder / ".git")
            _remove(spare)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _walk(skipped: set[str], stop_at: str = "") -> Iterator[os.DirEntry[str]]:
    waiting = ["."]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in (entry for entry in entries if entry.name not in skipped):
                yield entry
                if entry.is_dir(follow_symlinks=False) and entry.name != stop_at:
                    waiting.append(entry.path)
