"""Imports pytest once in a project's interpreter, and forks for each run of the tests.

It runs in a sandbox. Only its forks read a request or the project, so it has nothing to pass on.
"""

from __future__ import annotations

import ast
import ctypes
import gc
import hashlib
import inspect
import json
import marshal
import os
import re
import resource
import signal
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from importlib import import_module, metadata
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Callable  # noqa: UP035

import pytest

if TYPE_CHECKING:
    from .. import pytest_runner
else:
    import pytest_runner

CHANNEL = 3
SET_DUMPABLE, SET_CHILD_SUBREAPER, ALL_CHILDREN = 4, 36, 0x40000000
MAX_OUTPUT = 400_000
YOUNG_OBJECTS = 20_000  # a short run spends much of its time on collections that free nothing
KERNEL_STATE = ("net/sockstat", "net/sockstat6", "sysvipc/msg", "sysvipc/sem", "self/oom_score_adj")
MACHINE_WIDE = re.compile(rb"\b(used|orphan|alloc|mem) \d+")  # socket counts that are not this sandbox's own
UNCHECKED_PYC = MAGIC_NUMBER + (1).to_bytes(12, "little")  # the header, from PEP 552
_libc = ctypes.CDLL(None)


class Preloader:
    """Imports libraries, and notes every module that they look for."""

    def __init__(self, libraries: list[str]) -> None:
        self.libraries = libraries
        self.sought = {name.partition(".")[0] for name in sys.modules} - {"__main__"}

    def find_spec(self, name: str, *_: object) -> None:
        self.sought.add(name.partition(".")[0])

    def pytest_sessionfinish(self) -> None:
        """Import while pytest runs, so that it rewrites the plugins' assertions as usual."""
        points = (point for package in metadata.distributions() for point in package.entry_points)
        plugins = [point.value.partition(":")[0].strip() for point in points if point.group == "pytest11"]
        pytest.register_assert_rewrite(*{name.partition(".")[0] for name in plugins} - sys.modules.keys())
        sys.meta_path.insert(0, self)
        for name in plugins + self.libraries:
            with suppress(Exception):  # the tests will report it, if they need it
                import_module(name)
        sys.meta_path.remove(self)


def main(environment: dict[str, str], libraries: list[str]) -> None:
    del sys.path[0]
    _prctl(SET_DUMPABLE, 0)  # so that tests cannot open its memory or its channel
    _prctl(SET_CHILD_SUBREAPER, 1)
    original, preloader = pytest_runner.original_functions(), Preloader(libraries)
    os.environ.pop("DJANGO_SETTINGS_MODULE", None)
    pytest_runner.warm_up(Path(os.environ["TMPDIR"]), [preloader])
    os.environ.pop("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    os.environ.pop("PYTHONPATH")
    os.environ.update(environment)
    gc.freeze()  # collections in the children would copy every page
    state = _state()
    while _is_alone() and _state() == state:
        os.write(CHANNEL, b"{}\n")
        if (pid := os.fork()) == 0:
            try:
                _answer(preloader.sought, original)
                os._exit(0)
            finally:
                os._exit(1)
        if os.waitpid(pid, 0)[1]:
            return


def _answer(sought: set[str], original: dict[tuple[str, ...], object]) -> None:
    """Answer one request. The answer is empty if the project has a module that was looked for too early."""
    with os.fdopen(CHANNEL, "rb", closefd=False) as channel:
        request = json.loads(channel.readline())
    roots = [Path(folder) for folder in [*request["pythonpath"], "."]]
    modules = {path.stem for root in roots for path in root.glob("*.py")}
    packages = {path.parent.name for root in roots for path in root.glob("*/__init__.py")}
    answer = _run(request, original) if sought.isdisjoint(modules | packages) else {}
    with os.fdopen(CHANNEL, "w", closefd=False) as reply:
        reply.write(json.dumps(answer) + "\n")


def _run(request: dict[str, Any], original: dict[tuple[str, ...], object]) -> dict[str, Any]:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as results:
        if (pid := os.fork()) == 0:
            _become_pytest(request, original, output, results)
        ending = "[the tests did not run to the end]"

        def stop(*_: object) -> None:
            nonlocal ending
            ending = f"[stopped after {request['timeout']:g} s]\n{ending}"
            os.kill(pid, signal.SIGKILL)

        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, request["timeout"])
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        signal.setitimer(signal.ITIMER_REAL, 0)
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        results.seek(0)
        try:
            return {**json.load(results), "output": _head_and_tail(output)}
        except (ValueError, TypeError):
            return {"code": None, "output": f"{_head_and_tail(output)}\n{ending}"}


