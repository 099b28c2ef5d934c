"""Lets the scripts in this folder run the copy of Cladewright that they belong to, installed or not."""

import importlib.util
import sys
from pathlib import Path


def run_cli(*command: str) -> None:
    """Run this command of the CLI, with the script's own arguments after it."""
    here = Path(__file__).resolve().parent
    # This folder's modules have everyday names, and must not stand in for anyone else's.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("cladewright", here.parent / "__init__.py")
    assert spec
    sys.modules["cladewright"] = importlib.util.module_from_spec(spec)
    try:
        importlib.import_module("cladewright.cli.main").main([*command, *sys.argv[1:]])
    except ModuleNotFoundError as error:
        sys.exit(f"Error: {error.name} is not installed. Run `pip install -r requirements.txt` first.")
