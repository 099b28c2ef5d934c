"""Recognizing Ollama behind another provider's API.

Those APIs cannot set its window, and over them it drops the oldest messages in silence, the task first.
"""

from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from .address import without_v1
from .endpoint import Endpoint
from .errors import FatalModelError

_NEVER_OLLAMA = ("api.openai.com", "api.anthropic.com")


def find_ollama(server: Endpoint) -> Endpoint | None:
    """Return the root of the server, reached with the same key, if the server is Ollama."""
    if urlsplit(server.url).hostname in _NEVER_OLLAMA:
        return None
    root = replace(server, url=without_v1(server.url))
    with suppress(FatalModelError, KeyError, TypeError):  # another server may answer anything
        # Some servers imitate its API, but only Ollama's models all have a tag, as in `qwen3.5:9b`.
        names = [model["id"] for model in root.look_up("/v1/models")["data"]]
        if names and all(":" in name for name in names) and root.look_up("/api/version")["version"]:
            return root
    return None
