"""Go, tested with `go test`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ....errors import UserError
from ....utils.files import content
from ...toolchains import run_compiler
from ..builder import Contents, TaskBuilder
from ..project import Project
from .base import Function
from .installed import HERE, WARM, Installed
from .parsed import ParsedLanguage, text, without

if TYPE_CHECKING:
    from tree_sitter import Node

# The project's own code is deleted before anything is compiled, so the cache cannot hold any of it.
_NOT_OURS = "{{if or (not .Module) (not .Module.Main)}}{{.ImportPath}}{{end}}"
_WARM_UP = f"""
go list -e -deps -test -f '{_NOT_OURS}' ./... >"$TMPDIR/used"
find . -name '*.go' -not -path './vendor/*' -delete && rm -rf "$TMPDIR/go-build"
go list -e -export $(grep -v ' ' "$TMPDIR/used") && mv "$TMPDIR/go-build" {WARM}
"""


class Go(ParsedLanguage):
    name = "Go"
    manifests = ("go.mod",)
    suffixes = (".go",)
    usual_tests = "*_test.go"
    usual_command = r"go test\b"
    placeholder = b'{ panic("not implemented") }'
    runner = toolchain = "go"
    remedy = "run `go mod download` there"

    def __init__(self, builder: TaskBuilder, project: Project, files: Contents) -> None:
        super().__init__(builder, project, files)
        if "go.mod" not in files:
            raise UserError(f"{project.folder} has no go.mod. Give the folder of one Go module.")
        installed = Installed("go", project.folder)
        cache = Path(run_compiler("go", "env", "GOMODCACHE", GOENV=""))
        own = re.findall(r'(?m)^module\s+"?([^\s"]+)', content(files["go.mod"]).decode(errors="replace"))
        used = re.findall(r"(?m)^(\w[\w.~/-]*) v", content(files.get("go.sum", b"")).decode(errors="replace"))
        for module in {*used}:  # every version, since older commits need older ones
            path = re.sub("[A-Z]", lambda letter: f"!{letter[0].lower()}", module)
            if ".." not in path and not any(_is_version_of(module, name) for name in own):
                for folder in [*cache.glob(f"{path}@*"), cache / "cache/download" / path / "@v"]:
                    installed.add_folder(f"mod/{folder.relative_to(cache)}", folder)
        sources = Path(run_compiler("go", "env", "GOROOT"), "src").resolve()
        installed.manifest.hidden = [
            sources / place / name for place in ("vendor", "cmd/vendor") for name in own
        ]
        vendor = project.folder / "vendor"
        if (
            "vendor/modules.txt" not in files
            and (vendor / "modules.txt").is_file()
            and not vendor.is_symlink()
        ):
            installed.add_folder("vendor", vendor)
            installed.manifest.links["vendor"] = f"{HERE}/vendor"
        installed.manifest.env = {"GOMODCACHE": f"{HERE}/mod", "GO_BUILT": f"{HERE}/{WARM}", "GOSUMDB": "off"}
        installed.manifest.env["GOMAXPROCS"] = "2"  # one for each core could break a trial's limits
        self.dependencies = installed.store(builder, _WARM_UP, files)

    @classmethod
    def grammar(cls, name: str) -> object:
        import tree_sitter_go

        return tree_sitter_go.language()

    @classmethod
    def test_files(cls, files: Contents) -> list[str]:
        """Leave out what `./...` does, such as other modules."""
        modules = tuple(name.removesuffix("go.mod") for name in files if name.endswith("/go.mod"))
        skipped = modules if "go.mod" in files else ()
        names = (name for name in files if name.endswith("_test.go") and not name.startswith(skipped))
        return [name for name in names if not re.search(r"(^|/)([._]|vendor/|testdata/)", name)]

    @classmethod
    def definitions(cls, root: "Node") -> Iterator[tuple[str, "Node", "Node"]]:
        for node in root.named_children:
            if node.type.endswith("_declaration") and (body := node.child_by_field_name("body")):
                owner = re.findall(r"(\w+)(?:\[.*\])?\s*\)$", text(node.child_by_field_name("receiver")))
                yield ".".join([*owner, text(node.child_by_field_name("name"))]), node, body

    @classmethod
    def functions(cls, name: str, source: bytes) -> list[Function]:
        is_generated = re.search(rb"(?m)^// Code generated .* DO NOT EDIT", source)
        return [] if is_generated else super().functions(name, source)

    @classmethod
    def tidy(cls, name: str, before: bytes, after: bytes) -> bytes:
        """Remove the imports that are no longer used, which Go refuses to compile."""
        root = cls.parse(name, after)
        unused = _qualifiers(cls.parse(name, before)) - _qualifiers(root)
        places = []
        for node in _descendants(root):
            if node.type == "import_spec":
                path = re.sub(r"[/.]v\d+$", "", text(node.child_by_field_name("path")).strip('"`'))
                usual = re.sub(r"^go-|[-.]go$|-", "", path.rpartition("/")[2])
                if (text(node.child_by_field_name("name")) or usual) in unused:
                    alone = node.parent if node.parent and node.parent.type == "import_declaration" else node
                    places.append(slice(alone.start_byte, alone.end_byte))
        return without(after, places)


def _is_version_of(module: str, own: str) -> bool:
    return re.sub(r"[/.]v\d+$", "", module) == re.sub(r"[/.]v\d+$", "", own)


def _qualifiers(root: "Node") -> set[str]:
    """Return the names that stand before a dot."""
    dotted = (node for node in _descendants(root) if node.type in ("selector_expression", "qualified_type"))
    return {text(node.children[0]) for node in dotted}


def _descendants(root: "Node") -> list["Node"]:
    nodes = [root]
    for node in nodes:
        nodes += node.named_children
    return nodes
