"""The user's own choice of a model's current agent."""

from ..agent.host.agent_info import Agent
from ..agent.host.episode import load_genome
from ..agent.host.runtime import open_sandbox
from ..agent.sandbox.manager import Sandbox
from ..config import Limits, Settings
from ..errors import UserError
from .agents import choices, find_agent, make_current


def recent_agents(model: str) -> list[Agent]:
    """The current one first, then those before it, each once. The shipped agent is always among them."""
    found: list[Agent] = []
    for agent in [*reversed(choices(model)), find_agent("seed", model)]:
        if not any((agent.name, agent.genome) == (other.name, other.genome) for other in found):
            found.append(agent)
    return found


def earlier_agent(model: str, steps: int) -> Agent:
    recent = recent_agents(model)
    if steps >= len(recent):
        raise UserError(
            f"There is no agent {steps} back for {model}. `cladewright use` lists each model's agents, "
            "and --model names the model."
        )
    return recent[steps]


def choose(settings: Settings, model: str, agent: Agent) -> None:
    """Make it the current agent, if it loads. The model is not called, and need not be within reach."""
    with open_sandbox(settings) as sandbox:
        require_loadable(sandbox, settings, agent)
    make_current(model, agent)


def require_loadable(sandbox: Sandbox, limits: Limits, agent: Agent) -> None:
    if problem := load_genome(sandbox, limits, agent.genome).problem:
        raise UserError(f"The agent {agent.name} cannot be loaded. Mend it, or use another:\n{problem}")
