"""Lists the facts, verdicts and names of a text, each with what it is said of."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from driftgate.compare.facts.fact import Fact, Terms, Token
from driftgate.compare.facts.opposites import negated_root, opposite_facts
from driftgate.compare.facts.reading import REACH, Reading

_ROLES = {"from": "from"} | dict.fromkeys(("to", "until", "till", "through"), "to")


@dataclass(frozen=True, eq=False)
class Mention:
    fact: Fact
    token: Token
    context: Terms
    """What the fact is said of: its place in the text."""
    labels: Terms
    """These tell like contexts apart, but all the items of a list share them."""


def mentions(old: Reading, new: Reading) -> Iterator[list[Mention]]:
    """List each text's mentions. Whether a word is a name or a verdict depends on both."""
    roots = {negated_root(token, side) for side in (old, new) for token in side.tokens}
    roots &= old.terms | new.terms  # "insurance" negates no "surance"
    # Any word has a capital at the start of a sentence, or in a heading.
    prose = (s for s in old.sentences + new.sentences if ":" in s.text or not s.text.istitle())
    names = {t.text for s in prose for t in s.tokens[1:] if t.text[0].isupper() and t.term}
    return (list(_mentions(side, roots, names)) for side in (old, new))


def _mentions(reading: Reading, roots: set[Hashable], names: set[str]) -> Iterator[Mention]:
    previous: list[Token] = []
    for head, clause in ((s.clauses[0], each) for s in reading.sentences for each in s.clauses):
        for place, token in enumerate(clause.tokens):
            left = clause.tokens[max(place - REACH, 0) : place][::-1]
            right = clause.tokens[place + 1 : place + REACH]
            facts = token.facts or tuple(opposite_facts(token, left, right, reading, roots))
            if not facts and token.text in names and not (left and left[0].text in names):
                rest = list(takewhile(lambda t: t.text in names and not t.facts, right))
                text, right = reading.text[token.start : [token, *rest][-1].end], right[len(rest) :]
                token = token._replace(text=text)
                is_label = reading.text.startswith(":", token.end)
                facts = () if is_label else (Fact("name", ("name", text.lower()), weak=True),)
            if not facts:
                continue
            if reading.text.endswith("non-", 0, token.start):
                token = token._replace(text=f"non-{token.text}", start=token.start - len("non-"))
            if not left and reading.text.endswith((" - ", "— "), 0, token.start):
                left = previous  # a label: "Deluxe - $175"
            left = left[1:] if left and left[0].is_weekday_of_date else left
            context = {*_near(facts[0], left), *_near(facts[0], right)} - {token.term}
            # A clause may leave its subject to the first one, the one before or the layout.
            inherited = clause.labels or _near(facts[0], previous)
            context = context or {*inherited, *_near(facts[0], head.tokens[:REACH])} - {token.term}
            if left and (role := _ROLES.get(left[0].text.lower())):
                context.add(("after", role))
            yield from (Mention(fact, token, frozenset(context), clause.labels) for fact in facts)
        previous = clause.tokens[: -REACH - 1 : -1]


def _near(fact: Fact, outwards: Iterable[Token]) -> Iterator[Hashable]:
    """Yield the terms on one side of a fact, as far as an "or" or the next fact of its sort."""
    for other in outwards:
        if other.text == "or" or (other.facts and other.facts[0].sort == fact.sort):
            return
        if other.term is not None:
            yield other.term
