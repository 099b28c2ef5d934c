"""QuixBugs: forty classic algorithms, each with a defect on one line."""

import ast
import json
import re
import shutil
from functools import partial
from pathlib import Path

from ....config import read_text
from ....errors import UserError
from ....utils.syntax import parse
from ..builder import Candidate, CandidateRejected, TaskBuilder, TaskDraft, slug
from .cases import with_cases

CREDIT = (
    "QuixBugs, copyright James Koppel, from the Quixey Challenge (github.com/jkoppel/QuixBugs). MIT licence."
)
TUPLE_ANSWERS = {"hanoi"}  # JSON has only lists


def candidates(source: Path, builder: TaskBuilder) -> list[Candidate]:
    names = sorted(path.stem.removeprefix("test_") for path in source.glob("python_testcases/test_*.py"))
    if not names:
        raise UserError(f"{source} has no python_testcases/test_*.py. Give a copy of jkoppel/QuixBugs.")
    if (source / "LICENSE").is_file():
        shutil.copyfile(source / "LICENSE", builder.out / "LICENSE-quixbugs.txt")
    return [Candidate(slug("quixbugs", name), partial(_build, builder, source, name)) for name in names]


def _build(builder: TaskBuilder, source: Path, name: str) -> TaskDraft:
    try:
        buggy, description = _program(source / "python_programs" / f"{name}.py")
        fixed, _ = _program(source / "correct_python_programs" / f"{name}.py")
        tests = parse(read_text(source / "python_testcases" / f"test_{name}.py"))
        table = source / "json_testcases" / f"{name}.json"
        preamble, cases = _from_table(tests, table) if table.is_file() else _from_functions(tests)
        needs_node = "from node import" in preamble
        support = {"node.py": read_text(source / "python_testcases/node.py").encode()} if needs_node else {}
    except (UserError, SyntaxError, ValueError) as error:
        raise CandidateRejected("its files cannot be read", str(error)) from None
    draft = TaskDraft(
        f"`{name}` in {name}.py has a bug. This is what it should do:\n\n{description}",
        {f"{name}.py": buggy.encode(), **support},
        solution={f"{name}.py": fixed.encode()},
        options={
            "family": slug("quixbugs", name),
            "kind": "planted",
            "credit": CREDIT,
            "protected": list(support),
        },
    )
    return with_cases(builder, draft, name, f"from {name} import {name}\n{preamble}", cases)


def _program(path: Path) -> tuple[str, str]:
    """Return the code, and the description below it. Further strings there hold other versions of it."""
    text = read_text(path)
    for node in parse(text).body:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            lines = text.split("\n")
            return "\n".join(lines[: node.lineno - 1]).strip() + "\n", str(node.value.value).strip()
    return text.strip() + "\n", ""


def _from_table(tests: ast.Module, table: Path) -> tuple[str, list[str]]:
    """Return a preamble, and the upstream assertion filled in with each row that is not skipped as slow."""
    nodes = list(ast.walk(tests))
    *_, claim = (ast.unparse(node) for node in nodes if isinstance(node, ast.Assert))
    skipped = [
        ast.literal_eval(node.comparators[0])
        for node in nodes
        if isinstance(node, ast.Compare) and ast.unparse(node.left) == "input_data"
    ]
    rows = [json.loads(line) for line in read_text(table).split("\n") if line.strip()]
    cases = [
        _filled(claim, given, [*map(tuple, wanted)] if table.stem in TUPLE_ANSWERS else wanted)
        for given, wanted in rows
        if given not in skipped
    ]
    return "import pytest" if "pytest." in claim else "", cases


def _filled(claim: str, given: list[object], wanted: object) -> str:
    values = {"*input_data": repr(given)[1:-1], "input_data[-1]": repr(given[-1]), "expected": repr(wanted)}
    return re.sub("|".join(map(re.escape, values)), lambda match: values[match[0]], claim)


def _from_functions(tests: ast.Module) -> tuple[str, list[str]]:
    """Return a preamble and cases from tests written as code. Their `if` only picks what to import."""
    preamble, cases = [], []
    for node in tests.body:
        if isinstance(node, ast.FunctionDef) and node.name.startswith("test"):
            body = node.body[1:] if ast.get_docstring(node) else node.body
            cases.append("\n".join(map(ast.unparse, body)))
        elif not isinstance(node, ast.If):
            preamble.append(ast.unparse(node))
    return "\n".join(preamble), cases
