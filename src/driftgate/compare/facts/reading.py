"""Reads a text into sentences, and those into clauses of words and facts."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise

from driftgate.compare.facts import dates, identifiers, numbers
from driftgate.compare.facts.fact import Index, Terms, Token, overlap, stem
from driftgate.compare.facts.neighbours import with_neighbours
from driftgate.compare.similarity import UNSPACED

# What one reader takes is hidden from the next, so the 3 of "March 3" is not also a number.
_READERS = (
    *identifiers.ADDRESS_READERS,
    *dates.DATE_READERS,
    *dates.TIME_READERS,
    *identifiers.ID_READERS,
    *numbers.READERS,
)
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("’‘ʼ", "'")
    | dict.fromkeys("‐‑‒–−", "-")
    | dict.fromkeys("*`\0\u200b\ufeff", "")
    | {"½": " 1/2", "¼": " 1/4", "¾": " 3/4"}
)
_LIST_MARKER = re.compile(
    r"^[ >#]*+(?:[-+•] |(?:\(|step )?(\d{1,3})(?:[.)]|(?<=step \d):) (?=\S))", re.I | re.M
)
_STAR_BULLET = re.compile(r"^([ \t]*+)\* ", re.M)
_INLINE_MARKER = re.compile(r"(?:^|(?<=[:;,.] )|(?<=and )|(?<=then ))\(?(\d)[.)] (?=[^\W\d])", re.M)
_FOOTNOTE = re.compile(r"(?<=[\w.] )\[\d{1,2}\]|(?<=\.)\[\d{1,2}\]")
_TOKEN = re.compile(
    rf"(?P<word>(?i:(?:check|sign|log) in\b)|[{UNSPACED}](?<=\w)"
    r"|[^\W\d_]+(?:'[^\W\d_]+|-in\b)?)|\0"
    r"|(?P<end>(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|vs))(?<!\bMrs)\.(?![\w,])|[!?。]|$)|[,;()—|]| - "
)
_CONJUNCTION = re.compile(
    "and|but|while|whereas|although|though|because|so|however|if|unless|when|since", re.I
)
_TABLE_RULE = re.compile(r"[ |:]*-[ |:-]*")
_LONGEST_LABEL = 12
REACH = 8
"""How many words on each side say what a word is about."""


@dataclass(eq=False)
class _Passage:
    tokens: list[Token]

    @cached_property
    def terms(self) -> Terms:
        return frozenset(token.term for token in self.tokens if token.term is not None)


@dataclass(eq=False)
class Clause(_Passage):
    """The words and facts between two commas or conjunctions, or those of a table's cell."""

    conditional: bool = False
    labels: Terms = frozenset()
    """What the layout says it is about: its row and column, or the item that it is nested in."""


@dataclass(eq=False)
class Sentence(_Passage):
    """A sentence, an item of a list or a row of a table."""

    text: str
    clauses: list[Clause]


@dataclass(eq=False)
class Reading(_Passage):
    """A whole text, with plain typography and without list markers. Tokens point into it."""

    text: str
    clauses: list[Clause]
    sentences: list[Sentence]
    loose_units: frozenset[str]
    """The units that it names apart from a number, as a table's heading does."""

    @cached_property
    def _index(self) -> Index:
        return Index(sentence.terms for sentence in self.sentences)

    def counterpart(self, sentence: Sentence) -> tuple[Sentence | None, float]:
        """Find the sentence most like one of another text, and the share of terms they share."""
        likely = (self.sentences[at] for at in sorted(self._index.shared(sentence.terms)))
        scored = ((each, overlap(each.terms, sentence.terms)) for each in likely)
        return max(scored, key=lambda pair: pair[1], default=(None, 0))


@lru_cache(maxsize=32)  # each sample is compared with several of the baseline's
def read(text: str) -> Reading:
    """Split a text into sentences, and those into clauses of words and facts."""
    text = _plain(text)
    depths = [_depth(line) for line in text.split("\n")]
    text = _without_list_markers(text)
    rest, taken = _take_facts(text)
    facts = {token.start: token for token in with_neighbours(taken, text)}
    lines = text.split("\n")
    starts = accumulate((len(line) + 1 for line in lines), initial=0)
    by_line = [
        list(_sentences(text, _TOKEN.finditer(rest, start, start + len(line)), start, facts))
        for start, line in zip(starts, lines, strict=False)
    ]
    _label_nested_items(by_line, depths)
    _label_cells(by_line, lines, text)
    sentences = [sentence for line in by_line for sentence in line]
    clauses = [clause for sentence in sentences for clause in sentence.clauses]
    return Reading(_tokens(clauses), text, clauses, sentences, numbers.units_in(rest))


