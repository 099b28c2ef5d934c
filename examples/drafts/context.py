"""Genome: the system prompt, what the model sees, and when it may stop."""

import ast
import builtins
import copy
import importlib
import re
import shlex
import symtable
import textwrap
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cladewright.agent import kit
from cladewright.agent.kit import Job, Message, Rating, ToolCall

SYSTEM_PROMPT = "You are a careful programmer. Find the cause, then make the smallest change that fixes it."
# What the model is told when the tests still fail.
TRY_AGAIN = "That is still wrong."
# How freely a local model samples its reply, from 0 to 1.
TEMPERATURE = 0.3
# The most characters of source code to show as whole files: of a small project, or those that the job names.
SOURCE_CHARS = 9000
# The most characters of source code to show otherwise, as the functions that the job points to.
EXCERPT_CHARS = 2500
# The most lines to show of the failing test, and of each function in its traceback.
FUNCTION_LINES = 30
# The most characters of test output to show.
FAILURE_CHARS = 900
# What the model is told when the job is to make a named test pass.
ENDS_ON_PASS = "Make all your edits in one reply: the tests then run, and the job ends if they pass."
# How many times the same tool call may be made in a row before the model is stopped and checked.
MAX_REPEATS = 3


def first_message(job: Job) -> str:
    """Return the job, the source that it points to, and the failing test."""
    report = kit.run_tests()
    failure = _failure(job, report)
    if _answers_in_code(job) and _is_small(job):
        paths = sorted(kit.source_files(), key=lambda path: path.name not in job.text + failure)
        parts = [*map(kit.show_file, paths), failure]
    else:
        test = kit.failing_test(report, FUNCTION_LINES) if failure else ""
        command = f"Run with: `{kit.check_command(job.check, report)}`" if job.check else ""
        parts = [_source(job, failure, test), test, failure, command]
    if _answers_in_code(job):
        parts.append(ASK_FOR_FIX if failure else ASK_FOR_CODE)
    elif any("::" in test and test in job.text for test in report.messages):
        parts.append(ENDS_ON_PASS)
    return "\n\n".join(filter(None, [job.text, *parts]))


def _source(job: Job, failure: str, test: str) -> str:
    """Show the source that the job and the traceback point to, or else say where the source is."""
    sources = kit.source_files()
    clues = f"{job.text}\n{failure}"
    if _is_small(job) and (job.check or not job.native_tools):
        return "\n\n".join(map(kit.show_file, kit.linked_files(clues + test) or sources))
    excerpts = kit.traceback_code(clues, FUNCTION_LINES) + kit.named_code(clues)
    names_a_file = any(Path(path) in sources for path in kit.named_files(job.text))
    room = min(SOURCE_CHARS if names_a_file else EXCERPT_CHARS, job.window)
    folders = ", ".join(sorted({path.parts[0] for path in sources})[:20])
    return kit.show_excerpts(excerpts, room) or (folders and f"Source: {folders}")


def choose_tools(names: list[str], job: Job) -> list[str]:
    """Offer every tool, unless code blocks are enough."""
    is_simple = _answers_in_code(job) and _is_small(job)
    named = kit.named_files(job.text) if is_simple and not job.check else []
    return [] if is_simple and all(kit.is_python(path) for path in named if Path(path).exists()) else names


def shape_history(messages: list[Message], job: Job) -> list[Message]:
    """Cut old output, ten messages at a time so that the provider's cache still hits in between."""
    messages = messages[job.restart :]
    for start in range(1, len(messages) - 2, 10):
        if len(str(messages)) < job.window * 3:
            break
        for message in messages[start : min(start + 10, len(messages) - 2)]:
            if message["role"] != "assistant" and len(message["content"]) > 300:
                message["content"] = message["content"][:200] + "\n[... cut]"
    return kit.without_repeated_lines(messages) if job.native_tools else messages


def is_stuck(messages: list[Message], job: Job) -> bool:
    """Break off when the model keeps making the same call, or an edit has made the named test pass."""
    turns = [message["calls"] for message in messages[job.start :] if message.get("calls")]
    has_edited = any(call["name"] in ("edit", "write") for call in turns[-1])
    if has_edited and ENDS_ON_PASS in messages[job.start]["content"] and kit.run_tests().passed:
        return True
    calls = [str([(call["name"], call["arguments"]) for call in turn]) for turn in turns]
    return len(calls) >= MAX_REPEATS and len(set(calls[-MAX_REPEATS:])) == 1


