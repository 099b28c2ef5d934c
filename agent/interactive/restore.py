"""Putting files back as a snapshot has them."""

import stat
from contextlib import suppress

from . import safe_fs
from .snapshots import Changes, Files, FileState, Snapshots

Wanted = dict[str, FileState | None]


def move_back(snapshots: Snapshots, wanted: Wanted, changes: Changes) -> Files:
    """Move back the files with no copy that were only moved. Return the folder's files afterwards."""
    now = dict(snapshots.files)
    uncopied = {
        v.digest: name for name, (_, v) in changes.items() if v and not v.copied and now.get(name) == v
    }
    for name, version in wanted.items():
        if version and version.digest in uncopied and (name not in now or now[name].copied):
            with (
                suppress(OSError),
                safe_fs.writable_path(snapshots.folder, uncopied[version.digest]) as moved,
                safe_fs.writable_path(snapshots.folder, name, make=True) as path,
            ):
                moved.rename(path)
                now[name] = now.pop(uncopied[version.digest])
    return now


def leaving(snapshots: Snapshots, wanted: Wanted, now: Files) -> Files:
    """Return the files that `move_back` has replaced, or that `restore` will replace or remove."""
    return {
        name: old
        for name, version in wanted.items()
        if (old := snapshots.files.get(name))
        and old.is_file
        and (old.copied or (now.get(name) == old and (not version or snapshots.can_restore(version))))
    }


def restore(snapshots: Snapshots, wanted: Wanted, now: Files) -> dict[str, OSError]:
    """Put the files back, and return the error for each that could not be."""
    failed: dict[str, OSError] = {}
    for name, version in sorted(wanted.items(), reverse=True):  # contents before their folder
        if (old := now.get(name)) and (
            not version or (version.is_folder != old.is_folder and snapshots.can_restore(version))
        ):
            try:
                with suppress(FileNotFoundError), safe_fs.writable_path(snapshots.folder, name) as path:
                    safe_fs.remove(path)
            except OSError as error:
                if not old.is_folder:  # what keeps a folder is reported, or is the user's
                    failed[name] = error
    for name, version in sorted(wanted.items()):
        try:
            if version:
                _put(snapshots, name, version, now.get(name))
        except OSError as error:
            failed[name] = error
    return failed


def _put(snapshots: Snapshots, name: str, version: FileState, old: FileState | None) -> None:
    with safe_fs.writable_path(snapshots.folder, name, make=snapshots.can_restore(version)) as path:
        if version.copied:
            safe_fs.write(path, version.mode, snapshots.content(version))
        elif old and old.digest == version.digest and not path.is_symlink():
            path.chmod(stat.S_IMODE(version.mode))
        elif copy := snapshots.large_files.find(version.digest):
            with copy.open("rb") as source:
                safe_fs.write_file(path, version.mode, source)
            status = path.lstat()
            snapshots.relabel(
                version.digest, safe_fs.identity(status.st_ino, status.st_size, status.st_mtime_ns)
            )
        else:
            raise FileNotFoundError(name)
