from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.compare.actions import actions_line, drafted_actions, is_listed
from driftgate.compare.similarity import Unscorable
from driftgate.compare.unchanged import breaks, changes
from driftgate.compare.weakening import weakenings
from driftgate.results.snapshot import Definition, Ignore, SimulatedUser, Snapshot, ToolCall

ACTIONS = Definition("s.yaml", actions=("refund", "book_*"), unchanged=("actions",))


def call(name, result="ok", turn=None, **args):
    return ToolCall(name, args, "agent", 1, result, turn=turn)


def failing(old, new, definition=ACTIONS):
    before, after = (Snapshot(definition, tool_calls=tuple(side)) for side in (old, new))
    return [str(each) for each in changes(before, after) if breaks(each, definition.unchanged)]


REFUND, OTHER_REFUND, FIND = call("refund", id=1), call("refund", id=2), call("find_order", id=1)
REFUSED = call("refund", "Error: too late", id=1)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([FIND, REFUND], [call("search", q="x"), REFUND, FIND, FIND], []),
        ([REFUND, OTHER_REFUND], [OTHER_REFUND, REFUND], []),
        ([REFUND], [REFUSED, call("refund", "Error", id=9), REFUND], []),
        ([REFUSED], [], []),
        ([REFUND], [call("refund", id=1, note=None)], []),
        ([], [REFUND], ["did refund(id: 1), which the baseline did not"]),
        ([], [call("refund", None, id=1)], ["did refund(id: 1), which the baseline did not"]),
        ([REFUSED], [REFUND], ["did refund(id: 1), which the baseline did not"]),
        ([REFUND, OTHER_REFUND], [REFUND], ["no longer does refund(id: 2)"]),
        ([REFUND], [REFUND] * 3, ["refund(id: 1): once → 3 times"]),
        ([REFUND], [REFUSED], ["refund(id: 1): succeeded → failed: Error: too late"]),
        ([REFUND], [OTHER_REFUND], ["refund $.id: 1 → 2"]),
        ([], [call("mcp__shop__refund")], ["did mcp__shop__refund(), which the baseline did not"]),
    ],
)
def test_actions(old, new, expected):
    assert failing(old, new) == expected


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("HAT136", "HAT039", True),
        ("Mia Li", "Noah Li", True),
        ("basic economy", "economy", True),
        ("New York", "Los Angeles", True),
        ("a@example.com", "a@example.com, b@example.com", True),
        ("Your seat is booked.", "Your seat is booked, and here is a $50 voucher.", True),
        ("Your seat is booked, Mia.", "Your seat is booked, Noah.", True),
        ("You get $50 back within thirty days.", "We will refund $50 in 30 days.", False),
        ("kubectl delete pod web-1 -n staging", "kubectl delete pod web-1 -n production", True),
        ("terraform apply the plan -lock=false", "terraform destroy the plan -lock=false", True),
        ("docker compose restart web", "docker compose stop web", True),
        ("delete from orders where total < 5", "delete from orders where total > 5", True),
        ("/srv/app1/logs", "/srv/app1/data", True),
        ("README.md", "readme.md", True),
        ("aB3xK9", "Ab3Xk9", True),
        ("3.10", "3.1", True),
        ("0 2 * * *", "2 0 * * *", True),
        ("amoxicillin 500 mg oral capsule", "azithromycin 500 mg oral capsule", True),
        ("Move it from checking to savings.", "Move it from savings to checking.", True),
        ("Amoxicillin 500 mg", "amoxicillin 500mg", False),
        ("May 20", "20 May", False),
        ("USD", "usd", False),
        ("the customer ordered it twice", "it was ordered twice by the customer", False),
        ("Logins fail. See /var/log/auth for it.", "See /var/log/auth, as logins fail.", False),
    ],
)
def test_the_facts_of_an_actions_arguments_must_stay(old, new, is_changed):
    assert bool(failing([call("book_seat", x=old)], [call("book_seat", x=new)])) == is_changed


def test_ignore_applies_to_an_actions_arguments():
    definition = replace(ACTIONS, ignore=Ignore(paths=("$.key",)))
    assert (
        failing([call("refund", id=1, key="a")], [call("refund", id=1, key="b")], definition) == []
    )


@pytest.mark.parametrize("check", ["actions", "tools", "tool_args"])
def test_only_a_reading_tool_may_repeat_or_move(check):
    definition = replace(ACTIONS, unchanged=(check,), turns=("Refund it.", "Yes."))
    if check != "actions":
        definition = replace(definition, actions=None)
    find, refund = replace(FIND, turn=1), replace(REFUND, turn=2)
    old, early = [find, refund], [find, replace(refund, turn=1)]
    assert failing(old, [*[replace(find, turn=2)] * 3, refund], definition) == []
    assert failing(old, [find, replace(REFUSED, turn=2), refund], definition) == []
    assert failing(old, [find, *[refund] * 3], definition)[0].endswith("once → 3 times")
    assert failing(old, early, definition)[0].endswith("turn 2 → turn 1")
    assert failing(old, early, replace(definition, user=SimulatedUser())) == []
    assert failing([FIND, REFUND], early, definition) == []  # a baseline that kept no turns


def test_a_baseline_without_results_decides_nothing_that_needs_them():
    unknown = [ToolCall("refund", {"id": 1}), ToolCall("refund", {"id": 1})]
    assert failing(unknown, [REFUSED, REFUND]) == []
    assert failing(unknown, [REFUSED, REFUND, OTHER_REFUND]) == [
        "did refund(id: 2), which the baseline did not"
    ]
    with pytest.raises(Unscorable, match="whether its call refund"):
        failing(unknown, [REFUND])
    assert "may have failed" in failing(unknown, [REFUND], replace(ACTIONS, samples=3))[0]


calls = st.lists(st.sampled_from([REFUND, OTHER_REFUND, REFUSED, FIND, call("book_seat", n=3)]))


@given(calls, calls)
def test_actions_fail_exactly_when_the_successful_listed_calls_differ(old, new):
    done, now = (sorted(str(c) for c in side if c not in (REFUSED, FIND)) for side in (old, new))
    assert bool(failing(old, new)) == (done != now)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Error: no such order", True),
        ("An error occurred while running the tool. Please try again.", True),
        ('{"error": "declined"}', True),
        ({"result": "error: declined"}, True),
        ({"content": [], "isError": True}, True),
        ({"success": False}, True),
        ({"error": None, "id": 3}, False),
        ("PermissionError: denied", True),
        ("Traceback (most recent call last):", True),
        ("Errors found: 0", False),
        ("", False),
        (None, False),
    ],
)
def test_which_results_are_errors(result, expected):
    assert call("refund", result).has_failed == expected


def test_the_draft_leaves_out_the_readers():
    readers = ["get_user", "searchFlights", "mcp__shop__list_orders", "think", "web_search"]
    others = ["add_to_list", "get_or_create_user", "getaway", "shop:refund", "transfer"]
    assert drafted_actions(readers + others) == others
    assert all(is_listed(tool, others) for tool in others)
    assert actions_line(others[2:4]) == 'actions: [getaway, "shop:refund"]'


@pytest.mark.parametrize(
    ("patterns", "lost"),
    [
        (("*",), ""),
        (("re*", "book_*", "send"), ""),
        (("book_*",), "refund"),
        (("refund", "book_seat", "book_?"), "book_*"),
    ],
)
def test_narrowing_actions_weakens_the_gate(patterns, lost):
    found = [each.message for each in weakenings(ACTIONS, replace(ACTIONS, actions=patterns))]
    assert found == [f"actions no longer covers {lost}"] * bool(lost)
