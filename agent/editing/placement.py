"""Deciding which file and class the code in a reply belongs to."""

import ast
import re
from pathlib import Path
from typing import NamedTuple

from ..types import Job, Message, is_test
from . import intent, merge
from .code_blocks import Block
from .file_names import FileNames, fits
from .statements import Function, Statement, is_example_name, statements, syntax_error
from .textfiles import is_private, read_text, source_files

FIRST_FILE = "main.py"  # where code goes in a project that has none
NAME_THE_FILE = "Put the file's name on the line above the block."
Place = tuple[str, Statement]  # a statement, and the path of its file


class FileEdit(NamedTuple):
    path: str
    old: str  # the whole text, which is empty for a new file
    new: str


class Unusable(Exception):
    """A block is meant as a change, and cannot be applied."""


class Project:
    """The project's files before and after the blocks that have been applied so far."""

    def __init__(self, messages: list[Message], job: Job, blocks: list[Block]) -> None:
        self.job = job
        self.is_cut_off = bool(messages[-1].get("cut_off"))
        self.request = intent.own_words(job.text)
        told = (message["content"] for message in messages if message["role"] != "assistant")
        self.told = "\n".join(text for text in told if not text.startswith("Error"))
        self.adds_code = intent.asks_for_new_code(self.request)
        self.adds_tests = intent.asks_for_tests(self.request)
        # In a repair, new code that the job does not name and the fix does not use is part of an example.
        self.is_repair = bool(job.check) and not self.adds_code
        self.wants_guard = intent.asks_for_main_guard(self.request)
        self.wants_guard |= intent.mentions_main(self.request) and not self.is_repair
        self.names = FileNames()
        self.named = self.names.in_text(self.request)
        self.named_in_reply = self.names.in_text(messages[-1]["content"])
        self.before = {str(path): read_text(path) for path in source_files() if path.suffix == ".py"}
        self.after = dict(self.before)
        self.offered = [new for block in blocks for new in block.statements]

    def edits(self) -> list[FileEdit]:
        edits = (FileEdit(path, self.before.get(path, ""), text) for path, text in self.after.items())
        return [edit for edit in edits if edit.new != edit.old or edit.path not in self.before]

    def places(self) -> list[Place]:
        return [(path, old) for path, text in self.after.items() for old in statements(text)]

    def homes(self, block: list[Statement]) -> list[str]:
        """Return the files that hold old versions of a block's definitions."""
        return [path for new in block if not new.is_loose for path, _ in namesakes(new, self.after)]

    def add(self, new: Statement, path: str, owner: str = "") -> None:
        self.after[path] = merge.add(self.open_python(path), new, owner, self.offered)

    def file_of(self, block: Block) -> str:
        """Return the file that the reply or the job gives a block, if either does."""
        definitions = [new for new in block.statements if new.is_definition]
        is_fix = any(namesakes(new, self.before) for new in definitions if not new.is_example)
        path = self.names.of_block(block)
        if path and (path in self.named or path in self.after or Path(path).exists()):
            return "" if refers_to(block, path) else path
        if path:
            # Models make up names, such as solution.py for a fix and example.py for its demonstration.
            is_usage = any(refers_to(block, known) for known in self.after) and not definitions
            is_unasked = self.is_repair and not intent.mentions(self.told, Path(path).stem)
            if not (is_fix or is_usage or is_unasked or (is_example_name(Path(path).stem) and self.after)):
                return path
        missing = [name for name in self.named if not Path(name).exists()]
        fitting = [name for name in missing if fits(block, name) and not refers_to(block, name)]
        fitting = [name for name in fitting if name not in self.after] or fitting
        if len(fitting) == 1 and not self.is_repair and (self.adds_code or not is_fix):
            return fitting[0]
        is_python = bool(definitions) or (bool(block.language) and block.may_be_python)
        if is_python and not self.after and self.adds_code and not source_files():
            unused = (name for name in self.names.paths if name.endswith(".py") and not is_test(name))
            return next((name for name in unused if not is_private(name)), FIRST_FILE)
        return ""

    def file_for(self, new: Statement, block: list[Statement]) -> str:
        """Return the file for a statement that is new to the project, in a block that names no file."""
        if new.is_test:
            paths = [path for path in self.names.paths if is_test(path) and path.endswith(".py")]
        else:
            named = (path for path in self.named if Path(path).exists() and not is_test(path))
            paths = [path for path in dict.fromkeys([*self.after, *named]) if path.endswith(".py")]
        names = {path: {old.name for old in statements(self.after.get(path, ""))} for path in paths}
        words = re.findall(r"\w+", self.request)[1:]  # the first is a verb
        clues = [
            [path for path in paths if path in self.named],
            [path for other in block for path, _ in namesakes(other, self.after) if path in paths],
            [path for path in paths if path in self.named_in_reply],
            [path for path in paths if new.name in unbound(self.after.get(path, ""))],
            [path for path in paths if Path(path).name not in ("__init__.py", "setup.py", "conftest.py")],
            [path for path in paths if intent.mentions(self.request, Path(path).stem)],
            [path for path in paths if names[path].intersection(words)],
            [path for path in paths if names[path] & new.uses],
            paths,
        ]
        for found in clues:
            if len(set(found)) == 1:
                return found[0]
        known = f" The files are: {', '.join(paths[:20])}." if paths else ""
        raise Unusable(
            f"It is not clear which file `{new.name or new.subject}` belongs in. {NAME_THE_FILE}{known}"
        )

    def class_for(self, new: Statement, path: str) -> tuple[str, str]:
        """Return the file and the name of the class that a new member belongs to."""
        classes = [
            (name, old.name)
            for name, old in self.places()
            if isinstance(old.node, ast.ClassDef) and not old.owner and new.owner in ("", old.name)
        ]
        in_file = [place for place in classes if place[0] in ([path] if path else self.named)]
        mentioned = [place for place in in_file or classes if intent.mentions(self.request, place[1])]
        for places in (mentioned, in_file, classes):
            if len(places) == 1:
                return places[0]
        raise Unusable(
            f"It is not clear which class has `{new.name}`. Send it inside its class. {NAME_THE_FILE}"
        )

    def open(self, path: str) -> str:
        """Return a file's text with the changes so far, and make it one of the files that may change."""
        if not Path(path).resolve().is_relative_to(Path.cwd()):
            raise Unusable(f"{path} is outside the project.")
        if Path(path).is_dir():
            raise Unusable(f"{path} is a folder.")
        if is_private(path):
            raise Unusable(f"{path} is private, so it cannot be changed.")
        if path not in self.after and Path(path).is_file():
            self.before[path] = self.after[path] = read_text(path)
        return self.after.get(path, "")

    def open_python(self, path: str) -> str:
        if syntax_error(source := self.open(path)):
            raise Unusable(f"{path} is not valid Python, so send all of it. {NAME_THE_FILE}")
        return source


