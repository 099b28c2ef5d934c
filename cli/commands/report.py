"""The `cladewright report` command."""

from pathlib import Path

import click

from .. import options
from ..output import print_json, say


@click.command()
@click.argument("name", metavar="[RUN]", required=False)
@options.path("--out", "FILE", "Where to write it. Default: report.html in the run's folder.")
@options.as_json
def report(name: str | None, out: Path | None, as_json: bool) -> None:
    """Write a run's report, as one HTML file that works offline.

    RUN is an id or a folder. Default: the latest. The run may still be going.
    """
    from ...meta.report.page import write_report
    from ...meta.store.runs import find_run

    with find_run(name) as run:
        path = write_report(run, out)
    if as_json:
        print_json({"run": run.id, "report": str(path), "bytes": path.stat().st_size})
    else:
        say(f"Report: {path}")
