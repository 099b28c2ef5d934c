"""The contract's reach, through the supplied techniques and a few genomes of its own."""

import itertools
from types import SimpleNamespace

import pytest
from scripted import Say, Scripted
from support import ROOT, cli, turn, write_files

from cladewright.agent.host.callbacks import AgentCallbacks
from cladewright.agent.host.conversation import Conversation
from cladewright.agent.host.episode import EpisodeConfig, run_agent
from cladewright.agent.host.model_client import CostLimiter
from cladewright.agent.host.runtime import open_model_clients
from cladewright.agent.sandbox.manager import SandboxManager
from cladewright.agent.types import Check
from cladewright.config import Settings
from cladewright.meta.editor.components import components_of, components_used
from cladewright.meta.editor.menu import TECHNIQUES, owner_of

SEED = {name: (ROOT / name).read_text() for name in ("context.py", "tools.py")}
ISSUE = "`add` in calc.py has a bug.\n\n>>> add(10, 7)\n17"
# Of these three tests, `a * b` passes one and `4` passes two.
PROJECT = {
    "calc.py": "def add(a, b):\n    return a * b\n",
    "test_calc.py": "from calc import add\n"
    + "".join(f"def test_{a}(): assert add({a}, {b}) == {a + b}\n" for a, b in [(2, 2), (1, 3), (4, 5)]),
}


def genome_with(*names, context=""):
    genome = SEED | {"context.py": f"{SEED['context.py']}\n{context}"}
    for name in names:
        genome = TECHNIQUES[name].applied_to(genome)
    return genome


def answers(*bodies):
    """A model that sends each body in turn, and then the last one again."""
    left = itertools.chain(bodies, itertools.repeat(bodies[-1]))
    return lambda seen: Say(f"```python\ndef add(a, b):\n    return {next(left)}\n```")


def write(body):
    return Say(calls=[("write", {"path": "calc.py", "content": f"def add(a, b):\n    return {body}\n"})])


@pytest.fixture(scope="module")
def work(cheapest_sandbox):
    """Run a genome on the project, and return what happened."""

    def run(genome, script, native_tools=False, mode="trial", **limits):
        with Scripted(script, native_tools=native_tools) as server, sandboxes.folder() as folder:
            _, model, _, url, *_ = server.flags("ollama")
            settings = Settings(model=model, base_url=url, **limits)
            conversation = Conversation(
                open_model_clients(settings, CostLimiter(1))[0], settings, AgentCallbacks()
            )
            write_files(folder, PROJECT)
            with sandboxes.open(folder, settings) as sandbox:
                config = EpisodeConfig(genome, ISSUE, Check(tests=["test_calc.py"]), mode)
                episode = run_agent(sandbox, conversation, config)
            return SimpleNamespace(
                ending=episode.ending,
                detail=episode.detail,
                body=(folder / "calc.py").read_text().split("return ")[-1].strip(),
                files={path.name for path in folder.iterdir()},
                seen=server.seen,
                entries=conversation.trajectory.transcript,
                notes=[e["content"] for e in conversation.trajectory.transcript if e["role"] == "note"],
            )

    with SandboxManager(cheapest_sandbox) as sandboxes:
        yield run


def test_the_evolved_example_still_runs(work):
    genome = {name: (ROOT / "examples/drafts" / name).read_text() for name in SEED}
    done = work(genome, answers("a - b", "a + b if a < 10 else 0", "a + b"))
    assert (done.ending, done.body, len(done.seen)) == ("finished", "a + b", 3)


def temperatures(done):
    return [seen.body["options"]["temperature"] for seen in done.seen]


def test_resampling_starts_afresh_and_warmer_until_the_tests_pass(work):
    done = work(genome_with("resample"), answers("0", "1", "a + b"), max_rounds=0)
    assert (done.ending, done.body, temperatures(done)) == ("finished", "a + b", [0.3, 0.8, 0.8])
    assert done.seen[0].messages == done.seen[1].messages == done.seen[2].messages
    assert "Attempt 3, in a fresh conversation at temperature 0.8." in done.notes
    assert [entry["role"] for entry in done.entries[:4]] == ["system", "user", "note", "assistant"]
    assert "Restored from a checkpoint: calc.py" in done.notes


