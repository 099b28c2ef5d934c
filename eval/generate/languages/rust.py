"""Rust, tested with `cargo test`."""

import os
import re
import tomllib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import tomli_w

from ....agent.interactive.project import repository_root, up_to
from ....agent.types import is_test
from ....errors import UserError
from ....utils.credentials import find_keys
from ....utils.files import content
from ...toolchains import run_compiler
from ..builder import Contents, TaskBuilder
from ..project import Project
from .installed import HERE, WARM, Installed
from .parsed import ParsedLanguage, text, with_comments, without

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST = re.compile(rb"#\[(\w+::)*(test|rstest|test_case)\b")
_TEST_MODULE = re.compile(rb"#\[cfg\((all\()?test\b")
_SETTINGS = {
    "CARGO_HOME": f"{HERE}/cargo",
    "CARGO_BUILD_JOBS": "2",  # one for each core could break a trial's limits
    "CARGO_INCREMENTAL": "0",
    "CARGO_PROFILE_DEV_DEBUG": "0",
    "CARGO_PROFILE_TEST_DEBUG": "0",
    "RUSTFLAGS": "--cap-lints=allow",  # removing code leaves other code unused, which some projects forbid
    "PATH": f"{HERE}/bin",
}
# Cargo must be able to write to its cache, so each sandbox gets a copy of the one that was built beforehand.
_LAUNCHER = f"""#!/bin/sh
export CARGO_TARGET_DIR="$TMPDIR/target"
[ -d "$CARGO_TARGET_DIR" ] || cp -Rp "{HERE}/{WARM}" "$CARGO_TARGET_DIR" 2>/dev/null
exec "{{cargo}}" "$@"
"""
_WARM_UP = f'cargo build --workspace --tests --keep-going; mv "$TMPDIR/target" {WARM}'


class Rust(ParsedLanguage):
    name = "Rust"
    manifests = ("Cargo.toml",)
    suffixes = (".rs",)
    usual_tests = "#[test]"
    usual_command = r"cargo (test|t|nextest)\b"
    placeholder = b"{ todo!() }"
    runner, toolchain = "cargo", "rust"
    remedy = "run `cargo fetch` there"
    has_tests_in_source = True

    def __init__(self, builder: TaskBuilder, project: Project, files: Contents) -> None:
        super().__init__(builder, project, files)
        if "Cargo.toml" not in files:
            raise UserError(f"{project.folder} has no Cargo.toml. Give the folder of a crate or a workspace.")
        cargo = Path(run_compiler("rust", "--print", "sysroot"), "bin", "cargo")
        installed = Installed(
            "rust", project.folder, scripts={"bin/cargo": _LAUNCHER.replace("{cargo}", str(cargo))}
        )
        installed.manifest.env = _SETTINGS
        above = up_to(repository_root(project.folder), project.folder)  # a workspace has one lock for all
        locks = [folder / "Cargo.lock" for folder in above if (folder / "Cargo.lock").is_file()]
        packages = _toml(locks[0]).get("package", []) if locks else []
        own = {package["name"] for package in packages if "source" not in package}
        home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
        if not (crates := {package["name"] for package in packages} - own):
            self.dependencies = installed.store(builder)
            return
        installed.add_folder("cargo/registry/index", home / "registry/index")
        for path in [*home.glob("registry/cache/*/*.crate"), *home.glob("registry/src/*/*")]:
            if re.sub(r"-\d+\.\d+\.\d+.*", "", path.name) in crates:  # every version, for older commits
                installed.add_folder(name := f"cargo/{path.relative_to(home)}", path)
                installed.files |= {name: path} if path.is_file() else {}
        mirrors = _toml(home / "config.toml").get("source", {})  # the rest of that file can hold tokens
        installed.scripts["cargo/config.toml"] = config = tomli_w.dumps({"source": mirrors})
        # Cargo names its cache after the whole address, so the password cannot just be left out.
        if find_keys(config) or re.search(r"://[^/\s]*:[^/\s]*@", config):
            raise UserError(
                f"A source in {home / 'config.toml'} has a password in its address, which agents could read. "
                "Give it to `cargo login` instead, and run `cargo fetch` again."
            )
        # The project's own code is emptied first, so the cache cannot hold any of it.
        empty = {name: b"fn main() {}" for name in files if re.match(r"(?!vendor/).*\.rs$", name)}
        self.dependencies = installed.store(builder, _WARM_UP, {**self.prepare(files), **empty})

    @classmethod
    def grammar(cls, name: str) -> object:
        import tree_sitter_rust

        return tree_sitter_rust.language()

    @classmethod
    def prepare(cls, files: Contents) -> Contents:
        """Move each source file's tests to NAME_test.rs, where they can be hidden and protected.

        Without its lock file, Cargo takes the versions that are installed.
        """
        kept = {n: files[n] for n in files if n != "Cargo.lock" and not n.startswith("target/")}
        for name in filter(cls.is_source, files):
            tests = name.removesuffix(".rs") + "_test.rs"
            is_program = PurePosixPath(name).parent.name == "bin"  # Cargo would take the new file for another
            if name in kept and tests not in files and not is_program:
                source, moved = _split(content(files[name]), PurePosixPath(tests).name)
                kept |= {name: source, tests: moved} if moved else {}
        return kept

    @classmethod
    def test_files(cls, files: Contents) -> list[str]:
        names = (name for name in files if cls.is_test_code(name) and not name.startswith("vendor/"))
        return [name for name in names if _TEST.search(content(files[name])) or _is_target(name)]

    @classmethod
    def can_run_on(cls, tests: str, files: Contents) -> bool:
        """A new file in src/ runs only once the source names it, which the agent could not know to do."""
        return tests in files or "src" not in PurePosixPath(tests).parts

    @classmethod
    def is_source(cls, name: str) -> bool:
        return super().is_source(name) and not re.search(r"(^|/)(build\.rs$|fuzz/)", name)

    @classmethod
    def definitions(cls, root: "Node", owner: str = "") -> Iterator[tuple[str, "Node", "Node"]]:
        for node in root.named_children:
            name = text(node.child_by_field_name("name") or node.child_by_field_name("type"))
            if not (body := node.child_by_field_name("body")):
                continue
            if node.type == "function_item":
                yield owner + name, node, body
            elif node.type in ("impl_item", "trait_item", "mod_item"):
                yield from cls.definitions(body, f"{owner}{name.partition('<')[0]}.")


@lru_cache(4096)
def _split(source: bytes, tests: str) -> tuple[bytes, bytes]:
    """Return a file that includes the file `tests` in place of its tests, and those tests."""
    places = []
    for node in Rust.parse("", source).named_children if _TEST.search(source) else ():
        place = slice(with_comments(node).start_byte, node.end_byte)
        attributes = source[place.start : node.start_byte]
        is_module = node.type == "mod_item" and node.child_by_field_name("body")
        if (is_module and _TEST_MODULE.search(attributes)) or (
            node.type == "function_item" and _TEST.search(attributes)
        ):
            places.append(place)
    include = f'\n\n// Keep this, or the tests will not run.\n#[cfg(test)]\ninclude!("{tests}");\n'.encode()
    return without(source, places).rstrip() + include, b"".join(source[place] + b"\n\n" for place in places)


def _is_target(name: str) -> bool:
    return is_test(name) and PurePosixPath(name).parent.name == "tests" and "src/" not in name


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
