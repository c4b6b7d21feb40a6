"""Two runs side by side."""

from dataclasses import replace

import pytest

from driftgate.compare.runs import compare_runs
from driftgate.core.diagnostics import Diagnostic, NoVerdict
from driftgate.results.attempt import Attempt, Sample, Sampling
from driftgate.results.samples import Count
from driftgate.results.snapshot import Metric
from tests.support.results import case, check, run, snapshot

LABELS = ("a", "b")
FAILED = {"asserts": (check(),)}


def rows(failing, total=20, suite="support"):
    return [case(f"c{n}", suite=suite, **(FAILED if n < failing else {})) for n in range(total)]


def sampled(name, passed, total, **fields):
    samples = (
        Sample(number, Attempt(snapshot(**fields), () if number <= passed else (check(),)))
        for number in range(1, total + 1)
    )
    return case(name, sampling=Sampling(tuple(samples)))


def compared(before, after):
    return compare_runs(run(*before), run(*after), LABELS)


@pytest.mark.parametrize(
    ("before", "after", "is_worse"),
    [
        (rows(3), rows(3), False),
        (rows(3), rows(4), True),
        (rows(3), [*rows(0)[:1], *rows(6)[1:]], False),
        (rows(3), rows(12), True),
        (rows(12), rows(3), False),
        # No suite alone shows it, but all together do.
        (*([c for s in "xyz" for c in rows(failing, suite=s)] for failing in (0, 4)), True),
        # One case broke, and another's gain hides that in the pass rate.
        (*([sampled("x", n, 10), sampled("y", 10 - n, 10)] for n in (10, 0)), True),
    ],
)
def test_b_is_worse_by_more_than_chance_or_when_cases_only_broke(before, after, is_worse):
    assert compared(before, after).is_worse == is_worse


def share(passed):
    return (Metric("correct", "bool", count=100, value=passed / 100),)


def mean(value, **rule):
    return (Metric("score", "number", count=100, value=value, **rule),)


@pytest.mark.parametrize(
    ("before", "after", "is_worse"),
    [
        (share(90), share(85), False),
        (share(90), share(60), True),
        (share(60), share(90), False),
        (share(90), (), True),
        (mean(5), mean(1), False),
        (mean(5, better="higher", tolerance=1), mean(4.5, better="higher", tolerance=1), False),
        (mean(5, better="lower"), mean(6, better="lower"), True),
    ],
)
def test_a_blocks_metrics_are_shown_and_can_make_b_worse(before, after, is_worse):
    def block(metrics):
        return replace(case("x"), attempts=(Attempt(replace(snapshot(), metrics=metrics)),))

    result = compared([block(before)], [block(after)])

    ((metric,),) = (each.metrics for each in result.differences)
    assert (metric.baseline, metric.regressed) == (before[0].value, is_worse)
    assert result.is_worse == is_worse


def test_each_side_has_its_rate_cost_and_latency_over_the_shared_cases():
    before = [sampled("x", 4, 4, cost=0.5, latency_ms=100), case("y"), case("gone")]
    after = [sampled("x", 1, 2, cost=None), case("y", error=Diagnostic("HTTP 503"))]

    result = compared(before, after)

    assert (result.a.count, result.a.cost, result.a.latency_ms) == (Count(5, 5), 0.5, 100)
    assert (result.b.count, result.b.cost) == (Count(1, 3), None)
    assert [key.case_id for key in (*result.a.unshared, *result.b.errored)] == ["gone", "y"]
    assert (result.overall.change.before, result.overall.change.after) == (1, 0.25)
    assert [(each.key.case_id, each.attempts[1].passed) for each in result.differences] == [
        ("y", False),
        ("x", False),
    ]


def test_a_changed_fact_is_a_difference_and_a_rewording_is_not():
    before = [case("fact", new="30 days"), case("words", new="Hello there")]
    after = [
        case("fact", new="14 days"),
        case("words", new="Hi there"),
    ]
    (difference,) = compared(before, after).differences
    assert (difference.key.case_id, difference.changes[0].new) == ("fact", "14 days")


def test_an_outage_in_a_does_not_hide_that_b_is_worse():
    down = [case(f"down{n}", error=Diagnostic("HTTP 503")) for n in range(10)]
    result = compared([*rows(0), *down], [*rows(10), *(case(each.key.case_id) for each in down)])
    assert (result.is_worse, len(result.a.errored), result.b.count) == (True, 10, Count(10, 20))


def test_a_retry_does_not_count():
    flaky = case("x", earlier=(Attempt(snapshot(), **FAILED),))
    assert compared([case("x")], [flaky]).b.count == Count(0, 1)


def test_runs_with_nothing_to_compare_are_refused():
    with pytest.raises(NoVerdict, match="a and b have no case in common"):
        compared([case("x")], [case("y")])
    with pytest.raises(NoVerdict, match="every case errored in b"):
        compared([case("x")], [case("x", error=Diagnostic("HTTP 503"))])
    with pytest.raises(NoVerdict, match="the run in b ended without a verdict"):
        compare_runs(run(case()), replace(run(case()), verdict="error"), LABELS)
