"""Errors in real servers' own words, and the addresses and proxies through which servers are reached."""

import itertools
import json

import pytest
from scripted import BACKENDS, Say, Scripted, Verbatim
from support import cli_json, make_genome, make_suite, make_task, refusal, solver, turn
from terminal import make_project

from cladewright.agent.host import model_client
from cladewright.agent.host.callbacks import AgentCallbacks
from cladewright.agent.host.model_client import PROBE, CostLimiter, ModelClient, RetriesExhausted
from cladewright.agent.models import connect
from cladewright.agent.models.base import ProviderPayload, Request
from cladewright.agent.models.errors import BadRequestError, ContextWindowExceeded, FatalModelError

HELLO = Request("Be brief.", [{"role": "user", "content": "Hello"}], PROBE.tools, 100)
UNVERIFIED = "Your organization must be verified to stream this model"


def error(status, message, **fields):
    return Verbatim({"error": {"message": message, "code": status, **fields}}, status)


def ollama_error(message):
    return Verbatim({"error": message}, 500)


def ollama_stream(*events):
    return Verbatim("".join(json.dumps(event) + "\n" for event in events))


def ask(server, backend, request=HELLO, **spec):
    client = ModelClient(connect(server.spec(backend, **spec)), None, CostLimiter(1), 0.001, 3600)
    return client.ask(request, AgentCallbacks()).reply


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(model_client, "LASTING_SECONDS", 0)
    monkeypatch.setenv("OPENROUTER_API_KEY", "a-key")


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_account_problem_is_fatal_in_any_words(backend):
    with Scripted(lambda seen: error(400, "Words never seen before")) as server:
        server.answers_probe = False
        with pytest.raises(FatalModelError, match="Words never seen before"):
            ask(server, backend)


def test_doctor_and_a_run_find_an_account_problem_with_one_request(tmp_path):
    with Scripted(lambda seen: error(400, UNVERIFIED)) as server:
        server.answers_probe = False
        flags = [*server.flags("compat"), "--tasks", make_suite(tmp_path, (1, 1, 1))]
        assert UNVERIFIED in cli_json("doctor", *flags, code=1)["checks"][-1]["detail"]
        assert UNVERIFIED in refusal("evolve", *flags)
    assert [seen.body["max_tokens"] for seen in server.seen] == [16, 16]


@pytest.mark.parametrize("refused", ["every request from the third", "only real requests"])
def test_a_run_whose_requests_all_fail_stops_with_nothing_scored(tmp_path, refused):
    count = itertools.count()
    all_refused = refused.startswith("every")

    def script(seen):
        return Say("OK") if all_refused and next(count) < 2 else error(400, UNVERIFIED)

    with Scripted(script) as server:
        server.answers_probe = not all_refused
        message = refusal("evolve", *server.flags("compat"), "--tasks", make_suite(tmp_path, (1, 1, 1)))
    assert UNVERIFIED in message and "--resume" in message
    run = cli_json("show")
    assert {trial["outcome"] for trial in run["trials"]} <= {"unscored"} and run["spent"] == 0


@pytest.mark.parametrize("words", ["Words never seen before", "template: function x not defined"])
def test_a_server_that_has_only_ever_failed_stops_the_run(words):
    with Scripted(lambda seen: ollama_error(words)) as server:
        server.answers_probe = False
        client = ModelClient(connect(server.spec("ollama")), None, CostLimiter(1), 0.001, 5)
        with pytest.raises((FatalModelError, RetriesExhausted), match=words):
            client.probe(AgentCallbacks())
            for _ in range(3):
                client.ask(HELLO, AgentCallbacks())
    assert len(server.seen) == 4


def test_solve_fails_if_every_request_does_though_the_check_passes(tmp_path):
    with Scripted(lambda seen: error(400, UNVERIFIED)) as server:
        server.answers_probe = False
        flags = [*server.flags("compat"), "--check", "true"]
        result = cli_json("solve", "Add mul", *flags, cwd=make_project(tmp_path), code=1)
    assert UNVERIFIED in result["detail"] and not result["solved"]


def test_a_request_that_the_genome_spoils_is_scored(tmp_path):
    orphans = "def shape_history(messages, job):\n    return [m for m in messages if 'calls' not in m]"
    with Scripted(solver) as server:
        flags = ["--tasks", make_task(tmp_path / "task"), "--agent", make_genome(tmp_path / "agent", orphans)]
        (trial,) = cli_json("eval", *server.flags("compat"), *flags)["trials"]
    assert (trial["outcome"], trial["cause"]) == ("fail", "crashed")


def test_one_refusal_among_answers_is_the_agents():
    answers = iter([Say("Hi."), error(400, "Invalid schema for function 'read'")])
    with Scripted(lambda seen: next(answers)) as server:
        client = ModelClient(connect(server.spec("compat")), None, CostLimiter(1), 0.001, 1)
        client.ask(HELLO, AgentCallbacks())
        with pytest.raises(BadRequestError):
            client.ask(HELLO, AgentCallbacks())


