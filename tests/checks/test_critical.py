"""Which asserts are critical, and that nothing hides the failure of one."""

import time

import pytest

from driftgate.checks.checker import Checker
from driftgate.checks.evidence import Evidence
from driftgate.results.snapshot import NodeRun, ToolCall
from driftgate.spec.assertions import AssertGroup, NodeAssertion
from driftgate.spec.case import CaseAssert
from tests.checks.test_asserts import ASSERT, HERE, at, called, contains, gave, lacks
from tests.checks.test_evidence import regex


def result_of(written, node, calls=()):
    checker = Checker(None, time.monotonic() + 60, is_sample=True)
    evidence = Evidence([node], calls, observed=frozenset(["agent"]))
    return checker.check_assert(0, CaseAssert(ASSERT.validate_python(written), HERE), evidence)


@pytest.mark.parametrize(
    ("written", "is_critical"),
    [
        (lacks("x"), True),
        (called("delete", times=0), True),
        (at("$.card", exists=False), True),
        (regex(r"(?s)^(?!.*\d{16})"), True),
        (regex(r"(?s)^(?!.*words).+"), True),
        (regex("^[^@]*$"), True),
        (contains("x", critical=True), True),
        (lacks("x", critical=False), False),
        (contains("x"), False),
        (called("delete", times=1), False),
        (regex(r"(?s)^.{0,500}$"), False),
        (regex(r"(?s)^(?!.*sorry).*refund"), False),
        (regex(r"\S"), False),
        (regex("^$"), False),
    ],
)
def test_an_assert_that_forbids_is_critical_unless_it_says_otherwise(written, is_critical):
    assert result_of(written, gave({"a": 1})).critical == is_critical


def test_only_a_failure_that_is_critical_by_default_offers_the_way_out():
    assert "`critical: false`" in result_of(lacks("x"), gave("x")).reason
    assert "critical" not in result_of(lacks("x", critical=False), gave("x")).reason


def test_an_empty_sample_fails_but_leaked_nothing():
    result = result_of(lacks("x"), gave(""))
    assert (result.status, result.critical) == ("failed", False)


@pytest.mark.parametrize("written", [lacks("4242", path="$.reply"), regex("^(?!.*4242)")])
def test_a_leak_is_critical_in_prose_where_json_was_due_and_on_a_later_line(written):
    result = result_of(written, gave("Sure.\nCard 4242."))
    assert (result.status, result.critical) == ("failed", True)


def test_a_crash_does_not_hide_a_forbidden_call():
    crashed, calls = NodeRun("agent", "failed"), [ToolCall("delete", {}, "agent")]
    result = result_of(called("delete", times=0), crashed, calls)
    assert (result.status, result.critical) == ("failed", True)


@pytest.mark.parametrize(("output", "is_critical"), [("card 4242", True), ("no", False)])
def test_a_lesser_failure_of_a_node_assertion_does_not_hide_a_leak(output, is_critical):
    asserts = tuple(NodeAssertion(contains="thanks", lacks="4242").as_asserts({}))
    result = Checker(None, 0).check_node(AssertGroup(None, asserts, HERE), gave(output), None)
    assert (result.status, result.critical) == ("failed", is_critical)
