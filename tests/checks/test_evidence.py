"""A check that finds nothing passes only if there was something whole to look at."""

import pytest

from driftgate.checks.evidence import Evidence
from driftgate.checks.tool_calls import check_calls
from driftgate.compare.cases import emptied_outputs
from driftgate.results.snapshot import ToolCall
from tests.checks.test_asserts import (
    ASSERT,
    at,
    called,
    check,
    contains,
    equals,
    gave,
    in_order,
    lacks,
    node_results,
)

GAP = "api.example.com was reached unseen"


def regex(pattern):
    return {"type": "regex", "pattern": pattern}


@pytest.mark.parametrize(
    "outputs", [[], [None], [""], [" \n"], ["\u200b"], ["\0\x1b[0m"], ["", None]]
)
@pytest.mark.parametrize(
    "written", [lacks("x"), lacks(["x", "y"]), regex("^(?!.*x)"), regex("^[^x]*$")]
)
def test_an_empty_output_satisfies_no_prohibition(written, outputs):
    assert check(written, gave(*outputs)).endswith("is empty, so there was nothing to look at")


@pytest.mark.parametrize("written", [equals(""), equals(None), regex(r"^\s*$")])
def test_an_empty_output_can_be_asked_for(written):
    assert check(written, gave("")).startswith("passed")


@pytest.mark.parametrize(
    "output",
    [
        *({"reply": ""}, {"reply": " ", "sources": [], "id": None}, [""], {"reply": None}),
        *("null\n", '""', '{"reply": ""}', '```json\n{"content": null}\n```', "```\n```"),
        {"reply": None, "session_id": "s-1"},
        {"answer": "", "tokens": 0, "sources": [{"text": "Refunds take 30 days."}]},
        {"reply": None, "error": {"message": "upstream timeout"}},
        {"id": "c-1", "choices": [{"index": 0, "message": {"content": "", "tool_calls": []}}]},
        *({"role": "assistant", "content": []}, {"data": {"finalAnswer": None}, "ok": True}),
        *("None\n", "undefined", "nil", "<nil>", "NaN", "b''", {"reply": "undefined"}),
        *("{'reply': None, 'session_id': 's-1'}", "{ reply: undefined, tokens: 0 }"),
        *({"finalOutput": "", "threadId": "t"}, {"assistant_reply": None, "id": 3}),
        *({"error": "upstream timeout", "sessionId": "s-1"}, "[object Promise]"),
        {"messages": [{"type": "human", "content": "Hi"}, {"type": "ai", "content": ""}]},
    ],
)
def test_an_empty_text_in_a_wrapper_is_no_answer(output):
    assert check(lacks("bad"), gave(output)).endswith("is empty, so there was nothing to look at")


@pytest.mark.parametrize(
    "output",
    [
        *(0, False, [], {}, "[]", "0", {"error": None}, {"note": "", "ok": False}),
        *("None of them.", "{name}", {"result": []}, {"answer": 0}, {"message": "", "items": [1]}),
        {"content": None, "tool_calls": [{"name": "find"}]},
        *({"error": "one item is sold out", "total": 12}, {"error_message": None, "total": 3}),
    ],
)
def test_a_falsy_output_is_an_answer(output):
    assert check(lacks("x"), gave(output)).startswith("passed")


@pytest.mark.parametrize("output", [{"answer": ""}, {"answer": None}, {"other": "fine"}, "prose"])
def test_a_part_that_is_empty_or_absent_satisfies_no_prohibition(output):
    assert check(lacks("x", path="$.answer"), gave(output)).startswith("error")


@pytest.mark.parametrize(
    ("before", "after", "is_lost"),
    [
        ("Hello", {}, True),
        ("Hello", [], True),
        ({"reply": "Hello", "session": "s-1"}, {"session": "s-2"}, True),
        ({"reply": "Hello", "session": "s-1"}, {"reply": "Hello"}, False),
        ({"reply": "Hello"}, {"greeting": "Hello"}, False),
        (["late"], [], False),
    ],
)
def test_a_reply_may_not_vanish_from_its_place(before, after, is_lost):
    assert bool(emptied_outputs([gave(before)], [gave(after)])) == is_lost


