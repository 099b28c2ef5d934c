"""Genome: the system prompt, what the model sees, and when it may stop."""

import re
from pathlib import Path

from cladewright.agent import kit
from cladewright.agent.kit import Job, Message, ToolCall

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
