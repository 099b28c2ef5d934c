"""Diffs are exact and short, and hide no change."""

import random
import subprocess

from hypothesis import given
from hypothesis import strategies as st
from support import write_files

from cladewright.utils.diffs import MAX_DIFF, exact_patch, readable_diff


def changed_lines(diff):
    return [line for line in diff.splitlines()[2:] if line[0] in "+-"]


LINES = st.lists(
    st.sampled_from([b"0\n", b"1\n", b"\r\n", b"\r", b"no end", b"-- a\n"]) | st.text().map(str.encode)
)
CONTENTS = LINES.map(b"".join) | st.binary()
EDITED = st.tuples(LINES, LINES, LINES, LINES).map(
    lambda p: (b"".join(p[0] + p[1] + p[2]), b"".join(p[3] + p[2] + p[1]))
)
NAMES = st.sampled_from(["a.csv", "in/a folder/é.txt", 'a"b\\c'])


@given(st.dictionaries(NAMES, EDITED | st.tuples(st.none() | CONTENTS, st.none() | CONTENTS)))
def test_git_apply_of_the_patch_gives_the_change(tmp_path_factory, versions):
    before = {name: old for name, (old, _) in versions.items() if old is not None}
    after = {name: new for name, (_, new) in versions.items()}
    folder = write_files(tmp_path_factory.mktemp("apply"), before)
    patch = exact_patch(before, after).encode()
    subprocess.run(
        ["git", "apply", "--allow-empty", "--whitespace=nowarn"], input=patch, cwd=folder, check=True
    )
    assert {
        name: (folder / name).read_bytes() if (folder / name).exists() else None for name in after
    } == after


def test_a_change_at_the_end_of_a_large_file_is_shown():
    rows = b"".join(b"%d,item,9.99\n" % n for n in range(120_000))
    diff = readable_diff({"a.csv": rows + b"old\n"}, {"a.csv": rows + b"new\n"})
    assert "@@ -119998,4 +119998,4 @@" in diff
    assert changed_lines(diff) == ["-old", "+new"]


def test_a_few_edits_among_repeated_lines_make_a_short_diff():
    old = random.Random(0).choices([b"0\n", b"1\n"], k=5000)
    new = [*old[:1000], *old[1001:3000], b"2\n", *old[3000:4000], *old[4001:]]
    assert len(changed_lines(readable_diff({"a": b"".join(old)}, {"a": b"".join(new)}))) == 3


def test_changes_to_line_ends_and_to_other_encodings_are_shown():
    for old, new in [(b"a\r\n", b"a\n"), (b"a", b"a\n"), (b"\xe9\n", b"\xe8\n")]:
        assert len(changed_lines(readable_diff({"a": old}, {"a": new}))) == 2


def test_a_long_diff_is_cut():
    diff = readable_diff({}, {"a": b"line\n" * MAX_DIFF})
    assert diff[MAX_DIFF:] == "\n[cut]\n"