def test_rewriting_shows_no_old_code_and_ends_with_the_best_version(work):
    done = work(genome_with("rewrite"), answers("0", "4", "1"), max_rounds=0, max_steps=4)
    assert (done.ending, done.body, len(done.seen)) == ("finished", "4", 4)
    assert "return" not in done.seen[1].text and "add(10, 7)" in done.seen[1].text
    assert (temperatures(done)[1], done.seen[1].body["options"]["num_predict"]) == (0.7, 600)


def test_the_search_drafts_first_and_repairs_its_best_draft_when_few_steps_are_left(work):
    done = work(genome_with("budget_search"), answers("4", "0", "1", "a + b"), max_rounds=0, max_steps=4)
    assert done.body == "a + b"
    assert ["return 4" in seen.text for seen in done.seen] == [False, False, False, True]


@pytest.mark.parametrize("others, rounds", [((), 1), (("resample",), 0)])
def test_a_failing_example_leads_to_another_try(work, others, rounds):
    done = work(
        genome_with(*others, "check_examples"), answers("a + b + (a > 9)", "a + b"), max_rounds=rounds
    )
    assert (done.body, len(done.seen)) == ("a + b", 2)
    assert ("add(10, 7) should be 17, but is 18" in done.seen[1].text) == bool(rounds)


def test_the_best_attempt_survives_when_the_steps_run_out_in_a_later_one(work):
    litter = Say(calls=[("bash", {"command": "echo 'add = max' > calc.py; touch litter; rm test_calc.py"})])

    def script(seen):
        return litter if "earlier attempt" in seen.text else Say("Done.") if turn(seen) else write("4")

    done = work(genome_with("best_attempt"), script, native_tools=True, max_rounds=0, max_steps=3)
    assert (done.ending, done.body, done.files) == ("out of budget", "4", set(PROJECT))


def test_the_best_work_survives_when_the_time_runs_out(work):
    context = """def run_job(job):
    kit.keep_best()
    kit.run("echo 'return spoilt' > calc.py; sleep 100", 100)"""
    context = (
        f"import cladewright.agent.attempts as a\na.WIND_UP_SECONDS = kit.budget().seconds - 2\n{context}"
    )
    done = work(genome_with(context=context), answers("0"))
    assert (done.ending, done.body) == ("hung", "a * b")


def test_edits_that_made_things_worse_are_undone(work):
    replies = iter([write("0"), Say("Done."), Say(calls=[("read", {"path": "calc.py"})]), Say("Done.")])
    done = work(genome_with("revert"), lambda seen: next(replies), native_tools=True, max_rounds=1)
    assert "they were undone" in done.seen[2].text
    assert "a * b" in done.seen[3].messages[-1]["content"]


def test_a_subagent_has_its_own_tools_steps_and_conversation(work):
    def script(seen):
        if "Change nothing" not in seen.system:
            return Say("Done.") if turn(seen) else Say(calls=[("explore", {"question": "Where is add?"})])
        return (
            Say("In calc.py.") if "no more tools" in seen.text else Say(calls=[("read", {"path": "calc.py"})])
        )

    done = work(genome_with("subagent"), script, native_tools=True, max_rounds=0)
    assert len(done.seen) == 2 + 6
    assert len(done.seen[1].tools) == 2 and ISSUE not in done.seen[1].text
    assert [message["content"] for message in done.seen[-1].messages[2:]] == ["In calc.py."]


def test_old_output_is_masked_and_the_job_ends_once_the_tests_pass(work):
    def script(seen):
        return (
            write("a + b")
            if turn(seen) == 8
            else Say(calls=[("bash", {"command": f"seq {200 + turn(seen)}"})])
        )

    done = work(genome_with("mask_output", "stop_on_pass"), script, native_tools=True)
    assert (done.ending, done.body, len(done.seen)) == ("finished", "a + b", 9)
    assert done.seen[-1].text.count("old output left out") == 4