def review(messages: list[Message], job: Job) -> str | None:
    """Return None if the work is finished, or else what to tell the model."""
    failure = "" if job.check and job.check.scored else _failure(job, kit.run_tests())
    if failure:
        return _ask_again(failure, messages, job) if _answers_in_code(job) else f"{failure}\n\n{TRY_AGAIN}"
    if messages[-1]["role"] == "tool" and ENDS_ON_PASS not in messages[job.start]["content"]:
        return "You are repeating yourself. Try something else."
    if messages[-1]["role"] == "user":  # an error from one of the actions of `read_actions`
        return "Send the code again, with that put right."
    return None


def _failure(job: Job, report: kit.Report) -> str:
    """Describe the first failure in a run of the visible tests, if there is one."""
    text = (next(iter(report.messages.values()), "") or report.output).strip()[-FAILURE_CHARS:]
    if job.check and job.check.scored:
        return f"`{job.check.command}` prints the score, which should be as high as possible:\n{text}"
    return "" if report.passed else f"This test fails:\n```\n{text}\n```"


# The code-block path. A model without native tool calls does better when it answers with code.

# What a model without tools is asked for when no test fails.
ASK_FOR_CODE = "If code must change, reply with only the new or changed code, in a code block."
# What a model without tools is asked for when a test fails.
ASK_FOR_FIX = "Fix the bug. Reply with only the corrected function, in a ```python code block."
# What a model without tools is asked for when its fix changed nothing, and it starts afresh.
START_OVER = "Write this function so that it works. Reply with only the code, in a ```python code block."


def read_actions(messages: list[Message], job: Job) -> list[ToolCall]:
    """Turn the code blocks of a reply into edits, and report those that cannot be applied."""
    if job.native_tools and (not job.check or any(message.get("calls") for message in messages[job.start :])):
        return []  # it is only quoting code
    edits, problems = kit.code_edits(messages, job)
    actions = [
        kit.action("edit", path=path, old=old, new=new)
        if old.strip()
        else kit.action("write", path=path, content=new)
        for path, old, new in edits
    ]
    return actions + [kit.rejection(problem) for problem in problems]


def _ask_again(failure: str, messages: list[Message], job: Job) -> str:
    """Ask for another fix. A small model copies any code that it sees, so once stuck it is shown none."""
    reply = next(message["content"] for message in reversed(messages) if message["role"] == "assistant")
    signature = re.search(r'^def .*:$(\n +"""(?s:.*?)""")?', reply, re.MULTILINE)  # with its docstring
    is_same_failure = any(failure in message["content"] for message in messages[job.start :])
    if signature and (is_same_failure or job.restart > job.start) and messages[-1]["role"] != "user":
        job.restart = len(messages)
        return f"{job.text}\n\n```python\n{signature[0]}\n```\n\n{START_OVER}"
    return f"{failure}\n\n{TRY_AGAIN} {ASK_FOR_FIX}"


def _answers_in_code(job: Job) -> bool:
    """Return whether the model lacks native tools, and the job is in valid Python or makes a first file."""
    if job.native_tools:
        return False
    sources = kit.source_files()
    python = [path for path in sources if path.suffix == ".py"]
    if not sources:
        return any(not Path(path).exists() for path in kit.named_files(job.text))
    return len(python) * 2 > len(sources) and any(map(kit.is_python, python))


def _is_small(job: Job) -> bool:
    return sum(path.stat().st_size for path in kit.source_files()) <= min(SOURCE_CHARS, job.window)


# The search. A small model repeats a wrong answer that it can see, so every call goes to an independent
# draft, which is judged by the tests and by the examples in the description.

# The most drafts of one job.
DRAFTS = 10
# How freely the model samples every draft but the first.
DRAFT_TEMPERATURE = 0.8
WRITER = "You are an expert Python programmer. You write correct, complete functions."
# Standard modules that a draft may use, or take a name from, without importing them.
MEMBER_MODULES = "math collections itertools functools typing hashlib heapq bisect string copy".split()
MODULES = MEMBER_MODULES + "re os sys json operator statistics random datetime decimal fractions time".split()
MEMBERS = {
    "Decimal": "decimal",
    "Fraction": "fractions",
    "mean": "statistics",
    "median": "statistics",
    "itemgetter": "operator",
    "timedelta": "datetime",
}
EXAMPLE_RUNNER = """import runpy, sys
sys.path.insert(0, ".")
names = runpy.run_path(sys.argv[1])
print("\\nEXAMPLES LOADED", flush=True)
for call, wanted in zip(sys.argv[2::2], sys.argv[3::2]):
    try:
        got, wanted = eval(call, names), eval(wanted)
        if got == wanted or isinstance(wanted, float) and abs(got - wanted) < 1e-6:
            print("\\nEXAMPLE OK", flush=True)
    except Exception:
        pass
"""
_search: dict = {}  # the state of the search in hand


