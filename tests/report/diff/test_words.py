import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.core import alignment
from driftgate.report.diff.words import text_edits


def changed(old, new, ignore=()):
    return [(old[r.old], new[r.new], *["ignored"] * i) for r, i in text_edits(old, new, ignore)]


def patched(old, new, regions):
    """Apply the regions to `old`. That gives `new` only if all between them is equal."""
    result, position = old[:0], 0
    for region in regions:
        assert region.old_start >= position
        result += old[position : region.old_start] + new[region.new]
        position = region.old_end
    return result + old[position:]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Refunds take 30 days.", "Refunds take 14 days.", [("30", "14")]),
        ("It costs $89.50 in all.", "It costs $89.05 in all.", [("89.50", "89.05")]),
        ("It ships by air today.", "It ships on land today.", [("by air", "on land")]),
        ("返金は三十日以内です", "返金は十日以内です", [("三", "")]),
        ("Yes, it is in stock.", "No such product", [("Yes, it is in stock.", "No such product")]),
        ("", "Hello", [("", "Hello")]),
        ("", "", []),
    ],
)
def test_words(old, new, expected):
    assert changed(old, new) == expected


def test_matches_of_an_ignored_pattern_are_set_apart():
    assert changed("Sent at 10:15 for 30 days", "Sent at 11:40 for 14 days", [r"\d+:\d+"]) == [
        ("10:15", "11:40", "ignored"),
        ("30", "14"),
    ]


@given(*[st.text("ab1 日\n.", max_size=40)] * 2, st.sampled_from([(), ("a+",), ("1.", "b ")]))
def test_the_edits_turn_one_text_into_the_other(old, new, ignore):
    assert patched(old, new, [edit.region for edit in text_edits(old, new, ignore)]) == new


@pytest.mark.parametrize("seed", range(60))
def test_long_sequences_are_aligned_window_by_window(seed, monkeypatch):
    monkeypatch.setattr(alignment, "_WINDOW", 32)
    rng = random.Random(seed)
    words = [f"w{number}" for number in range(rng.choice([1, 2, 5, 500]))]
    old = rng.choices(words, k=rng.randrange(400))
    new = list(old)
    for _ in range(rng.randrange(8)):
        start = rng.randrange(len(new) + 1)
        new[start : start + rng.choice([0, 1, 90])] = rng.choices(words, k=rng.choice([0, 1, 90]))
    assert patched(old, new, alignment.differing(old, new)) == new


@pytest.mark.parametrize("vocabulary", [2, 5000])
def test_changes_far_apart_in_a_long_text_are_found(vocabulary):
    rng = random.Random(1)
    filler = " ".join(f"w{rng.randrange(vocabulary)}" for _ in range(20_000))
    old, new = f"Hello {filler} yes {filler} APPROVED", f"Hi there {filler} never {filler} REJECTED"
    assert changed(old, new) == [("Hello", "Hi there"), ("yes", "never"), ("APPROVED", "REJECTED")]


def test_a_long_insertion_is_one_change():
    before, inserted, after = (" ".join(f"{c}{n}" for n in range(9000)) for c in "abc")
    found = changed(f"{before} {after} yes", f"{before} {inserted} {after} no")
    assert [(old, new.strip()) for old, new in found] == [("", inserted), ("yes", "no")]


@pytest.mark.parametrize("changes", [3, 200])
def test_the_edits_of_huge_texts_turn_one_into_the_other(monkeypatch, changes):
    monkeypatch.setattr("driftgate.report.diff.words.MOST_ALIGNED", 8000)
    monkeypatch.setattr("driftgate.report.diff.words._WINDOW", 400)
    dice = random.Random(changes)
    words = [f"w{dice.randrange(999)}" for _ in range(20_000)]
    old = " ".join(words)
    for at in [0, -1, *dice.sample(range(len(words)), changes - 2)]:
        words[at] = "quite another thing"
    new = rebuilt = " ".join(words)

    edits = text_edits(old, new)

    for region, _ in reversed(edits):
        rebuilt = rebuilt[: region.new_start] + old[region.old] + rebuilt[region.new_end :]
    assert rebuilt == old
    assert len(edits) == 3 if changes == 3 else len(edits) < changes
