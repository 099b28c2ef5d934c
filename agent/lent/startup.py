"""Runs as `sitecustomize`, and puts what the interpreter lacks at the end of its path."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

if __name__ == "sitecustomize":
    here = os.path.dirname(__file__)  # noqa: PTH120 (pathlib would slow every start)
    sys.path.remove(here)
    this = sys.modules.pop(__name__)
    with suppress(ImportError):
        import_module(__name__)  # the interpreter's own
    sys.modules.setdefault(__name__, this)
    if sys.version_info >= (3, 11) and not find_spec("pytest"):
        sys.path.append(f"{here}/for-unittest")
    if find_spec("django"):
        sys.path.append(f"{here}/for-django")