def run_job(job: Job) -> None:
    """Try independent drafts until one passes everything that can be checked."""
    _search.clear()
    if not (job.check and not job.check.scored and _answers_in_code(job)):
        kit.attempt(job)
        return
    start = kit.checkpoint()
    sources = {path: kit.read_text(path) for path in kit.source_files()} if _is_small(job) else {}
    path, node = _target(job, kit.run_tests())
    original = kit.read_text(path) if node else ""
    _search.update(sources=sources, path=path, examples=_examples(job, node) if node else [], draft=0)
    is_stub = bool(node) and _is_stub(node)
    rewrites = 0
    for number in range(DRAFTS):
        if not kit.budget().steps:
            return
        if number:
            kit.restore(start)
        _search["draft"] = number
        temperature = DRAFT_TEMPERATURE if number else job.temperature
        if node and (is_stub or number % 3):
            request = _request(job, original, node, rewrites)
            reply = kit.ask(request, WRITER, temperature if rewrites else 0.2)
            rewrites += 1
            for text in kit.splice(_usable_code(reply, node.name), {path: original}).values():
                kit.write_text(path, text)
        else:
            kit.attempt(replace(job, rounds=0 if node else min(job.rounds, 1), temperature=temperature))
        for changed in map(str, kit.source_files() if sources else [path] if node else []):
            if changed.endswith(".py") and kit.read_text(changed) != sources.get(Path(changed), original):
                _add_imports(changed)
        if kit.keep_best().done:
            return


def rate_work(job: Job) -> Rating:
    """Rank by the tests, then the examples. Of equals the earlier draft wins; unchanged code is not a fix."""
    report = kit.run_tests()
    examples, sources = _search.get("examples", []), _search.get("sources", {})
    share = 1.0
    if report.passed and examples:
        parts = [part for pair in examples for part in pair]
        command = [job.check.python or "python", "-B", "-c", EXAMPLE_RUNNER, _search["path"], *parts]
        output = kit.run(shlex.join(command), 5).output
        if "EXAMPLES LOADED" in output:
            share = output.count("EXAMPLE OK") / len(examples)
    now = {path: _behaviour(kit.read_text(path)) for path in kit.source_files()} if sources else {}
    changed = not sources or now != {path: _behaviour(text) for path, text in sources.items()}
    score = 1000 + 10 * share if report.passed else [*report.outcomes.values()].count("passed")
    return Rating(
        report.passed and share == 1 and changed, score + changed / 10 - _search.get("draft", 0) / 1000
    )


def _behaviour(text: str) -> str:
    """Return source without its formatting and comments."""
    with suppress(SyntaxError, ValueError):
        return ast.dump(ast.parse(text))
    return text


def _is_stub(node: ast.FunctionDef) -> bool:
    body = node.body[1:] if ast.get_docstring(node) else node.body
    return all(re.fullmatch(r"pass|\.\.\.|raise NotImplementedError.*", ast.unparse(line)) for line in body)


def _target(job: Job, report: kit.Report) -> tuple:
    """Return the file and the top-level function that the job is about, if there is a clear one."""
    failure = _failure(job, report)
    excerpts = kit.named_code(job.text) + kit.traceback_code(failure, FUNCTION_LINES)
    paths = [excerpt.path for excerpt in excerpts] + (kit.source_files() if _is_small(job) else [])
    functions = [
        (path, node)
        for path in dict.fromkeys(map(str, paths))
        if path.endswith(".py") and kit.is_python(path)
        for node in ast.parse(kit.read_text(path)).body
        if isinstance(node, ast.FunctionDef)
    ]
    stubs = [pair for pair in functions if _is_stub(pair[1])]
    if len(stubs) > 1:
        return "", None
    for pattern in (r"`{0}[`(]", r"\b{0}\("):
        named = [
            (found.start(), pair)
            for pair in functions
            if (found := re.search(pattern.format(pair[1].name), job.text))
        ]
        if named:
            pair = min(named, key=lambda item: item[0])[1]
            return pair if not stubs or pair in stubs else ("", None)
    return functions[0] if len(functions) == 1 else ("", None)


