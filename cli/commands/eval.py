"""The `cladewright eval` command."""

from pathlib import Path
from typing import Any

import click

from ...errors import UserError
from .. import options
from ..output import print_json, say


@click.command()
@click.option("--agent", default="best", metavar="AGENT", help="seed, best (the default), RUN:N or a folder.")
@options.tasks
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Use only N tasks, spread over families.")
@options.seed
@options.model
@options.trials
@options.path(
    "--predictions", "FILE", "Also write each patch to this .jsonl or .json file, for the SWE-bench harness."
)
@options.as_json
def eval(
    agent: str,
    folders: tuple[Path, ...],
    limit: int | None,
    predictions: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score one agent on all the given tasks.

    With --json, each trial comes with its transcript and its diff.
    """
    from ...config import load_settings
    from ...meta.evaluate import evaluate_agent
    from ...utils.formatting import cost
    from ..live import LiveView

    settings = load_settings(**flags)
    with LiveView() as view:
        result = evaluate_agent(settings, agent, folders, view, predictions, limit)
    if as_json:
        print_json(result)
    else:
        width = max(len(trial["task"]) for trial in result["trials"])
        rows = (f"{t['task']:<{width}}  {t['outcome']:<8}  {_why(t)}".rstrip() for t in result["trials"])
        say("\n".join(rows))
        say(
            f"\n{result['agent']} passed {result['passed']} of {result['scored']} with {result['model']}: "
            f"{result['tokens']:,} tokens, {cost(result['dollars'])}.",
            "bold",
        )
    if result["stopped"]:
        raise UserError(result["stopped"])


def _why(trial: dict[str, Any]) -> str:
    return ": ".join(filter(None, [trial["cause"], trial["detail"].strip().rpartition("\n")[2][:120]]))
