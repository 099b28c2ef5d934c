"""The `cladewright compare` command."""

from pathlib import Path
from typing import Any

import click

from .. import options
from ..output import print_json, say


@click.command()
@click.argument("a")
@click.argument("b")
@options.tasks
@options.model
@options.setting("--objective", "AIM", "pass (the default), cost or utility.")
@click.option(
    "--repeats",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Run every task N times. Default: go on until the answer is clear.",
)
@click.option("--equal-cost", is_flag=True, help="Give A retries until it has spent what B did.")
@options.trials
@options.replay
@options.seed
@options.as_json
def compare(
    a: str,
    b: str,
    folders: tuple[Path, ...],
    repeats: int | None,
    equal_cost: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Test whether agent B is better than agent A, on any model and tasks.

    An agent is `seed`, `best`, RUN:N or a folder. Tasks that trained or selected B will flatter it.
    """
    from ...config import load_settings
    from ...meta.evaluate import compare_agents
    from ...meta.store.summary import replayed_in_words
    from ...utils.formatting import money
    from ..live import LiveView
    from ..results import STYLES

    settings = load_settings(**flags)
    with LiveView() as view:
        result = compare_agents(settings, (a, b), folders, view, repeats, equal_cost)
    if as_json:
        print_json(result)
        return
    say(f"A is {result['a']} and B is {result['b']}, with {result['model']}.")
    say(f"Result: {result['summary']}", STYLES.get(result["result"], "bold"))
    say(f"{result['explanation']} The comparison's cost was {money(result['dollars'])}.")
    if saved := replayed_in_words(result["replayed"]):
        say(saved)
    if not result["complete"]:
        say("Raise --max-cost or --max-hours to let it finish.")
