"""Finding the source that a traceback or a text points to, and showing it within a budget."""

import ast
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .file_names import FileNames, named_files
from .statements import Definition, Function, Statement, span, statements
from .textfiles import LANGUAGES, read_text, source_files

MAX_NAMESAKES = 2  # a name that is defined more often than this points nowhere in particular
MAX_LEFT_OUT = 6  # excerpts that do not fit, but whose places are given
_NOT_LIBRARY = ("doc", "docs", "example", "examples", "bench", "benchmarks")
_FRAME = re.compile(
    r"""(?m)((?<=File ")[^"\n]+|^[\w ./\\-]+(?=:\d+: in )|(?<![\w./\\-])[\w./\\-]+\.\w+)(?::|", line )(\d+)"""
)
_CODE_WORD = re.compile(r"(?<=[`.])\w+|\b\w+(?=[(`]|\.\w)|\b\w*(?:_|[a-z][A-Z])\w*")


class Excerpt(NamedTuple):
    """Some lines of a file, counted from 1."""

    path: str
    first: int
    last: int
    name: str = ""  # of what they define

    @property
    def place(self) -> str:
        return f"{self.path}:{self.first}-{self.last} {self.name}".strip()

    @property
    def text(self) -> str:
        return "\n".join(read_text(self.path, "replace").split("\n")[self.first - 1 : self.last])

    def show(self) -> str:
        language = LANGUAGES.get(Path(self.path).suffix, "")
        return f"{self.path}:{self.first}-{self.last}\n```{language}\n{self.text}\n```"

    def holds(self, other: "Excerpt") -> bool:
        return self.path == other.path and self.first <= other.first and other.last <= self.last


def traceback_code(text: str, lines: int) -> list[Excerpt]:
    """Return the source functions in a traceback, innermost first, each cut to about so many lines."""
    sources = set(map(str, source_files()))
    return [around(path, line, lines) for path, line in reversed(frames(text)) if path in sources]


def named_code(text: str) -> list[Excerpt]:
    """Return the source files and Python definitions that a text names, the most clearly named first."""
    sources = source_files()
    text = re.sub(rf"{_FRAME.pattern}(: in .*|, in .*)?", "", text)  # those places need no guess
    files = [path for path in named_files(text) if Path(path) in sources]
    names, words = _names_in(text), set(re.findall(r"\w+", text))
    library = [path for path in sources if path.parts[0] not in _NOT_LIBRARY or path.stem in words]
    found = [(path, s) for path in library for s in _definitions(path, names)] if names else []
    namesakes = Counter(s.name for _, s in found)
    qualified = {s.name for _, s in found if s.owner and f"{s.owner}.{s.name}" in text}
    meant = [
        (path, s)
        for path, s in found
        if (s.owner or path.stem) in words or (s.name not in qualified and namesakes[s.name] <= MAX_NAMESAKES)
    ]
    meant.sort(key=lambda pair: names.index(pair[1].name))
    whole_files = [Excerpt(path, 1, read_text(path).rstrip().count("\n") + 1) for path in files]
    return whole_files + [excerpt_of(str(path), s) for path, s in meant]


def linked_files(text: str) -> list[Path]:
    """Return the source files that a text mentions, those that they mention, and so on."""
    linked: list[Path] = []
    texts, rest = [text], source_files()
    while texts:
        words = set(re.findall(r"\w+", texts.pop()))
        for path in [path for path in rest if _is_mentioned(path, words)]:
            rest.remove(path)
            linked.append(path)
            texts.append(read_text(path))
    return linked


def show_excerpts(excerpts: Iterable[Excerpt], chars: int) -> str:
    """Show each excerpt that still fits in so many characters, and say where the others are."""
    shown: list[Excerpt] = []
    left_out = []
    for excerpt in dict.fromkeys(excerpts):
        if any(other.holds(excerpt) for other in shown):
            continue
        wanted = [*(other for other in shown if not excerpt.holds(other)), excerpt]
        if sum(len(other.text) for other in wanted) <= chars:
            shown = wanted
        else:
            left_out.append(excerpt.place)
    parts = [excerpt.show() for excerpt in shown]
    if left_out:
        parts.append("Not shown: " + ", ".join(left_out[:MAX_LEFT_OUT]))
    return "\n\n".join(parts)


def frames(text: str) -> list[tuple[str, int]]:
    """Return the path and line of each place in the project that a traceback gives, outermost first."""
    found = _FRAME.findall(text)
    if not found:
        return []
    names = FileNames()
    places = [(names.resolve(path), int(line)) for path, line in found]
    return [(path, line) for path, line in places if path in names.paths]


def around(path: str, line: int, lines: int) -> Excerpt:
    """Return the function that holds a line. Of a longer one, return so many lines, most of them above."""
    source = read_text(path)
    functions = [excerpt_of(path, s) for s in statements(source) if isinstance(s.node, Function)]
    whole = Excerpt(path, 1, source.rstrip().count("\n") + 1)
    found = next((function for function in functions if function.first <= line <= function.last), whole)
    first = max(found.first, min(line - lines * 3 // 4, found.last - lines + 1))
    return found._replace(first=first, last=min(found.last, first + lines - 1))


def excerpt_of(path: str, statement: Statement) -> Excerpt:
    indices = span(statement.node)
    return Excerpt(path, indices.start + 1, indices.stop, statement.name)


def _names_in(text: str) -> list[str]:
    """Return the words that are written as code, then what tests are named after, then the title's words."""
    prose = re.sub(r"(?<![\w./\\-])[\w./\\-]+\.py\b", "", text)
    code = _CODE_WORD.findall(prose)
    tested = [name for word in code if word.startswith("test_") for name in _prefixes(word[5:])]
    return [*code, *tested, *re.findall(r"\w+", prose.strip().partition("\n")[0])]


def _prefixes(name: str) -> Iterator[str]:
    """Yield `a_b_c`, `a_b` and `a`."""
    while name:
        yield name
        name = name.rpartition("_")[0]


def _definitions(path: Path, names: Collection[str]) -> list[Statement]:
    """Return the functions, methods, classes and constants in a file that have one of these names."""
    source = read_text(path) if path.suffix == ".py" else ""
    if not any(name in source for name in names):
        return []
    likely = re.findall(r"(?m)(?:\b(?:def|class) +|^(?=[A-Z_]))(\w+)", source)  # since parsing is slow
    wanted = set(names).intersection(likely)
    found = [s for s in statements(source) if s.name in wanted] if wanted else []
    return [s for s in found if (isinstance(s.node, Definition) or s.name.isupper()) and not _is_overload(s)]


def _is_overload(statement: Statement) -> bool:
    decorators = getattr(statement.node, "decorator_list", [])
    return any(ast.unparse(decorator).endswith("overload") for decorator in decorators)


def _is_mentioned(path: Path, words: set[str]) -> bool:
    """Whether the words hold a file's module or something that it defines. Only Python can be ruled out."""
    module = path.parent.name if path.stem == "__init__" else path.stem
    return path.suffix != ".py" or module in words or bool(_definitions(path, words))
