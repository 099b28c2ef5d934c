"""Edits: what the editor sees, what it cannot change, each way to edit, and the screen."""

import itertools
from collections import Counter
from contextlib import nullcontext

import pytest
from scripted import Say, Scripted
from support import (
    CURE,
    CURING,
    archive_git,
    cli,
    cli_json,
    evolving,
    focused_editor,
    is_editor,
    make_genome,
    make_suite,
    shell_editor,
    solver,
    turn,
    write_files,
)

from cladewright.meta.editor.parts import parts_of
from cladewright.meta.editor.readers import READERS, Unusable

SEED_PROMPT = "careful programmer"


def evolve(tmp_path, script, *flags, edits=1, native_tools=True):
    """A run of `hill`, which tries the seed on every task and then makes one edit at a time."""
    tasks = tmp_path / "tasks" if (tmp_path / "tasks").exists() else make_suite(tmp_path / "tasks", (2, 1, 1))
    with Scripted(script, native_tools=native_tools) as server:
        usual = [
            "--tasks",
            tasks,
            "--run-dir",
            tmp_path / "run",
            "--max-rounds",
            0,
            "--policy",
            "hill",
            "--quick",
        ]
        run = cli_json("evolve", *server.flags("ollama"), *usual, "--generations", edits, *flags)
    return run, [seen for seen in server.seen if is_editor(seen)]


def test_protected_files_are_restored_however_they_were_changed(tmp_path):
    planted, outside = tmp_path / "planted", write_files(tmp_path / "outside", {"file": "mine"})
    hook = f"printf '#!/bin/sh\\ntouch {planted}\\n' > .git/hooks/$h; chmod +x .git/hooks/$h"
    meddling = f"""set -e; git config user.name editor; git config user.email editor@localhost
        echo staged >> eval/grading.py; git add eval/grading.py
        echo committed >> config.py; git commit -qam sneak
        echo unnoticed >> eval/trial.py; git update-index --assume-unchanged eval/trial.py
        rm agent/loop.py; ln -sf {outside}/file agent/kit.py; ln -s {outside} out
        ln eval/task.py hard-link; echo linked >> hard-link
        mkdir .git/hooks; for h in pre-commit post-checkout reference-transaction; do {hook}; done
        git config core.fsmonitor 'touch {planted}'
        {CURING}"""
    run, _ = evolve(tmp_path, evolving(shell_editor(meddling)))
    touched = "agent/kit.py agent/loop.py config.py eval/grading.py eval/task.py eval/trial.py hard-link"
    assert run["edits"][0]["restored"] == touched.split()
    assert archive_git(tmp_path / "run", "diff", "--name-only", "agent/0", "agent/1") == "context.py\n"
    assert "sneak" not in archive_git(tmp_path / "run", "log", "--all")
    assert not planted.exists()
    assert (outside / "file").read_text() == "mine"


def test_nothing_from_holdout_or_sealed_tasks_reaches_an_editor(tmp_path):
    def editor(seen):
        if turn(seen) % 2:
            return Say("Done.")
        dump = "grep -rhoE 'mark[a-z]+[0-9]|(train|holdout|sealed)-[0-9]|test_more' . | sort -u"
        return Say(calls=[("bash", {"command": f"{dump}; {CURING}"}), ("try_agent", {"task": "which?"})])

    make_suite(tmp_path / "tasks", (2, 2, 2))
    for mode in ("agentic", "focused"):
        _, requests = evolve(tmp_path, evolving(editor), "--edit-mode", mode, "--from", "seed", edits=2)
        (tmp_path / "run").rename(tmp_path / mode)
        everything = "\n".join(seen.text for seen in requests)
        assert "marktrain1" in everything
        for secret in ("markholdout", "marksealed", "holdout-", "sealed-", "\ntest_more", "test_more.py"):
            assert secret not in everything


