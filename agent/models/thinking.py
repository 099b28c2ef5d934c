"""Separating a model's thinking from its answer, where the server has left both in the text."""

import re
from typing import NamedTuple

_NAMES = "think|thinking|thought|reasoning|seed:think"
_TAG = re.compile(rf"(?P<opens>^[ \t]*(?:<(?:{_NAMES})>|\[THINK\]))|</(?:{_NAMES})>|\[/THINK\]", re.MULTILINE)
_FENCE = "```"


class Parts(NamedTuple):
    thinking: str | None  # None if there was none
    answer: str
    unclosed: bool  # the text ended inside a thought


def split_thinking(text: str) -> Parts:
    """Split a reply at its thinking tags. The opening tag may be missing, since templates often supply it."""
    thinking = answer = ""
    position = 0
    inside = False
    for tag in _TAG.finditer(text):
        before, after = text[position : tag.start()], text[tag.end() :]
        is_code = not inside and before.count(_FENCE) % 2 and after.count(_FENCE) % 2
        if is_code or (inside if tag["opens"] else _is_quoted(before, after)):
            continue
        if tag["opens"]:
            answer += before
        else:
            thinking += before
        inside = bool(tag["opens"])
        position = tag.end()
    if not position:
        return Parts(None, text, False)
    if inside:
        return Parts(thinking + text[position:], answer.strip(), True)
    return Parts(thinking, (answer + text[position:]).strip(), False)


def continues_thought(text: str, piece: str) -> bool:
    """Return whether the next piece of a streamed reply shows that `text` ended inside a thought."""
    before, after = split_thinking(text), split_thinking(text + piece)
    return before.unclosed or before.thinking != after.thinking


def _is_quoted(before: str, after: str) -> bool:
    """Return whether a tag stands in a string or in inline code, between these two texts."""
    line = before.rpartition("\n")[2].replace('\\"', "").replace(_FENCE, "")
    rest = after.partition("\n")[0]
    if line.endswith("'") and rest.startswith("'"):
        return True
    return any(line.count(quote) % 2 and quote in rest for quote in '"`')
