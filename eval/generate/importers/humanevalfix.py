"""HumanEvalFix: the Python part of HumanEvalPack, as a JSON Lines file."""

import ast
import re
from functools import partial
from pathlib import Path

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


class Row(BaseModel):
    task_id: str = Field(pattern=r"^Python/\d+$")
    entry_point: str = Field(pattern=r"^[A-Za-z_]\w*$")
    declaration: str
    buggy_solution: str
    canonical_solution: str
    docstring: str
    test: str


def candidates(source: Path, builder: TaskBuilder) -> list[Candidate]:
    file = next(source.glob(IN_REPOSITORY), source / "humanevalpack.jsonl") if source.is_dir() else source
    rows = read_rows(file, Row, "a Python row of HumanEvalFix", _name)
    return [Candidate(name, partial(_build, builder, row)) for name, row in rows.items()]


def _name(row: Row) -> str:
    return slug("humanevalfix", row.task_id.partition("/")[2].zfill(3), row.entry_point)


def _build(builder: TaskBuilder, row: Row) -> TaskDraft:
    name = row.entry_point
    buggy = (row.declaration + row.buggy_solution).strip() + "\n"
    fixed = (row.declaration + row.canonical_solution).strip() + "\n"
    draft = TaskDraft(
        f"`{name}` in {name}.py has a bug. This is what it should do:\n\n{row.docstring}",
        {f"{name}.py": buggy.encode()},
        solution={f"{name}.py": fixed.encode()},
        options={"family": slug("humanevalfix", name), "credit": CREDIT},
    )
    used = [found for found in re.findall(r"^def (\w+)", fixed, re.M) if f"{found}(" in row.test]
    try:
        cases = _cases(row.test)
    except SyntaxError as error:
        raise CandidateRejected("its tests are not valid Python", str(error)) from None
    preamble = f"from {name} import {', '.join(dict.fromkeys([*used, name]))}"
    return with_cases(builder, draft, name, preamble, cases)


def _cases(test: str) -> list[str]:
    """Return each statement of `check` that asserts something, after those that prepare for it."""
    checks = [node for node in parse(test).body if isinstance(node, ast.FunctionDef)]
    setup = ["import random", "random.seed(0)"] if "random" in test else []
    cases = []
    for statement in (statement for check in checks for statement in check.body):
        asserts = [node.test for node in ast.walk(statement) if isinstance(node, ast.Assert)]
        if not all(isinstance(claim, ast.Constant) for claim in asserts):
            cases.append("\n".join([*setup, ast.unparse(statement)]))
        elif not asserts:
            setup.append(ast.unparse(statement))
    return cases
