import shlex
import sys
from pathlib import Path

import click

from ...errors import UserError
from .. import options

PATH = click.Path(path_type=Path)


@click.command()
@click.argument("name", metavar="[AGENT]", default="best")
@click.option("--out", type=PATH, metavar="DIR", help="Write context.py and tools.py into this new folder.")
@click.option(
    "--patch", metavar="FILE", help="Write a patch against the shipped files; - is standard output."
)
@click.option("--branch", metavar="NAME", help="Make this new branch in a clone of Cladewright.")
@click.option(
    "--repo", type=PATH, metavar="DIR", help="The clone, for --branch. Default: the current folder."
)
@options.setting("--model", "MODEL", "The model whose current agent `best` means.")
@options.as_json
def export(
    name: str,
    out: Path | None,
    patch: str | None,
    branch: str | None,
    repo: Path | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Write an agent out as a folder, a patch or a git branch. Nothing is overwritten.

    An AGENT is `best` (the default), `seed`, RUN:N, RUN:best or a folder.
    """
    from ...agent.models import canonical
    from ...config import load_settings
    from ...meta.store import export as exporting
    from ...meta.store.agents import find_agent
    from ...utils.formatting import printable
    from ..output import print_json, say

    if sum(choice is not None for choice in (out, patch, branch)) != 1:
        raise UserError("Give exactly one of --out DIR, --patch FILE and --branch NAME.")
    if repo and branch is None:
        raise UserError("--repo names the clone for --branch. Add --branch NAME, or leave --repo out.")
    agent = find_agent(name, canonical(load_settings(model=model).model))
    if out is not None:
        exporting.as_folder(agent, folder := out.expanduser().resolve())
        made, words = {"folder": str(folder)}, f"Wrote {agent.name} to {folder}."
    elif branch is not None:
        clone = (repo or Path()).expanduser().resolve()
        made = {"repo": str(clone), "branch": branch, "commit": exporting.as_branch(agent, clone, branch)}
        words = f"Made the branch {branch} in {clone}, with {agent.name}. Your checkout is as it was."
    elif patch != "-":
        exporting.write_new(path := Path(str(patch)).expanduser().absolute(), exporting.as_patch(agent))
        made = {"file": str(path)}
        words = (
            f"Wrote {agent.name} as a patch. In a clone of Cladewright:\n  git apply {shlex.quote(str(path))}"
        )
    else:
        made = {"patch": exporting.as_patch(agent)}
    if as_json:
        print_json({"agent": agent.name, **made})
    elif patch == "-":  # exact for a pipe, and harmless for a terminal
        sys.stdout.buffer.write((printable(made["patch"]) if sys.stdout.isatty() else made["patch"]).encode())
    else:
        say(words)
