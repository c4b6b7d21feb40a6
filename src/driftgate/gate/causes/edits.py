"""The words that differ between two texts, with a little of what surrounds them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from driftgate.core.alignment import Region, differing
from driftgate.core.wording import clip

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_WORD = re.compile(r"(?:\w+(?:[-.']\w+)*|[^\w\s])[^\S\n]*|\s")
_MOST_EDITS = 20
_LONGEST_EDIT = 600
_CONTEXT = 60


@dataclass(frozen=True)
class Edit:
    """One place at which a text was changed."""

    old: str
    new: str
    before: str = ""
    """The end of the new text that leads up to it."""
    after: str = ""
    line: int = 0
    """Its line in the new text, from 0."""

    @property
    def words(self) -> tuple[str, str]:
        old, new = self.old.strip(), self.new.strip()
        old, new = (self.old, self.new) if old == new else (old, new)
        return clip(old, _LONGEST_EDIT), clip(new, _LONGEST_EDIT)


@dataclass(frozen=True)
class Edited:
    """Two texts, cut to where they differ."""

    old: str
    new: str
    edits: tuple[Edit, ...]


def edited(old: str, new: str) -> Edited:
    """Find the edits that turn one text into the other."""
    regions = list(_differing_words(old, new))[:_MOST_EDITS]
    edits = tuple(
        Edit(
            old[each.old],
            new[each.new],
            new[max(each.new_start - 2 * _CONTEXT, 0) : each.new_start],
            new[each.new_end : each.new_end + 2 * _CONTEXT],
            new.count("\n", 0, each.new_start),
        )
        for each in regions
    )
    shown = _with_context(old, new, regions)
    return Edited(
        _excerpt(old, [each.old for each in shown]),
        _excerpt(new, [each.new for each in shown]),
        edits,
    )


def _differing_words(old: str, new: str) -> Iterator[Region]:
    """Align lines and then their words, so that a new line takes no word from its neighbour."""
    # A text's last line equals the same line with others after it.
    end = "\n" * ("\n" in old or "\n" in new)
    for lines in _differing(_LINE, old + end, new + end, Region(0, len(old) + 1, 0, len(new) + 1)):
        for words in _differing(_WORD, old + end, new + end, lines):
            # What ends with that added line break really starts with the one before it.
            shift = words.old_end > len(old) or words.new_end > len(new)
            yield Region(*(max(each - shift, 0) for each in words))


def _differing(piece: re.Pattern[str], old: str, new: str, within: Region) -> Iterator[Region]:
    was, now = piece.findall(old[within.old]), piece.findall(new[within.new])
    old_at = list(accumulate(map(len, was), initial=within.old_start))
    new_at = list(accumulate(map(len, now), initial=within.new_start))
    for a, b, c, d in differing(was, now):
        yield Region(old_at[a], old_at[b], new_at[c], new_at[d])


def _with_context(old: str, new: str, regions: Sequence[Region]) -> list[Region]:
    """Widen each region by the words around it on its line, and join those that then meet."""
    shown: list[Region] = []
    for each in regions:
        before = new[: each.new_start].rpartition("\n")[2]
        after = new[each.new_end :].partition("\n")[0]
        changed = [text for text in (old[each.old], new[each.new]) if text]
        if not before and all(text.endswith("\n") for text in changed):
            after = ""
        elif not after and all(text.startswith("\n") for text in changed):
            before = ""
        if len(before) > _CONTEXT:
            before = before[-_CONTEXT:].split(" ", 1)[-1]
        if len(after) > _CONTEXT:
            after = after[:_CONTEXT].rsplit(" ", 1)[0]
        old_start, new_start = each.old_start - len(before), each.new_start - len(before)
        if shown and new_start <= shown[-1].new_end + 1:
            old_start, _, new_start, _ = shown.pop()
        shown.append(
            Region(old_start, each.old_end + len(after), new_start, each.new_end + len(after))
        )
    return shown


def _excerpt(text: str, spans: Sequence[slice]) -> str:
    pieces = [
        "…" * (span.start > 0 and "\n" not in text[span.start - 1 : span.start + 1])
        + clip(text[span].strip("\n"), 3 * _LONGEST_EDIT)
        + "…" * (span.stop < len(text) and "\n" not in text[span.stop - 1 : span.stop + 1])
        for span in spans
        if text[span]
    ]
    return "\n".join(pieces)
