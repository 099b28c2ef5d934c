"""Edits: what the editor sees, what it cannot change, the choice of a way to edit, and the screen."""

import re
from types import SimpleNamespace

import pytest
from editing import evolve
from scripted import Say
from support import (
    CURE,
    CURING,
    archive_git,
    cli,
    evolving,
    make_genome,
    make_suite,
    shell_editor,
    solver,
    turn,
    write_files,
)

from cladewright.meta.editor.evidence import with_transcripts
from cladewright.meta.proposal import Evidence
from cladewright.meta.store.ledger import TrialRow

SEED_PROMPT = "careful programmer"


@pytest.mark.default_setup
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


def test_the_checkout_has_what_the_prompt_names_and_none_of_the_host(tmp_path):
    _, requests = evolve(tmp_path, evolving(shell_editor(f"git ls-files; {CURING}")))
    files = requests[-1].messages[-1]["content"].split()
    named = re.findall(r"agent/\S+\.py", requests[0].text)
    assert named
    assert {*named, "eval/grading.py", "docs/genome.md", "evidence/index.tsv", "techniques/subagent.py"} <= {
        *files
    }
    left_out = ("agent/host/", "agent/interactive/", "agent/models/", "agent/sandbox/", "eval/generate/")
    assert not [name for name in files if name.startswith(left_out)]


@pytest.mark.default_setup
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
    changes = iter(
        [CURING, "echo 'SYSTEM_PROMPT = \"Terse.\"' >> context.py", "tail -n 99 evidence/*.md evidence/*/*"]
    )

    def editor(seen):
        return (
            Say("Diagnosis: too sure\nChange: step")
            if turn(seen) % 2
            else Say(calls=[("bash", {"command": next(changes, "true")})])
        )

    def worker(seen):  # the first child is better on train, and no better on holdout
        return solver(seen) if "marktrain" in seen.text else Say("Done.")

    _, requests = evolve(tmp_path, evolving(editor, worker), "--edit-mode", "agentic", edits=3)
    last = requests[-1].text
    assert "never edited: 1 (train-1)" in requests[0].text
    assert "Agent 0 on train-1: fail (never edited)" in last
    assert "Agent 1 on train-1: pass" in last
    assert "agent 1, passed more on 1 and less on 0 of 2 shared train tasks" in last
    assert "Diagnosis: too sure" in requests[2].text
    assert '+SYSTEM_PROMPT = "Terse."' in last


def test_a_failure_that_the_parent_has_mended_is_not_shown_as_its_own(tmp_path):
    make_suite(tmp_path / "tasks", (2, 2, 1))
    _, requests = evolve(tmp_path, evolving(), "--edit-mode", "agentic", edits=2)
    assert "This agent, number 1, passed 2 of 2" in requests[2].text
    assert "this agent has it" in requests[2].text
    assert "never edited" not in requests[2].text


def test_parallel_calls_are_shown_in_order(tmp_path):
    calls = [("bash", {"command": f"echo step-{number}"}) for number in (1, 2, 3)]
    script = evolving(worker=lambda seen: Say("Done.") if turn(seen) else Say("step-0", calls))
    _, requests = evolve(tmp_path, script)
    assert re.findall(r"step-(\d)", requests[0].text)[:7] == list("0123123")


def test_the_agentic_editor_is_shown_the_genome_and_a_failure_and_is_not_taken_at_its_word(tmp_path):
    run, (first, repair) = evolve(tmp_path, evolving(lambda seen: Say("Change: mended it all")))
    for shown in (
        "def first_message(",
        "def bash(",
        "Agent 0 on train-1: fail",
        "30 model calls",
        "such as train-",
    ):
        assert shown in first.text
    assert "only a tool call changes a file" in repair.messages[-1]["content"]
    assert run["edits"][0]["change"] == "Change nothing"


