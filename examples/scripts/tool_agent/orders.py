"""The agent's own SDK calls are metered, recorded and replayed."""

from agent import answer

from driftgate import Harness, evaluate


@evaluate("a known order is looked up")
def known_order(ev: Harness) -> None:
    assert "Friday" in answer("When does order A-1042 arrive?")
    assert ev.usage()["tool_calls"] == 1
    ev.budget(turns=2, cost=0.01)


@evaluate("an unknown order gets no invented date")
def unknown_order(ev: Harness) -> None:
    assert "Friday" not in answer("When does order Z-9 arrive?")
    ev.budget(turns=2, cost=0.01)
