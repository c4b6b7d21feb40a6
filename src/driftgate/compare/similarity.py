"""How alike two runs' outputs are, from 0 to 1."""

import copy
import math
import re
from collections.abc import Callable, Sequence

from driftgate.compare.difflib_ratio import TooMuchWork, difflib_ratio
from driftgate.core.diagnostics import Diagnostic
from driftgate.core.limits import MAX_DIFFLIB_BYTES, MAX_INDEL_BY_CHARACTER_BYTES
from driftgate.core.patterns import PatternError, json_path_matches, without_matches
from driftgate.core.values import Json, as_structure, as_text, leaves, same_value
from driftgate.results.snapshot import Ignore, Snapshot

Embed = Callable[[str, Sequence[str]], Sequence[Sequence[float]]]
"""Gives a model's vectors for some texts. Raises Unscorable."""

# Rounding must not let a changed output meet `min_similarity: 1`.
_ALMOST_EQUAL = 0.9999
_WORDS_PER_STRETCH = 50_000
_IGNORED = object()
# Thai, Lao, Khmer, Japanese and Chinese put no space between words, so each character is one.
UNSPACED = "\u0e00-\u0eff\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"
_WORD = rf"[{UNSPACED}]|[^\s{UNSPACED}]{{1,40}}"


class Unscorable(Exception):
    def __init__(self, message: str, fix: str | None = None) -> None:
        super().__init__(message)
        self.fix = fix


def outputs_by_node(snapshot: Snapshot) -> dict[str, Json]:
    return {node.id: node.value for node in snapshot.nodes if node.ran}


def run_similarity(baseline: Snapshot, current: Snapshot, embed: Embed) -> float:
    """Score two runs: the mean over the nodes that ran in either, by the case's measure."""
    before, after = outputs_by_node(baseline), outputs_by_node(current)
    definition = current.definition

    def text_score(old: str, new: str) -> float:
        if definition.text_similarity == "embedding":
            return _cosine(*embed(definition.embedding_model or "", [old, new]))
        return _indel(old, new) if definition.text_similarity == "indel" else _difflib(old, new)

    try:
        scores = [
            value_similarity(before.get(node), after.get(node), definition.ignore, text_score)
            for node in before | after
        ]
    except PatternError as error:
        raise Unscorable(f"`ignore` cannot be applied: {error}") from error
    if all(score == 1 for score in scores):
        return 1.0
    return min(round(sum(scores) / len(scores), 4), _ALMOST_EQUAL)


def value_similarity(
    old: Json, new: Json, ignore: Ignore, text_score: Callable[[str, str], float]
) -> float:
    """Score two values. The score is 1 when, and only when, they are equal outside `ignore`."""
    if same_value(old, new):
        return 1.0
    if old is None or new is None:
        return 0.0
    old, new = compared_part(old, ignore), compared_part(new, ignore)
    if same_value(old, new):
        return 1.0
    if isinstance(old, dict | list) and isinstance(new, dict | list):
        return _by_field(old, new)
    old_text, new_text = as_text(old), as_text(new)
    if not old_text or not new_text:
        return 0.0
    return (
        _ALMOST_EQUAL
        if old_text == new_text
        else min(text_score(old_text, new_text), _ALMOST_EQUAL)
    )


def ignored_too_much(snapshot: Snapshot) -> Diagnostic | None:
    """Warn of an `ignore` that leaves nothing, or next to nothing, of an output to compare."""
    ignore = snapshot.definition.ignore
    for node in snapshot.nodes if ignore.paths or ignore.patterns else ():
        try:
            whole, unmatched, left = (
                _word_count(compared_part(node.value, each))
                for each in (Ignore(), Ignore(ignore.paths), ignore)
            )
        except (PatternError, Unscorable):
            return None  # the comparison reports it
        if (whole and not left) or unmatched > max(4 * left, left + 4):
            return Diagnostic(
                f"`ignore` ({', '.join([*ignore.paths, *ignore.patterns])}) removes "
                f"{'nearly all' if left else 'all'} of the output, so a change to it goes unseen",
                fix=r"match only what varies: `req_\w+` stops at the end of the id, "
                "where `req_.*` takes the rest of the line",
            )
    return None


def _word_count(value: Json) -> int:
    parts = leaves(value).values() if isinstance(value, dict | list) else [value]
    texts = (as_text(part) for part in parts if not isinstance(part, dict | list))
    return sum(any(map(str.isalnum, word)) for text in texts for word in re.findall(_WORD, text))


def compared_part(value: Json, ignore: Ignore) -> Json:
    """Return an output without what `ignore` names. Raises PatternError or Unscorable."""
    value = as_structure(value)
    if ignore.paths and isinstance(value, dict | list):
        value = copy.deepcopy(value)
        matches = [(path, each) for path in ignore.paths for each in json_path_matches(path, value)]
        for path, match in matches:
            if match.value is value:
                return None
            if match.context is None:
                raise Unscorable(
                    f"the `ignore` path {path!r} computes a value, and names no part of the output",
                    fix="name a field or an item, as in $.created_at or $.items[*].id",
                )
            match.path.update(match.context.value, _IGNORED)
    return _cleaned(value, ignore.patterns) if ignore.paths or ignore.patterns else value


def _cleaned(value: Json, patterns: Sequence[str]) -> Json:
    if isinstance(value, dict):
        return {
            key: _cleaned(item, patterns) for key, item in value.items() if item is not _IGNORED
        }
    if isinstance(value, list):
        return [_cleaned(item, patterns) for item in value if item is not _IGNORED]
    if isinstance(value, str):
        for pattern in patterns:
            value = without_matches(pattern, value)
    return value


def _by_field(old: Json, new: Json) -> float:
    before, after = leaves(old), leaves(new)
    equal = sum(path in after and same_value(leaf, after[path]) for path, leaf in before.items())
    return equal / len(before.keys() | after.keys())


def _size(*texts: str) -> int:
    return max(len(text.encode()) for text in texts)


def _difflib(old: str, new: str) -> float:
    fix = "set `text_similarity: indel`, which is made for long text"
    if (size := _size(old, new)) > MAX_DIFFLIB_BYTES:
        limit = f"difflib's limit of {MAX_DIFFLIB_BYTES // 1000} kB"
        raise Unscorable(f"the outputs differ, and {size:,} bytes is over {limit}", fix)
    try:
        return difflib_ratio(old, new)
    except TooMuchWork:
        raise Unscorable("the outputs differ, and difflib would take too long", fix) from None


def _indel(old: str, new: str) -> float:
    from rapidfuzz.distance import Indel

    if _size(old, new) <= MAX_INDEL_BY_CHARACTER_BYTES:
        return Indel.normalized_similarity(old, new)
    # Aligning is quadratic, so megabytes go stretch by stretch. That can only lower the score.
    before, after = re.findall(_WORD, old), re.findall(_WORD, new)
    count = max(len(before), len(after)) // _WORDS_PER_STRETCH + 1

    def stretch(words: list[str], index: int) -> list[str]:
        return words[len(words) * index // count : len(words) * (index + 1) // count]

    edits = sum(Indel.distance(stretch(before, i), stretch(after, i)) for i in range(count))
    return 1 - edits / max(len(before) + len(after), 1)


def _cosine(old: Sequence[float], new: Sequence[float]) -> float:
    lengths = math.hypot(*old) * math.hypot(*new)
    if len(old) != len(new) or not 0 < lengths < math.inf:
        raise Unscorable("the embedding model returned vectors that cannot be compared")
    return max(sum(a * b for a, b in zip(old, new, strict=True)) / lengths, 0.0)
