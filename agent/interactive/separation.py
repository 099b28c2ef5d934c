"""Telling the agent's changes to a file from the user's, so that only the agent's are committed."""

import stat
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ...utils.diffs import merge_adjoining
from ...utils.git import merge


class Version(NamedTuple):
    """A file or a link, as git stores it."""

    mode: int
    data: bytes


class Edit(NamedTuple):
    """What one turn did to a file. None is no file."""

    before: Version | None
    after: Version | None
    started: float


class Overlap(Exception):
    """Two changes touch the same lines."""


def agents_version(
    head: Version | None, now: Version | None, edits: list[Edit], last_commit: Callable[[], float]
) -> Version | None:
    """Return `head` with those of the agent's edits, latest first, that the file still has.

    The user may have committed the older edits already. `last_commit` gives the time of the file's last one.
    """

    def is_committed(edit: Edit) -> bool:
        with suppress(Overlap):
            if apply(edit.before, edit.after, head) == head:
                return True
        return last_commit() > edit.started

    without = [now]  # the file without the latest edit, then without the latest two, and so on
    with suppress(Overlap):
        for edit in edits:
            if without[-1] != head:
                without.append(apply(edit.after, edit.before, without[-1]))
    for count, users in reversed(list(enumerate(without))):
        if users != head and count < len(edits) and not is_committed(edits[count]):
            break
        with suppress(Overlap):
            return apply(users, now, head)
    # The user may only have added lines among the agent's, as in a file that it made.
    version = head
    for edit in reversed(edits):
        if last_commit() <= edit.started:
            version = apply(edit.before, edit.after, version)
    old, new, kept = (Counter(each.data.splitlines() if each else ()) for each in (head, version, now))
    if (new - old) - (kept - old) or (old - new) - (old - kept):
        raise Overlap
    return version


def apply(before: Version | None, after: Version | None, target: Version | None) -> Version | None:
    """Make a change to another version of the file, or raise Overlap."""
    if target in (before, after):
        return after
    if before == after:
        return target
    if not (before and after and target and all(stat.S_ISREG(each.mode) for each in (before, after, target))):
        raise Overlap
    data = target.data if before.data == after.data else merge(target.data, before.data, after.data)
    if data is None and (data := merge_adjoining(target.data, before.data, after.data)) is None:
        raise Overlap
    return Version(target.mode if before.mode == after.mode else after.mode, data)
