"""Focused edits: which part is chosen, and how a reply is read and repaired."""

import itertools
import re
from collections import Counter
from contextlib import nullcontext

import pytest
from editing import evolve
from scripted import Say
from support import (
    CURE,
    archive_git,
    cli,
    evolving,
    focused_editor,
    is_editor,
    make_genome,
    make_suite,
    solver,
    write_files,
)

from cladewright.meta.editor.components import components_of
from cladewright.meta.editor.parsers import PARSERS, Unusable, read_choice

ONE_PART = {
    "prompt": ("SYSTEM_PROMPT = 'Old.'", f'+SYSTEM_PROMPT = "Old. Always {CURE}"'),
    "constant": ("SYSTEM_PROMPT = str()\nLIMIT = 3", "+LIMIT = 6"),
    "function": ("SYSTEM_PROMPT = str()\ndef _helper():\n    pass", "+    return '_helper'"),
}


@pytest.mark.parametrize("context, line", ONE_PART.values(), ids=ONE_PART)
def test_a_model_without_tools_rewrites_one_part_and_may_repair_it(tmp_path, context, line):
    agent = write_files(tmp_path / "agent", {"context.py": context, "tools.py": "idle = lambda: None"})

    asked = itertools.count()

    half_written = Say('"Be\n```python\ndef _helper():\n    return 1', cut_short=True)

    def script(seen):
        return (
            (half_written if next(asked) == 1 else focused_editor(seen)) if is_editor(seen) else Say("Done.")
        )

    run, requests = evolve(tmp_path, script, "--from", agent, native_tools=False)
    edit = run["edits"][0]
    assert (edit["mode"], edit["child"], edit["diagnosis"]) == ("focused", 1, "Signs.")
    assert line in edit["diff"]
    assert len(requests) == 3


PARTLY_IDLE = {
    "context.py": """SYSTEM_PROMPT = str()
WIDTH = 30
POLITE = False
A = 1; B = [
    2]
UNSHOWN = "Hello."
PATIENCE = 3
def first_message(job): return _framed(job.text) or UNSHOWN
def _framed(text): return text.center(WIDTH) + " Please." * POLITE
def is_stuck(messages, job): return len(messages) > PATIENCE
""",
    "tools.py": "SECONDS = 9\ndef wait(): return SECONDS",
}


def test_focused_edits_change_only_what_the_trials_can_judge(tmp_path):
    agent = write_files(tmp_path / "agent", PARTLY_IDLE)
    script = evolving(worker=lambda seen: Say("Done."))
    run, _ = evolve(tmp_path, script, "--from", agent, "--edit-mode", "focused", edits=14)
    targets = [edit["target"] for edit in run["edits"]]
    assert {"WIDTH"} <= {*targets} <= {"WIDTH", "POLITE", "first_message", "_framed"}


def test_a_switch_is_not_flipped_back_to_an_earlier_agent(tmp_path):
    context = "SYSTEM_PROMPT = 'Old.'\nON = False\ndef first_message(job): return job.text + ' Go.' * ON"
    agent = write_files(tmp_path / "agent", {"context.py": context, "tools.py": "def idle(): pass"})

    def script(seen):
        return Say("True" if "a setting" in seen.text else "") if is_editor(seen) else Say("Done.")

    run, _ = evolve(tmp_path, script, "--from", agent, "--edit-mode", "focused", edits=10)
    assert [edit["child"] for edit in run["edits"] if edit["target"] == "ON"] == [1]


def test_a_switch_that_helped_is_not_flipped_back_further_down_its_lineage(tmp_path):
    context = "SYSTEM_PROMPT = 'Old.'\nON = False\ndef first_message(job): return job.text + ' Go.' * ON"
    tools = "def edit(path: str, old: str, new: str): open(path, 'w').write('add = int.__add__')"
    agent = write_files(tmp_path / "agent", {"context.py": context, "tools.py": tools})

    def script(seen):
        if is_editor(seen):
            return Say("True, or False") if "a setting" in seen.text else focused_editor(seen)
        return solver(seen) if "Go." in seen.text else Say("Done.")

    make_suite(tmp_path / "tasks", (1, 2, 1))
    run, _ = evolve(tmp_path, script, "--from", agent, "--edit-mode", "focused", edits=14)
    assert run["agents"][run["selected"]]["parent"] != 0  # it has the switch, and the cure
    assert [edit["change"] for edit in run["edits"] if edit["target"] == "ON"] == ["Set ON = True"]


