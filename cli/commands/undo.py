"""The `cladewright undo` command."""

from contextlib import closing
from pathlib import Path

import click

from .. import options
from ..output import print_json, say


@click.command()
@options.as_json
def undo(as_json: bool) -> None:
    """Take back the last turn that changed this folder.

    The turn may be from any conversation or `solve`. Repeat the command to go further back.
    """
    from ...agent.interactive.project import without_project_on_path
    from ...agent.interactive.user_folder import UserFolder
    from ..repl.summaries import show_undone

    folder = UserFolder(Path.cwd(), notice=lambda text: say(text, "yellow", stderr=True))
    with without_project_on_path(folder.path), closing(folder):
        undone = folder.undo()
    if as_json:
        print_json({**vars(undone), "turn": undone.turn.text})
    else:
        show_undone(undone)
