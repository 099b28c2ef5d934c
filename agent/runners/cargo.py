"""`cargo test`, without documentation tests."""

import re
import shlex
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..types import is_test
from .base import RESULTS, Result, Runner, read

_OUTCOMES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_RESULT = re.compile(r"(?m)^test (\S+)(?: - should panic)? \.\.\. (ok|FAILED|ignored)\b")
_FAILURE = re.compile(r"(?ms)^---- (\S+) stdout ----$(.*?)(?=^---- |^failures:$)")
_NOISE = re.compile(r"(?m) \(\d+\)(?= panicked)|^note: run with `RUST_BACKTRACE.*")


class Target(NamedTuple):
    """Tests that Cargo builds together."""

    options: tuple[str, ...]
    root: Path  # the folder of the top module, or its only file


class Cargo(Runner):
    def command(self) -> str:
        return " && ".join(self._command(target, []) for target in self._targets())

    def _command(self, target: Target, options: list[str]) -> str:
        return shlex.join(["cargo", "test", *target.options, *self.check.arguments, *options])

    def results(self) -> Iterator[Result]:
        for target, files in self._targets().items():
            names = self.names(files)
            filters = [*names, *filter(None, [self.decoy])] if names else []
            options = ["--quiet", "--no-fail-fast", "--", "--format=pretty", "--test-threads=2", *filters]
            written = self.execute(f"{self._command(target, options)} >{RESULTS}")
            messages = dict(_FAILURE.findall(written))
            inside = (str(path) for path in sorted(target.root.rglob("*.rs")))
            sources = {file: read(Path(file)) for file in [*files, *filter(is_test, inside)]}
            for name, outcome in _RESULT.findall(written):
                file = _file_of(name, target, sources)
                yield Result(f"{file}::{name}", _OUTCOMES[outcome], _NOISE.sub("", messages.get(name, "")))

    def _targets(self) -> dict[Target, list[str]]:
        targets = defaultdict(list)
        for file in self.files:
            targets[_target_of(Path(file))].append(file)
        return targets

    @staticmethod
    def decoy_test(source: str, name: str, left: int, right: int) -> str:
        return f"\n#[test]\nfn {name}() {{\n    assert_eq!({left}, {right});\n}}\n"


def _target_of(file: Path) -> Target:
    package = next((folder for folder in file.parents if (folder / "Cargo.toml").is_file()), Path())
    options = ("--manifest-path", str(package / "Cargo.toml")) if package.name else ()
    try:
        manifest = tomllib.loads(read(package / "Cargo.toml"))
    except ValueError:  # Cargo will say what is wrong
        manifest = {}
    for test in manifest.get("test", []):
        main = package / test.get("path", "")
        root = main.parent if main.stem in ("main", "mod", "lib", "tests") else main
        if "path" in test and file.is_relative_to(root):
            return Target((*options, "--test", test["name"]), root)
    top, *rest = file.relative_to(package).parts
    if top == "tests":
        root = package / top / rest[0]
        is_target = root == file or (root / "main.rs").is_file()
        return Target((*options, "--test", root.stem if is_target else "*"), root)
    has_library = "lib" in manifest or (package / "src/lib.rs").is_file()
    has_program = "bin" in manifest or (package / "src/main.rs").is_file()
    return Target((*options, *["--lib"] * has_library, *["--bins"] * has_program), package / "src")


def _file_of(name: str, target: Target, sources: dict[str, str]) -> str:
    """Return the file that most likely holds a test, which Cargo does not say."""

    def likelihood(file: str) -> tuple[bool, bool, int]:
        path = file.removeprefix(f"{target.root}/").removesuffix(".rs").removesuffix("_test")
        module = [part for part in path.split("/") if part not in ("lib", "main", "mod")]
        *above, function = name.split("::")
        is_above = above[: len(module)] == module
        return is_above, bool(re.search(rf"\b{re.escape(function)}\b", sources[file])), len(module) * is_above

    return max(sources, key=likelihood)