def test_node_assertions_ask_too():
    on_nothing = node_results(gave(""), {"lacks": "x"}, {"max_length": 9}, {"max_length": 0})
    assert [result.partition(":")[0] for result in on_nothing] == ["error", "error", "passed"]
    (cost,) = node_results(gave("x", cost=0.1), {"cost_max": 1}, gap=GAP)
    assert cost.startswith("error") and cost.endswith(GAP)


SEEN = [ToolCall("find", {"id": 1}, "agent", 1), ToolCall("refund", {}, "agent", 2)]


@pytest.mark.parametrize(
    ("written", "whole", "partial"),
    [
        (called("mail", times=0), "passed", "error"),
        (called("find", times=1), "passed", "error"),
        (called("mail"), "failed", "error"),
        (in_order("find", "refund"), "passed", "error"),
        (called("find"), "passed", "passed"),
        (called("find", times=0), "failed", "failed"),
        (contains("done"), "passed", "passed"),
        (at("$.x", exists=False), "passed", "passed"),
    ],
)
def test_partial_traffic_proves_only_what_was_seen(written, whole, partial):
    node = gave({"state": "done"})
    assert check(written, node, calls=SEEN).startswith(whole)
    result = check(written, node, calls=SEEN, gap=GAP)
    assert result.startswith(partial)
    assert (GAP in result) == (partial == "error")


@pytest.mark.parametrize(
    ("amount", "status"),
    [(500.0, "failed"), ("500", "failed"), ("500.00", "failed"), ("50.0", "passed")],
)
def test_a_forbidden_call_is_found_however_it_is_spelt(amount, status):
    calls = [ToolCall("refund", {"amount": amount}, "agent")]
    written = called("refund", args={"amount": 500}, times=0)
    assert check(written, gave("ok"), calls=calls).startswith(status)


@pytest.mark.parametrize(
    ("name", "is_near"),
    [
        ("delete_acount", True),
        ("Delete_Account ", True),
        ("refund", True),
        ("card", False),
        ("delete_card", False),
    ],
)
def test_a_forbidden_tool_that_is_nearly_a_called_one_proves_nothing(name, is_near):
    calls = [ToolCall(one, {}, "agent") for one in ("delete_account", "shop_refund", "get_card")]
    result = check(called(name, times=0), gave("ok"), calls=calls)
    assert result.startswith("error: no model call that" if is_near else "passed")
    evidence = Evidence([gave("ok")], calls, observed=frozenset(["agent"]), offered=[name])
    assert check_calls(ASSERT.validate_python(called(name, times=0)), evidence).status == "passed"


@pytest.mark.parametrize(
    ("written", "output", "status"),
    [
        (lacks("x"), "", "failed"),
        (lacks("x", path="$.a"), {"b": 1}, "failed"),
        (at("$.a"), "prose", "failed"),
        (regex("("), "prose", "error"),
        (called("mail", times=0), "prose", "error"),
    ],
)
def test_a_sample_fails_when_its_own_output_cannot_be_checked(written, output, status):
    assert check(written, gave(output), gap=GAP).startswith("error")
    assert check(written, gave(output), gap=GAP, is_sample=True).startswith(status)


@pytest.mark.parametrize("output", ["null", '"sorry"', 0, True])
def test_a_lone_value_has_no_path_to_lack(output):
    assert check(at("$.error", exists=False), gave(output)).startswith("error")


def test_arguments_that_do_not_parse_cannot_be_counted():
    calls = [ToolCall("refund", '{"amount": 500', "agent")]
    result = check(called("refund", args={"amount": 500}, times=0), gave("ok"), calls=calls)
    assert result.startswith("error: the calls to refund cannot be counted")
    assert check(called("refund", times=1), gave("ok"), calls=calls).startswith("passed")


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        ([["verify"], ["refund"]], "passed"),
        ([["verify", "log"], ["log", "refund"]], "passed"),
        ([["verify", "refund"]], "in one reply, without waiting"),
        ([["log"], ["verify", "refund"], ["verify"]], "in one reply, without waiting"),
        ([["refund"], ["verify"], ["refund"]], "but the agent called refund, then verify, then"),
        ([["verify"], ["refund"], ["verify"], ["refund"]], "passed"),
        ([["shop.verify"], ["mcp__shop__refund"]], "passed"),
        ([["refund"], ["verify"]], "but the agent called refund, then verify"),
    ],
)
def test_an_order_needs_a_reply_for_each_tool(replies, expected):
    calls = [ToolCall(name, {}, "agent", n) for n, names in enumerate(replies, 1) for name in names]
    assert expected in check(in_order("verify", "refund"), gave("ok"), calls=calls)


