"""A Chat Completions server on this machine, which relays the replies of a frontier model, or a person.

    python benchmarks/relay.py serve DIR --port 8765
    cladewright evolve --editor-model compat/relay --editor-base-url http://127.0.0.1:8765/v1 \\
        --editor-price 0,0
    python benchmarks/relay.py next DIR                 # wait for a request, and print it
    python benchmarks/relay.py reply DIR/001 < reply    # answer it, and print that conversation's next one

Each conversation has a folder in DIR, with the files 001.request, 001.reply and so on. A later request shows
only what is new. Given DIR itself, `reply` answers the oldest request, and prints whichever is next.

A reply is text, and then any number of tool calls:

    I will raise the limit.
    @@call edit
    @@path context.py
    @@old
    LIMIT = 1
    @@new
    LIMIT = 2

An argument is the rest of its line and the lines below, without the last line break. Token counts are
estimates, at four characters each, and are logged in DIR/usage.tsv.
"""

import argparse
import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CHARS_PER_TOKEN = 4
POLL_SECONDS, HEARTBEAT_SECONDS = 0.1, 5
CONNECTION_TEST = "This is a connection test."


def parse_reply(text):
    """Return a reply's text, and its calls as (name, arguments)."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    content, *fields = re.split(r"(?m)^@@(\w+)(?: *\n| |\Z)", text)
    calls = []
    for name, value in zip(fields[::2], fields[1::2], strict=True):
        if name == "call":
            calls.append((value.strip(), {}))
        elif calls:
            calls[-1][1][name] = value.removesuffix("\n")
        else:
            raise ValueError(f"@@{name} comes before any `@@call TOOL`.")
    if not (content.strip() or calls):
        raise ValueError("The reply is empty.")
    return content.strip(), calls


def render(messages, tools):
    """Return a request as plain text."""
    blocks = []
    for tool in (tool["function"] for tool in tools):
        fields = tool["parameters"]["properties"]
        signature = ", ".join(f"{name}: {field['type']}" for name, field in fields.items())
        blocks.append(f"===== tool {tool['name']}({signature})\n{tool['description']}")
    for message in messages:
        calls = [json.dumps(call["function"]) for call in message.get("tool_calls", [])]
        role = "result" if message["role"] == "tool" else message["role"]
        blocks.append("\n".join([f"===== {role}", message["content"] or "", *calls]))
    return "\n\n".join(blocks) + "\n"


def write(path, text):
    """Write a file so that no reader sees half of it."""
    draft = path.with_suffix(".draft")
    draft.write_text(text, "utf-8", "replace")
    draft.replace(path)


def reply_key(messages, reply):
    """Return what identifies a reply when a later request quotes it."""
    if calls := reply.get("tool_calls"):
        return calls[0]["id"]
    return next(m["content"] for m in messages if m["role"] == "user"), reply["content"].strip()


class Relay(ThreadingHTTPServer):
    """Saves each request in its conversation's folder."""

    def __init__(self, folder, port, window):
        super().__init__(("127.0.0.1", port), Handler)
        self.folder, self.window = folder, window
        self.lock = threading.Lock()
        self.conversations = {}  # each one's folder, by its replies' keys
        for request in unanswered(folder):  # an earlier server's
            request.with_suffix(".dropped").touch()

    def save(self, body):
        messages = body["messages"]
        spoke = max((i for i, m in enumerate(messages) if m["role"] == "assistant"), default=None)
        with self.lock:
            folder = spoke and self.conversations.get(reply_key(messages, messages[spoke]))
            if folder:
                text = render(messages[spoke + 1 :], [])
            else:
                folder = self.folder / f"{len(list(self.folder.glob('[0-9]*/'))) + 1:03}"
                folder.mkdir()
                text = render(messages, body.get("tools", []))
            request = folder / f"{len(list(folder.glob('*.request'))) + 1:03}.request"
            write(request, text)
        return request


