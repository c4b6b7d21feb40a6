"""`unchanged: [actions]` through the real command, on a model that calls tools."""

import shutil

import pytest

from tests.support.model_server import Reply
from tests.support.process import ROOT

TOOLS = '''\
def find_order(order: int):
    """Find an order."""
    return "found"
def refund_order(order: int):
    """Refund an order."""
    if order == 9:
        raise ValueError("too late")
    return "refunded"
def send_voucher(order: int):
    """Send a voucher."""
    return "sent"
'''
SUITE = """\
name: shop
agent:
  agent: llm://gpt-4o-mini
  tools: [python://shop:find_order, python://shop:refund_order, python://shop:send_voucher]
unchanged: [actions]
cases: [{id: refund, turns: [Refund order 1., Yes.]}]
"""


@pytest.fixture
def shop(project, model):
    """Gives a function that scripts the calls of each turn, and runs the suite."""
    project.write("evals/shop.py", TOOLS)
    project.write("evals/shop.yaml", SUITE)

    def run(*turns, expect):
        def answer(body):
            turn = sum(message["role"] == "user" for message in body["messages"])
            calls = [(name, {"order": order}) for name, order in turns[turn - 1]]
            is_due = calls and body["messages"][-1]["role"] == "user"
            return Reply(tool_calls=calls) if is_due else "Done."

        model.answer = answer
        return " ".join(project.run("run", expect=expect).output.split())

    return run


FIND, REFUND = ("find_order", 1), ("refund_order", 1)


def test_from_a_draft_to_a_changed_action(project, shop):
    output = shop([FIND], [REFUND], expect=2)
    assert "shop.yaml:5" in output
    assert "actions: [refund_order, send_voucher]" in output

    project.write("evals/shop.yaml", SUITE + "actions: [refund_*]\n")
    shop([FIND], [REFUND], expect=0)
    project.run("bless", expect=0)
    output = shop([], [FIND, ("refund_order", 9), REFUND, ("send_voucher", 1)], expect=0)
    assert "`actions` does not list: send_voucher" in output
    assert "refund_order(order: 1): turn 2 → turn 1" in shop([FIND, REFUND], [], expect=1)


def test_patterns_must_match_a_tool_that_is_offered_or_called(project, shop):
    project.write("evals/shop.yaml", SUITE + "actions: [refnud_*]\n")
    assert "matches no tool of this agent with refnud_*" in shop([FIND], [], expect=2)
    project.edit("evals/shop.yaml", "refnud", "refund")
    assert "matches no tool" not in shop([FIND], [], expect=0)


def test_baselines_of_format_1_are_named_once_and_fail_nothing(project):
    formats = ROOT / "tests/formats"
    shutil.copytree(formats / "project", project.path, dirs_exist_ok=True)
    project.write(".driftgate/driftgate.db", (formats / "1/store.db").read_bytes())
    keys = "actions: [calculator]\nunchanged: [actions]\ncases:"
    project.edit("evals/refunds.yaml", "cases:", keys)
    run = ("run", "--replay", formats / "1/fixture.json")
    assert project.run(*run, expect=0).output.count("hold no tool results") == 1
    project.run("bless", expect=0)
    assert "tool results" not in project.run(*run, expect=0).output
