"""HumanEval: a function to write from its docstring. It comes in the same file as HumanEvalFix."""

from functools import partial
from pathlib import Path

from ..builder import Candidate, TaskBuilder, TaskDraft
from . import humanevalfix
from .cases import with_cases

CREDIT = (
    "HumanEval, by OpenAI (github.com/openai/human-eval), as packaged by the OctoPack authors "
    "(github.com/bigcode-project/octopack). MIT licence."
)


class Row(humanevalfix.Problem):
    prompt: str
    example_test: str = ""


def candidates(source: Path, builder: TaskBuilder) -> list[Candidate]:
    rows = humanevalfix.read_problems(source, Row, "HumanEval")
    return [Candidate(name, partial(_build, builder, row)) for name, row in rows.items()]


def _build(builder: TaskBuilder, row: Row) -> TaskDraft:
    name = row.entry_point
    empty = row.prompt.strip() + "\n    raise NotImplementedError\n"
    written = (row.prompt + row.canonical_solution).strip() + "\n"
    draft = TaskDraft(
        f"`{name}` in {name}.py is not written yet. Write it, so that it does what its docstring says.",
        {f"{name}.py": empty.encode()},
        solution={f"{name}.py": written.encode()},
        options={"family": row.family, "kind": "written", "credit": CREDIT},
    )
    cases, examples = humanevalfix.cases_of(row.test), humanevalfix.cases_of(row.example_test)
    return with_cases(builder, draft, name, row.preamble(written), cases, examples)
