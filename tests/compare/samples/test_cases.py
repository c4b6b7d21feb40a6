"""One sampled case's verdict, as tables. A sample is written as a letter, or as its output."""

from dataclasses import replace

import pytest

from driftgate.compare.samples.budget import case_level
from driftgate.compare.samples.cases import SampledCase
from driftgate.compare.samples.summary import as_baseline
from driftgate.compare.similarity import Unscorable
from driftgate.core.diagnostics import Diagnostic
from driftgate.results.run import AssertResult, Attempt, Sample
from driftgate.results.samples import Count, Score
from driftgate.results.snapshot import Definition, NodeRun, Snapshot, Thresholds

FAILED = (AssertResult(0, "contains", "failed", "wrong"),)
RAISED = Diagnostic("the agent raised")
KINDS = {
    "F": {"asserts": FAILED},
    "X": {"asserts": FAILED},
    "B": {"asserts": FAILED},  # on reused answers that had made it pass
    "R": {"error": RAISED},
    "L": {"error": Diagnostic("HTTP 503"), "lost": True},
    "E": {"asserts": (AssertResult(0, "python", "error", "the check raised"),)},
}


def no_embeddings(model, texts):
    raise Unscorable("the embedding model is down")


def decide(kinds, baseline=None, costs=(0.0,), **settings):
    """Samples past the listed ones repeat the last. `samples` is five unless `settings` says."""
    definition = Definition("s.yaml", **{"samples": 5, **settings})

    def draw(number):
        kind, cost = (each[min(number, len(each)) - 1] for each in (kinds, costs))
        latency = int(1000 * (cost or 0))
        node = NodeRun("agent", "completed", (kind,), latency_ms=latency)
        snapshot = Snapshot(definition, nodes=(node,), cost=cost, latency_ms=latency)
        answers_id = f"answers {number}" if kind == "B" else None
        return Sample(number, Attempt(snapshot, **KINDS.get(kind, {})), answers_id=answers_id)

    return SampledCase(definition, baseline, case_level(100), no_embeddings).decide(draw)


def blessed(kinds, baseline=None, **settings):
    return as_baseline(decide(kinds, baseline, **settings).sampling)


@pytest.mark.parametrize(
    ("before", "now", "verdict", "faults", "count", "further"),
    [
        (None, "PFPFF", "no_baseline", (), "2 of 5", 0),
        (None, "F", "no_baseline", (), "0 of 5", 0),
        ("F", "F", "pass", (), "0 of 5", 0),
        ("P", "PFPFP", "pass", (), "3 of 5", 0),
        ("P", "F", "fail", ("declined",), "0 of 5", 28),
        ("P", "FFFFFP", "pass", (), "0 of 5", 3),
        ("P", "RFR", "fail", ("declined",), "0 of 5", 28),
        ("P", "PRP", "pass", (), "4 of 5", 0),
        ("F", "R", "fail", ("errored",), "0 of 5", 0),
        ("P", "PLP", "fail", ("errored",), "1 of 2", 0),
        ("P", "PPEP", "fail", ("errored",), "2 of 3", 0),
        ("P", "FFFFFFL", "fail", ("errored",), "0 of 5", 2),
        ("P", "PPBP", "fail", ("broke_on_reuse",), "4 of 5", 0),
        ("F", "PPBP", "fail", ("broke_on_reuse",), "4 of 5", 0),
        (None, "PPBP", "fail", ("broke_on_reuse",), "4 of 5", 0),
        ("P", "FFFFFBP", "fail", ("broke_on_reuse",), "0 of 5", 4),
    ],
)
def test_what_makes_a_case_block_by_itself(before, now, verdict, faults, count, further):
    result = decide(now, before and blessed(before))
    sampling = result.sampling
    assert (result.verdict, sampling.faults, str(sampling.count), len(sampling.further)) == (
        verdict,
        faults,
        count,
        further,
    )
    assert result.attempt.passed == (verdict != "fail" and "P" in now[:5])


def test_a_case_that_declined_shows_its_most_typical_failure():
    assert decide("XFFXF", blessed("P")).sampling.shown == 2


@pytest.mark.parametrize("now", ["PPFP", "PPRP"])
@pytest.mark.parametrize("before", [None, "F"])
def test_one_failed_sample_fails_a_critical_case_whatever_its_baseline(before, now):
    result = decide(now, before and blessed(before), critical=True)
    assert (result.verdict, result.sampling.faults, result.sampling.shown) == (
        "fail",
        ("critical",),
        3,
    )


