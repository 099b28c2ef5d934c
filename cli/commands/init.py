"""The `cladewright init` command."""

import shlex
from collections import Counter
from typing import Any

import click

from ...errors import UserError
from ...utils.formatting import counted
from .. import options
from ..output import print_json, say

FEWEST_TASKS, ADVISED_TASKS = 3, 40
REASONS_SHOWN = 3


@click.command()
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop at this many tasks. Default: 200.")
@options.project
@options.setting("--workers", "N", "Candidates at a time. Default: one for each core.")
@options.sandbox
@options.as_json
def init(
    count: int | None,
    python: str | None,
    env: tuple[dict[str, str], dict[str, str]],
    paths: tuple[str, ...],
    as_json: bool,
    **flags: Any,
) -> None:
    """Make tasks from the project that you are in, for `evolve` to use here.

    Nothing is written to the project, and no model is called. Run it again to go on after a stop.
    """
    from ...config import load_settings
    from ...meta.prepare.project import initialise
    from ..live import LiveView

    settings = load_settings(**flags)
    try:
        with LiveView() as view:
            made = initialise(settings, view, count, python, env, paths)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Stopped. Finished tasks are kept, and the same command goes on.") from None
    command = ["cladewright", "evolve", *([] if settings.model else ["--model", "MODEL"])]
    made["next"] = shlex.join(command + ["--sandbox", "none"] * (settings.sandbox == "none"))
    if as_json:
        print_json(made)
    else:
        say(_summary(made))
    if len(made["tasks"]) < min(FEWEST_TASKS, made["count"]):
        raise UserError("That is too few for a run. Add tests, or mend what the lines above name.")
    if not as_json:
        say(f"\nNext, in this project:\n  {made['next']}", "bold")


def _summary(made: dict[str, Any]) -> str:
    reasons = Counter(drop["reason"] for drop in made["dropped"])
    examples = {drop["reason"]: drop["detail"] for drop in made["dropped"]}
    lines = list(made["notes"])
    for reason, number in reasons.most_common(REASONS_SHOWN):
        lines.append(
            f"Dropped {number}: {reason}" + (f", such as: {examples[reason]}" if examples[reason] else "")
        )
    total, kinds = len(made["tasks"]), "".join(f", {number} {kind}" for kind, number in made["kinds"].items())
    lines.append(
        f"{counted(total, 'valid task is', 'valid tasks are')} in {made['out']} ({made['new']} new{kinds})."
    )
    if total < min(ADVISED_TASKS, made["count"]):
        lines.append("No more could be made. With so few, a run can show only a large gain.")
    return "\n".join(lines)
