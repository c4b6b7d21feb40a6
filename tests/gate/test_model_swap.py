"""`--model OLD=NEW` sends any agent's calls to another model."""

import json

import pytest

from driftgate.core.diagnostics import NoVerdict
from driftgate.gate.settings import parse_swaps
from driftgate.llm.gateway.swaps import ModelSwaps
from driftgate.llm.gateway.transport import HttpCall
from driftgate.llm.wires import wire_for
from tests.gate.test_reuse_runs import obedient, write_shop
from tests.support.model_calls import CALLS, call

SWAP = ("--model", "gpt-4o-mini=gpt-4o")


@pytest.mark.parametrize("api", CALLS)
@pytest.mark.parametrize("stream", [False, True])
def test_a_model_is_swapped_wherever_its_api_names_it(api, stream):
    path, body = call(api, stream)
    request = HttpCall("POST", f"https://models.invalid{path}", (), json.dumps(body).encode())
    wire = wire_for("POST", request.url, body)
    old = wire.describe(request.url, body).model

    swapped, _ = ModelSwaps([f"{old}=new-v2"]).of_request(request, body, old)

    assert wire.describe(swapped.url, json.loads(swapped.content)).model == "new-v2"
    assert ModelSwaps(["other=new"]).of_request(request, body, old)[0] is request


@pytest.mark.parametrize(
    ("typed", "asked", "called"),
    [
        ("gpt-4o = gpt-4.1", "openai/gpt-4o", "openai/gpt-4.1"),
        ("llm://openai/gpt-4o=llm://openai/gpt-4.1", "gpt-4o", "gpt-4.1"),
        ("gpt-4o=gpt-4.1", "gpt-4o-mini", "gpt-4o-mini"),
        ("openai/gpt-4o=anthropic/claude-x", "openai/gpt-4o", "anthropic/claude-x"),
        ("a/one=b/two", "openrouter/a/one", "openrouter/b/two"),
    ],
)
def test_names_are_read_as_people_write_them(typed, asked, called):
    assert ModelSwaps(parse_swaps(typed)).of_model(asked) == called


def test_a_swap_that_cannot_work_is_refused():
    with pytest.raises(ValueError, match="OLD=NEW"):
        parse_swaps("gpt-4o")
    with pytest.raises(NoVerdict, match="two providers"):
        ModelSwaps(["gpt-4o=claude-haiku-4-5"])


def test_a_swapped_run_is_priced_run_and_reproduced_but_never_blessed(project, model):
    def judging(body):
        if "tools" in body:
            return obedient(body)
        return '{"pass": true, "reason": "right"}' if "Is it right?" in str(body) else "fine"

    model.answer = judging
    write_shop(project, cases="a")
    judge = {"type": "llm_judge", "prompt": "Is it right?", "model": "gpt-4o-mini"}
    suite = {
        "name": "own",
        "agent": "llm://gpt-4o-mini",
        "cases": [{"id": "b", "asserts": [judge]}],
    }
    suite["cases"][0]["inputs"] = {"q": "b"}
    suite["agent"] = {"agent": suite["agent"], "config": {"price": {"input": 90, "output": 90}}}
    project.write("evals/own.yaml", json.dumps(suite))
    project.run("run", expect=0)
    estimate = project.run("run", "--dry-run", "--json", *SWAP, expect=0).json
    model.requests.clear()

    swapped = project.run("run", "--out", "out", *SWAP, expect=1)

    assert "under --model gpt-4o-mini=gpt-4o" in swapped.stdout
    assert sorted(body["model"] for body in model.requests) == [*["gpt-4o"] * 3, "gpt-4o-mini"]
    run = json.loads((project.path / "out/run.json").read_text())
    costs = [case["spend"] for case in run["cases"]]
    assert [row["estimated_cost"] for row in estimate["cases"]] == pytest.approx(costs)
    assert "--model gpt-4o-mini=gpt-4o cannot be blessed" in project.run("bless", expect=2).output
    project.run("reproduce", "out", expect=1)
    assert "driftgate bisect" not in swapped.stdout
    unswapped = project.run("run", "--dry-run", "--json", expect=0).json
    assert [row["estimated_cost"] for row in unswapped["cases"]] == [None, None]
    missed = project.run("run", "--model", "gpt-4o-mimi=gpt-4o", expect=2).output
    assert "asked for gpt-4o-mimi" in missed and "it asked for gpt-4o-mini" in missed
