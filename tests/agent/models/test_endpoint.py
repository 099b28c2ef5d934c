"""Stream parsing does not depend on chunk boundaries."""

import json

import httpx
from hypothesis import given
from hypothesis import strategies as st
from support import cut_at

from cladewright.agent.models.endpoint import Endpoint, Transport

TEXTS = st.text('a é🙂\n\r\u2028\x85"', min_size=1, max_size=6)
FRAMES = {
    "server-sent events": "event: delta\ndata: {}\n\n",
    "with CRLF and comments": ": ping\r\n\r\ndata:{}\r\n\r\n",
    "JSON lines": "{}\n",
}


def texts_in(events):
    for event in events:
        yield event["text"]


@given(st.lists(TEXTS), st.sampled_from(list(FRAMES.values())), st.booleans(), st.lists(st.integers(0)))
def test_the_events_do_not_depend_on_the_chunks(texts, frame, ends_in_a_newline, cuts):
    body = "".join(frame.format(json.dumps({"text": text}, ensure_ascii=False)) for text in texts)
    chunks = cut_at(cuts, (body if ends_in_a_newline else body.rstrip()).encode())
    transport = Transport(lambda *request: httpx.Response(200, content=iter(chunks)), httpx)
    received = []
    Endpoint("http://127.0.0.1", transport, None, 60).stream("/chat", {}, texts_in, received.append)
    assert received == texts
