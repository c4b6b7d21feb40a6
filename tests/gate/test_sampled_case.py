"""One sampled case's verdict, as tables. A sample is written as a letter, or as its output."""

import random
from dataclasses import replace

import pytest

from driftgate.compare.samples.baseline import SampledBaseline
from driftgate.compare.samples.summary import as_baseline
from driftgate.compare.similarity import Unscorable
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.gate.tries.case_rules import Drawn
from driftgate.gate.tries.sampled_case import FollowUp, SampledCase
from driftgate.results.attempt import AssertResult, Attempt, Sample
from driftgate.results.baselines import Baseline
from driftgate.results.samples import Count, Score
from driftgate.results.snapshot import CaseKey, Definition, NodeRun, Snapshot, Thresholds

FAILED = (AssertResult(0, "contains", "failed", "wrong"),)
RAISED = Diagnostic("the agent raised")
KINDS = {
    "F": {"asserts": FAILED},
    "X": {"asserts": FAILED},
    "B": {"asserts": FAILED},  # on reused answers that had made it pass
    "C": {"asserts": (AssertResult(1, "not_contains", "failed", "leak", critical=True),)},
    "R": {"error": RAISED, "crash": "KeyError"},
    "T": {"error": RAISED, "crash": "timeout"},
    "L": {"error": Diagnostic("HTTP 503"), "lost": True},
    "E": {"asserts": (AssertResult(0, "python", "error", "the check raised"),)},
}


def no_embeddings(model, texts):
    raise Unscorable("the embedding model is down")


def concluded(definition, baseline, sample_of, known_crashes=None, level=4e-5):
    """Draws a case's samples as the loop does, and follows it up."""
    key, held = CaseKey("s", "a"), baseline and SampledBaseline(baseline, definition)
    if baseline and known_crashes is None:
        known_crashes = frozenset(held.samples.crashes)
    stored = baseline and Baseline(key, baseline, "", "", "", "branch")
    case = SampledCase(
        key, Location("s.yaml"), definition, "", stored, held=held, known_crashes=known_crashes
    )
    for step in {"goal": case.planned}, {"follow_up": FollowUp(level)}:
        case = replace(case, **step)
        while case.wanted:
            sample = sample_of(case.wanted[0])
            if held and sample.attempt.passed:
                sample = held.scored(sample, no_embeddings)
            case = case.after(case.wanted[0], Drawn(sample))
        case = replace(case, before=held and held.count_beside(case.samples, no_embeddings))
    return case.result


def decide(kinds, baseline=None, costs=(0.0,), repeats="B", known_crashes=None, **settings):
    """Samples past the listed ones repeat the last. `samples` is five unless `settings` says."""
    definition = Definition("s.yaml", **{"samples": 5, **settings})

    def sample_of(draw):
        kind, cost = (each[min(draw.number, len(each)) - 1] for each in (kinds, costs))
        if draw.repeats:
            kind = repeats[min(draw.repeats, len(repeats)) - 1]
        latency = int(1000 * (cost or 0))
        node = NodeRun("agent", "completed", (kind,), latency_ms=latency)
        snapshot = Snapshot(definition, nodes=(node,), cost=cost, latency_ms=latency)
        answers_id = f"answers {draw.number}" if kind == "B" else None
        return Sample(draw.number, Attempt(snapshot, **KINDS.get(kind, {})), answers_id=answers_id)

    return concluded(definition, baseline, sample_of, known_crashes)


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
        ("P", "RFR", "fail", ("crashed",), "0 of 5", 5),
        ("P", "PRP", "pass", (), "4 of 5", 16),
        ("P", "PRPRPRPPRPPRPPRPPRP", "fail", ("crashed",), "3 of 5", 13),
        ("PRP", "PRPRPR", "pass", (), "3 of 5", 0),
        ("PRP", "PTPTPT", "fail", ("crashed",), "3 of 5", 5),
        (None, "PRPRPR", "no_baseline", (), "3 of 5", 0),
        (None, "PPCP", "fail", ("critical",), "4 of 5", 0),
        ("F", "PPCP", "fail", ("critical",), "4 of 5", 0),
        ("P", "FFFFFCP", "fail", ("critical",), "0 of 5", 1),
        ("P", "PCL", "fail", ("critical", "errored"), "1 of 3", 0),
        ("P", ["P", "", "None", "P"], "pass", (), "3 of 5", 0),
        ("F", "R", "fail", ("errored",), "0 of 5", 0),
        ("P", "PLP", "fail", ("errored",), "1 of 2", 0),
        ("P", "PPEP", "fail", ("errored",), "2 of 3", 0),
        ("P", "FFFFFFL", "fail", ("errored",), "0 of 5", 2),
        ("P", "PPBP", "fail", ("broke_on_reuse",), "4 of 5", 0),
        ("F", "PPBP", "fail", ("broke_on_reuse",), "4 of 5", 0),
        (None, "PPBP", "fail", ("broke_on_reuse",), "4 of 5", 0),
        ("P", "FFFFFBP", "fail", ("broke_on_reuse",), "0 of 5", 1),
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


