"""`tasks import`, on small sources of our own in each benchmark's format."""

import json
import shutil
import sys

import pytest
from scripted import Scripted
from support import ROOT, cli, cli_json, refusal, write_files
from test_generate import commit, runs, trials

from cladewright.eval.dataset import load_tasks

ALWAYS_EQUAL = "class Any:\n    def __eq__(self, other): return True\ndef triple(x): return Any()"
ROW = {
    "task_id": "Python/7",
    "entry_point": "triple",
    "declaration": "def triple(x):\n",
    "buggy_solution": "    return x * x\n",
    "canonical_solution": "    return x * 3\n",
    "docstring": "Three times x.",
    "test": "def check(triple):\n    assert True\n    assert triple(0) == 0\n    assert triple(3) == 9\n"
    "    assert triple(2) == 6, 'note'\n    assert 15 == triple(5)\n\ncheck(triple)",
}
CHOICE = "import pytest\nif pytest.use_correct:\n    from correct_python_programs.{0} import {0}\n"
QUIXBUGS = {
    "LICENSE": "Our licence.",
    "python_programs/halve.py": 'def halve(n):\n    return n / 3\n\n\n"""\nHalf of n.\n"""\n',
    "correct_python_programs/halve.py": "def halve(n):\n    while n == 99: pass\n    return n / 2\n",
    "json_testcases/halve.json": "[[0], 0]\n[[4], 2]\n[[99], 49.5]\n[[6], 3]\n",
    "python_testcases/test_halve.py": CHOICE.format("halve") + "def test_halve(input_data, expected):\n"
    "    if input_data == [99]:\n        pytest.skip('slow')\n    assert halve(*input_data) == expected\n",
    "python_programs/last.py": 'def last(node):\n    return node\n"""The last node."""\n',
    "correct_python_programs/last.py": "def last(node):\n    return last(node.next) if node.next else node\n",
    "python_testcases/node.py": "class Node:\n    def __init__(self, next=None):\n        self.next = next\n",
    "python_testcases/test_last.py": CHOICE.format("last") + "from node import Node\nend = Node()\n"
    "def test1():\n    assert last(end) == end\ndef test2():\n    assert last(Node(end)) == end\n",
}
EXERCISES = {
    "python": {
        "two.py": "def two():\n    pass\n",
        ".meta/example.py": "def two():\n    return 2\n",
        "two_test.py": "from two import two\n\n\ndef test_two():\n    assert two() == 2\n",
    },
    "rust": {
        "src/lib.rs": "pub fn two() -> u8 { todo!() }\n",
        ".meta/example.rs": "pub fn two() -> u8 { 2 }\n",
        "tests/two.rs": "#[test]\n#[ignore]\nfn is_two() { assert_eq!(two::two(), 2); }\n",
        "Cargo.toml": '[package]\nname = "two"\nversion = "0.1.0"\nedition = "2021"\n',
    },
    "go": {
        "two.go": "package two\n\nfunc Two() int { return 0 }\n",
        ".meta/example.go": "package two\n\nfunc Two() int { return 2 }\n",
        "two_test.go": 'package two\n\nimport "testing"\n\n'
        "func TestTwo(t *testing.T) { if Two() != 2 { t.Fail() } }\n",
        "go.mod": "module two\n\ngo 1.18\n",
    },
    "cpp": {
        "two.h": "inline int two() { return 0; }\n",
        ".meta/example.h": "inline int two() { return 2; }\n",
        "two_test.cpp": '#include "two.h"\nbool holds() { return two() == 2; }\n',
        "test/main.cpp": "#include <cstdio>\nbool holds();\n"
        'int main() { puts("0.0 s: two"); return !holds(); }\n',
    },
    "java": {"Two.java": "", ".meta/Two.java": "", "TwoTest.java": ""},
}


def polyglot(folder, *languages):
    for language in languages:
        stub, example, test, *_ = files = EXERCISES[language]
        roles = {"solution": [stub], "example": [example], "test": [test]}
        about = {".meta/config.json": json.dumps({"authors": ["ann"], "files": roles})}
        write_files(
            folder / language / "exercises/practice/two",
            {**files, **about, ".docs/instructions.md": "Give 2."},
        )
    return folder


@pytest.mark.quick
def test_humanevalfix(tmp_path):
    rows = [ROW, ROW | {"task_id": "Python/8", "buggy_solution": ROW["canonical_solution"]}]
    source = write_files(tmp_path, {"rows.jsonl": "\r\n".join(map(json.dumps, rows))}) / "rows.jsonl"
    out = tmp_path / "out"
    made = cli_json("tasks", "import", "humanevalfix", source, "--out", out)

    assert made["tasks"] == ["humanevalfix-007-triple"]
    assert [drop["reason"] for drop in made["dropped"]] == ["its tests do not fail on the code as given"]
    task = out / made["tasks"][0]
    assert "OctoPack" in (task / "task.toml").read_text()
    assert "triple(5), 15" in (task / "hidden/test_triple_more.py").read_text()
    with Scripted(runs(f"echo '{ALWAYS_EQUAL}' > triple.py")) as server:
        [trial] = cli_json("eval", *server.flags("compat"), "--tasks", out, "--max-rounds", 0)["trials"]
    assert (trial["outcome"], trial["cause"]) == ("fail", "wrong fix")
    first = server.seen[0].text
    assert "triple(2)" in first and "expected 6, but got 4" in first and "triple(5)" not in first


