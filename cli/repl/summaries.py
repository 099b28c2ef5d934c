"""The lines that sum up a session, a turn or an undo."""

import os
import time

from ...agent.interactive import lacking
from ...agent.interactive.completion import INCOMPLETE
from ...agent.interactive.project import contains_cladewright, project_python
from ...agent.interactive.session import Session
from ...agent.interactive.turn import TurnResult
from ...agent.interactive.undo import Undone
from ...utils.formatting import cost, counted, first_few
from ..output import print_diff, say

CHECK_LINES, DIFF_LINES = 12, 60


def show_agent(session: Session, stderr: bool = False) -> None:
    verdict = session.agent.verdict or ("the shipped agent" if session.agent.name == "seed" else "no verdict")
    say(f"Agent {session.agent.name} ({verdict}) with {session.model}", stderr=stderr)


def show_risks(session: Session) -> None:
    if session.settings.sandbox == "none":
        say("There is no sandbox: the agent can do all that you can.", "red", True)
    elif contains_cladewright(session.folder.path):
        risk = "Cladewright runs from this folder, so a turn could change it. A copy elsewhere is safer."
        say(risk, "yellow", True)


def show_surroundings(session: Session, stderr: bool = False) -> None:
    """Say which repository and environment the agent gets, and which environment it lacks."""
    folder, root = session.folder.path, session.folder.root
    if root != folder:
        say(
            f"The agent can read the rest of the repository {root}, but change only this folder.",
            "dim",
            stderr,
        )
    if python := project_python(folder):
        home = python.parents[1]
        say(
            f"Its Python environment is {os.path.relpath(home) if home.is_relative_to(root) else home}.",
            "dim",
            stderr,
        )
    for sentence in lacking.at_start(folder, root, has_python=bool(python)):
        say(sentence, "yellow", stderr)


def show_diff(diff: str, most: int | None, advice: str = "") -> None:
    if lines := diff.splitlines():
        print_diff("\n".join(lines[:most]))
    if most and len(lines) > most:
        say(f"… {counted(len(lines) - most, 'more line')}{advice}", "dim")


def show_outcome(session: Session, turn: TurnResult, diff_lines: int | None = None) -> None:
    show_diff(turn.diff, diff_lines, ": /diff shows them")
    if turn.restored:
        why = "no turn may change them or write over their secrets"
        say(f"Reverted, since {why}: {first_few(turn.restored)}", "yellow")
    if turn.withheld:
        remedy = "To share one, name it as @PATH."
        say(f"Kept from the model as private: {first_few(turn.withheld)}. {remedy}", "yellow")
    if turn.changed_by_others:
        say(f"Changed meanwhile, but not by the agent: {first_few(turn.changed_by_others)}", "dim")
    if turn.ending in INCOMPLETE:
        say(f"The job is not done ({turn.ending}): {turn.detail}", "red")
    elif turn.ending == "interrupted":
        say("Interrupted.", "yellow")
    elif turn.ending != "finished":
        say(f"The agent stopped early ({turn.ending}): {turn.detail}", "red")
    if turn.check and turn.check.passed:
        say(f"The check passes: {session.check}", "green")
    elif turn.check:
        say("\n".join(turn.check.output.strip().splitlines()[-CHECK_LINES:]), "dim")
        say(f"The check fails: {session.check}", "red")
    for sentence in turn.lacking:
        say(sentence, "yellow")
    say(
        f"{counted(len(turn.changed), 'file')} changed · {turn.tokens:,} tokens · {cost(turn.dollars)}", "dim"
    )


def show_undone(undone: Undone, is_another_conversations: bool = False) -> None:
    turn = undone.turn
    say(f"Undid: {turn.text.splitlines()[0][:80]}")
    if is_another_conversations:
        started = time.strftime("%Y-%m-%d %H:%M", time.localtime(turn.started))
        say(f"That turn was part of another conversation or a `solve`, on {started}.", "yellow")
    if undone.later_turns:
        later = counted(undone.later_turns, "later turn")
        say(f"That was not the last turn: {later} changed nothing.", "yellow")
    if turn.settled_late:
        say("That turn had been cut short, by a crash or a full disk.", "yellow")
    if put_back := sorted(set(undone.restored) - set(undone.removed)):
        say(f"Put back: {first_few(put_back)}", "green")
    if undone.removed:
        say(f"Removed: {first_few(undone.removed)}", "green")
    if undone.merged:
        say(f"Put back, keeping your later edits: {first_few(undone.merged)}", "green")
    for name, why in undone.kept.items():
        say(f"Left {name} as it is: {why}", "yellow")
    if undone.aside:
        say(f"What was taken away is kept in {undone.aside}", "dim")
