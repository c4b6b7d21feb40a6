"""Numbers, times, long texts and tables, written the same way on every surface."""

from collections.abc import Sequence
from datetime import UTC, datetime
from unicodedata import combining, east_asian_width

from driftgate.core.wording import clip, listed
from driftgate.report.escaping import visible

MINUS = "\N{MINUS SIGN}"
NOTICED_MS = 50
"""A latency, or a change of one, under this is left out."""


class Code(str):
    """A name or a path within a sentence, which Markdown and HTML set as code."""


Sentence = Sequence[str]
"""Its pieces, with their spaces. Each is plain text or `Code`."""


def separated(pieces: Sequence[str], most: int = 4) -> Sentence:
    """List the first few pieces with commas between them, and count the rest."""
    rest = [f" and {len(pieces) - most:,} more"] if len(pieces) > most else []
    return [*(each for piece in pieces[:most] for each in (", ", piece)), *rest][1:]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def money(usd: float | None) -> str:
    """Write a cost, with more places the smaller it is. None is "unknown"."""
    if usd is None:
        return "unknown"
    if 0 < usd < 0.000001:
        return "<$0.000001"
    if 0 < usd < 0.001:
        return f"${usd:.6f}".rstrip("0")
    return f"${usd:,.{4 if 0 < usd < 1 else 2}f}"


def total_money(usd: float) -> str:
    """Write what a whole run cost, in cents once fractions of one no longer matter."""
    return f"${usd:,.2f}" if usd >= 0.1 else money(usd)


def money_change(usd: float) -> str:
    usd = round(usd, 6)
    return f"{'-' if usd < 0 else '+'}{money(abs(usd))}" if usd else "no change"


def duration(ms: float) -> str:
    return f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:,.1f} s"


def duration_change(ms: float) -> str:
    return f"{'-' if ms < 0 else '+'}{duration(abs(ms))}" if round(ms) else "no change"


def percent(share: float) -> str:
    """Write a share as a percentage. Only all is 100% and only none is 0%."""
    shown = min(max(share, 0.001), 0.999) if 0 < share < 1 else share
    return f"{shown * 100:.1f}".removesuffix(".0") + "%"


def rate(share: float) -> str:
    """Write a pass rate in whole percent, but for one that is almost none or almost all."""
    return f"{share:.0%}" if 0.01 <= share <= 0.99 else percent(share)


def score(similarity: float) -> str:
    """Write a similarity to two places. Only equal outputs score 1.00."""
    return f"{similarity if similarity >= 1 else min(similarity, 0.99):.2f}"


def metric_value(value: float | None, kind: str) -> str:
    if value is None:
        return "none"
    if kind == "bool":
        return percent(value)
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:,.6g}"


def metric_values(old: float | None, new: float | None, kind: str) -> tuple[str, str]:
    """Write two values with as many digits as it takes to tell them apart."""
    texts = metric_value(old, kind), metric_value(new, kind)
    if old is None or new is None or old == new or texts[0] != texts[1]:
        return texts
    return (f"{old:.4%}", f"{new:.4%}") if kind == "bool" else (f"{old:,}", f"{new:,}")


def moment(timestamp: str) -> str:
    """Write an ISO 8601 time in UTC, to the minute."""
    try:
        return f"{datetime.fromisoformat(timestamp).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError):
        return timestamp


def short_commit(commit: str) -> str:
    return commit[:7]


def one_line(text: str, limit: int) -> str:
    """Put a text on one line of at most `limit` characters, with control codes spelled out."""
    return clip(" ".join(visible(text[: 4 * limit]).split()), limit)


def head(text: str, limit: int) -> str:
    """Keep the start of a text, and count the rest."""
    rest = len(text) - limit
    return f"{text[:limit]}… ({plural(rest, 'more character')})" if rest > 30 else text


def first_lines(text: str, count: int, width: int = 200) -> list[str]:
    lines = text.rstrip().split("\n")
    shown = [clip(visible(line.rstrip("\r")[: width + 1]), width) for line in lines[:count]]
    return [*shown, f"… {plural(len(lines) - count, 'more line')}"] if lines[count:] else shown


def last_lines(text: str, count: int, width: int = 200) -> list[str]:
    lines = text.rstrip().split("\n")
    shown = first_lines("\n".join(lines[-count:]), count, width)
    return [f"… {plural(len(lines) - count, 'earlier line')}", *shown] if lines[count:] else shown


def some_of(names: Sequence[str], limit: int = 5, separator: str = ", ") -> str:
    """Name the first few, each cut short, and count the rest."""
    return listed(
        [*(one_line(name, 60) for name in names[:limit]), *names[limit:]], limit, separator
    )


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay out rows in aligned columns, one line a row."""
    cells = [[one_line(cell, 200) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))
