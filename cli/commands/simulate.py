"""`cladewright simulate`: run a policy on a simulated world."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ...errors import UserError
from ...meta.policies import NAMES, REPEATING
from .. import options

POSITIVE = click.IntRange(min=1)


@click.command(context_settings={"show_default": True})
@options.path("--world", "FILE", "A world's parameters (TOML).", required=True)
@click.option("--policy", default=NAMES[0], metavar="NAME", help=f"One of: {', '.join(NAMES)}.")
@click.option("--budget", type=POSITIVE, default=540, help="Trials per run; an edit costs several.")
@click.option("--seeds", type=POSITIVE, default=100, help="How many runs to average.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="The first run's seed.")
@click.option("--workers", type=POSITIVE, default=1, help="Simulated workers; easy tasks come back first.")
@click.option("--n-per-eval", type=POSITIVE, default=5, help="Repeats of each task, under hill and aide.")
@click.option("--jobs", type=POSITIVE, show_default="one per core", help="Processes that share the runs.")
@options.as_json
def simulate(world: Path, seeds: int, seed: int, jobs: int | None, as_json: bool, **flags: Any) -> None:
    """Run a search policy on a simulated world, with no model."""
    from ...meta.policies import make_policy
    from ...meta.policies.simulator import Simulation, load_world, summarize

    policy, budget = flags["policy"], flags["budget"]
    make_policy(policy, seed)  # refuse an unknown name before any process starts
    source = click.get_current_context().get_parameter_source("n_per_eval")
    if source is click.core.ParameterSource.COMMANDLINE and policy not in REPEATING:
        raise UserError(f"--n-per-eval does not apply to {policy}. Leave it out, or add --policy hill.")
    simulation = Simulation(load_world(world), **flags)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    summary = summarize(simulation.run_many(range(seed, seed + seeds), jobs or min(cores, 1 + seeds // 10)))
    if as_json:
        unused = set() if simulation.world.late else {"late", "reach", "tail"}
        parameters = simulation.world.model_dump(exclude=unused)
        settings = vars(simulation) | {"world": parameters, "seed": seed, "seeds": seeds}
        click.echo(json.dumps({"simulated": True} | settings | asdict(summary), indent=2))
        return
    error = "" if summary.standard_error is None else f" (standard error {summary.standard_error:.1f})"
    click.echo(f"Simulated: {policy} on {world.name}, budget {budget}, seeds {seed} to {seed + seeds - 1}")
    click.echo(f"Mean gain            {summary.mean_gain:+.1f} points{error}")
    click.echo(f"Worse than the seed  {summary.worse_share:.1%} of runs")
    click.echo(f"Agents per run       {summary.mean_agents:.1f}")
    click.echo(
        f"95% lower bound      above the true rate for {summary.winner_miss_share:.1%} of winners "
        f"and {summary.agent_miss_share:.1%} of all agents"
    )
    click.echo(
        f"True rate less bound {summary.winner_bound_gap:.1f} points for winners "
        f"and {summary.agent_bound_gap:.1f} for all agents, on average"
    )
    if summary.own_correlation is not None and summary.clade_correlation is not None:
        click.echo(
            f"Correlation with the best descendant: {summary.clade_correlation:.2f} for the clade's score, "
            f"{summary.own_correlation:.2f} for the agent's own"
        )
    if summary.mean_agents == 1:
        click.echo(f"This budget is too small for {policy} to make an edit. Raise --budget.")
