"""A streamed reply is shown whole and in order, however it is cut into pieces."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from support import cut_at

from cladewright.cli.repl.blocks import PREVIEW_CHARACTERS, BlockBuffer
from cladewright.cli.repl.view import TurnView

pytestmark = pytest.mark.quick

BLOCKS = [
    "# Title\n\n\n",
    "- an item\n\n  with a second paragraph\n\n",
    "````md\n```\n\nstill code\n```\n````\n\n",
    "The end",
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("step", [1, 3, 1000])
def test_blocks_do_not_depend_on_the_pieces(step, newline):
    blocks = [block.replace("\n", newline) for block in BLOCKS]
    text, buffer = "".join(blocks), BlockBuffer()
    finished = [block for at in range(0, len(text), step) for block in buffer.add(text[at : at + step])]
    assert [*finished, buffer.take()] == blocks


MARKDOWN = st.lists(st.sampled_from(["\n", "\n", "\r\n", "\r", " ", "text", "```", "`", "~~~"]), min_size=10)


@given(MARKDOWN.map("".join), st.lists(st.integers(0)))
def test_any_text_gives_the_same_blocks_however_it_is_cut(text, cuts):
    def blocks(pieces):
        buffer = BlockBuffer()
        return [block for piece in pieces for block in buffer.add(piece)] + [buffer.take()]

    assert blocks(cut_at(cuts, text)) == blocks([text])
    assert "".join(blocks([text])) == text


def test_the_preview_of_a_long_block_is_its_end():
    buffer = BlockBuffer()
    buffer.add("```python\n" + "x = 1\n" * 5000 + "last = 2")
    assert buffer.preview(2) == "```python\nx = 1\nlast = 2"
    buffer.take()
    buffer.add("word " * 5000)
    assert len(buffer.preview(2)) == PREVIEW_CHARACTERS


@pytest.mark.parametrize("terminal", [True, False])
def test_a_very_long_block_is_shown_whole_and_inert(terminal):
    view, output = TurnView(), io.StringIO()
    view.console = Console(file=output, force_terminal=terminal, markup=False, highlight=False)
    lines = "".join(f"line {number}\n" for number in range(5000))
    view.on_text(f"{lines}\x1b]0;title\x07\n\nThe end")
    view.on_status("done")
    assert output.getvalue().startswith(f"{lines}\\x1b]0;title\\x07\n")
    assert "The end" in output.getvalue()
