"""The child process of the embedded back end. It either prepares weights or serves them."""

import fcntl
import os
import signal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import mistralrs

from .base import Json, Usage
from .errors import BadRequestError, ContextWindowExceeded, FatalModelError

_TEMPLATE_TOKENS = 6  # what a chat template adds to each turn, roughly


def main(job: str, argument: str, channel_fd: str, liveness_fd: str) -> None:
    _die_with_parent(int(liveness_fd))
    channel = Connection(int(channel_fd))
    if job == "serve":
        _serve(Path(argument), channel)
        return
    from .weights import prepare

    try:
        channel.send(("ready", str(prepare(argument, lambda *report: channel.send(("progress", *report))))))
    except FatalModelError as error:
        channel.send(("fatal", str(error)))


def _die_with_parent(liveness_pipe: int) -> None:
    """Exit when the pipe closes. On Linux that raises SIGIO, which works while mistralrs holds the GIL."""
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(liveness_pipe, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(liveness_pipe, fcntl.F_SETFL, os.O_ASYNC)


def _serve(folder: Path, channel: Connection) -> None:
    shards = sorted(path.name for path in folder.glob("*.uqff"))
    # F32, because most CPUs have no fast arithmetic in 16 bits.
    weights: Any = mistralrs.Which.Plain(str(folder), dtype=mistralrs.ModelDType.F32, from_uqff=shards)
    runner = mistralrs.Runner(weights, max_seqs=1, prefix_cache_n=4, token_source="none")
    channel.send(("ready",))
    while True:
        if message := channel.recv():
            number, job = message
            try:
                _generate(runner, number, job, channel)
            except (ContextWindowExceeded, BadRequestError) as refusal:
                channel.send(("refused", number, refusal))


def _generate(runner: mistralrs.Runner, number: int, job: Json, channel: Connection) -> None:
    if channel.poll():
        return  # abandoned before it began
    messages = [
        {"role": turn["role"], "content": turn["content"].encode(errors="replace").decode()}
        for turn in job["messages"]
    ]
    if not messages or job["max_tokens"] < 1:
        raise BadRequestError("a request needs a message, and room for at least one token")
    texts = (turn["content"] or " " for turn in messages)
    prompt_tokens = sum(len(runner.tokenize_text(text, False, None)) + _TEMPLATE_TOKENS for text in texts)
    room = job["window"] - prompt_tokens - _TEMPLATE_TOKENS
    if room <= 0:
        raise ContextWindowExceeded(f"about {prompt_tokens} tokens do not fit a window of {job['window']}")
    request = mistralrs.ChatCompletionRequest(
        model="default",
        messages=messages,
        max_tokens=min(job["max_tokens"], room),
        temperature=job["temperature"],
        stream=True,
        reasoning_effort=job["effort"],
    )
    usage = Usage(prompt_tokens)
    reason = None
    thinking = ""
    try:
        chunks: Any = runner.send_chat_completion_request(request)
        for chunk in chunks:
            if channel.poll():
                return  # dropping the iterator stops the engine
            if text := chunk.choices[0].delta.content:
                channel.send(("text", number, text))
            thinking += chunk.choices[0].delta.reasoning_content or ""
            reason = chunk.choices[0].finish_reason
            if chunk.usage:
                usage = Usage(chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
    except ValueError as error:
        if "template" in str(error).lower():
            raise BadRequestError(str(error)) from None
        if "length" in str(error):
            raise ContextWindowExceeded(str(error)) from None
        raise
    channel.send(("done", number, usage, reason == "length", thinking))
