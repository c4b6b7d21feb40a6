"""Which changes a reader must not miss, when there is no room for all."""

import re
from collections import Counter
from collections.abc import Sequence

from driftgate.report.diff.invisible import look_alike
from driftgate.report.diff.words import MOST_ALIGNED, TOKEN
from driftgate.results.changes import Change

_KEY_WORD = re.compile(
    r"(?P<number>\d+(?:[.,:]\d+)*)|\b(?P<capitals>[A-Z][A-Z_]+)\b"
    r"|(?P<negation>(?i:\b(?:yes|no|not|never|cannot|true|false|null)\b|n['\u2019]t\b))"
)
_KEY, _WORDING, _BLANKS, _IGNORED, _REPEATED = range(5)


class Salience:
    def __init__(self, facts: Sequence[Change]) -> None:
        # A changed negation quotes its whole statement, most of which did not change.
        texts = (text or "" for f in facts if f.kind != "negation" for text in (f.old, f.new))
        self._facts = {word for text in texts for word in TOKEN.findall(text) if word[0].isalnum()}

    def order(self, edits: Sequence[tuple[str, str, bool]]) -> list[int]:
        """Sort the positions of edits (old, new, ignored) by how much each deserves room.

        Kinds of key word take turns, so a hundred changed numbers cannot crowd out one verdict.
        The last edit is early too: an answer often ends with its conclusion.
        """
        seen: Counter[object] = Counter()
        ranks = []
        for position, edit in enumerate(edits):
            tier, kind = (_REPEATED, "repeated") if seen[edit] else self._kind(*edit)
            turn = 0 if position == len(edits) - 1 else seen[kind]
            ranks.append((tier, turn, kind != "fact", position))
            seen.update((edit, kind))
        return [rank[-1] for rank in sorted(ranks)]

    def key_words(self, text: str, other: str) -> list[tuple[int, int]]:
        """Find the facts and key words that only this side of an edit has, the rarest first."""
        text, other = text[:MOST_ALIGNED], other[:MOST_ALIGNED]
        shared = set(TOKEN.findall(other))
        seen: Counter[str] = Counter()
        found = []
        for match in TOKEN.finditer(text):
            if (word := match[0]) in shared:
                continue
            key = _KEY_WORD.search(word)
            if kind := "fact" if word in self._facts else key and key.lastgroup:
                found.append((seen[kind], match.span()))
                seen[kind] += 1
                shared.add(word)
        return [span for _, span in sorted(found)]

    def _kind(self, old: str, new: str, ignored: bool) -> tuple[int, str]:
        if ignored:
            return _IGNORED, "ignored"
        if max(len(old), len(new)) > MOST_ALIGNED:
            return _WORDING, "wording"
        if look_alike(old, new):
            return _BLANKS, "blanks"
        if self._facts and self._facts & (set(TOKEN.findall(old)) ^ set(TOKEN.findall(new))):
            return _KEY, "fact"
        was, now = ({(m.lastgroup, m[0]) for m in _KEY_WORD.finditer(side)} for side in (old, new))
        kinds = {kind for kind, _ in was ^ now if kind}
        return (_KEY, min(kinds)) if kinds else (_WORDING, "wording")
