"""Resolving an agent's name, and keeping the current agent of each model, in each project and in general."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ...agent.bootstrap import PACKAGE
from ...agent.host.agent_info import Agent
from ...agent.host.episode import load_genome
from ...agent.host.runtime import open_sandboxes
from ...agent.sandbox.manager import SandboxManager
from ...config import Limits, Settings, data_folder, read_text
from ...errors import UserError
from ...utils.files import write_atomically
from .projects import project_at, store_of
from .runs import Run, find_run

FORMAT = 1  # of the stored choices, and of the genome contract that their agents keep
GENOME_FILES = ("context.py", "tools.py")
MAX_FILE_BYTES = 1_000_000
SHIPPED = PACKAGE
HERE = Path()
IN_A_RUN = re.compile(r"(.+):(\d{1,9}|best)")


def find_agent(given: str, model: str, place: Path | None = HERE) -> Agent:
    """Return the agent named by `seed`, `best`, RUN:N or a folder. `best` is the one in force at `place`."""
    if given.lower() == "seed":
        return Agent("seed", read_genome(SHIPPED))
    if given.lower() == "best":
        return current_best(model, project_at(place)) or find_agent("seed", model)
    if (folder := Path(given).expanduser()).is_dir():
        return Agent(str(folder.resolve()), read_genome(folder))
    if match := IN_A_RUN.fullmatch(given):
        with find_run(match[1]) as run:
            return agent_of(run, None if match[2] == "best" else int(match[2]))
    raise UserError(
        f"There is no agent {given!r}. Use seed, best, RUN:N, or a folder with context.py and tools.py."
    )


def evolved_for(given: str) -> tuple[str | None, Path | None]:
    """Return the model and the project of an agent named RUN:N. Any other name has neither."""
    if Path(given).expanduser().is_dir() or not (match := IN_A_RUN.fullmatch(given)):
        return None, None
    with find_run(match[1]) as run:
        return run.ledger.metadata()["model"], run.project


def agent_of(run: Run, number: int | None) -> Agent:
    """Return a run's agent by number, or its selected one for None."""
    agents = run.ledger.agents()
    number = run.selected if number is None else number
    if not 0 <= number < len(agents):
        raise UserError(f"Run {run.id} has no agent {number}. `cladewright show {run.id}` lists its agents.")
    verdict = run.ledger.metadata().get("verdict")
    words = verdict["summary"] if verdict and verdict["winner"] == number else ""
    return Agent(f"{run.id}:{number}", agents[number].genome, words)


def read_genome(folder: Path) -> dict[str, str]:
    for name in GENOME_FILES:
        if not (folder / name).is_file():
            raise UserError(f"{folder} has no {name}. An agent's folder holds context.py and tools.py.")
        if (folder / name).stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{folder / name} is over {MAX_FILE_BYTES:,} bytes, which no genome may be.")
    return {name: read_text(folder / name) for name in GENOME_FILES}


def current_best(model: str, project: Path | None) -> Agent | None:
    return next(reversed(choices(model, project) or choices(model, None)), None)


def choices(model: str, project: Path | None) -> list[Agent]:
    """Return the agents that have been the current one for this model and project, oldest first."""
    if not (path := _choices_file(model, project)).exists():
        return []
    try:
        stored = json.loads(read_text(path))
        if stored["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer Cladewright. Upgrade to open it.")
        agents = [Agent(**agent) for agent in stored["agents"]]
        # `seed` means the files shipped today, and not those of the day that it was chosen.
        return [find_agent("seed", model) if agent.name == "seed" else agent for agent in agents]
    except (ValueError, KeyError, TypeError):
        raise UserError(
            f"{path} is damaged. Move it away, and pick an agent with `cladewright use`."
        ) from None


def models_with_choices(project: Path | None) -> list[str]:
    models = set()
    for path in [*_choices_folder(None).glob("*.json"), *_choices_folder(project).glob("*.json")]:
        with suppress(ValueError, KeyError, TypeError):  # `choices` reports it, to those who use that model
            models.add(json.loads(path.read_bytes())["model"])
    return sorted(models)


def save_choices(model: str, project: Path | None, agents: list[Agent]) -> None:
    stored = {"format": FORMAT, "model": model, "agents": [asdict(agent) for agent in agents]}
    write_atomically(_choices_file(model, project), json.dumps(stored, indent=1))


def make_current(model: str, project: Path | None, agent: Agent) -> None:
    earlier = choices(model, project)
    if earlier and earlier[-1].name == agent.name and earlier[-1].genome == agent.genome:
        earlier.pop()
    save_choices(model, project, [*earlier, agent])


def _choices_folder(project: Path | None) -> Path:
    return (store_of(project) if project else data_folder()) / "best"


def _choices_file(model: str, project: Path | None) -> Path:
    readable = re.sub(r"[^\w.-]+", "-", model)[-80:]
    return _choices_folder(project) / f"{readable}-{hashlib.sha256(model.encode()).hexdigest()[:8]}.json"


def recent_agents(model: str, project: Path | None) -> list[Agent]:
    """Return the current agent and those before it, newest first, each once. The seed is always one."""
    found: list[Agent] = []
    for agent in [*reversed(choices(model, None) + choices(model, project)), find_agent("seed", model)]:
        if not any((agent.name, agent.genome) == (other.name, other.genome) for other in found):
            found.append(agent)
    return found


def earlier_agent(model: str, project: Path | None, steps: int) -> Agent:
    recent = recent_agents(model, project)
    if steps >= len(recent):
        raise UserError(
            f"There is no agent {steps} back for {model}. `cladewright use` lists each model's agents, "
            "and --model names the model."
        )
    return recent[steps]


def choose(settings: Settings, model: str, project: Path | None, agent: Agent) -> None:
    """Make an agent the current one, if it loads. The model is not called, and need not be reachable."""
    with open_sandboxes(settings) as sandboxes:
        require_loadable(sandboxes, settings, agent)
    make_current(model, project, agent)


def require_loadable(sandboxes: SandboxManager, limits: Limits, agent: Agent) -> None:
    if problem := load_genome(sandboxes, limits, agent.genome).problem:
        raise UserError(f"The agent {agent.name} cannot be loaded. Mend it, or use another:\n{problem}")