def _become_pytest(
    request: dict[str, Any], original: dict[tuple[str, ...], object], output: IO[bytes], results: IO[bytes]
) -> None:
    try:
        os.setpgid(0, 0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for descriptor in (1, 2, CHANNEL):
            os.dup2(output.fileno(), descriptor)
        _prctl(SET_DUMPABLE, 1)
        gc.set_threshold(YOUNG_OBJECTS)
        if request["explain"]:  # an agent's run, which others will follow
            _rewrite_only(request["tests"])
            _keep_compiled_code(Path(os.environ["TMPDIR"], ".compiled"), request["tests"])
        pytest_runner.report_and_exit(pytest_runner.run(request, original), results.fileno())
    except BaseException:  # nothing may return into the parent's code
        traceback.print_exc()
    finally:
        os._exit(1)


def _rewrite_only(tests: list[str]) -> None:
    """Have pytest leave the assertions of other tests as they are, since rewriting a long file is slow."""
    rewriter: Any = sys.modules["_pytest.assertion.rewrite"]
    rewrite = rewriter.rewrite_asserts
    wanted = {test.partition("[")[0].partition("::")[2] for test in tests}

    def rewrite_asserts(module: ast.Module, *arguments: object) -> None:
        functions = (node for node in module.body if isinstance(node, ast.FunctionDef))
        others = {f: f.body for f in functions if f.name.startswith("test") and f.name not in wanted}
        for function in others:
            function.body = []
        rewrite(module, *arguments)
        for function, body in others.items():
            function.body = body

    if wanted and "" not in wanted:  # no whole file is asked for
        rewriter.rewrite_asserts = rewrite_asserts


def _keep_compiled_code(folder: Path, tests: list[str]) -> None:
    """Compile each text only once in a trial. A .pyc would miss an edit of equal size within one second."""
    loader: Any = SourceFileLoader
    rewriter: Any = sys.modules["_pytest.assertion.rewrite"]
    read, rewrite = loader.get_data, getattr(rewriter, "_rewrite_test", None)
    project = f"{Path.cwd()}/"

    def kept(kind: str, source: Path, make: Callable[[], Any]) -> bytes:
        file = folder / hashlib.sha256(os.fsencode(f"{kind} {source} ") + source.read_bytes()).hexdigest()
        with suppress(OSError):
            return file.read_bytes()
        code = marshal.dumps(make())
        with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder, buffering=0) as draft:
            if draft.write(code) == len(code):
                os.link(draft.name, file)
        return code

    def get_data(self: SourceFileLoader, path: str) -> Any:
        if str(self.path).startswith(project) and path == cache_from_source(self.path):
            with suppress(Exception):  # Python will report it, without these frames
                source = Path(self.path)
                return UNCHECKED_PYC + kept(
                    "module", source, lambda: self.source_to_code(source.read_bytes(), self.path)
                )
        return read(self, path)

    def rewrite_test(fn: Path, config: object) -> tuple[os.stat_result, object]:
        assert rewrite
        return Path(fn).stat(), marshal.loads(kept(str(tests), Path(fn), lambda: rewrite(fn, config)[1]))

    with suppress(OSError):
        folder.mkdir()
    loader.get_data = get_data
    if rewrite and list(inspect.signature(rewrite).parameters) == ["fn", "config"]:  # it is private to pytest
        rewriter._rewrite_test = rewrite_test


def _head_and_tail(file: IO[bytes]) -> str:
    size, half = file.seek(0, os.SEEK_END), MAX_OUTPUT // 2
    head, tail = (os.pread(file.fileno(), half, start) for start in (0, max(half, size - half)))
    return (head + b"\n[...]\n" * (size > MAX_OUTPUT) + tail).decode(errors="replace")


def _is_alone() -> bool:
    """Tell whether this is the sandbox's only process, and has no thread that a fork would lose."""
    try:
        while os.waitpid(-1, os.WNOHANG | ALL_CHILDREN)[0]:
            pass
    except ChildProcessError:
        return threading.active_count() == 1
    return False


def _state() -> list[object]:
    """Return what tests could change for later ones, apart from files."""
    limits = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]
    state: list[object] = [*map(resource.getrlimit, limits)]
    state += [os.getpriority(os.PRIO_PROCESS, 0), os.sched_getaffinity(0), os.sched_getscheduler(0)]
    for name in KERNEL_STATE:
        with suppress(OSError):  # Landlock shows none of these, and lets tests change none
            state.append(hash(MACHINE_WIDE.sub(b"", Path("/proc", name).read_bytes())))
    return state


def _prctl(option: int, value: int) -> None:
    if _libc.prctl(*map(ctypes.c_long, (option, value, 0, 0, 0))):
        raise OSError(f"prctl {option} failed")


if __name__ == "__main__":
    main(**json.loads(sys.argv.pop()))
    os._exit(0)
