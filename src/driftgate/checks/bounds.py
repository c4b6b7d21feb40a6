"""Bounds: on a number, on an output's length, and on what it cost in money and time."""

from driftgate.checks.outcome import Outcome, Uncheckable, failed, passed
from driftgate.core.wording import dollars
from driftgate.results.snapshot import NodeRun
from driftgate.spec.assertions import Bounded, Limit


def over_budget(cost: float, limit: float) -> bool:
    """Tell whether a cost is over its limit by more than the noise of adding floats."""
    return cost > limit + 1e-12


def is_within(number: float, check: Bounded) -> bool:
    """Tell whether a number is within `min` and `max`, both included. NaN never is."""
    above = check.min is None or number >= float(check.min)
    return above and (check.max is None or number <= float(check.max))


def bounds_of(check: Bounded) -> str:
    bounds = {"at least": check.min, "at most": check.max}
    return " and ".join(f"{side} {one:.15g}" for side, one in bounds.items() if one is not None)


def within_limit(check: Limit, node: NodeRun, text: str, gap: str | None) -> Outcome:
    """Check a node's cost, latency or length. `gap` says why its cost may be partial."""
    limit = check.limit
    if check.type == "cost_max":
        return _costs_at_most(node.cost, limit, gap)
    if check.type == "latency_max_ms":
        if node.latency_ms <= limit:
            return passed(f"takes at most {limit} ms")
        return failed(f"expected it to take at most {limit} ms, but it took {node.latency_ms} ms")
    is_floor = check.type == "min_length"
    wanted = f"at {'least' if is_floor else 'most'} {limit} characters"
    if len(text) >= limit if is_floor else len(text) <= limit:
        return passed(f"has {wanted}")
    return failed(f"expected {wanted}, but the output has {len(text)}")


def _costs_at_most(cost: float | None, limit: float, gap: str | None) -> Outcome:
    if gap:
        raise Uncheckable(f"cost_max cannot be checked: {gap}")
    if cost is None:
        raise Uncheckable(
            "cost_max cannot be checked because the cost is unknown; set the node's config.price "
            "(USD per million `input` and `output` tokens)"
        )
    if over_budget(cost, limit):
        return failed(f"expected a cost of at most {dollars(limit)}, but it was {dollars(cost)}")
    return passed(f"costs at most {dollars(limit)}")
