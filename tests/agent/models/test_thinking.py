"""Models that think: effort, room for the reply, replayed thinking, and replies that are cut off."""

import json

import pytest
from scripted import BACKENDS, Say, Scripted, Verbatim
from support import cli_json, make_genome, make_task, refusal, turn

from cladewright.agent.host.callbacks import AgentCallbacks
from cladewright.agent.host.conversation import Conversation
from cladewright.agent.host.model_client import CostLimiter, CostLimitExceeded, ModelClient
from cladewright.agent.host.runtime import model_specs
from cladewright.agent.models import connect
from cladewright.agent.models.prices import Price
from cladewright.agent.models.thinking import split_thinking
from cladewright.config import Limits, load_settings

BASH = {"name": "bash", "description": "Run.", "parameters": {"type": "object", "properties": {}}}
HELLO = [{"role": "user", "content": "Hello"}]
FIX = ("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"})
REJECTED = '<tool_call>{"name": "bash", "arguments": {"command": "rm calc.py"}}</tool_call>'


def conversation(server, backend, cap=10, limits=None, **spec):
    client = ModelClient(connect(server.spec(backend, **spec)), Price.flat(0, 10), CostLimiter(cap), 0.01, 5)
    return Conversation(client, limits or Limits(), AgentCallbacks())


def room(seen):
    body = seen.body
    return body.get("max_tokens") or body.get("max_output_tokens") or body["options"]["num_predict"]


def needs(tokens):
    """A model that thinks for this long before it answers."""

    def script(seen):
        if room(seen) < tokens:
            return Say(thinking="hmm ", cut_short=True)
        return Say("Done.", thinking="hmm " * 10)

    return script


@pytest.mark.parametrize(
    ("name", "effort", "sent"),
    [
        ("ollama/scripted", "none", {"think": False}),
        ("ollama/scripted", "max", {"think": "high"}),
        ("ollama/scripted", None, {"think": None}),
        ("openai/gpt-5.4-mini", "low", {"reasoning": {"effort": "low"}}),
        ("anthropic/claude-haiku-4-5", "none", {"thinking": {"type": "disabled"}}),
        ("anthropic/claude-haiku-4-5", "high", {"output_config": {"effort": "high"}}),
        ("compat/scripted", "none", {"chat_template_kwargs": {"enable_thinking": False}}),
        ("compat/scripted", "none", {"reasoning_effort": "none"}),
        ("gemini/scripted", "low", {"reasoning_effort": "low", "chat_template_kwargs": None}),
        ("deepseek/scripted", "none", {"thinking": {"type": "disabled"}}),
        ("openrouter/scripted", "high", {"reasoning": {"effort": "high"}}),
    ],
)
def test_effort_is_sent_in_each_providers_form(name, effort, sent, monkeypatch):
    provider = name.partition("/")[0]
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "a-key")
    with Scripted(lambda seen: Say("Hi.")) as server:
        server.thinks = True
        backend = provider if provider in BACKENDS else "compat"
        conversation(server, backend, name=name, effort=effort).ask("", HELLO)
    assert {key: server.seen[0].body.get(key) for key in sent} == sent


def test_effort_falls_back_to_what_the_model_takes():
    def haiku(seen):
        refused = Verbatim({"error": {"message": "adaptive thinking is not supported on this model"}}, 400)
        return refused if "output_config" in seen.body else Say("Hi.")

    with Scripted(haiku) as server:
        conversation(server, "anthropic", effort="low").ask("", HELLO)
        conversation(server, "ollama", effort="low").ask("", HELLO)
    assert server.seen[1].body["thinking"] == {"type": "enabled", "budget_tokens": 2048}
    assert "think" not in server.seen[2].body


def test_effort_is_a_setting_that_only_the_same_model_inherits(monkeypatch):
    monkeypatch.setenv("CLADEWRIGHT_EFFORT", "Off")
    cases = [({}, "none"), ({"editor_effort": "high"}, "high"), ({"editor_model": "gpt-5.4"}, None)]
    for flags, editors in cases:
        assert [spec.effort for spec in model_specs(load_settings(**flags))] == ["none", editors]
    assert "'medium'" in refusal("eval", "--effort", "lots")


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_model_that_is_known_or_seen_to_think_gets_room(backend):
    with Scripted(needs(25_000)) as server:
        server.thinks = True
        talk = conversation(server, backend)
        stops = [talk.ask("", HELLO).get("cut_off") for _ in range(2)]
    assert stops == [None if backend in ("ollama", "openai") else True, None]


