"""The `cladewright export` command."""

import shlex
import sys
from pathlib import Path

import click

from ...errors import UserError
from .. import options
from ..output import print_json, say


@click.command()
@click.argument("name", metavar="[AGENT]", default="best")
@options.path("--out", "DIR", "Write context.py and tools.py into this new folder.")
@options.setting("--patch", "FILE", "Write a patch against the shipped files; - is standard output.")
@options.setting("--branch", "NAME", "Make this new branch in a clone of Cladewright.")
@options.path("--repo", "DIR", "The clone, for --branch. Default: the current folder.")
@options.setting(
    "--notes", "FILE", "Add the agent's notes to a file such as AGENTS.md; - is standard output."
)
@options.path("--skill", "DIR", "Write the agent's notes as SKILL.md in this new folder.")
@options.setting("--model", "MODEL", "The model whose current agent `best` means.")
@options.as_json
def export(
    name: str,
    out: Path | None,
    patch: str | None,
    branch: str | None,
    repo: Path | None,
    notes: str | None,
    skill: Path | None,
    model: str | None,
    as_json: bool,
) -> None:
    """Write out an agent as a folder, a patch or a branch, or only its notes. Your own text is never lost.

    An AGENT is `best` (the default), `seed`, RUN:N, RUN:best or a folder.
    """
    from ...agent.models import canonical
    from ...config import load_settings
    from ...meta.store import export as exporting
    from ...meta.store import export_notes
    from ...meta.store.agents import find_agent
    from ...utils.formatting import printable

    if sum(choice is not None for choice in (out, patch, branch, notes, skill)) != 1:
        raise UserError(
            "Give exactly one of --out DIR, --patch FILE, --branch NAME, --notes FILE and --skill DIR."
        )
    if repo and branch is None:
        raise UserError("--repo names the clone for --branch. Add --branch NAME, or leave --repo out.")
    agent = find_agent(name, canonical(load_settings(model=model).model))
    if out is not None:
        folder = out.expanduser().resolve()
        exporting.as_folder(agent, folder)
        made = {"folder": str(folder)}
        words = f"Wrote {agent.name} to {folder}."
    elif branch is not None:
        clone = (repo or Path()).expanduser().resolve()
        made = {"repo": str(clone), "branch": branch, "commit": exporting.as_branch(agent, clone, branch)}
        words = f"Made the branch {branch} in {clone}, with {agent.name}. Your checkout is as it was."
    elif skill is not None:
        path = export_notes.as_skill(agent, skill.expanduser().resolve())
        made = {"file": str(path), "evidence": export_notes.evidence_for(agent)}
        words = f"Wrote the notes of {agent.name} to {path}.\n{made['evidence']}"
    elif notes == "-":
        made = {"notes": export_notes.as_markdown(agent)}
    elif notes is not None:
        path, is_new = export_notes.write_to(agent, Path(notes).expanduser().absolute())
        made = {"file": str(path), "evidence": export_notes.evidence_for(agent)}
        words = (
            f"The notes of {agent.name} are {'now' if is_new else 'already'} in {path}.\n{made['evidence']}"
        )
    elif patch != "-":
        path = Path(str(patch)).expanduser().absolute()
        exporting.write_new(path, exporting.as_patch(agent))
        made = {"file": str(path)}
        command = shlex.join(["git", "apply", str(path)])
        words = f"Wrote {agent.name} as a patch. In a clone of Cladewright:\n  {command}"
    else:
        made = {"patch": exporting.as_patch(agent)}
    if as_json:
        print_json({"agent": agent.name, **made})
    elif text := made.get("patch") or made.get("notes"):  # exact for a pipe, and harmless for a terminal
        sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
    else:
        say(words)
