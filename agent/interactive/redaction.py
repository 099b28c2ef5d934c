"""Masking secrets in all that goes to the model's provider, or into a saved conversation or task."""

import os
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar, cast

from ...utils.credentials import find_keys, is_key_file, secret_values
from .repository import ReadableFiles
from .snapshots import Changes, FileState, Snapshots

Shape = TypeVar("Shape")
MAX_SETTINGS_BYTES, MAX_SETTINGS_FILES = 2**16, 500
_MASK = re.compile(r"\[hidden(:[0-9a-f]{6})?\]")
# One file's part of `git show` or `git log -p`, which read the history and not the file.
_GIT_PATCH = re.compile(
    r"""(?m)^diff --git .* "?\w/(.*?)"?\n(?:(?!diff |@@).+\n){1,8}(@@.*(?:\n[-+ @\\].*)+)"""
)
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSW")


class Secrets:
    """Gives each secret a mask of its own, such as `[hidden:3fa9c1]`, for the length of a session."""

    def __init__(self, env: Mapping[str, str]) -> None:
        """`env` holds the variables that the user passes to the sandbox."""
        self._masks: dict[str, str] = {}
        self._shared: set[str] = set()
        self._shared_files: set[str] = set()
        self._held_by_agent: dict[str, str] = {}  # by mask
        self._scanned: set[int | str] = set()  # hashes of texts, and digests of files
        variables = (f"{name}={value}" for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
        self._add(secret_values("\n".join([*variables, *map("=".join, env.items())])))

    def learn(self, readable: ReadableFiles, private: Iterable[str]) -> None:
        """Take in the values that private files hold, which may have no shape that a pattern could know."""
        likeliest_first = sorted(private, key=lambda name: (not is_key_file(name), name.count("/"), name))
        for name in likeliest_first[:MAX_SETTINGS_FILES]:
            version = readable.files.get(name)
            if version and version.digest not in self._scanned:
                self._scanned.add(version.digest)
                self._add(_values_in(readable, version))

    def share(self, readable: ReadableFiles, name: str) -> None:
        """Stop masking what is in a file that the user has shared."""
        self._shared_files.add(name)
        if name in readable.files:
            self._shared |= _values_in(readable, readable.files[name])
            self._masks = {secret: mask for secret, mask in self._masks.items() if secret not in self._shared}

    def hide(self, value: Shape, from_agent: bool = False) -> Shape:
        """Return a masked copy of a text, or of lists and dictionaries of text."""
        map_text(value, self._scan)
        longest_first = sorted(self._masks.items(), key=lambda item: -len(item[0]))

        def mask_text(text: str) -> str:
            for secret, mask in longest_first:
                if secret in text:
                    text = text.replace(secret, mask)
                    if from_agent:
                        self._held_by_agent[mask] = secret
            return text

        return map_text(value, mask_text)

    def unhide(self, value: Shape) -> Shape:
        """Put the secrets back in a model's reply, so that code which it copies stays right.

        This covers only those that the agent has had already. It must not learn any other by naming its mask.
        """
        held = self._held_by_agent
        return map_text(value, lambda text: _MASK.sub(lambda mask: held.get(mask[0], mask[0]), text))

    def are_in(self, name: str, data: bytes) -> bool:
        text = data.decode(errors="replace")
        return is_key_file(name) or self.hide(text) != text

    def _scan(self, text: str) -> str:
        if hash(text) not in self._scanned:  # each request repeats the whole conversation
            self._scanned.add(hash(text))
            self._add(find_keys(text))
            for name, hunks in _GIT_PATCH.findall(text):
                if is_key_file(name) and name not in self._shared_files:
                    self._add({hunks.strip()})
        return text

    def _add(self, found: set[str]) -> None:
        found |= {secret.replace("\r\n", "\n") for secret in found}  # as tools read it
        for secret in found - self._shared - self._masks.keys():
            if not _MASK.search(secret):
                self._masks[secret] = f"[hidden:{secrets.token_hex(3)}]"


def overwritten_secrets(snapshots: Snapshots, changes: Changes) -> list[str]:
    """The files in which a mask has been written over a secret, as by copying from an earlier session."""
    found = []
    for name, (before, after) in changes.items():
        if before and after:
            old, new = (snapshots.content(version).decode(errors="replace") for version in (before, after))
            has_new_masks = len(_MASK.findall(new)) > len(_MASK.findall(old))
            if has_new_masks and any(old.count(value) > new.count(value) for value in secret_values(old)):
                found.append(name)
    return found


def _values_in(readable: ReadableFiles, version: FileState) -> set[str]:
    data = readable.content(version)
    return secret_values(data.decode("utf-8-sig", "replace")) if len(data) <= MAX_SETTINGS_BYTES else set()


def map_text(value: Shape, change: Callable[[str], str]) -> Shape:
    """Return a copy of nested lists and dictionaries, with `change` applied to each text in them."""
    if isinstance(value, list):
        return cast(Shape, [map_text(item, change) for item in value])
    if isinstance(value, dict):
        return cast(Shape, {key: map_text(item, change) for key, item in value.items()})
    return cast(Shape, change(value)) if isinstance(value, str) else value
