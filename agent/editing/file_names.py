"""Which files a job or a reply names."""

import os
import re
from itertools import islice
from pathlib import PurePath

from .code_blocks import Block
from .textfiles import known_files

MAX_FILES = 20_000
# The language of each kind of file, as a code block may give it. Other words with a dot are not file names.
_LANGUAGES = {
    "py": "python python3",
    "js": "javascript",
    "ts": "typescript",
    "rs": "rust",
    "rb": "ruby",
    "cpp": "c++",
    "md": "markdown",
    "txt": "text plaintext plain",
    "sh": "bash shell zsh",
    "yml": "yaml",
    "yaml": "yml",
    "cfg": "ini",
}
_EXTENSIONS = (
    "|".join(_LANGUAGES)
    + "|go|java|c|h|jsx|tsx|json|toml|ini|csv|html|css|xml|sql|rst|php|env|log|conf|lua|kt|swift|tex|tsv"
)
_NAME = re.compile(
    rf"(?P<quote>[`\"'])(?P<quoted>[\w./-]+(?: [\w./-]+){{1,3}}\.(?:{_EXTENSIONS}))(?P=quote)"
    rf"|(?<![\w./\\-])(?P<bare>[\w./\\-]*(?:\w\.(?i:{_EXTENSIONS})|Makefile|Dockerfile|LICENSE|\.gitignore|\.env))"
    r"(?![\w(/]|\.\w)"
)


class FileNames:
    """Finds file names in text, and gives each as its path in the project."""

    def __init__(self) -> None:
        self.paths = list(islice(known_files(), MAX_FILES))

    def in_text(self, text: str) -> list[str]:
        spaced = [path for path in self.paths if " " in path and path in text]
        for path in spaced:
            text = text.replace(path, "")
        names = (match["quoted"] or match["bare"] for match in _NAME.finditer(text))
        return list(dict.fromkeys([*spaced, *map(self.resolve, names)]))

    def of_block(self, block: Block) -> str:
        """Return the one file named on a block's fence, in its first comment, or just above it."""
        first_line = block.code.lstrip().partition("\n")[0]
        comment = re.fullmatch(
            r"(?i)(?:#|//|<!--) *(?:(?:in|file|filename|path):? +)?(\S+)(?: -->)? *", first_line
        )
        for text in (block.info, comment[1] if comment else "", block.caption):
            names = [name for name in self.in_text(text) if fits(block, name)]
            if len(names) == 1:
                return names[0]
        return ""

    def resolve(self, name: str) -> str:
        """Return the project's path for a name, which may lack its folders or be in another case."""
        path = os.path.relpath(name.replace("\\", "/"))
        if path in self.paths:
            return path
        same = [known for known in self.paths if known.lower() == path.lower()]
        same = same or [known for known in self.paths if known.lower().endswith(f"/{path.lower()}")]
        return same[0] if len(same) == 1 else path


def named_files(text: str) -> list[str]:
    """Return the paths of the files that a text names inside the project, whether or not they exist."""
    names = FileNames().in_text(text)
    return [name for name in names if not name.startswith("../") and _can_look_up(name)]


def _can_look_up(name: str) -> bool:
    try:
        os.lstat(name)
    except OSError as error:  # a name may be too long, or lie in a folder that cannot be entered
        return isinstance(error, FileNotFoundError)
    return True


def fits(block: Block, path: str) -> bool:
    """Whether a block is in the language of that file."""
    extension = PurePath(path).suffix[1:].lower() or PurePath(path).name.lstrip(".").lower()
    if block.language in ("", extension, *_LANGUAGES.get(extension, "").split()):
        return True
    return extension != "py" and block.language in ("text", "txt", "plaintext", "make", "docker")
