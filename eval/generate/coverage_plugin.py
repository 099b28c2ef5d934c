"""A pytest plugin that notes each test's CPU time and the project's lines that it runs.

It is copied into the project and run by the project's interpreter, so it imports nothing of ours and suits
Python 3.8.
"""

from __future__ import annotations

import json
import sys
import threading
import time
from pathlib import Path
from types import FrameType
from typing import Any, Generator  # noqa: UP035

import pytest

NOTES = Path(__file__).with_suffix(".json")  # holds the request at first, and the findings in the end
_request: dict[str, Any] = {}
_sources: dict[str, str] = {}
_tests: dict[str, Any] = {}


def pytest_configure(config: pytest.Config) -> None:
    _request.update(json.loads(NOTES.read_text()))
    _sources.update({str(NOTES.parent / name): name for name in _request["sources"]})
    for name in _request["unittest"]:  # such as tests.py, which only unittest would find
        config.addinivalue_line("python_files", name)


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    # Doctests and linters' items live in the source, where the agent could change them.
    items[:] = [item for item in items if isinstance(item, pytest.Function)]
    if _request["backwards"]:
        items.reverse()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, None, None]:
    seen: set[tuple[str, int]] = set()

    def on_line(frame: FrameType, event: str, _: object) -> Any:
        seen.add((frame.f_code.co_filename, frame.f_lineno))
        return on_line

    def on_call(frame: FrameType, event: str, _: object) -> Any:
        return on_line if frame.f_code.co_filename in _sources else None

    started = time.process_time()
    if _sources:
        threading.settrace(on_call)
        sys.settrace(on_call)
    yield
    sys.settrace(None)
    lines: dict[str, list[int]] = {}
    for file, line in list(seen):
        lines.setdefault(_sources[file], []).append(line or 0)
    _tests[item.nodeid] = {"seconds": time.process_time() - started, "lines": lines}
    item.session.shouldfail = False  # one slow test must not hide the others


def pytest_sessionfinish() -> None:
    NOTES.write_text(json.dumps(_tests, separators=(",", ":")))
