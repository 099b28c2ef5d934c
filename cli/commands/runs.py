"""The `cladewright runs` command."""

from pathlib import Path

import click

from .. import options
from ..output import print_json, say


@click.command()
@options.as_json
def runs(as_json: bool) -> None:
    """List your runs, newest first."""
    from ...errors import UserError
    from ...meta.store.runs import Run, known_runs
    from ...meta.store.summary import headline
    from ...utils.formatting import duration, money

    found = []
    for folder in reversed(known_runs()):
        try:
            with Run.open(folder) as run:
                found.append(headline(run))
        except UserError as error:  # one damaged run must not hide the others
            say(str(error), stderr=True)
    if as_json:
        print_json({"runs": found})
    elif not found:
        say("There are no runs yet. Start one with `cladewright evolve`.")
    else:
        rows = [["Run", "State", "Project", "Model", "Cost", "Time", "Verdict"]]
        for row in found:
            used = [money(row["dollars"]), duration(row["seconds"])]
            project = Path(row["project"] or "-").name
            rows.append([row["id"], row["state"], project, row["model"], *used, row["verdict"]["summary"]])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        say("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
