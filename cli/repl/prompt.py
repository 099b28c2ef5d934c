"""The line that the user types on: history, several lines, and completion."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.styles import Style

from .commands import COMMANDS, describe


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        with suppress(OSError):  # on a full disk, the user must still be able to type /undo
            super().store_string(string)


class _Completer(Completer):
    def __init__(self, folder: Path) -> None:
        self._paths = PathCompleter(get_paths=lambda: [str(folder)], file_filter=str.isprintable)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        word = document.get_word_before_cursor(WORD=True)
        if word.startswith("@"):
            for found in self._paths.get_completions(Document(word[1:]), complete_event):
                yield Completion(found.text + "/" * found.display_text.endswith("/"), display=found.display)
        elif word.startswith("/") and word == document.text:
            for name, command in COMMANDS.items():
                if name.startswith(word):
                    yield Completion(name, -len(word), display_meta=describe(command)[0])


def open_prompt(folder: Path, history: Path, footer: Callable[[], str]) -> PromptSession[str]:
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    history.touch(0o600)
    return PromptSession(
        [("bold ansicyan", "> ")],
        multiline=True,
        prompt_continuation="  ",
        history=_History(history),
        completer=_Completer(folder),
        key_bindings=keys,
        bottom_toolbar=footer,
        style=Style.from_dict({"bottom-toolbar": "noreverse ansibrightblack"}),
        refresh_interval=1,
        reserve_space_for_menu=4,
    )
