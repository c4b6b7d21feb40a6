"""The lines of a diff in a terminal or a comment."""

from dataclasses import replace

import pytest

from driftgate.report.case_text import tool_changes
from driftgate.report.excerpts import excerpt
from driftgate.results.changes import Change
from driftgate.results.snapshot import Ignore, NodeRun, ToolCall
from tests.support.results import case, snapshot

LONG = "one two three four five " * 20


def lines(**options):
    return [str(line) for line in excerpt(case(**options))]


def calling(*calls):
    return snapshot(tools=calls)


def test_structures_go_by_field_even_as_text():
    old = '{"n": 1, "ok": true, "gone": null, "a b": [1], "same": 2}'
    assert lines(old=old, new={"same": 2.0, "n": "1", "ok": 1, "a b": [2]}) == [
        "- n: 1",
        '+ n: "1"',
        "- ok: true",
        "+ ok: 1",
        "- gone: null",
        '- ["a b"][0]: 1',
        '+ ["a b"][0]: 2',
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (list(range(100)), [-1, *range(100)], ["+ [0]: -1"]),
        (["a", "b", "c"], ["a", "c"], ['- [1]: "b"']),
        (
            [{"id": 1, "sum": 5}],
            [{"id": 0, "sum": 9}, {"id": 1, "sum": 6}],
            ['+ [0]: {"id": 0, "sum": 9}', "- [1].sum: 5", "+ [1].sum: 6"],
        ),
    ],
)
def test_lists_are_aligned(old, new, expected):
    assert lines(old=old, new=new) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("1", 1, ['- "1"', "+ 1"]),
        ("Yes\nSir", "Yes\r\nSir", ["- Yes↵Sir", "+ Yes\\r↵Sir"]),
        ("Yes", "Yes ", ["- Yes", "+ Yes·"]),
        ("Pay 100 euros", "Pay 100\xa0euros", ["- Pay 100·euros", "+ Pay 100\\xa0euros"]),
        ("refund", "re\u200bfund", ["- refund", "+ re\\u200bfund"]),
        ("caf\xe9", "cafe\u0301", ["- caf\\xe9", "+ cafe\\u0301"]),
        ("paid", "p\u0430id", ["- paid", "+ p\\u0430id"]),
        (
            '{"sum":100}',
            '{"sum": 100}',
            ['- {"sum":100}', '+ {"sum":·100}  (the same JSON, written differently)'],
        ),
    ],
)
def test_invisible_differences_are_made_visible(old, new, expected):
    assert lines(old=old, new=new) == expected


def test_a_long_text_is_cut_to_the_change():
    assert lines(old=f"{LONG}yes {LONG}", new=f"{LONG}no\nway {LONG}") == [
        "- … four five one two three four five yes one two three four five one two three …",
        "+ … four five one two three four five no↵way one two three four five one two three …",
    ]


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace("three", "drei"),
        lambda text: text.replace("three", "33"),
        lambda text: text.replace(" ", "\r\n"),
        lambda text: text.swapcase().title(),
    ],
)
def test_a_verdict_is_not_crowded_out(rewrite):
    old = f"{LONG * 5}so it is APPROVED today. {LONG * 5}"
    new = f"{rewrite(LONG * 5)}so it is REJECTED today. {rewrite(LONG * 5)}"
    text = "\n".join(lines(old=old, new=new))
    assert "APPROVED" in text
    assert "REJECTED" in text
    assert len(text) < 1500


def test_a_changed_name_is_shown_first_and_gets_room():
    reworded = "".join(f"{LONG}{word}x " for word in "abcdefghijkl")
    old, new = f"{LONG * 12}ask Paris {LONG * 12}", f"{reworded}ask Lyon {reworded}"
    first, *others = lines(old=old, new=new, changes=(Change("name", "Paris", "Lyon"),))
    assert first == "! changed: Paris → Lyon"
    assert any("ask Lyon" in line for line in others)


def test_ignored_fields_are_marked():
    new = snapshot({"at": 2, "sum": 6})
    new = replace(new, definition=replace(new.definition, ignore=Ignore(paths=("$.at",))))
    assert lines(old={"at": 1, "sum": 5}, new=new) == [
        "  ignored: at: 1 → 2",
        "- sum: 5",
        "+ sum: 6",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([("pay", {"ok": 1})], [("pay", {"ok": True})], ["- pay.ok: 1", "+ pay.ok: true"]),
        ([("pay", {})], [("pay", {}), ("pay", {})], ["+ pay({})"]),
        ([("find", {"id": 1})], [("pay", {"id": 1})], ['- find({"id": 1})', '+ pay({"id": 1})']),
        (
            [("find", {}), ("pay", {})],
            [("pay", {}), ("find", {})],
            ["+ pay({})  (now call 1)", "- pay({})  (was call 2)"],
        ),
        (
            [("mail", {"text": f"{LONG}pay 10 euros"})],
            [("mail", {"text": f"{LONG}pay 1000 euros"})],
            [
                "- mail.text: … four five one two three four five pay 10 euros",
                "+ mail.text: … four five one two three four five pay 1000 euros",
            ],
        ),
    ],
)
def test_tool_calls_get_the_same_diff(old, new, expected):
    assert lines(old=calling(*old), new=calling(*new)) == expected


def test_the_last_node_comes_first_and_a_changed_status_is_told():
    def nodes(status, *outputs):
        draft = NodeRun("draft", status, outputs, terminal=False)
        return snapshot(nodes=(draft, NodeRun("send", "completed", (status,))))

    assert lines(old=nodes("completed", "Hi"), new=nodes("skipped")) == [
        "  node draft skipped (was completed)",
        "- send: completed",
        "+ send: skipped",
        "- draft: Hi",
    ]


def test_with_no_baseline_the_input_and_the_output_are_shown():
    new = snapshot("Paris", inputs={"question": "Capital of Peru?", "vip": False})
    assert lines(old=None, new=new) == [
        "  question: Capital of Peru?; vip: false",
        "  output: Paris",
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("find send", "find send", []),
        ("find send", "send", ["no longer calls find"]),
        ("find", "guess", ["no longer calls find", "now calls guess"]),
        ("find", "find find find", ["calls find 3 times instead of once"]),
        ("a b", "b a", ["calls tools in another order: b → a instead of a → b"]),
    ],
)
def test_tool_sequences(old, new, expected):
    calls = ([ToolCall(name) for name in names.split()] for names in (old, new))
    assert list(tool_changes(*calls)) == expected


def test_a_change_that_repeats_is_shown_once_and_counted():
    old, new = (calling(*(("page", {"n": n, "q": q}) for n in range(30))) for q in "ab")
    assert lines(old=old, new=new) == ["- page.q: a", "+ page.q: b", "  … 29 more changes"]
