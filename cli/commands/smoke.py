"""The `cladewright smoke` command."""

from typing import Any

import click

from .. import options
from ..output import print_json, say


@click.command()
@options.model
@options.editor_model
@options.trials
@options.as_json
def smoke(as_json: bool, **flags: Any) -> None:
    """Check your set-up: the whole pipeline on 3 tasks, with one edit.

    It succeeds if every stage works, however the model does, and it leaves nothing behind.
    """
    from ...meta import smoke as pipeline
    from ..live import LiveView
    from ..results import print_run

    with LiveView(brief=True) as view:
        summary = pipeline.smoke(flags, view)
    if as_json:
        print_json(summary)
    else:
        print_run(summary)
        say("\nSmoke test passed: trials, an edit, selection and the verdict all work.", "bold green")
