"""Python, tested with pytest."""

import ast
import codecs
import re
from collections.abc import Collection
from itertools import accumulate

from ....utils.files import content
from ...grading import plain_name
from .. import functions as syntax
from ..builder import Contents
from ..selection import file_of
from ..suite_profile import SuiteProfile, is_source, profile_suite
from .base import Function, Language

TestClass = tuple[str, str]  # its file and its name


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
                whole, body = slice(starts[lines[0]], starts[lines.stop]), slice(start(statements[0]), end)
                found.append(Function(function, docs or "", lines, whole, body))
        return found

    @classmethod
    def where_written(cls, files: Contents, tests: Collection[str]) -> dict[str, str]:
        """Follow inheritance. A test must stay if other code names it, or if it overrides another."""
        code = {name: content(files[name]) for name in files if cls.is_test_code(name)}
        texts = {name: source.decode("utf-8-sig", "replace") for name, source in code.items()}
        written = {test for name, source in code.items() for test in _by_id(name, source)}
        bases = {
            (name, owner): re.findall(r"\w+", listed)
            for name, text in texts.items()
            for owner, listed in re.findall(r"(?m)^class (\w+)(?:\(([^)]*))?", text)
        }
        ancestors = {owner: _ancestors(owner, bases) for owner in bases}
        named = {name: {*re.findall(r"(?<!def )\b\w+", text)} for name, text in texts.items()}
        staying = {method for text in texts.values() for method in re.findall(r"\.(\w+)\(", text)}
        found = {}
        for test in tests:
            file, *owners, method = (plain := plain_name(test)).split("::")
            above = ancestors.get((file, "::".join(owners)), ())
            places = written & {plain, *(f"{home}::{owner}::{method}" for home, owner in above)}
            if len(places) == 1:
                found[test] = places.pop()
            elif plain not in places:  # any definition with its name may be the one
                staying.add(method)
        return {
            test: place
            for test, place in found.items()
            if (method := place.rpartition("::")[2]) not in staying and method not in named[file_of(place)]
        }

    @classmethod
    def without_tests(
        cls, name: str, source: bytes, tests: Collection[str], keep: Collection[str] = ()
    ) -> tuple[bytes, set[str]]:
        written = _by_id(name, source)
        chosen = written.keys() & tests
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
        return b"".join(lines), chosen

    def profile(self, files: Contents) -> SuiteProfile:
        return profile_suite(self.builder, self.project, files)

    def settings(self, files: Contents) -> dict[str, object]:
        return self.project.options(files)


def _by_id(file: str, source: bytes) -> dict[str, syntax.Function]:
    return {f"{file}::{function.name.replace('.', '::')}": function for function in syntax.functions(source)}


def _ancestors(start: TestClass, bases: dict[TestClass, list[str]]) -> list[TestClass]:
    """Return a class and those that it may inherit from. A base from another file is found by its name."""
    found = [start]
    for file, owner in found:
        for base in bases[file, owner]:
            is_local = base != owner and (file, base) in bases
            matches = [(file, base)] if is_local else [other for other in bases if other[1] == base]
            found += [match for match in matches if match not in found]
    return found
