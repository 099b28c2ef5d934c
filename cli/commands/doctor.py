"""The `cladewright doctor` command."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ...errors import UserError
from .. import options
from ..output import print_json, say

if TYPE_CHECKING:
    from ...config import Settings
    from ..live import LiveView


@click.command()
@options.tasks
@options.model
@options.sandbox
@options.as_json
def doctor(folders: tuple[Path, ...], as_json: bool, **flags: Any) -> None:
    """Check git, the data folder, the sandbox, the tasks, the agent and the model (one tiny request)."""
    from ...config import load_settings
    from ..live import LiveView

    settings = load_settings(**flags)
    checks = []
    with LiveView() as view:
        probes: dict[str, Callable[[], str]] = {
            "git": _git,
            "storage": _storage,
            "sandbox": lambda: _sandbox(settings),
            "tasks": lambda: _tasks(settings, folders, view),
            "agent": lambda: _agent(settings),
            "model": lambda: _model(settings, view),
        }
        for name, probe in probes.items():
            try:
                checks.append({"name": name, "ok": True, "detail": probe()})
            except (UserError, OSError) as error:
                checks.append({"name": name, "ok": False, "detail": str(error)})
    if as_json:
        print_json({"checks": checks})
    else:
        for check in checks:
            mark = "ok  " if check["ok"] else "FAIL"
            say(f"{mark}  {check['name']:<8}{check['detail']}", None if check["ok"] else "red")
    if not all(check["ok"] for check in checks):
        raise SystemExit(1)


def _git() -> str:
    from ...utils.git import git

    return git(Path("/"), "--version")


def _storage() -> str:
    from ...config import data_folder

    data_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=data_folder()):
        return f"{data_folder()}, with {shutil.disk_usage(data_folder()).free / 1e9:.1f} GB free"


def _sandbox(settings: "Settings") -> str:
    from ...agent.host.runtime import open_sandboxes

    with open_sandboxes(settings) as sandboxes:
        backend = sandboxes.backend
    return "none: model-written code would run unconfined" if backend == "none" else backend


def _tasks(settings: "Settings", folders: tuple[Path, ...], view: "LiveView") -> str:
    from ...agent.host.runtime import open_sandboxes
    from ...eval import splits
    from ...eval.dataset import load_tasks
    from ...eval.validation import check_tasks, usable
    from ...meta.store.projects import task_folders

    tasks = load_tasks(task_folders(folders))
    with open_sandboxes(settings) as sandboxes:
        suite = usable(check_tasks(sandboxes, settings, tasks, view.progress))
    families = splits.assign(suite.tasks)
    left_out = f"; a run would leave out {', '.join(suite.invalid)}" if suite.invalid else ""
    return f"{len(suite.tasks)} valid, in {len(families)} families{left_out}"


def _agent(settings: "Settings") -> str:
    from ...agent.models import canonical
    from ...meta.store import agents
    from ...meta.store.projects import project_at

    model, project = canonical(settings.model), project_at(Path())
    whose = f"chosen for {project}" if project and agents.choices(model, project) else "the general one"
    return f"{agents.find_agent('best', model).name}, {whose}"


def _model(settings: "Settings", view: "LiveView") -> str:
    from ...agent.host.callbacks import AgentCallbacks
    from ...agent.host.model_client import CostLimiter, CostLimitExceeded, RetriesExhausted
    from ...agent.host.runtime import open_model_clients

    client, editor = open_model_clients(settings, CostLimiter(settings.max_cost), view.progress)
    for each in [client] if editor is client else [client, editor]:
        try:
            each.probe(AgentCallbacks(), patience=3)
        except RetriesExhausted as error:
            raise UserError(f"{each.model.name} does not answer ({error}). Check its server.") from None
        except CostLimitExceeded:
            raise UserError("Even a tiny request could cost more than `max_cost`. Raise it.") from None
    model = client.model
    tools = "native tool calls" if model.native_tools else "tool calls as text"
    price = "price known" if client.price else "no known price (give --price IN,OUT)"
    if model.local and not settings.price:
        price = "free"
    thinking = ", thinks" if model.thinks else ""
    return f"{model.name}, a window of {model.window:,} tokens, {tools}{thinking}, {price}"