def test_max_reply_tokens_is_limited_only_by_the_window():
    with Scripted(lambda seen: Say("Hi.")) as server:
        for limit in (100, 12_000, 50_000):
            conversation(server, "ollama", limits=Limits(max_reply_tokens=limit)).ask("", HELLO)
    assert [room(seen) for seen in server.seen[:2]] == [100, 12_000]
    assert 15_000 < room(server.seen[2]) < 16_384


def test_the_room_gives_way_to_the_provider_and_the_cap():
    too_large = Verbatim({"error": {"message": "max_tokens is too large: at most 16384"}}, 400)
    with Scripted(lambda seen: too_large if room(seen) > 16_384 else Say("Hi.")) as server:
        assert conversation(server, "compat", effort="high").ask("", HELLO)["content"] == "Hi."
        assert conversation(server, "openai", cap=0.1).ask("", HELLO)["content"] == "Hi."
        server.script = needs(20_000)
        with pytest.raises(CostLimitExceeded):
            conversation(server, "openai", cap=0.1).ask("", HELLO)


@pytest.mark.parametrize("backend", BACKENDS)
def test_old_thinking_is_dropped_first(backend):
    def script(seen):
        assert len(json.dumps(seen.body)) // 4 + room(seen) <= 16_384 and room(seen) >= 4096
        return Say(calls=[("bash", {})], thinking=f"<{turn(seen)}>" + "hmm " * 1200, usage=(100, 1210))

    with Scripted(script) as server:
        server.thinks = True
        talk, messages = conversation(server, backend, window=16_384), [*HELLO]
        for _ in range(20):
            reply = talk.ask("", messages, [BASH])
            messages += [reply, {"role": "tool", "content": "ok", "call_id": reply["calls"][0]["id"]}]
    last = json.dumps(server.seen[-1].body)
    assert len(server.seen) == 20
    assert "<0>" not in last and ("<18>" in last or backend == "anthropic")


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>\na\n</think>\n\nb", "b"),
        ('It is "odd.</think>b', "b"),
        ("```python\nx = 1\n```\nNo.\n</think>\n```python\nx = 2\n```", "```python\nx = 2\n```"),
        ("<think>it ends at `</think>`, so a</think>b\n<think>c", "b"),
        ("[THINK]a[/THINK]b", "b"),
        ("<reasoning>a</reasoning>b", "b"),
        ("<think>a", ""),
        ("Look for the `</think>` tag, after <think>.", None),
        ('{"name": "write", "arguments": {"content": "a \\"</think>\\" b"}}', None),
        ("```xml\n<think>\na\n</think>\n```", None),
    ],
)
def test_thinking_is_split_from_the_answer(text, answer):
    assert split_thinking(text).answer == (text if answer is None else answer)


@pytest.mark.parametrize("backend", ["compat", "ollama"])
@pytest.mark.parametrize("native_tools", [True, False])
def test_nothing_inside_a_thought_is_run(backend, native_tools):
    says = [
        Say(f"{REJECTED} No, that is rash.</think>Done."),
        Say(f"<think>{REJECTED}", cut_short=True),
        Say(f"Perhaps {REJECTED} or", cut_short=True),
        Say("<think>Perhaps", [("bash", {})] if native_tools else []),
        Say(thinking=REJECTED),
    ]
    with Scripted(lambda seen: says.pop(0), native_tools=native_tools) as server:
        talk = conversation(server, backend)
        first, *rest = [talk.ask("", HELLO, [BASH]) for _ in range(len(says))]
    assert first == {"role": "assistant", "content": "Done."}
    assert all("problem" in reply and "calls" not in reply and not reply["content"] for reply in rest)


