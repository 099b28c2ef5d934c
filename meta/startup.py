"""Creating a run or reopening one, and checking that its settings and tasks are in order."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from ..agent.host.agent_info import Agent
from ..agent.host.callbacks import AgentCallbacks
from ..agent.host.runtime import model_specs
from ..config import LOCAL, Limits, Settings, load_settings
from ..errors import UserError
from ..eval import splits
from ..eval.dataset import load_tasks
from ..eval.task import Task
from ..utils.formatting import first_few
from .budget import resolve_budget
from .editor.imports import import_problem, outside_the_kit
from .editor.screen import unfit_parent
from .events import RunCallbacks
from .execution.pool import EvalContext
from .policies import REPEATING, budget_for
from .prepare.candidates import Admission, find_candidates
from .store.agents import find_agent
from .store.ledger import AgentRow, TaskRow
from .store.notes import NOT_PLAIN, notes_of
from .store.projects import project_at, store_of, task_folders
from .store.records import Candidate, RunMetadata, Stage, objective_of
from .store.runs import Run, find_run
from .store.state import RunState

# Results from before and after a change in any of these could not be compared.
FIXED = (
    "window",
    "effort",
    "policy",
    "objective",
    "editor",
    "scope",
    "n_per_eval",
    "seed",
    *Limits.model_fields,
)
QUICK_GENERATIONS = 5


class IncompatibleResume(UserError):
    """Going on would mix results that cannot be compared."""


class RunRequest(NamedTuple):
    """What the user gave `evolve`, as a command or through the API."""

    flags: dict[str, Any]  # settings
    folders: Sequence[Path]  # of tasks
    origin: str | None  # the agent to start from; by default the current one
    run_dir: Path | None = None
    resume: bool = False
    quick: bool = False
    candidates: Sequence[str] = ()  # agents


class RunSetup(NamedTuple):
    """A locked run, with the settings and the tasks to run it on."""

    run: Run
    settings: Settings
    tasks: Sequence[Task]
    changes: RunMetadata | None = None  # to store once a resumed run is under way; None for a new run
    candidates: Sequence[Candidate] = ()  # those given just now


def start_run(request: RunRequest) -> RunSetup:
    """Create and lock a new run."""
    flags = _expand_quick(request)
    settings = settings_for(flags)
    folders = task_folders(request.folders)
    tasks = load_tasks(folders)
    metadata = initial_metadata(settings, request.origin or "best", _project_of(tasks))
    metadata["folders"] = _absolute(folders)
    metadata["quick"] = flags.get("generations") != request.flags.get("generations")
    metadata["candidates"] = candidates = find_candidates(request.candidates, metadata["model"])
    return RunSetup(Run.create(request.run_dir, metadata), settings, tasks, None, candidates)


def resume_run(request: RunRequest) -> RunSetup:
    """Reopen a run. Raises IncompatibleResume if its results could not be mixed with new ones."""
    flags = _expand_quick(request)
    with ExitStack() as until_accepted:
        run = until_accepted.enter_context(find_run(request.run_dir))
        run.lock()
        metadata = run.ledger.metadata()
        # Older runs kept `generations` beside their settings.
        stored = Settings.model_validate({"generations": metadata.get("generations")} | metadata["settings"])
        settings = _resumed_settings(metadata, stored, flags)
        _require_same_settings(metadata, stored, settings, request.origin)
        # A run that began with --quick may repeat it beside a new --budget.
        generations = settings.generations or stored.generations or metadata.get("quick")
        _refuse_unused(flags, settings.adjusted(generations=generations))
        candidates = find_candidates(request.candidates, metadata["model"])
        paths = _absolute(request.folders) or metadata["folders"]
        tasks = _require_same_tasks(run, load_tasks([Path(path) for path in paths]))
        changes: RunMetadata = {"folders": paths, "standing_caps": _standing_caps()}
        if stage := _stage_to_repeat(metadata, stored, settings):
            changes["stage"] = stage
        until_accepted.pop_all()
    return RunSetup(run, settings, tasks, changes, candidates)


def load_state(setup: RunSetup, context: EvalContext, seed: Agent, callbacks: RunCallbacks) -> RunState:
    """Store the run's settings, its candidates, and a new run's splits and seed, and return its state.

    Nothing is written until the budget is known to be in order, so a failed start changes no run.
    """
    ledger, suite = setup.run.ledger, context.suite
    metadata = setup.changes or RunMetadata()
    rows = ledger.tasks()
    is_new = not rows
    if is_new:
        if problem := context.pool.executor.submit(AgentCallbacks(), unfit_parent, seed.genome).result():
            raise UserError(f"Every child of {seed.name} would be rejected, since {problem}. Mend it first.")
        if setup.settings.scope == "notes" and notes_of(seed.genome) is None:
            raise UserError(f"--scope notes cannot start from {seed.name}, since {NOT_PLAIN}. Mend it first.")
        split = splits.assign(suite.tasks, remember=True)
        rows = [TaskRow(task.name, task.family, split[task.family], task.digest) for task in suite.tasks]
        metadata["left_out"] = suite.invalid
    open_tasks = sum(row.split != "sealed" for row in rows)
    settings = setup.settings
    if (
        is_new
        and ledger.metadata().get("quick")
        and budget_for(QUICK_GENERATIONS, 1, open_tasks) > settings.budget
    ):
        settings = settings.adjusted(generations=None)  # --quick never makes a run longer
    settings, metadata["budget_source"] = resolve_budget(settings, open_tasks, is_new)
    valid = {task.name: task for task in suite.tasks}
    for row in rows:
        if row.name not in valid:
            raise IncompatibleResume(
                f"The task {row.name} is no longer valid: {suite.invalid[row.name]}. Mend its set-up."
            )
    admission = Admission(setup.run, context, seed, settings, rows, callbacks)
    admission.consider(setup.candidates)
    settings, metadata["candidates"] = admission.settings, admission.candidates
    metadata["settings"] = settings.model_dump(mode="json")
    if admission.added:
        metadata["stage"] = "search"
    ledger.set(**metadata)
    first_rows: list[TaskRow | AgentRow] = [*rows, AgentRow.of(0, None, seed.genome)] if is_new else []
    ledger.add(*first_rows, *admission.added)
    # The policy numbers tasks in the ledger's order.
    return RunState(setup.run, settings, [valid[row.name] for row in rows], suite.keys)


def _expand_quick(request: RunRequest) -> dict[str, Any]:
    """Turn --quick into settings: one trial of each task, for a few generations unless a budget is given."""
    flags = request.flags
    if not request.quick:
        return flags
    if flags.get("n_per_eval") not in (None, 1, "1"):
        raise UserError("--quick means --n-per-eval 1. Give only one of them.")
    if request.resume or flags.get("budget") is not None or load_settings(**flags).generations:
        return flags | {"n_per_eval": 1}
    return flags | {"n_per_eval": 1, "generations": QUICK_GENERATIONS}


def settings_for(flags: dict[str, Any]) -> Settings:
    """Return the settings of a new run."""
    settings = load_settings(**flags)
    _refuse_unused(flags, settings)
    return settings


def _project_of(tasks: Sequence[Task]) -> Path | None:
    """Return the initialised project that all the tasks were made from, or else the one here."""
    first, *others = {task.options.origin for task in tasks}
    return (project_at(Path(first)) if first and not others else None) or project_at(Path())


def initial_metadata(settings: Settings, origin: str, project: Path | None = None) -> RunMetadata:
    """Return what a new run stores about itself, including copies of its seed and its editor."""
    model, editor_model = (spec.name for spec in model_specs(settings))
    seed = find_agent(origin, model, project)
    is_folder = Path(origin).expanduser().is_dir()  # any other agent has been through a screen
    if is_folder and (problem := import_problem(outside_the_kit(seed.genome))):
        raise UserError(f"A run cannot start from {seed.name}, since {problem}. Mend it first.")
    editor = None if settings.editor in ("stable", "self") else asdict(find_agent(settings.editor, model))
    is_current = origin == "best" and seed.name != "seed"
    return {
        "stage": "search",
        "model": model,
        "editor_model": editor_model,
        "project": str(project) if project else None,
        "origin": f"{seed.name}, the current agent" if is_current else seed.name,
        "seed": seed.genome,
        "standing_caps": _standing_caps(),
        "editor": editor,
        "settings": settings.model_copy(update={"model": model}).model_dump(mode="json"),
    }


def _refuse_unused(flags: dict[str, Any], settings: Settings) -> None:
    """Refuse an option that this run would ignore. In a config file, it may be meant for other runs."""
    if flags.get("n_per_eval") is not None and not settings.generations and settings.policy not in REPEATING:
        raise UserError(
            f"--n-per-eval and --quick do not apply here, since {settings.policy} decides how often to try "
            "each task. Leave the option out, add --policy hill, or set the budget with --generations."
        )
    model, editor = model_specs(settings)
    if flags.get("editor_price") is not None and replace(editor, effort=model.effort) == model:
        raise UserError("--editor-price needs another model in --editor-model. For one model, give --price.")
    if flags.get("base_url") is not None and model.name.startswith("embedded/"):
        raise UserError("--base-url does not apply to an embedded model. Name the server's model in --model.")


def _absolute(folders: Sequence[Path]) -> list[str]:
    return [str(folder.expanduser().resolve()) for folder in folders]


def _standing_caps() -> dict[str, Any]:
    """Return the caps that the config file and the variables set, without any flag."""
    return load_settings(sandbox="auto").model_dump(
        include={"budget", "generations", "max_cost", "max_hours"}
    )


def _resumed_settings(metadata: RunMetadata, stored: Settings, flags: dict[str, Any]) -> Settings:
    """Return the stored settings, with those that are given now or belong to this machine replaced."""
    current = load_settings(**flags)
    given = {name for name, value in flags.items() if value is not None}
    # A cap that has since been changed in a variable or in the config file counts as given.
    standing = _standing_caps()
    given |= {cap for cap in standing if standing[cap] != metadata.get("standing_caps", standing).get(cap)}
    replaced = {*given, *LOCAL}
    if "budget" in given:
        replaced.add("generations")
    if current.objective in ("auto", objective_of(metadata)):
        replaced.discard("objective")
    values = dict(stored) | {name: getattr(current, name) for name in replaced}
    return Settings.model_construct(current.model_fields_set & given, **values)


def _stage_to_repeat(metadata: RunMetadata, stored: Settings, settings: Settings) -> Stage | None:
    """Return the stage that a resumed run goes back to, if it has more budget or had ended early."""
    if settings.budget > stored.budget or (settings.generations or 0) > (stored.generations or 0):
        return "search"
    if metadata["stage"] != "finished":
        return None
    verdict = metadata.get("verdict")
    if verdict and not verdict.get("complete", metadata["selected"] == 0):
        # An unclear verdict runs until a cap. If the search was cut short too, that comes first.
        use = next(use for use in metadata["openings"] if use["winner"] == metadata["selected"])
        had_a_look = verdict.get("pairs", 0) >= use.get("looks", [inf])[0]
        return "search" if had_a_look and metadata.get("ending") else "verdict"
    return "search" if metadata.get("ending") else None


def _require_same_settings(
    metadata: RunMetadata, stored: Settings, settings: Settings, origin: str | None
) -> None:
    model, editor = (spec.name for spec in model_specs(settings))
    pairs = {"model": (metadata["model"], model), "editor_model": (metadata["editor_model"], editor)}
    pairs |= {name: (getattr(stored, name), getattr(settings, name)) for name in FIXED}
    if settings.objective != stored.objective:
        pairs["objective"] = (objective_of(metadata), settings.objective)
    for name, (before, now) in pairs.items():
        if before != now:
            raise IncompatibleResume(
                f"This run began with {name} = {before}, not {now}, and the results cannot be mixed. "
                "Leave that option out, or start a new run."
            )
    if origin not in (None, "best") and find_agent(str(origin), model).genome != metadata["seed"]:
        raise IncompatibleResume(f"This run began from {metadata['origin']}, not {origin}. Leave --from out.")


def _require_same_tasks(run: Run, tasks: list[Task]) -> list[Task]:
    """Return the tasks that the run began with, provided that none has changed."""
    before = {row.name: row.digest for row in run.ledger.tasks()}
    if not before:  # it was stopped before its tasks had been checked
        return tasks
    left_out = run.ledger.metadata()["left_out"]
    now = {task.name: task.digest for task in tasks if task.name not in left_out}
    if run.project and all(task.folder.is_relative_to(store_of(run.project)) for task in tasks):
        now = {name: now[name] for name in now if name in before}  # later runs add tasks from new commits
    if now != before:
        kinds = {
            "changed": [name for name in before if name in now and now[name] != before[name]],
            "removed": [name for name in before if name not in now],
            "added": [name for name in now if name not in before],
        }
        lists = (f"{kind}: {first_few(names, 5)}" for kind, names in kinds.items() if names)
        raise IncompatibleResume(
            f"The tasks have changed since this run began ({'; '.join(lists)}). Put them back as they were, "
            f"or start a new run with --from {run.id}:best."
        )
    return [task for task in tasks if task.name in before]