@pytest.mark.parametrize(
    ("backend", "answer", "kind", "words"),
    [
        ("ollama", ollama_error("llama runner process has terminated: exit status 2"), FatalModelError, "2"),
        ("ollama", ollama_error("llama-server process has terminated: EOF"), FatalModelError, "EOF"),
        ("ollama", ollama_error("CUDA error: out of memory"), FatalModelError, "CUDA"),
        ("ollama", ollama_error("memory layout cannot be allocated"), FatalModelError, "layout"),
        ("compat", error(500, "Some fault with this request alone"), RetriesExhausted, "alone"),
        ("compat", error(429, "Rate limit exceeded: free-models-per-day."), FatalModelError, "per-day"),
        ("compat", Verbatim("Slow down", 429, {"retry-after": "40000"}), FatalModelError, "Slow down"),
        (
            "compat",
            error(400, "Provider returned error", metadata={"raw": '{"error": {"message": "No region"}}'}),
            RetriesExhausted,
            "Provider returned error: No region",
        ),
    ],
)
def test_a_lasting_error_is_not_retried_for_long(backend, answer, kind, words):
    with Scripted(lambda seen: answer) as server, pytest.raises(kind, match=words):
        ask(server, backend)
    assert len(server.seen) <= 5


@pytest.mark.parametrize(
    ("backend", "answer", "reason"),
    [
        ("ollama", ollama_error("XML syntax error on line 3: unexpected EOF"), "XML syntax error on line 3"),
        ("ollama", ollama_stream({"message": {"thinking": "a"}}, {"error": "empty function name"}), "empty"),
        ("ollama", ollama_error("tool 'reed' not found"), "reed"),
        ("ollama", ollama_error("prediction aborted, token repeat limit reached"), "repeating"),
        ("ollama", ollama_stream(*[{"message": {"content": " ."}, "done": False}] * 31), "repeating"),
        ("compat", error(500, "Failed to parse input at pos 184: usage limit"), "pos 184"),
        ("anthropic", error(500, "Failed to parse input at pos 7"), "pos 7"),
        ("openai", error(400, "tool_use_failed"), "tool_use_failed"),
        ("compat", error(500, "Failed to parse tool call arguments as JSON: parse error"), "as JSON"),
        (
            "compat",
            Verbatim([error(500, "The model produced output that does not match the expected format").body]),
            "does not match",
        ),
    ],
)
def test_what_the_model_garbled_goes_back_to_it_with_the_reason(backend, answer, reason):
    with Scripted(lambda seen: answer) as server:
        message = ask(server, backend).message
    assert reason in message["problem"] and "calls" not in message and len(server.seen) == 1


@pytest.mark.parametrize(
    "words",
    [
        "The number of tokens to keep from the initial prompt is greater than the context length",
        "You passed 31745 input tokens. However, the model's context length is only 32768 tokens",
        "the prompt is longer than the context length currently available to the model",
        "Input prompt (2664 tokens) is too long and exceeds limit of 2048",
        "Range of input length should be [1, 30720]",
        "Your request exceeded model token limit: 8192",
    ],
)
def test_overflow_is_known_in_many_wordings(words):
    with (
        Scripted(lambda seen: Verbatim({"error": words}, 400)) as server,
        pytest.raises(ContextWindowExceeded),
    ):
        ask(server, "compat")


@pytest.mark.parametrize("backend", BACKENDS)
def test_only_remote_servers_are_reached_through_a_proxy(backend, monkeypatch):
    with Scripted(lambda seen: Say("Direct.")) as server, Scripted(lambda seen: Say("Proxied.")) as proxy:
        for name in ("no_proxy", "http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.delenv(name.upper(), raising=False)
        monkeypatch.setenv("HTTP_PROXY", proxy.url("ollama"))
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.port}")
        remote = server.url(backend).replace("127.0.0.1", "model.invalid")
        assert ask(server, backend).message["content"] == "Direct."
        assert ask(server, backend, base_url=remote).message["content"] == "Proxied."
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{proxy.port}")
        with pytest.raises(FatalModelError, match="ALL_PROXY"):
            ask(server, backend, base_url=remote)


@pytest.mark.parametrize(("backend", "path"), [("openai", "/responses"), ("compat", "/chat/completions")])
def test_an_azure_address_keeps_its_query(backend, path, monkeypatch):
    monkeypatch.setenv("CLADEWRIGHT_API_KEY", key := Scripted.ENV["OPENAI_API_KEY"])
    with Scripted(lambda seen: Say("Hi.")) as server:
        for pasted in ("", "/", path):
            ask(server, backend, base_url=f"{server.url(backend)}{pasted}?api-version=preview")
    assert {(seen.target, seen.headers["api-key"]) for seen in server.seen} == {
        (f"/v1{path}?api-version=preview", key)
    }


def test_openrouter_caches_for_claude_and_replays_its_signed_thinking_whole():
    pieces = [{"text": "Let "}, {"text": "me."}, {"signature": "signed"}]
    events = [
        {"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text"} | p]}}]} for p in pieces
    ]
    events += [{"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}]
    with Scripted(lambda seen: Say("Bye.") if turn(seen) else Verbatim(events)) as server:
        server.models |= {"anthropic/claude-haiku-4.5", "qwen/qwen3"}
        reply = ask(server, "compat", name="openrouter/qwen/qwen3")
        history = [*HELLO.messages, reply.message, *HELLO.messages]
        request = Request("Be brief.", history, (), 100, raw={1: ProviderPayload(reply.raw, True)})
        ask(server, "compat", request, name="openrouter/anthropic/claude-haiku-4.5")
    assert "cache_control" not in str(server.seen[0].body)
    turns = server.seen[1].body["messages"]
    assert ["cache_control" in str(sent) for sent in turns] == [True, False, False, True]
    assert turns[2]["reasoning_details"] == [
        {"type": "reasoning.text", "text": "Let me.", "signature": "signed"}
    ]
