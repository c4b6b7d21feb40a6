"""For any two outputs and any room, every change is shown or counted, on every surface."""

import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftgate.core.values import same_value
from driftgate.report import excerpts, html
from driftgate.report.diff.snapshots import diff_values
from driftgate.results.changes import Violation
from tests.report.reading import PAGES
from tests.support.results import case, run, snapshot

DRIFTED = (Violation("min_similarity", "min_similarity: 0.5000 < 0.85"),)
texts = st.lists(st.sampled_from(["a", "b", " ", "\n", "\r\n", "\xa0", "1", "[1]", "{}"])).map(
    "".join
)
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | texts | st.sampled_from(["[1, 2]", "[1,2]"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


def failing(old, new):
    return run(case(old=old, new=new, broken=DRIFTED))


def planted(rng):
    """Make two snapshots that differ in known places, each marked by two words of its own."""
    count = rng.choice([1, 2, 5, 40, 200])

    def filler():
        words = (f"word{rng.randrange(10**6)}" for _ in range(rng.choice([3, 30, 150])))
        return " ".join(words)

    parts = [(filler(), filler()) for _ in range(count)]
    shape = rng.choice(["text", "fields", "list", "arguments"])

    def build(marker):
        pieces = [f"{a} {marker}{number}x {b}" for number, (a, b) in enumerate(parts)]
        if shape == "arguments":
            return snapshot(tools=[("send", {"text": piece}) for piece in pieces])
        fields = {f"f{number}": piece for number, piece in enumerate(pieces)}
        return snapshot({"text": " ".join(pieces), "fields": fields, "list": pieces}[shape])

    return build("old"), build("new"), count


@pytest.mark.parametrize("seed", range(40))
def test_every_change_is_shown_or_counted(seed, monkeypatch):
    rng = random.Random(seed)
    old, new, count = planted(rng)
    room = rng.choice([0, 50, 400, 1500, 5000])
    monkeypatch.setattr(excerpts, "ROOM", room)
    monkeypatch.setattr(html, "_MOST_TEXT", max(room, 400))
    for name, read in PAGES.items():
        text = read(failing(old, new))
        before, after = (set(re.findall(rf"{marker}(\d+)x", text)) for marker in ("old", "new"))
        counted = sum(map(int, re.findall(r"(\d+) more change", text)))
        assert before == after, name
        assert after, name
        assert len(after) + counted == count, name


@pytest.mark.parametrize("seed", range(12))
def test_a_line_in_a_list_shows_or_counts_every_change(seed):
    old, new, count = planted(random.Random(seed))
    line = excerpts.edits_line(case(old=old, new=new, broken=DRIFTED))
    shown = re.findall(r"“old(\d+)x” → “new\1x”", line)
    assert shown
    assert len(shown) + sum(map(int, re.findall(r"(\d+) more change", line))) == count


@given(values, values, st.integers(0, 500))
@settings(derandomize=True, max_examples=300)
def test_values_that_differ_never_look_the_same(old, new, room):
    diff = diff_values(old, new, room)
    assert diff.differs != same_value(old, new)
    for hunk in diff.hunks:
        shown = [side and "".join(span.text for span in side) for side in (hunk.old, hunk.new)]
        assert shown[0] != shown[1]


@given(values, values)
@settings(derandomize=True, max_examples=60)
def test_equal_is_claimed_only_of_equal_outputs(old, new):
    before, after = snapshot(old), snapshot(new)
    equal = same_value(before.nodes[0].value, after.nodes[0].value)
    for read in PAGES.values():
        assert bool(re.search("as (in )?the baseline", read(failing(before, after)))) == equal
