"""JavaScript and TypeScript, tested with Vitest, Jest, Mocha or `node --test`."""

import json
import os
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

from ....agent.interactive.project import repository_root, up_to
from ....agent.types import is_test
from ....errors import UserError
from ....utils.credentials import is_key_file
from ....utils.files import content, is_inside, walk
from ...toolchains import access_to
from ..builder import Contents, TaskBuilder
from ..project import Project
from ..suite_profile import SuiteProfile
from .installed import HERE, Installed
from .parsed import ParsedLanguage, text

if TYPE_CHECKING:
    from tree_sitter import Node

MODULES = "node_modules"
_RUNNERS = {"vitest": r"\bvitest\b", "jest": r"\bjest\b", "mocha": r"\b_?mocha\b", "node": r" --test(?!\S)"}
# Options of a project's `test` script that its tests need. The others choose tests or report on them.
_WITH_VALUE = re.compile(
    r"-[cru]|--(config|require|import|(experimental-)?loader|ui|env(ironment)?|timeout|file)"
)
_SWITCH = re.compile(r"--(globals|expose-gc|experimental-(strip-types|transform-types|test-module-mocks))")
_BUILT = re.compile(r"(^|/)(dist|node_modules)/|\.min\.js$|\.[cm]?[jt]s\.map$")
_NOT_SOURCE = re.compile(r"\.(d|test-d|config|setup|workspace|bench|stories)\.\w+$")
_DECLARES_TESTS = re.compile(rb"\b(it|test|describe|suite|specify)(\.\w+)*\s*[(`]")
_FILLED_IN = re.compile(r"\$\{.*?\}|\$[\w.]+|%[a-z#]|\\\w+")  # parts of a title that only a run gives
_EMPTY_GROUP = re.compile(rb"(?m)\s*^[ \t]*describe\(.*(=>|\(\)) *\{\s*\}\);?")
_MISSED_BY_A_PACKAGE = re.compile(
    rf"Cannot find \w+ '((?:@[^/']+/)?[^/']+)[^']*'(?: imported from|\nRequire stack:\n-) .*{MODULES}/"
)
_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_WRAPPERS = ("export_statement", "lexical_declaration", "variable_declaration", "expression_statement")