def _tokens(clauses: Iterable[Clause]) -> list[Token]:
    return [token for clause in clauses for token in clause.tokens]


def _sentences(
    text: str, matches: Iterable[re.Match[str]], start: int, facts: Mapping[int, Token]
) -> Iterator[Sentence]:
    """Split one line."""
    done, clauses = 0, [Clause([])]
    for match in matches:
        word, at, tokens = match["word"], match.start(), clauses[-1].tokens
        if at < done:
            continue
        if at in facts:
            tokens.append(facts[at])
            done = facts[at].end
        elif word and not _CONJUNCTION.fullmatch(word):
            tokens.append(Token(word, stem(word), at))
        elif match["end"] is not None:
            if filled := [clause for clause in clauses if clause.tokens]:
                yield Sentence(_tokens(filled), text[start : match.end()].strip(), filled)
            start, clauses = match.end(), [Clause([])]
        elif match[0] != "\0" and not (tokens and tokens[-1].is_weekday_of_date):
            clauses.append(Clause([], conditional=match[0].lower() in ("if", "when")))


def _depth(line: str) -> int:
    """Rank a line in an outline: a heading, prose, a numbered item, a bullet, then indents."""
    marker = _LIST_MARKER.match(line)
    return 3 * line.startswith(" ") + (1 + (not marker[1]) if marker else -line.startswith("#"))


def _label_nested_items(lines: Sequence[list[Sentence]], depths: Sequence[int]) -> None:
    parents: list[tuple[int, Terms]] = []
    for sentences, depth in zip(lines, depths, strict=True):
        while sentences and parents and parents[-1][0] >= depth:
            parents.pop()
        for clause in (clause for sentence in sentences for clause in sentence.clauses):
            clause.labels = parents[-1][1] if parents else frozenset()
        if sentences:
            parents.append((depth, _label(sentences[-1].tokens)))


def _label_cells(lines: Sequence[list[Sentence]], texts: Sequence[str], text: str) -> None:
    columns: dict[int, list[Token]] = {}
    for sentences, line, below in zip(lines, texts, [*texts[1:], ""], strict=True):
        if "|" not in line or not sentences:
            continue
        clauses = [clause for sentence in sentences for clause in sentence.clauses]
        starts = [clause.tokens[0].start for clause in clauses]
        starts.insert(0, text.rfind("\n", 0, starts[0]) + 1)
        bars = (text.count("|", *span) for span in pairwise(starts))
        cells = list(zip(accumulate(bars), clauses, strict=True))
        if _TABLE_RULE.fullmatch(below):
            columns = {column: clause.tokens for column, clause in reversed(cells)}
            continue
        words = (token for _, cell in cells[1:] for token in cell.tokens if not token.facts)
        row = _label([*clauses[0].tokens, *words])
        for column, clause in cells:
            clause.labels = (row | _label(columns.get(column, []))) - clause.terms


def _label(tokens: Sequence[Token]) -> Terms:
    return frozenset(token.term for token in tokens[:_LONGEST_LABEL] if token.term is not None)


def _plain(text: str) -> str:
    text = unicodedata.normalize("NFKC", _STAR_BULLET.sub(r"\1- ", text).translate(_TYPOGRAPHY))
    text = re.sub(r"(?![0-9])\d", lambda digit: str(int(digit[0])), text)
    text = re.sub(r"[^\S\n]+", " ", text.replace("\r\n", "\n"))
    if _INLINE_MARKER.findall(text)[:2] == ["1", "2"]:
        text = _INLINE_MARKER.sub(r"\n\1. ", text)
    return _FOOTNOTE.sub("", text)


def _without_list_markers(text: str) -> str:
    """Drop bullets, and each number that starts a list or carries one on."""
    expected = {0, 1}

    def removed(marker: re.Match[str]) -> str:
        number = int(marker[1] or 0)
        if number not in expected:
            return marker[0]
        expected.add(number + 1)
        return ""

    return _LIST_MARKER.sub(removed, text)


def _take_facts(text: str) -> tuple[str, list[Token]]:
    """The text with NULs in place of its facts, and the facts in order."""
    found: dict[int, Token] = {}
    for reader in _READERS:
        pieces, done = [], 0
        for match in reader.pattern.finditer(text):
            if facts := tuple(reader.read(match)):
                found[match.start()] = Token(match[0], facts[0].key, match.start(), facts)
                pieces += [text[done : match.start()], "\0" * len(match[0])]
                done = match.end()
        text = "".join([*pieces, text[done:]])
    return text, [found[start] for start in sorted(found)]
