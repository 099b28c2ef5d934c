"""Telling a task's source files from its tests, their data and their settings, which are protected.

A name such as `fixtures.py` is only a hint. What the file holds, and what imports it, decide.
"""

import posixpath
import re
from pathlib import Path, PurePosixPath

from ..agent.types import is_test
from .task import Task, matches

_CODE = re.compile(
    r"\.(py[ix]?|pxd|[ch](c|h|pp|xx)?|cu|cs|fs|go|java|kt|scala|groovy|clj|[cm]?[jt]sx?|vue|svelte|rb|rs|php"
    r"|swift|mm?|dart|zig|nim|lua|p[lm]|r|jl|hs|ml|exs?|erl|el|lisp|scm|tcl|f90|awk|(ba|z)?sh)$",
    re.IGNORECASE,
)
_TEST_CONFIG = re.compile(
    r"(^|/)(\.|(conftest|sitecustomize|usercustomize)\b|(pytest|tox)\.(ini|toml)$|pyproject\.toml$|setup\.cfg$)"
    r"|\.(pth|pyc|so)$|\.(dist|egg)-info/",
    re.IGNORECASE,
)
_BUILD = re.compile(
    r"(^|/)((GNU)?makefile|CMakeLists\.txt|go\.(mod|sum|work)|Cargo\.(toml|lock)|rust-toolchain[^/]*"
    r"|package(-lock)?\.json|[jt]sconfig[^/]*\.json|pom\.xml|[^/]*\.gradle(\.kts)?)$|^vendor/"
    r"|(^|/)(node_modules|__mocks__|__snapshots__)/|(^|/)((jest|vitest)[.-](setup|workspace)|setupTests)\."
    r"|^((?!src/)[^/]*/)*(build\.rs|[^/]*\.config\.[cm]?[jt]s(on)?)$",
    re.IGNORECASE,
)
_TEST_SUPPORT = re.compile(r"(^|[/_])test_?(data|cases|utils?|helpers?)([/_.]|$)|(^|/)expected[/.]", re.I)
_AMBIGUOUS = re.compile(r"(^|[/_])fixtures?([/_.]|$)|(^|/)cases[/.]", re.IGNORECASE)  # usual in source too
_EXECUTED = re.compile(
    r"(?:^|[;&|(]|\b(?:(?:ba|z)?sh|python[\d.]*|node|ruby|perl|php|lua) )(?: *-\w+ )* *(\S+)"
)
_COMPARES = re.compile(r"\b(diff|cmp|grep)\b|\[ ")
_PRINTING = re.compile(r"(?:print|echo|puts|log|cout|write).*", re.IGNORECASE)
_HAS_TESTS = re.compile(r"^\s*(async )?def test|TestCase\)", re.MULTILINE)
_USES_PYTEST = re.compile(r"^(import|from) pytest\b", re.MULTILINE)
_LOGIC = re.compile(r"\b(class|struct|impl|lambda) |\b(def|func|fn|function)\b[^(\n]*\((?!\))|=>|\) *\{")
_IMPORT = re.compile(r"^\s*(?:from|import|export|#include|use|(?:pub )?mod|source)\b.*|\brequire\b.*", re.M)


def is_test_material(name: str) -> bool:
    """Tell whether, by its name alone, a file could be a test or a test's data."""
    return is_test(name) or _supports_tests(name) or not _CODE.search(name)


def is_build_file(name: str) -> bool:
    return bool(_BUILD.search(name))


def is_protected(task: Task, name: str) -> bool:
    """Tell whether the grader discards a change to this file, which need not exist yet."""
    options, project = task.options, task.project
    if name in task.hidden or _TEST_CONFIG.search(name) or is_listed(task, name):
        return True
    if name in task.solution and not (is_test(name) and _HAS_TESTS.search(_text(task.solution[name]))):
        return False
    if options.runner and (is_build_file(name) or name in {*map(posixpath.normpath, options.runner_args)}):
        return True
    if (options.command or options.score) and (is_build_file(name) or name in runners(task)):
        return True
    if name not in project:
        return is_test(name)
    if not _CODE.search(name):  # it may be the tests' data, and a solution that leaves it alone settles that
        return bool(task.solution) or is_test(name) or _is_test_data(task, name)
    if is_test_material(name):
        return not _is_source(task, name)
    return bool(task.solution) and _holds_expected_values(task, name)


def is_listed(task: Task, name: str) -> bool:
    return any(matches(pattern, name) for pattern in task.options.protected)


