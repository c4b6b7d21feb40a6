"""The edits that turn one text into another, word by word."""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from driftgate.core.alignment import Region, differing
from driftgate.core.patterns import PatternError, match_spans

# Scripts written without spaces go by character.
_UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_PUNCTUATION = r"!-/:-@\[-^`{-~\u2010-\u2027"
TOKEN = re.compile(rf"\d+(?:[.,:]\d+)+|[^\s{_PUNCTUATION}{_UNSPACED}]+|\s+|.", re.DOTALL)
_IGNORED = "<ignored>"  # no token has this form
_LONG = 80
_LONG_WORD = re.compile(rf"(?<!\S)\S{{{_LONG}}}")
_LONGEST_ALIGNED, _MOST_EDITS_IN_A_WORD = 50_000, 20
_SHORT_TEXT = 400
_SMALLEST_USEFUL_SHARE = 0.3
MOST_ALIGNED = 400_000
"""The changed characters that one diff aligns. A page shows far fewer."""
_WINDOW = 20_000


class TextEdit(NamedTuple):
    region: Region
    """In characters."""
    ignored: bool = False


def text_edits(old: str, new: str, ignore: Sequence[str] = ()) -> list[TextEdit]:
    """List the edits in order. One that lies in matches of the `ignore` patterns is ignored."""
    if old == new:
        return []
    if max(len(old), len(new)) > MOST_ALIGNED:
        return _by_window(old, new, ignore)
    (was, old_keys), (now, new_keys) = _tokens(old, ignore), _tokens(new, ignore)
    edits = [
        TextEdit(region, {*old_keys[region.old], *new_keys[region.new]} == {_IGNORED})
        for region in differing(old_keys, new_keys)
    ]
    if ignore:
        edits = sorted([*edits, *_between(edits, was, now)])
    old_at, new_at = ([0, *accumulate(map(len, tokens))] for tokens in (was, now))
    joined: list[TextEdit] = []
    for (i, j, k, m), ignored in edits:
        start, end, new_start, new_end = old_at[i], old_at[j], new_at[k], new_at[m]
        # A space or a short word that two rewritten passages happen to share is only noise.
        if joined and not (ignored or joined[-1].ignored):
            shared = old[joined[-1].region.old_end : start]
            if len(shared.strip()) < 3 and "\n" not in shared:
                start, _, new_start, _ = joined.pop().region
        joined.append(TextEdit(Region(start, end, new_start, new_end), ignored))
    if not ignore and _is_rewritten(old, new, joined):
        return _within_long_words(old, new, TextEdit(Region(0, len(old), 0, len(new))))
    trimmed = (
        TextEdit(_without_shared_space(old, new, region), ignored) for region, ignored in joined
    )
    changed = (edit for edit in trimmed if old[edit.region.old] != new[edit.region.new])
    return [part for edit in changed for part in _within_long_words(old, new, edit)]


def _by_window(old: str, new: str, ignore: Sequence[str]) -> list[TextEdit]:
    """Align huge texts only where they differ. What is left after `MOST_ALIGNED` is one edit."""
    from rapidfuzz.distance import Postfix, Prefix

    edits: list[TextEdit] = []
    i = j = 0
    for _ in range(MOST_ALIGNED // _WINDOW):
        # Going back a little keeps the changed word, and what `ignore` matches there, whole.
        skipped = max(Prefix.similarity(old[i:], new[j:]) - _WINDOW // 10, 0)
        i, j = i + skipped, j + skipped
        was, now = old[i : i + _WINDOW], new[j : j + _WINDOW]
        found = text_edits(was, now, ignore)
        is_last = i + len(was) == len(old) and j + len(now) == len(new)
        # An edit near the window's end may only be its cut, so the next window starts before it.
        kept = [e for e in found if is_last or max(e.region[1::2]) < _WINDOW * 0.9] or found[:1]
        for (a, b, c, d), ignored in kept:
            edits.append(TextEdit(Region(i + a, i + b, j + c, j + d), ignored))
        if is_last:
            return edits
        i, j = edits[-1].region[1::2] if kept else (i + len(was), j + len(now))
    start = Prefix.similarity(old[i:], new[j:])
    end = Postfix.similarity(old[i + start :], new[j + start :])
    rest = Region(i + start, len(old) - end, j + start, len(new) - end)
    return edits if old[rest.old] == new[rest.new] else [*edits, TextEdit(rest)]


def _within_long_words(old: str, new: str, edit: TextEdit) -> list[TextEdit]:
    """Narrow an edit of a very long word, such as a key or base64, to its changed characters."""
    was, now = old[edit.region.old], new[edit.region.new]
    if edit.ignored or not (_LONG_WORD.search(was) and _LONG_WORD.search(now)):
        return [edit]
    from rapidfuzz.distance import Postfix, Prefix

    start = Prefix.similarity(was, now)
    end = Postfix.similarity(was[start:], now[start:])
    was, now = was[start : len(was) - end], now[start : len(now) - end]
    whole = [Region(0, len(was), 0, len(now))]
    regions = differing(was, now) if _LONG < min(len(was), len(now)) < _LONGEST_ALIGNED else whole
    i, j = edit.region.old_start + start, edit.region.new_start + start
    return [
        TextEdit(Region(i + r.old_start, i + r.old_end, j + r.new_start, j + r.new_end))
        for r in (regions if len(regions) <= _MOST_EDITS_IN_A_WORD else whole)
    ]


def _tokens(text: str, ignore: Sequence[str]) -> tuple[list[str], list[str]]:
    """Give the tokens, and the keys that they are aligned by."""
    tokens: list[str] = []
    keys: list[str] = []
    position = 0
    for start, end in _matches(text, ignore):
        if start >= position:
            words = TOKEN.findall(text, position, start)
            tokens += (*words, text[start:end])
            keys += (*words, _IGNORED)
        elif end > position:
            tokens[-1] += text[position:end]
        position = max(position, end)
    words = TOKEN.findall(text, position)
    return tokens + words, keys + words


def _matches(text: str, patterns: Sequence[str]) -> list[tuple[int, int]]:
    try:
        return sorted(span for pattern in patterns for span in match_spans(pattern, text))
    except PatternError:  # the comparison has reported it
        return []


def _between(edits: Sequence[TextEdit], was: Sequence[str], now: Sequence[str]) -> list[TextEdit]:
    """Find the ignored tokens that were aligned with each other, and differ."""
    found: list[TextEdit] = []
    i = j = 0
    for region in *(edit.region for edit in edits), Region(len(was), 0, len(now), 0):
        found += (
            TextEdit(Region(i + k, i + k + 1, j + k, j + k + 1), ignored=True)
            for k in range(region.old_start - i)
            if was[i + k] != now[j + k]
        )
        i, j = region.old_end, region.new_end
    return found


def _is_rewritten(old: str, new: str, edits: Sequence[TextEdit]) -> bool:
    """Whether a short text keeps so little that it reads better as one change."""
    kept = len(old) - sum(region.old_end - region.old_start for region, _ in edits)
    shorter, longer = sorted((len(old), len(new)))
    return longer <= _SHORT_TEXT and kept < _SMALLEST_USEFUL_SHARE * shorter


def _without_shared_space(old: str, new: str, region: Region) -> Region:
    start, end, new_start, new_end = region
    if start < end and new_start < new_end and old[end - 1] == new[new_end - 1] == " ":
        end, new_end = end - 1, new_end - 1
    if start < end and new_start < new_end and old[start] == new[new_start] == " ":
        start, new_start = start + 1, new_start + 1
    return Region(start, end, new_start, new_end)
