"""Reading a benchmark that comes as a JSON Lines file."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ....config import read_text
from ....errors import UserError

Row = TypeVar("Row", bound=BaseModel)


def read_rows(file: Path, shape: type[Row], kind: str, name_of: Callable[[Row], str]) -> dict[str, Row]:
    """Return the file's rows by task name. `kind` says in an error what each line should be."""
    rows: dict[str, Row] = {}
    for number, line in enumerate(read_text(file).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = shape.model_validate_json(line)
        except ValidationError as errors:
            error = errors.errors()[0]
            problem = ": ".join([*map(str, error["loc"]), error["msg"]])
            raise UserError(
                f"Line {number} of {file} is not {kind} ({problem}). Give one JSON object on each line."
            ) from None
        if rows.setdefault(name_of(row), row) != row:
            raise UserError(f"Line {number} of {file} gives {name_of(row)} again. Remove one.")
    return rows
