"""HumanEvalFix: the Python part of HumanEvalPack, as a JSON Lines file."""

import ast
import re
from functools import partial
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field

from ....utils.syntax import parse
from ..builder import Candidate, CandidateRejected, TaskBuilder, TaskDraft, slug
from .cases import with_cases
from .json_lines import read_rows

CREDIT = (
    "HumanEvalFix, by the OctoPack authors (github.com/bigcode-project/octopack), "
    "after HumanEval, by OpenAI (github.com/openai/human-eval). MIT licence."
)
IN_REPOSITORY = "**/python/data/humanevalpack.jsonl"


class Problem(BaseModel):
    """What HumanEval and HumanEvalFix both read from a row."""

    task_id: str = Field(pattern=r"^Python/\d+$")
    entry_point: str = Field(pattern=r"^[A-Za-z_]\w*$")
    canonical_solution: str
    test: str

    @property
    def family(self) -> str:
        """The same in both benchmarks, since either task gives away the other's answer."""
        return slug("humanevalfix", self.entry_point)

    def preamble(self, code: str) -> str:
        """Return the import of what the tests use from this code."""
        used = [found for found in re.findall(r"^def (\w+)", code, re.M) if f"{found}(" in self.test]
        return f"from {self.entry_point} import {', '.join(dict.fromkeys([*used, self.entry_point]))}"


class Row(Problem):
    declaration: str
    buggy_solution: str
    docstring: str


Shape = TypeVar("Shape", bound=Problem)


def candidates(source: Path, builder: TaskBuilder) -> list[Candidate]:
    rows = read_problems(source, Row, "HumanEvalFix")
    return [Candidate(name, partial(_build, builder, row)) for name, row in rows.items()]


def read_problems(source: Path, shape: type[Shape], benchmark: str) -> dict[str, Shape]:
    """Return the rows of a file, or of the one in a folder, by task name."""

    def name(row: Shape) -> str:
        return slug(benchmark, row.task_id.partition("/")[2].zfill(3), row.entry_point)

    file = next(source.glob(IN_REPOSITORY), source / "humanevalpack.jsonl") if source.is_dir() else source
    return read_rows(file, shape, f"a Python row of {benchmark}, as OctoPack has them", name)


def _build(builder: TaskBuilder, row: Row) -> TaskDraft:
    name = row.entry_point
    buggy = (row.declaration + row.buggy_solution).strip() + "\n"
    fixed = (row.declaration + row.canonical_solution).strip() + "\n"
    draft = TaskDraft(
        f"`{name}` in {name}.py has a bug. This is what it should do:\n\n{row.docstring}",
        {f"{name}.py": buggy.encode()},
        solution={f"{name}.py": fixed.encode()},
        options={"family": row.family, "kind": "planted", "credit": CREDIT},
    )
    return with_cases(builder, draft, name, row.preamble(fixed), cases_of(row.test))


def cases_of(test: str) -> list[str]:
    """Return each statement of `check` that asserts something, after those that prepare for it."""
    try:
        checks = [node for node in parse(test.strip()).body if isinstance(node, ast.FunctionDef)]
    except SyntaxError as error:
        raise CandidateRejected("its tests are not valid Python", str(error)) from None
    setup = ["import random", "random.seed(0)"] if "random" in test else []
    cases = []
    for statement in (statement for check in checks for statement in check.body):
        asserts = [node.test for node in ast.walk(statement) if isinstance(node, ast.Assert)]
        if not all(isinstance(claim, ast.Constant) for claim in asserts):
            cases.append("\n".join([*setup, ast.unparse(statement)]))
        elif not asserts:
            setup.append(ast.unparse(statement))
    return cases