def _examples(job: Job, node: ast.FunctionDef) -> list[tuple[str, str]]:
    """Return the description's calls and results, where both are literals."""
    says = r"[ `]*(?:#\s*)?(?:=+>?|-+>|➞|should (?:return|be)|returns?|\n)[\s`]*"
    found = []
    for text, is_report in ((job.text, True), (ast.get_docstring(node) or "", False)):
        for line in re.finditer(rf"\b{node.name}\((.*?)\)({says})(.+)", text):
            arguments, verb, result = line.groups()
            if is_report and "return" in verb and "should" not in verb and "example" not in text.lower():
                continue  # a bug report says what is returned now
            result = re.sub(r"\b(true|false)$", lambda word: word[0].title(), result.strip(" `.,;"))
            with suppress(SyntaxError, ValueError, TypeError):
                ast.literal_eval(f"[{arguments}]")
                found.append((f"{node.name}({arguments})", repr(ast.literal_eval(result))))
    return list(dict.fromkeys(found))


def _request(job: Job, source: str, node: ast.FunctionDef, number: int) -> str:
    """Ask for the function without showing its old body. Varied wordings give varied drafts."""
    module, stub, doc = ast.parse(source), copy.deepcopy(node), ast.get_docstring(node) or ""
    others = [ast.unparse(part) for part in module.body if part.lineno < node.lineno]
    context = "\n".join(others)
    if len(context) > EXCERPT_CHARS:
        context = "\n".join(part for part in others if part.startswith(("import ", "from ")))
    context += "\n\n" if context else ""
    stub.body = []
    signature = ast.unparse(stub).strip()
    # A docstring is copied into the reply, which is cut off, so only a short one is shown as such.
    if number % 2 == 0 and doc and len(doc) + len(context) < 650:
        body = textwrap.indent(f'"""{doc}\n"""', "    ")
        return (
            f"{job.text}\n\n```python\n{context}{signature}\n{body}\n```\n\n"
            "Complete this function. Reply with only the code, in a ```python code block."
        )
    description = "\n\n".join(filter(None, [job.text, doc]))
    ending = (
        "Reply with only the code, in a ```python code block, with no docstring.",
        "Write it step by step, with a short comment before each step. Reply with only a ```python code block.",
        "It must give the results in the examples. Reply with only the code, in a ```python code block.",
    )[number % 3]
    return (
        f"Write the Python function `{node.name}`.\n\n{description}\n\n"
        f"Start with:\n```python\n{context}{signature}\n```\n\n{ending}"
    )


def _usable_code(reply: str, name: str) -> str:
    """Return a reply's definitions as one block, even if it was cut off or named the function differently."""
    for block in re.findall(r"(?s)```[^\n]*\n(.*?)(?:```|\Z)", reply) or [reply]:
        lines = textwrap.dedent(block).splitlines()
        for end in range(len(lines), 0, -1):
            try:
                module = ast.parse("\n".join(lines[:end]))
            except (SyntaxError, ValueError):
                continue
            code = "\n".join(lines[:end])
            names = [part.name for part in module.body if isinstance(part, ast.FunctionDef)]
            if len(names) == 1 and name not in names:
                code, names = re.sub(rf"(?<![\w.]){names[0]}\(", f"{name}(", code), [name]
            if name in names:
                return f"```python\n{code}\n```"
            break
    return reply


def _add_imports(path: str) -> None:
    """Import the standard modules and names that a draft uses but has not defined."""
    text = kit.read_text(path)
    try:
        module, top = ast.parse(text), symtable.symtable(text, path, "exec")
    except (SyntaxError, ValueError):
        return
    if re.search(r"import \*", text):
        return
    used, tables = set(), [top]
    for table in tables:
        tables.extend(table.get_children())
        used |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
    bound = {s.get_name() for s in top.get_symbols() if s.is_assigned() or s.is_imported()}
    imports = []
    for name in sorted(used - bound - set(dir(builtins))):
        if name in MODULES and f"{name}." in text:
            imports.append(f"import {name}\n")
        elif len(name) > 1 and not name.startswith("_"):
            homes = (home for home in MEMBER_MODULES if hasattr(importlib.import_module(home), name))
            if home := MEMBERS.get(name) or next(homes, ""):
                imports.append(f"from {home} import {name}\n")
    if imports:
        head = module.body[:1] if ast.get_docstring(module) else []
        head += [part for part in module.body if getattr(part, "module", "") == "__future__"]
        lines, at = text.splitlines(keepends=True), head[-1].end_lineno if head else 0
        kit.write_text(path, "".join(lines[:at] + imports + lines[at:]))
        kit.note(f"Added to {path}: {''.join(imports)}")
