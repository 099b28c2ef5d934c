"""The `cladewright evolve` command."""

from pathlib import Path
from typing import Any

import click

from .. import options
from ..options import setting
from ..output import print_json, say


@click.command()
@options.tasks
@options.model
@options.editor_model
@setting("--editor", "WHO", "stable (the default), self, or an AGENT.")
@setting("--edit-mode", "MODE", "auto (the default), agentic or focused.")
@setting("--scope", "PART", "What may change: all (the default), or only the notes on the project.")
@setting("--hint", "TEXT", "Advice for the editor, such as what to try. With --resume, it replaces the last.")
@options.policy
@setting("--objective", "AIM", "pass, cost, utility, or auto (the default): cost if the seed passes 90%.")
@options.budget
@options.trials
@options.replay
@options.seed
@options.origin
@click.option(
    "--candidate",
    "candidates",
    multiple=True,
    metavar="AGENT",
    help="Enter a rival beside the seed; may be repeated.",
)
@click.option(
    "--carry-over/--no-carry-over",
    default=None,
    help="Enter the last run's winner as a candidate, if it was `not shown`. Default: yes.",
)
@options.path("--run-dir", "DIR", "Where to keep the run.")
@click.option("--resume", is_flag=True, help="Go on with the run in --run-dir, or else with the latest.")
@setting("--generations", "N", "Set the budget, under any policy, to what hill needs for N generations.")
@setting("--n-per-eval", "N", "Trials of each task, under hill and aide or with --generations. Default: 5.")
@click.option("--quick", is_flag=True, help="A short run: --n-per-eval 1, and by default --generations 5.")
@options.as_json
def evolve(
    folders: tuple[Path, ...],
    origin: str | None,
    candidates: tuple[str, ...],
    run_dir: Path | None,
    resume: bool,
    quick: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Search for a better agent, and test the winner on sealed tasks.

    An AGENT is `seed`, `best`, RUN:N, or a folder with context.py and tools.py.
    """
    from ...meta.evolve import run_evolution
    from ...meta.startup import RunRequest
    from ..live import LiveView
    from ..results import print_run

    with LiveView() as view:
        request = RunRequest(flags, folders, origin, run_dir, resume, quick, candidates)
        summary, overview, report = run_evolution(request, view)
    if as_json:
        print_json(summary)
    else:
        print_run(summary, overview)
    if report:
        say(f"Report: {report}", stderr=as_json)
