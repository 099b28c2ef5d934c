"""Parsing Python source from any thread."""

import ast
import threading
import warnings

_lock = threading.Lock()


def parse(source: str | bytes) -> ast.Module:
    """Python 3.11 can raise SystemError when two threads parse at once. Warnings are the project's affair."""
    with _lock, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)
