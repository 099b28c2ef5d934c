"""Model back ends. Each is one module with a `connect`, imported only when a model needs it."""

from importlib import import_module
from pathlib import Path

from ...errors import UserError
from .base import Model, ModelSpec, ProgressCallback
from .detection import find_ollama
from .text_protocol import TextProtocol

DEFAULT_MODEL = "embedded/HuggingFaceTB/SmolLM2-1.7B-Instruct"

_BACK_ENDS = {
    "anthropic": "anthropic",
    "openai": "openai",
    "ollama": "ollama",
    "embedded": "embedded",
    "compat": "compat",
    "gemini": "compat",
    "deepseek": "compat",
    "openrouter": "compat",
}
_BARE_NAMES = {"claude-": "anthropic", "gpt-": "openai"}


def canonical(name: str | None) -> str:
    """Return the model's full name, `PROVIDER/NAME`."""
    if name is None:
        return DEFAULT_MODEL
    name = name.strip()
    provider, _, model_id = name.partition("/")
    if provider == "embedded" and model_id.startswith((".", "~")):
        # The name is stored with a run, and must mean the same from any folder.
        return f"embedded/{Path(model_id).expanduser().resolve()}"
    if provider in _BACK_ENDS and model_id:
        return name
    for start, provider in _BARE_NAMES.items():
        if name.startswith(start):
            return f"{provider}/{name}"
    raise UserError(
        f"Unknown model {name!r}. Use anthropic/NAME, openai/NAME, ollama/NAME, embedded/HUB_ID_OR_FOLDER, "
        "gemini/NAME, deepseek/NAME, openrouter/NAME, or compat/NAME with --base-url."
    )


def connect(spec: ModelSpec, progress: ProgressCallback = lambda label, done, total: None) -> Model:
    """Reach the model without spending anything, or raise `FatalModelError`."""
    provider, _, model_id = canonical(spec.name).partition("/")
    back_end = import_module(f".{_BACK_ENDS[provider]}", __name__)
    model = back_end.connect(provider, model_id, spec, progress)
    if provider in ("compat", "openai", "anthropic") and (server := find_ollama(model.server)):
        from .ollama import take_over

        model = take_over(server, model_id, spec)
    return TextProtocol(model)
