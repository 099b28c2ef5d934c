"""The agent loop. One loop serves trials, edits and interactive work."""

import copy

from . import rpc, toolcalls
from .genome import Genome, GenomeError
from .types import Job, Message, ToolCall, ToolSchema

SHRINK = 0.7  # of the window, each time that a request overflows
MAX_SHRINKS = 4
MAX_UNUSABLE = 3  # replies in a row that were cut off or could not be read
SAME_OPENING = 500  # characters; a model that sends these again has ignored why its reply was unusable


def run(genome: Genome, job: Job, messages: list[Message]) -> None:
    """Continue the conversation until the genome is done. The host ends it sooner if the budget runs out."""
    tools = [genome.schemas[name] for name in genome.choose_tools(list(genome.schemas), job)]
    job.start = len(messages)
    _add_user_message(messages, genome.first_message(job), "first_message")
    unusable = 0
    while True:
        reply = _ask(genome, job, messages, tools)
        messages.append(reply)
        problem = reply.get("problem", "")
        if calls := reply.get("calls"):
            unusable = 0
            for call in calls:
                result = _call_tool(genome, call)
                messages.append({"role": "tool", "call_id": call["id"], "content": result})
            if problem:
                messages[-1]["content"] += f"\n\n{problem}"
            if not genome.is_stuck(messages, job):
                continue
        elif _run_actions(genome, job, messages) or not problem:
            unusable = 0
        else:  # the model has not finished, so this takes no round
            unusable += 1
            if unusable == MAX_UNUSABLE or (unusable > 1 and _is_repeated(messages)):
                return
            _add_user_message(messages, problem, "the host")
            continue
        if job.rounds <= 0 or not (note := genome.review(messages, job)):
            return
        job.rounds -= 1
        _add_user_message(messages, note, "review")
        if problem and not calls:
            messages[-1]["content"] = f"{problem}\n\n{note}"


def _is_repeated(messages: list[Message]) -> bool:
    """Return whether the model's last two replies open with the same long text."""
    *_, earlier, last = (message["content"] for message in messages if message["role"] == "assistant")
    return len(last) >= SAME_OPENING and earlier.startswith(last[:SAME_OPENING])


def _run_actions(genome: Genome, job: Job, messages: list[Message]) -> bool:
    """Run the actions that the genome reads out of the last reply. Return whether any of them worked."""
    worked = False
    for call in genome.read_actions(messages, job):
        result = _call_tool(genome, call)
        if result.startswith("Error"):
            _add_user_message(messages, result, "a tool")
        else:
            worked = True
    return worked


def _ask(genome: Genome, job: Job, messages: list[Message], tools: list[ToolSchema]) -> Message:
    """Return the model's reply. After an overflow, the genome shapes the history for a smaller window."""
    too_long = None
    for _ in range(MAX_SHRINKS):
        shaped = genome.shape_history(copy.deepcopy(messages), job)
        if shaped != too_long:
            try:
                return rpc.complete(genome.prompt, shaped, tools, genome.temperature)
            except rpc.ContextOverflow:
                too_long = shaped
        job.window = int(job.window * SHRINK)
    raise rpc.ContextOverflow


def _call_tool(genome: Genome, call: ToolCall) -> str:
    rpc.request("tool_start", call=call)
    result = toolcalls.call(genome.tools, genome.schemas, call)
    rpc.request("tool_end", call=call, result=result)
    return result


def _add_user_message(messages: list[Message], text: object, source: str) -> None:
    if not isinstance(text, str):
        raise GenomeError(f"{source} must return a string, not {type(text).__name__}")
    messages.append({"role": "user", "content": text})
