"""The `tasks` commands that make tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...errors import UserError
from ...eval.generate.importers import KINDS, USUAL_SOURCES
from ...utils.formatting import counted, money
from .. import options

if TYPE_CHECKING:
    from ...eval.generate.builder import BuildResult, TaskBuilder
    from ...eval.generate.project import Project

REPEATS = 2
EXAMPLES = 3


def generator_options(count: int | None) -> Callable[[Any], Any]:
    return options.together(
        click.option(
            "--count",
            type=click.IntRange(1),
            default=count,
            metavar="N",
            help=f"Stop at this many tasks. Default: {count or 'all'}.",
        ),
        click.option("--verify", is_flag=True, help="Run each task twice over, as `tasks check` does."),
        options.setting("--workers", "N", "Candidates at a time. Default: one for each core."),
        options.sandbox,
        options.as_json,
    )


@click.command("import")
@click.argument("kind", type=click.Choice(KINDS, case_sensitive=False))
@click.argument("source", required=False)
@options.path("--out", "DIR", "Where the tasks go. Default: suites/KIND in the data folder.")
@click.option(
    "--only", default="", metavar="TEXT", help="Only tasks with this in their names, such as polyglot-go."
)
@generator_options(count=None)
def import_(
    kind: str, source: str | None, out: Path | None, only: str, count: int | None, **flags: Any
) -> None:
    """Turn a public benchmark into tasks.

    SOURCE is a local path or a git URL. For quixbugs and polyglot, the default is their GitHub repository.
    """
    from ...config import data_folder
    from ...eval.generate.importers import import_tasks

    if not (given := source or USUAL_SOURCES.get(kind)):
        raise UserError(f"Say where {kind} is: `cladewright tasks import {kind} SOURCE`.")
    folder = out or data_folder() / "suites" / kind
    _build(lambda builder: import_tasks(builder, kind, given, count, only), folder, **flags)


from_repository = options.together(
    click.argument("repository", metavar="REPO"),
    options.path("--out", "DIR", "Where the tasks go: a folder outside the repository.", required=True),
    options.project,
)


@click.command()
@from_repository
@options.seed
@generator_options(count=200)
def mutate(repository: str, out: Path, count: int, **flags: Any) -> None:
    """Plant bugs in a Python project, and keep those that its tests catch.

    REPO is a local path or a git URL, and is never written to. Run the command again to go on after a stop.
    """
    from ...eval.generate.mutate import mutate

    with _project(repository, out, flags) as project:
        _build(lambda builder: mutate(builder, project, count), out, **flags)


@click.command()
@from_repository
@options.setting("--model", "MODEL", "Rewrite each commit's message as a bug report. Default: use no model.")
@options.model_details
@options.max_cost
@generator_options(count=200)
def mine(repository: str, out: Path, count: int, **flags: Any) -> None:
    """Turn the commits that changed both source and tests into tasks, newest first.

    REPO is a local path or a git URL, and is never written to. Run the command again to go on after a stop.
    """
    from ...eval.generate.mine import mine

    work = _mine_with_model if flags["model"] else mine
    with _project(repository, out, flags, history=True) as project:
        _build(lambda builder: work(builder, project, count), out, **flags)


@click.command()
@from_repository
@options.seed
@generator_options(count=200)
def stub(repository: str, out: Path, count: int, **flags: Any) -> None:
    """Remove functions from a project, and ask for them back with most of their tests hidden.

    REPO is a local path or a git URL, and is never written to. Run the command again to go on after a stop.
    """
    from ...eval.generate.stub import stub

    with _project(repository, out, flags) as project:
        _build(lambda builder: stub(builder, project, count), out, **flags)


GENERATORS = [import_, mutate, mine, stub]


@contextmanager
def _project(repository: str, out: Path, flags: dict[str, Any], history: bool = False) -> Iterator["Project"]:
    """Open the project, and take its options out of `flags`."""
    from ...eval.generate.project import open_project
    from ...eval.generate.repository import clone_if_remote

    with clone_if_remote(repository, history) as folder:
        if out.expanduser().resolve().is_relative_to(folder):
            raise UserError(
                f"{out} is inside {folder}, which is never written to. Give --out another folder."
            )
        typed, inherited = flags.pop("env")
        yield open_project(folder, flags.pop("python"), typed, inherited, flags.pop("paths"))


def _mine_with_model(builder: "TaskBuilder", project: "Project", count: int) -> "BuildResult":
    from ...agent.host.model_client import CostLimiter
    from ...agent.host.runtime import Runtime, open_model_clients
    from ...eval.generate.issue_writer import write_issue
    from ...eval.generate.mine import mine
    from ...meta.execution.pool import require_prices
    from ..live import LiveView

    settings = builder.settings.without_editor()
    limiter = CostLimiter(settings.max_cost)
    runtime = Runtime(settings, builder.sandboxes, *open_model_clients(settings, limiter, builder.progress))
    require_prices(runtime, LiveView())
    try:
        result = mine(builder, project, count, partial(write_issue, runtime, builder.notes))
    finally:
        runtime.task_model.stop.set()
    result.notes.append(f"The cost of the model's reports was {money(runtime.known_cost(limiter.spent))}.")
    return result


def _build(
    work: Callable[["TaskBuilder"], "BuildResult"], out: Path, verify: bool, as_json: bool, **flags: Any
) -> None:
    from ...config import load_settings
    from ...eval.generate.builder import is_task, open_builder
    from ..live import LiveView
    from ..output import print_json, say

    settings = load_settings(**flags)
    repeats = REPEATS if verify else 1
    try:
        with LiveView() as view, open_builder(settings, out, view.progress, repeats) as builder:
            result = work(builder)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Stopped. Finished tasks are kept, and the same command goes on.") from None
    if as_json:
        print_json(vars(result))
    else:
        say(_summary(result))
    if not result.tasks and result.dropped:
        raise UserError("No task was made. Every candidate was dropped, for the reasons given.")
    if not result.tasks:
        raise UserError("No task was made. No candidate was found.")
    if verify and any(is_task(result.out / drop["name"]) for drop in result.dropped):
        raise UserError(f"Some tasks in {result.out} are no longer valid. Remove them, and run this again.")


def _summary(result: "BuildResult") -> str:
    groups: dict[str, list[dict[str, str]]] = {}
    for drop in result.dropped:
        groups.setdefault(drop["reason"], []).append(drop)
    lines = list(result.notes)
    for reason, drops in sorted(groups.items(), key=lambda group: -len(group[1])):
        lines.append(f"Dropped {len(drops)}: {reason}")
        lines += [f"    {drop['name']}: {drop['detail']}".rstrip(": ") for drop in drops[:EXAMPLES]]
        if len(drops) > EXAMPLES:
            lines.append(f"    and {len(drops) - EXAMPLES} more, which --json lists")
    total = counted(len(result.tasks), "valid task is", "valid tasks are")
    lines.append(f"{total} in {result.out} ({result.new} new).")
    return "\n".join(lines)
