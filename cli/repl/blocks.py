"""Splitting a streamed reply into Markdown blocks, reading each character once."""

import io
import re

PREVIEW_CHARACTERS = 4000  # about a screenful
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})(.*)")
_FRAGMENT = re.compile(r".*\n|.+")


class BlockBuffer:
    """Holds the block in progress. A block ends at a blank line, outside code, before unindented text."""

    def __init__(self) -> None:
        self._block = io.StringIO()
        self._line: list[str] = []
        self._after_blank_line = False
        self._fence = self._language = ""
        self._tail = ""

    def add(self, piece: str) -> list[str]:
        """Take the next piece, and return the blocks that later text can no longer change."""
        finished = []
        for fragment in _FRAGMENT.findall(piece):
            if self._after_blank_line and not self._fence and not fragment[0].isspace():
                finished.append(self.take())
            self._after_blank_line = False
            self._block.write(fragment)
            self._tail = (self._tail + fragment)[-PREVIEW_CHARACTERS:]
            self._line.append(fragment)
            if fragment.endswith("\n"):
                self._end_line()
        return finished

    def take(self) -> str:
        """Return the block in progress, and start a new one."""
        block = self._block.getvalue()
        self._block, self._line = io.StringIO(), []
        self._tail = self._fence = ""
        self._after_blank_line = False
        return block

    def preview(self, lines: int) -> str:
        """Return the block in progress, or the last lines of a long one. Any thread may ask."""
        tail = self._tail
        if len(tail) < PREVIEW_CHARACTERS:
            return tail
        opening = f"{self._fence}{self._language}\n" if self._fence else ""
        return opening + "\n".join(tail.split("\n")[-lines:])

    def _end_line(self) -> None:
        line = "".join(self._line)
        self._line = []
        self._after_blank_line = line.isspace()
        match = _FENCE.match(line)
        if match and not self._fence:
            self._fence, self._language = match[1], match[2].strip()[:40]
        elif match and match[1].startswith(self._fence) and not match[2].strip():
            self._fence = ""
