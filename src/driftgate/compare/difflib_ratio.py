"""difflib's `SequenceMatcher(None, old, new).ratio()`, to the digit, in bounded time.

difflib takes the longest common run of characters that are not popular in `new`, widens it over
any equal characters, and does the same on each side of it. It searches each side from scratch,
which takes minutes on a table whose rows all tie. Here each position of `old` waits in a heap
under the length of its longest run, and is searched again only when it comes to the top.
"""

import heapq
from bisect import bisect_right
from collections import Counter
from itertools import takewhile
from operator import eq

_POPULAR_FROM_LENGTH = 200
_MAX_SEARCHED_CHARACTERS = 4_000_000_000
_CHARACTERS_PER_SEARCH = 1_000
"""What starting a search costs."""


class TooMuchWork(Exception):
    """The texts need more than a few seconds. It depends on them alone, and not on a clock."""


def difflib_ratio(old: str, new: str) -> float:
    """Return the share of two texts' characters that difflib matches. Raises TooMuchWork."""
    return 2 * _Matcher(old, new).matched() / (len(old) + len(new)) if old or new else 1.0


class _Matcher:
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new
        self._searched = 0
        # The stretches that are still unmatched, in order: the start and end in each text.
        self._gaps = [(0, len(old), 0, len(new))]

    def matched(self) -> int:
        """Count the characters of one text that lie in matching blocks."""
        waiting, total = self._longest_runs(), 0
        heapq.heapify(waiting)
        while waiting:
            negated, at = heapq.heappop(waiting)
            place = bisect_right(self._gaps, at, key=lambda gap: gap[0]) - 1
            _, old_end, new_start, new_end = self._gaps[place]
            most = min(-negated, old_end - at, new_end - new_start)
            if most == -negated and (found := self._find(at, most, new_start, new_end)) >= 0:
                total += self._take(place, at, found, most)
            elif length := self._longest_run(at, most, new_start, new_end):
                heapq.heappush(waiting, (-length, at))
        # Where no run is left, difflib still matches what a stretch starts with.
        equal = (map(eq, self._old[a:b], self._new[c:d]) for a, b, c, d in self._gaps)
        return total + sum(sum(takewhile(bool, each)) for each in equal)

    def _longest_runs(self) -> list[tuple[int, int]]:
        """List the negated length of the longest run at each position that starts one."""
        old, size = self._old, len(self._new)
        most = size // 100 + 1 if size >= _POPULAR_FROM_LENGTH else size
        rare = {character for character, count in Counter(self._new).items() if count <= most}
        runs, end, found = [], 0, 0
        for at in range(len(old)):
            end, found = max(end, at), found + 1
            while end < len(old) and old[end] in rare:
                # The run that was found last often goes on, which saves a search.
                if end == at or not self._new.startswith(old[end], found + end - at):
                    if (longer := self._find(at, end + 1 - at, 0, size)) < 0:
                        break
                    found = longer
                end += 1
            if end > at:
                runs.append((at - end, at))
        return runs

    def _longest_run(self, at: int, most: int, start: int, end: int) -> int:
        least = 0
        while least < most:
            length = (least + most + 1) // 2
            if self._find(at, length, start, end) < 0:
                most = length - 1
            else:
                least = length
        return least

    def _find(self, at: int, length: int, start: int, end: int) -> int:
        found = self._new.find(self._old[at : at + length], start, end)
        self._searched += _CHARACTERS_PER_SEARCH + length + (end if found < 0 else found) - start
        if self._searched > _MAX_SEARCHED_CHARACTERS:
            raise TooMuchWork
        return found

    def _take(self, place: int, at: int, found: int, length: int) -> int:
        """Widen a run to a block, split its gap around it, and return the block's length."""
        old, new = self._old, self._new
        old_start, old_end, new_start, new_end = self._gaps[place]
        while at > old_start and found > new_start and old[at - 1] == new[found - 1]:
            at, found, length = at - 1, found - 1, length + 1
        most = min(old_end - at, new_end - found)
        while length < most and old[at + length] == new[found + length]:
            length += 1
        self._gaps[place : place + 1] = [
            (old_start, at, new_start, found),
            (at + length, old_end, found + length, new_end),
        ]
        return length
