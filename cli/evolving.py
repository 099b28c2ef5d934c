"""Starting or resuming a run and reporting on it, for both the command and the API."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import UserError
from ..meta import budget
from ..meta.events import Observer
from ..meta.evolution import Evolution
from ..meta.evolve import resume_run, start_run
from ..meta.store.runs import Run
from ..meta.store.summary import summarise
from ..utils import interrupts
from .report.page import remove_report, write_report


class Finished(NamedTuple):
    summary: dict[str, Any]
    report: Path | None  # None if it could not be written


def run_evolution(
    flags: dict[str, Any],
    folders: Sequence[Path],
    observer: Observer,
    *,
    origin: str | None,
    run_dir: Path | None,
    resume: bool,
    quick: bool,
) -> Finished:
    """Start or resume a run, and carry it out."""
    if quick:
        flags = budget.expand_quick(flags, resume)
    begin = resume_run if resume else start_run
    return carry_out(begin(flags, folders, origin, run_dir, observer))


@interrupts.unwinding_on_termination()
def carry_out(evolution: Evolution) -> Finished:
    """Carry out a run, and rewrite its report however it stops."""
    replace_report = partial(_replace_report, observer=evolution.observer)
    # A kill leaves no time to write a report, so an earlier verdict is replaced at the start.
    evolution.on_reopened = replace_report
    try:
        evolution.carry_out()
    except BaseException:
        # A run that never began has been removed.
        with suppress(UserError, sqlite3.Error), Run.open(evolution.run.folder) as run:
            replace_report(run)
        raise
    with Run.open(evolution.run.folder) as run:
        return Finished(summarise(run), replace_report(run))


def _replace_report(run: Run, observer: Observer) -> Path | None:
    try:
        remove_report(run)
        return write_report(run)
    except Exception as error:  # the run's results stand, whatever becomes of its report
        observer.warn(f"The run has no report. {error}")
        return None
