"""Telling the agent the names and messages that hidden tests need, and that it could not guess."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath
from textwrap import indent

from ...utils.files import content
from .builder import CandidateRejected, Contents

MAX_HINTS = 15  # more would amount to the solution
UNEXPLAINED_LINES = 10  # of new code, beyond one for each word of the issue
MAX_DOCS = 4000  # characters
TELLING_LENGTH = 20  # a shorter line of the fix, such as `return None`, gives nothing away
_DOCS = re.compile(r"\.(md|rst)$|^(CHANGE|NEWS|HISTORY|README)\w*(\.txt)?$")
_STRING = (
    r"""(?P<raw>\b(?:r|rb|br|rf|fr))?(?:\b[fbu])?(?<![&<])(?P<quote>'{3}|"{3}|["'`])"""
    r"""(?P<text>(?<='{3}|"{3})(?s:.*?)|(?:\\(?s:.)|[^\\\n])*?)(?P=quote)"""
)
_PYTHON = re.compile(r"""^[ \t]*[ru]?(?s:"{3}.*?"{3}|'{3}.*?'{3})|#.*|""" + _STRING, re.MULTILINE)
_LIKE_C = re.compile(r"(?s:/\*.*?\*/)|//.*|" + _STRING)
# Declarations, assignments to names and attributes, parameters and fields, and kinds of error.
_DEFINED = re.compile(
    r"\b(?:def|class|fn|func(?: \(.*?\))?|function|const|type|struct|enum|trait|interface|as) (\w+)"
    r"|\b(?!(?:else|try|finally|except|default):)(\w+)(?: = | ?:)"
    r"|^\s*(?:async )?(\w+)(?:=|(?:\(.*\{|,| +[\w.*[\]]+)$)"
    r"|\b(\w*(?:Error|Exception|Warning))\b",
    re.MULTILINE,
)
_PARAMETERS = re.compile(r"\bdef \w+\((.*?)\) *(?:->.*?)?:", re.DOTALL)
# What a test binds for itself: declarations, assignments, loop variables and the parameters of closures.
_LOCAL = re.compile(
    r"\b(?:def|class|as|let(?: mut)?|const|var|fn|func) (\w+)"
    r"|^[ \t]*(\w+(?:, \w+)*) :?= |\bfor \(?((?:\w+ )??\w+(?:, \w+)*)\)? (?:in|of|:=) "
    r"|\blambda ([\w, *]+):|\(([\w, ]*)\) =>|(\w+) =>|\|([\w, &]+)\|",
    re.MULTILINE,
)
_MEMBER = re.compile(r"(?<=\.)\w+|\w+(?==[^=])")  # an attribute or a keyword argument
_FIELD = re.compile(r"\$?\{[^{}]*\}|%(?:\(\w+\))?[-#\d.]*[a-z]|\\[nrt]")  # what a format string fills in
_WILDCARD = re.compile(r"\\[a-zA-Z]|\.[*+?]|[*+?^$|]")


def hints(issue: str, given: Contents, hidden: Contents, solution: Contents) -> str:
    """Return what the issue must add for the task to be fair, or reject a task that needs too much.

    That is whatever both the solution and the hidden tests bring, and nothing that the agent has mentions.
    """
    code, written = _added(given, solution, patterns=False)
    tests, expected = _added(given, hidden, patterns=True)
    # Elsewhere in a project, a common word says nothing about this code.
    nearby = "\n".join([issue, *(_text(given, name) for name in [*solution, *hidden])])
    defined = {*map("".join, _DEFINED.findall(code)), *_words(" ".join(_PARAMETERS.findall(code)))}
    local = {*_words(" ".join([*map(" ".join, _LOCAL.findall(tests)), *_PARAMETERS.findall(tests)]))}
    used = {name for name in ({*_words(tests)} - local) | {*expected} if len(name) > 1}
    used |= {*_MEMBER.findall(tests)}
    names = sorted(name for name in (defined & used) - {*_words(nearby)} if name.isidentifier())
    texts = _needed_texts(written, expected, lambda piece: piece in names or _is_known(piece, nearby, given))
    if len(names) + len(texts) > MAX_HINTS:
        raise CandidateRejected("its hidden tests need many names or messages that nothing gives")
    parts = []
    mentioned = {*_words(" ".join([tests, *expected]))}
    if names:
        parts.append("The tests expect these new names: {}.".format(", ".join(f"`{name}`" for name in names)))
    if files := [name for name in solution if name not in given and _module(name) in mentioned]:
        parts.append("The tests import these new files: {}.".format(", ".join(f"`{name}`" for name in files)))
    if texts:
        parts.append("The tests expect these keys, messages or formats:")
        parts.append("\n".join(f"- `{text}`" for text in texts))
    return "".join(f"\n\n{part}" for part in parts)


def refuse_if_terse(issue: str, given: Contents, solution: Contents) -> None:
    """Reject a task whose issue is too short to describe its solution, and so what the hidden tests check."""
    code, _ = _added(given, solution, patterns=False)
    lines = [line for line in code.splitlines() if _words(line)]
    if len(lines) > len(_words(issue)) + UNEXPLAINED_LINES:
        raise CandidateRejected("its message says too little for so large a change")


def new_docs(before: Contents, after: Contents, solution: Contents) -> str:
    """Return what a commit added to the docs, for the issue, unless that is long or quotes its code."""

    def added(names: Iterable[str], files: Contents) -> list[str]:
        versions = [(_text(before, name).splitlines(), _text(files, name).splitlines()) for name in names]
        return [line for old, new in versions for line in new if line.strip() and line not in old]

    docs = "\n".join(added((n for n in after if _DOCS.search(n) and after[n] != before.get(n)), after))
    code = map(str.strip, added(solution, solution))
    if not docs or len(docs) > MAX_DOCS or any(len(line) >= TELLING_LENGTH and line in docs for line in code):
        return ""
    return f"\n\nThe project's docs will gain these lines:\n\n{indent(docs, '> ')}"


def tokens(name: str, code: bytes) -> list[str]:
    """Return the tokens of a file's code, roughly, without its comments and docstrings."""
    plain = _scanner(name).sub(
        lambda found: found[0] if found["quote"] else "", code.decode(errors="replace")
    )
    return re.findall(r"\w+|[<>=!+*/&|-]+|\S", plain)


def changes_one_token(given: Contents, solution: Contents) -> bool:
    """Tell whether the solution only adds, removes or replaces one token, which a blind search could do."""
    old, new = (
        [token for name in solution for token in tokens(name, content(files.get(name, b"")))]
        for files in (given, solution)
    )
    for _ in ("end", "start"):
        while old and new and old[-1] == new[-1]:
            del old[-1], new[-1]
        old, new = old[::-1], new[::-1]
    return len(old) <= 1 and len(new) <= 1


def _needed_texts(written: list[str], expected: list[str], is_known: Callable[[str], bool]) -> list[str]:
    """Return the solution's strings that share something unknown with a string of the tests."""
    asked = [re.sub(r"\\(\W)", r"\1", text) for text in expected]
    asked_pieces = _pieces(re.sub(r"\\(\W|$)", r"\1", p) for text in expected for p in _WILDCARD.split(text))
    needed = []
    for text in dict.fromkeys(written):
        plain = re.sub(r"\\(\W)", r"\1", text)
        shared = [piece for piece in _pieces(_FIELD.split(plain)) if _occurs(piece, "\n".join(asked))]
        shared += [piece for piece in asked_pieces if piece in _FIELD.sub("\n", plain)]
        if not all(map(is_known, shared)):
            needed.append(text)
    return needed


def _is_known(piece: str, nearby: str, given: Contents) -> bool:
    if _occurs(piece, nearby):
        return True
    return len(_words(piece)) > 3 and any(piece.encode() in content(file) for file in given.values())


def _added(before: Contents, after: Contents, patterns: bool) -> tuple[str, list[str]]:
    """Return the new code without comments and strings, and the new strings: raw ones only if `patterns`."""
    lines: Counter[str] = Counter()
    strings: Counter[str] = Counter()
    for name in after:
        for files, sign in ((after, 1), (before, -1)):
            text = _text(files, name)
            for line in _scanner(name).sub("", text).splitlines():
                lines[line] += sign
            for found in _scanner(name).finditer(text):
                if found["text"] and (patterns or not found["raw"]):
                    strings[found["text"]] += sign
    return "\n".join(+lines), [*+strings]


def _scanner(name: str) -> re.Pattern[str]:
    """Return the pattern that finds a file's comments and strings."""
    return _PYTHON if name.endswith(".py") else _LIKE_C


def _module(name: str) -> str:
    path = PurePosixPath(name)
    return path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem


def _pieces(texts: Iterable[str]) -> set[str]:
    return {text.strip() for text in texts if re.search(r"[^\W\d]{3}", text)}


def _occurs(piece: str, text: str) -> bool:
    start, end = (r"\b" * edge.isalnum() for edge in (piece[0], piece[-1]))
    return piece in text and bool(re.search(start + re.escape(piece) + end, text))


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def _text(files: Contents, name: str) -> str:
    return content(files.get(name, b"")).decode(errors="replace").replace("\r\n", "\n")
