"""The first process in a container: it supervises the sandbox, and moves files in before and out after.

Nothing else in the container can signal or inspect it, and the container ends when it does.
"""

import base64
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ... import shell
from ...rpc import GUEST_FD, Channel
from .. import handles, linux, seccomp, supervisor
from ..spec import Enter, SandboxSpec
from . import CONTROL_SOCKET

CHUNK_BYTES = 4 * 2**20
# Only the checked-out commit and its parent stay, with the last tag, from which projects take their version.
_PRUNE_SCRIPT = """
set -e; mv .git "$1/old"
export GIT_CONFIG_GLOBAL="$1/config" HOME="$1"
printf '[safe]\\ndirectory = *\\n' | tee "$1/config" > "$1/.gitconfig"
tag=$(git --git-dir="$1/old" describe --tags --abbrev=0 || true)
git clone --quiet --depth=2 --no-checkout --template= "file://$1/old" "$1/new"
mv "$1/new/.git" .git; git remote remove origin; git reset --quiet
[ -z "$tag" ] || git tag -- "$tag" || true
"""


class ContainerInit:
    """What the host can ask of a container, one public method each. It works in the project's folder."""

    def __init__(self, control: Channel, mounted: Path) -> None:
        self._control, self._mounted = control, mounted
        self._folder = Path.cwd()
        self._skipped: set[str] = set()
        self._stamps: dict[str, tuple[int, int, int]] = {}

    def enter(self, workdir: str, skipped: list[str]) -> bool:
        """Go to the project's folder, and return whether the image has bash, which runs every command."""
        folder = Path(workdir or (Path.cwd() if Path.cwd() != Path("/") else "/app"))
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        self._folder, self._skipped = Path.cwd(), set(skipped)
        return bool(shutil.which("bash"))

    def names(self) -> list[str]:
        return sorted(self._scan())

    def read(self, name: str, offset: int) -> str:
        with Path(name).open("rb") as file:
            return base64.b64encode(os.pread(file.fileno(), CHUNK_BYTES, offset)).decode()

    def prepare(self, laid: list[str], deleted: list[str]) -> None:
        """Make the project what the agent is to see, and note the state of its files."""
        _prune_history()
        for name in deleted:
            Path(name).unlink(missing_ok=True)
        for name in laid:
            with suppress(IsADirectoryError, NotADirectoryError, FileExistsError):  # the image's own stays
                _copy_in(self._mounted / "project" / name, self._folder / name)
        self._stamps = self._scan()

    def supervise(self) -> None:
        """Run one sandbox, on the handles that the host sends next."""
        self._control.send({})  # ready for the handles
        liveness_fd, channel, log = handles.receive(self._control.connection)
        with socket.socket(fileno=liveness_fd) as connection:
            host = Channel(connection)
            spec = SandboxSpec(**host.receive())
            env = {"LANG": "C.UTF-8", **os.environ, **spec.env}
            env["PATH"] = ":".join(filter(None, [spec.env.get("PATH"), os.environ.get("PATH")]))
            sys.executable = shutil.which("python3", path=env["PATH"]) or ""  # ours needs its loader
            Path(spec.tmp).mkdir(exist_ok=True)
            spec = replace(spec, workspace=str(self._folder), env=env)
            supervisor.supervise(spec, channel, log, host)

    def touched(self) -> dict[str, int | None]:
        """Return the size of each file that is not as `prepare` left it, or None for one that has gone."""
        if self._folder.is_dir() and self._folder.resolve() == self._folder:
            os.chdir(self._folder)  # it may have been removed and made again
        now = self._scan()
        sizes: dict[str, int | None] = dict.fromkeys(self._stamps.keys() - now.keys())
        return sizes | {name: stamp[0] for name, stamp in now.items() if stamp != self._stamps.get(name)}

    def _scan(self) -> dict[str, tuple[int, int, int]]:
        files = (entry for entry in _walk(self._skipped) if entry.is_file(follow_symlinks=False))
        found = {entry.path.removeprefix("./"): entry.stat() for entry in files if entry.path.isprintable()}
        return {name: (status.st_size, status.st_ino, status.st_ctime_ns) for name, status in found.items()}


def main(mounted: str) -> None:
    linux.prctl(linux.PR_SET_DUMPABLE, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a first process gets only the signals that it handles
    supervisor.BACKENDS["container"] = _confine
    shell.MAX_OUTPUT *= 5  # a large project's grade is read from a log of thousands of tests
    connection = socket.socket(socket.AF_UNIX)
    assert connection.fileno() == GUEST_FD  # so that each guest's channel takes its place
    connection.connect(f"{mounted}/{CONTROL_SOCKET}")
    control = Channel(connection)
    init = ContainerInit(control, Path(mounted))
    with suppress(EOFError):
        while request := control.receive():
            result = getattr(init, request.pop("call"))(**request)
            control.send({"result": result})


def _confine(spec: SandboxSpec) -> Enter:
    def enter() -> int | None:
        linux.prctl(linux.PR_SET_DUMPABLE, 1)
        Path("/proc/self/oom_score_adj").write_text("1000")  # out of memory, the kernel spares init
        return seccomp.install([*seccomp.ALWAYS, seccomp.Rule("prlimit64", seccomp.DENY, 0, os.getppid())])

    return enter


def _copy_in(source: Path, target: Path) -> None:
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
    """Cut the image's git history, which can hold the fix. Without git, all history goes."""
    for entry in list(_walk(set(), stop_at=".git")):
        if entry.name == ".git" and entry.path != "./.git":
            _remove(Path(entry.path))
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / ".git").exists():
            spare = Path("/.cladewright-git")
            spare.mkdir()
            command = ["bash", "-c", _PRUNE_SCRIPT, "bash", str(spare)]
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
