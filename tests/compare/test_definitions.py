from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.compare.renames import find_renames
from driftgate.compare.weakening import weakenings
from driftgate.core.diagnostics import Location
from driftgate.gate.planning.plan import Plan
from driftgate.results.run import Shard
from driftgate.results.snapshot import CaseKey, Definition, Ignore, Thresholds
from driftgate.runner.runtime import PlannedCase, PlannedSuite

rules = st.lists(st.sampled_from("ab"), max_size=2).map(tuple)
limits = st.sampled_from([None, 0, 0.5, 1])
definitions = st.builds(
    Definition,
    st.just("s.yaml"),
    asserts=rules.map(lambda values: tuple({"type": "contains", "value": v} for v in values)),
    thresholds=st.builds(Thresholds, limits, limits, st.sampled_from([None, 0, 100])),
    ignore=st.builds(Ignore, rules, rules),
    confirm=st.integers(0, 2),
    known_failing=st.booleans(),
)
names = st.lists(st.text("abcé", min_size=1, max_size=4), unique=True, max_size=12)


def rejected_by(definition):
    """For each setting, the outcomes that it would fail. Weaker means that one is let through."""
    limit, ignore = definition.thresholds, definition.ignore

    def over(most):
        return {value for value in (0.2, 0.7, 50, 500) if most is not None and value > most}

    return {
        "asserts": {check["value"] for check in definition.asserts},
        "min_similarity": {value for value in (0, 0.7) if value < (limit.min_similarity or 0)},
        "max_cost_delta": over(limit.max_cost_delta),
        "max_latency_delta_ms": over(limit.max_latency_delta_ms),
        "ignore": {(k, v) for k in ("paths", "patterns") for v in "ab" if v not in vars(ignore)[k]},
        "confirm": {failures for failures in (1, 2) if failures > definition.confirm},
        "known_failing": set() if definition.known_failing else {"a failed assert"},
    }


@given(definitions, definitions)
def test_a_setting_is_reported_exactly_when_it_lets_more_through(old, new):
    before, after = rejected_by(old), rejected_by(new)
    looser = {setting for setting in before if before[setting] - after[setting]}
    assert {change.setting for change in weakenings(old, new)} == looser


SAMPLED = Definition(
    "s.yaml",
    asserts=({"type": "python", "function": "checks:grounded", "code": "1a"},),
    samples=5,
    min_pass_rate=0.4,
    critical=True,
    tags=("refunds",),
    unchanged=("facts", "tools"),
    volatile=("id-1",),
)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"samples": 4}, "samples fell from 5 to 4"),
        ({"samples": 6, "min_pass_rate": 0.5, "tags": ("refunds", "new")}, None),
        ({"samples": None, "min_pass_rate": None, "tags": ()}, None),
        ({"min_pass_rate": 0.3}, "min_pass_rate was lowered from 0.4 to 0.3"),
        ({"min_pass_rate": None}, "min_pass_rate (was 0.4) is no longer checked"),
        ({"critical": False}, "no longer critical"),
        ({"tags": ("other",)}, "no longer counted in the pass rate of the tag refunds"),
        ({"unchanged": ("tools",)}, "unchanged no longer holds facts"),
        ({"unchanged": ("tool_args", "facts"), "volatile": ()}, None),
        ({"volatile": ("id-1", ".*")}, "volatile now also masks .*"),
        (
            {"asserts": ({**SAMPLED.asserts[0], "code": "2b"},)},
            "the code of the check checks:grounded changed",
        ),
    ],
)
def test_what_weakens_a_sampled_case(edit, message):
    messages = [change.message for change in weakenings(SAMPLED, replace(SAMPLED, **edit))]
    assert messages == ([message] if message else [])


def test_a_rename_follows_structured_inputs_and_turns():
    first = Definition("s.yaml", inputs={"customer": {"orders": [1]}})
    second, third = (Definition("s.yaml", turns=(text,)) for text in ("Hello", "Goodbye"))
    a, b, c, x, y, z = (CaseKey("s", name) for name in "abcxyz")
    renames = find_renames({a: first, b: second, c: third}, {x: third, y: second, z: first})
    assert renames == {x: c, y: b, z: a}


@pytest.mark.parametrize(
    ("path", "asserts", "is_followed"),
    [
        ("tests/routing.py", (), True),
        ("tests/other.py", ({"source": "assert team"},), True),
        ("tests/other.py", (), False),
    ],
)
def test_a_block_that_is_moved_and_renamed_is_known_by_asserts_or_file(path, asserts, is_followed):
    old, new = CaseKey("evals/routing.py", "routing"), CaseKey(path, "routes")
    gone, added = (
        {key: Definition(key.suite, kind="block", asserts=asserts)} for key in (old, new)
    )
    assert find_renames(gone, added) == ({new: old} if is_followed else {})


def test_another_measure_counts_only_where_similarity_was_checked():
    unchecked = Definition("s.yaml")
    checked = replace(unchecked, thresholds=Thresholds(0.9))
    for old, messages in (
        (unchecked, []),
        (checked, ["text_similarity changed from difflib to indel"]),
    ):
        new = replace(old, text_similarity="indel")
        assert [change.message for change in weakenings(old, new)] == messages


def test_a_block_that_loses_one_of_two_equal_asserts_is_weaker():
    check = {"type": "assert", "source": "assert reply.text"}
    old = Definition("s.py", "block", asserts=(check, check))
    (change,) = weakenings(old, replace(old, asserts=(check,)))
    assert change.message == "an assert was removed: assert reply.text"


@given(st.lists(st.sampled_from("abc")), st.lists(st.sampled_from("abc")), st.sampled_from("st"))
def test_renames_pair_as_many_equal_inputs_as_can_be_and_none_twice(before, after, suite):
    def cases(suite, prefix, questions):
        return {
            CaseKey(suite, f"{prefix}{number}"): Definition(f"{suite}.yaml", inputs={"q": question})
            for number, question in enumerate(questions)
        }

    gone, added = cases("s", "old", before), cases(suite, "new", after)
    renames = find_renames(gone, added)
    assert all(added[new].inputs == gone[old].inputs for new, old in renames.items())
    pairs = sum(min(before.count(question), after.count(question)) for question in "abc")
    assert len(set(renames.values())) == len(renames) == pairs


def test_among_equal_inputs_a_rename_follows_the_asserts():
    first, second = (Definition("s.yaml", asserts=({"type": "regex", "pattern": p},)) for p in "12")
    a, b, y, z = (CaseKey("s", name) for name in "abyz")
    assert find_renames({a: first, b: second}, {y: second, z: first}) == {y: b, z: a}


def shards(ids, count):
    cases = (PlannedCase(CaseKey("s", i), Definition("s"), Location("s"), print) for i in ids)
    plan = Plan(("evals",), (PlannedSuite("s", "s", tuple(cases)),), {})
    return [
        [case.key.case_id for case in plan.select((), Shard(index + 1, count))]
        for index in range(count)
    ]


@given(names, st.integers(1, 7))
def test_shards_partition_the_cases_and_a_case_stays_put_when_others_go(ids, count):
    parts = shards(ids, count)
    assert sorted(name for part in parts for name in part) == sorted(ids)
    assert shards(ids[::2], count) == [[name for name in p if name in ids[::2]] for p in parts]


def test_numbered_ids_spread_evenly():
    for count in 2, 3, 4, 8:
        sizes = [len(part) for part in shards([f"T-{n}" for n in range(1000)], count)]
        assert max(sizes) < 1.25 * 1000 / count
