"""Our own Python, mounted read-only in a container whose image may have an old one, or none."""

import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ...bootstrap import PACKAGE, call_main
from ..spec import resolve_mounts, site_folders

INSIDE = Path("/.cladewright")


def mounts(folder: Path, hidden: Iterable[Path]) -> dict[Path, Path]:
    """Return each place in the container, and what is mounted there. `folder` gets the mount points."""
    python, _, libraries = _installation()
    standard = Path(sysconfig.get_path("stdlib"))
    packages = [*site_folders(python), standard / "site-packages"]
    readable, masked, _ = resolve_mounts([python, standard, *libraries], [*hidden, *packages])
    empty = folder / "empty"
    empty.mkdir()
    shown = {_mounted_at(path): Path(path) for path in readable}
    shown[INSIDE / "cladewright/agent"] = PACKAGE / "agent"
    for place, source in shown.items():
        point = folder / place.relative_to(INSIDE)
        (point if source.is_dir() else point.parent).mkdir(parents=True, exist_ok=True)
        point.touch()
    return {INSIDE: folder, **shown, **{_mounted_at(path): empty for path in masked}}


def command() -> list[str]:
    """Return the container's command. It uses our loader and C library, so the image's do not matter."""
    python, loader, libraries = _installation()
    search = ":".join(str(_mounted_at(folder)) for folder in libraries)
    loading = [str(_mounted_at(loader)), "--library-path", search] if loader else []
    start = call_main("agent.sandbox.container.init", INSIDE, package=INSIDE / "cladewright")
    return [*loading, str(_mounted_at(python)), "-I", "-S", "-B", "-X", "utf8", *start]


def _mounted_at(path: Path | str) -> Path:
    """Return a host path's place inside. The layout is kept, so that Python finds its libraries."""
    return INSIDE / "host" / Path(path).relative_to("/")


@cache
def _installation() -> tuple[Path, Path | None, list[Path]]:
    """Return the interpreter, its loader unless it is static, and the folders of its shared libraries."""
    lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    mapped = sorted({Path(line[line.index("/") :]) for line in lines if "/" in line})
    loader = next((path for path in mapped if path.name.startswith("ld-")), None)
    core = [path.parent for path in mapped if path.name.startswith(("ld-", "libc.", "libc-", "libpython"))]
    own = [] if sys.base_prefix == "/usr" else [Path(sys.base_prefix, "lib").resolve()]  # as in conda
    return Path(sys.executable).resolve(), loader, list(dict.fromkeys([*own, *core]))
