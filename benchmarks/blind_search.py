"""How many tasks of each kind a genome solves that only tries one-token changes, with no model.

The search is bounded, so this also counts the tasks whose own solution changes a single token.
"""

import argparse
from collections import Counter
from pathlib import Path

from harness import row, scratch, scripted, support, timed

from cladewright.eval.dataset import load_tasks
from cladewright.eval.generate.fairness import changes_one_token

TARGET = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="of tasks")
    folders = [folder.resolve() for folder in parser.parse_args().folders]
    tasks = load_tasks(folders)
    with scratch(), scripted.Scripted(lambda seen: scripted.Say("OK.")) as server:
        flags = [*server.flags("compat"), *(word for folder in folders for word in ("--tasks", folder))]
        run = timed(
            *support.COMMAND, "eval", *flags, "--agent", Path(__file__).with_name("one_token"), "--json"
        )
    outcomes = {trial["task"]: trial["outcome"] for trial in run.json["trials"]}
    for kind in sorted({task.kind for task in tasks}):
        chosen = [task for task in tasks if task.kind == kind]
        seen = Counter(outcomes[task.name] for task in chosen)
        small = sum(changes_one_token(task.project, task.solution) for task in chosen)
        target = () if kind == "planted" else (f"under {TARGET:.0%}", seen["pass"] < TARGET * len(chosen))
        row(f"{kind}: solved, with outcomes {dict(seen)}", f"{seen['pass']} of {len(chosen)}", *target)
        row(f"{kind}: the solution changes one token", f"{small} of {len(chosen)}")
    row("CPU time", f"{run.cpu:.0f} s")


if __name__ == "__main__":
    main()
