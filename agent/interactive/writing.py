"""Texts that the model writes for the session itself: a conversation's summary, and a commit message."""

import json
import re
from dataclasses import replace

from ...errors import UserError
from ...utils.credentials import is_key_file
from ...utils.formatting import first_few
from ..host.project_notes import paragraphs
from .attachments import project_notes
from .commit import Plan
from .context_window import clipped
from .session import Session

SUMMARISE = (
    "Summarise this conversation between a user and a coding agent, so that the agent can carry on from the "
    "summary alone. Keep the user's requests and preferences, the decisions made, the files and functions "
    "involved, what failed and what is left to do. Reply with only the summary."
)
DESCRIBE = (
    "Write a git commit message for this diff: a subject line of at most 72 characters, in the style of the "
    "recent ones, and a short body only if the reason is not obvious. Follow the project's rules for "
    "commits, if it has any. Reply with only the message."
)
LONGEST_RESULT = 2000


def compact(session: Session, focus: str = "") -> None:
    """Replace the conversation with a summary. One that is longer than the window is read in parts."""
    chat = session.chat
    if not chat.messages:
        raise UserError("There is nothing to summarise yet. Ask for something first.")
    lines = []
    for message in session.folder.secrets.hide(chat.messages):
        content = message["content"]
        lines.append(
            f"{message['role']}: {clipped(LONGEST_RESULT, content) if 'call_id' in message else content}"
        )
        for call in message.get("calls", ()):
            lines.append(clipped(LONGEST_RESULT, f"calls {call['name']} {json.dumps(call['arguments'])}"))
    text, summary, room = "\n\n".join(lines), "", session.room
    instruction = f"{SUMMARISE} Above all, keep this: {focus}" if focus else SUMMARISE
    for start in range(0, len(text), room):
        earlier = f"A summary of the earlier part:\n{summary}\n\n" if summary else ""
        summary = session.ask_model(instruction, earlier + text[start : start + room])
    chat.messages = [
        {"role": "user", "content": f"[A summary of our conversation so far]\n{summary}"},
        {"role": "assistant", "content": "I will carry on from there."},
    ]
    session.save()


def commit_message(session: Session, plan: Plan, recent_subjects: str) -> str:
    folder, room = session.folder, session.room
    # A key file that the agent has deleted is no longer listed as private, but the diff has its contents.
    private = folder.private.names | set(filter(is_key_file, plan.committed))
    shown = replace(
        plan, committed={name: new for name, new in plan.committed.items() if name not in private}
    )
    notes = project_notes(folder.path, folder.root, session.callbacks.on_notice)
    parts = [
        *paragraphs({name: (folder.path / name).read_bytes() for name in notes if name not in private}, room),
        f"Recent subjects:\n{recent_subjects}",
        "The user asked:\n"
        + clipped(room // 4, "\n".join(text for _, text in sorted(plan.requests.items()))),
        f"The files: {first_few(list(plan.committed), 50)}",
        f"The diff:\n{clipped(room, folder.secrets.hide(shown.diff))}",
    ]
    reply = session.ask_model(DESCRIBE, folder.secrets.hide("\n\n".join(parts)))
    return re.sub(r"(?s)^```\w*\n(.*?)\n?```$", r"\1", reply).strip()