class JavaScript(ParsedLanguage):
    name = "JavaScript and TypeScript"
    manifests = ("package.json",)
    suffixes = (".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts")
    usual_tests = "*.test.js, *.spec.ts or test/"
    usual_command = r"((p?npm|yarn)( run)? t(est)?|(\w+( exec)? |\S+/)?(vitest|jest|mocha)|node --test)\b"
    placeholder = b'{ throw new Error("not implemented"); }'
    empty_body = b"{}"
    toolchain = "node"
    remedy = "run `npm install` there, or its like for your package manager"

    def __init__(self, builder: TaskBuilder, project: Project, files: Contents) -> None:
        super().__init__(builder, project, files)
        modules = _Modules(project.folder, files)
        self.runner, words = self._find_runner(files, modules.root)
        for before, word in pairwise(["", *words]):
            option, _, value = word.partition("=")
            if _WITH_VALUE.fullmatch(before):
                self.arguments = [*self.arguments, before, word]
            elif _SWITCH.fullmatch(word) or (value and _WITH_VALUE.fullmatch(option)):
                self.arguments = [*self.arguments, word]
            elif option in ("NODE_ENV", "NODE_OPTIONS", "TZ"):
                modules.installed.manifest.env[option] = value
            elif word == "--experimental-vm-modules":
                modules.installed.manifest.env["NODE_OPTIONS"] = word
        if self.runner != "node" and f"{MODULES}/.bin/{self.runner}" not in modules.installed.manifest.links:
            raise UserError(
                f"{self.runner} is not installed in {project.folder}. To mend that, {self.remedy}."
            )
        self.dependencies = modules.installed.store(builder)

    def profile(self, files: Contents) -> SuiteProfile:
        try:
            return super().profile(files)
        except UserError as error:
            own = _package(self.project.folder).get("name")
            if own not in _MISSED_BY_A_PACKAGE.findall(str(error)):
                raise
            raise UserError(
                f"The tools that test {own} need an installed copy of it. An agent could read its answers "
                "there, so no tasks can be made. Use a test runner that does not depend on it."
            ) from None

    def _find_runner(self, files: Contents, root: Path) -> tuple[str, list[str]]:
        """Return the runner, and the words of the command that starts it, if a script has one."""
        packages = [_package(folder) for folder in up_to(root, self.project.folder)]
        for scripts in (package.get("scripts") or {} for package in packages):
            for name in sorted(scripts, key=lambda name: (name != "test", "test" not in name, len(name))):
                for command in re.split("&&|;", str(scripts[name])):
                    for runner, pattern in _RUNNERS.items():
                        with suppress(ValueError):  # its quotes do not match
                            if re.search(pattern, command):
                                return runner, shlex.split(command)
        if any(b"node:test" in content(files[name]) for name in self.test_files(files)):
            return "node", []
        for runner in ("vitest", "jest", "mocha"):
            if any(runner in _needs(package) for package in packages):
                return runner, []
        raise UserError(
            f"The package.json of {self.project.folder} names no test runner that Cladewright knows. "
            "Its `test` script must run vitest, jest, mocha or `node --test`."
        )

    @classmethod
    def grammar(cls, name: str) -> object:
        import tree_sitter_typescript as grammars

        return grammars.language_typescript() if name.endswith("ts") else grammars.language_tsx()

    @classmethod
    def prepare(cls, files: Contents) -> Contents:
        """Leave out committed build output, which is a copy of the source."""
        return {n: files[n] for n in files if not _BUILT.search(n) or (is_test(n) and MODULES not in n)}

    @classmethod
    def test_files(cls, files: Contents) -> list[str]:
        names = (name for name in super().test_files(files) if not _NOT_SOURCE.search(name))
        names = (name for name in names if not re.search(r"(^|/)(_*fixtures?_*|node_modules)/", name))
        return [name for name in names if _DECLARES_TESTS.search(content(files[name]))]

    @classmethod
    def is_source(cls, name: str) -> bool:
        return super().is_source(name) and not (_NOT_SOURCE.search(name) or _BUILT.search(name))

    @classmethod
    def definitions(cls, root: "Node", owner: str = "") -> Iterator[tuple[str, "Node", "Node"]]:
        for node in root.named_children:
            field = node.child_by_field_name
            name = text(field("name") or field("key") or field("left")).replace(".prototype.", ".")
            value = field("value") or field("right")
            function = value if value and value.type in _FUNCTIONS else node
            is_function = function is not node or re.search(
                "function_declaration|method_definition", node.type
            )
            if is_function and (body := function.child_by_field_name("body")):
                while node.parent and node.parent.type in _WRAPPERS:
                    node = node.parent
                if name in ("", "module.exports"):
                    name = text(function.child_by_field_name("name")) or "default"
                yield owner + name, node, body
            else:
                yield from cls.definitions(node, f"{name}." if name and "class" in node.type else owner)

    @classmethod
    def places(cls, name: str, source: bytes, tests: Collection[str]) -> dict[str, list[slice]]:
        """Match each test's title to the `it` or `test` statements that spell out the most of it."""
        written = list(_tests(cls.parse(name, source), []))
        found = {}
        for test in tests:
            title = "".join(test.partition("::")[2].split())
            fits = [(len("".join(parts)), place) for parts, place in written if _has_parts(title, parts)]
            most = max((size for size, _ in fits), default=0)
            found[test] = [place for size, place in fits if size == most]
        return found

    @classmethod
    def tidy(cls, name: str, before: bytes, after: bytes) -> bytes:
        """Remove the `describe` blocks that are now empty, which Vitest reports as failures."""
        tidied = _EMPTY_GROUP.sub(b"", after)
        return after if tidied == after else cls.tidy(name, before, tidied)


def _tests(scope: "Node", above: list[str]) -> Iterator[tuple[list[str], slice]]:
    """Yield the known parts of each test's full title, without white space, and its place."""
    for node in scope.named_children:
        call = node.named_children[0] if node.type == "expression_statement" else node
        arguments = call.child_by_field_name("arguments")
        if not arguments or arguments.named_child_count < 2:
            yield from _tests(node, above)
            continue
        title, kind = arguments.named_children[0], re.split(r"\W", text(call))[0]
        spelt = "".join(text(title)[1:-1].split()) if "string" in title.type else "%s"
        parts = above + _FILLED_IN.split(re.sub(r"\\([\\'\"`])", r"\1", spelt))
        if kind not in ("it", "test", "specify"):
            yield from _tests(arguments, parts if kind in ("describe", "suite", "context") else above)
        elif scope.type in ("program", "statement_block"):
            yield parts, slice(node.start_byte, node.end_byte)


def _has_parts(title: str, parts: list[str]) -> bool:
    for part in parts:
        if part not in title:
            return False
        title = title[title.index(part) + len(part) :]
    return True


