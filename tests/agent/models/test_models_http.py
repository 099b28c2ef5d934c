"""The four HTTP back ends, each through its real SDK."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from scripted import BACKENDS, WINDOW, Fault, Say, Scripted, Verbatim

from cladewright.agent.models import connect
from cladewright.agent.models.base import ModelSpec, Request, Usage
from cladewright.agent.models.errors import (
    BadRequestError,
    ContextWindowExceeded,
    FatalModelError,
    RetryableError,
)
from cladewright.agent.models.reasoning_cache import ReasoningCache

NESTED = {"type": "object", "properties": {"cwd": {"type": "string"}}}
BASH = {
    "name": "bash",
    "description": "Run a command.",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}, "options": NESTED}},
}
LIST_FILES = ("bash", {"command": "ls"})
KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "compat": "CLADEWRIGHT_API_KEY",
    "ollama": "OLLAMA_API_KEY",
}
every_backend = pytest.mark.parametrize("backend", BACKENDS)
hosted_backends = pytest.mark.parametrize("backend", ["anthropic", "openai", "compat"])


@pytest.fixture(autouse=True)
def only_dummy_keys(monkeypatch):
    providers = ("ANTHROPIC_", "OPENAI_", "OLLAMA_", "GEMINI_", "DEEPSEEK_", "OPENROUTER_", "CLADEWRIGHT_API")
    for variable in [name for name in os.environ if name.startswith(providers)]:
        monkeypatch.delenv(variable)
    for variable, key in Scripted.ENV.items():
        monkeypatch.setenv(variable, key)


def user(text):
    return {"role": "user", "content": text}


def result_for(message):
    return {"role": "tool", "content": "a.py", "call_id": message["calls"][0]["id"]}


def ask(model, messages=None, tools=(BASH,), on_text=len, **fields):
    return model.complete(Request("Be brief.", messages or [user("Hello")], tools, 100, **fields), on_text)


def in_order(*answers):
    remaining = iter(answers)
    return lambda seen: next(remaining)


def delta(finish_reason=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish_reason}]}


@every_backend
@pytest.mark.parametrize("streams", [True, False])
@pytest.mark.quick
def test_a_tool_round_trip(backend, streams):
    text = "Looking\u2028around\x85é. " * 10
    with Scripted(in_order(Say(text, [LIST_FILES] * 2, (30, 7)), Say("Done.")), streams=streams) as server:
        model, streamed = connect(server.spec(backend)), []
        reply = ask(model, on_text=streamed.append)
        calls = reply.message["calls"]
        results = [{"role": "tool", "content": "a.py", "call_id": call["id"]} for call in calls]
        history = [user("Hello"), reply.message, *results]
        assert ask(model, history).message == {"role": "assistant", "content": "Done."}
    assert "".join(streamed) == reply.message["content"] == text
    assert (len(streamed) > 1) == streams
    assert [(call["name"], call["arguments"]) for call in calls] == [LIST_FILES] * 2
    assert (reply.usage, reply.stop) == (Usage(30, 7), "done")
    seen = server.seen[1]
    assert (seen.system, seen.messages, seen.tools) == ("Be brief.", history, ["bash"])
    assert json.dumps(NESTED) in json.dumps(seen.body)
    assert ("temperature" in json.dumps(seen.body)) == model.local == (backend == "ollama")


@every_backend
def test_untidy_histories_are_accepted(backend):
    call = {"id": "made.up:1", "name": "bash", "arguments": "{broken"}
    history = [
        user(""),
        user("lone \udc80 surrogate"),
        {"role": "assistant", "content": " ", "calls": []},
        user("\n"),
        {"role": "assistant", "content": "", "calls": [call]},
        {"role": "tool", "content": "", "call_id": call["id"]},
        user("Go on"),
    ]
    untouched = json.dumps(history)
    with Scripted(lambda seen: Say()) as server:
        model = connect(server.spec(backend))
        for tools in ([BASH], []):
            assert model.complete(Request("", history, tools, 1), len).message["content"] == ""
    assert json.dumps(history) == untouched


@every_backend
def test_every_fault_is_classified_and_tried_once(backend):
    expected = {
        "rate_limit": RetryableError,
        "server_error": RetryableError,
        "reset": RetryableError,
        "mid_stream": RetryableError,
        "cut_off": RetryableError,
        "dead_key": FatalModelError,
        "quota": FatalModelError,
        "overflow": ContextWindowExceeded,
    }
    with Scripted(in_order(*(Fault(kind, retry_after=7) for kind in expected), Say("Back."))) as server:
        model = connect(server.spec(backend))
        for kind, error in expected.items():
            with pytest.raises(error) as caught:
                ask(model)
            assert not any(key in str(caught.value) for key in Scripted.ENV.values())
            if error is RetryableError:
                assert caught.value.retry_after == (7 if kind == "rate_limit" else None)
        assert ask(model).message["content"] == "Back."


@every_backend
@pytest.mark.parametrize("silence", [Fault("stall"), Say(delay=60)])
def test_a_stall_is_transient(backend, silence):
    with Scripted(lambda seen: silence) as server, pytest.raises(RetryableError, match="no answer"):
        ask(connect(server.spec(backend, stall_seconds=0.05)))


@every_backend
def test_a_stopped_server_is_fatal_at_first_and_transient_later(backend):
    with Scripted(lambda seen: Say("Up.")) as server:
        model = connect(server.spec(backend))
    with pytest.raises(RetryableError):
        ask(model)
    with pytest.raises(FatalModelError, match=f"cannot reach .*{server.port}"):
        connect(server.spec(backend))
    with Scripted(server.script, port=server.port):
        assert ask(model).message["content"] == "Up."


@every_backend
def test_connect_names_what_is_wrong(backend, monkeypatch):
    with Scripted(None) as server:
        with pytest.raises(FatalModelError, match=f"no model {backend}/nope"):
            connect(server.spec(backend, name=f"{backend}/nope"))
        with pytest.raises(FatalModelError, match="not valid"):
            connect(server.spec(backend, base_url="http://127.0.0.1:port"))
        monkeypatch.setenv(KEY_VARIABLES[backend], "dead-secret")
        with pytest.raises(FatalModelError, match=KEY_VARIABLES[backend]) as caught:
            connect(server.spec(backend))
    assert "dead-secret" not in str(caught.value)
    assert not server.seen


@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini", "deepseek", "openrouter"])
def test_a_missing_key_is_named(provider, monkeypatch):
    variable = f"{provider.upper()}_API_KEY"
    monkeypatch.delenv(variable, raising=False)
    with Scripted(None) as server, pytest.raises(FatalModelError, match=f"Set {variable}"):
        connect(server.spec("compat", name=f"{provider}/scripted"))


def test_compat_needs_a_base_url():
    with pytest.raises(FatalModelError, match="--base-url"):
        connect(ModelSpec("compat/scripted"))


@pytest.mark.parametrize(
    ("backend", "variable"),
    [("anthropic", "ANTHROPIC_BASE_URL"), ("openai", "OPENAI_BASE_URL"), ("ollama", "OLLAMA_HOST")],
)
def test_the_usual_url_variables_work(backend, variable, monkeypatch):
    with Scripted(lambda seen: Say("Here.")) as server:
        monkeypatch.setenv(variable, server.url(backend))
        assert ask(connect(server.spec(backend, base_url=None))).message["content"] == "Here."


@every_backend
def test_a_server_with_only_the_chat_endpoint_works(backend):
    odd_answers = [Verbatim({"error": "no such route"}, status) for status in (403, 404, 405, 429, 501, 503)]
    odd_answers += [Verbatim("<html>"), Verbatim({"data": 3, "model_info": [], "max_input_tokens": "many"})]
    with Scripted(lambda seen: Say("Fine.")) as server:
        for server.look_up in odd_answers:
            model = connect(server.spec(backend))
            assert model.window > 0
            assert ask(model).message["content"] == "Fine."


@every_backend
def test_an_error_from_on_text_passes_unchanged(backend):
    def give_up(text):
        raise KeyError("mine")

    with Scripted(lambda seen: Say("Words.")) as server:
        model = connect(server.spec(backend))
        with pytest.raises(KeyError, match="mine"):
            ask(model, on_text=give_up)
        assert ask(model).message["content"] == "Words."


@every_backend
def test_threads_get_their_own_replies(backend):
    with Scripted(lambda seen: Say(seen.messages[0]["content"], cut_short=True)) as server:
        model, texts = connect(server.spec(backend)), [f"{number} " * 50 for number in range(32)]
        with ThreadPoolExecutor(16) as pool:
            replies = list(pool.map(lambda text: ask(model, [user(text)]), texts))
    assert [(reply.message["content"], reply.stop) for reply in replies] == [
        (text, "length") for text in texts
    ]
    assert sum(reply.usage.total for reply in replies) == server.billed.total


@every_backend
def test_missing_usage_is_estimated(backend):
    with Scripted(lambda seen: Say("word " * 80, usage=(0, 0))) as server:
        usage = ask(connect(server.spec(backend)), [user("word " * 800)]).usage
    assert 1000 <= usage.input <= 1200
    assert 100 <= usage.output <= 120


@hosted_backends
def test_cached_tokens_broken_arguments_and_orphan_results(backend):
    usage = Usage(1000, 5, cache_read=700, cache_write=200)
    with Scripted(lambda seen: Say(calls=[("bash", '{"command": "l')], usage=usage)) as server:
        model = connect(server.spec(backend))
        reply = ask(model)
        with pytest.raises(BadRequestError):
            ask(model, [user("Hello"), result_for(reply.message)])
    assert reply.usage == usage
    assert reply.message["calls"][0]["arguments"] == '{"command": "l'


@every_backend
def test_reasoning_is_replayed(backend):
    with Scripted(lambda seen: Say(calls=[LIST_FILES], thinking="pondering")) as server:
        model, replay = connect(server.spec(backend)), ReasoningCache()

        def step(messages):
            request = Request("Be brief.", messages, [BASH], 100)
            request = replace(request, raw=replay.raw_for(request.system, messages, request.tools))
            reply = model.complete(request, len)
            replay.remember(request, reply)
            return json.loads(json.dumps([*messages, reply.message, result_for(reply.message)]))

        history = step(step(step([user("Hello")])))
        step(step([user("Rewritten"), *history[1:]]))
    replayed = [json.dumps(seen.body).count("pondering") for seen in server.seen]
    assert replayed == ([0, 1, 2, 0, 1] if backend == "anthropic" else [0, 1, 2, 3, 4])


def test_anthropic_caches_and_openai_stores_nothing():
    with Scripted(lambda seen: Say("Hi.")) as server:
        ask(connect(server.spec("anthropic")))
        ask(connect(server.spec("openai")))
    anthropic, openai = (seen.body for seen in server.seen)
    assert "cache_control" in anthropic["system"][0]
    assert "cache_control" in anthropic["messages"][-1]["content"][-1]
    assert openai["store"] is False


@pytest.mark.parametrize(
    ("backend", "body", "stop"),
    [
        ("anthropic", {"type": "message", "content": [], "stop_reason": "refusal"}, "refusal"),
        ("anthropic", {"type": "message", "content": [], "stop_reason": "pause_turn"}, "length"),
        ("openai", {"output": [{"type": "message", "content": [{"refusal": "No."}]}]}, "refusal"),
        (
            "openai",
            {"output": [{"type": "reasoning"}], "incomplete_details": {"reason": "steered"}},
            "length",
        ),
    ],
)
def test_unusual_stops_leave_nothing_that_breaks_a_replay(backend, body, stop):
    with Scripted(lambda seen: Verbatim(json.dumps(body, indent=2))) as server:
        reply = ask(connect(server.spec(backend)))
    assert reply.stop == stop
    assert bool(reply.raw) == bool(reply.message["content"])


@every_backend
def test_nonsense_is_never_a_reply(backend):
    wrong_shapes = {"type": "content_block_delta", "choices": [1], "message": 1}
    nonsense = [Verbatim(""), Verbatim("data: {half"), Verbatim("[1]"), Verbatim([wrong_shapes])]
    with Scripted(in_order(*nonsense, Verbatim("<html>", headers={"content-type": "text/html"}))) as server:
        model = connect(server.spec(backend))
        for error in [RetryableError] * len(nonsense) + [FatalModelError]:
            with pytest.raises(error):
                ask(model)


def test_compat_sends_nothing_of_openai(monkeypatch):
    for variable in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(variable, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: private\nauthorization: Bearer private")
    with Scripted(lambda seen: Say("Hi.")) as server:
        ask(connect(server.spec("compat")))
        monkeypatch.setenv("CLADEWRIGHT_API_KEY", "ours")
        ask(connect(server.spec("compat")))
    assert [seen.headers.get("authorization") for seen in server.seen] == [None, "Bearer ours"]
    assert "private" not in str([seen.headers for seen in server.seen])


def test_compat_accepts_an_unlisted_model_that_the_server_answers_to():
    with Scripted(lambda seen: Say("Hi.")) as server:
        server.models.add("alias")
        assert ask(connect(server.spec("compat", name="compat/alias"))).message["content"] == "Hi."
        assert connect(server.spec("compat")).window == WINDOW
        assert connect(server.spec("compat", window=999)).window == 999


@hosted_backends
def test_ollama_drops_no_message_whichever_api_it_is_named_with(backend, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "for-another-server")
    monkeypatch.setenv(KEY_VARIABLES[backend], "for-this-server")
    with Scripted(lambda seen: Say("Looking.", [LIST_FILES])) as server:
        server.is_ollama = True
        model = connect(server.spec(backend))
        assert ask(model).message["calls"][0]["name"] == "bash"
        with pytest.raises(ContextWindowExceeded):
            ask(model, [user("word " * 20_000)])
    (seen,) = server.seen
    assert (seen.body["truncate"], seen.body["options"]["num_ctx"]) == (False, 16_384)
    assert (model.name, model.local) == (server.spec(backend).name, False)
    assert "for-this-server" in str(seen.headers) and "for-another" not in str(seen.headers)


def test_compat_takes_the_window_of_a_llama_cpp_server_by_any_name():
    with Scripted(lambda seen: Say("Hi.")) as server:
        server.look_up = Verbatim({"data": [{"id": "a.gguf", "meta": {"n_ctx": 4096, "n_ctx_train": 65536}}]})
        assert connect(server.spec("compat")).window == 4096


@pytest.mark.parametrize("backend", ["compat", "ollama"])
def test_a_call_that_the_server_passes_on_as_text_is_made_and_replayed_as_a_call(backend):
    written = 'Let me look.\n```json\n{"name": "bash", "arguments": {"command": "ls"}}\n```'
    with Scripted(in_order(Say(written), Say("Done."))) as server:
        model, replay = connect(server.spec(backend)), ReasoningCache()
        reply = ask(model)
        replay.remember(Request("Be brief.", [user("Hello")], (BASH,), 100), reply)
        history = [user("Hello"), reply.message, result_for(reply.message)]
        ask(model, history, raw=replay.raw_for("Be brief.", history, (BASH,)))
    turn = server.seen[1].messages[1]
    assert turn["content"] == "Let me look."
    assert [(call["name"], call["arguments"]) for call in turn["calls"]] == [LIST_FILES]


def test_compat_drops_options_that_the_server_refuses():
    refusals = ["Extra inputs are not permitted: stream_options", "Use 'max_completion_tokens' instead."]
    with Scripted(in_order(*(Verbatim({"error": text}, 400) for text in refusals), Say("Hi."))) as server:
        assert ask(connect(server.spec("compat"))).message["content"] == "Hi."
    assert server.seen[-1].body.keys() == {"model", "messages", "max_completion_tokens", "stream", "tools"}


def test_gemini_calls_have_no_index_and_carry_signatures(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "gemini-key")
    signature = {"google": {"thought_signature": "signed"}}
    call = {"id": "", "function": {"name": "bash", "arguments": "{}"}}
    counts = {"usage": {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}}
    events = [
        delta(tool_calls=[call | {"extra_content": signature}]),
        delta("stop", tool_calls=[call]),
        counts,
    ]
    with Scripted(lambda seen: Verbatim(events)) as server:
        reply = ask(connect(server.spec("compat", name="gemini/scripted")))
    assert len({call["id"] for call in reply.message["calls"]}) == 2
    assert reply.raw[1] == [{"extra_content": signature}, {}]
    assert reply.usage == Usage(10, 105)


@pytest.mark.parametrize("backend", ["compat", "ollama"])
def test_a_model_without_tools_gets_the_text_protocol(backend):
    written = 'Let me look.\n```tool\n{"name": "bash", "arguments": {"command": "ls"}}\n```'
    with Scripted(lambda seen: Say(written), native_tools=False) as server:
        model = connect(server.spec(backend))
        assert model.native_tools == (backend == "compat")  # which finds out only by asking
        message = ask(model).message
        ask(model, [user("Hello"), message, result_for(message)])
        assert "calls" not in ask(model, tools=[]).message
    assert not model.native_tools
    assert "bash(command?, options?): Run a command." in server.seen[0].system
    assert server.seen[1].messages[1:] == [
        {"role": "assistant", "content": written},
        user("Result of bash:\na.py"),
    ]
    assert server.seen[2].system == "Be brief."


def test_ollama_never_truncates_silently():
    with Scripted(lambda seen: Say("Hi.", usage=(512, 1))) as server:
        model = connect(server.spec("ollama", window=512))
        for text in ("word " * 1000, "filled the window, by the server's count"):
            with pytest.raises(ContextWindowExceeded):
                ask(model, [user(text)])
    (seen,) = server.seen
    assert (seen.body["options"]["num_ctx"], seen.body["truncate"]) == (512, False)


@pytest.mark.parametrize("status", [500, 200])
def test_ollama_unparsable_and_plain_text_calls(status):
    error = """error parsing tool call: raw='{"name": "bash", oops', err=invalid character 'o'"""
    plain = '{"name": "bash", "arguments": {"command": "ls"}}'
    with Scripted(in_order(Verbatim({"error": error}, status), Say(plain))) as server:
        model = connect(server.spec("ollama"))
        unparsed, written = ask(model), ask(model)
    assert "calls" not in unparsed.message and error in unparsed.message["problem"]
    assert [(call["name"], call["arguments"]) for call in written.message["calls"]] == [LIST_FILES]
