"""The `cladewright race` command."""

from pathlib import Path
from typing import Any

import click

from .. import options
from ..output import print_json, say


@click.command()
@click.argument("a")
@click.argument("b")
@click.option(
    "--seeds", type=click.IntRange(2, 1000), default=5, metavar="K", help="Runs for each editor. Default: 5."
)
@options.tasks
@options.model
@options.editor_model
@options.policy
@options.budget
@options.trials
@options.seed
@options.origin
@options.as_json
def race(
    a: str, b: str, seeds: int, folders: tuple[Path, ...], origin: str | None, as_json: bool, **flags: Any
) -> None:
    """Test whether B is a better editor than A, over several runs from the same start.

    An editor is `stable`, `self` or an AGENT. --budget is for each run, and the caps are for all together.
    """
    from ...meta.race import race as run_race
    from ...meta.startup import RunRequest
    from ...utils.formatting import money
    from ..live import LiveView
    from ..results import STYLES

    with LiveView() as view:
        result = run_race((a, b), seeds, RunRequest(flags, folders, origin), view)
    if as_json:
        print_json(result)
        return
    for row in result["heats"]:
        sides = zip("AB", row["gains"], row["runs"], strict=True)
        say(f"Seed {row['seed']}: " + ", ".join(f"{side} {gain:+.1f} ({run})" for side, gain, run in sides))
    gap = f"{result['difference']:+.1f} points (95% interval {result['low']:+.1f} to {result['high']:+.1f})"
    say(f"Result: {result['result']}, {gap}", STYLES.get(result["result"], "bold"))
    say(
        f"On the sealed tasks, runs edited by {b} gained {result['gains'][1]:+.1f} points and runs edited by "
        f"{a} {result['gains'][0]:+.1f}. The race's cost was {money(result['dollars'])}."
    )
    if result["objective"] != "pass":
        say(f"The objective was {result['objective']}, so these are gains in that, and not in passes.")
    if result["cut_short"]:
        say(f"A cap cut {result['cut_short']} of the verdicts short, which blurs the result. Raise the caps.")
