import random
from difflib import SequenceMatcher

import pytest

from driftgate.compare.difflib_ratio import difflib_ratio
from driftgate.compare.similarity import Unscorable
from tests.compare.test_similarity import score


def table(rows, status):
    return "".join(f"| {n:05} | Widget-{n % 7} | {status} | ${n % 90}.50 |\n" for n in range(rows))


def test_the_ratio_is_difflibs():
    rng = random.Random(1)
    for _ in range(400):
        letters = [chr(0x61 + n) for n in range(rng.choice([2, 8, 40, 150]))]
        weights = [1 / (n + 1) ** rng.choice([0, 1]) for n in range(len(letters))]
        old = "".join(rng.choices(letters, weights, k=rng.choice([0, 5, 60, 199, 200, 700])))
        new = old
        for _ in range(rng.choice([1, 5, 60])):
            at, source = rng.randint(0, len(new)), rng.randint(0, len(old))
            put = rng.choice([old[source : source + 30], rng.choice(letters), ""])
            new = new[:at] + put + new[at + rng.randrange(8) :]
        assert difflib_ratio(old, new) == SequenceMatcher(None, old, new).ratio(), (old, new)
    old, new = table(80, "open"), table(80, "shut")
    assert difflib_ratio(old, new) == SequenceMatcher(None, old, new).ratio()


def test_a_long_table_is_scored_and_more_work_is_refused(monkeypatch):
    old, new = table(1660, "open"), table(1660, "shut")
    assert 60_000 < len(old) < 64_000
    assert 0 < score(old, new, "difflib") < 1
    monkeypatch.setattr("driftgate.compare.difflib_ratio._MAX_SEARCHED_CHARACTERS", 10_000)
    with pytest.raises(Unscorable, match="too long") as refusal:
        score(old, new, "difflib")
    assert "indel" in refusal.value.fix
