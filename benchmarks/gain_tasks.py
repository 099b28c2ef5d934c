"""The tasks of the real-model runs: short HumanEval problems in both kinds, and the easy bundled tasks.

    python benchmarks/gain_tasks.py humanevalpack.jsonl OUT

Short problems keep a run within hours on a CPU. Half of them are sealed, so that the verdict can decide.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from harness import ROOT, scratch

PROBLEMS = 104
SPLITS = ("sealed", "train", "sealed", "holdout")


def family(settings):
    return tomllib.loads(settings.read_text())["family"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    rows = given.source.read_text().splitlines()
    rows.sort(key=lambda row: sum(len(json.loads(row)[part]) for part in ("prompt", "canonical_solution")))
    with scratch() as folder:
        (folder / "shortest.jsonl").write_text("\n".join(rows[:PROBLEMS]))
        for kind in ("humanevalfix", "humaneval"):
            command = ["tasks", "import", kind, folder / "shortest.jsonl", "--out", given.out / kind]
            subprocess.run([sys.executable, "-m", "cladewright", *command], check=True)
    imported = list(given.out.glob("human*/*/task.toml"))
    families = sorted({family(settings) for settings in imported})
    random.Random(0).shuffle(families)
    for settings in imported:
        if "split" not in tomllib.loads(settings.read_text()):
            split = SPLITS[families.index(family(settings)) % len(SPLITS)]
            settings.write_text(f'split = "{split}"\n{settings.read_text()}')
    for settings in (ROOT / "tasks").rglob("task.toml"):
        if tomllib.loads(settings.read_text()).get("level") == "easy":
            shutil.copytree(settings.parent, given.out / "easy" / settings.parent.name, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