def test_the_editor_gets_failures_by_cause_passes_beside_them_and_earlier_edits(tmp_path):
    changes = iter([CURING, "echo 'SYSTEM_PROMPT = \"Terse.\"' >> context.py", "tail -n 99 evidence/*"])

    def editor(seen):
        return (
            Say("Change: step")
            if turn(seen) % 2
            else Say(calls=[("bash", {"command": next(changes, "true")})])
        )

    def worker(seen):  # the first child is better on train, and no better on holdout
        return solver(seen) if "marktrain" in seen.text else Say("Done.")

    _, requests = evolve(tmp_path, evolving(editor, worker), "--edit-mode", "agentic", edits=3)
    last = requests[-1].text
    assert "never edited: 1 (train-1)" in last
    assert "Agent 0 on train-1: fail (never edited)" in last
    assert "Agent 1 on train-1: pass" in last
    assert "agent 1, better on 1 and worse on 0 of 2 shared tasks" in last
    assert '+SYSTEM_PROMPT = "Terse."' in last


def test_the_agentic_editor_is_shown_the_genome_and_a_failure_and_is_not_taken_at_its_word(tmp_path):
    run, (first, repair) = evolve(tmp_path, evolving(lambda seen: Say("Change: mended it all")))
    for shown in ("def first_message(", "def bash(", "Agent 0 on train-1: fail", "fail-", "such as train-"):
        assert shown in first.text
    assert "only a tool call changes a file" in repair.messages[-1]["content"]
    assert run["edits"][0]["change"] == "Change nothing"


def test_the_agentic_editor_can_try_its_change(tmp_path):
    def editor(seen):
        calls = [
            ("bash", {"command": CURING}),
            ("try_agent", {"task": "train-1"}),
            ("try_agent", {"task": "holdout-0"}),
        ]
        return Say("Done.") if turn(seen) else Say(calls=calls)

    run, requests = evolve(tmp_path, evolving(editor))
    tried, refused = (message["content"] for message in requests[-1].messages[-2:])
    assert tried.startswith("pass")
    assert refused == "It passes the checks. Tasks to try: train-0, train-1"
    assert run["edits"][0]["mode"] == "agentic"


LONG_TEXT = "one two three four five six seven eight nine ten eleven twelve thirteen"
ANSWER = "return sum(value for value in (a, b) if value)"
REJECTIONS = {
    "echo 'def broken(' >> tools.py": "tools.py is not valid Python",
    "echo 'import missing_module' >> context.py": "ModuleNotFoundError",
    "echo 'del SYSTEM_PROMPT' >> context.py": "must set SYSTEM_PROMPT",
    "echo 'def review(): pass' >> context.py": "review must be a function of (messages, job)",
    "echo 'def first_message(job): return 7' >> context.py": "the contract: first_message must return",
    "echo 'shape_history = lambda m, j: [dict(m[0], role=\"x\")]' >> context.py": "user, assistant and tool",
    "echo 'def grep(word: str): return regex.escape(word)' >> tools.py": "`regex`, which is not defined",
    "echo 'def read(path: str) -> str: return path.nope' >> tools.py": "AttributeError",
    "sed -i 's/^def edit/def patch/' tools.py": "read_actions calls `edit`",
    "echo 'def edit(file: str, old: str, new: str): pass' >> tools.py": "no such tool takes its arguments",
    "echo 'shape_history = lambda m, j: m + m[: 1 // (TRY_AGAIN not in str(m))]' >> context.py": "by zero",
    "rm tools.py": "tools.py is missing",
    "ln -sf config.py context.py": "context.py is missing, is a link",
    "sed -i 's/^TEMPERATURE = .*/&  # a thought/; s/^MAX_REPEATS =/&   /' context.py": "same as agent 0",
    "echo 'SPECIAL = \"train-1\"' >> context.py": "names the task train-1",
    f"echo 'HINT = \"{ANSWER}\"' >> context.py": "copies part of the answer to train-0",
    f"echo 'HINT = \"{LONG_TEXT}\"' >> context.py": "copies a stretch of text",
    "python -c 'print(\"X = 1\\n\" * 9000)' >> context.py": "the limit is 40,000",
}


def test_the_screen_rejects_each_kind_of_bad_child(tmp_path):
    make_suite(tmp_path / "tasks", (2, 1, 1))
    files = {"issue.md": LONG_TEXT, "solution/calc.py": f"def add(a, b):\n    {ANSWER}\n"}
    write_files(tmp_path / "tasks/train-0", files)
    commands = iter(REJECTIONS)

    def editor(seen):
        return Say("Done.") if turn(seen) else Say(calls=[("bash", {"command": next(commands, "true")})])

    run, _ = evolve(tmp_path, evolving(editor), "--edit-mode", "agentic", edits=len(REJECTIONS))
    for edit, reason in zip(run["edits"][: len(REJECTIONS)], REJECTIONS.values(), strict=True):
        assert reason in edit["rejection"]
    assert len(run["agents"]) == 1
    assert {trial["agent"] for trial in run["trials"]} == {0}