class Handler(BaseHTTPRequestHandler):
    """Holds each request's connection open until its reply file appears."""

    def do_GET(self):
        if not self.path.endswith("/models"):
            self.send_error(404)
            return
        self.begin("application/json")
        models = [{"id": "relay", "context_length": self.server.window}]
        self.wfile.write(json.dumps({"data": models}).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (body.get("messages") and body.get("stream")):
            self.send_error(400, "The relay takes only streamed chats")
            return
        self.begin("text/event-stream")
        if body["messages"][0]["content"] == CONNECTION_TEST:
            self.finish_reply(body, {"content": "OK"})
            return
        request = self.server.save(body)
        try:
            message = self.await_reply(request)
            self.server.conversations[reply_key(body["messages"], message)] = request.parent
            sent, received = self.finish_reply(body, message)
        except ConnectionError:
            request.with_suffix(".dropped").touch()
            return
        with (self.server.folder / "usage.tsv").open("a") as log:
            print(request.parent.name, request.stem, sent, received, sep="\t", file=log)

    def await_reply(self, request):
        path, beat = request.with_suffix(".reply"), time.monotonic()
        while not (path.exists() and path.stat().st_size):
            time.sleep(POLL_SECONDS)
            if time.monotonic() - beat > HEARTBEAT_SECONDS:
                beat = time.monotonic()
                self.send_event({"choices": []})  # a comment line would not reset the client's stall timer
        text = path.read_text("utf-8", "replace")
        try:
            content, calls = parse_reply(text)
        except ValueError:
            content, calls = text, []
        tool_calls = [
            {
                "index": index,
                "id": f"call_{request.parent.name}_{request.stem}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(arguments)},
            }
            for index, (name, arguments) in enumerate(calls)
        ]
        return {"content": content, "tool_calls": tool_calls}

    def finish_reply(self, body, message):
        asked = [body["messages"], body.get("tools")]
        sent, received = (len(json.dumps(part)) // CHARS_PER_TOKEN for part in (asked, message))
        reason = "tool_calls" if message.get("tool_calls") else "stop"
        usage = {"prompt_tokens": sent, "completion_tokens": received}
        self.send_event({"choices": [{"delta": message, "finish_reason": reason}], "usage": usage})
        self.wfile.write(b"data: [DONE]\n\n")
        return sent, received

    def begin(self, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def send_event(self, event):
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def unanswered(folder):
    """Return the requests in or below a folder that wait for a reply, oldest first."""
    waiting = [
        request
        for request in folder.rglob("*.request")
        if not any(request.with_suffix(suffix).exists() for suffix in (".reply", ".dropped"))
    ]
    return sorted(waiting, key=lambda request: request.stat().st_mtime_ns)


def print_next(folder, seconds):
    """Wait for a request, and print it. Return whether one came."""
    deadline = time.monotonic() + seconds
    while not (waiting := unanswered(folder)):
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    text = waiting[0].read_text("utf-8")
    print(f"REQUEST {waiting[0]} (about {len(text) // CHARS_PER_TOKEN:,} new tokens)\n\n{text}")
    print(f"END OF REQUEST. Answer with: reply {waiting[0].parent}")
    return True


def submit(folder, text):
    """Answer the oldest request. Return whether that may end the conversation in `folder`."""
    if not (waiting := unanswered(folder)):
        sys.exit(f"No request in {folder} is waiting for a reply.")
    try:
        _, calls = parse_reply(text)
    except ValueError as error:
        sys.exit(f"{error} Nothing was sent.")
    write(waiting[0].with_suffix(".reply"), text)
    return not calls and waiting[0].parent == folder


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["serve", "next", "reply"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=8765, help="0 picks a free one")
    parser.add_argument("--window", type=int, default=200_000, help="the context window to announce")
    parser.add_argument("--wait", type=float, default=540, help="seconds to wait for a request")
    parser.add_argument("--grace", type=float, default=40, help="the same, after a reply with no tool call")
    given = parser.parse_args()
    if given.command == "serve":
        given.folder.mkdir(parents=True, exist_ok=True)
        server = Relay(given.folder, given.port, given.window)
        print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
        server.serve_forever()
    elif given.command == "reply" and submit(given.folder, sys.stdin.read()):
        if not print_next(given.folder, given.grace):
            print(f"ENDED: nothing followed in {given.grace:g} s. For more work: next {given.folder.parent}")
    elif not print_next(given.folder, given.wait):
        print(f"NOTHING YET after {given.wait:g} s. To go on waiting: next {given.folder}")


if __name__ == "__main__":
    main()
