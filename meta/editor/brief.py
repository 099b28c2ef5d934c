"""What the agentic editor is told: its first message, and the files beside the genome."""

from ...agent.bootstrap import PACKAGE
from ...agent.host.conversation import Conversation
from ...agent.host.runtime import Runtime
from ...eval.environment import environment_for
from ...eval.trial import project_notes
from ..proposal import EditRequest, with_hint
from .evidence import clip, examples, room_in
from .screen import MAX_GENOME_BYTES
from .tries import MAX_TRIALS

CONTRACT = "docs/genome.md"
TECHNIQUES = PACKAGE / "meta/editor/techniques"
MAX_LISTED = 8  # earlier edits
BRIEF = """Improve the coding agent in this folder, so that it {aim}.

# Its results

{results}

# How it is judged

On tasks that you cannot see, and of other kinds too: bugs, and code to be written from a description. \
Hidden tests decide, so passing the visible ones is not enough. Undoing the way that these tasks were made, \
as by searching small mutations, is no gain.

Its model is {model}, with a window of {window:,} tokens and {tools}. A trial may use {limits.max_steps} \
model calls, {limits.max_tokens:,} tokens and {limits.trial_seconds:g} s apart from waiting for the model, \
and `review` may send the model back {limits.max_rounds} times. A reply is cut off at {reply:,} tokens.
{earlier}
# Your work

{work}

You have {own.max_steps} model calls and {own.max_tokens:,} tokens.

- {contract} describes the hooks and the kit, and agent/loop.py and agent/kit.py are their source. \
It is longer than one tool result, so read it in parts.
- techniques/ has tested examples of published techniques.
- evidence/index.tsv lists the run's train transcripts, which are in a folder for each agent.
- evidence/earlier-edits.md has the earlier edits with their diffs.
- The tasks' own files are not here, but `try_agent` runs your version on train tasks, such as {task}, \
beside the parent. You have {trials} such trials, and `read_try` shows their transcripts.

{code}Change the files by calling tools. Once one has changed, and not before, end with three lines:
Diagnosis: the shared cause that you found
Change: what you changed
Expectation: what should now happen"""
ANY_CHANGE = f"""Make one coherent change, of any size. Only context.py (its prompt and hooks) and tools.py \
(its tools) can be changed; any other change is undone. Together they must stay under {MAX_GENOME_BYTES:,} \
bytes."""
ONLY_NOTES = '''Change only the agent's notes on the project, which its model is shown on every task. They \
are Markdown in a plain string, NOTES = """...""", at the top level of context.py. Add it if it is missing. \
A change to any other code is rejected.'''
GOOD_NOTES = """Good notes are a few short facts about this project that the transcripts show the agent \
lacked or took many steps to find: where things are, how to run the tests, conventions, helpers to reuse, \
and traps. Each must be borne out by a transcript and hold for other tasks. Other coding agents will read \
them, so do not mention this agent's tools. Give no general advice, no task's name and no task's answer."""
AIMS = {
    "pass": "solves more tasks",
    "cost": "solves as many tasks on fewer tokens",
    "utility": "solves more tasks, on fewer tokens and in less time",
}


def brief(request: EditRequest, runtime: Runtime, conversation: Conversation) -> str:
    """Return the editor's task. It quotes failures and the genome, which a weak editor would not look up."""
    evidence, settings, worker = request.evidence, runtime.settings, runtime.task_model.model
    code = "".join(f"{name}:\n````python\n{text}````\n\n" for name, text in request.parent.items())
    summaries = [edit.split("\n")[:2] for edit in evidence.earlier_edits[:MAX_LISTED]]
    earlier = "".join(f"- {title}\n  {clip(diagnosis, 400)}\n" for title, diagnosis in summaries)
    work = ANY_CHANGE
    if settings.scope == "notes":
        work = f"{ONLY_NOTES}\n\n{notes_advice(request, runtime, room_in(conversation.window))}"
    text = BRIEF.format(
        aim=AIMS[request.objective],
        results="\n\n".join([evidence.overview, *examples(evidence, room_in(conversation.window) // 2)]),
        model=worker.name,
        window=worker.window,
        tools="native tool calls" if worker.native_tools else "no native tool calls",
        limits=settings,
        reply=Conversation(runtime.task_model, settings, conversation.callbacks).reply_tokens,
        earlier=earlier and f"\n# Earlier edits, newest first\n\n{earlier}",
        work=work,
        own=conversation.limits,
        contract=CONTRACT,
        task=request.tasks[0].name,
        trials=MAX_TRIALS,
        code=code if len(code) <= conversation.window else "",  # characters, so about a quarter of it
    )
    return with_hint(text, settings.hint)


def notes_advice(request: EditRequest, runtime: Runtime, room: int) -> str:
    """Say what good notes are, and in about `room` characters what the project's own files already say."""
    environment = environment_for(runtime.sandboxes, runtime.settings, request.tasks[0])
    given = "\n\n".join(project_notes(environment, room))
    return GOOD_NOTES + (given and f"\n\nThe agent is told this already, so do not repeat it. {given}")


def reading(request: EditRequest) -> dict[str, str]:
    """Return the evidence, the contract's page and the techniques, by their names in the checkout."""
    evidence = request.evidence
    pages = {**evidence.transcripts, "earlier-edits.md": "\n\n".join(evidence.earlier_edits)}
    files = {f"evidence/{name}": text for name, text in pages.items()}
    files |= {f"techniques/{path.name}": path.read_text("utf-8") for path in TECHNIQUES.glob("[!_]*.py")}
    return files | {CONTRACT: (PACKAGE / CONTRACT).read_text("utf-8")}
