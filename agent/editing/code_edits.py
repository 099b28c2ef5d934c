"""Turning the code blocks of a reply into changes to the project's files.

Each block is applied whole, ignored as a quotation or an example, or rejected with a reason for the model.
"""

import ast
import re
from difflib import SequenceMatcher
from itertools import takewhile
from pathlib import Path

from ..types import Job, Message, is_test
from . import intent, merge
from .code_blocks import Block, bare_definitions, code_blocks
from .examples import is_example_block, is_sample_data, usage_examples
from .placement import NAME_THE_FILE, FileEdit, Place, Project, Unusable, namesakes, unbound
from .splice import likeness
from .statements import (
    MAIN_GUARD,
    Function,
    Import,
    Statement,
    span,
    statements,
    syntax_error,
)
from .steps import is_step, merge_step

_DEFINITION = re.compile(r"(?m)^[ \t]*(?:(?:async )?def \w+\(|class \w+.*:)|^[A-Z][A-Z_\d]+ =")
_OMISSION = re.compile(
    r"(?im)^\s*(?:\.\.\.\s*(?:#.*)?$|#\W*(?:\.\.\.|existing code|same as before"
    r"|(?:the )?rest of (?:the |your )?(?:code|function|method|implementation)))"
)


def code_edits(messages: list[Message], job: Job) -> tuple[list[FileEdit], list[str]]:
    """Return the edits that the last message's code blocks ask for, and why any block was rejected."""
    reply = messages[-1]["content"]
    blocks = code_blocks(reply) or _unfenced(reply)
    if messages[-1].get("cut_off") and (job.native_tools or not code_blocks(reply)):
        return [], []  # the code may be part of a thought, or lack its end with no fence to show it
    if not blocks or (intent.is_question(intent.own_words(job.text)) and not job.check):
        return [], []
    project = Project(messages[job.start :], job, blocks)
    problems = []
    for block in blocks:
        kept = dict(project.after)
        try:
            _apply(project, block)
        except (Unusable, OSError) as reason:
            project.after = kept
            problems.append(str(reason))
    _remove_as_asked(project)
    used_tools = any(message.get("calls") for message in messages[job.start :])
    if not (problems or used_tools) and (shortfall := _shortfall(project)):
        return [], [shortfall]
    return project.edits(), problems


def _unfenced(reply: str) -> list[Block]:
    if _DEFINITION.search(reply) and statements(reply):
        return [Block(reply.replace("\r\n", "\n"))]
    return bare_definitions(reply)


def _shortfall(project: Project) -> str:
    """Return why the reply as a whole plainly does not do the job, or nothing."""
    wanted = intent.names_to_add(project.request)
    if wanted and not any(intent.mentions(text, wanted[0]) for text in project.after.values()):
        return f"The job asks for a function called `{wanted[0]}`."
    if not project.edits() and not project.job.check and intent.asks_for_change(project.request):
        return (
            "It changes nothing: commands and examples are not run. Send new or changed functions, classes, "
            f"constants or imports, or a whole file. {NAME_THE_FILE}"
        )
    return ""


def _apply(project: Project, block: Block) -> None:
    """Apply one block to the project, or ignore it. Raises Unusable with the reason for the model."""
    if block.language in ("diff", "patch"):
        raise Unusable("A diff cannot be applied. Send the whole function in a python block.")
    path = project.file_of(block)
    may_change_tests = project.adds_tests or (path in project.named and not project.is_repair)
    if is_test(path) and not may_change_tests:
        return
    if path and not project.open(path).strip():
        _create(project, block, path)
    elif path and not path.endswith(".py"):
        differs = path in project.before and block.code.strip() not in project.before[path]
        if differs and intent.asks_for_change(project.request):
            raise Unusable(f"{path} exists and is not Python, so only the `edit` tool can change it.")
    elif is_example_block(project, block):
        return
    elif block.may_be_python and (block.statements or _DEFINITION.search(block.code)):
        _apply_python(project, block, path)
    for edit in project.edits():
        if edit.path.endswith(".py") and (error := syntax_error(edit.new)):
            raise Unusable(f"{edit.path} would not be valid Python: {error}")


