"""The agent loop. One loop serves trials, edits and interactive work."""

import copy
from dataclasses import replace
from typing import ClassVar

from . import rpc, toolcalls
from .attempts import Keeper
from .editing.textfiles import one_listing
from .genome import Genome, GenomeError
from .types import Job, Message, ToolCall, ToolSchema

SHRINK = 0.7  # of the window, each time that a request overflows
MAX_SHRINKS = 4
MAX_UNUSABLE = 3  # replies in a row that were cut off or could not be read
SAME_OPENING = 500  # characters; a model that sends these again has ignored why its reply was unusable
LAST_STEP = "Call no more tools. Give your answer now, from what you have found."


class AgentRun:
    """One genome's work on one job, in any number of attempts."""

    active: ClassVar["AgentRun"]  # the kit's functions are plain ones, so they find it here

    def __init__(self, genome: Genome, job: Job, history: list[Message]) -> None:
        self.genome, self._history = genome, history
        self._job = replace(job, temperature=genome.temperature, start=len(history))
        self.keeper = Keeper(genome.rate_work, replace(self._job))
        self._attempts = 0
        AgentRun.active, rpc.current().attempt = self, self.attempt

    def run(self) -> list[Message]:
        """Do the job, and return the conversation that led to the work which is left in the workspace."""
        client = rpc.current()
        client.job = self._job
        try:
            self.genome.run_job(self._job)
        except rpc.ContextOverflow:
            if not self.keeper.best:
                raise
        finally:
            self.keeper.finish()
        kept = self.keeper.best.messages if self.keeper.best else []
        return kept or client.messages or [*self._history, {"role": "user", "content": self._job.text}]

    def attempt(self, job: Job) -> list[Message]:
        """Run the loop on a copy of the job, in a conversation without the other attempts. Return that."""
        client, messages = rpc.current(), list(self._history)
        self._attempts += 1
        if self._attempts > 1:
            rpc.note(f"Attempt {self._attempts}, in a fresh conversation at temperature {job.temperature:g}.")
        outer, client.job = client.job, replace(job)
        client.messages, client.sent = messages, len(messages)
        try:
            _converse(self.genome, client.job, messages)
        finally:
            client.job = outer
        return messages[len(self._history) :]

    def subagent(self, text: str, tools: list[str], system: str, steps: int) -> str:
        """Run a plain tool loop in a conversation of its own, and return its last reply."""
        genome, messages = self.genome, list[Message]()
        helper = Genome(
            system or genome.prompt,
            {name: tool for name, tool in genome.tools.items() if name in tools},
            {name: schema for name, schema in genome.schemas.items() if name in tools},
            shape_history=genome.shape_history,
            is_stuck=lambda messages, job: len(_replies(messages)) >= steps - 1,
            review=lambda messages, job: LAST_STEP if messages[-1]["role"] == "tool" else None,
        )
        rpc.note(f"A sub-agent starts, with the tools: {', '.join(helper.tools)}.")
        _converse(helper, replace(rpc.current().job, text=text, rounds=int(steps > 1), restart=0), messages)
        rpc.note("The sub-agent has ended.")
        return next(filter(None, reversed(_replies(messages))), "")


def _converse(genome: Genome, job: Job, messages: list[Message]) -> None:
    """Continue the conversation until the genome is done. The host ends it sooner if the budget runs out."""
    with one_listing():
        tools = [genome.schemas[name] for name in genome.choose_tools(list(genome.schemas), job)]
    job.start = len(messages)
    with one_listing():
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


def _replies(messages: list[Message]) -> list[str]:
    return [message["content"] for message in messages if message["role"] == "assistant"]


def _is_repeated(messages: list[Message]) -> bool:
    """Return whether the model's last two replies open with the same long text."""
    *_, earlier, last = _replies(messages)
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
                return rpc.complete(genome.prompt, shaped, tools, job.temperature)
            except rpc.ContextOverflow:
                too_long = shaped
        job.window = int(job.window * SHRINK)
    raise rpc.ContextOverflow


def _call_tool(genome: Genome, call: ToolCall) -> str:
    rpc.request("tool_start", call=call)
    rpc.current().tool_depth += 1
    try:
        result = toolcalls.call(genome.tools, genome.schemas, call)
    finally:
        rpc.current().tool_depth -= 1
    rpc.request("tool_end", call=call, result=result)
    return result


def _add_user_message(messages: list[Message], text: object, source: str) -> None:
    if not isinstance(text, str):
        raise GenomeError(f"{source} must return a string, not {type(text).__name__}")
    messages.append({"role": "user", "content": text})
