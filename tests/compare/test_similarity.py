import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.compare.cases import compare_outputs
from driftgate.compare.similarity import Unscorable, ignored_too_much, run_similarity
from driftgate.results.snapshot import Definition, Ignore, NodeRun, Snapshot

texts = st.text("abé語 ", min_size=1, max_size=12)
scalars = st.none() | st.booleans() | st.integers(2, 4) | texts
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner, max_size=3)
    ),
    max_leaves=6,
)


def score(old, new, measure="indel", vectors=(), **ignore):
    definition = Definition("s.yaml", text_similarity=measure, ignore=Ignore(**ignore))
    before, after = (
        Snapshot(definition, nodes=(NodeRun("n", "completed", (value,)),)) for value in (old, new)
    )
    return run_similarity(before, after, lambda model, texts: vectors)


@given(values, values, st.sampled_from(["difflib", "indel", "embedding"]))
def test_only_equal_outputs_score_one(old, new, measure):
    alike = [[1, 2], [1, 2]]
    found = score(old, new, measure, alike)
    assert 0 <= found <= 1
    assert (found == 1) == (old == new)
    assert score(old, copy.deepcopy(old), measure) == 1


@given(texts, texts)
def test_indel_is_the_share_of_characters_in_a_longest_common_subsequence(old, new):
    row = [0] * (len(new) + 1)
    for letter in old:
        above, row = row, [0]
        for at, other in enumerate(new):
            row.append(above[at] + 1 if letter == other else max(above[at + 1], row[at]))
    assert score(old, new) == pytest.approx(2 * row[-1] / (len(old) + len(new)), abs=1e-4)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"n": 1, "t": ["x"]}, {"t": ["x", "y"], "n": 1.0}, 0.6667),
        ('{"a": 1, "b": 2}', '{"b":2,"a":true}', 0.5),
        ("a" * 30_000, "a" * 30_000 + "b", 0.9999),
        ("text", "", 0),
    ],
    ids=["leaves", "json-text", "never-rounded-to-one", "absent"],
)
def test_known_scores(old, new, expected):
    assert score(old, new) == expected


@pytest.mark.parametrize("joiner", [" ", ""], ids=["spaced", "unspaced"])
def test_text_past_100_kb_keeps_its_score_with_or_without_spaces(joiner):
    old = [chr(0x4E00 + number % 4999) for number in range(36_000)]
    if joiner:
        old = [f"w{ord(word)}" for word in old]
    new = ["は" if place % 20 == 0 else word for place, word in enumerate(old)]
    assert score(joiner.join(old), joiner.join(new)) == 0.95
    with pytest.raises(Unscorable, match="64 kB") as refusal:
        score(joiner.join(old), joiner.join(new), "difflib")
    assert "indel" in refusal.value.fix


@given(values, values, values, values, st.booleans())
def test_what_is_ignored_never_moves_the_score(old, new, stamp, other_stamp, as_text):
    def stamped(body, value, request):
        output = {"body": [body], "at": value, "items": [{"id": value}], "note": f"see {request}"}
        return json.dumps(output) if as_text else output

    before, after = stamped(old, stamp, "req_1"), stamped(new, other_stamp, "req_22")
    untouched = copy.deepcopy(after)
    found = score(before, after, paths=("$.at", "$.items[*].id"), patterns=(r"req_\w+",))
    assert found == score(*({"body": [body], "items": [{}], "note": "see "} for body in (old, new)))
    assert after == untouched


@pytest.mark.parametrize("path", ["$.a.`len`", "$.a[/id]", "$.n + $.n"])
def test_an_ignore_path_that_computes_a_value_is_refused(path):
    with pytest.raises(Unscorable, match="names no part"):
        score({"a": [{"id": 1}], "n": 1}, {"a": [{"id": 2}], "n": 2}, paths=(path,))


def test_cosine_is_floored_at_zero_and_needs_comparable_vectors():
    assert score("a", "b", "embedding", [[1, 0], [-1, 0]]) == 0
    for vectors in [[0, 0], [1, 0]], [[1], [1, 0]], [[float("nan")], [1]]:
        with pytest.raises(Unscorable, match="cannot be compared"):
            score("a", "b", "embedding", vectors)


@pytest.mark.parametrize(
    ("output", "ignore", "removed"),
    [
        ("req_1 Your refund is approved.", Ignore(patterns=("req_.*",)), "removes all"),
        ("[req_1] Your refund is approved.\n", Ignore(patterns=("req_.*",)), "removes all"),
        ("Ticket req_1: your refund is approved.", Ignore(patterns=("req_.*",)), "nearly all"),
        ({"reply": "req_1 approved"}, Ignore(patterns=("req_.*",)), "removes all"),
        ({"a": 1, "b": [2]}, Ignore(paths=("$.*",)), "removes all"),
        ({"a": 1}, Ignore(paths=("$",)), "removes all"),
        ("req_1 approved", Ignore(patterns=(r"req_\w+",)), None),
        ({"ok": True, "trace": "a b c d e f g h"}, Ignore(paths=("$.trace",)), None),
        ("", Ignore(patterns=("req_.*",)), None),
    ],
)
def test_an_ignore_that_eats_the_output_is_named(output, ignore, removed):
    nodes = (NodeRun("n", "completed", (output,)),)
    warning = ignored_too_much(Snapshot(Definition("s.yaml", ignore=ignore), nodes=nodes))
    assert removed in warning.message if removed else warning is None


@pytest.mark.parametrize(("unchanged", "is_compared"), [((), False), (("facts",), True)])
def test_a_huge_output_is_compared_only_if_something_gates_it(unchanged, is_compared):
    def snapshot(days):
        node = NodeRun("a", "completed", (f"{'x' * 200_000}. You have {days} days.",))
        return Snapshot(Definition("s", unchanged=unchanged), nodes=(node,))

    assert bool(compare_outputs(snapshot(30), snapshot(14), None).changes) == is_compared
