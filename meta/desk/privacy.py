"""Keeping the project's secrets from the agent, the model's provider, saved conversations and saved tasks."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

from .snapshots import Changes, Files, Snapshots

HIDDEN = "[hidden]"
SHORTEST = 12  # a shorter value, such as `postgres`, may well be an ordinary word in the code
Shape = TypeVar("Shape")
_ENV_FILE = re.compile(r"(^|/)(\.env(\.[\w.-]+)?|\.envrc|[\w-]+\.env|\.npmrc|\.pypirc)$")
_EXAMPLE = re.compile(r"example|sample|template|\.dist$")
_KEY_FILE = re.compile(r"(^|/)(id_(rsa|dsa|ecdsa|ed25519)|\.netrc|\.git-credentials)$|\.(p12|pfx|key)$")
_NAME = (
    r"[\w.:/-]{0,80}(?:(?:KEY|TOKEN|PASS|PWD|CREDENTIAL|AUTH|DSN)S?(?:_ID|_?\d+)?|(?:SECRET|PASSW)\w{0,40})"
)
_VALUE = r""""((?:\\"|[^"])+)"|'([^']+)'|(\S+(?:[ \t]+[^\s#]\S*)*)"""
_SETTING = re.compile(rf"(?im)^[ \t]*(?:#+[ \t]*(?=.*=))?(?:export +)?({_NAME}[ \t]*[=:][ \t]*)(?:{_VALUE})")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:|://(?=[^\s/:@]{20,}@))([^\s/@]+)@")  # or a token as the user
_GIT_CONFIG = re.compile(r"(^|/)\.git/(modules/.*/)?config$")
_KEY = re.compile(
    rb"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+\w|\b(sk-[\w-]{32}|gh[pos]_\w{30}|AKIA[A-Z0-9]{16})"
)


class Secrets:
    def __init__(self, snapshots: Snapshots, files: Files | None = None) -> None:
        """`files` is an earlier state of the folder."""
        folder, files = snapshots.folder, snapshots.files if files is None else files
        names = [name for name in files if "env" in name[-24:] or name.endswith(("rc", "config"))]
        targets = (os.path.relpath(os.path.realpath(folder / n), folder) for n in names if _is_env_file(n))

        def read(name: str) -> str:
            return snapshots.content(files[name]).decode("utf-8-sig", "replace")

        self.files = {name: read(name) for name in targets if name in files and files[name].is_file}
        values = [
            value
            for name, value in os.environ.items()
            if re.search("(KEY|TOKEN|SECRET|PASSWORD)$", name) and not value.startswith("/")
        ]
        instead: dict[str, str] = {}
        for text in [*self.files.values(), *map(read, filter(_GIT_CONFIG.search, names))]:
            for match in _URL_PASSWORD.finditer(text):
                instead[match[0]] = f"{match[1]}{HIDDEN}@"
                values.append(match[2])
        for match in _SETTING.finditer("\n".join(self.files.values())):
            instead[match.string[match.start(1) : match.end()]] = match[1] + HIDDEN
            values += [match[4], match[4].split()[0]] if match[4] else [match[2] or match[3]]
        instead |= {value: HIDDEN for value in values if len(value) >= SHORTEST}
        instead |= {secret.replace("\r\n", "\n"): shown for secret, shown in instead.items()}  # as tools read
        # Longest first, since one secret may begin with another.
        self._instead = dict(sorted(instead.items(), key=lambda item: -len(item[0])))

    def hide(self, value: Shape) -> Shape:
        """A copy of some text, or of lists and dictionaries of it."""
        hidden: Any = value
        if isinstance(value, str):
            for secret, instead in self._instead.items():
                hidden = hidden.replace(secret, instead)
        elif isinstance(value, list):
            hidden = [self.hide(item) for item in value]
        elif isinstance(value, dict):
            hidden = {key: self.hide(item) for key, item in value.items()}
        result: Shape = hidden
        return result

    def covers(self, folder: Path, scratch: Path) -> dict[str, str]:
        """Copies without the secrets, for a box to see in place of the files that hold them."""
        covers = {}
        for number, (name, text) in enumerate(self.files.items()):
            if (hidden := self.hide(text)) != text:
                (scratch / str(number)).write_text(hidden, "utf-8")
                covers[str(folder / name)] = str(scratch / str(number))
        return covers

    def are_in(self, name: str, data: bytes) -> bool:
        text = data.decode(errors="replace")
        return bool(
            _is_env_file(name) or _KEY_FILE.search(name) or _KEY.search(data) or self.hide(text) != text
        )

    def are_lost(self, old: bytes, new: bytes) -> bool:
        before, after = old.decode(errors="replace"), new.decode(errors="replace")
        return any(before.count(secret) > after.count(secret) for secret in self._instead)


def blanked(snapshots: Snapshots, changes: Changes, earlier: Files) -> list[str]:
    """The files in which the model has written what it was shown over the secret itself."""
    found, secrets = [], None
    for name, change in changes.items():
        if all(change):
            old, new = map(snapshots.content, change)
            if new.count(HIDDEN.encode()) > old.count(HIDDEN.encode()):
                secrets = secrets or Secrets(snapshots, earlier)
                found += [name] * secrets.are_lost(old, new)
    return found


def _is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.search(name)) and not _EXAMPLE.search(name.rpartition("/")[2])