def runners(task: Task) -> list[str]:
    """Return the files that the task's command uses as its tests, and not as the code under test."""
    files, command = task.project | task.hidden, task.options.command or task.options.score
    marks = set(re.findall(r"[A-Za-z]{2,}", re.sub(r"\\.|\[.*?\]", " ", task.options.passed)))

    def named_in(text: str) -> list[str]:
        paths = {word.lstrip("./") for word in re.findall(r"[\w./+@-]+", text)}
        paths |= {path.replace(".", "/") + ".py" for path in paths if f"-m {path}" in command}
        code = filter(_CODE.search, files)
        return [name for name in code if name in paths or ("cd " in text and name.partition("/")[2] in paths)]

    scripts = [_text(files[name]) for name in ("Makefile", "package.json") if name in files]
    found = [
        name
        for name in named_in(" ".join([command, *scripts]))
        if marks & _words(" ".join(_PRINTING.findall(_text(files[name]))))  # it prints the passing lines
    ]
    if marks & _words(command) and _COMPARES.search(command):  # the command itself is the test
        return found
    found += named_in(" ".join([*_EXECUTED.findall(command), *filter(is_test, command.split())]))
    return found if found or any(map(is_test, command.split())) else named_in(command)


def _is_source(task: Task, name: str) -> bool:
    """Tell whether code that is named like a test, or like a test's data, is part of the program."""
    text, top = _text(task.project[name]), name.partition("/")[0] + "/"
    if is_test(name) and (is_test(top) or _HAS_TESTS.search(text) or not name.endswith(".py")):
        return False
    if _USES_PYTEST.search(text):
        return False
    program = _program(task, name)
    if any(_imports(other, source, name) for other, source in program.items()):
        return True
    if _is_program(name, text):
        return not (task.solution and _supports_tests(top))
    if task.solution:
        return False
    return _is_tested(task, name, {*map(_module, program)})


def _is_tested(task: Task, name: str, others: set[str]) -> bool:
    """Tell whether a test is named after this file, checks a constant of it, or uses only it."""
    text = _text(task.project[name])
    stands_alone = others.isdisjoint(_words(" ".join(_IMPORT.findall(text))))
    constants = "|".join(re.findall(r"(?m)^(\w+) *[:=]", text))
    against_literal = re.compile(
        rf"""assert(Equal\()? ?(len\()?[\w.]*\b({constants})\b\S*( ==|,) [-\d'"\[{{(]"""
    )
    for test, source in _tests(task).items():
        is_helper = is_test(f"{PurePosixPath(name).parent}/") and test.startswith(name.rpartition("/")[0])
        if test == name or is_helper or _TEST_CONFIG.search(test) or not _imports(test, source, name):
            continue
        is_namesake = _module(test) == f"test_{_module(name)}" and _LOGIC.search(text)
        is_only = stands_alone and others.isdisjoint(_words(source))
        if is_namesake or is_only or (constants and against_literal.search(source) and not is_test(name)):
            return True
    return False


def _holds_expected_values(task: Task, name: str) -> bool:
    """Tell whether a Python file has only constants, and only tests import it."""
    text = _text(task.project[name])
    if not name.endswith(".py") or "=" not in text or re.search(r"\b(def|class|lambda|import)\b", text):
        return False
    if not any(_imports(test, source, name) for test, source in _tests(task).items()):
        return False
    return not any(_imports(other, source, name) for other, source in _program(task, name).items())


def _program(task: Task, besides: str) -> dict[str, str]:
    code = {name: _text(path) for name, path in task.project.items() if _CODE.search(name)}
    code.pop(besides, None)
    return {name: text for name, text in code.items() if text.strip() and _is_program(name, text)}


def _is_program(name: str, text: str) -> bool:
    """Tell whether this code is plainly source. A file in an image reads as empty."""
    if is_test(name) or _TEST_SUPPORT.search(name):
        return False
    if not _AMBIGUOUS.search(name):
        return True
    is_fixture = "/" not in name or name.lower().startswith("fixture")
    return not is_fixture and bool(_LOGIC.search(text) or not text.strip())


def _is_test_data(task: Task, name: str) -> bool:
    """Tell whether a file that is not code belongs to the tests: not if only the source names it."""
    path, command = PurePosixPath(name), task.options.command or task.options.score
    tests = "\n".join([command, *_tests(task).values()])
    if path.name in tests:
        return True
    code = (_text(file) for other, file in task.project.items() if not is_test_material(other))
    if any(path.name in text for text in code):
        return False
    clues = [path.suffix or path.name, *path.parent.parts]
    mentioned = re.search("|".join(rf"{re.escape(clue)}[/'\"]" for clue in clues), tests)
    return bool(command or mentioned or _supports_tests(name))


def _tests(task: Task) -> dict[str, str]:
    files, named = task.project | task.hidden, runners(task)
    return {name: _text(path) for name, path in files.items() if is_test(name) or name in named}


def _imports(importer: str, text: str, name: str) -> bool:
    folder = PurePosixPath(name).parent
    beside = folder.name in ("", "src", "lib", _module(name), PurePosixPath(importer).parent.name)
    needed = {_module(name)} if beside else {_module(name), folder.name}
    return any(needed <= _words(line) for line in _IMPORT.findall(text))


def _module(name: str) -> str:
    path = PurePosixPath(name)
    return path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem


def _supports_tests(name: str) -> bool:
    return bool(_TEST_SUPPORT.search(name) or _AMBIGUOUS.search(name))


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace")
