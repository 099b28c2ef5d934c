"""The `cladewright use` command."""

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
@options.sandbox
@options.as_json
def use(name: str | None, back: int | None, as_json: bool, **flags: Any) -> None:
    """Pick a model's current agent, go back to an earlier one, or list them.

    The current agent is the one that the REPL and `solve` work with, and that a new run starts from.
    An AGENT is `seed`, RUN:N, RUN:best, or a folder with context.py and tools.py.
    """
    from ...agent.models import canonical
    from ...config import load_settings
    from ...meta.store import agents

    if name is not None and back:
        raise UserError("Give an AGENT or --back, but not both.")
    settings = load_settings(**flags)
    model = canonical(flags["model"] or (name and agents.model_of(name)) or settings.model)
    chosen = None
    if name is not None or back:
        chosen = agents.earlier_agent(model, back) if back else agents.find_agent(str(name), model)
        agents.choose(settings, model, chosen)
    others = [] if chosen or flags["model"] else agents.models_with_choices()
    listings = {
        listed: [{"name": agent.name, "verdict": agent.verdict} for agent in agents.recent_agents(listed)]
        for listed in [model, *others]
    }
    if as_json:
        print_json({"model": model, "current": listings[model][0]["name"], "agents": listings})
        return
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