def test_an_incomplete_reply_is_explained_to_the_model_and_named_in_the_result(tmp_path):
    for name in ("cut", "recovers", "reasoning"):
        make_task(tmp_path / "tasks" / name, note=name)
    hook = "def shape_history(messages, job):\n    cuts = sum('cut_off' in m for m in messages)\n"
    hook += "    messages[0]['content'] += f' cuts={cuts}'\n    return messages"

    def script(seen):
        job = seen.messages[0]["content"].partition("\n")[0]
        if job.endswith("cut") or (job.endswith("recovers") and not turn(seen)):
            return Say(thinking="hmm", cut_short=True)
        if not turn(seen):
            return Say(thinking=REJECTED)
        return Say(calls=[FIX]) if turn(seen) == 1 else Say("Done.")

    with Scripted(script) as server:
        flags = ["--agent", make_genome(tmp_path / "agent", hook), "--max-rounds", 0, "--effort", "low"]
        trials = cli_json("eval", *server.flags("compat"), "--tasks", tmp_path / "tasks", *flags)["trials"]
    assert [(trial["cause"], trial["steps"]) for trial in trials] == [("reply cut off", 3), ("", 3), ("", 3)]
    told = "\n".join(seen.text for seen in server.seen)
    assert "cut off at its length limit" in told and "inside your thinking" in told and "cuts=2" in told
    assert "still wrong" not in told


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_call_in_which_a_reply_was_cut_off_is_not_made(backend):
    calls = [("bash", {"command": "ls"}), ("bash", {"command": "rm -r half"})]
    with Scripted(lambda seen: Say(calls=calls, thinking="hmm", cut_short=True)) as server:
        talk = conversation(server, backend)
        reply = talk.ask("", HELLO, [BASH])
        result = {"role": "tool", "content": "ok", "call_id": reply["calls"][0]["id"]}
        talk.ask("", [*HELLO, reply, result], [BASH])
    assert [call["arguments"] for call in reply["calls"]] == [{"command": "ls"}]
    assert "half" not in json.dumps(server.seen[1].body)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_reply_that_is_only_thinking_is_not_the_end(backend):
    with Scripted(lambda seen: Say(thinking=REJECTED)) as server:
        assert "inside your thinking" in conversation(server, backend).ask("", HELLO, [BASH])["problem"]


def test_a_first_reply_that_is_cut_off_may_be_a_thought():
    with Scripted(lambda seen: Say(f"Perhaps {REJECTED} or", cut_short=True)) as server:
        assert "calls" not in conversation(server, "compat").ask("", HELLO, [BASH])


@pytest.mark.parametrize("backend", ["compat", "ollama"])
def test_a_call_that_the_server_parsed_out_of_a_thought_is_not_made(backend):
    call = {"id": "a", "index": 0, "function": {"name": "bash", "arguments": {}}}
    deltas = [
        {"content": "Perhaps"},
        {"tool_calls": [call]},
        {"content": "No.</th"},
        {"content": "ink>Done."},
    ]
    answer = Verbatim([{"choices": [{"delta": delta, "finish_reason": "stop"}]} for delta in deltas])
    if backend == "ollama":
        answer = Verbatim("\n".join(json.dumps({"message": delta, "done": True}) for delta in deltas))
    with Scripted(lambda seen: answer) as server:
        assert conversation(server, backend).ask("", HELLO, [BASH]) == {
            "role": "assistant",
            "content": "Done.",
        }


@pytest.mark.parametrize("passage", ["No. ", "Wait, let me look at the test again.\n" * 7 + "So: no.\n"])
def test_a_local_model_that_repeats_a_passage_is_stopped_and_told(passage):
    pieces = ["I see. ", *[passage] * (20_000 // len(passage))]
    lines = [json.dumps({"message": {"content": piece}, "done": False}) for piece in pieces]
    with Scripted(lambda seen: Verbatim("\n".join(lines))) as server:
        talk = conversation(server, "ollama")
        reply = talk.ask("", HELLO, [BASH])
    assert "repeating itself" in reply["problem"] and reply["content"].startswith("I see. " + passage.strip())
    assert len(reply["content"]) < 1000 and talk.trajectory.tokens < 1200


def test_a_long_reply_of_similar_lines_is_not_taken_for_a_loop():
    text = "".join(f"assert table[{row}] == [{'0, ' * 80}]\n" for row in range(60))
    with Scripted(lambda seen: Say(text)) as server:
        assert conversation(server, "ollama").ask("", HELLO, [BASH]) == {"role": "assistant", "content": text}