def test_a_genome_can_finish_without_the_model(work):
    context = """def run_job(job):
    kit.write_text("calc.py", "import time; time.sleep(100)")
    kit.note(f"{kit.budget()[:2]} {kit.run_tests(timeout=0.1).code}")"""
    done = work(genome_with(context=context), answers("0"), max_steps=5, max_tokens=900)
    assert (done.ending, done.seen) == ("finished", [])
    assert done.notes == ["Ran the visible tests: they did not end.", "(5, 900) None"]


def test_all_techniques_compose_and_their_dry_run_calls_no_model(work):
    genome = genome_with(*TECHNIQUES)
    assert all(each.is_in(genome) and not each.is_in(SEED) for each in TECHNIQUES.values())
    done = work(genome, answers("0"), mode="dry run")
    assert (done.ending, done.detail, done.seen) == ("finished", "", [])


@pytest.mark.parametrize(
    "context, reason",
    [
        ("@kit.wrap('reveiw')\ndef _mine(inner): pass", "names no hook"),
        (
            "@kit.wrap('review')\ndef _mine(messages, job): pass",
            "_mine must be a function of (inner, messages",
        ),
        ("def run_job(job): kit.attempt(job); job.lost", "no attribute 'lost'"),
    ],
)
def test_the_dry_run_explains_a_faulty_wrapper(work, context, reason):
    assert reason in work(genome_with(context=context), answers("0"), mode="dry run").detail


def test_a_technique_can_be_tuned_and_constants_that_were_not_read_cannot(work):
    genome = genome_with("resample")
    done = work(genome, answers("0", "a + b"), max_rounds=0)
    used = {
        part.name for part in components_used(components_of(genome), done.entries, Settings(), local=True)
    }
    assert used >= {"RESAMPLES", "RESAMPLE_TEMPERATURE", "FAILURE_CHARS", "ASK_FOR_FIX", "_failure"}
    assert used.isdisjoint({"FUNCTION_LINES", "EXCERPT_CHARS", "MAX_REPEATS", "_source"})
    assert (owner_of("RESAMPLES"), owner_of("FAILURE_CHARS")) == ("resample", "")


def test_in_the_users_folder_only_the_agents_own_edits_are_taken_back(tmp_path):
    folder = write_files(tmp_path / "project", PROJECT | {"notes.txt": "old", ".env": "KEY=1"})
    (folder / "calc.py").write_bytes(original := PROJECT["calc.py"].replace("\n", "\r\n").encode())
    first = [
        ("write", {"path": name, "content": "the agent's"}) for name in ("calc.py", "new.py", "both.txt")
    ]

    def script(seen):
        if "earlier attempt" in seen.text:
            return Say("Done.") if turn(seen) else write("a + b")
        if turn(seen):  # the user works while the model thinks
            write_files(folder, dict.fromkeys(["notes.txt", "both.txt", "mine.py"], "the user's"))
        return Say("Done.") if turn(seen) else Say(calls=first)

    agent = write_files(tmp_path / "agent", genome_with("best_attempt"))
    with Scripted(script) as server:
        flags = "--agent", agent, "--check", "grep -q + calc.py", "--max-rounds", 0
        done = cli("solve", "Fix add.", *server.flags("ollama"), *flags, cwd=folder)
    assert "changed by someone else: both.txt" in " ".join((done.stdout + done.stderr).split())
    assert {(folder / name).read_text() for name in ("notes.txt", "both.txt", "mine.py")} == {"the user's"}
    assert not (folder / "new.py").exists() and (folder / ".env").read_text() == "KEY=1"
    assert (folder / "calc.py").read_bytes() == original.replace(b"*", b"+")
    cli("undo", cwd=folder)
    assert (folder / "calc.py").read_bytes() == original
