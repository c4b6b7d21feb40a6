"""The gate and `merge` in this process, on drawn suites whose agents follow a script."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict
from driftgate.core.redaction import Redactor
from driftgate.gate.merge import merge
from driftgate.gate.planning.plan import Plan
from driftgate.gate.run import Base, EarlierResults, run_gate
from driftgate.gate.settings import Host, RunSettings
from driftgate.results.attempt import AssertResult, Attempt
from driftgate.results.baselines import BaseCase, Baseline, BaseState
from driftgate.results.run import RunContext, Shard
from driftgate.results.snapshot import CaseKey, Definition, NodeRun, Snapshot, Thresholds
from driftgate.runner.runtime import PlannedCase, PlannedSuite

cases = st.lists(
    st.fixed_dictionaries(
        {
            "fate": st.sampled_from(["kept", "kept", "new", "renamed", "removed"]),
            "tries": st.lists(
                st.sampled_from(["same", "same", "other", "wrong", "crash"]), min_size=3, max_size=3
            ),
            "confirm": st.integers(0, 2),
            "known_failing": st.booleans(),
            "passed_on_base": st.booleans(),
        }
    ),
    min_size=1,
    max_size=12,
).filter(lambda drawn: any(case["fate"] != "removed" for case in drawn))


def attempt(definition, outcome):
    snapshot = Snapshot(definition, nodes=(NodeRun("n", "completed", (outcome,)),))
    asserts = (AssertResult(0, "contains", "failed", "wrong"),) if outcome == "wrong" else ()
    return Attempt(snapshot, asserts, Diagnostic("crash") if outcome == "crash" else None)


def gate(drawn, run_settings, blessed="same", **earlier):
    planned, baselines, expected = [], [], []
    for number, case in enumerate(drawn):
        key = CaseKey("s", str(number))
        old = Definition("evals/s.yaml", inputs={"q": key.case_id}, thresholds=Thresholds(1))
        old = replace(old, asserts=({"type": "contains", "value": "same"},))
        if case["fate"] != "new":
            baselines.append(
                Baseline(key, attempt(old, blessed).snapshot, blessed, "v", None, "branch")
            )
            expected.append(BaseCase(key, old, case["passed_on_base"]))
        if case["fate"] != "removed":
            new = replace(old, confirm=case["confirm"], known_failing=case["known_failing"])
            tries = iter([attempt(new, outcome) for outcome in case["tries"]])
            key = CaseKey("s", f"now-{number}") if case["fate"] == "renamed" else key
            place = Location(old.path, number + 1)
            planned.append(PlannedCase(key, new, place, lambda _, tries=tries: next(tries)))
    plan = Plan(("evals",), (PlannedSuite("s", "evals/s.yaml", tuple(planned)),), {})
    base_state, host = BaseState(tuple(baselines), tuple(expected)), Host({}, Redactor({}), print)
    context = RunContext(shard=run_settings.shard)
    base = Base(base_state, earlier=EarlierResults(**earlier))
    return run_gate(run_settings, context, host, lambda *_: base, plan=plan)


def timeless(run):
    return replace(run, executed_at="", cases=tuple(replace(c, run_id="") for c in run.cases))


@settings(max_examples=25)
@given(cases, st.integers(1, 4), st.booleans(), st.sampled_from(["warn", "fail"]))
def test_any_split_merges_into_the_whole_run(drawn, count, strict, weakened):
    chosen = RunSettings(strict_baseline=strict, weakened=weakened)
    shards = [
        (str(index), gate(drawn, replace(chosen, shard=Shard(index, count))))
        for index in range(count, 0, -1)
    ]
    assert timeless(merge(shards).run) == timeless(gate(drawn, chosen).run)


@settings(max_examples=25)
@given(cases)
def test_a_case_fails_exactly_when_every_try_it_may_have_does(drawn):
    def is_failure(case, outcome):
        if outcome == "wrong":
            return not case["known_failing"]
        return outcome == "crash" or (outcome == "other" and case["fate"] != "new")

    results = gate(drawn, RunSettings()).run.cases
    present = [case for case in drawn if case["fate"] != "removed"]
    for case, result in zip(present, results, strict=True):
        failures = [is_failure(case, each) for each in case["tries"][: case["confirm"] + 1]]
        assert (result.verdict == "fail") == all(failures)
        assert len(result.attempts) == [*failures[:-1], False].index(False) + 1


@pytest.mark.parametrize(("first_try", "verdict"), [("other", "pass"), ("wrong", "fail")])
def test_accepting_clears_a_decline_by_thresholds_and_not_one_by_asserts(first_try, verdict):
    case = {"fate": "kept", "confirm": 1, "known_failing": False, "passed_on_base": True}
    settings = RunSettings(weakened="warn")
    red = gate([{**case, "tries": [first_try, "other"]}] * 7, settings).run
    assert (red.count("fail"), red.suites[0].paired.declined) == (7, True)

    results = {each.key: each for each in red.cases}
    again = gate([{**case, "tries": []}] * 7, settings, blessed="other", cases=results).run

    assert (again.count("pass"), again.verdict) == (7, verdict)


@pytest.mark.parametrize(
    ("name", "value"),
    [("strict_baseline", True), ("weakened", "warn"), ("regression_threshold", 1)],
)
def test_shards_may_differ_only_in_the_settings_that_are_marked_so(name, value):
    case = {"fate": "new", "confirm": 0, "known_failing": False, "tries": ["same"]}

    def merged(**second):
        both = RunSettings(shard=Shard(1, 2)), RunSettings(shard=Shard(2, 2), **second)
        return merge([("out", gate([case], each)) for each in both]).run

    assert merged(parallel=8, timeout_s=5).verdict == "pass"
    with pytest.raises(NoVerdict, match=f"its setting {name.replace('_', '-')} differs"):
        merged(**{name: value})