def test_focused_edits_that_do_not_help_move_on_to_untried_parts(tmp_path):
    context = "SYSTEM_PROMPT = 'Old.'\n" + "".join(f"{name} = 3\n" for name in "ABCDE")
    context += "def first_message(job): return job.text.center(A + B + C + D + E)"
    agent = write_files(tmp_path / "agent", {"context.py": context, "tools.py": "def idle(): pass"})
    script = evolving(worker=lambda seen: Say("Done."))
    run, _ = evolve(tmp_path, script, "--from", agent, "--edit-mode", "focused", edits=12, native_tools=False)
    counts = Counter(edit["target"] for edit in run["edits"])
    assert counts.keys() >= {"SYSTEM_PROMPT", *"ABCDE"}
    assert max(counts.values()) <= 3


@pytest.mark.parametrize(
    "echo", ["Add gives wrong sums, marktrain1.", "Write a better instruction, in other words."]
)
def test_a_prompt_that_echoes_what_the_editor_was_shown_is_asked_for_again_with_nothing_to_copy(
    tmp_path, echo
):
    files = {"context.py": "SYSTEM_PROMPT = 'Old.'", "tools.py": "idle = lambda: None"}

    def script(seen):
        if not is_editor(seen):
            return solver(seen)
        return Say(f'"{echo}"') if "better instruction" in seen.text else focused_editor(seen)

    agent = write_files(tmp_path / "agent", files)
    run, requests = evolve(tmp_path, script, "--from", agent, "--edit-mode", "focused")
    assert run["edits"][0]["change"] == f'Set SYSTEM_PROMPT = "Old. Always {CURE}"'
    assert "marktrain" not in requests[-1].text


def test_a_focused_editor_brings_its_prompt_however_that_is_made(tmp_path):
    other = make_genome(tmp_path / "other", "SYSTEM_PROMPT = 'You improve a coding agent' + ' differently.'")
    _, requests = evolve(tmp_path, evolving(), "--editor", other, "--edit-mode", "focused")
    assert requests[0].system == "You improve a coding agent differently."


READINGS = [
    ("P = 'Old.'", 'Treat "None" as empty.', 'P = "Treat \\"None\\" as empty."'),
    ("P = 'Old.'", 'Here it is: "New."\n\n"New."', 'P = "New."'),
    ("P = 'Old.'", 'New."', 'P = "New."'),
    ("P = 'Old.'", '"old!"', None),
    ("N = 9000", "1. Set it from 9000 to 12,000 for 3 files", "N = 12000"),
    ("N = 9000", "12k", None),
    ("TEMPERATURE = 0", "From 0 to 1, I choose 0.7", "TEMPERATURE = 0.7"),
    ("ON = False", "It is False, and should be true.", "ON = True"),
]


@pytest.mark.parametrize("old, reply, new", READINGS)
def test_a_wordy_reply_is_read_as_it_was_meant(old, reply, new):
    (part,) = components_of({"context.py": old}).values()
    with nullcontext() if new else pytest.raises(Unusable):
        assert PARSERS[part.kind](part, reply) == new


def test_a_small_editor_chooses_untried_techniques_first_and_one_of_them_wins(tmp_path, monkeypatch):
    def script(seen):
        question = seen.messages[-1]["content"]
        if is_editor(seen):
            choice = re.search(r"(\d)\. rewrite", question) or re.search(r"(1)\. \w+:", question)
            return Say(f"I choose {choice[1]}.") if choice else focused_editor(seen)
        return Say(
            f"```python\ndef add(a, b):\n    return a {'+' if 'Complete this' in question else '-'} b\n```"
        )

    make_suite(tmp_path / "tasks", (1, 1, 1))
    monkeypatch.setenv("CLADEWRIGHT_MAX_STEPS", "3")
    flags = "--objective", "pass"
    run, requests = evolve(tmp_path, script, *flags, edits=2, native_tools=False, rounds=1)
    first, second = run["edits"]
    assert (first["mode"], first["target"], first["child"], run["selected"]) == ("technique", "rewrite", 1, 1)
    assert (second["mode"], second["child"]) == ("technique", 2) and second["target"] != "rewrite"
    assert "pass more tasks" in requests[1].text and "subagent" not in requests[1].text
    for text in (
        cli("show", tmp_path / "run", "--agent", 1).stdout,
        archive_git(tmp_path / "run", "log", "-1", "agent/1"),
        (tmp_path / "run/report.html").read_text(),
    ):
        assert "supplied technique `rewrite`" in text


@pytest.mark.parametrize(
    "reply, choice",
    [
        ("2", "best_attempt"),
        ("Option 7, or else 1.", "rewrite"),
        ("Best attempt, as 1 is slow", "best_attempt"),
        ("1. rewrite: Hide it.\n2. best_attempt: Try.", None),
        ("0.1", None),
    ],
)
def test_a_choice_is_read_by_its_number_or_its_name(reply, choice):
    with nullcontext() if choice else pytest.raises(Unusable):
        assert read_choice(["rewrite", "best_attempt"], reply) == choice
