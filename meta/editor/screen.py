"""What a child must get past before a trial is spent on it."""

import ast
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...agent.host.conversation import Conversation, Trajectory
from ...agent.host.episode import DryRunMode, EpisodeConfig, GenomeFiles, run_agent
from ...agent.host.runtime import Runtime
from ...agent.types import is_test
from ...eval.task import ImageTask, Task
from ...utils.syntax import parse
from ..proposal import EditRequest
from .components import UNPARSABLE
from .imports import import_problem, outside_the_kit

MAX_GENOME_BYTES = 40_000
NGRAM_WORDS = 12  # a run of this many words from a task is a copy
ANSWER_CHARS = 24  # a line of a solution is telling if it has this many, spaces apart
DRY_RUN_SECONDS = 30


def screen(runtime: Runtime, request: EditRequest, genome: GenomeFiles, record: Trajectory) -> str:
    """Why the genome is rejected, or nothing."""
    if problem := _oversize(genome):
        return problem
    for name, text in genome.items():
        try:
            _shape(text)
        except UNPARSABLE as error:
            return f"{name} is not valid Python: {error}"
    # An older run's agent may have such imports, and its children are not to blame for those.
    if problem := import_problem(outside_the_kit(genome) - outside_the_kit(request.parent)):
        return problem
    if problem := duplicate_of(genome, request.fingerprints) or _copying(
        request.parent, genome, request.tasks
    ):
        return problem
    return _dry_run_error(runtime, genome, record)


def unfit_parent(runtime: Runtime, genome: GenomeFiles) -> str:
    """A fault that its children would inherit."""
    return _oversize(genome) or _dry_run_error(runtime, genome, Trajectory())


def _oversize(genome: GenomeFiles) -> str:
    size = sum(len(text.encode()) for text in genome.values())
    return f"it has {size:,} bytes, and the limit is {MAX_GENOME_BYTES:,}" if size > MAX_GENOME_BYTES else ""


def _dry_run_error(runtime: Runtime, genome: GenomeFiles, record: Trajectory) -> str:
    """Load the genome in a box, and walk it through its hooks. Returns what went wrong, or nothing."""
    seconds = min(DRY_RUN_SECONDS, runtime.settings.trial_seconds)
    limits = runtime.settings.model_copy(update={"trial_seconds": seconds})
    conversation = Conversation(runtime.task_model, limits, runtime.callbacks)
    with runtime.sandboxes.folder() as folder, runtime.sandboxes.open(folder, limits) as sandbox:
        episode = run_agent(sandbox, conversation, EpisodeConfig(genome, "", mode=DryRunMode()))
    record.absorb(Trajectory(tokens=conversation.trajectory.tokens, dollars=conversation.trajectory.dollars))
    return (
        "" if episode.ending == "finished" else f"it breaks the contract: {episode.detail or episode.ending}"
    )


def fingerprint(genome: GenomeFiles) -> str:
    return hashlib.sha256(repr([_shape(genome[name]) for name in sorted(genome)]).encode()).hexdigest()


def duplicate_of(genome: GenomeFiles, fingerprints: Mapping[str, int]) -> str:
    twin = fingerprints.get(fingerprint(genome))
    return "" if twin is None else f"it is the same as agent {twin}, apart from comments and formatting"


def _shape(source: str) -> str:
    """The code without its comments and layout. A tool's docstring stays, since the model reads it."""
    module = parse(source)
    is_context = "SYSTEM_PROMPT" in (node.id for node in ast.walk(module) if isinstance(node, ast.Name))
    for node in ast.walk(module):
        is_comment = isinstance(node, ast.Module) or (is_context and isinstance(node, ast.FunctionDef))
        if (
            is_comment
            and isinstance(node, ast.Module | ast.FunctionDef)
            and ast.get_docstring(node) is not None
        ):
            del node.body[0]
    return ast.dump(module)


def _copying(parent: GenomeFiles, genome: GenomeFiles, tasks: Sequence[Task]) -> str:
    before, after = ("\n".join(files.values()).replace("\\n", "\n") for files in (parent, genome))
    fresh = {*ngrams(after)} - {*ngrams(before)}
    tight_before, tight_after = _tight(before), _tight(after)
    for task in tasks:
        if _names(task, after) and not _names(task, before):
            return f"it names the task {task.name}"
        for line in _answer_lines(task):
            if line in tight_after and line not in tight_before:
                return f"it copies part of the answer to {task.name}"
        texts = [task.issue, *(path.read_text("utf-8", "replace") for path in _own_files(task))]
        if any(not fresh.isdisjoint(ngrams(text)) for text in texts):
            return f"it copies a stretch of text from the task {task.name}"
    return ""


def _names(task: Task, text: str) -> bool:
    """A name of one word or number counts only as a whole string, since prose and code use those anyway."""
    words = [re.escape(word) for word in re.split(r"[-_]", task.name.rpartition("/")[2])]
    pattern = rf"\b{'[-_]'.join(words)}\b" if len(words) > 1 else rf"['\"]{words[0]}(\.py)?['\"]"
    return bool(re.search(pattern, text, re.IGNORECASE))


def _answer_lines(task: Task) -> Iterator[str]:
    project = task.project
    for name, path in task.solution.items():
        if isinstance(task, ImageTask) and name not in project:
            continue  # without the file as it was, the answer cannot be told from the rest
        given = project[name].read_text("utf-8", "replace") if name in project else ""
        lines = {*map(_tight, path.read_text("utf-8", "replace").splitlines())} - {
            *map(_tight, given.splitlines())
        }
        yield from (
            line for line in lines if len(line) >= ANSWER_CHARS and not line.startswith(("import", "from"))
        )


def _own_files(task: Task) -> list[Path]:
    visible = (path for name, path in task.own.files.items() if is_test(name) or name in task.solution)
    return [*visible, *task.solution.values()][:20]


def ngrams(text: str, length: int = NGRAM_WORDS) -> Iterator[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return zip(*(words[offset:] for offset in range(length)), strict=False)


def _tight(text: str) -> str:
    return re.sub(r"[\s\\'\"]", "", text)
