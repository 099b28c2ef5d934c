"""The errors that a model call can raise, and classifying a provider's error as one of them."""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

from ...errors import UserError
from .base import json_object

TRY_SMALLER = "Try a smaller model or --window."


class RetryableError(Exception):
    """A temporary error, such as a rate limit or a reset. Wait and retry; it never fails a trial."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        self.billed = False  # True once the reply had begun


class ServerError(RetryableError):
    """The server failed at a request. If it does so every time, the request itself may be the cause."""


class ModelCrashed(RetryableError):
    """The model's process died, or did not load. That may pass, but waiting long does not help."""


class UnparsableCall(Exception):
    """The server could not parse the tool call that the model wrote."""


class FatalModelError(UserError):
    """A dead key, a spent quota or an unknown model. The run stops, resumably."""


class ContextWindowExceeded(Exception):
    """The request does not fit the model's window. The genome may shorten its history."""


class BadRequestError(Exception):
    """The provider refuses the request, for its content or for a reason that has to do with the account."""


class ToolsRefused(BadRequestError):
    """The server has no native tool calls for this model."""


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_DEAD_KEY = _any_of(
    "authentication_error", "invalid_api_key", "api.key.(not valid|invalid|expired)", "valid api key"
)
_SPENT = _any_of(
    "insufficient.(quota|balance|credits)",
    "billing_(error|required|unavailable|hard_limit|not_active)",
    "spend(ing)?.(limit|cap)",
    "credit balance",
    "usage limits?",
    "quotaId.{0,60}PerDay",
    "organization_on_hold",
)
_UNKNOWN_MODEL = _any_of(
    "model_not_found",
    r"\bmodel\b.{0,100}(not found|not exist)",
    '"model: ',
    "(unknown|invalid|not a valid|no such) model",
)
_DAILY_LIMIT = _any_of("per.day", "daily")
_OVERFLOW = _any_of(
    "context.(length|window|size|limit)",
    r"\b(n_ctx|max_model_len|max_seq_len)\b",
    r"\b(prompt|input|messages|conversation)\b.{0,40}too (long|large)",
    "(maximum|max) (allowed )?(model|prompt|input|sequence) (length|tokens)",
    r"(prompt|input) (length|token count).{0,40}(exceed|should be|must be)",
    "too many (input |prompt )?tokens",
    "exceed.{0,30}token limit",
    "reduce the length",
    "request_too_large",
    "string_above_max_length",
)
_UNPARSABLE = _any_of(
    "(failed to parse|error parsing) (input at|tool|function)",
    "model produced output that",
    "tool_use_failed",
)
_CRASHED = _any_of(
    "process (has terminated|no longer running)",
    "runner has unexpectedly stopped",
    "while running the model",
    "(failed to load|error loading) (the )?model",
    "waiting for llama.(runner|server)",
    "out of (device )?memory",
    "failed to allocate",
)
_NO_TOOLS = _any_of(
    "not support (tool|function)",
    r"\b(tools?|tool (use|calling)|function calling)\W{1,3}(is |are )?(not |un)(supported|enabled)",
    "endpoints found that support tool",
    r"(unsupported|unknown|unrecognized) (request )?(param|argument|field)[\w ]*\W{1,4}tools\b",
    "enable-auto-tool-choice",
    "--jinja",
)
_NO_MEMORY = _any_of("requires more system memory", "unable to load (full )?model", "memory layout cannot")
_BAD_CONTENT = _any_of("invalid_request_error", "invalid_prompt", "_policy")
_LONGEST_WAIT = 3600  # a rate limit that lasts for more seconds is a spent quota
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


class UnknownModel(FatalModelError):
    """The server is there, and has no such model."""


class AuthenticationError(FatalModelError):
    """The server does not accept the key."""


@dataclass(frozen=True)
class ErrorClassifier:
    """Turns one endpoint's errors into ours, in words that never hold its key."""

    model: str
    key_variable: str
    key: str = field(repr=False)
    if_unknown: str = "Check the name given to --model."

    def classify(self, status: int, body: str, headers: Mapping[str, str]) -> Exception:
        """Return the error that a response stands for. `status` is 200 for one in mid-stream."""
        said = self.quote(body)
        wait = _retry_after(headers, body)
        if _UNPARSABLE.search(body):  # first, since it may quote anything that the model wrote
            return UnparsableCall(said)
        if status == 401 or _DEAD_KEY.search(body):
            problem = "refused the key in" if self.key else "needs a key in"
            return AuthenticationError(
                f"{self.model} {problem} {self.key_variable} ({said}). Set it to a valid key."
            )
        is_lasting = _DAILY_LIMIT.search(said) if wait is None else wait > _LONGEST_WAIT
        if status == 402 or _SPENT.search(body) or (status == 429 and is_lasting):
            return FatalModelError(f"{self.model} is out of quota ({said}). Add credit or raise the limit.")
        if status == 429 and "request too large" in body.lower():
            return ContextWindowExceeded(said)  # over a whole minute's allowance: waiting cannot help
        if status != 429:
            if _NO_MEMORY.search(body):
                return FatalModelError(f"{self.model} cannot be loaded ({said}). {TRY_SMALLER}")
            if _CRASHED.search(body):
                return ModelCrashed(said)
            if status == 413 or _OVERFLOW.search(body):
                return ContextWindowExceeded(said)
            if _NO_TOOLS.search(body):
                return ToolsRefused(said)
        # A server that lacks a route may echo its path, which holds the model's name.
        if status in (200, 400, 404) and _UNKNOWN_MODEL.search(body) and "/models/" not in body:
            return UnknownModel(f"The server has no model {self.model} ({said}). {self.if_unknown}")
        if status in (400, 422) or (status == 200 and _BAD_CONTENT.search(body)):
            return BadRequestError(said)
        if status == 403 and "flagged" in body:
            return BadRequestError(said)  # OpenRouter's moderation
        if status in (200, 408, 409, 425, 429, 499) or (status >= 500 and status != 501):
            where = "in mid-stream" if status == 200 else f"HTTP {status}"
            is_internal = status in (200, 500) and "overloaded" not in body.lower()
            return (ServerError if is_internal else RetryableError)(f"{where}: {said}", wait)
        remedy = "Check what the key may use." if status == 403 else "Check --base-url and --model."
        return FatalModelError(f"{self.model} answered HTTP {status} ({said}). {remedy}")

    def quote(self, body: str) -> str:
        """Return an error's message on one line, without the key."""
        fields = json_object(body.strip().removeprefix("[").removesuffix("]")) or {}  # Gemini sends a list
        error = fields.get("error") or fields
        text = str((error.get("message") if isinstance(error, dict) else error) or body)
        details = error.get("metadata") if isinstance(error, dict) else None
        if isinstance(details, dict) and (raw := details.get("raw")):  # OpenRouter wraps its provider's error
            text += f": {self.quote(raw if isinstance(raw, str) else json.dumps(raw))}"
        if self.key:
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(self.key)}(?![A-Za-z0-9])", "[key]", text)
        text = re.sub(r"\S*\*{3,}\S*", "[key]", text[:1000])  # some providers echo a key's two ends
        return " ".join(text.split())[:300].rstrip(".") or "no reason given"


def _retry_after(headers: Mapping[str, str], body: str) -> float | None:
    for header, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(\.\d+)?", value := headers.get(header, "")):
            return float(value) / per_second
    if delay := _RETRY_DELAY.search(body):
        return float(delay[1])
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None
