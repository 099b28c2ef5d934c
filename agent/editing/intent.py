"""What the wording of a job asks for. It reads English only: other text matches none of these."""

import re

_QUESTION = re.compile(
    r"(?i)\W*(?:(?:please|can you|could you) )*"
    r"(?:explain|describe|summari[sz]e|tell me|show me|what|why|how|where|which|is|are|does)\b"
)
_NEW_CODE = "add|create|implement|write|define|introduce|support"
_CHANGE = f"{_NEW_CODE}|make|fix|correct|change|update|set|replace|rename|remove|delete|move|refactor|rewrite"
# A verb counts only where a command can start, since `add` and `update` are also names of functions.
_COMMAND = (
    r"(?im)(?:^\W*|[.?!,;:] +|\b(?:and|then|please|now|also|(?:can|could|will) you|(?:you|need|want) to) )"
)


def own_words(text: str) -> str:
    """Return a job's text without the files attached to it, and without the host's notes in brackets."""
    return re.sub(r"(?m)^\[.*\]$|(?:(?<=\n\n).*:\n)?^```(?s:.*?)(?:^```$|\Z)", "", text)


def is_question(request: str) -> bool:
    return bool(_QUESTION.match(request)) and not asks_for_change(request)


def asks_for_change(request: str) -> bool:
    return bool(re.search(rf"{_COMMAND}(?:{_CHANGE}) ", request))


def asks_for_new_code(request: str) -> bool:
    return bool(re.search(rf"{_COMMAND}(?:{_NEW_CODE}) ", request))


def asks_for_tests(request: str) -> bool:
    return bool(re.search(rf"{_COMMAND}(?:{_NEW_CODE}) (?:\w+ ){{0,3}}(?:py|unit)?tests?(?:\b|_)", request))


def mentions_steps(request: str) -> bool:
    """Whether a job is also about what a script does when it is run."""
    return bool(re.search(r"(?i)\b(?:call|print|main|script|rename)\b", request))


def asks_for_main_guard(request: str) -> bool:
    ways = r"__main__|main (?:guard|block)|as a (?:script|program)|(?:run|executed) directly|runnable"
    return bool(re.search(rf"(?i){ways}", request))


def mentions_main(request: str) -> bool:
    return bool(re.search(r"(?i)\b_*main_*\b(?!\.py)", request))


def asks_to_run(request: str, name: str) -> bool:
    """Whether a job says to call `name`, as in "and print it", "add an assert" or "then call setup"."""
    verbs = "call|invoke"
    if name in ("print", "assert"):
        verbs = name
    elif not re.fullmatch(_CHANGE, name) and re.search(rf"{_COMMAND}{re.escape(name)} ", request):
        return True
    add = r"(?:(?:add|put|append) (?:(?:an?|the|line|statement|top-level) )*`?)?"
    return mentions(request, name) and bool(re.search(rf"{_COMMAND}{add}(?:{verbs})\b", request))


def names_variable(request: str, name: str) -> bool:
    """Whether a job speaks of a variable as one, as in "app = ...", "`app`" or "a global app"."""
    kind = "(?:variable|global|instance|alias|level|called|named)"
    return bool(re.search(rf"\b{name} =|`{name}`|\b{kind} {name}\b|\b{name} {kind}\b", request))


def names_to_add(request: str) -> list[str]:
    kind = r"(?:(?:an?|the|new|function|method|called|named) )*"
    return re.findall(rf"{_COMMAND}(?:{_NEW_CODE}) {kind}`?(?:\w+\.)?(\w+)\(", request)


def names_to_remove(request: str) -> list[str]:
    kind = r"(?:(?:the|unused|old|function|method|class|constant) )*"
    return re.findall(rf"{_COMMAND}(?:remove|delete|rename) {kind}`?(?:\w+\.)?(\w+)", request)


def mentions(text: str, name: str) -> bool:
    """Whether the text has the name, in any letter case and perhaps with spaces for its underscores."""
    words = "[_ ]".join(map(re.escape, name.strip("_").split("_")))
    return bool(words and re.search(rf"(?i)\b_*{words}_*\b", text))
