"""The checks that a child must pass before a trial is spent on it."""

import ast
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...agent.host.conversation import Conversation, Trajectory
from ...agent.host.episode import EpisodeConfig, GenomeFiles, run_agent
from ...agent.host.runtime import Runtime
from ...agent.types import is_test
from ...eval.task import ImageTask, Task
from ...utils.syntax import parse
from ..proposal import EditRequest
from ..store.notes import other_change
from .components import UNPARSABLE
from .imports import import_problem, outside_the_kit

MAX_GENOME_BYTES = 100_000
NGRAM_WORDS = 12  # a run of this many words from a task is a copy
ANSWER_CHARS = 24  # a solution's line counts as an answer from this length, without spaces
DRY_RUN_SECONDS = 30


def screen(runtime: Runtime, request: EditRequest, genome: GenomeFiles) -> tuple[str, Trajectory]:
    """Return why the genome is rejected, or an empty string, and what the check spent on the model."""
    if problem := static_problem(request.parent, genome, request.tasks, runtime.settings.scope):
        return problem, Trajectory()
    if problem := duplicate_of(genome, request.fingerprints):
        return problem, Trajectory()
    return _dry_run(runtime, genome)


def static_problem(parent: GenomeFiles, genome: GenomeFiles, tasks: Sequence[Task], scope: str) -> str:
    """Return the first reason for rejection that shows without running the genome."""
    if problem := _oversize(genome):
        return problem
    for name, text in genome.items():
        try:
            _normalised(text)
        except UNPARSABLE as error:
            return f"{name} is not valid Python: {error}"
    if scope == "notes" and (problem := other_change(parent, genome)):
        return problem
    # An older run's agent may have such imports, and its children are not to blame for those.
    if problem := import_problem(outside_the_kit(genome) - outside_the_kit(parent)):
        return problem
    return _copying(parent, genome, tasks)


def unfit_parent(runtime: Runtime, genome: GenomeFiles) -> str:
    """Return a fault that the genome's children would inherit, or an empty string."""
    return _oversize(genome) or _dry_run(runtime, genome)[0]


def _oversize(genome: GenomeFiles) -> str:
    size = sum(len(text.encode()) for text in genome.values())
    return f"it has {size:,} bytes, and the limit is {MAX_GENOME_BYTES:,}" if size > MAX_GENOME_BYTES else ""


def _dry_run(runtime: Runtime, genome: GenomeFiles) -> tuple[str, Trajectory]:
    """Call every hook once in a sandbox. Return what went wrong, if anything, and what was spent."""
    seconds = min(DRY_RUN_SECONDS, runtime.settings.trial_seconds)
    limits = runtime.settings.model_copy(update={"trial_seconds": seconds})
    conversation = Conversation(runtime.task_model, limits, runtime.callbacks)
    with runtime.sandboxes.folder() as folder, runtime.sandboxes.open(folder, limits) as sandbox:
        episode = run_agent(sandbox, conversation, EpisodeConfig(genome, "", mode="dry run"))
    usage = Trajectory(tokens=conversation.trajectory.tokens, dollars=conversation.trajectory.dollars)
    if episode.ending == "finished":
        return "", usage
    return f"it breaks the contract: {episode.detail or episode.ending}", usage


def fingerprint(genome: GenomeFiles) -> str:
    """Return a hash that comments and formatting do not change."""
    return hashlib.sha256(repr([_normalised(genome[name]) for name in sorted(genome)]).encode()).hexdigest()


def duplicate_of(genome: GenomeFiles, fingerprints: Mapping[str, int]) -> str:
    twin = fingerprints.get(fingerprint(genome))
    return "" if twin is None else f"it is the same as agent {twin}, apart from comments and formatting"


def _normalised(source: str) -> str:
    """Return the code's AST as text. Only tools keep their docstrings, since the model reads those."""
    module = parse(source)
    is_context = "SYSTEM_PROMPT" in (node.id for node in ast.walk(module) if isinstance(node, ast.Name))
    for node in ast.walk(module):
        if isinstance(node, ast.Module | ast.FunctionDef) and ast.get_docstring(node) is not None:
            is_tool = isinstance(node, ast.FunctionDef) and not is_context
            if not is_tool:
                del node.body[0]
    return ast.dump(module)


def _copying(parent: GenomeFiles, genome: GenomeFiles, tasks: Sequence[Task]) -> str:
    """Return what the child adds of a task's name, answer or text, or an empty string."""
    before, after = ("\n".join(files.values()).replace("\\n", "\n") for files in (parent, genome))
    added = {*ngrams(after)} - {*ngrams(before)}
    squeezed_before, squeezed_after = _squeezed(before), _squeezed(after)
    for task in tasks:
        if _is_named(task, after) and not _is_named(task, before):
            return f"it names the task {task.name}"
        for line in _answer_lines(task):
            if line in squeezed_after and line not in squeezed_before:
                return f"it copies part of the answer to {task.name}"
        texts = [task.issue, *(path.read_text("utf-8", "replace") for path in _own_files(task))]
        if any(not added.isdisjoint(ngrams(text)) for text in texts):
            return f"it copies a stretch of text from the task {task.name}"
    return ""


def _is_named(task: Task, text: str) -> bool:
    """Tell whether the text names the task. A one-word name counts only as a whole string literal."""
    words = [re.escape(word) for word in re.split(r"[-_]", task.name.rpartition("/")[2])]
    pattern = rf"\b{'[-_]'.join(words)}\b" if len(words) > 1 else rf"['\"]{words[0]}(\.py)?['\"]"
    return bool(re.search(pattern, text, re.IGNORECASE))


def _answer_lines(task: Task) -> Iterator[str]:
    """Yield the long lines that the task's solution adds, without spaces or quotes."""
    project = task.project
    for name, path in task.solution.items():
        if isinstance(task, ImageTask) and name not in project:
            continue  # without the file as it was, the answer cannot be told from the rest
        given = project[name].read_text("utf-8", "replace") if name in project else ""
        given_lines = {*map(_squeezed, given.splitlines())}
        for line in map(_squeezed, path.read_text("utf-8", "replace").splitlines()):
            is_import = line.startswith(("import", "from"))
            if line not in given_lines and len(line) >= ANSWER_CHARS and not is_import:
                yield line


def _own_files(task: Task) -> list[Path]:
    visible = (path for name, path in task.own.files.items() if is_test(name) or name in task.solution)
    return [*visible, *task.solution.values()][:20]


def ngrams(text: str, length: int = NGRAM_WORDS) -> Iterator[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return zip(*(words[offset:] for offset in range(length)), strict=False)


def _squeezed(text: str) -> str:
    return re.sub(r"[\s\\'\"]", "", text)