def top_level(texts: dict[str, str], words: set[str]) -> list[Statement]:
    """Return the top-level statements of the sources that hold any of the words. The rest are not parsed."""
    likely = (text for text in texts.values() if any(word in text for word in words))
    return [old for text in likely for old in statements(text) if not old.owner]


def namesakes(new: Statement, texts: dict[str, str]) -> list[Place]:
    """Return the statements with the same name and role. A method may come without its class."""

    def matches(old: Statement) -> bool:
        is_bare_method = not new.owner and isinstance(new.node, Function) and new.takes_self == old.takes_self
        is_in_place = old.owner == new.owner or is_bare_method
        return old.name == new.name and is_in_place and _accessor(old) == _accessor(new)

    word = new.name.partition(",")[0]
    likely = (path for path, text in texts.items() if word and word in text and path.endswith(".py"))
    return [(path, old) for path in likely for old in statements(texts[path]) if matches(old)]


def _accessor(statement: Statement) -> list[str]:
    """Return the decorators that tell a property's setter and deleter from its getter."""
    decorators = map(ast.unparse, getattr(statement.node, "decorator_list", []))
    return [name for name in decorators if name.endswith((".setter", ".deleter"))]


def unbound(source: str) -> set[str]:
    """Return the names that a module uses and does not define, built-ins among them."""
    top = [s for s in statements(source) if not s.owner]
    return {name for s in top for name in s.uses} - {name for s in top for name in s.binds}


def refers_to(block: Block, path: str) -> bool:
    """Whether a block runs or imports a file, and so is not that file's content."""
    imports = rf"(?m)^(?:>>> )?(?:from|import) (?:\S+\.)?{re.escape(Path(path).stem)}\b"
    runs = rf"(?m)^(?!#|//)(?:\$ |\S+ )*\S*{re.escape(Path(path).name)}"
    is_shell = block.language in ("", "bash", "sh", "shell", "console") and not block.statements
    return bool(re.search(runs if is_shell else imports, block.code))
