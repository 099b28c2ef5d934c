"""What a call costs, from the table that ships with genai-prices."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from .base import Model, ModelSpec, Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

LEAST_OUTPUT_LIMIT = 16  # OpenAI accepts no lower limit, so a call may always write this much
_MILLION = 1_000_000
_PROVIDER_IDS = {"gemini": "google", "compat": None}


@dataclass(frozen=True)
class Rates:
    """Dollars per million tokens, for requests with more than `above` input tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    per_request: float = 0.0  # dollars
    above: int = -1


@dataclass(frozen=True)
class Price:
    """A model's rates, by the size of the request."""

    tiers: Sequence[Rates]  # in rising order of `above`

    @classmethod
    def flat(cls, per_input: float, per_output: float) -> "Price":
        return cls([Rates(per_input, per_output, per_input, per_input)])

    def of(self, usage: Usage) -> float:
        rates = self._reached(usage.input)[-1]
        fresh = max(0, usage.input - usage.cache_read - usage.cache_write)
        cached = usage.cache_read * rates.cache_read + usage.cache_write * rates.cache_write
        return (fresh * rates.input + cached + usage.output * rates.output) / _MILLION + rates.per_request

    def ceiling(self, input_tokens: int, output_tokens: int) -> float:
        """Return the most that a call with no more than these tokens can cost."""
        output_tokens = max(output_tokens, LEAST_OUTPUT_LIMIT)
        highest = max(
            (input_tokens * max(r.input, r.cache_read, r.cache_write) + output_tokens * r.output) / _MILLION
            + r.per_request
            for r in self._reached(input_tokens)
        )
        return highest * (1 + 1e-12)  # `of` adds in another order, and may round up

    def _reached(self, input_tokens: int) -> list[Rates]:
        return [rates for rates in self.tiers if input_tokens > rates.above]


def price_for(model: Model, spec: ModelSpec) -> Price | None:
    """Return the model's price, or None if it is unknown."""
    if spec.price is not None:
        return Price.flat(*spec.price)
    if model.local:
        return Price.flat(0.0, 0.0)
    if (entry := _entry(model.name, spec.base_url)) is None:
        return None
    # Some prices change with the hour. The highest of the coming day never undercounts a night's run.
    now = datetime.now(UTC)
    prices = (_price(entry.get_prices(now + timedelta(hours=hours))) for hours in range(25))
    return max(filter(None, prices), key=lambda price: price.ceiling(_MILLION, _MILLION), default=None)


def known_window(name: str, base_url: str | None) -> int | None:
    entry = _entry(name, base_url)
    return entry.context_window if entry else None


def _entry(name: str, base_url: str | None) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot

    provider, _, model_id = name.partition("/")
    provider_id = _PROVIDER_IDS.get(provider, provider)
    try:
        # Without a provider only the address can tell: a model's name says nothing of what its host charges.
        return get_snapshot().find_provider_model(model_id, None, provider_id, base_url or "")[1]
    except LookupError:
        return None


def _price(listed: "ModelPrice") -> Price | None:
    from genai_prices.types import TieredPrices

    rates = {kind: rate for kind, rate in vars(listed).items() if rate is not None}
    if rates and "input_mtok" not in rates:
        return None  # not priced by the token; a free model lists no rates at all

    def rate(kind: str, above: int, default: float = 0.0) -> float:
        value = rates.get(kind, default)
        if isinstance(value, TieredPrices):
            value = [value.base, *(tier.price for tier in value.tiers if tier.start <= above)][-1]
        return float(value)

    starts = {
        tier.start for value in rates.values() if isinstance(value, TieredPrices) for tier in value.tiers
    }
    return Price(
        [
            Rates(
                input=rate("input_mtok", above),
                output=max(rate("output_mtok", above), rate("output_reasoning_mtok", above)),
                cache_read=rate("cache_read_mtok", above, rate("input_mtok", above)),
                cache_write=rate("cache_write_mtok", above, rate("input_mtok", above)),
                per_request=rate("requests_kcount", above) / 1000,
                above=above,
            )
            for above in sorted({-1, *starts})
        ]
    )
