"""A short run, for tests of the editor."""

from scripted import Scripted
from support import cli_json, is_editor, make_suite


def evolve(tmp_path, script, *flags, edits=1, native_tools=True, rounds=0):
    """A run of `hill`, which tries the seed on every task and then makes one edit at a time."""
    tasks = tmp_path / "tasks" if (tmp_path / "tasks").exists() else make_suite(tmp_path / "tasks", (2, 1, 1))
    with Scripted(script, native_tools=native_tools) as server:
        usual = [
            "--tasks",
            tasks,
            "--run-dir",
            tmp_path / "run",
            "--max-rounds",
            rounds,
            "--policy",
            "hill",
            "--quick",
        ]
        run = cli_json("evolve", *server.flags("ollama"), *usual, "--generations", edits, *flags)
    return run, [seen for seen in server.seen if is_editor(seen)]
