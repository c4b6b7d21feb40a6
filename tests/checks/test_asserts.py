import time

import pytest
from pydantic import TypeAdapter

from driftgate.checks.checker import Checker
from driftgate.checks.evidence import Evidence
from driftgate.core import patterns
from driftgate.core.diagnostics import Location
from driftgate.results.snapshot import Definition, NodeRun, Snapshot, ToolCall
from driftgate.spec.assertions import Assert, AssertGroup, NodeAssertion
from driftgate.spec.case import CaseAssert
from driftgate.spec.cells import Cell
from tests.support.model_server import ModelServer

ASSERT = TypeAdapter(Assert)
HERE = Location("suite.yaml", 7)


def snapshot(*nodes):
    return Snapshot(Definition("suite.yaml"), nodes=nodes)


def gave(*outputs, node="agent", **fields):
    return NodeRun(node, "completed", outputs, **fields)


def check(
    written,
    *nodes,
    calls=(),
    crashed=False,
    observed=True,
    baseline=None,
    session=None,
    gap=None,
    is_sample=False,
):
    seen = frozenset(["agent", *(call.node.partition("::")[0] for call in calls)] * observed)
    evidence = Evidence(nodes, calls, crashed, seen, baseline, {"agent": gap} if gap else {})
    placed = CaseAssert(ASSERT.validate_python(written), HERE)
    result = Checker(session, time.monotonic() + 60, is_sample=is_sample).check_assert(
        0, placed, evidence
    )
    assert (result.index, result.type, result.location) == (0, written["type"], HERE)
    return f"{result.status}: {result.reason}"


def contains(value, **more):
    return {"type": "contains", "value": value, **more}


def lacks(value, **more):
    return {"type": "not_contains", "value": value, **more}


def equals(value):
    return {"type": "equals", "value": value}


def at(path, **more):
    return {"type": "json_path", "path": path, **more}


def fits(schema):
    return {"type": "json_schema", "schema": schema}


def called(name, **more):
    return {"type": "tool_called", "name": name, **more}


def in_order(*names):
    return {"type": "tool_order", "names": list(names)}


