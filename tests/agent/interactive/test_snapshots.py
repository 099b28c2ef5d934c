"""Undo after any sequence of file operations restores the tree."""

import os
import shutil
from contextlib import closing, suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_files
from terminal import state

from cladewright.agent.interactive.git_guard import GuardRules
from cladewright.agent.interactive.recording import Recording, finish_turn
from cladewright.agent.interactive.snapshots import Snapshots
from cladewright.agent.interactive.undo import undo_last

FILES = {"a.txt": "aa", "b.bin": b"\0\xff", "d/c.txt": "cc", "d/e/f é.txt": ""}
NAMES = st.sampled_from([*FILES, "d", "d/e", "new", "new/a.txt"])


def overwrite_keeping_times(path, other):
    before = path.stat()
    path.write_bytes(b"x" * before.st_size)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def remove(path, other):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()


OPERATIONS = {
    "write": lambda path, other: path.write_text(other.name),
    "overwrite, keeping the size and times": overwrite_keeping_times,
    "remove": remove,
    "rename": lambda path, other: path.replace(other),
    "make a folder": lambda path, other: path.mkdir(parents=True),
    "symbolic link": lambda path, other: path.symlink_to(other),
    "hard link": lambda path, other: path.hardlink_to(other),
    "make private": lambda path, other: path.chmod(0o700),
    "make read-only": lambda path, other: path.chmod(0o555),
}
TURNS = st.lists(st.tuples(st.sampled_from(list(OPERATIONS)), NAMES, NAMES), min_size=2, max_size=12)


@settings(max_examples=60)
@given(st.lists(TURNS, min_size=1, max_size=3))
def test_undo_restores_the_tree_turn_by_turn(tmp_path_factory, turns):
    folder, earlier = write_files(tmp_path_factory.mktemp("project"), FILES), []
    with closing(Snapshots(folder, tmp_path_factory.mktemp("store"))) as snapshots, snapshots.locked():
        for operations in turns:
            before = state(folder)
            snapshots.scan()
            Recording(snapshots, "a turn", GuardRules([], git_is_read_only=False), monitored=False)
            for operation, name, other in operations:
                with suppress(OSError):
                    OPERATIONS[operation](folder / name, folder / other)
            finish_turn(snapshots)
            if state(folder) != before:
                earlier.append(before)
        while earlier:
            snapshots.scan()
            assert not undo_last(snapshots).kept
            assert state(folder) == earlier.pop()
