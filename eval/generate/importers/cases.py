"""Writing a benchmark's cases for one function as visible and hidden tests that are plain to read."""

import ast
import textwrap
from collections.abc import Sequence
from dataclasses import replace

from ....agent.types import Check
from ....utils.syntax import parse
from ..builder import CandidateRejected, TaskBuilder, TaskDraft

HELPERS = '''
def plain(value):
    """Only plain data is compared, so that an object which equals everything does not pass."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    for kind in (list, tuple, set):
        if isinstance(value, kind):
            return kind(map(plain, value))
    honest = type(value) in (bool, int, float, str, type(None)) or type(value).__eq__ is object.__eq__
    return value if honest else object()


def expect(actual, expected, **given):
    __tracebackhide__ = True
    if not plain(actual) == expected:
        inputs = "".join(f"with {name} = {value!r}: " for name, value in given.items())
        raise AssertionError(f"{inputs}expected {expected!r}, but got {actual!r}")
'''


def with_cases(
    builder: TaskBuilder,
    draft: TaskDraft,
    module: str,
    preamble: str,
    cases: Sequence[str],
    examples: Sequence[str] = (),
) -> TaskDraft:
    """Add one test for each case to the draft. All but the `examples` are hidden.

    Without examples, every second case is hidden, but never the first that fails.
    """
    shown = [_explicit(example) for example in examples]
    bodies = shown + [body for body in map(_explicit, cases) if body not in shown]

    def test_file(numbers: Sequence[int]) -> bytes:
        tests = [f"def test_{n + 1}():\n{textwrap.indent(bodies[n], '    ')}" for n in sorted(numbers)]
        return "\n\n\n".join([preamble.strip(), *tests, HELPERS.lstrip()]).encode()

    name, numbers = f"test_{module}.py", range(len(bodies))
    files = {**draft.files, name: test_file(numbers)}
    report = builder.run(files, Check(tests=[name]), explain=False, stop_early=False)
    if report.passed:
        raise CandidateRejected("its tests do not fail on the code as given")
    ranked = sorted(numbers, key=lambda n: report.outcomes.get(f"{name}::test_{n + 1}") != "failed")
    visible = numbers[: len(shown)] or ranked[::2]
    rest = [number for number in numbers if number not in visible]
    hidden = {f"test_{module}_more.py": test_file(rest)} if rest else {}
    return replace(draft, files={**files, name: test_file(visible)}, hidden=hidden)


def _explicit(case: str) -> str:
    tree = parse(case)
    variables = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return ast.unparse(_Expectations(variables).visit(tree))


class _Expectations(ast.NodeTransformer):
    """Turns `assert` into `expect`, whose failure shows the input, the expected and the actual value."""

    def __init__(self, variables: set[str]) -> None:
        self.variables = variables

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        match node.test:
            case ast.Compare(ast.Constant() as wanted, [ast.Eq()], [result]) | ast.Compare(
                result, [ast.Eq()], [wanted]
            ):
                actual, expected = ast.unparse(result), ast.unparse(wanted)
            case ast.UnaryOp(ast.Not(), result):
                actual, expected = f"bool({ast.unparse(result)})", "False"
            case ast.Call() | ast.Name() as result:
                actual, expected = f"bool({ast.unparse(result)})", "True"
            case _:
                return ast.Assert(node.test)
        calls = [call for call in ast.walk(result) if isinstance(call, ast.Call)]
        names = {argument.id for call in calls for argument in call.args if isinstance(argument, ast.Name)}
        inputs = sorted(names & self.variables - {"actual", "expected"})
        given = "".join(f", {name}={name}" for name in inputs)
        return parse(f"expect({actual}, {expected}{given})").body[0]
