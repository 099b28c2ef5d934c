"""Genome: the system prompt, what the model sees, and when it may stop."""

import re
from pathlib import Path

from cladewright.agent.kit import (
    Job,
    Message,
    ToolCall,
    action,
    code_edits,
    is_python,
    named_files,
    rejection,
    run_tests,
    show_file,
    source_files,
)

SYSTEM_PROMPT = "You are a careful programmer. Find the cause, then make the smallest change that fixes it."
# What the model is told when the tests still fail.
TRY_AGAIN = "That is still wrong."
# How freely a local model samples its reply, from 0 to 1.
TEMPERATURE = 0.3
# The most characters of source code to show in the first message.
SOURCE_CHARS = 9000
# The most characters of test output to show.
FAILURE_CHARS = 900
# How many times the same tool call may be made in a row before the model is stopped and checked.
MAX_REPEATS = 3


def first_message(job: Job) -> str:
    """Return the job, the source files that seem to matter, and the failing test."""
    failure = _failure(job)
    clues = job.text + failure
    room = min(SOURCE_CHARS, job.window)
    parts, unseen = [job.text], []
    for path in sorted(source_files(), key=lambda path: (path.name not in clues, path.stem not in clues)):
        is_wanted = job.check or path.name in clues or not job.native_tools
        if is_wanted and path.stat().st_size <= room:
            room -= path.stat().st_size
            parts.append(show_file(path))
        else:
            unseen.append(str(path))
    if unseen and job.check:
        parts.append("Other files: " + ", ".join(unseen[:40]))
    parts.append(failure)
    if _answers_in_code(job):
        parts.append(ASK_FOR_FIX if failure else ASK_FOR_CODE)
    return "\n\n".join(filter(None, parts))


def choose_tools(names: list[str], job: Job) -> list[str]:
    """Offer every tool, unless code blocks are enough."""
    return [] if _answers_in_code(job) and _sees_all_code(job) else names


def shape_history(messages: list[Message], job: Job) -> list[Message]:
    """Cut old output, ten messages at a time so that the provider's cache still hits in between."""
    messages = messages[job.restart :]
    for start in range(1, len(messages) - 2, 10):
        if len(str(messages)) < job.window * 3:
            break
        for message in messages[start : min(start + 10, len(messages) - 2)]:
            if message["role"] != "assistant" and len(message["content"]) > 300:
                message["content"] = message["content"][:200] + "\n[... cut]"
    return messages


def is_stuck(messages: list[Message], job: Job) -> bool:
    """Return whether the model keeps making the same call."""
    calls = [message["calls"] for message in messages[job.start :] if message.get("calls")]
    turns = [str([(call["name"], call["arguments"]) for call in turn]) for turn in calls]
    return len(turns) >= MAX_REPEATS and len(set(turns[-MAX_REPEATS:])) == 1


def review(messages: list[Message], job: Job) -> str | None:
    """Return None if the work is finished, or else what to tell the model."""
    failure = "" if job.check and job.check.scored else _failure(job)
    if failure:
        return _ask_again(failure, messages, job) if _answers_in_code(job) else f"{failure}\n\n{TRY_AGAIN}"
    if messages[-1]["role"] == "tool":
        return "You are repeating yourself. Try something else."
    if messages[-1]["role"] == "user":  # an error from one of the actions of `read_actions`
        return "Send the code again, with that put right."
    return None


def _failure(job: Job) -> str:
    """Run the visible tests, and describe the first failure if there is one."""
    report = run_tests()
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
    used_tools = any(message.get("calls") for message in messages[job.start :])
    if job.native_tools and (used_tools or not job.check):
        return []  # it is only quoting code
    edits, problems = code_edits(messages, job)
    actions = [
        action("edit", path=path, old=old, new=new)
        if old.strip()
        else action("write", path=path, content=new)
        for path, old, new in edits
    ]
    return actions + [rejection(problem) for problem in problems]


def _ask_again(failure: str, messages: list[Message], job: Job) -> str:
    """Ask for another fix. A small model copies any code that it sees, so if it is stuck it is shown none."""
    reply = next(message["content"] for message in reversed(messages) if message["role"] == "assistant")
    signature = re.search(r'^def .*:$(\n +"""(?s:.*?)""")?', reply, re.MULTILINE)  # with its docstring
    is_same_failure = any(failure in message["content"] for message in messages[job.start :])
    if signature and is_same_failure and messages[-1]["role"] != "user":
        job.restart = len(messages)
        return f"{job.text}\n\n```python\n{signature[0]}\n```\n\n{START_OVER}"
    return f"{failure}\n\n{TRY_AGAIN} {ASK_FOR_FIX}"


def _answers_in_code(job: Job) -> bool:
    """Return whether the model lacks native tools, and the job is in valid Python or makes a first file."""
    if job.native_tools:
        return False
    sources = source_files()
    python = [path for path in sources if path.suffix == ".py"]
    if not sources:
        return any(not Path(path).exists() for path in named_files(job.text))
    return len(python) * 2 > len(sources) and any(map(is_python, python))


def _sees_all_code(job: Job) -> bool:
    """Return whether the first message shows every source, and the job is not about another kind of file."""
    others = [path for path in named_files(job.text) if Path(path).exists() and not is_python(path)]
    size = sum(path.stat().st_size for path in source_files())
    return size <= min(SOURCE_CHARS, job.window) and bool(job.check or not others)
