"""One HTTP exchange with a provider.

Bodies are sent as bytes and events come back as plain dicts, through the SDKs' interfaces for raw requests:
their typed layers can more than double the CPU that a call takes.
"""

import itertools
import json
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from . import address
from .base import Json, Reply, json_object
from .errors import (
    AuthenticationError,
    BadRequestError,
    ContextWindowExceeded,
    ErrorClassifier,
    FatalModelError,
    RetryableError,
    ServerError,
    UnknownModel,
    UnparsableCall,
)

HOSTED_STALL_SECONDS = 300.0
CONNECT_SECONDS = 4.0

Reading = Generator[str, None, Reply]  # yields text as it arrives


class Unreachable(RetryableError):
    """Nothing answers at the address."""


@dataclass(frozen=True)
class Transport:
    """An authenticated HTTP client."""

    # Takes method, URL, body and timeout. Returns an open response, whatever its status.
    send: Callable[[str, str, bytes | None, Any], Any]
    http: ModuleType  # httpx or httpx2
    wrappers: tuple[type[Exception], ...] = ()  # what the SDK raises in place of that library's errors

    @classmethod
    def of(cls, sdk: ModuleType, client: Any, http: ModuleType) -> "Transport":
        """Wrap an Anthropic or OpenAI client, which have the same interface for raw requests."""

        def send(method: str, url: str, content: bytes | None, timeout: Any) -> Any:
            options = {"timeout": timeout}
            try:
                if method == "GET":
                    return client.get(url, cast_to=http.Response, options=options)
                return client.post(url, cast_to=http.Response, content=content, options=options, stream=True)
            except sdk.APIStatusError as error:
                return error.response

        return cls(send, http, (sdk.APIConnectionError,))

    @classmethod
    def plain(cls, http: ModuleType, base_url: str, key: str) -> "Transport":
        """Return a client that sends this key, if there is one, and no other credentials."""
        headers = {"Content-Type": "application/json", **address.azure_headers(base_url, key)}
        if key:
            headers["Authorization"] = f"Bearer {key}"
        client = address.http_client(base_url, http, headers=headers)

        def send(method: str, url: str, content: bytes | None, timeout: Any) -> Any:
            request = client.build_request(method, url, content=content, timeout=timeout)
            return client.send(request, stream=True)

        return cls(send, http)