def _remove_as_asked(project: Project) -> None:
    """Remove each definition that the job says to remove or rename, once nothing has or uses it."""
    for name in intent.names_to_remove(project.request):
        places = [place for place in project.places() if place[1].name == name]
        if len(places) == 1 and project.offered and not any(new.name == name for new in project.offered):
            path, old = places[0]
            after = {**project.after, path: merge.remove(old)}
            is_used = any(re.search(rf"\b{name}\b", text) for text in after.values())
            if not is_used and not syntax_error(after[path]):
                project.after = after


def _create(project: Project, block: Block, path: str) -> None:
    if not block.closed:
        raise Unusable("It has no closing fence, so it may be cut off.")
    if not block.code.strip() and "__init__" not in path and not intent.mentions(project.request, "empty"):
        raise Unusable("It is empty.")
    project.after[path] = block.code


def _apply_python(project: Project, block: Block, path: str) -> None:
    found = block.statements
    if not found:
        raise Unusable(f"It is not valid Python: {syntax_error(block.code)}")
    if not block.closed and not found[-1].is_loose:
        raise Unusable("It has no closing fence, so it may be cut off.")
    if not block.closed and project.is_cut_off:
        found = found[:-1]  # the last step may be half written
    rewritten = _rewritten_file(project, block, path)
    if rewritten and syntax_error(project.after[rewritten]):
        project.after[rewritten] = block.code
        return
    unchanged = dict(project.after)
    examples = usage_examples(project)
    for new in found:
        if new.name and not is_sample_data(new, found, examples, project.request):
            _merge_definition(project, new, found, path)
    is_only_change = project.after == unchanged
    for new in found:
        if isinstance(new.node, Import) and not new.owner:
            _merge_import(project, new, found, path, is_only_change)
    # Beside a real change, the block may hold the model's own example, so its steps are taken one by one.
    if rewritten and (not project.edits() or intent.mentions_steps(project.request)):
        project.after[rewritten] = block.code
        return
    for new in found:
        if new not in examples and is_step(project, new, block):
            merge_step(project, new, block, path, is_whole_file=bool(rewritten))


def _rewritten_file(project: Project, block: Block, path: str) -> str:
    """Return the file that a block gives in full, if it is one whose statements cannot be merged."""
    homes = project.homes(block.statements)
    for name in [path] if path else project.after:
        is_meant = name in homes or name in project.named or len(project.after) == 1
        source = project.after[name]
        if block.closed and _is_new_version(block.code, source) and (is_meant or syntax_error(source)):
            return name
    return ""


def _merge_definition(project: Project, new: Statement, block: list[Statement], path: str) -> None:
    """Put a named statement in place of its old version, or add it if the job needs it."""
    originals = _versions(project, new, path, project.before)
    if any(old.is_same(new) for _, old in originals):
        return  # a quotation
    if places := _versions(project, new, path, project.after):
        path, old = max(places, key=lambda place: likeness(place[1], new))
        if _may_replace(project, old, new):
            project.after[path] = merge.replace(old, new, project.offered)
    elif _is_wanted(project, new, path):
        path, owner = project.class_for(new, path) if new.owner or new.takes_self else (path, "")
        project.add(new, path or project.file_for(new, block), owner)


def _versions(project: Project, new: Statement, path: str, texts: dict[str, str]) -> list[Place]:
    """Return the statements that `new` could be a new version of."""
    places = namesakes(new, texts)
    homes = [path] if path else [name for name in project.named if name in texts and not project.is_repair]
    at_home = [place for place in places if place[0] in homes]
    if homes and project.adds_code and intent.mentions(project.request, new.owner or new.name):
        return at_home
    return at_home or places


def _may_replace(project: Project, old: Statement, new: Statement) -> bool:
    """Whether `new` is a real new version of `old`, and no stub or demonstration with its name."""
    if new.is_stub or old.is_same(new):
        return False
    if not isinstance(new.node, Function):
        # A model that started afresh has not seen the classes and constants, and makes them up.
        is_same_kind = old.is_definition == new.is_definition
        is_demo = new.name == MAIN_GUARD and not (
            project.wants_guard or intent.mentions_main(project.request)
        )
        return is_same_kind and not is_demo and not project.job.restart
    if _omits_code(new) and not _omits_code(old):
        raise Unusable(f"Part of `{new.name}` is left out. Send all of it.")
    is_demo = new.is_example and not intent.mentions(project.request, new.name)
    return not (is_demo and likeness(old, new)[1] < 0.5)


