"""Starting or resuming a run, and reporting on it, for both the command and the API."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..agent.host.runtime import model_specs
from ..config import LOCAL, Limits, Settings, load_settings
from ..errors import UserError
from ..eval.dataset import load_tasks
from ..eval.task import Task
from ..utils import interrupts
from . import budget
from .editor.imports import import_problem, outside_the_kit
from .events import RunCallbacks
from .evolution import Evolution, IncompatibleResume
from .report.page import remove_report, write_report
from .store.agents import find_agent
from .store.records import RunMetadata, RunSummary
from .store.runs import Run, find_run
from .store.summary import summarise

# Results from before and after a change in any of these could not be compared.
FIXED = ("window", "policy", "objective", "editor", "n_per_eval", "seed", *Limits.model_fields)
CAPS = ("budget", "max_cost", "max_hours")
STANDING = (*CAPS, "generations")


def start_run(
    flags: dict[str, Any],
    folders: Sequence[Path],
    origin: str | None,
    run_dir: Path | None,
    callbacks: RunCallbacks,
) -> Evolution:
    settings, tasks = settings_for(flags), load_tasks(folders)
    metadata = initial_metadata(settings, origin or "best")
    metadata["folders"] = [str(folder.expanduser().resolve()) for folder in folders]
    return Evolution(Run.create(run_dir, metadata), settings, tasks, callbacks)


def settings_for(flags: dict[str, Any]) -> Settings:
    """Return the settings of a new run."""
    settings = load_settings(**flags)
    _refuse_unused(flags, settings)
    return settings


def _refuse_unused(flags: dict[str, Any], settings: Settings) -> None:
    """Refuse an option that this run would ignore."""
    budget.refuse_unused_repeats(flags, settings)
    worker, editor = model_specs(settings)
    if flags.get("editor_price") is not None and editor is worker:
        raise UserError("--editor-price needs another model in --editor-model. For one model, give --price.")
    if flags.get("base_url") is not None and worker.name.startswith("embedded/"):
        raise UserError("--base-url does not apply to an embedded model. Name the server's model in --model.")


def initial_metadata(settings: Settings, origin: str) -> RunMetadata:
    worker, editor_model = (spec.name for spec in model_specs(settings))
    seed = find_agent(origin, worker)
    is_folder = Path(origin).expanduser().is_dir()  # any other agent has been through a screen
    if is_folder and (problem := import_problem(outside_the_kit(seed.genome))):
        raise UserError(f"A run cannot start from {seed.name}, since {problem}. Mend it first.")
    editor = None if settings.editor in ("stable", "self") else asdict(find_agent(settings.editor, worker))
    return {
        "stage": "search",
        "model": worker,
        "editor_model": editor_model,
        "origin": f"{seed.name}, the current agent"
        if origin == "best" and seed.name != "seed"
        else seed.name,
        "seed": seed.genome,
        "standing_caps": _standing_caps(),
        "editor": editor,
        "settings": settings.model_copy(update={"model": worker}).model_dump(mode="json"),
    }


def resume_run(
    flags: dict[str, Any],
    folders: Sequence[Path],
    origin: str | None,
    run_dir: Path | None,
    callbacks: RunCallbacks,
) -> Evolution:
    with ExitStack() as until_accepted:
        run = until_accepted.enter_context(find_run(run_dir))
        run.lock()
        metadata, given = (
            run.ledger.metadata(),
            {name: value for name, value in flags.items() if value is not None},
        )
        # Older runs kept `generations` beside their settings.
        stored = Settings.model_validate({"generations": metadata.get("generations")} | metadata["settings"])
        here, standing = load_settings(**flags), _standing_caps()
        # A cap that has since been changed in a variable or in the config file counts as given.
        given |= {
            cap: value
            for cap, value in standing.items()
            if value != metadata.get("standing_caps", standing).get(cap)
        }
        replaced = {*given, *LOCAL, *(["generations"] if "budget" in given else [])}
        values = dict(stored) | {name: getattr(here, name) for name in replaced}
        settings = Settings.model_construct(here.model_fields_set & {*given}, **values)
        _check_settings(metadata, stored, settings, origin)
        # A run that began with --quick may repeat it beside a new --budget.
        _refuse_unused(flags, settings.adjusted(generations=settings.generations or stored.generations))
        folders = [folder.expanduser().resolve() for folder in folders] or [*map(Path, metadata["folders"])]
        tasks = _same_tasks(run, load_tasks(folders))
        changes: RunMetadata = {"folders": [*map(str, folders)], "standing_caps": standing}
        raised = {cap for cap in CAPS if getattr(settings, cap) > getattr(stored, cap)}
        raised |= {"budget"} if (settings.generations or 0) > (stored.generations or 0) else set()
        verdict = metadata.get("verdict")
        cut_short = verdict and not verdict.get("complete", metadata["selected"] == 0)
        if "budget" in raised or (
            metadata["stage"] == "finished" and metadata.get("ending") and not cut_short
        ):
            changes["stage"] = "search"
        elif cut_short and metadata["stage"] == "finished":
            changes["stage"] = "verdict"
        until_accepted.pop_all()
    return Evolution(run, settings, tasks, callbacks, changes)


def _standing_caps() -> dict[str, Any]:
    return load_settings(sandbox="auto").model_dump(include={*STANDING})


def _check_settings(metadata: RunMetadata, stored: Settings, settings: Settings, origin: str | None) -> None:
    worker, editor = (spec.name for spec in model_specs(settings))
    terms = {"model": (metadata["model"], worker), "editor_model": (metadata["editor_model"], editor)}
    terms |= {name: (getattr(stored, name), getattr(settings, name)) for name in FIXED}
    for name, (before, now) in terms.items():
        if before != now:
            raise IncompatibleResume(
                f"This run began with {name} = {before}, not {now}, and the results cannot be mixed. "
                "Leave that option out, or start a new run."
            )
    if origin not in (None, "best") and find_agent(str(origin), worker).genome != metadata["seed"]:
        raise IncompatibleResume(f"This run began from {metadata['origin']}, not {origin}. Leave --from out.")


def _same_tasks(run: Run, tasks: list[Task]) -> list[Task]:
    before = {row.name: row.digest for row in run.ledger.tasks()}
    if not before:  # it was stopped before its tasks had been checked
        return tasks
    left_out = run.ledger.metadata()["left_out"]
    now = {task.name: task.digest for task in tasks if task.name not in left_out}
    if now != before:
        kinds = {
            "changed": [name for name in before if name in now and now[name] != before[name]],
            "removed": [name for name in before if name not in now],
            "added": [name for name in now if name not in before],
        }
        lists = (
            f"{kind}: {', '.join(names[:5])}{', ...' * (len(names) > 5)}"
            for kind, names in kinds.items()
            if names
        )
        raise IncompatibleResume(
            f"The tasks have changed since this run began ({'; '.join(lists)}). Put them back as they were, "
            f"or start a new run with --from {run.id}:best."
        )
    return [task for task in tasks if task.name in before]


class Finished(NamedTuple):
    summary: RunSummary
    report: Path | None  # None if it could not be written


def run_evolution(
    flags: dict[str, Any],
    folders: Sequence[Path],
    callbacks: RunCallbacks,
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
    return run_and_report(begin(flags, folders, origin, run_dir, callbacks))


@interrupts.unwinding_on_termination()
def run_and_report(evolution: Evolution) -> Finished:
    """Carry out a run, and rewrite its report however it stops."""
    replace_report = partial(_replace_report, callbacks=evolution.callbacks)
    # A kill leaves no time to write a report, so an earlier verdict is replaced at the start.
    evolution.on_reopened = replace_report
    try:
        evolution.run_to_end()
    except BaseException:
        # A run that never began has been removed.
        with suppress(UserError, sqlite3.Error), Run.open(evolution.run.folder) as run:
            replace_report(run)
        raise
    with Run.open(evolution.run.folder) as run:
        return Finished(summarise(run), replace_report(run))


def _replace_report(run: Run, callbacks: RunCallbacks) -> Path | None:
    try:
        remove_report(run)
        return write_report(run)
    except Exception as error:  # the run's results stand, whatever becomes of its report
        callbacks.warn(f"The run has no report. {error}")
        return None
