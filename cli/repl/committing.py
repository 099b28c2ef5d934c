"""The dialogue of `/commit`."""

import shutil
from pathlib import Path

from prompt_toolkit import prompt

from ...agent.interactive import writing
from ...agent.interactive.commit import Committer, Plan
from ...agent.interactive.session import Session
from ...errors import UserError
from ...utils.formatting import first_few, printable
from ..output import say
from .summaries import DIFF_LINES, show_diff
from .view import choose, waiting


def commit(session: Session, message: str) -> None:
    """Show what would be committed and with which message, and commit it if the user agrees."""
    committer = Committer(session.folder)
    with waiting(session, "finding the agent's changes"):
        plan = committer.plan()
    show_diff(session.folder.secrets.hide(plan.diff), 4 * DIFF_LINES)
    for name, why in plan.left_out.items():
        say(f"Left out {name}, since {why}", "yellow")
    if not plan.committed:
        say("Nothing was committed." if plan.left_out else "The agent has no changes that are not committed.")
        return
    message = message or _suggest(session, committer, plan)
    say(f"\nTo commit: {first_few(list(plan.committed), 50)}")
    choices = {"y": "yes", "e": "edit the message", "n": "no"}
    if hooks := committer.hooks():
        say(f"Your hooks ({', '.join(hooks)}) could run the agent's code outside the sandbox.", "yellow")
        choices = {"y": "", "h": "yes, and run them"} | choices | {"y": "yes, without hooks"}
    while True:
        say(f"\n{message}\n", "bold")
        if (answer := choose("Commit?", choices)) != "e":
            break
        message = prompt("Message: ", default=printable(message)).strip() or message
    if answer == "n":
        say("Nothing was committed.")
        return

    def run_hooks(index: Path, message_file: Path) -> None:
        for hook in hooks:
            command = [shutil.which("git") or "git", "-C", str(committer.top), "hook", "run", hook, "--"]
            command += [str(message_file)] * (hook == "commit-msg")
            if session.run_as_user(command, GIT_INDEX_FILE=str(index)).code:
                raise UserError(f"The {hook} hook failed, so nothing was committed. Mend what it names.")

    made = committer.commit(plan, message, run_hooks if answer == "h" else None)
    say(f"Committed {made}.", "green")
    session.tell(f"[The user committed your changes to {first_few(list(plan.committed), 50)} as {made}.]")


def _suggest(session: Session, committer: Committer, plan: Plan) -> str:
    try:
        with waiting(session, "writing a message"):
            return writing.commit_message(session, plan, committer.recent_subjects())
    except UserError as error:
        say(f"The model wrote no message, so this one is your request. {error}", "yellow")
        return plan.requests[min(plan.requests)].strip().splitlines()[0][:72]
