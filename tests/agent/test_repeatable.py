"""What is removed from a command's output in a trial, and what must stay."""

import pytest

from cladewright.agent import repeatable


@pytest.fixture(autouse=True)
def in_a_trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(repeatable, "_active", {})
    repeatable.enable()


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("=== 1 failed, 2 passed in 65.03s (0:01:05) ===", "=== 1 failed, 2 passed ==="),
        ("Ran 1 test in 0.001s", "Ran 1 test"),
        ("--- FAIL: TestAdd (0.00s)\nFAIL\tcalc\t0.003s", "--- FAIL: TestAdd\nFAIL\tcalc"),
        ("0 filtered out; finished in 0.01s", "0 filtered out; finished"),
        ("  ✓ adds (3 ms)\nTime:        1.2 s", "  ✓ adds\nTime:        -"),
        (
            "<A at 0x7f00000000a0> <A at 0x7f0000000010> <...t 0x7f00000000a0>",
            "<A at 0x1> <A at 0x2> <...t 0x1>",
        ),
    ],
)
def test_what_varies_is_removed(printed, shown):
    assert repeatable.clean(printed) == shown


@pytest.mark.parametrize("printed", ["Sorted 100 items in 0.52s", "real\t0m0.52s", "MASK = 0xffffffffffff"])
def test_other_timings_and_numbers_stay(printed):
    assert repeatable.clean(printed) == printed


def test_what_a_file_holds_stays(tmp_path):
    (tmp_path / "doc.rst").write_text("<A at 0x7f00000000a0>\n")
    printed = "doc.rst:1:<A at 0x7f00000000a0>\n<A at 0x7f0000000010>"
    assert repeatable.clean(printed) == "doc.rst:1:<A at 0x7f00000000a0>\n<A at 0x1>"
