"""Parsing Python source from any thread."""

import ast
import threading
import warnings

_lock = threading.Lock()


def parse(source: str | bytes) -> ast.Module:
    """Parse without warnings, under a lock: Python 3.11 can raise SystemError if threads parse at once."""
    with _lock, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)
