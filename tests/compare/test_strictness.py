import random

import pytest

from driftgate.checks.text import contains, lacks
from driftgate.compare.strictness import is_implied
from driftgate.compare.weakening import weakenings
from driftgate.results.snapshot import Definition, Thresholds
from driftgate.spec.assertions import Contains

CONTAINS, FORBIDS = {"type": "contains"}, {"type": "not_contains"}
PATH, SCORE = {"type": "json_path", "path": "$.a"}, {"type": "python", "function": "c:f"}
CALLED, NODE = {"type": "tool_called", "name": "refund"}, {"type": "node_assertion", "node": "a"}


@pytest.mark.parametrize(
    ("common", "looser", "stricter"),
    [
        (CONTAINS, {"value": "30"}, {"value": "30 days"}),
        (CONTAINS, {"value": "a"}, {"value": ["a", "b"]}),
        (CONTAINS, {"value": ["a", "b"], "any": True}, {"value": ["a"], "any": True}),
        (CONTAINS, {"value": '["a", "b"]', "any": True}, None),
        (CONTAINS, {"value": "a", "ignore_case": True}, {"value": "A"}),
        (CONTAINS, {"value": "a"}, {"value": "a", "critical": True}),
        (FORBIDS, {"value": "4242"}, {"value": ["4242", "1111"]}),
        (FORBIDS, {"value": "4242 4242"}, {"value": "4242"}),
        (FORBIDS, {"value": "a"}, {"value": "A", "ignore_case": True}),
        (FORBIDS, {"value": "a", "critical": False}, {"value": "a"}),
        (FORBIDS, {"value": "a", "turn": 2}, {"value": "a"}),
        (PATH, {}, {"equals": None}),
        (PATH, {"min": 1}, {"min": 2, "max": 9}),
        (PATH, {"equals": 5, "tolerance": 1}, {"equals": 5}),
        (SCORE, {"min": 0.5}, {"min": 0.8}),
        (SCORE, {"allow_empty": True}, {}),
        (CALLED, {}, {"args": {"id": 1}, "times": 1}),
        (CALLED, {"times": 0, "args": {"id": 1}}, {"times": 0}),
        ({"type": "tool_order"}, {"names": ["a", "c"]}, {"names": ["a", "b", "c"]}),
        (NODE, {"max_length": 90, "name": "short"}, {"max_length": 80, "lacks": "x"}),
        (NODE, {"lacks": "x", "critical": False}, {"lacks": "x"}),
    ],
)
def test_a_stricter_edit_is_proved_and_its_reverse_is_not(common, looser, stricter):
    stricter = {"value": looser["value"]} if stricter is None else stricter
    assert not is_implied(common | stricter, [common | looser])
    assert is_implied(common | looser, [common | stricter]) == ("[" not in looser.get("value", ""))


@pytest.mark.parametrize(
    ("common", "one", "other"),
    [
        (CONTAINS, {"value": "30 days"}, {"value": "14 days"}),
        (CONTAINS, {"value": "a", "turn": 1}, {"value": "a"}),
        (CONTAINS, {"value": "a", "path": "$.b"}, {"value": "a"}),
        (FORBIDS, {"value": "a", "of": "state"}, {"value": "a"}),
        (PATH, {"exists": False}, {}),
        (PATH, {"equals": 1}, {"equals": True}),
        (SCORE, {"min": 0}, {}),
        (SCORE, {"min": 0.5, "code": "a"}, {"min": 0.5, "code": "b"}),
        (CALLED, {"times": 0}, {}),
        (CALLED, {"times": 1}, {"times": 1, "args": {"id": 1}}),
        ({"type": "equals"}, {"value": "a"}, {"value": "ab"}),
        ({"type": "regex"}, {"pattern": "a"}, {"pattern": "ab"}),
    ],
)
def test_what_cannot_be_proved_is_weaker_both_ways(common, one, other):
    assert not is_implied(common | one, [common | other])
    assert not is_implied(common | other, [common | one])


def test_what_is_proved_stricter_fails_every_output_that_failed_before():
    dice, proved = random.Random(1), 0

    def text(longest):
        return "".join(dice.choices("aAb ", k=dice.randint(1, longest)))

    def check(kind):
        flags = ["ignore_case", "any"] if kind == "contains" else ["ignore_case"]
        values = [text(2) for _ in range(dice.randint(1, 2))]
        return {"type": kind, "value": values, **{flag: dice.random() < 0.3 for flag in flags}}

    def passes(written, output):
        apply = contains if written["type"] == "contains" else lacks
        return apply([output], Contains(**written)).status == "passed"

    outputs = [text(5) for _ in range(60)]
    for _ in range(1500):
        kind = dice.choice(["contains", "not_contains"])
        old, new = check(kind), [check(kind) for _ in range(dice.randint(1, 2))]
        if is_implied(old, new):
            proved += 1
            for output in outputs:
                assert passes(old, output) or not all(passes(n, output) for n in new), (old, new)
    assert proved > 100


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("25%", "9%", None),
        ("9%", "25%", "max_cost_delta was loosened from 9% to 25%"),
        (0.5, "1%", "max_cost_delta changed from 0.5 to 1%"),
    ],
)
def test_a_percentage_is_compared_only_with_a_percentage(old, new, message):
    before, after = (Definition("s", thresholds=Thresholds(None, each)) for each in (old, new))
    assert [each.message for each in weakenings(before, after)] == [message] * bool(message)
