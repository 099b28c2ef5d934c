"""Trimming a history leaves each call with its result."""

from hypothesis import given
from hypothesis import strategies as st

from cladewright.agent.interactive.context_window import fit, repair_tool_calls

TEXTS = st.sampled_from([0, 20, 400, 3000]).map(lambda length: "é" * length)
# Some servers put a whole reasoning signature in a call's id.
IDS = st.sampled_from(["a", "b", "c", "d" * 300])
CALLS = st.builds(lambda id, text: {"id": id, "name": "bash", "arguments": {"command": text}}, IDS, TEXTS)
MESSAGES = st.one_of(
    st.fixed_dictionaries({"role": st.just("user"), "content": TEXTS}),
    st.fixed_dictionaries(
        {"role": st.just("assistant"), "content": TEXTS},
        optional={"calls": st.lists(CALLS, min_size=1, max_size=3)},
    ),
    st.fixed_dictionaries({"role": st.just("tool"), "content": TEXTS, "call_id": IDS}),
)


@given(st.lists(MESSAGES, max_size=6), st.lists(MESSAGES, max_size=6), st.integers(-100, 20_000))
def test_a_trimmed_history_keeps_the_request_and_each_call_with_its_result(earlier, later, room):
    request = {"role": "user", "content": "Fix it."}
    trimmed = fit(repair_tool_calls([*earlier, request, *later]), room, request["content"])
    assert trimmed[0]["role"] == "user"
    assert request in trimmed
    unanswered = []
    for message in trimmed:
        if message["role"] == "tool":
            assert message["call_id"] in unanswered
            unanswered.remove(message["call_id"])
        else:
            assert not unanswered
            unanswered = [call["id"] for call in message.get("calls", [])]
    assert not unanswered
