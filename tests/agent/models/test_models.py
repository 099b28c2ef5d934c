"""Names, the text protocol, replay, prices and the sorting of errors."""

import random
import subprocess
import sys
from types import SimpleNamespace

import pytest
from genai_prices import Usage as ListedUsage
from genai_prices import calc_price

from cladewright.agent.models import canonical
from cladewright.agent.models.base import ModelSpec, ProviderPayload, Reply, Request, Usage
from cladewright.agent.models.errors import (
    BadRequestError,
    ContextWindowExceeded,
    ErrorClassifier,
    FatalModelError,
    RetryableError,
    ToolsRefused,
)
from cladewright.agent.models.prices import price_for
from cladewright.agent.models.reasoning_cache import ReasoningCache
from cladewright.agent.models.text_protocol import read_calls
from cladewright.errors import UserError

pytestmark = pytest.mark.quick

TOOLS = [{"name": "write", "description": "", "parameters": {}}]
CALL = '{"name": "write", "arguments": {"path": "a"}}'


def test_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert canonical(None).startswith("embedded/")
    assert canonical("claude-haiku-4-5") == "anthropic/claude-haiku-4-5"
    assert canonical("gpt-5.4-mini") == "openai/gpt-5.4-mini"
    assert canonical("openrouter/qwen/qwen3-coder") == "openrouter/qwen/qwen3-coder"
    assert canonical("embedded/./mine") == f"embedded/{tmp_path.resolve()}/mine"
    for name in ("", "llama3", "ollama/", "nobody/model"):
        with pytest.raises(UserError, match="ollama/NAME"):
            canonical(name)


def test_importing_loads_no_sdk():
    code = (
        "import sys, cladewright.agent.models.prices, cladewright.agent.models.reasoning_cache; "
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert not {"anthropic", "openai", "ollama", "mistralrs", "genai_prices", "httpx"} & set(loaded)


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"```tool\n{CALL}\n```",
        f"```tool\n{CALL}",
        f"```tool {CALL}```",
        f"Like so: ```tool\n{CALL}\n```",
        f"```json\n{CALL}\n```",
        f"<tool_call>\n{CALL}\n</tool_call>",
        '```tool\n{"name": "write", "path": "a"}\n```',
    ],
)
def test_calls_are_read_from_text(text):
    (call,) = read_calls(text, TOOLS)["calls"]
    assert (call["name"], call["arguments"]) == ("write", {"path": "a"})


@pytest.mark.parametrize(
    "text",
    [
        "Fixed:\n```python\ndef f():\n    return 1\n```\n",
        f"```python\n{CALL}\n```",
        f"```python\nEXAMPLE = '<tool_call>{CALL}</tool_call>'\n```",
        f"````markdown\n```tool\n{CALL}\n```\n````",
        '```json\n{"name": "my-package"}\n```',
    ],
)
def test_code_blocks_stay_content(text):
    assert read_calls(text, TOOLS) == {"role": "assistant", "content": text}


def test_a_call_may_hold_a_fence_and_stand_beside_code():
    code = "```python\nx = 1\n```"
    call = '```tool\n{"name": "write", "arguments": {"content": "a\n```sh\\nls\\n```\\n"}}\n```'
    message = read_calls(f"{code}\n{call}\n```tool\n{{'name': 'write', oops\n```", TOOLS)
    assert message["content"] == code
    assert [call["arguments"] for call in message["calls"]] == [
        {"content": "a\n```sh\nls\n```\n"},
        "{'name': 'write', oops",
    ]