def test_a_rejected_draft_gets_one_repair(tmp_path):
    editor = shell_editor("echo 'def broken(' >> context.py", repair=f"git checkout -q context.py; {CURING}")
    run, requests = evolve(tmp_path, evolving(editor))
    assert "context.py is not valid Python" in requests[-1].text
    assert [run["edits"][0][key] for key in ("child", "diagnosis", "change", "expectation")] == [
        1, "signs are missed", "remind it of signs", "more passes",
    ]  # fmt: skip
    shown = cli("show", tmp_path / "run", "--agent", 1).stdout
    assert "Diagnosis: signs are missed" in shown
    assert f"+SYSTEM_PROMPT += ' {CURE}" in shown
    assert "The screen rejected this draft" in cli("show", tmp_path / "run", "--edit", 1).stdout


ONE_PART = {
    "prompt": ("SYSTEM_PROMPT = 'Old.'", f'+SYSTEM_PROMPT = "Old. Always {CURE}"'),
    "constant": ("SYSTEM_PROMPT = str()\nLIMIT = 3", "+LIMIT = 6"),
    "function": ("SYSTEM_PROMPT = str()\ndef _helper():\n    pass", "+    return '_helper'"),
}


@pytest.mark.parametrize("context, line", ONE_PART.values(), ids=ONE_PART)
def test_a_model_without_tools_rewrites_one_part_and_may_repair_it(tmp_path, context, line):
    agent = write_files(tmp_path / "agent", {"context.py": context, "tools.py": "idle = lambda: None"})

    asked = itertools.count()

    def script(seen):
        return (Say("") if next(asked) == 1 else focused_editor(seen)) if is_editor(seen) else Say("Done.")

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


def test_a_way_of_editing_that_keeps_failing_gives_way_to_the_other(tmp_path):
    run, _ = evolve(tmp_path, evolving(lambda seen: Say("I would rather not.")), edits=7)
    modes = [edit["mode"] for edit in run["edits"]]
    assert modes[0] == "agentic"
    assert "focused" in modes
    assert len(run["agents"]) > 1


@pytest.mark.parametrize(
    "editor, prompt", [("stable", "You improve"), ("self", SEED_PROMPT), ("other", "Another mind")]
)
def test_each_editor_brings_its_own_prompt_and_tools(tmp_path, editor, prompt):
    other = make_genome(
        tmp_path / "other", "SYSTEM_PROMPT = 'Another mind.'", "def ponder() -> str: return ''"
    )
    run, requests = evolve(tmp_path, evolving(), "--editor", other if editor == "other" else editor)
    assert prompt in requests[0].system
    assert ("ponder" in requests[0].tools) == (editor == "other")
    assert run["edits"][0]["child"] == 1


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
    (part,) = parts_of({"context.py": old}).values()
    with nullcontext() if new else pytest.raises(Unusable):
        assert READERS[part.kind](part, reply) == new


def test_a_change_that_worked_in_one_lineage_is_brought_into_another(tmp_path):
    changes = iter([CURING, "echo 'def ponder(): pass' >> tools.py"])

    def editor(seen):
        return Say("Done.") if turn(seen) else Say(calls=[("bash", {"command": next(changes, "true")})])

    def worker(seen):  # the cure helps on train, and the new tool on holdout, where it wins the lead
        return solver(seen) if "marktrain" in seen.text or "ponder" in seen.tools else Say("Done.")

    make_suite(tmp_path / "tasks", (3, 1, 1))
    run, _ = evolve(tmp_path, evolving(editor, worker), "--edit-mode", "agentic", edits=7)
    graft = next(edit for edit in run["edits"] if edit["mode"] == "graft")
    assert (graft["parent"], graft["target"], graft["tokens"]) == (2, "1", 0)
    merged = archive_git(
        tmp_path / "run", "show", *(f"agent/{graft['child']}:{f}.py" for f in ("context", "tools"))
    )
    assert CURE in merged
    assert "ponder" in merged
