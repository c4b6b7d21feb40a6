import pytest

from driftgate.compare.similarity import Unscorable
from driftgate.compare.unchanged import breaks, changes
from driftgate.results.changes import Change
from driftgate.results.snapshot import Definition, Ignore, NodeRun, Snapshot, ToolCall


def snapshot(calls=(), ignore=None, **outputs):
    return Snapshot(
        Definition("s.yaml", ignore=ignore or Ignore()),
        nodes=tuple(NodeRun(node, "completed", (value,)) for node, value in outputs.items()),
        tool_calls=tuple(ToolCall(*call) for call in calls),
    )


def shown(baseline, current):
    return [str(change) for change in changes(baseline, current)]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"reply": "You have thirty days."}, {"reply": "There are 30 days left."}, []),
        ({"reply": "You have 30 days."}, {"reply": "14 days"}, ["$.reply: 30 days → 14 days"]),
        ({"total": 0.3}, {"total": 0.1 + 0.2}, []),
        ({"total": 1}, {"total": 1.0}, []),
        ({"total": 1e9}, {"total": 1e9 + 0.01}, ["$.total: 1000000000.0 → 1000000000.01"]),
        ({"id": 10**17}, {"id": 10**17 + 1}, [f"$.id: {10**17} → {10**17 + 1}"]),
        ({"ok": True}, {"ok": 1}, ["$.ok: true → 1"]),
        ({"n": 30}, {"n": "30"}, ['$.n: 30 → "30"']),
        ({"status": "approved"}, {"status": "denied"}, ['$.status: "approved" → "denied"']),
        ({"status": "approved"}, {"status": "Approved"}, []),
        ({"count": "thirty"}, {"count": "30"}, []),
        ({"a b": None}, {"c": 1}, ['$["a b"]: null was dropped', "$.c: 1 was added"]),
        ([1, 2], [1], ["$[1]: 2 was dropped"]),
        (["Pay the $5 fee.", "Wait for 3 days."], ["Wait three days, then pay $5."], []),
        ('{"a": 1, "b": 2}', '```json\n{"b": 2, "a": 1}\n```\n', []),
        ('```\r\n{"ok": true}\r\n```', {"ok": False}, ["$.ok: true → false"]),
        ({"ok": True}, "Fine.", ['{"ok": true} → "Fine."']),
        ("Done.", "", ['"Done." → null']),
        (None, {"refund": 5}, ['null → {"refund": 5}']),
        (41, 42, ["41 → 42"]),
    ],
)
def test_outputs(old, new, expected):
    assert shown(snapshot(agent=old), snapshot(agent=new)) == expected


def test_a_change_names_its_node_when_there_are_several():
    baseline = snapshot(plan={"days": 3}, reply="It is $5.", audit="Fine.")
    current = snapshot(plan={"days": 4}, reply="It is $6.", extra="It is $7.")
    expected = ["plan $.days: 3 → 4", "reply: $5 → $6", 'audit: "Fine." → null']
    assert shown(baseline, current) == expected


def test_the_current_ignore_applies_to_outputs_and_arguments():
    def run(n, ignore=None):
        output = f'```json\n{{"at": {n}, "text": "See req_{n}."}}\n```'
        return snapshot([("log", {"at": n, "id": f"req_{n}"})], ignore, agent=output)

    ignore = Ignore(paths=("$.at",), patterns=(r"req_\d+",))
    assert changes(run(1), run(2, ignore)) == ()
    assert len(changes(run(1, ignore), run(2))) == 4


def test_an_ignore_that_cannot_be_applied_is_an_error():
    with pytest.raises(Unscorable, match="ignore"):
        changes(snapshot(agent="1"), snapshot(ignore=Ignore(patterns=("(",)), agent="2"))


FIND_1, FIND_2 = ("find", {"id": 1}), ("find", {"id": 2})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([FIND_1], [("refund", {"id": 1})], ["find is no longer called", "refund is now called"]),
        ([FIND_1, FIND_2], [FIND_2, FIND_1, FIND_1], []),
        ([FIND_1], [("find", '{"id": 1}')], []),
        ([FIND_1], [FIND_2], ["find $.id: 1 → 2"]),
        ([FIND_1], [FIND_1, FIND_2], ['find: a call with {"id": 2} was added']),
        ([FIND_1, FIND_2], [FIND_1], ['find: a call with {"id": 2} was dropped']),
        ([FIND_1], [("find", {"id": 1, "all": True})], ["find $.all: true was added"]),
        (
            [("search", {"q": "order 1 status"}), ("search", {"q": "order 2 status"})],
            [("search", {"q": "where is order 2"}), ("search", {"q": "where is order 1"})],
            [],
        ),
    ],
)
def test_tools(old, new, expected):
    assert shown(snapshot(old), snapshot(new)) == expected


@pytest.mark.parametrize(
    ("baseline", "current", "failed"),
    [
        (snapshot(agent="It is $5."), snapshot(agent="It is $6."), ["facts"]),
        (snapshot(agent="Fly to Paris."), snapshot(agent="Fly to Rome."), ["facts"]),
        (snapshot(agent="Fly to Paris."), snapshot(agent="Fly to Paris for $5."), []),
        (snapshot([FIND_1]), snapshot(), ["tools", "tool_args"]),
        (snapshot([FIND_1]), snapshot([FIND_2]), ["tool_args"]),
    ],
)
def test_which_keys_a_change_fails(baseline, current, failed):
    (change,) = changes(baseline, current)
    assert [key for key in ("facts", "tools", "tool_args") if breaks(change, [key])] == failed


def test_minor_details_come_after_what_can_fail():
    baseline = snapshot(a="Fly to Paris.", b="It is $5.")
    current = snapshot(a="Fly to Paris on Monday.", b="It is $6.")
    expected = Change("amount", "$5", "$6", "b"), Change("date", None, "Monday", "a", minor=True)
    assert changes(baseline, current) == expected
