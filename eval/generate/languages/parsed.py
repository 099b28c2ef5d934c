"""What the languages other than Python share: parsing with tree-sitter, and a profile without tracing."""

import hashlib
import json
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, ClassVar

from ....agent.types import Report, is_test
from ....errors import UserError
from ....utils.files import content, digest_of, write_atomically
from ....utils.formatting import first_few
from ..builder import Contents
from ..selection import file_of, with_outcome
from ..suite_profile import SUITE_SECONDS, SuiteProfile
from .base import Function, Language

if TYPE_CHECKING:
    from tree_sitter import Node

MAX_CALL_DEPTH, ENOUGH_TESTS, MAX_RETRIED_FILES = 5, 30, 40
_NOT_SOURCE = re.compile(
    r"^(docs?|scripts?)/|(^|/)(\.|(_?examples?|bench(es|marks?)?|vendor|testdata|__\w+__|fixtures)/)"
)


class ParsedLanguage(Language):
    """A language whose tests have an adapter in `agent/runners`."""

    toolchain: ClassVar[str]
    remedy: ClassVar[str]  # how to install a project's dependencies
    arguments: Sequence[str] = ()  # for the runner
    dependencies = ""  # their name in the data folder

    @property
    def libraries(self) -> list[str]:
        return [self.dependencies, repr(self.project.common_options)]

    @classmethod
    @abstractmethod
    def grammar(cls, name: str) -> object:
        """Return the tree-sitter grammar for a file."""

    @classmethod
    @abstractmethod
    def definitions(cls, root: "Node") -> Iterator[tuple[str, "Node", "Node"]]:
        """Yield each function's name, its whole definition and its body."""

    @classmethod
    def places(cls, name: str, source: bytes, tests: Collection[str]) -> dict[str, list[slice]]:
        """Return the parts of a file that may define each of its tests."""
        written = defaultdict(list)
        for function in cls.functions(name, source):
            written[_called_as(function)].append(function.whole)
        return {test: written[test.rpartition("::")[2]] for test in tests}

    @classmethod
    def parse(cls, name: str, source: bytes) -> "Node":
        import tree_sitter

        return tree_sitter.Parser(tree_sitter.Language(cls.grammar(name))).parse(source).root_node

    @classmethod
    def is_source(cls, name: str) -> bool:
        return name.endswith(cls.suffixes) and not is_test(name) and not _NOT_SOURCE.search(name)

    @classmethod
    def functions(cls, name: str, source: bytes) -> list[Function]:
        found = []
        for function, node, body in cls.definitions(cls.parse(name, source)):
            if not node.has_error:
                start = with_comments(node).start_byte
                docs = source[start : node.start_byte].decode(errors="replace").strip()
                first, last = (source.count(b"\n", 0, place) + 1 for place in (start, node.end_byte))
                whole, inner = slice(start, node.end_byte), slice(body.start_byte, body.end_byte)
                found.append(Function(function, docs, range(first, last + 1), whole, inner))
        return found

    @classmethod
    def without_tests(
        cls, name: str, source: bytes, tests: Collection[str], keep: Collection[str] = ()
    ) -> tuple[bytes, set[str]]:
        places = cls.places(name, source, [*tests, *keep])
        kept = [place for test in keep for place in places[test]]
        gone = {test for test in tests if places[test] and all(place not in kept for place in places[test])}
        return cls.tidy(name, source, without(source, [at for test in gone for at in places[test]])), gone

    def settings(self, files: Contents) -> dict[str, object]:
        tools = {"toolchain": self.toolchain, "runner": self.runner, "runner_args": list(self.arguments)}
        return tools | {"dependencies": self.dependencies}

    def profile(self, files: Contents) -> SuiteProfile:
        """Find the reliable tests. Which of them reach a function is judged by the names that they use."""
        key = ascii([digest_of(files), self.options(files, []), self.libraries]).encode()
        stored = self.builder.out / ".profiles" / f"{hashlib.sha256(key).hexdigest()[:16]}.json"
        try:
            reliable, broken, flaky = json.loads(stored.read_bytes())
        except (FileNotFoundError, ValueError):
            reliable, broken, flaky = found = self._run_twice(files)
            if reliable:
                write_atomically(stored, json.dumps(found), durable=False)
        for why, tests in {"already fail": broken, "are flaky": flaky}.items():
            if tests:
                self.builder.notes.append(f"Left out {len(tests)} tests that {why}: {first_few(tests, 3)}")
        return SuiteProfile(dict.fromkeys(reliable, 0.0), self._likely_coverage(files, reliable), flaky)

    def _run_twice(self, files: Contents) -> tuple[list[str], list[str], list[str]]:
        """Return the tests that pass both times, those that fail, and those that are flaky."""
        names = self.test_files(files)
        self.builder.progress("Running the project's tests", 0, 2)
        groups = [names]
        first = [self.run(files, names, timeout=SUITE_SECONDS)]
        if len(names) > 1 and not with_outcome(first[0], "passed"):  # one broken file can stop them all
            groups = [[name] for name in names[:MAX_RETRIED_FILES]]
            first = [self.run(files, group) for group in groups]
        passed = _with_outcome(first, "passed")
        if not passed:
            said = next(iter(first[0].messages.values()), first[0].output).strip()[:1200]
            raise UserError(
                f"No test of {self.project.folder} passes in the sandbox, which has no network and no files "
                f"that git ignores. If a dependency is missing, {self.remedy}. {self.runner} said:\n{said}"
            )
        self.builder.progress("Running the project's tests", 1, 2)
        again = {*_with_outcome([self.run(files, g, timeout=SUITE_SECONDS) for g in groups], "passed")}
        broken = [test for test in _with_outcome(first, "failed") if test not in again]
        return [test for test in passed if test in again], broken, sorted(again ^ {*passed})

    def _likely_coverage(self, files: Contents, tests: list[str]) -> dict[str, dict[int, list[str]]]:
        """Give each function the tests that are fewest calls away, or else those of its file's namesake."""
        code = {n: content(files[n]) for n in files if self.is_source(n) or self.is_test_code(n)}
        functions = {name: self.functions(name, source) for name, source in code.items()}
        uses: dict[str, set[str]] = defaultdict(set)
        for name, source in code.items():
            for function in functions[name]:
                uses[_called_as(function)] |= _words(source[function.body])
        places: dict[str, list[slice]] = {}
        for name in sorted(code.keys() & {*map(file_of, tests)}):
            places |= self.places(name, code[name], [test for test in tests if file_of(test) == name])
        callers: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for test, parts in places.items():
            written = b" ".join(code[file_of(test)][part] for part in parts or [slice(None)])
            seen, names = set[str](), _words(written) & uses.keys()
            for depth in range(MAX_CALL_DEPTH):
                for name in names:
                    callers[name][depth].append(test)
                seen |= names
                names = {used for name in names for used in uses[name] if used in uses} - seen
        coverage: dict[str, dict[int, list[str]]] = {}
        for name in filter(self.is_source, code):
            namesakes = [test for test in tests if _stem(file_of(test)) == _stem(name)]
            for function in functions[name]:
                near: list[str] = []
                for _, found in sorted(callers[_called_as(function)].items()):
                    near += found if len(near) < ENOUGH_TESTS else []
                if near or namesakes:
                    coverage.setdefault(name, {}).update(dict.fromkeys(function.lines, near or namesakes))
        return coverage