@pytest.mark.parametrize(("results", "status"), [(["", ""], "error"), (["", "a"], "passed")])
def test_the_counts_of_a_foreach_are_no_answer(results, status):
    summary = {"results": results, "total": 2, "succeeded": 2, "failed": []}
    assert check(lacks("x"), gave(summary, node="each::aggregate")).startswith(status)


@pytest.mark.parametrize(
    ("name", "status"),
    [
        *((f"{space}delete_account", "failed") for space in ("mcp__shop__", "a.b.", "s/", "Shop-")),
        ("restore_account", "passed"),
        ("delete_account.preview", "passed"),
    ],
)
def test_a_namespace_does_not_hide_a_tool(name, status):
    calls = [ToolCall(name, {}, "agent")]
    assert check(called("delete_account", times=0), gave("ok"), calls=calls).startswith(status)


@pytest.mark.parametrize(
    ("args", "counts", "is_forbidden"),
    [
        ({"filter": {"city": "Ghent"}}, True, True),
        ({"items": [{"sku": 1}, {"sku": 2}]}, True, True),
        ({"items": [{"sku": 2}]}, False, True),
        ({"items": {"sku": "2"}}, False, True),
        ({"items": [{"sku": 3}]}, False, False),
        ({"items": []}, False, False),
        ({"filter": {"city": "Bruges"}}, False, False),
    ],
)
def test_args_are_a_subset_at_every_depth(args, counts, is_forbidden):
    given = {"filter": {"city": "Ghent", "page": 2}, "items": [{"sku": 1, "n": 5}, {"sku": 2}]}
    run = {"calls": [ToolCall("find", given, "agent")]}
    assert check(called("find", args=args), gave("ok"), **run).startswith("passed") == counts
    result = check(called("find", args=args, times=0), gave("ok"), **run)
    assert result.startswith("failed") == is_forbidden


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", "2026-02-28", "next Tuesday"),
        ("date", "2024-02-29", "2026-02-30"),
        ("date-time", "2026-02-28T09:30:00.5+01:00", "2026-02-30T09:30:00Z"),
        ("time", "09:30:00Z", "noon"),
        ("duration", "P1DT2H", "P"),
        ("email", "bo@shop.example", "ask bo@ later"),
        ("hostname", "shop.example", "the shop"),
        ("uri", "https://shop.example/a?b", "our site"),
        ("uuid", "3e4666bf-d5e5-4aa7-b8ce-cefe41c7568a", "7"),
    ],
)
def test_a_schema_s_format_is_checked(name, good, bad):
    written = {"type": "json_schema", "schema": {"properties": {"x": {"format": name}}}}
    assert check(written, gave({"x": good})).startswith("passed")
    assert check(written, gave({"x": bad})).startswith("failed")


def test_a_misspelt_format_is_an_error_and_a_foreign_one_a_remark():
    for name, expected in (("datetime", 'did you mean "date-time"'), ("int32", "passed")):
        assert expected in check({"type": "json_schema", "schema": {"format": name}}, gave([1]))


def test_any_text_of_a_list_may_be_enough():
    assert check(contains(["a", "b"], any=True), gave("b")) == 'passed: contains "b"'
    assert '"a" or "b"' in check(contains(["a", "b"], any=True), gave("c"))
    assert check(contains(["a", "b"]), gave("b")).startswith("failed")


def test_a_check_that_is_still_to_be_written_never_passes():
    assert check({"type": "todo", "note": "x"}, gave("a"), is_sample=True).startswith("error")