def test_replay_tells_identical_turns_apart_and_respects_edits():
    ask, answer = {"role": "user", "content": "Go"}, {"role": "assistant", "content": "OK"}
    replay = ReasoningCache()
    replay.remember(Request("", [ask], [], 1), Reply(answer, Usage(), raw="first"))
    replay.remember(Request("", [ask, answer, ask], [], 1), Reply(answer, Usage(), raw="second"))
    assert replay.raw_for("", [ask, answer] * 3, []) == {
        1: ProviderPayload("first", True),
        3: ProviderPayload("second", True),
    }
    assert replay.raw_for("New", [ask, answer] * 2, []) == {
        1: ProviderPayload("first", False),
        3: ProviderPayload("second", False),
    }
    assert replay.raw_for("", [ask, answer], TOOLS) == {1: ProviderPayload("second", False)}
    assert replay.raw_for("", [ask, answer | {"content": "Edited"}], []) == {}


def price(name, local=False, **fields):
    return price_for(SimpleNamespace(name=name, local=local), ModelSpec(name, **fields))


def test_where_a_price_comes_from():
    assert price("anthropic/no-such-model") is None
    assert price("compat/gpt-5.4-mini", base_url="http://127.0.0.1:1/v1") is None
    assert price("ollama/any", local=True).ceiling(10**6, 10**6) == 0
    assert price("ollama/any", local=True, price=(1, 3)).of(Usage(10**6, 10**6, cache_read=500)) == 4
    assert all(price(name) for name in ("gemini/gemini-2.5-pro", "deepseek/deepseek-chat"))


@pytest.mark.parametrize("name", ["anthropic/claude-sonnet-4-5", "openai/gpt-5.4-mini", "openai/gpt-6-luna"])
def test_prices_match_the_table_and_stay_under_the_ceiling(name):
    ours, (provider, model_id), rng = price(name), name.split("/"), random.Random(0)
    for tokens in (1, 200_000, 200_001, *(rng.randrange(1, 900_000) for _ in range(30))):
        written = rng.choice([0, tokens, rng.randrange(tokens)])
        usage = Usage(tokens, rng.randrange(9000), rng.randint(0, tokens - written), written)
        listed = ListedUsage(
            input_tokens=tokens,
            output_tokens=usage.output,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=written,
        )
        assert ours.of(usage) == pytest.approx(
            float(calc_price(listed, model_id, provider_id=provider).total_price)
        )
        assert ours.of(usage) <= ours.ceiling(tokens, usage.output) <= ours.ceiling(tokens + 1, usage.output)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, "Your credit balance is too low to access the Anthropic API", FatalModelError),
        (429, '{"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}', FatalModelError),
        (402, "Insufficient Balance", FatalModelError),
        (400, '[{"error": {"message": "API key not valid. Please pass a valid API key."}}]', FatalModelError),
        (400, "Model Not Exist", FatalModelError),
        (404, "404 page not found", FatalModelError),
        (500, "model requires more system memory (9 GiB) than is available", FatalModelError),
        (429, "You exceeded your current quota, please check your plan and billing details.", RetryableError),
        (502, "<html>Bad Gateway</html>", RetryableError),
        (400, "This model's maximum context length is 8192 tokens.", ContextWindowExceeded),
        (400, "the request exceeds the available context size, try increasing it", ContextWindowExceeded),
        (413, "", ContextWindowExceeded),
        (400, '"auto" tool choice requires --enable-auto-tool-choice', ToolsRefused),
        (500, "tools param requires --jinja flag", ToolsRefused),
        (404, "No endpoints found that support tool use.", ToolsRefused),
        (400, "tools.0.name: String should match pattern", BadRequestError),
    ],
)
def test_errors_are_classified(status, body, kind):
    error = ErrorClassifier("compat/x", "KEY", "").classify(status, body, {})
    assert isinstance(error, kind)
    assert isinstance(error, ToolsRefused) == (kind is ToolsRefused)


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, "", 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({"retry-after": "soon"}, "", None),
        ({}, '{"retryDelay": "12s"}', 12),
    ],
)
def test_retry_after(headers, body, seconds):
    assert ErrorClassifier("compat/x", "KEY", "").classify(429, body, headers).retry_after == seconds
