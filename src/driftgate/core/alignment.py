"""Aligns two sequences of words, lines or items, in time near linear in their length."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# An exact alignment is quadratic, so it is never given more items than this.
_WINDOW = 4000
_ANCHOR_LENGTH = 8


class Region(NamedTuple):
    """A stretch of the old sequence, and the stretch of the new one that stands in its place."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int

    @property
    def old(self) -> slice:
        return slice(self.old_start, self.old_end)

    @property
    def new(self) -> slice:
        return slice(self.new_start, self.new_end)


def differing(old: Sequence[str], new: Sequence[str]) -> list[Region]:
    """List the regions that differ, in order. What lies between them is equal."""
    regions = []
    i = j = 0
    for start, new_start, size in *_shared(old, new), (len(old), len(new), 0):
        if start > i or new_start > j:
            regions.append(Region(i, start, j, new_start))
        i, j = start + size, new_start + size
    return regions


def _shared(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Give each equal run as its two starts and its size."""
    anchors = _anchors(old, new) if max(len(old), len(new)) > _WINDOW else []
    i = j = 0
    for old_end, new_end in *anchors, (len(old), len(new)):
        if old_end - i >= _WINDOW // 8 or new_end - j >= _WINDOW // 8 or old_end == len(old):
            yield from _by_window(old, new, Region(i, old_end, j, new_end))
            i, j = old_end, new_end


def _by_window(
    old: Sequence[str], new: Sequence[str], within: Region
) -> Iterator[tuple[int, int, int]]:
    from rapidfuzz.distance import Indel, Postfix

    tail = Postfix.similarity(old[within.old], new[within.new])
    i, j = within.old_start, within.new_start
    old_end, new_end = within.old_end - tail, within.new_end - tail
    while i < old_end and j < new_end:
        was, now = old[i : min(i + _WINDOW, old_end)], new[j : min(j + _WINDOW, new_end)]
        runs = [
            (start, new_start, end - start)
            for tag, start, end, new_start, _ in Indel.opcodes(was, now).as_list()
            if tag == "equal"
        ]
        if i + len(was) == old_end and j + len(now) == new_end:
            yield from ((i + start, j + new_start, size) for start, new_start, size in runs)
            break
        # The end of a window is aligned blind to what follows, so it is aligned again.
        runs = [run for run in runs if max(run[:2]) < _WINDOW // 2] or runs[:1]
        yield from ((i + start, j + new_start, size) for start, new_start, size in runs)
        start, new_start, size = runs[-1] if runs else (len(was), len(now), 0)
        step = 0 if max(start, new_start) + size >= _WINDOW // 8 else _WINDOW // 2
        i, j = i + max(start + size, step), j + max(new_start + size, step)
    if tail:
        yield old_end, new_end, tail


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """Find runs of items that each side has once, in the same order, as a patience diff does."""
    before, after = _unique_runs(old), _unique_runs(new)
    pairs = [(position, after[run]) for run, position in before.items() if run in after]
    ends: list[int] = []
    lengths = []
    for _, position in pairs:
        length = bisect_left(ends, position)
        ends[length : length + 1] = [position]
        lengths.append(length)
    chain: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chain) - 1:
            chain.append(pair)
    return chain[::-1]


def _unique_runs(items: Sequence[str]) -> dict[int, int]:
    runs = list(map(hash, zip(*(items[k:] for k in range(_ANCHOR_LENGTH)), strict=False)))
    counts = Counter(runs)
    return {run: position for position, run in enumerate(runs) if counts[run] == 1}
