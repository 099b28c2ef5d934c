"""The file of patches that the official SWE-bench harness reads."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..errors import UserError
from ..utils.files import write_atomically
from .task import Task


class Predictions:
    """Whatever is wrong with the file is found before anything is spent. It is whole after every trial."""

    def __init__(self, file: Path, author: str, tasks: Sequence[Task]) -> None:
        self._file = file = file.expanduser()
        self._author = re.sub(r"[^\w.-]+", "-", author)[:200]  # the harness names a folder after it
        self._ids = {task.name: task.options.instance_id or task.name for task in tasks}
        self._rows: dict[str, str] = {}
        if file.suffix not in (".json", ".jsonl") or file.is_dir():
            raise UserError(f"The harness cannot read {file}. Name a file that ends in .jsonl or .json.")
        if not (file.parent.is_dir() and os.access(file.parent, os.W_OK)):
            raise UserError(f"Cannot write in {file.parent}. Give --predictions a file in a folder of yours.")
        for instance, count in Counter(self._ids.values()).items():
            if count > 1:
                raise UserError(f"{count} tasks have the instance_id {instance}. Leave all but one out.")

    def add(self, task: str, patch: str) -> None:
        row = {"instance_id": self._ids[task], "model_name_or_path": self._author, "model_patch": patch}
        self._rows[task] = json.dumps(row)
        rows = [self._rows[name] for name in sorted(self._rows)]
        text = "\n".join(rows) if self._file.suffix == ".jsonl" else "[" + ",\n".join(rows) + "]"
        write_atomically(self._file, text + "\n")
