"""Genome: the system prompt, what the model sees, and when it may stop."""

import os
import re
from pathlib import Path

from cladewright.agent.kit import Job, Message, ToolCall, action, function_names, is_test, run_tests, splice

SYSTEM_PROMPT = "You are a careful programmer. Find the cause, then make the smallest change that fixes it."
# What a model without tools is asked for, after it has been shown the code.
ASK_FOR_CODE = "Fix the bug. Reply with only the corrected function, in a ```python code block."
# What the model is told when the tests still fail.
TRY_AGAIN = "That is still wrong."
# What a model without tools is asked for when its fix changed nothing, and it starts afresh.
START_OVER = "Write this function so that it works. Reply with only the code, in a ```python code block."
# How freely a local model samples its reply, from 0 to 1.
TEMPERATURE = 0.3
# The most characters of source code to show in the first message.
SOURCE_CHARS = 9000
# The most characters of test output to show.
FAILURE_CHARS = 900
# How many times the same tool call may be made in a row before the model is stopped and checked.
MAX_REPEATS = 3
LANGUAGES = {
    ".py": "python",
    ".js": "js",
    ".ts": "ts",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".c": "c",
}


def first_message(job: Job) -> str:
    """The job, the source files that seem to matter, and the failing test."""
    failure = _failure(job) or ""
    clues, room, parts, unseen = job.text + failure, min(SOURCE_CHARS, job.window), [job.text], []
    for path in sorted(_sources(), key=lambda path: (path.name not in clues, path.stem not in clues)):
        if path.stat().st_size <= room and (job.check or path.name in clues or not job.native_tools):
            room -= path.stat().st_size
            parts.append(f"{path}:\n```{LANGUAGES[path.suffix]}\n{_text(path).strip()}\n```")
        else:
            unseen.append(str(path))
    if unseen and job.check:
        parts.append("Other files: " + ", ".join(unseen[:40]))
    ask = ASK_FOR_CODE if failure else "If code must change, reply with each new function in a code block."
    return "\n\n".join(filter(None, [*parts, failure, ask if _answers_in_code(job) else ""]))


def choose_tools(names: list[str], job: Job) -> list[str]:
    """A model without native tool calls does better with code blocks, as long as it can be shown the code."""
    shown = sum(path.stat().st_size for path in _sources()) <= min(SOURCE_CHARS, job.window)
    return [] if shown and _answers_in_code(job) else names


def shape_history(messages: list[Message], job: Job) -> list[Message]:
    """Cut old output, ten messages at a time so that the provider's cache still hits in between."""
    fresh = [i for i, m in enumerate(messages) if m["role"] == "user" and m["content"].endswith(START_OVER)]
    if fresh and job.text in messages[fresh[-1]]["content"]:
        messages = messages[fresh[-1] :]
    for start in range(1, len(messages) - 2, 10):
        if len(str(messages)) < job.window * 3:
            break
        for message in messages[start : min(start + 10, len(messages) - 2)]:
            if message["role"] != "assistant" and len(message["content"]) > 300:
                message["content"] = message["content"][:200] + "\n[... cut]"
    return messages


def is_stuck(messages: list[Message], job: Job) -> bool:
    """Whether the model keeps making the same call."""
    calls = filter(None, (message.get("calls") for message in messages[job.start :]))
    turns = [str([(call["name"], call["arguments"]) for call in turn]) for turn in calls]
    return len(turns) >= MAX_REPEATS and len(set(turns[-MAX_REPEATS:])) == 1


def read_actions(messages: list[Message], job: Job) -> list[ToolCall]:
    """Take each function in the reply's code blocks as a replacement for its closest namesake."""
    if job.native_tools and (not job.check or any(m.get("calls") for m in messages[job.start :])):
        return []  # a model that uses its tools is only quoting code
    reply = messages[-1]["content"]
    sources = {str(path): _text(path) for path in _sources() if path.suffix == ".py" and "def " in reply}
    return [
        action("edit", path=path, old=sources[path], new=new) for path, new in splice(reply, sources).items()
    ]


def review(messages: list[Message], job: Job) -> str | None:
    """None if the work is finished, or else what to tell the model."""
    failure = None if job.check and job.check.scored else _failure(job)
    if not failure:
        return "You are repeating yourself. Try something else." if messages[-1]["role"] == "tool" else None
    if not _answers_in_code(job):
        return f"{failure}\n\n{TRY_AGAIN}"
    reply = next(message["content"] for message in reversed(messages) if message["role"] == "assistant")
    signature = re.search(r'^def .*:$(\n +"""(?s:.*?)""")?', reply, re.M)  # with its docstring
    if signature and any(failure in message["content"] for message in messages[job.start :]):
        # No progress. A small model copies any code that it can see, so it is now shown none.
        return f"{job.text}\n\n```python\n{signature[0]}\n```\n\n{START_OVER}"
    return f"{failure}\n\n{TRY_AGAIN} {ASK_FOR_CODE}"


def _answers_in_code(job: Job) -> bool:
    """Only Python functions can be taken from a code block. Anything else needs the tools."""
    sources = [] if job.native_tools else _sources()
    python = [path for path in sources if path.suffix == ".py"]
    return len(python) * 2 > len(sources) and any(function_names(_text(path)) for path in python)


def _failure(job: Job) -> str | None:
    report = run_tests()
    text = (next(iter(report.messages.values()), "") or report.output).strip()[-FAILURE_CHARS:]
    if job.check and job.check.scored:
        return f"`{job.check.command}` prints the score, which should be as high as possible:\n{text}"
    return None if report.passed else f"This test fails:\n```\n{text}\n```"


def _sources() -> list[Path]:
    found: list[Path] = []
    for folder, folders, names in os.walk("."):
        folders[:] = sorted(name for name in folders if not re.match(r"\.|(venv|node_modules|target)$", name))
        found += [Path(folder, name) for name in sorted(names) if Path(name).suffix in LANGUAGES]
        if len(found) > 1000:
            break
    return [path for path in found if not is_test(path) and path.is_file() and path.stat().st_size]


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "surrogateescape")
