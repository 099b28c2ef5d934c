"""Writing an agent's notes out for other agents, as Markdown or as a skill. The user's text is kept."""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from ...agent.host.agent_info import Agent
from ...config import read_text
from ...errors import UserError
from ...utils.files import replacing
from ...utils.formatting import counted
from .agents import IN_A_RUN
from .export import write_new
from .notes import NOT_PLAIN, notes_of, other_change
from .runs import find_run

HEADING = "## Notes on this project"
SKILL = """---
name: "{name}"
description: Facts about this project's code, conventions and tests. Use before changing its code.
---

"""
MAX_SKILL_NAME = 64
_SECTION = re.compile(rf"({HEADING}\s(?:(?!{HEADING}).)*?)<!-- cladewright (\w+) -->(?:\r?\n)?", re.DOTALL)


def as_markdown(agent: Agent) -> str:
    """Return the section, with a checksum by which a later export can tell that nobody has edited it."""
    section = f"{HEADING}\n\n{_notes(agent)}\n\n> {evidence_for(agent)}\n\n"
    return f"{section}<!-- cladewright {_checksum(section)} -->\n"


def write_to(agent: Agent, path: Path) -> tuple[Path, bool]:
    """Put the notes in a file, in place of any earlier export. Return the file, and whether it changed."""
    section = as_markdown(agent)
    if not path.exists():  # a second spelling would hide the first
        path = next(
            (other for other in path.parent.glob("*") if other.name.lower() == path.name.lower()), path
        )
    if not path.exists():
        write_new(path, section)
        return path, True
    if not path.is_file():
        raise UserError(f"{path} is not a file. Give --notes one, such as {path / 'AGENTS.md'}.")
    if f"{HEADING}\n\n{_notes(agent)}\n\n>" in read_text(path):
        return path, False
    text = path.read_bytes().decode()
    newline = "\r\n" if "\r\n" in text else "\n"
    if not (earlier := _SECTION.search(text)):
        before, after = text + newline * (0 if not text else 1 if text.endswith("\n") else 2), ""
    elif _checksum(earlier[1]) == earlier[2]:
        before, after = text[: earlier.start()], text[earlier.end() :]
    else:
        raise UserError(
            f"The earlier notes in {path} have been edited, so they were not replaced. "
            "Remove that section, or merge the new ones by hand from `--notes -`."
        )
    with replacing(path.resolve(), durable=True) as file:
        os.fchmod(file.fileno(), path.stat().st_mode)
        file.write((before + section.replace("\n", newline) + after).encode(errors="replace"))
    return path, True


def as_skill(agent: Agent, folder: Path) -> Path:
    """Write SKILL.md, and return its path. The Agent Skills format names a skill after its folder."""
    section = as_markdown(agent)
    name = "-".join(re.findall("[a-z0-9]+", folder.name.lower()))[:MAX_SKILL_NAME].strip("-")
    if not name or name != folder.name:
        raise UserError(
            f"A skill's folder must be named with up to {MAX_SKILL_NAME} lower-case letters, digits and "
            f"single hyphens. Try --skill {folder.parent / (name or 'project-notes')}."
        )
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use. Give --skill a new or an empty folder.")
    write_new(folder / "SKILL.md", SKILL.format(name=name) + section)
    return folder / "SKILL.md"


def evidence_for(agent: Agent) -> str:
    """Say what is known of the notes' effect."""
    result = f"Verdict on the whole agent: {agent.verdict}." if agent.verdict else ""
    if match := IN_A_RUN.fullmatch(agent.name):
        with suppress(UserError):  # a current agent outlives its run
            result = _sealed_result(agent, match[1])
    if not result:
        return (
            "These notes come from Cladewright, which has no verdict on them, with its own agent or another."
        )
    return f"These notes were measured with Cladewright's own agent only, and may not help another. {result}"


def _sealed_result(agent: Agent, run_id: str) -> str:
    with find_run(run_id) as run:
        metadata = run.ledger.metadata()
    verdict, seed = metadata.get("verdict"), metadata["seed"]
    if not verdict or "scores" not in verdict or agent.name != f"{run_id}:{verdict['winner']}":
        return ""
    if notes_of(seed) == notes_of(agent.genome):
        return ""  # both sides had them
    before, after = verdict["scores"]
    baseline = "with its earlier notes" if notes_of(seed) else "without them"
    figures = (
        f"On sealed tasks, with {metadata['model']}, it scored {after:.0%} with them and {before:.0%} "
        f"{baseline}, over {counted(verdict['pairs'], 'paired trial')} "
        f"in {counted(verdict['families'], 'family', 'families')}."
    )
    if other_change(seed, agent.genome):
        figures += " Its code changed too, so the difference is not that of the notes alone."
    return f"{figures} Verdict: {verdict['summary']}."


def _checksum(text: str) -> str:
    return hashlib.sha256(" ".join(text.split()).encode(errors="replace")).hexdigest()[:8]


def _notes(agent: Agent) -> str:
    try:
        notes = notes_of(agent.genome)
    except (SyntaxError, ValueError) as error:
        raise UserError(f"The context.py of {agent.name} is not valid Python: {error}. Mend it.") from None
    if notes is None:
        raise UserError(f"The notes of {agent.name} cannot be read, since {NOT_PLAIN}.")
    if not notes.strip():
        raise UserError(
            f"{agent.name} has no notes. Make some with `cladewright evolve --scope notes`, "
            "and then export `latest:best`."
        )
    return notes.strip()
