"""A model's Markdown, drawn so that nothing in it can act on the terminal or vanish from view."""

import re

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown
from rich.segment import Segment

from ...utils.formatting import printable

# Rich leaves out HTML and link definitions, so here they are read as text.
_PARSER = MarkdownIt().enable("table").disable(["html_block", "html_inline", "entity", "reference"])
_BARE_CODE = re.compile(r"\s*(def|class) \w+[(:]")  # as small models send it


class Reply:
    """A Rich renderable for a reply's text, or for its last lines."""

    def __init__(self, text: str, last_lines: int = 0) -> None:
        self._markdown = Markdown("", code_theme="ansi_dark", hyperlinks=False)
        fenced = f"```python\n{text.rstrip()}" if _BARE_CODE.match(text) and "```" not in text else text
        self._markdown.parsed = _PARSER.parse(printable(fenced))
        for block in self._markdown.parsed:
            for token in block.children or ():  # in a chat, a new line is meant as one
                token.type = "hardbreak" if token.type == "softbreak" else token.type
        self._last_lines = last_lines

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for line in console.render_lines(self._markdown, options, pad=False)[-self._last_lines :]:
            # Once more, since the parser decodes `%1b` in a link.
            yield from (Segment(printable(segment.text), segment.style) for segment in line)
            yield Segment.line()