def test_approving_a_break_on_reused_answers_clears_that_break_alone():
    approved = blessed("PBP", blessed("P"))
    assert decide("PBP", approved).verdict == "pass"
    assert decide("PBBP", approved).sampling.broken_on_reuse == (3,)


def test_a_baseline_takes_no_further_samples():
    assert blessed("FFFFFP", blessed("P")).samples.count == Count(0, 5)


def test_a_baseline_from_before_samples_tests_nothing():
    result = decide("F", replace(blessed("P"), samples=None))
    assert (result.verdict, result.sampling.baseline, result.sampling.further) == ("pass", None, ())


DAYS_30 = ["Within 30 days.", "You have thirty days.", "30 days."]


@pytest.mark.parametrize(
    ("before", "now", "counts"),
    [
        (DAYS_30, ["It takes 30 days."], ("3 of 3", "3 of 3")),
        (DAYS_30, ["30 days.", "14 days.", "F"], ("3 of 3", "1 of 3")),
        # The baseline's odd one out counts as failed, and is still there to be matched.
        (["30 days.", "In 14 days.", "In 30 days."], ["14 days."], ("2 of 3", "3 of 3")),
        (["1 day.", "2 days.", "3 days."], ["4 days."], ("0 of 3", "0 of 3")),
        # Its own samples match themselves, which must not look like a gain.
        (["1 day.", "2 days.", "3 days."], ["1 day.", "2 days.", "3 days."], ("3 of 3", "3 of 3")),
    ],
)
def test_a_sample_must_match_one_of_the_baselines_passing_samples(before, now, counts):
    settings = {"samples": 3, "unchanged": ("facts",)}
    sampling = decide(now, blessed(before, **settings), **settings).sampling
    assert (str(sampling.baseline), str(sampling.count)) == counts


def test_with_one_passing_sample_to_match_the_check_is_skipped():
    result = decide(["other"], blessed(["one", "F"]), thresholds=Thresholds(min_similarity=1))
    assert (result.sampling.count, result.sampling.matching_skipped) == (Count(5, 5), True)


def test_a_changed_fact_blocks_only_under_unchanged_and_is_always_shown():
    strict = decide(["14 days."], blessed(DAYS_30), unchanged=("facts",))
    loose = decide(["14 days."], blessed(DAYS_30))
    assert (strict.verdict, strict.comparison.broken[0].limit) == ("fail", "unchanged")
    assert (loose.verdict, loose.comparison.broken) == ("pass", ())
    assert strict.comparison.changes == loose.comparison.changes != ()


@pytest.mark.parametrize(("before", "now"), [(["a"], ["b"]), (["a", "b"], ["a"])])
def test_a_similarity_that_cannot_be_scored_is_an_error(before, now):
    settings = {"thresholds": Thresholds(min_similarity=0.5), "text_similarity": "embedding"}
    result = decide(now, blessed(before), **settings)
    assert (result.verdict, result.sampling.faults) == ("fail", ("errored",))
    assert "the embedding model is down" in result.comparison.error.message


@pytest.mark.parametrize(
    ("costs", "broken"),
    [((5, 1), []), ((1, 1, 1, 1, 9), ["max_cost_delta", "max_latency_delta_ms"])],
)
def test_cost_and_latency_limits_look_at_the_mean(costs, broken):
    limits = Thresholds(max_cost_delta=1, max_latency_delta_ms=1000)
    result = decide("P", blessed("P", costs=(3, 0.5)), costs=costs, thresholds=limits)
    assert [each.limit for each in result.comparison.broken] == broken
    assert result.verdict == ("fail" if broken else "pass")


def test_one_unknown_cost_makes_the_mean_unknown():
    result = decide("P", blessed("P"), costs=(0, None, 0), thresholds=Thresholds(max_cost_delta=1))
    assert (result.verdict, result.sampling.faults) == ("fail", ("errored",))


def test_a_python_checks_mean_score_stands_beside_the_baselines():
    definition = Definition("s", asserts=({"type": "python", "function": "c:f"},), samples=2)

    def scored(baseline, *scores):
        def draw(number):
            result = AssertResult(0, "python", "passed", "", score=scores[number - 1])
            return Sample(number, Attempt(Snapshot(definition), (result,)))

        return SampledCase(definition, baseline, 0, no_embeddings).decide(draw).sampling

    assert scored(as_baseline(scored(None, 1, 0.5)), 0.25, 0.75).scores == (
        Score("c:f", 0.5, 0.75),
    )
