"""What the driver and its workers have to agree on."""

import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from ...agent.host.model_client import Gateway
from ...agent.models.base import Model, Reply, Request
from ...agent.models.prices import Price

PACKAGE = Path(__file__).resolve().parents[2]
SILENCE_SECONDS = 60  # after which either end gives the other up


class Lost(Exception):
    """The other end has gone. Its work is neither scored nor counted."""


@dataclass
class Likeness:
    """A model as the workers find it. The driver plans with this, and so needs no key."""

    name: str
    window: int
    native_tools: bool
    local: bool
    price: Price | None

    @classmethod
    def of(cls, gateway: Gateway) -> "Likeness":
        model: Model = gateway.model
        return cls(model.name, model.window, model.native_tools, model.local, gateway.price)

    def complete(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        raise AssertionError("only workers call the model")


def _describe_release() -> str:
    """The code is hashed, because two commits can share a version number and grade differently."""
    code = [path for part in ("agent", "eval", "meta", "utils") for path in (PACKAGE / part).rglob("*.py")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted([PACKAGE / "config.py", *code])))
    return (
        f"cladewright {version('cladewright')} (code {digest.hexdigest()[:8]}), "
        f"distributed {version('distributed')} and Python {sys.version_info.major}.{sys.version_info.minor}"
    )


_RELEASE = _describe_release()  # now, since the files may be upgraded under a running worker


def release() -> str:
    return _RELEASE
