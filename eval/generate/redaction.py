"""Keeping a project's credentials out of the tasks that are made from it."""

import codecs
import hashlib
import json
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import UserError
from ...utils.credentials import find_keys, is_key_file, secret_values
from ...utils.files import content, write_atomically
from ...utils.formatting import first_few
from ..grants import read_grant
from .builder import Contents, TaskBuilder
from .project import Project
from .stand_ins import stand_in

MAX_NAMES = 10  # in one line of the summary
SHORT_SECRET = 16  # a shorter one may be part of some other word or number by chance
_UTF_16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_NOTES = {
    "left_out": "Left out these private files: {}.",
    "replaced": "Replaced keys with made-up ones of the same form in: {}.",
    "earlier": "These files were already in --out and hold keys: {}. Make the tasks again in a new folder.",
}


@dataclass
class _Scan:
    """What is known of one version of a file."""

    result: Path | bytes
    secrets: list[str] = field(default_factory=list)  # those that it holds
    checked: int = 0  # how many of the known secrets have been looked for


class Redactor:
    """Leaves out key files, and replaces every secret seen so far wherever it appears.

    A value may be recognizable in one file, by the name it is assigned to, and stand alone in a test or a
    commit's message. Each version of a file is scanned once. Any thread may use this.
    """

    def __init__(self, project: Project, out: Path, store: Path) -> None:
        self._folder, self._out, self._store = project.folder, out, store
        self._secrets: dict[str, None] = {}  # in the order in which they were found
        self._scans: dict[Path | bytes, _Scan] = {}
        self._lock = threading.Lock()
        # The names are kept in --out, so that a resumed command also reports on its earlier tasks.
        self._record = out / ".redacted" / f"{project.name}.json"
        if self._record.exists():
            self._places: dict[str, list[str]] = json.loads(self._record.read_text("utf-8"))
        else:
            self._places = {"left_out": [], "replaced": [], "earlier": _files_with_keys(out, project.name)}
            write_atomically(self._record, json.dumps(self._places, indent=2))
        self._secrets |= dict.fromkeys(read_grant(project.grant).secrets)
        for path in project.folder.iterdir():  # tracked or not
            if is_key_file(path.name) and path.is_file() and os.access(path, os.R_OK):
                self.learn(path.name, _decode(path)[0])

    def learn(self, name: str, text: str) -> None:
        """Remember the secrets in a file's text."""
        secrets = secret_values(text) if is_key_file(name) else find_keys(text)
        # A password such as 123456 is also an ordinary number in the code.
        self._secrets |= {secret: None for secret in secrets if not re.fullmatch(r"[\d.]{,9}", secret)}

    def files(self, *versions: Contents) -> list[Contents]:
        """Redact versions of the project together, so that they agree on what is secret."""
        with self._lock:
            kept = [self._without_key_files(files) for files in versions]
            for files in kept:
                for source in set(files.values()) - self._scans.keys():
                    self.learn("", _decode(source)[0])
                    self._scans[source] = _Scan(source)
            results: list[Contents] = []
            for files in kept:
                results.append({name: self._redacted(source) for name, source in files.items()})
                self._note("replaced", {name for name in files if self._scans[files[name]].secrets})
            return results

    def text(self, text: str, place: str) -> str:
        """Redact a text, which the summary calls `place`."""
        with self._lock:
            self.learn("", text)
            result = _replace(text, [secret for secret in self._secrets if secret in text])
            if result != text:
                self._note("replaced", {place})
            return result

    def note_left_out(self, names: set[str]) -> None:
        """Report files that were left out as private by some other rule."""
        with self._lock:
            self._note("left_out", names)

    def summary(self) -> list[str]:
        """Say what was left out or replaced, by place and never by value."""
        earlier = [name for name in self._places["earlier"] if (self._out / name).exists()]
        lines = []
        for kind, names in (self._places | {"earlier": earlier}).items():
            listed = first_few(names, MAX_NAMES)
            if len(names) > MAX_NAMES:
                listed += f", which {self._record} lists"
            if names:
                lines.append(_NOTES[kind].format(listed))
        return lines

    def _without_key_files(self, files: Contents) -> Contents:
        private = set(filter(is_key_file, files))
        sources = {files[name] for name in private}
        for name in private:
            self.learn(name, _decode(files[name])[0])
        # In the project's own folder, two names for one path are a link and its target.
        linked = {path for path in sources if isinstance(path, Path) and path.is_relative_to(self._folder)}
        private |= {name for name, source in files.items() if source in linked}
        self._note("left_out", private)
        return {name: source for name, source in files.items() if name not in private}

    def _redacted(self, source: Path | bytes) -> Path | bytes:
        scan = self._scans[source]
        if scan.checked == len(self._secrets):
            return scan.result
        text, encoding = _decode(source)
        found = [secret for secret in list(self._secrets)[scan.checked :] if secret in text]
        scan.checked = len(self._secrets)
        if found and _replace(text, found) != text:
            scan.secrets += found
            data = _replace(text, scan.secrets).encode(encoding, "surrogateescape")
            scan.result = self._stored(data, source) if isinstance(source, Path) else data
        return scan.result

    def _stored(self, data: bytes, original: Path) -> Path:
        """Write a copy that is executable if the original is."""
        path = self._store / f"{hashlib.sha256(data).hexdigest()}-{original.stat().st_mode:o}"
        if not path.exists():
            path.write_bytes(data)
            shutil.copymode(original, path)
        return path

    def _note(self, kind: str, places: set[str]) -> None:
        if not places.issubset(self._places[kind]):
            self._places[kind] = sorted(places.union(self._places[kind]))
            write_atomically(self._record, json.dumps(self._places, indent=2))


@contextmanager
def redacting(builder: TaskBuilder, project: Project) -> Iterator[Redactor]:
    """Provide a redactor, and add its summary to the builder's notes or to the error."""
    with builder.sandboxes.folder() as store:
        redactor = Redactor(project, builder.out, store)
        try:
            yield redactor
        except UserError as error:  # the tests may have failed for want of a key
            raise UserError("\n".join([str(error), *redactor.summary()])) from None
        builder.notes += redactor.summary()


def _decode(source: Path | bytes) -> tuple[str, str]:
    """Return a file's text, and the encoding that gives the same bytes again. Binary files are text too."""
    data = content(source)
    encoding = _UTF_16.get(data[:2], "utf-8")
    try:
        return data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "strict"), encoding
    except UnicodeDecodeError:
        return data.decode("utf-8", "surrogateescape"), "utf-8"


def _replace(text: str, secrets: list[str]) -> str:
    if not secrets:
        return text
    patterns = [
        re.escape(secret) if len(secret) >= SHORT_SECRET else rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])"
        for secret in sorted(secrets, key=len, reverse=True)  # one secret may begin with another
    ]
    return re.sub("|".join(patterns), lambda match: stand_in(match[0]), text)


def _files_with_keys(out: Path, project: str) -> list[str]:
    """Find keys in tasks that were made without redaction. Runs refer to them, so they are not rewritten."""
    folders = [*out.glob(f"{project}-*"), *out.glob(f".base/{project}-*")]
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    names = (path.relative_to(out).as_posix() for path in files)
    return sorted(name for name in names if is_key_file(name) or find_keys(_decode(out / name)[0]))
