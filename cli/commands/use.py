"""The `cladewright use` command."""

from pathlib import Path
from typing import Any

import click

from ...errors import UserError
from .. import options
from ..output import print_json, say


@click.command()
@click.argument("name", metavar="[AGENT]", required=False)
@click.option(
    "--back",
    type=click.IntRange(1),
    is_flag=False,
    flag_value=1,
    metavar="[N]",
    help="Go back to the agent before, or to number N in the list.",
)
@options.setting("--model", "MODEL", "The model whose agent this is. Default: for RUN:N, that run's model.")
@click.option("--general", is_flag=True, help="Mean the agent of all projects that have none of their own.")
@options.sandbox
@options.as_json
def use(name: str | None, back: int | None, general: bool, as_json: bool, **flags: Any) -> None:
    """Pick a model's current agent, go back to an earlier one, or list them.

    The current agent is the one that the REPL and `solve` work with, and that a new run starts from.
    A project in which you have run `init` has its own.
    An AGENT is `seed`, RUN:N, RUN:best, or a folder with context.py and tools.py.
    """
    from ...agent.models import canonical
    from ...config import load_settings
    from ...meta.store import agents
    from ...meta.store.projects import project_at

    if name is not None and back:
        raise UserError("Give an AGENT or --back, but not both.")
    settings = load_settings(**flags)
    runs_model, runs_project = agents.evolved_for(name) if name else (None, None)
    model = canonical(flags["model"] or runs_model or settings.model)
    project = None if general else project_at(Path()) or runs_project
    chosen = None
    if name is not None or back:
        chosen = agents.earlier_agent(model, project, back) if back else agents.find_agent(str(name), model)
        agents.choose(settings, model, project, chosen)
    others = [] if chosen or flags["model"] else agents.models_with_choices(project)
    listings = {
        listed: [
            {"name": each.name, "verdict": each.verdict} for each in agents.recent_agents(listed, project)
        ]
        for listed in [model, *others]
    }
    if as_json:
        current = listings[model][0]["name"]
        print_json({"model": model, "project": project, "current": current, "agents": listings})
        return
    if project:
        say(f"In {project}:")
    if chosen:
        say(f"{chosen.name} is now the current agent for {model}.\n")
    say("\n\n".join(_listing(listed, rows) for listed, rows in listings.items()))


def _listing(model: str, agents: list[dict[str, str]]) -> str:
    width = max(len(agent["name"]) for agent in agents)
    lines = [model]
    for steps, agent in enumerate(agents):
        label = f"--back {steps}" if steps else "current"
        lines.append(f"  {label:<9}  {agent['name']:<{width}}  {agent['verdict']}".rstrip())
    return "\n".join(lines)