class _Modules:
    """Plans the copy of each node_modules that the project can import from. It mirrors the repository."""

    def __init__(self, project: Path, files: Contents) -> None:
        self.project, self.root = project, repository_root(project)
        self.installed = Installed("node", project)
        inside = [project / name for name in files if PurePosixPath(name).name == "package.json"]
        self._packages = [path.parent for path in inside if not is_test(path.relative_to(project))]
        names = (str(_package(folder).get("name", "")) for folder in self._packages)
        self._own = {*filter(is_inside, names)}
        self._copied: set[Path] = set()
        self._to_workspaces: dict[Path, Path] = {}  # links that lead out of node_modules
        for folder in [*self._packages, *up_to(self.root, project)]:
            self._copy(folder / MODULES)
        self._copy_siblings()
        self._hide_global_copies()
        for folder in [*reversed(up_to(self.root, project)), *self._packages]:  # the nearest wins
            self._link(folder / MODULES)

    def _name(self, path: Path) -> str:
        return str("repository" / path.relative_to(self.root))

    def _copy(self, folder: Path) -> None:
        if folder in self._copied or folder.resolve() != folder:
            return
        self._copied.add(folder)
        for name, entry in walk(folder, self._is_skipped, ignore_errors=True):
            path = folder / name
            if entry.is_file(follow_symlinks=False):
                self.installed.files[self._name(path)] = path
            elif entry.is_symlink() and (target := Path(os.path.realpath(path))).is_relative_to(self.root):
                if MODULES in target.relative_to(self.root).parts:
                    self.installed.inner_links[self._name(path)] = self._name(target)
                else:
                    self._to_workspaces[path] = target

    def _is_skipped(self, name: str, entry: os.DirEntry[str]) -> bool:
        """Tell whether this is a tool's cache, an installed copy of the project, or private."""
        if not re.search(rf"/{MODULES}/(@[^/]+/)?[^/]+$", entry.path):
            return MODULES not in entry.path and (entry.name.startswith(".") or is_key_file(name))
        if entry.name.startswith("."):
            return entry.name not in (".bin", ".pnpm", ".store", ".bun")
        return entry.is_dir(follow_symlinks=False) and _package(Path(entry.path)).get("name") in self._own

    def _copy_siblings(self) -> None:
        """Copy the monorepo's packages that the project needs, but none that could have bundled its code."""
        needed = [name for folder in self._packages for name in _needs(_package(folder))]
        for name in needed:
            for link, folder in list(self._to_workspaces.items()):
                is_other = not (folder.is_relative_to(self.project) or self.project.is_relative_to(folder))
                package = _package(folder) if is_other and link.match(f"{MODULES}/{name}") else {}
                if package and self._own.isdisjoint(_needs(package)):
                    self._copy(folder)
                    self.installed.inner_links[self._name(link)] = self._name(folder)
                    needed += _needs(package) - {*needed}

    def _hide_global_copies(self) -> None:
        """Hide the project where it is installed for all users, as npm's own dependencies are."""
        libraries = {*access_to("node").readable, Path("/usr/lib"), Path("/usr/local/lib")}
        places = [f"{MODULES}/{below}{name}" for name in self._own for below in ("", f"*/{MODULES}/")]
        found = {copy for library in libraries for place in places for copy in library.glob(place)}
        found |= {Path("/usr/share/nodejs", str(name)) for name in self._own}  # Debian's
        self.installed.manifest.hidden = sorted(found)

    def _link(self, modules: Path) -> None:
        """Give the task a node_modules of its own, which tools can write to, with a link to each package."""
        place = modules if modules.is_relative_to(self.project) else self.project / MODULES
        stored = self.installed.inner_links
        paths = [*modules.glob("[!.@]*"), *modules.glob("@*/*"), *modules.glob(".bin/*")]
        for path in sorted(paths):
            link, name = place / path.relative_to(modules), self._name(path)
            if (
                name in stored
                or name in self.installed.files
                or f"{name}/package.json" in self.installed.files
            ):
                target = f"{HERE}/{name}"
                if path.parent.name == ".bin" and name not in stored:  # pnpm's scripts go by their own path
                    self.installed.scripts[f"launchers/{name}"] = f'#!/bin/sh\nexec "{target}" "$@"\n'
                    target = f"{HERE}/launchers/{name}"
            elif (workspace := self._to_workspaces.get(path)) and workspace.is_relative_to(self.project):
                target = os.path.relpath(workspace, link.parent)  # the task's own copy
            else:
                continue
            self.installed.manifest.links[str(link.relative_to(self.project))] = target


def _package(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / "package.json").read_bytes()))
    return {}


def _needs(package: dict[str, Any]) -> set[str]:
    lists = (names for key, names in package.items() if key.lower().endswith("dependencies"))
    return {name for names in lists if isinstance(names, dict) for name in names}
