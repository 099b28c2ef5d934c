"""Saved conversations, one file each."""

import json
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, PrivateAttr

from ...config import read_text
from ...errors import UserError
from ...utils.files import write_atomically
from ..types import Message
from .context_window import repair_tool_calls
from .redaction import map_text
from .turn_log import LoggedTurn

FORMAT = 1
KEPT = 20
SHORTEST_VALUE = 6  # a shorter one, such as `1` or `true`, is a variable's only beside its name
_VALUE_OF = re.compile(r"\[the value of \$(\w+)\]")


class TurnRecord(BaseModel):
    """A turn, as /undo and /task need it."""

    step: int  # in the folder's snapshots
    text: str
    check: str = ""
    read_only: bool = False
    undone: bool = False  # and the model has been told so


class Chat(BaseModel):
    """A conversation, as it is stored."""

    format: int = FORMAT
    name: str = Field(default_factory=lambda: str(time.time_ns()))
    messages: list[Any] = []  # of `Message`, which pydantic cannot read before Python 3.12
    turns: list[TurnRecord] = []
    news: str = ""  # what the model is told along with the next request
    _saved_turns: list[int] = PrivateAttr(default_factory=list)  # the steps that its file is known to hold

    def model_post_init(self, context: object) -> None:
        self._saved_turns = [record.step for record in self.turns]

    def add(self, said: list[Message], ending: str) -> None:
        """Append a turn's messages, and close them so that another turn can follow."""
        self.messages += repair_tool_calls(said)
        if self.messages and self.messages[-1]["role"] != "assistant":
            self.messages.append({"role": "assistant", "content": f"[This turn ended here: {ending}.]"})
        self.news = ""

    def note_undone(self, turns: list[LoggedTurn]) -> None:
        """Add to `news` each of this conversation's turns that has been undone, here or elsewhere."""
        undone = {turn.step for turn in turns if turn.undone}
        for record in reversed(self.turns):
            if record.step in undone and not record.undone:
                record.undone = True
                self.news += f"[The user took back your changes for {record.text[:200]!r}.]\n"

    def save(self, store: Path, env: Mapping[str, str]) -> None:
        """Save it without the variables' values, under a new name if another session has carried it on."""
        if self._has_forked(store):
            self.name = str(time.time_ns())
        stored = _map_words(self.model_dump(), lambda text: _without_values(text, env))
        write_atomically(store / "chats" / f"{self.name}.json", json.dumps(stored))
        self._saved_turns = [record.step for record in self.turns]
        for old in _saved(store)[:-KEPT]:
            old.unlink(missing_ok=True)

    def _has_forked(self, store: Path) -> bool:
        path = store / "chats" / f"{self.name}.json"
        if not path.exists():
            return False
        return [record["step"] for record in json.loads(path.read_bytes())["turns"]] != self._saved_turns


def latest(store: Path, env: Mapping[str, str]) -> Chat:
    """Load the conversation that was saved last, with the values of any variables that are passed again."""
    if not (saved := _saved(store)):
        raise UserError("There is no earlier conversation in this folder. Start one without --continue.")
    try:
        stored = json.loads(read_text(saved[-1]))
        if stored["format"] > FORMAT:
            raise UserError(f"{saved[-1]} was written by a newer Cladewright. Upgrade to open it.")
        _map_words(stored, lambda text: _VALUE_OF.sub(lambda found: env.get(found[1], found[0]), text))
        return Chat(**stored | {"messages": repair_tool_calls(stored["messages"])})
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{saved[-1]} is damaged. Remove it, or start without --continue.") from None


def _map_words(stored: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Change all that was said in a stored conversation, but not its roles, names or ids."""
    calls = [call for message in stored["messages"] for call in message.get("calls", ())]
    for part in [stored, *stored["turns"], *stored["messages"], *calls]:
        for key in part.keys() & {"news", "text", "check", "content", "arguments"}:
            part[key] = map_text(part[key], change)
    return stored


def _without_values(text: str, env: Mapping[str, str]) -> str:
    names = {value: name for name, value in env.items() if value}
    patterns = [
        re.escape(value) if len(value) >= SHORTEST_VALUE else rf"(?<=\b{names[value]}=){re.escape(value)}"
        for value in sorted(names, key=len, reverse=True)
    ]
    return (
        re.sub("|".join(patterns), lambda found: f"[the value of ${names[found[0]]}]", text)
        if names
        else text
    )


def _saved(store: Path) -> list[Path]:
    return sorted(store.glob("chats/*.json"), key=lambda path: (path.stat().st_mtime_ns, path.name))