CLOSED = {"properties": {"a": {}}, "patternProperties": {"^x": {"type": "integer"}}}
CLOSED["additionalProperties"] = False
ON_ONE_OUTPUT = [
    (contains("ok"), "it is ok", 'passed: contains "ok"'),
    (contains("ok"), "no", 'failed: expected the output to contain "ok", but it was "no"'),
    (contains("ok"), None, 'failed: expected the output to contain "ok", but it was empty'),
    (contains("ok"), "OK", "only in another letter case"),
    (contains("a b"), "a\nb", "only with other spaces or line breaks"),
    (contains('{"b": "é", "a": [2]}'), {"b": "é", "a": [2]}, "passed"),
    (contains("false"), False, "passed"),
    (lacks("bad"), "good", "passed"),
    (lacks("bad"), "word " * 500 + "so bad", 'but it does: "…word word'),
    ({"type": "regex", "pattern": r"\d+ days"}, "in 30 days", "passed"),
    ({"type": "regex", "pattern": "^b"}, "a\nb", "failed: expected the output to match /^b/"),
    ({"type": "regex", "pattern": "^(?!.*b)"}, "a\nb", "failed: expected every line to match"),
    ({"type": "regex", "pattern": "^(?!.*b)"}, "a\nc", "passed"),
    ({"type": "json_schema", "schema": {"total": {"type": "string"}}}, {}, 'under "properties"'),
    ({"type": "json_schema", "schema": {"items": {"max": 1}}}, [2], 'did you mean "maximum"'),
    ({"type": "json_schema", "schema": {"$ref": "#/a", "a": {"type": "array"}}}, [], "passed"),
    ({"type": "regex", "pattern": "("}, "x", "error: invalid regex"),
    (equals("yes"), "yes", "passed"),
    (equals("yes"), "yes\n", 'it differs in spaces or line breaks: "yes\\n"'),
    (equals("a " * 99 + "b"), "a " * 99 + "c", "failed: the output differs from character 199"),
    (equals({"a": 1, "b": [2]}), '{"b": [2.0], "a": 1}', "passed"),
    (equals({"a": {"b": [1]}}), {"a": {"b": [True]}}, "but $.a.b[0] was true"),
    (equals({"a": 1}), {"a": 1, "b": 2}, "but it also has $.b"),
    (equals({"a": 1}), {}, "but $.a is missing"),
    (equals(4), "4", "passed"),
    (equals(4), "four", 'failed: expected the output to be 4, but it was the text "four"'),
    (equals(None), None, "passed"),
    (equals(Cell("12.50")), 12.5, "passed"),
    (equals(Cell("12.50")), "12.5", "failed"),
    (at("$.a"), '{"a": null}', "passed"),
    (at("$.a"), {"b": 1}, 'failed: expected $.a to exist, but it is not in the output: {"b": 1}'),
    (at("$.a", exists=False), {"b": 1}, "passed"),
    (at("$.a", exists=False), {"a": 0}, "failed: expected no $.a in the output, but it was 0"),
    (at("$.a", exists=False), "sorry", 'error: expected JSON, but the output was not JSON: "sorry'),
    (at("$.a", exists=False), None, "error: expected JSON, but the output was empty"),
    (at("$.a"), '```json\n{"a": 1}\n```', "passed"),
    (at("$.a"), "[" * 101 + "]" * 101, "error: the output is nested deeper than the limit"),
    (at("$["), {}, "error: invalid JSON path"),
    (at("$[?(@.n > 1)]"), [{"n": 1}, {"n": 2}], "passed"),
    (at("$.a", equals=None), {"a": None}, "passed"),
    (at("$.a", equals=None), {"a": 0}, "failed: expected $.a to be null, but it was 0"),
    (at("$.a", equals=1), {"a": True}, "failed"),
    (at("$[*]", equals=1), [1, 2], "but one of its 2 matches was 2"),
    (at("$.a", equals="123"), {"a": 123}, 'failed: expected $.a to be "123", but it was 123'),
    (at("$.a", equals=Cell("123")), {"a": 123}, "passed"),
    (at("$.a", equals=Cell("007")), {"a": 7}, "failed"),
    (at("$.a", equals=Cell("TRUE")), {"a": True}, "passed"),
    (at("$.a", equals=Cell("1")), {"a": True}, "failed"),
    (at("$.a", equals=Cell("")), {"a": None}, "passed"),
    (at("$.a", equals=Cell("")), {"a": 0}, "failed"),
    (
        at("$.a"),
        'Here:\n```json\n{"a": 1}\n```',
        "error: expected JSON, but the output was not one",
    ),
    (at("$.a", exists=False), "```\n{}\n```\n```\n{}\n```", "error"),
    (equals({"a": "```"}), '```JSON\r\n{"a": "```"}\r\n```\n', "passed"),
    (fits({"required": ["a"]}), '```{"a": 1}```', "passed"),
    (at("$.a", min=1, max=2), {"a": 2}, "passed: $.a is at least 1 and at most 2"),
    (at("$[*]", min=0), [0, -0.5], "to be at least 0, but one of its 2 matches was -0.5"),
    (at("$.a", max=0), {"a": False}, "failed"),
    (at("$.a", max=9), {"a": "5"}, 'but it was "5"'),
    (at("$.a", max=9), {"a": float("nan")}, "failed"),
    (at("$.a", max=9), {}, "failed: expected $.a to be at most 9, but it is not in the output"),
    (at("$.a", equals=1, tolerance=0.1), {"a": 1.1}, "passed: $.a is within 0.1 of 1"),
    (at("$.a", equals=1, tolerance=0.1), {"a": 0.89}, "failed"),
    (at("$[?(@.amount > 100)]", exists=False), [{"amount": 100.99}], "failed"),
    (fits({"required": ["a"]}), '{"a": 1}', "passed"),
    (fits({"items": {"type": "string"}}), ["a", 2], "at $[1], 2 is not of type 'string'"),
    (fits({"type": "object"}), "sorry", "failed: expected JSON"),
    (fits({"type": "number"}), "NaN", "failed: expected JSON"),
    (fits({"type": "thing"}), {}, "error: the schema is invalid at $.type"),
    (fits({"$defs": {"n": {"minimum": 2}}, "$ref": "#/$defs/n"}), "1", "failed"),
    (fits({"$ref": "#"}), {}, "error: the schema's $ref leads back to itself"),
    (fits({"pattern": "^a"}), '"b"', 'at $, "b" does not match /^a/'),
    (fits(CLOSED), {"a": "", "x1": 1}, "passed"),
    (fits(CLOSED), {"x1": ""}, "failed: the output does not fit the schema: at $.x1"),
    (fits(CLOSED), {"b": 1}, 'the key "b" is not allowed'),
    (fits({"additionalProperties": {"type": "string"}}), {"b": 1}, "at $.b, 1 is not of type"),
    (fits({"requierd": ["a"]}), {}, 'error: the schema has an unknown keyword "requierd"'),
    (fits({"items": {"Type": "string"}}), [], 'did you mean "type"?'),
    (fits({"title": "T", "x-owner": "me", "properties": {"typo": {}}}), {}, "passed"),
]


