"""Telling a run's unknown costs from its free work. The ledger counts both as zero dollars."""

from typing import TYPE_CHECKING

from .ledger import Ledger
from .records import RunMetadata

if TYPE_CHECKING:
    from ...agent.host.runtime import Runtime

FREE_PROVIDERS = ("ollama/", "embedded/")


def unpriced_work(ledger: Ledger) -> set[str]:
    """Return which of "trials" and "edits" were done by a model with no known price."""
    metadata = ledger.metadata()
    if "unpriced" in metadata:
        return set(metadata["unpriced"])
    # Older runs did not record it.
    return {kind for kind in ledger.uncharged_work() if not _is_free(kind, metadata)}


def record_unpriced(ledger: Ledger, runtime: "Runtime") -> None:
    """Note which models have no price now. Work that was done without one stays unknown."""
    earlier = unpriced_work(ledger) & ledger.uncharged_work()
    prices = {"trials": runtime.task_model.price, "edits": runtime.editor_model.price}
    ledger.set(unpriced=[kind for kind, price in prices.items() if price is None or kind in earlier])


def _is_free(kind: str, metadata: RunMetadata) -> bool:
    settings = metadata["settings"]
    model, price = metadata["model"], settings["price"]
    if kind == "edits" and (metadata["editor_model"] != model or settings["editor_base_url"]):
        model, price = metadata["editor_model"], settings["editor_price"]
    return bool(price == [0, 0] or model.startswith(FREE_PROVIDERS) or model.endswith(":free"))
