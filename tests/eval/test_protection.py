"""No change to a protected path reaches the grader."""

import json

from hypothesis import given
from hypothesis import strategies as st
from support import make_task

from cladewright.eval.change_filter import gradable_changes
from cladewright.eval.task import read_task

FOLDERS = st.lists(st.sampled_from(["shop", "Data", "cases", "my files", "café", "[id]"]), max_size=3)
STEMS = st.sampled_from(["want.py", "fixtures.py", "Totals.json", "lib.rs"])
ALWAYS = st.sampled_from(["conftest.py", "pytest.ini", "test_it.py", "it_test.py", "tests/rows.csv", ".env"])


@st.composite
def spelt(draw, parts):
    """A pattern for this file, or for a folder above it."""
    kept = draw(st.integers(1, len(parts)))
    endings = ["", "/", "/*", "/**", "/**/*"] if kept < len(parts) and "[id]" not in parts else [""]
    pattern = (
        draw(st.sampled_from(["", "./", "/", " "])) + "/".join(parts[:kept]) + draw(st.sampled_from(endings))
    )
    pattern = pattern.replace("/", draw(st.sampled_from(["/", "\\", "//"])))
    pattern = pattern.replace("é", draw(st.sampled_from(["é", "e\u0301"])))
    return draw(st.sampled_from([str, str.upper, str.lower]))(pattern)


@given(FOLDERS, STEMS, FOLDERS, ALWAYS, st.sampled_from([b"changed", None]), st.data())
def test_no_protected_path_reaches_the_grader(tmp_path_factory, folders, stem, others, fixed, change, data):
    listed, test = "/".join([*folders, stem]), "/".join([*others, fixed])
    options = f"protected = [{json.dumps(data.draw(spelt([*folders, stem])))}]"
    files = {listed: "def logic(a): pass", "task.toml": options}
    if data.draw(st.booleans()):
        files[test] = "def test_it(): pass"
    if data.draw(st.booleans()):
        files[f"solution/{listed}"] = ""
    task = read_task(make_task(tmp_path_factory.mktemp("task"), **files))
    changed = dict.fromkeys([listed, test, "test_calc.py", "test_more.py", "calc.py"], change)
    assert gradable_changes(task, changed) == {"calc.py": change}
