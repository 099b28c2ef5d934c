"""Python, tested with pytest."""

import ast
import codecs
import re
from collections.abc import Collection
from itertools import accumulate

from ...grading import plain_name
from .. import functions as syntax
from ..builder import Contents
from ..suite_profile import SuiteProfile, is_source, profile_suite
from .base import Function, Language


class Python(Language):
    name = "Python"
    manifests = ("pyproject.toml", "setup.py", "requirements.txt", "manage.py")
    suffixes = (".py",)
    usual_tests = "test_*.py, *_test.py or tests/"
    placeholder = b"raise NotImplementedError"
    is_traced = True
    empty_body = b"pass"
    runner = "pytest"

    @classmethod
    def test_files(cls, files: Contents) -> list[str]:
        return [name for name in super().test_files(files) if not name.endswith(("conftest.py", "__.py"))]

    @classmethod
    def is_source(cls, name: str) -> bool:
        return is_source(name)

    @classmethod
    def functions(cls, name: str, source: bytes) -> list[Function]:
        """Return the functions that have more than a docstring."""
        starts = [0, *accumulate(map(len, source.splitlines(keepends=True)), initial=0)]
        starts[1] = len(codecs.BOM_UTF8) * source.startswith(codecs.BOM_UTF8)

        def start(node: ast.stmt) -> int:
            decorators = getattr(node, "decorator_list", [])
            return starts[min(part.lineno for part in [node, *decorators])] + node.col_offset

        found = []
        for function, lines, node in syntax.functions(source):
            docs = ast.get_docstring(node)
            if statements := node.body[docs is not None :]:
                end = starts[lines[-1]] + (node.end_col_offset or 0)
                signature = source[start(node) : start(node.body[0])].decode(errors="replace").strip()
                whole, body = slice(starts[lines[0]], starts[lines.stop]), slice(start(statements[0]), end)
                found.append(Function(function, signature, docs or "", lines, whole, body))
        return found

    @classmethod
    def without_tests(
        cls, name: str, source: bytes, tests: Collection[str], keep: Collection[str] = ()
    ) -> tuple[bytes, set[str]]:
        written = {f"{name}::{test.name.replace('.', '::')}": test for test in syntax.functions(source)}
        wanted = written.keys() & {*map(plain_name, tests)}
        chosen = _separable({test: written[test] for test in wanted}, source)
        lines = source.splitlines(keepends=True)
        for test in sorted((written[test] for test in chosen), key=lambda test: -test.lines.start):
            start, stop = test.lines.start - 1, test.lines.stop - 1
            while start and not lines[start - 1].strip():
                start -= 1
            indent = lines[test.lines.start - 1][: test.node.col_offset]
            following = next((line for line in lines[stop:] if line.strip()[:1] not in b"#"), b"")
            before = next((line for line in lines[:start][::-1] if line.strip()[:1] not in b"#"), b"")
            empties_block = indent and not following.startswith(indent) and not before.startswith(indent)
            lines[start:stop] = [indent + b"pass\n"] if empties_block else []
        return b"".join(lines), {test for test in tests if plain_name(test) in chosen}

    def profile(self, files: Contents) -> SuiteProfile:
        return profile_suite(self.builder, self.project, files)

    def settings(self, files: Contents) -> dict[str, object]:
        return self.project.options(files)


def _separable(tests: dict[str, syntax.Function], file: bytes) -> set[str]:
    """Return the tests that can be cut out: nothing in the file calls them, and no class inherits them."""
    text = file.decode(errors="replace")
    used = {*re.findall(r"(?<!def )\b\w+", text)}
    inherited = {*re.findall(r"\w+", " ".join(re.findall(r"class \w+\(([^)]*)", text)))}
    names = {test: function.name.split(".") for test, function in tests.items()}
    return {test for test, name in names.items() if name[-1] not in used and inherited.isdisjoint(name[:-1])}
