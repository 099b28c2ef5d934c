"""Starts a module of this very copy of the package in a child Python, whether or not it is installed."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
# The package's own __init__.py is skipped, since a container or a macOS sandbox is given only agent/.
_LOADER = (
    "import importlib, sys, types; "
    "package = sys.modules['cladewright'] = types.ModuleType('cladewright'); "
    "package.__path__ = [sys.argv[1]]; "
    "importlib.import_module('cladewright.' + sys.argv[2]).main(*sys.argv[3:])"
)


def call_main(module: str, *arguments: object, package: Path = PACKAGE) -> list[str]:
    """Return the end of a Python command line that calls the module's `main`, with the arguments as text."""
    return ["-c", _LOADER, str(package), module, *map(str, arguments)]
