"""What a base run adds to the baselines unasked."""

from dataclasses import replace

import pytest

from driftgate.baselines.entries import first_entry
from driftgate.results.attempt import Attempt, Sample, Sampling
from driftgate.results.samples import Count
from driftgate.results.snapshot import BaselineSamples
from driftgate.store.remote import PathRemote
from driftgate.store.store import Store
from tests.support.results import case, check, snapshot

SAMPLING = Sampling((Sample(1, Attempt(snapshot())), Sample(2, Attempt(snapshot(), (check(),)))))
COUNTED = snapshot(samples=BaselineSamples(2, ()))


@pytest.fixture
def blobs(tmp_path):
    return Store(PathRemote(tmp_path / "driftgate.db")).shared.blobs


def new(**options):
    return case(old=None, new="Hello.", **options)


def test_the_counts_of_a_new_case_are_taken(blobs):
    entry = first_entry(new(sampling=SAMPLING), blobs, strict=False)
    assert blobs.snapshot(entry.snapshot_id).samples.count == Count(1, 2)


@pytest.mark.parametrize(
    ("result", "strict"),
    [
        (new(), True),
        (new(sampling=replace(SAMPLING, under_floor=True)), False),
        (case(old=COUNTED, sampling=SAMPLING), False),
        (case(sampling=SAMPLING), False),
        (case(new="Reworded."), False),
    ],
    ids=["strict", "under the floor", "has counts", "from before samples", "has a baseline"],
)
def test_nothing_is_taken(blobs, result, strict):
    assert first_entry(result, blobs, strict=strict) is None
