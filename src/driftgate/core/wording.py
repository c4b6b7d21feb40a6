"""Phrases that messages of every layer share."""

import re

from driftgate.core.values import shared_prefix

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def listed(names: list[str], most: int = 5, separator: str = ", ") -> str:
    """Name the first few, and count the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return separator.join(names[:most]) + rest


def arrow(old: str, new: str) -> str:
    """Write "old → new". Marks keep Hebrew or Arabic from swapping sides around the arrow."""
    mark = "\N{LEFT-TO-RIGHT MARK}" if RIGHT_TO_LEFT.search(old + new) else ""
    return f"{mark}{old}{mark} → {new}{mark}"


def clip(text: str, limit: int) -> str:
    """Cut a text to `limit` characters, of which the last is then an ellipsis."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def clip_pair(old: str | None, new: str | None, limit: int) -> tuple[str | None, str | None]:
    """Cut two texts to `limit` characters, from near their first difference if that is far in."""
    shared = shared_prefix(old, new) if old and new and max(len(old), len(new)) > limit else 0
    lead, start = ("…", shared - limit // 4) if shared > limit // 2 else ("", 0)
    return old and clip(lead + old[start:], limit), new and clip(lead + new[start:], limit)


def how_often(count: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(count, f"{count} times")


def points(change: float, digits: int | None = None) -> str:
    """Write a change of a rate in percentage points, with its sign. A small one gets a decimal."""
    digits = int(abs(change) < 0.02) if digits is None else digits
    size = round(100 * change, digits)
    return f"{size:+.{digits}f}".replace("-", "\N{MINUS SIGN}") if size else "0"


def dollars(amount: float) -> str:
    """Write an amount in full, so that a cost never looks equal to the limit that it broke."""
    return f"${amount:.10f}".rstrip("0").rstrip(".")
