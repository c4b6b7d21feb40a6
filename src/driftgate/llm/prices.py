"""What tokens cost, at the rates of genai-prices."""

import threading
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from driftgate.core.values import Json
from driftgate.llm.turns import Price

# For each kind of token, pairs of a prompt size and the USD per million that apply above it.
Rates = dict[str, list[tuple[int, float]]]
# What else sets a call's rates, such as ("speed", "fast").
Variant = tuple[tuple[str, str], ...]

# The kinds of token, and the kind whose rate stands in when a model lists none.
_KINDS = {
    "input": None,
    "output": None,
    "cache_read": "input",
    "cache_write": "input",
    "cache_write_1h": "cache_write",
}
_LOADING = threading.Lock()  # or each thread's first call would build the table


class Tokens(NamedTuple):
    input: int
    """Those read from and written to the provider's cache included."""
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0


def flat_rates(price: Price) -> Rates:
    return {kind: [(0, price.output if kind == "output" else price.input)] for kind in _KINDS}


def cost_of(tokens: Tokens | None, rates: Rates | None) -> float | None:
    """Price a call in USD. None when the rates, or tokens that are not free, are unknown."""
    if rates is None:
        return None
    if tokens is None:
        return None if any(rate for tiers in rates.values() for _, rate in tiers) else 0.0
    cached = tokens.cache_read + tokens.cache_write + tokens.cache_write_1h
    counts = {**tokens._asdict(), "input": max(tokens.input - cached, 0)}
    total = 0.0
    for kind, count in counts.items():
        reached = [rate for above, rate in rates[kind] if tokens.input > above or not above]
        total += count * reached[-1]
    return round(total / 1e6, 12)


def listed_rates(price_list: str, model: str, variant: Variant = ()) -> Rates | None:
    """Look up a model's rates in a list, named by id or URL. None when it has no token price."""
    if price_list == "ollama":
        return None if model.endswith("cloud") else flat_rates(Price(0, 0))
    with _LOADING:
        rates = _look_up(price_list, model, variant)
        # Fast mode costs several times as much, so the usual rates must not stand in for it.
        unlisted = ("speed", "fast") in variant and rates == _look_up(price_list, model, ())
    return None if unlisted else rates


@cache
def _look_up(price_list: str, model: str, variant: Variant) -> Rates | None:
    from genai_prices.data_snapshot import get_snapshot  # slow, and a replay needs no price

    # Always at noon: an off-peak discount must not look like a change in the agent.
    noon = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)
    name, url = (None, price_list) if "://" in price_list else (price_list, None)
    try:
        provider, entry = get_snapshot().find_provider_model(model, None, name, url)
    except LookupError:
        return None
    # An entry that one provider borrows from another has only its standard rates there.
    is_own = any(entry is one for one in provider.models)
    listed = entry.get_prices(noon, dict(variant) if is_own else None)
    if getattr(listed, "input_mtok", None) is None:
        return None
    rates: Rates = {}
    for kind, stand_in in _KINDS.items():
        price = getattr(listed, f"{kind}_mtok", None)
        rates[kind] = rates[stand_in] if price is None and stand_in else _tiers(price or 0)
    return rates


def _tiers(price: Json) -> list[tuple[int, float]]:
    if not hasattr(price, "tiers"):
        return [(0, float(price))]
    return [(0, float(price.base)), *((tier.start, float(tier.price)) for tier in price.tiers)]
