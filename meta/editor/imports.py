"""Find what a genome uses of Cladewright beyond the kit, which alone is kept stable for stored agents."""

import ast
from collections.abc import Iterator
from contextlib import suppress

from ...agent import kit
from ...agent.host.episode import GenomeFiles
from ...utils.syntax import parse
from .components import UNPARSABLE

PACKAGE, KIT = "cladewright", "cladewright.agent.kit"
# Names through which a string can become a module.
LOADERS = {"__import__", "import_module", "resolve_name", "run_module", "modules", "exec", "eval"}


def outside_the_kit(genome: GenomeFiles) -> set[str]:
    """Return the dotted names of Cladewright's that the genome imports or reaches, and may not."""
    names: set[str] = set()
    for source in genome.values():
        with suppress(*UNPARSABLE):  # another check reports that
            module = parse(source)
            names.update(prefix + alias.name for prefix, alias in _aliases(module))
            names.update(_reached(module))
            if _imports_by_string(module):
                names.add(PACKAGE)
    return {name for name in names if name.partition(".")[0] == PACKAGE and not _is_in_kit(name)}


def import_problem(names: set[str]) -> str:
    return f"it imports {min(names)}, but may use only the names that {KIT} exports" if names else ""


def _is_in_kit(name: str) -> bool:
    member = name.removeprefix(f"{KIT}.").partition(".")[0]
    return name == KIT or (name.startswith(f"{KIT}.") and member in ("*", *kit.__all__))


def _aliases(module: ast.Module) -> Iterator[tuple[str, ast.alias]]:
    """Yield each imported name, after the prefix that makes it a full one."""
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from (("", alias) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((f"{node.module}.", alias) for alias in node.names)


def _reached(module: ast.Module) -> Iterator[str]:
    """Yield the full name of each attribute of something imported, as in `kit.link`."""
    bound = {alias.asname or alias.name: prefix + alias.name for prefix, alias in _aliases(module)}
    if KIT in bound:  # `import a.b` binds `a`
        bound[PACKAGE] = PACKAGE
    attributes = [node for node in ast.walk(module) if isinstance(node, ast.Attribute)]
    for node in {*attributes} - {attribute.value for attribute in attributes}:
        first, _, rest = ast.unparse(node).partition(".")
        if first in bound and rest.replace(".", "").isidentifier():
            yield f"{bound[first]}.{rest}"


def _imports_by_string(module: ast.Module) -> bool:
    """Tell whether the code can import by name, and has the package's name in a string or in pieces."""
    nodes = list(ast.walk(module))
    words = {getattr(node, field, None) for node in nodes for field in ("id", "attr", "name")}
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    constants.sort(key=lambda node: (node.lineno, node.col_offset))
    text = "".join(str(node.value).replace(KIT, "") for node in constants)
    return PACKAGE in text and not words.isdisjoint(LOADERS)