def _is_wanted(project: Project, new: Statement, path: str) -> bool:
    """Whether a definition that the project lacks is part of the job."""
    if new.owner:
        has_class = bool(namesakes(Statement(new.top, new.top, new.lines), project.after))
        return has_class and not new.is_stub and not (project.job.restart and not new.takes_self)
    if new.name == MAIN_GUARD:
        return project.wants_guard
    if new.is_test:
        return project.adds_tests
    if new.is_example or new.is_stub:
        return not project.is_repair and intent.mentions(project.request, new.name)
    if any(new.name in unbound(text) for text in project.after.values() if new.name in text):
        return True
    if not new.is_definition and not new.name.isupper():
        is_named = len(new.name) > 1 and bool(re.search(rf"\b{new.name}\b", project.request))
        is_data = not new.uses and not new.name.startswith("__")
        return not project.is_repair and (is_named or not is_data)
    if any(re.search(rf"(?m)^\s+def {new.name}\((?!self|cls)", text) for text in project.before.values()):
        if not project.adds_code:
            raise Unusable(f"`{new.name}` is inside other code. Send all of the code around it.")
    elif project.is_repair and not re.search(rf"\b{new.name}\b", project.told):
        if any(namesakes(other, project.before) for other in project.offered):
            return False
        if not path:
            advice = "To fix code, keep its name. To add it, name its file."
            raise Unusable(f"The project has no `{new.name}`. {advice}")
    return True


def _merge_import(
    project: Project, new: Statement, block: list[Statement], path: str, is_only_change: bool
) -> None:
    """Add or change an import that the job asks for, the file lacks, or the block is about."""
    assert isinstance(new.node, Import)
    module = getattr(new.node, "module", None) or new.node.names[0].name
    is_asked_for = "import" in project.request.lower() and intent.mentions(project.request, module)
    is_alone = all(isinstance(other.node, Import) for other in project.offered)
    homes = project.homes(block)
    if re.match(r"(your|my)_", module) or not (is_asked_for or is_alone or homes):
        return
    path = path or (homes[0] if homes else project.file_for(new, block))
    source = project.open(path)
    present = [old for old in statements(source) if isinstance(old.node, Import)]
    if module.rpartition(".")[2] == Path(path).stem or _imported([new]) <= _imported(present):
        return
    rebinds = any(new.binds & old.binds for old in present)
    is_the_change = is_asked_for or is_alone or (rebinds and is_only_change and not project.job.restart)
    if is_the_change or new.binds & unbound(source):
        for alias in new.node.names:
            project.after[path] = merge.without_import(project.open(path), alias.asname or alias.name)
        project.add(new, path)


def _imported(imports: list[Statement]) -> set[tuple[str | None, str]]:
    nodes = (s.node for s in imports if isinstance(s.node, Import))
    return {(getattr(node, "module", None), ast.unparse(alias)) for node in nodes for alias in node.names}


def _omits_code(statement: Statement) -> bool:
    """Whether a function has `...` or a comment in place of some of its body."""
    inner = (statement.indent + " ", statement.indent + "\t")
    below = statement.lines[span(statement.node).stop :]
    comments = takewhile(lambda line: line.startswith(inner) or not line, below)
    return bool(_OMISSION.search("\n".join([*statement.text(""), *comments])))


def _is_new_version(code: str, source: str) -> bool:
    """Whether code is a new version of all of a script whose steps change, or of a file that is broken."""
    defined = re.compile(r"(?m)^\s*(?:async )?(?:def|class) (\w+)").findall
    if not {*defined(source)} <= {*defined(code)} or len(code) * 2 < len(source) or _OMISSION.search(code):
        return False
    old, new = ([ast.unparse(s.node) for s in statements(text) if s.is_loose] for text in (source, code))
    if (not old or not new or old == new) and not syntax_error(source):
        return False
    return _is_similar(source, code) and (not old or _is_similar("\n".join(old), "\n".join(new)))


def _is_similar(first: str, second: str) -> bool:
    before, after = (re.findall(r"\w+|\S", text) for text in (first, second))
    return SequenceMatcher(None, before, after, autojunk=False).ratio() > 0.6
