"""Which version of a file `/commit` takes. Each letter stands for a line."""

import pytest

from cladewright.agent.interactive.separation import Edit, Overlap, Version, agents_version


def version(letters):
    return None if letters is None else Version(0o100644, "".join(f"{x}\n" for x in letters).encode())


@pytest.mark.parametrize(
    ("head", "turns", "now", "wanted"),
    [
        ("ab", [("abU", "aXU")], "aXU", "aX"),  # the user's line adjoins the agent's
        ("ab", [("ab", "aX")], "UX", "aX"),
        ("ab", [("ab", "aX"), ("aX", "aY")], "UaY", "aY"),
        ("aX", [("ab", "aX"), ("UaX", "UaY")], "UaY", "aY"),  # the first turn is committed
        ("aXb", [("ab", "aXb")], "aXUb", "aXb"),
        ("abc", [("abc", "aXc")], "abcU", "abc"),  # the user took it back by hand
        (None, [(None, "XY")], "XUY", "XY"),
        ("ab", [("aU", "aX")], "aX", Overlap),
        ("ab", [("ab", "aX")], "aU", Overlap),
        (None, [("U", "UX")], "UX", Overlap),
        ("ab", [("abU", None)], None, Overlap),
    ],
)
def test_only_the_agents_lines_are_taken(head, turns, now, wanted):
    edits = [Edit(version(before), version(after), started=1) for before, after in reversed(turns)]
    arguments = version(head), version(now), edits, lambda: 0
    if wanted is Overlap:
        with pytest.raises(Overlap):
            agents_version(*arguments)
    else:
        assert agents_version(*arguments) == version(wanted)
