"""`setup`, `state` and `isolated`, through the real command."""

import signal
from pathlib import Path

import pytest

SHOP = """\
import os, time
DB = {"refunds": [], "stock": 3}
def answer(order):
    if order == "hang":
        open("hanging", "w").close()
        time.sleep(600)
    if order == "exit":
        os._exit(3)
    DB["refunds"].append({"order": order, "amount": 20})
    return "Done."
"""
FIXTURES = """\
import shop
def note(word):
    with open("events", "a") as events:
        print(word, file=events)
def fresh(inputs):
    shop.DB["stock"] = 5
    note("up")
    yield
    note("down")
def read():
    return shop.DB
def one_refund(state):
    return len(state["refunds"]) == len(shop.DB["refunds"]) == 1
"""
HEAD = "name: s\nagent: python://shop:answer\nsetup: fixtures:fresh\nstate: fixtures:read\n"


def write(project, rest, fixtures=FIXTURES):
    project.write("evals/shop.py", SHOP)
    project.write("evals/fixtures.py", fixtures)
    project.write("evals/s.yaml", HEAD + rest)


def cases(*orders):
    return "cases:\n" + "".join(
        f"  - {{id: {each}, inputs: {{order: {each}}}}}\n" for each in orders
    )


def events(project):
    return (project.path / "events").read_text().split()


def test_asserts_see_the_state_and_tries_take_turns(project):
    asserts = """\
cases:
  - from: rows.csv
    asserts:
      - {type: json_path, of: state, path: $.stock, equals: 5}
      - {type: contains, of: state, path: $.refunds, value: "${row.order}"}
      - {type: python, function: "fixtures:one_refund"}
      - {type: not_contains, of: state, value: c-3}
"""
    write(project, asserts)
    project.write("evals/rows.csv", "id,order\na,a-1\nb,b-2\nc,c-3\n")
    project.edit("evals/s.yaml", "    asserts", "    inputs: {order: '${row.order}'}\n    asserts")
    found = project.run("run", "--json", "--parallel", 3, expect=1).cases
    statuses = {id: [one["status"] for one in case["assert_results"]] for id, case in found.items()}
    assert statuses == {"a": ["passed"] * 4, "b": ["passed"] * 4, "c": [*["passed"] * 3, "failed"]}
    assert events(project) == ["up", "down"] * 3


@pytest.mark.parametrize("samples", ["", "samples: 3\n"])
def test_a_changed_state_is_red_and_shown(project, samples):
    write(project, f"unchanged: [state]\nignore: {{paths: [$.at]}}\n{samples}{cases(*'abcdef')}")
    project.edit(
        "evals/shop.py", '    return "Done."', '    DB["at"] = time.time(); return "Done."'
    )
    project.run("run", expect=0)
    project.run("bless", expect=0)
    project.run("run", expect=0)
    project.edit("evals/shop.py", "20}", "25}")
    said = project.run("run", "--out", "out", expect=1).stdout
    assert "state $.refunds[0].amount: 20 → 25" in said
    assert "20 → 25" in project.run("reproduce", "out", expect=1).stdout


def test_a_baseline_without_a_state_is_red_until_one_is_accepted(project):
    write(project, cases("a"))
    project.edit("evals/s.yaml", "state: fixtures:read\n", "")
    project.run("run", expect=0)
    project.run("bless", expect=0)
    write(project, "unchanged: [state]\n" + cases("a"))
    assert "the first state" in project.run("run", expect=1).stdout
    project.run("bless", expect=0)
    project.run("run", expect=0)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [("= 5", "= 6", "the setup fixtures:fresh"), ("return shop.DB", "return {}", "the state")],
)
def test_an_edit_to_either_is_a_change_to_the_gate(here, plan, old, new, said):
    from driftgate.compare.weakening import weakenings

    here.write("shop.py", SHOP)
    here.write("fixtures.py", FIXTURES)
    before = plan(HEAD + cases("a")).cases[0].definition
    here.edit("fixtures.py", old, new)
    (found,) = weakenings(before, plan(HEAD + cases("a")).cases[0].definition)
    assert found.message.startswith(said)


def test_isolated_tries_run_at_once_each_in_its_own_slot(project):
    fixtures = """\
import asyncio, os
SLOT = os.environ["DRIFTGATE_SLOT"]
async def fresh(slot):
    open(f"slot-{slot}", "w").close()
    while not all(os.path.exists(f"slot-{each}") for each in "123"):
        await asyncio.sleep(0.01)
    yield
    open(f"done-{SLOT}", "w").close()
def read(slot):
    assert str(slot) == SLOT
    return []
"""
    write(project, "isolated: true\n" + cases(*"abcde"), fixtures)
    project.run("run", "--parallel", 3, "--timeout", 60, expect=0)
    assert sorted(each.name for each in project.path.glob("done-*")) == [
        "done-1",
        "done-2",
        "done-3",
    ]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('note("up")', "1 / 0", "fixtures:fresh failed: ZeroDivisionError"),
        ('note("down")', "1 / 0", "after its `yield`: ZeroDivisionError"),
        ("return shop.DB", "return {'db': object()}", "cannot be written as JSON"),
        ("return shop.DB", "return {'x': float('nan')}", "cannot be written as JSON"),
        ("return shop.DB", "pass", "it returned None"),
        ("fresh(inputs)", "fresh(case)", "name only these parameters: inputs, row"),
    ],
)
def test_a_fault_in_either_is_an_error_and_no_failed_sample(project, old, new, said):
    write(project, "samples: 2\n" + cases("a"), FIXTURES.replace(old, new))
    run = project.run("run", expect=1)
    assert said in " ".join(run.stdout.split()) and "1 errored" in run.stdout


def test_what_follows_the_yield_runs_after_a_hang_and_a_crash(project):
    write(project, cases("hang", "exit", "fine"))
    found = project.run("run", "--json", "--timeout", 3, "--parallel", 1, expect=1).cases
    assert [case["verdict"] for case in found.values()][:2] == ["fail", "fail"]
    assert events(project) == ["up", "down", "up", "up", "down", "up", "down"]


def test_a_state_that_was_lost_with_its_process_is_not_taken_for_an_untouched_one(project):
    write(project, cases("a"))
    retried = "{agent: 'python://shop:answer', retry_policy: {max_retries: 2}}"
    project.edit("evals/s.yaml", "python://shop:answer", retried)
    project.edit("evals/shop.py", 'order == "exit"', 'not os.path.exists("x") and open("x", "w")')
    assert "ended in mid-try" in project.run("run", expect=1).stdout


def test_what_follows_the_yield_runs_when_the_run_is_interrupted(project, eventually):
    write(project, cases("hang"))
    with project.start("run") as running:
        eventually(Path(project.path, "hanging").exists)
        running.send_signal(signal.SIGTERM)
        assert running.wait(60) == 2
    assert events(project) == ["up", "down"]


@pytest.mark.parametrize(
    "rest", ["unchanged: [state]\ncases: [{id: a}]", "cases: [{id: a, asserts: [%s]}]"]
)
def test_the_state_cannot_be_checked_without_one(project, rest):
    rest = rest.replace("%s", "{type: contains, of: state, value: x}")
    project.write("evals/s.yaml", f"name: s\nagent: local://echo\n{rest}")
    assert "s.yaml:3: the suite has no `state`" in project.run("run", expect=2).stderr


def test_a_slot_in_the_inputs_is_refused(project):
    write(project, "isolated: true\ncases: [{id: a, inputs: {order: 'shop-${slot}.db'}}]")
    assert "s.yaml:6: ${slot} is not filled into inputs" in project.run("run", expect=2).stderr