@pytest.mark.parametrize(("written", "output", "expected"), ON_ONE_OUTPUT)
def test_an_assert_on_one_output(written, output, expected):
    assert expected in check(written, gave(output))


def test_a_schemas_remote_ref_is_not_fetched():
    with ModelServer() as server:
        result = check(fits({"$ref": f"{server.url}/schema.json"}), gave({}))
    assert result.startswith("error: the schema's $ref")
    assert "nothing is fetched" in result


@pytest.mark.parametrize(
    "written",
    [
        {"type": "regex", "pattern": "(a|aa)+$"},
        fits({"additionalProperties": {"pattern": "(a|aa)+$"}}),
        fits({"patternProperties": {"(a|aa)+$": {}}}),
    ],
)
def test_a_backtracking_regex_is_an_error(written, monkeypatch):
    monkeypatch.setattr(patterns, "MAX_REGEX_SECONDS", 0.02)
    text = "a" * 80 + "!"
    assert "error: regex '(a|aa)+$' ran past the limit" in check(written, gave({text: text}))


def test_a_reason_never_shows_part_of_a_long_token():
    for padding in range(120, 170):
        result = check(contains("absent"), gave("." * padding + " sk-0123456789/abc+def= end"))
        assert "sk-0123456789/abc+def=" in result or "sk-" not in result


def test_an_assert_sees_its_node_or_else_the_last_ones():
    nodes = gave("draft", node="a", terminal=False), gave("x", "y", node="b"), gave("z", node="c")
    assert check(equals("x\ny\nz"), *nodes, NodeRun("d", "skipped")).startswith("passed")
    assert check(contains("draft", node="a"), *nodes) == 'passed: node "a": contains "draft"'


def test_json_path_queries_each_output():
    nodes = gave({"a": 1}, '{"b": 2}'), gave([3], node="other")
    assert check(at("$.b", equals=2), *nodes).startswith("passed")
    assert check(at("$.a", exists=False), *nodes).startswith("failed")


@pytest.mark.parametrize(
    "written", [lacks("x"), lacks("x", node="b"), at("$.x", exists=False), called("t", times=0)]
)
@pytest.mark.parametrize("status", ["failed", "blocked", "skipped"])
def test_a_node_without_an_output_satisfies_nothing(written, status):
    nodes = gave({}, node="a", terminal=False), NodeRun("b", status)
    assert check(written, *nodes, crashed=status != "skipped").startswith("error")


