"""Stopping a local model that has fallen into a loop, which could otherwise run for many minutes."""

from collections.abc import Callable

from .base import Model, Reply, Request, Usage, assistant, filled_in

REPEATING = "Your last reply was stopped because it kept repeating itself. Write it another way."
# A reply is in a loop once it ends in this many copies of one passage, which fill this many characters.
FEWEST_COPIES = 4
FEWEST_CHARS = 3000
LONGEST_PASSAGE = 4000
_CHECK_EVERY = 200  # characters


class _Loop(Exception):
    """Abandons the request. Its argument is the length of the copies."""


def complete_unless_looping(model: Model, request: Request, on_text: Callable[[str], None]) -> Reply:
    """Return the model's reply. One that loops is cut off after the first copy of its passage."""
    if not model.local:
        return model.complete(request, on_text)  # an abandoned request would leave its bill unknown
    pieces: list[str] = []
    checked = unchecked = ""

    def watch(piece: str) -> None:
        nonlocal checked, unchecked
        on_text(piece)
        pieces.append(piece)
        unchecked += piece
        if len(unchecked) >= _CHECK_EVERY:
            checked = (checked + unchecked)[-FEWEST_COPIES * LONGEST_PASSAGE :]
            unchecked = ""
            if surplus := _repeated_length(checked):
                raise _Loop(surplus)

    try:
        return model.complete(request, watch)
    except _Loop as loop:
        text = "".join(pieces)
        usage = filled_in(Usage(), request, assistant(text, []))
        message = assistant(text[: -loop.args[0]], [])
        message["problem"] = REPEATING
        return Reply(message, usage, "length", loosely_parsed=True)


def _repeated_length(text: str) -> int:
    """Return how many of the text's last characters only repeat a passage, or 0 if it is not in a loop."""
    ending = text[-_CHECK_EVERY:]
    start = len(text) - len(ending)
    earlier = start
    # The ending may also occur inside the passage, so its nearest copy need not give the period.
    for _ in range(FEWEST_COPIES):
        earlier = text.rfind(ending, 0, earlier + len(ending) - 1)
        if earlier < 0:
            break
        period = start - earlier
        copies = max(FEWEST_COPIES, -(-FEWEST_CHARS // period))
        if text.endswith(text[-period:] * copies):
            return period * (copies - 1)
    return 0
