"""Where a transcript's tokens went."""

import pytest

from cladewright.meta.stats.tokens import token_shares, token_use


def entry(role, tokens, **more):
    return {"role": role, "content": "x" * (4 * tokens - 1), **more}


def test_each_part_counts_whenever_it_is_sent_and_the_parts_add_up():
    entries = [
        entry("system", 10),
        entry("user", 1000),
        entry("assistant", 50) | {"tokens": [1100, 50]},
        entry("tool", 300),
        entry("assistant", 10) | {"tokens": [1450, 10]},
        entry("user", 40),
        entry("assistant", 10) | {"tokens": [1500, 10]},
        entry("note", 99),
    ]
    used = token_use(entries)
    assert list(used.values()) == pytest.approx([200, 2000, 300, 110, 1510], abs=1)
    assert sum(used.values()) == pytest.approx(4120)
    assert token_shares([entries, []])["retries"] == pytest.approx(1510 / 4120)
    assert token_shares([[entry("note", 1)]]) == {}