def test_a_failed_node_assertion_is_a_regression_and_not_an_error():
    nodes = NodeRun("a", "failed", ("kept",), terminal=False), NodeRun("b", "blocked")
    assert check(contains("kept", node="a"), *nodes).startswith("passed")
    assert check(lacks("x"), *nodes).startswith("skipped")


CALLS = [
    ToolCall("find", {"id": 123, "full": True}, "agent"),
    ToolCall("log", "not json", "other"),
    ToolCall("find", {"id": 5}, "agent"),
    ToolCall("refund", {}, "agent"),
]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (called("find"), "passed: made a call to find"),
        (called("find", times=2), "passed"),
        (called("find", times=1), "failed: expected exactly 1 call to find, but the agent made 2"),
        (called("find", args={"id": 123}, times=1), "passed"),
        (called("find", args={"id": Cell("123")}), "passed"),
        (called("find", args={"full": 1}), 'called it with {"id": 123, "full": true} and with'),
        (called("log", args={"a": 1}), 'but the agent called it with "not json"'),
        (called("refund", times=0), "failed: expected no call to refund, but the agent made 1"),
        (called("mail", times=0), "passed"),
        (called("log", node="agent"), "but the agent called only find, then find, then refund"),
        (in_order("find", "refund"), "passed"),
        (in_order("find", "find", "find"), "failed"),
        (in_order("refund", "find"), "failed: expected calls to refund, then find, but the agent"),
    ],
)
def test_a_tool_assert(written, expected):
    assert expected in check(written, gave("done"), calls=CALLS)


def test_no_call_is_told_apart_from_no_traffic():
    assert check(called("find_order"), gave("done")) == (
        "failed: expected a call to find_order, but the agent called no tool"
    )
    assert check(called("x", times=0), gave("done"), observed=False).startswith("error")


def node_results(node, *entries, session=None, environment=None, gap=None):
    check_node = Checker(session, time.monotonic() + 60, node.id).check_node
    results = [
        check_node(AssertGroup(one.name, (*one.as_asserts(environment or {}),), HERE), node, gap)
        for one in (NodeAssertion(**entry) for entry in entries)
    ]
    assert {(r.index, r.type, r.location) for r in results} == {(None, "node_assertion", HERE)}
    return [f"{result.status}: {result.reason}" for result in results]


@pytest.mark.parametrize(
    ("name", "holds", "breaks", "reason"),
    [
        ("contains", '"é"', "second", "to contain"),
        ("lacks", "second", "é", "not to contain"),
        ("matches", r"^\[", "^é", "to match"),
        ("equals", '["é"]', "", 'to be ""'),
        ("min_length", 5, 6, "at least 6 characters, but the output has 5"),
        ("max_length", 5, 0, "at most 0 characters, but the output has 5"),
        ("cost_max", 0.3, 0, "at most $0, but it was $0.3"),
        ("latency_max_ms", 20, 19, "at most 19 ms, but it took 20 ms"),
    ],
)
def test_a_node_check_sees_the_first_output_with_inclusive_bounds(name, holds, breaks, reason):
    node = gave(["é"], "second", cost=0.1 + 0.2, latency_ms=20)
    broken, held = node_results(node, {name: breaks}, {name: holds})
    assert held.startswith("passed")
    assert broken.startswith('failed: node "agent": expected')
    assert reason in broken


def test_a_node_assertion_stops_at_its_first_failure():
    entry = {"name": "tone", "judge": "never asked", "max_length": 1, "lacks": "rude"}
    (result,) = node_results(gave("rude"), entry)
    assert result.startswith('failed: node "agent" (tone): expected the output not to contain')


def test_a_node_check_that_cannot_be_made_is_an_error():
    (unpriced,) = node_results(gave("x", cost=None), {"cost_max": 1})
    assert unpriced.startswith("error")
    assert "config.price" in unpriced
    assert node_results(NodeRun("a", "failed"), {"lacks": "x"})[0].startswith("error")