def test_the_agentic_editor_can_try_its_change_beside_the_parent(tmp_path):
    calls = [
        ("bash", {"command": CURING}),
        ("try_agent", {"task": "train-1, train-0"}),
        ("try_agent", {"task": ["train-1", "holdout-0"]}),
        ("read_try", {"number": 1}),
        ("read_try", {"number": 3}),
    ]
    run, requests = evolve(tmp_path, evolving(lambda seen: Say("Done.") if turn(seen) else Say(calls=calls)))
    tried, refused, transcript, missing = (message["content"] for message in requests[-1].messages[-4:])
    assert re.match(r"Your version passed 2 of 2, on [\d,]+ tokens in \d+ s. The parent passed 1 of 2", tried)
    for part in (
        "Trials left: 18",
        "Parent: fail (never edited), 1 calls",
        "+    return a + b",
        "Both changed",
    ):
        assert part in tried
    assert refused == "It passes the checks. Tasks to try: train-0, train-1"
    assert transcript.startswith("Your version on train-1: pass")
    assert "marktrain1" in transcript
    assert missing.startswith("Error")
    assert run["edits"][0]["mode"] == "agentic"


def test_a_run_for_cost_shows_savings_and_its_tries_are_replayed(tmp_path):
    changes = iter(["echo 'def first_message(job): return job.text' >> context.py"])
    asked = []

    def editor(seen):
        calls = [("bash", {"command": next(changes, "echo 'X = 1' >> tools.py")}), ("try_agent", {})]
        asked.append(len(worked))
        return Say("Done.") if turn(seen) else Say(calls=calls)

    def worker(seen):
        worked.append(seen)
        return solver(seen)

    worked = []
    flags = ["--objective", "cost", "--edit-mode", "agentic"]
    run, requests = evolve(tmp_path, evolving(editor, worker), *flags, edits=2)
    assert re.search(r"first message \d+%, tool output \d+%, replies \d+%, retries 0%", requests[0].text)
    assert asked[0] < asked[1]
    assert asked[2] == asked[3]  # the second change alters no request
    assert run["edits"][1]["replayed_tokens"] > 0
    assert re.search(r"less on 0 of 2 shared train tasks, on 0\.\d+ times the tokens", requests[2].text)


def test_a_hint_reaches_a_focused_editor_and_a_resumed_run(tmp_path):
    hint = "Say {this}: always mind the sign of every number."
    _, requests = evolve(tmp_path, evolving(), "--hint", hint, "--edit-mode", "focused")
    assert all(hint in seen.system for seen in requests)
    run, requests = evolve(tmp_path, evolving(), "--resume", "--hint", "007", edits=2)
    assert requests[0].system.endswith("\n007")
    assert run["settings"]["hint"] == "007"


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
    "echo 'import cladewright.agent.rpc' >> tools.py": "it imports cladewright.agent.rpc",
    "rm tools.py": "tools.py is missing",
    "ln -sf config.py context.py": "context.py is missing, is a link",
    "sed -i 's/^TEMPERATURE = .*/&  # a thought/; s/^MAX_REPEATS =/&   /' context.py": "same as agent 0",
    "echo 'SPECIAL = \"train-1\"' >> context.py": "names the task train-1",
    f"echo 'HINT = \"{ANSWER}\"' >> context.py": "copies part of the answer to train-0",
    f"echo 'HINT = \"{LONG_TEXT}\"' >> context.py": "copies a stretch of text",
    "python -c 'print(\"X = 1\\n\" * 17000)' >> context.py": "the limit is 100,000",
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


def test_a_child_may_keep_the_imports_of_a_stored_agent(tmp_path):
    older = make_genome(tmp_path / "older", tools="from cladewright.agent import link")
    cli("use", older, "--model", "ollama/scripted")
    run, _ = evolve(tmp_path, evolving())
    assert run["edits"][0]["child"] == 1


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


def test_the_transcripts_of_a_large_run_share_a_fixed_size():
    run = SimpleNamespace(transcript=lambda kind, number: ([{"role": "user", "content": "x" * 9000}] * 3, ""))
    rest = ("task", "train", "search", 0, 0, "fail", 0, "looped", "", 1, 1, 0, 0)
    train = [TrialRow(number, number % 50, *rest) for number in range(2000)]
    pages = with_transcripts(Evidence("", [], [], {}, {}), run, 7, train).transcripts
    assert len(pages.pop("index.tsv").splitlines()) == len(pages) + 1 == 2001
    assert sum(map(len, pages.values())) < 8_050_000
    assert pages["agent-7/fail-7.md"].startswith("Agent 7 on task: fail (looped)")
    assert len(pages["agent-7/fail-7.md"]) > len(pages["agent-8/fail-8.md"])