@pytest.mark.parametrize(
    ("repeats", "faults"),
    [("P", ()), ("BBBBBBBBBP", ()), ("BBBBBBBBBBP", ("broke_on_reuse",)), ("BC", ("critical",))],
)
def test_a_sample_that_broke_on_reuse_is_repeated_and_still_counts_as_failed(repeats, faults):
    sampling = decide("PBP", blessed("P"), repeats=repeats).sampling
    assert (sampling.faults, str(sampling.count)) == (faults, "4 of 5")


@pytest.mark.parametrize(("now", "faults"), [("F", ("never_passed",)), ("FFFFP", ())])
def test_a_new_case_of_a_suite_with_a_baseline_must_pass_once(now, faults):
    result = decide(now, known_crashes=frozenset())
    assert (result.sampling.faults, result.can_be_accepted) == (faults, bool(faults))


def test_a_crash_that_the_baseline_lacks_can_be_accepted_and_a_leak_cannot():
    crashed = decide("PRPRPR", blessed("P"))
    assert crashed.can_be_accepted and crashed.sampling.new_crashes == ("KeyError",)
    assert decide("PRPRPR", as_baseline(crashed.sampling)).verdict == "pass"
    assert not decide("FFFFFCP", blessed("P")).blessable


def test_an_empty_output_fails_its_sample_unless_the_baselines_were_all_empty():
    assert decide([""], blessed("P")).sampling.faults == ("declined",)
    assert decide([""], blessed([""])).sampling.count == Count(5, 5)


def test_a_baselines_empty_samples_count_as_failed_like_new_ones():
    assert decide(["P", "", "P"], blessed(["", "P"])).sampling.baseline == Count(4, 5)


def test_a_baseline_takes_no_further_samples():
    assert blessed("FFFFFP", blessed("P")).samples.count == Count(0, 5)


def test_a_baseline_from_before_samples_is_one_sample_that_passed():
    single = replace(blessed(["30 days."]), samples=None)
    sampling = decide(["14 days."], single, unchanged=("facts",)).sampling
    assert (str(sampling.baseline), str(sampling.count)) == ("1 of 1", "0 of 5")


DAYS_30 = ["Within 30 days.", "You have thirty days.", "30 days."]


@pytest.mark.parametrize(
    ("before", "now", "counts"),
    [
        (DAYS_30, ["It takes 30 days."], ("3 of 3", "3 of 3")),
        (DAYS_30, ["30 days.", "14 days.", "F"], ("3 of 3", "1 of 3")),
        # Each new sample has as many to match as each of the baseline's had.
        (["30 days.", "In 14 days.", "In 30 days."], ["14 days."], ("2 of 3", "2 of 3")),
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


def test_a_changed_fact_blocks_only_under_unchanged():
    strict = decide(["14 days."], blessed(DAYS_30), unchanged=("facts",))
    loose = decide(["14 days."], blessed(DAYS_30))
    assert (strict.verdict, strict.comparison.broken[0].limit) == ("fail", "unchanged")
    assert (loose.verdict, loose.comparison.broken) == ("pass", ())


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
        def sample_of(draw):
            result = AssertResult(0, "python", "passed", "", score=scores[draw.number - 1])
            return Sample(draw.number, Attempt(Snapshot(definition), (result,)))

        return concluded(definition, baseline, sample_of).sampling

    assert scored(as_baseline(scored(None, 1, 0.5)), 0.25, 0.75).scores == (
        Score("c:f", 0.5, 0.75),
    )


def test_samples_drawn_side_by_side_are_just_those_that_would_be_drawn_in_turn():
    dice, definition, widths = random.Random(1), Definition("s.yaml", samples=5), set()
    held = SampledBaseline(blessed("P"), definition)
    start = SampledCase(CaseKey("s", "a"), Location("s"), definition, "", held=held, goal=5)
    start = replace(start, before=held.count, known_crashes=frozenset())

    def drawn(case, kinds, width):
        while case.wanted:
            widths.add(len(case.wanted))
            for draw in case.wanted[:width]:
                attempt = Attempt(Snapshot(definition), **KINDS.get(kinds[draw.number], {}))
                case = case.after(draw, Drawn(Sample(draw.number, attempt)))
        return case

    for _ in range(60):
        kinds = dice.choices("PFR", [dice.random() ** 2, 1, dice.choice([0, 0.3])], k=36)
        case = replace(drawn(start, kinds, 5), follow_up=FollowUp(1e-4, dice.choice([None, 2])))
        assert drawn(case, kinds, 1).result == drawn(case, kinds, 99).result
    assert max(widths - {5}) > 2