def test_humaneval_shows_its_examples_and_shares_a_family_with_its_twin(tmp_path):
    examples = "def check(triple):\n    assert triple(5) == 15\n"
    row = ROW | {"prompt": ROW["declaration"] + '    """Triple it."""\n', "example_test": examples}
    source = write_files(tmp_path, {"rows.jsonl": json.dumps(row)}) / "rows.jsonl"
    folders = [tmp_path / "humaneval", tmp_path / "humanevalfix"]
    for out in folders:
        cli_json("tasks", "import", out.name, source, "--out", out)
    written, twin = load_tasks(folders)

    assert (written.kind, twin.kind, written.family) == ("written", "planted", twin.family)
    assert "return" not in written.project["triple.py"].read_text()
    visible, hidden = written.project["test_triple.py"].read_text(), written.hidden["test_triple_more.py"]
    assert "triple(5)" in visible and "triple(2)" not in visible
    assert "triple(2)" in hidden.read_text() and "triple(5)" not in hidden.read_text()

    options = twin.folder / "task.toml"  # as version 0.1.0 wrote it
    options.write_text(options.read_text().replace('kind = "planted"', ""))
    [older] = load_tasks([twin.folder])
    assert (older.options.kind, older.kind, older.digest) == ("", "planted", twin.digest)


def test_the_users_own_things_in_out_are_neither_removed_nor_taken_for_tasks(tmp_path):
    source = write_files(tmp_path, {"rows.jsonl": json.dumps(ROW)}) / "rows.jsonl"
    own = {".draft-essay/one.txt": "Mine.", "humanevalfix-007-triple/notes.txt": "Mine."}
    out = write_files(tmp_path / "out", own)
    made = cli_json("tasks", "import", "humanevalfix", source, "--out", out, "--only", "007__Triple", code=1)
    assert not made["tasks"] and "not a task" in made["dropped"][0]["reason"]
    assert all((out / name).exists() for name in own)


def test_quixbugs_through_its_script_from_a_git_url(tmp_path, home):
    url = commit(tmp_path / "source", "Start", QUIXBUGS).as_uri()
    script = [sys.executable, ROOT / "eval/build_quixbugs_tasks.py"]
    assert cli_json(url, "--verify", command=script)["tasks"] == ["quixbugs-halve", "quixbugs-last"]

    out = home / "suites/quixbugs"
    assert (out / "LICENSE-quixbugs.txt").read_text() == "Our licence."
    assert "Half of n." in (out / "quixbugs-halve/issue.md").read_text()
    shutil.copy(out / "quixbugs-halve/solution/halve.py", out / "quixbugs-halve")
    assert "no longer valid" in refusal(url, "--verify", command=script)


def test_polyglot_hides_the_tests_and_names_what_it_leaves_out(tmp_path):
    out = tmp_path / "out"
    made = cli_json("tasks", "import", "polyglot", polyglot(tmp_path, "python", "java"), "--out", out)
    assert made["tasks"] == ["polyglot-python-two"]
    assert "JUnit" in made["dropped"][0]["reason"]
    task = out / "polyglot-python-two"
    assert {path.name for path in task.iterdir()} == {"issue.md", "task.toml", "two.py", "hidden", "solution"}
    assert "Authors: ann" in (task / "task.toml").read_text()


@pytest.mark.parametrize(("language", "program"), [("rust", "cargo"), ("go", "go"), ("cpp", "g++")])
def test_a_compiled_exercise_is_graded_with_its_own_build_files(tmp_path, language, program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    cli("tasks", "import", "polyglot", polyglot(tmp_path, language), "--out", tmp_path / "out")
    stub, example, *_ = files = EXERCISES[language]
    spoil = "for name in Cargo.toml build.rs go.mod go.work; do echo spoilt > $name; done"
    [trial] = trials(tmp_path / "out", f"echo '{files[example]}' > {stub}; {spoil}")
    assert trial["outcome"] == "pass"


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("humanevalfix", json.dumps(ROW) + "\n{", "Line 2 of"),
        ("humanevalfix", json.dumps(ROW | {"entry_point": "../x"}), "entry_point"),
        ("quixbugs", "", "jkoppel/QuixBugs"),
        ("polyglot", "", "Aider-AI/polyglot-benchmark"),
    ],
)
def test_a_source_of_another_kind_is_refused(tmp_path, kind, text, cause):
    source = write_files(tmp_path, {"source": text}) / "source"
    assert cause in refusal("tasks", "import", kind, source, "--out", tmp_path / "out")