def text(node: "Node | None") -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def with_comments(node: "Node") -> "Node":
    """Return the first of the comments and attributes that belong to a definition, or else itself."""
    while (above := node.prev_named_sibling) and re.search("comment|attribute_item$|decorator", above.type):
        ends_at = above.end_point[0] - text(above).endswith("\n")
        trails = (other := above.prev_named_sibling) and other.start_point[0] == above.start_point[0]
        is_apart = node.start_point[0] - ends_at > 1 + text(above).startswith("/**")
        if "comment" in above.type and (is_apart or trails or text(above).startswith("//!")):
            break
        if above.type == "inner_attribute_item":
            break
        node = above
    return node


def without(source: bytes, places: Iterable[slice]) -> bytes:
    """Cut out these parts, each with the white space before it."""
    for start, stop in sorted({(place.start, place.stop) for place in places}, reverse=True):
        before, after = source[:start], source[stop:]
        source = (before.rstrip() if re.match(rb"[ \t\r]*(\n|$)", after) else before) + after
    return source


def _with_outcome(reports: Iterable[Report], outcome: str) -> list[str]:
    return [test for report in reports for test in with_outcome(report, outcome)]


def _called_as(function: Function) -> str:
    return function.name.removesuffix(".constructor").rpartition(".")[2].lstrip("#")


def _words(source: bytes) -> set[str]:
    return {*re.findall(r"[\w$]+", source.decode(errors="replace"))}


def _stem(name: str) -> str:
    return PurePosixPath(name).name.partition(".")[0].removesuffix("_test")
