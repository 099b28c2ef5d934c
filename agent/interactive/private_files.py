"""Which files the agent may not read until the user shares them: key files, and what git ignores."""

import json
import os
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from ...utils.credentials import is_key_file
from ...utils.files import write_atomically
from .gitignore import IgnoreRules, in_build_folder
from .repository import ReadableFiles, is_dependency

_COMPILED = re.compile(r"(.*?)__pycache__/([^/.]+)\.[^/]*pyc")
_BINARY_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
_HOLDS_RULES = (".gitignore", ".git/index", ".git/info/exclude")


class PrivateFiles:
    """Tracks which of a folder's files are private, and which the user has shared."""

    def __init__(self, store: Path) -> None:
        self.names: set[str] = set()  # as of the last `scan`
        self.declined: set[str] = set()  # the user has said no, and is not asked again in this session
        self._path = store / "private.json"
        self._shared_in_session: set[str] = set()
        self._shared_always: set[str] = set()
        self._pinned: set[str] = set()  # no rule covers these, because a turn moved them or changed the rules
        self._rules: IgnoreRules | None = None
        self._classified: set[str] = set()
        self._matched: set[str] = set()

    @property
    def shared(self) -> set[str]:
        return self._shared_in_session | self._shared_always

    def scan(self, readable: ReadableFiles) -> None:
        """Bring `names` up to date."""
        files = readable.files
        if self._path.exists():
            stored = json.loads(self._path.read_text("utf-8"))
            self._shared_always, self._pinned = set(stored["shared"]), set(stored["pinned"])
        self._pinned &= files.keys()
        self._classified &= files.keys()
        rules = IgnoreRules(readable)
        if rules != self._rules:
            self._rules, self._classified, self._matched = rules, set(), set()
        unclassified = [name for name in files.keys() - self._classified if not files[name].is_folder]
        self._matched |= _match(readable, rules, unclassified)
        self._classified.update(unclassified)
        found = (self._matched & files.keys()) | self._pinned
        found |= {_link_target(readable, name) for name in found if is_key_file(name)}
        self.names = {name for name in found - self.shared if name in files and files[name].is_file}
        self.names |= _copies_in_builds(readable, self.names) - self.shared
        if any(name.endswith(".py") for name in self.names):
            compiled = (name for name in files if name.endswith(".pyc"))
            self.names |= {name for name in compiled if source_of(name) in self.names}

    def notice_new(self, name: str, look: Callable[[], ReadableFiles]) -> None:
        """Classify a file that may have appeared during a turn. No file stops being private."""
        if name not in self._classified:
            before = self.names
            self.scan(look())
            self.names |= before

    def share(self, name: str, always: bool = False) -> None:
        self.names -= {other for other in self.names if source_of(other) == name}
        self._shared_in_session.add(name)
        if always:
            self._shared_always.add(name)
            self._save()

    def pin(self, names: Collection[str]) -> None:
        """Keep these private for as long as they exist, whatever the rules say."""
        self._pinned.update(names)
        with suppress(OSError):  # the turn may have filled the disk
            self._save()

    def keep_after_turn(self, readable: ReadableFiles, changed: Collection[str]) -> None:
        """Make sure that a turn which has changed the ignore rules has made no file public."""
        if any(name.endswith(_HOLDS_RULES) for name in changed):
            before = self.names
            self.scan(readable)
            if exposed := (before - self.names) & readable.files.keys():
                self.pin(exposed)

    def _save(self) -> None:
        stored = {"shared": sorted(self._shared_always), "pinned": sorted(self._pinned)}
        write_atomically(self._path, json.dumps(stored))


def source_of(name: str) -> str:
    """The module that a cached bytecode file was compiled from. Any other file is its own source."""
    match = _COMPILED.fullmatch(name)
    return f"{match[1]}{match[2]}.py" if match else name


def _match(readable: ReadableFiles, rules: IgnoreRules, names: list[str]) -> set[str]:
    if not names:
        return set()
    markers = (name for name in readable.files if name.endswith(("/pyvenv.cfg", "/conda-meta")))
    environments = (name.rpartition("/")[0] + "/" for name in markers)
    skipped = (".git/", *(place for place in environments if not place.endswith("../")))
    own = [name for name in names if not name.startswith(skipped) and not is_dependency(name)]
    ignored = rules.ignored({name for name in own if "/.git/" not in name} - rules.build_output(own))
    return {name for name in ignored if not _is_program(readable, name)} | set(filter(is_key_file, own))


def _copies_in_builds(readable: ReadableFiles, private: set[str]) -> set[str]:
    """A build often copies a settings file into its output."""
    sizes = set(map(readable.size, private))  # first, since a digest may take reading the file
    alike = [
        name for name in readable.files if sizes and readable.size(name) in sizes and in_build_folder(name)
    ]
    sizes = set(map(readable.size, alike))
    digests = {readable.digest(name) for name in private if readable.size(name) in sizes}
    return {
        name
        for name in alike
        if readable.digest(name) in digests and readable.content(readable.files[name]).strip()
    }


def _is_program(readable: ReadableFiles, name: str) -> bool:
    version = readable.files[name]
    return bool(version.mode & 0o100) and readable.content(version).startswith(_BINARY_PROGRAMS)


def _link_target(readable: ReadableFiles, name: str) -> str:
    return os.path.relpath(os.path.realpath(readable.folder / name), readable.folder)
