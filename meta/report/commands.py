"""The commands that a run suggests, each complete with the run's model, tasks and sandbox."""

import re
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ...config import Settings, data_folder
from ...eval.task import BUNDLED
from ...utils.credentials import secret_values
from ..store.projects import store_of
from ..store.runs import Run, runs_folder

MODEL = ("model", "base_url", "window", "price", "effort")
EDITOR = ("editor_model", "editor_base_url", "editor_price", "editor_effort")
MACHINE = ("sandbox", "scheduler")  # a resumed run does not take these from its ledger
TRIALS = (*MODEL, *MACHINE, "max_rounds", "max_cost", "max_hours", "workers")


def resume_command(folder: Path, settings: Mapping[str, Any], **flags: object) -> str:
    return _command("evolve", "--resume", run_dir=folder, **_chosen(settings, MACHINE) | flags)


def is_private(address: str) -> bool:
    """Tell whether a server's address may hold a secret, which a report must not repeat."""
    return bool(re.search("[@?]", address) or secret_values(address))


class Commands:
    """Builds the commands for one run."""

    def __init__(self, run: Run) -> None:
        metadata = run.ledger.metadata()
        self.folder = run.folder
        self.handle = run.id if (runs_folder() / run.id).resolve() == run.folder else str(run.folder)
        self.settings = metadata["settings"]
        self.tasks = metadata.get("folders") or [str(BUNDLED)]
        self.task_count = len(run.ledger.tasks())
        self.new_tasks = data_folder() / "suites" / f"after-{run.id}"
        # The project, if `init` made the tasks and so can add to them.
        is_own = run.project and Path(self.tasks[0]).is_relative_to(store_of(run.project))
        self.project = run.project if is_own else None

    def resume(self, **flags: object) -> str:
        return resume_command(self.folder, self.settings, **flags)

    def show(self, **flags: object) -> str:
        return _command("show", self.handle, **flags)

    def report(self) -> str:
        return _command("report", self.handle)

    def use(self, agent: int) -> str:
        return _command("use", self.name(agent), **_chosen(self.settings, ["sandbox"]))

    def repl(self, agent: int) -> str:
        return _command(agent=self.name(agent), **_chosen(self.settings, [*MODEL, "sandbox"]))

    def export(self, agent: int) -> str:
        return _command("export", self.name(agent), out=f"agent-{self.folder.name}-{agent}")

    def make_tasks(self, count: int) -> str:
        flags = _chosen(self.settings, ["sandbox"])
        if self.project:
            return _command("init", count=self.task_count + count, **flags)
        # A new seed, since the run's tasks may have come from this same command.
        return _command(
            "tasks", "mutate", ".", out=self.new_tasks, count=count, seed=len(self.tasks), **flags
        )

    def compare(self, rival: int | None, agent: int, objective: str) -> str:
        """Return the command that tests an agent against another or, for None, against the current one."""
        settings = _chosen(self.settings, TRIALS) | ({} if objective == "pass" else {"objective": objective})
        first = "best" if rival is None else self.name(rival)
        return _command("compare", first, self.name(agent), tasks=self.tasks, **settings)

    def evolve(self, with_new_tasks: bool = False, candidate: int = 0, **flags: object) -> str:
        """Return the command for a new run from this run's seed."""
        tasks = [*self.tasks, self.new_tasks] if with_new_tasks and not self.project else self.tasks
        # Another policy, or a small budget, might have no room for more tasks or for a candidate.
        budget = max(self.settings["budget"], Settings().budget)
        settings = (
            _chosen({**self.settings, "budget": budget}, [*TRIALS, *EDITOR, "objective", "scope", "budget"])
            | flags
        )
        rivals = [self.name(candidate)] if candidate else []
        return _command("evolve", "--from", self.name(0), candidate=rivals, tasks=tasks, **settings)

    def name(self, agent: int) -> str:
        return f"{self.handle}:{agent}"


def _chosen(settings: Mapping[str, Any], names: Iterable[str]) -> dict[str, object]:
    """Return those of the named settings that are not at their defaults."""
    values = {name: settings.get(name) for name in names}
    return {
        name: ",".join(f"{part:g}" for part in value) if name.endswith("price") else value
        for name, value in values.items()
        if value not in (None, Settings.model_fields[name].default)
    }


def _command(*words: str, **flags: object) -> str:
    parts = [shlex.join(["cladewright", *words])]
    for name, given in flags.items():
        for value in given if isinstance(given, list) else [given]:
            text = f"{value:g}" if isinstance(value, float) else str(value)
            hidden = name.endswith("base_url") and is_private(text)
            quoted = f'"${{{name.upper()}:?set it to the address}}"' if hidden else shlex.quote(text)
            parts.append(f"--{name.replace('_', '-')} {quoted}")
    return " ".join(parts)