@dataclass(frozen=True)
class Endpoint:
    """A provider's server."""

    url: str
    transport: Transport
    classifier: ErrorClassifier
    stall_seconds: float
    if_unreachable: str = "Check the network and --base-url, and that the server is running."

    def stream(
        self, path: str, body: Json, read: Callable[[Iterator[Json]], Reading], on_text: Callable[[str], None]
    ) -> Reply:
        """Post a request, and return the reply that `read` makes of the events that come back."""
        with closing(self._events(path, body)) as events:
            received = itertools.count()
            reading = read(event for event, _ in zip(events, received, strict=False))
            while True:
                try:
                    text = next(reading)
                except RetryableError as fault:
                    fault.billed = next(received) > 0
                    raise
                except StopIteration as end:
                    reply: Reply = end.value
                    return reply
                except (LookupError, TypeError, AttributeError) as error:
                    raise RetryableError(f"the reply was garbled ({type(error).__name__})") from error
                if text:
                    on_text(text)  # outside the `try`, so that its own errors pass unchanged

    def look_up(self, path: str, body: Json | None = None) -> Json:
        """Return the answer to a free request, or {}. Raise only for a wrong address, key or model."""
        try:
            with self._exchange(path, body, CONNECT_SECONDS) as response:
                return json_object(response.read()) or {}
        except Unreachable as error:
            raise FatalModelError(f"{self.classifier.model}: {error}. {self.if_unreachable}") from None
        except (AuthenticationError, UnknownModel) as error:
            if "scope" not in str(error):  # a key may be allowed to chat but not to list models
                raise
        except (RetryableError, FatalModelError, BadRequestError, ContextWindowExceeded, UnparsableCall):
            pass
        return {}

    @contextmanager
    def _exchange(self, path: str, body: Json | None, patience: float) -> Iterator[Any]:
        # "replace": tool output can hold lone surrogates, which no server accepts.
        content = None if body is None else _compact(body).encode(errors="replace")
        http, wrappers = self.transport.http, self.transport.wrappers
        method = "GET" if body is None else "POST"
        url = address.join(self.url, path)
        timeout = http.Timeout(patience, connect=CONNECT_SECONDS)
        try:
            with closing(self.transport.send(method, url, content, timeout)) as response:
                if response.status_code >= 300:
                    said = response.read().decode(errors="replace")
                    raise self.classifier.classify(response.status_code, said, response.headers)
                yield response
        except (http.RequestError, *wrappers) as error:
            cause = (error.__cause__ or error) if isinstance(error, wrappers) else error
            said = self.classifier.quote(str(cause))
            if isinstance(cause, (http.ConnectError, http.ConnectTimeout, http.ProxyError)):
                raise Unreachable(f"cannot reach {address.origin(self.url)} ({said})") from None
            if isinstance(cause, http.TimeoutException):
                raise _stalled(patience) from None
            raise RetryableError(f"the connection broke ({said})") from None

    def _events(self, path: str, body: Json) -> Generator[Json, None, None]:
        with self._exchange(path, body, self.stall_seconds) as response:
            if "text/html" in response.headers.get("content-type", ""):
                raise FatalModelError(
                    f"{address.origin(self.url)} answered with a web page, not a reply. Check --base-url."
                )
            last_event = time.monotonic()
            for event in _parse(response.iter_bytes()):
                if event is None or event.get("type") == "ping":
                    if time.monotonic() - last_event > self.stall_seconds:
                        raise _stalled(self.stall_seconds)
                    continue
                if error := _error_in(event):
                    code = error.get("code") if isinstance(error, dict) else None
                    status = code if isinstance(code, int) and 400 <= code < 600 else 200
                    raise self.classifier.classify(status, json.dumps({"error": error}), {})
                yield event
                last_event = time.monotonic()


_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def _stalled(seconds: float) -> RetryableError:
    return RetryableError(f"no answer for {seconds:g} s")


def ended_early() -> RetryableError:
    return ServerError("the reply ended early")


def _error_in(event: Json) -> object:
    if event.get("type") == "response.failed":
        return (event.get("response") or {}).get("error") or "the response failed"
    return event.get("error") or (event if "error" in (event.get("type"), event.get("object")) else None)


def _parse(chunks: Iterable[bytes]) -> Iterator[Json | None]:
    """Parse server-sent events, JSON lines or one JSON document. None stands for a heartbeat."""
    document: list[bytes] = []
    for line in _lines(chunks):
        if line.startswith(b"data:"):
            data = line[5:].strip()
            if data == b"[DONE]":
                yield {"type": "done"}
            elif (event := json_object(data.decode(errors="replace"))) is None and data:
                raise RetryableError("the reply was garbled")
            else:
                yield event
        elif not line.strip() or line.startswith((b"event:", b":", b"id:", b"retry:")):
            yield None
        elif not document and (event := json_object(line)) is not None:
            yield event
        else:
            document.append(line)
    if document:
        yield json_object(b"\n".join(document))


def _lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    # Not `iter_lines`, which also splits at Unicode line separators inside JSON strings.
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        yield from lines
    yield rest


def key_from(variable: str, needed_by: str | None = None) -> str:
    """Return the key in a variable. It may be empty unless `needed_by` names a model."""
    key = os.environ.get(variable, "").strip()
    if needed_by and not key:
        raise FatalModelError(f"{needed_by} needs a key. Set {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise FatalModelError(f"{variable} holds characters that no key has. Set it again.")
    return key


def positive(value: object) -> int | None:
    """Return the value if it is a positive integer. A look-up may answer anything."""
    return value if isinstance(value, int) and value > 0 else None
