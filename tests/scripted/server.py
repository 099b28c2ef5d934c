"""The HTTP server, its keys and its faults."""

import contextlib
import itertools
import json
import socket
import socketserver
import struct
import threading
from typing import ClassVar
from urllib.parse import unquote, urlsplit

from cladewright.agent.host.model_client import PROBE
from cladewright.agent.models.base import ModelSpec, Usage

from .dialects import DIALECTS, Rejected, as_json, require
from .script import Fault, Say, Verbatim

MODELS = {
    "anthropic": "claude-haiku-4-5",
    "openai": "gpt-5.4-mini",
    "compat": "scripted",
    "ollama": "scripted",
}
BACKENDS = tuple(MODELS)
WINDOW = 200_000
PROBE_USAGE = Usage(1, 1)


class Handler(socketserver.StreamRequestHandler):
    """Just enough HTTP/1.1: http.server's header parsing would cost more than the client under test."""

    disable_nagle_algorithm = True

    def handle(self):
        self.owner = self.server.owner
        self.owner.connections.add(self.connection)
        try:
            while (line := self.rfile.readline()) and not self.owner.stopping.is_set():
                self.headers = {}
                while header := self.rfile.readline().strip():
                    name, _, value = header.decode().partition(":")
                    self.headers[name.lower()] = value.strip()
                length = int(self.headers.get("content-length", 0))
                if len(content := self.rfile.read(length)) < length:
                    return
                self.target = line.split()[1].decode()  # a whole URL, if this server is used as a proxy
                self.route(unquote(urlsplit(self.target).path), json.loads(content or "{}"))
        except OSError:
            pass  # the client left, or the script hung up
        finally:
            self.owner.connections.discard(self.connection)

    def route(self, path, body):
        if path in DIALECTS:
            return self.chat(DIALECTS[path], body)
        if self.owner.look_up:
            return self.verbatim(self.owner.look_up)
        if path == "/api/show":
            if self.admit(DIALECTS["/api/chat"], body.get("model")):
                abilities = ["completion", "tools"] if self.owner.native_tools else ["completion"]
                abilities += ["thinking"] if self.owner.thinks else []
                self.send(200, {"capabilities": abilities, "model_info": {"llama.context_length": WINDOW}})
        elif self.owner.is_ollama and path == "/api/version":
            self.send(200, {"version": "0.24.0"})
        elif self.owner.is_ollama and path == "/v1/models":
            self.send(200, {"data": [{"id": f"{name}:latest"} for name in self.owner.models]})
        elif path == "/v1/models":
            if self.admit(DIALECTS["/v1/chat/completions"], MODELS["compat"]):
                self.send(
                    200, {"object": "list", "data": [{"id": MODELS["compat"], "max_model_len": WINDOW}]}
                )
        elif path.startswith("/v1/models/"):
            name = path.removeprefix("/v1/models/")
            if self.admit(
                DIALECTS["/v1/messages" if "anthropic-version" in self.headers else "/v1/responses"], name
            ):
                self.send(200, {"id": name, "max_input_tokens": WINDOW, "max_tokens": 64_000})
        else:
            self.send(404, "404 page not found")
        return None

    def key(self):
        return self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")

    def admit(self, dialect, model):
        if self.key().startswith("dead") or (not self.key() and dialect.backend in ("anthropic", "openai")):
            self.send(*dialect.error("dead_key", self.key()))
        elif model not in self.owner.models:
            self.send(*dialect.error("unknown", model))
        else:
            return True
        return False

    def chat(self, dialect, body):
        if not self.admit(dialect, body.get("model")):
            return
        try:
            seen = dialect.read(body)
            require(self.owner.native_tools or not seen.tools, f"{body['model']} does not support tools")
        except (Rejected, KeyError, TypeError, ValueError) as complaint:
            self.send(*dialect.error("rejected", complaint))
            return
        seen.headers, seen.target = self.headers, self.target
        if self.owner.answers_probe and PROBE.system in seen.system:
            self.owner.probes += 1
            self.say(dialect, Say("OK", usage=PROBE_USAGE), seen)
            return
        if self.owner.record:
            self.owner.seen.append(seen)
        try:
            answer = self.owner.script(seen)
        except Exception as error:  # a 5xx would be retried for ever, so stop the client and tell the test
            self.owner.script_errors.append(error)
            self.send(418, {"error": f"the test's script raised {error!r}"})
            return
        if isinstance(answer, Verbatim):
            self.verbatim(answer)
        elif isinstance(answer, Fault):
            self.fail(dialect, answer, body)
        else:
            self.say(dialect, answer, seen)

    def say(self, dialect, say, seen):
        if say.delay and self.owner.stopping.wait(say.delay):
            raise ConnectionAbortedError
        usage = say.usage or (len(seen.text) // 4 + 1, (len(say.text) + len(json.dumps(say.calls))) // 4 + 1)
        usage = usage if isinstance(usage, Usage) else Usage(*usage)
        self.owner.bill(usage)
        whole = dialect.whole(say, usage, seen.body)
        if self.owner.streams and seen.body.get("stream", dialect.backend == "ollama"):
            self.stream(dialect, dialect.events(whole, seen.body))
        else:
            self.send(200, whole)

    def fail(self, dialect, fault, body):
        if fault.kind == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            raise ConnectionAbortedError
        if fault.kind in dialect.errors:
            headers = {"retry-after": f"{fault.retry_after:g}"} if fault.kind == "rate_limit" else {}
            self.send(*dialect.error(fault.kind, self.key()), headers)
            return
        whole = dialect.whole(Say("Let me"), Usage(1, 1), body)
        opening = list(itertools.islice(dialect.events(whole, body), 2))
        if fault.kind == "stall":
            self.stream(dialect, opening, end=b"")
            self.rfile.read(1)  # until the client gives up
            raise ConnectionAbortedError
        self.stream(dialect, opening + {"mid_stream": [dialect.mid_stream()], "cut_off": []}[fault.kind])

    def verbatim(self, answer):
        if isinstance(answer.body, list):
            self.stream(DIALECTS["/v1/chat/completions"], answer.body)
        else:
            self.send(answer.status, answer.body, answer.headers)

    def head(self, status, headers):
        lines = [f"HTTP/1.1 {status} Scripted", *(f"{name}: {value}" for name, value in headers.items())]
        return "\r\n".join([*lines, "", ""]).encode()

    def send(self, status, body, headers=None):
        content = as_json(body).encode()
        headers = {"content-type": "application/json", "content-length": len(content), **(headers or {})}
        self.wfile.write(self.head(status, headers) + content)

    def stream(self, dialect, events, end=b"0\r\n\r\n"):
        frames = (dialect.frame(event).encode(errors="replace") for event in events)
        chunks = b"".join(b"%x\r\n%b\r\n" % (len(frame), frame) for frame in frames)
        head = self.head(200, {"content-type": dialect.content_type, "transfer-encoding": "chunked"})
        self.wfile.write(head + chunks + end)


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 1024


class Scripted:
    """`script(seen)` answers with a Say, a Fault or a Verbatim. Keys that start with "dead" are refused."""

    ENV: ClassVar = {"ANTHROPIC_API_KEY": "scripted-anthropic-key", "OPENAI_API_KEY": "scripted-openai-key"}

    def __init__(self, script, port=0, native_tools=True, record=True, streams=True, look_up=None):
        self.script, self.port, self.native_tools = script, port, native_tools
        self.record = record  # whether to keep `seen`
        self.streams = streams  # False answers even a streaming request with one JSON body
        self.look_up = look_up  # a Verbatim that replaces every answer about models
        self.answers_probe = True  # False passes the tiny request before a run on to the script
        self.probes = 0
        self.thinks = False  # whether Ollama lists thinking among the model's capabilities
        self.is_ollama = False  # whether it answers look-ups as only Ollama does
        self.models = set(MODELS.values())
        self.seen, self.script_errors, self.connections = [], [], set()
        self.billed = Usage()
        self.stopping = threading.Event()
        self._billing = threading.Lock()

    def __enter__(self):
        self.stopping.clear()
        self._server = Server(("127.0.0.1", self.port), Handler)
        self._server.owner = self
        self.port = self._server.server_address[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()
        return self

    def _serve(self):
        while not self.stopping.is_set():
            self._server.handle_request()

    def __exit__(self, *exception):
        self.stopping.set()
        with contextlib.suppress(OSError):
            socket.create_connection(("127.0.0.1", self.port)).close()  # wakes `_serve`
        self._thread.join()
        self._server.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        if self.script_errors:
            raise self.script_errors[0]

    def bill(self, usage):
        with self._billing:
            self.billed = Usage(*(count + getattr(usage, kind) for kind, count in vars(self.billed).items()))

    def url(self, backend):
        return f"http://127.0.0.1:{self.port}" + ("/v1" if backend in ("openai", "compat") else "")

    def flags(self, backend):
        return ["--model", f"{backend}/{MODELS[backend]}", "--base-url", self.url(backend)]

    def spec(self, backend, **fields):
        return ModelSpec(**{"name": f"{backend}/{MODELS[backend]}", "base_url": self.url(backend), **fields})
