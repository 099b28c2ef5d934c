"""Our own Python, lent read-only to a container whose image may have an old one, or none."""

import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from ...bootstrap import PACKAGE, call_main
from ..spec import resolve_mounts, site_folders

INSIDE = Path("/.cladewright")


def mounts(folder: Path, hidden: Iterable[Path]) -> dict[Path, Path]:
    """Each place in the container, and what is shown there. `folder` gets the mount points."""
    python, _, libraries = _parts()
    standard = Path(sysconfig.get_path("stdlib"))
    packages = [*site_folders(python), standard / "site-packages"]
    readable, masked, _ = resolve_mounts([python, standard, *libraries], [*hidden, *packages])
    (empty := folder / "empty").mkdir()
    shown = {_mounted_at(path): Path(path) for path in readable}
    shown[INSIDE / "cladewright/agent"] = PACKAGE / "agent"
    for place, source in shown.items():
        point = folder / place.relative_to(INSIDE)
        (point if source.is_dir() else point.parent).mkdir(parents=True, exist_ok=True)
        point.touch()
    return {INSIDE: folder, **shown, **{_mounted_at(path): empty for path in masked}}


def command() -> list[str]:
    """Through our own loader and C library, so that the image's, glibc or musl, do not matter."""
    python, loader, libraries = _parts()
    search = ":".join(str(_mounted_at(folder)) for folder in libraries)
    loading = [str(_mounted_at(loader)), "--library-path", search] if loader else []
    start = call_main("agent.sandbox.container.init", INSIDE, package=INSIDE / "cladewright")
    return [*loading, str(_mounted_at(python)), "-I", "-S", "-B", "-X", "utf8", *start]


def _mounted_at(path: Path | str) -> Path:
    """The layout is kept, so that Python finds its library, and each library its neighbours."""
    return INSIDE / "host" / Path(path).relative_to("/")


@cache
def _parts() -> tuple[Path, Path | None, list[Path]]:
    """The interpreter, its loader unless it is static, and the folders of its shared libraries."""
    lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    mapped = sorted({Path(line[line.index("/") :]) for line in lines if "/" in line})
    loader = next((path for path in mapped if path.name.startswith("ld-")), None)
    core = [path.parent for path in mapped if path.name.startswith(("ld-", "libc.", "libc-", "libpython"))]
    own = [] if sys.base_prefix == "/usr" else [Path(sys.base_prefix, "lib").resolve()]  # as in conda
    return Path(sys.executable).resolve(), loader, list(dict.fromkeys([*own, *core]))
