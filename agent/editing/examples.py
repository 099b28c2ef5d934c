"""Telling a block's usage examples from top-level code that belongs in the project, such as `register(f)`."""

import ast
import builtins
import re

from . import intent
from .code_blocks import Block
from .placement import Project, namesakes, top_level
from .statements import MAIN_GUARD, Definition, Import, Statement, bound_names, is_example_name

_HEADING = re.compile(r"(?i)#\W*(?:an? |some |quick |simple )?(?:example|usage|test|demo|sample|try it)")
_SHOWS_OR_RUNS = re.compile(
    r"(.*\.)?(pprint|testmod|timeit|show|exit)|(unittest|pytest)\.main|asyncio\.run|sys\.stdout\.write"
    r"|log(ging|ger)?\.(info|debug)"
)


def usage_examples(project: Project) -> list[Statement]:
    """Return the reply's top-level statements that only try the code out, with the data that they use."""
    code = [new for new in project.offered if not (new.owner or isinstance(new.node, Definition | Import))]
    code = [new for new in code if not _is_asked_for(project, new)]
    present = top_level(project.before, {name for new in code for name in _names(new)})
    definitions = [s for s in project.offered if s.is_definition and not s.is_example]
    lasting = {name for s in present for name in s.binds} | {*vars(builtins)}
    lasting |= {name for s in definitions for name in {s.name, *s.uses}}
    lasting |= {name for s in project.offered if isinstance(s.node, Import) for name in s.binds}
    # A call is a trial if the function is new, or if its result is thrown away.
    unchanged = {ast.dump(old.node) for old in present}
    tried = {s.name for s in definitions if ast.dump(s.node) not in unchanged}
    tried |= {old.name for old in present if _gives_a_result(old)}

    code = [new for new in code if ast.dump(new.node) not in unchanged]
    examples = [s for s in code if _is_under_heading(s, project.offered) or _tries_out(s, tried, lasting)]
    for example in examples:  # the list grows, since whatever shares a variable with an example is part of it
        variables = _names(example) - lasting
        examples += [new for new in code if new not in examples and variables & _names(new)]
    return examples


def is_example_block(project: Project, block: Block) -> bool:
    """Whether a block follows the answer, is introduced as use or output, and defines nothing expected."""
    if not project.edits() or not re.search(r"(?i)\b(usage|example|output|use it|to use)\b", block.caption):
        return False
    if intent.asks_for_main_guard(project.request) and MAIN_GUARD in block.code:
        return False
    definitions = (new for new in block.statements if new.is_definition)
    return not any(namesakes(new, project.before) or new.name in project.request for new in definitions)


def is_sample_data(new: Statement, block: list[Statement], examples: list[Statement], request: str) -> bool:
    """Whether this is an assignment that belongs to a usage example, or whose value is left out."""
    if not isinstance(new.node, ast.Assign | ast.AnnAssign):
        return False
    if new.node.value and re.search(r"(^|[\[{]|, )\.\.\.([\]},]|$)", ast.unparse(new.node.value)):
        return True
    later = [other for other in block if other.node.lineno > new.node.lineno]
    precedes_code = any(other.is_definition and not other.is_example for other in later)
    is_asked_for = new.name.isupper() and intent.mentions(request, new.name)
    is_used_later = any(other in examples and new.binds & other.uses for other in later)
    return not (new.owner or precedes_code or is_asked_for) and (new in examples or is_used_later)


def _is_asked_for(project: Project, new: Statement) -> bool:
    """Whether the job asks for this, as in "and print the result", "then call it" or "set app = App()"."""
    if not new.is_loose:
        return not project.is_repair and intent.names_variable(project.request, new.name)
    verb = new.subject.rpartition(".")[2]
    # "Add greet(name) and print a greeting" is about the function, if that is what prints.
    is_done_inside = any(verb in s.uses for s in project.offered if s.is_definition)
    return not is_done_inside and intent.asks_to_run(project.request, verb)


def _is_under_heading(new: Statement, offered: list[Statement]) -> bool:
    """Whether a comment such as "Example usage" stands between the last definition and this statement."""
    block = (s for s in offered if s.lines is new.lines)
    above = [s.node for s in block if s.is_definition and s.node.lineno < new.node.lineno]
    start = above[-1].end_lineno if above else 0
    return any(_HEADING.match(line) for line in new.lines[start : new.node.lineno])


def _tries_out(new: Statement, tried: set[str], lasting: set[str]) -> bool:
    """Whether a statement prints, asserts, or calls one of the `tried` functions to see what it does."""
    nodes = list(ast.walk(new.node))
    if new.is_loose and not new.name and any(isinstance(node, Import) for node in nodes):
        return False  # an optional import may print a warning
    for node in nodes:
        if isinstance(node, ast.Assert) or (isinstance(node, ast.Expr) and _is_trial(node.value, tried)):
            return True
        if isinstance(node, ast.Assign | ast.AnnAssign):
            is_scratch = any(not name.isupper() for name in bound_names(node) - lasting)
            if is_scratch and any(_callee(part) in tried for part in ast.walk(node)):
                return True
    return False


def _is_trial(value: ast.expr, tried: set[str]) -> bool:
    """Whether an expression that stands alone is there only to be looked at."""
    if not isinstance(value, ast.Call):
        return True
    name = _callee(value)
    is_builtin = name in vars(builtins) and name != "setattr"
    if is_builtin or is_example_name(name) or _SHOWS_OR_RUNS.fullmatch(name):
        return True
    arguments = [*value.args, *(keyword.value for keyword in value.keywords)]
    if any((_callee(argument) or ast.unparse(argument)) in tried for argument in arguments):
        return False  # it hands the new code over, as in `register(mul)`
    return re.split(r"\W", name)[0] in tried


def _callee(node: ast.AST) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _gives_a_result(old: Statement) -> bool:
    returns = any(isinstance(node, ast.Return) and node.value for node in ast.walk(old.node))
    return returns or isinstance(old.node, ast.ClassDef)


def _names(statement: Statement) -> set[str]:
    return statement.uses | statement.binds
