from driftgate.compare.samples.matching import match, match_each_other
from driftgate.results.snapshot import Definition, NodeRun, PassingSample, Snapshot, ToolCall

DEFINITION = Definition("s.yaml", unchanged=("actions", "facts"), actions=("refund",))
FULL = "Order 1001 ships on May 3. The fee is $5."
REWORDED = "We send order 1001 on May 3, for a fee of $5."
SHORT = "Expect order 1001 to leave us on May 3."


def sample(text, *orders):
    calls = tuple(ToolCall("refund", {"id": order}, reply=1) for order in orders)
    return PassingSample((NodeRun("agent", "completed", (text,)),), calls)


def broken(new, *baseline):
    current = Snapshot(DEFINITION, nodes=new.nodes, tool_calls=new.tool_calls)
    return [violation.text for violation in match(current, baseline, None).broken]


def test_a_fact_that_every_one_of_several_samples_states_must_stay():
    assert broken(sample(SHORT), sample(FULL)) == []
    assert broken(sample(SHORT), sample(FULL), sample(REWORDED)) == ["unchanged: $5 was dropped"]
    assert broken(sample(SHORT), sample(FULL), sample("On May 3, order 1001 goes out.")) == []


def test_a_baselines_own_samples_are_held_to_the_same_rule():
    scored = match_each_other([sample(FULL), sample(SHORT)], DEFINITION, None)
    assert [bool(each.broken) for each in scored] == [False, True]


def test_a_failed_sample_is_shown_beside_the_nearest_one():
    baseline = sample(FULL, 7, 8, 9), sample(FULL, 1)
    assert broken(sample(FULL, 2), *baseline) == ["unchanged: refund $.id: 1 → 2"]
