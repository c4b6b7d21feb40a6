"""Reuse, spending and causes, through the real command."""

import itertools
import json

import pytest

from tests.support.model_server import Reply

AGENT = """\
import json, os, pathlib, urllib.request

def ask(*messages):
    system = {"role": "system", "content": pathlib.Path("policy.md").read_text()}
    tools = [{"type": "function", "function": {"name": "find", "description": "Finds an order"}}]
    body = {"model": "gpt-4o-mini", "messages": [system, *messages], "tools": tools}
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

def answer(q):
    question = {"role": "user", "content": q}
    asked = ask(question)
    result = {"role": "tool", "tool_call_id": asked["tool_calls"][0]["id"]}
    return ask(question, asked, {**result, "content": "the order was shipped"})["content"]
"""
POLICY = "Be kind.\n\nRefunds take 30 days to arrive.\n"


def obedient(body):
    """Looks the order up, and is right as long as nothing in the request was changed."""
    if body["messages"][-1]["role"] != "tool":
        return Reply(tool_calls=[("find", {"order": 7})])
    said = json.dumps(body)
    needed = ("30 days", "was shipped", "Finds an order", '"gpt-4o-mini"')
    return "right" if all(each in said for each in needed) else "wrong"


def write_shop(project, cases="abc", name="shop", **settings):
    asserts = [{"type": "contains", "value": "right"}]
    entries = [{"id": each, "inputs": {"q": each}, "asserts": asserts} for each in cases]
    suite = {"name": name, "agent": "python://agent:answer", **settings, "cases": entries}
    project.write(f"evals/{name}.yaml", json.dumps(suite, indent=1))
    project.write("agent.py", AGENT)
    project.write("policy.md", POLICY)


@pytest.fixture
def shop(project, model):
    model.answer = obedient
    write_shop(project)
    project.commit()
    project.run("run", expect=0)
    project.run("bless", expect=0)
    model.seen.clear()
    return project


def result(project, *args, expect, **options):
    outcome = project.run(*args, "--out", "out", expect=expect, **options)
    return json.loads((project.path / "out/run.json").read_text()), outcome


def test_an_unchanged_run_makes_no_call_needs_no_key_and_still_bundles_every_call(shop, model):
    run, _ = result(shop, "run", "--reuse", expect=0, env={"OPENAI_API_KEY": None})
    assert (run["spending"]["made"], run["spending"]["reused"], run["spending"]["spent"]) == (
        0,
        6,
        0,
    )
    assert run["spending"]["saved"] == pytest.approx(6 * 4.5e-6)
    assert run["cases"][0]["comparison"]["cost_delta"] == 0
    shop.run("reproduce", "out", expect=0)
    assert model.seen == []
    shop.run("run", expect=0)
    assert len(model.seen) == 6


@pytest.mark.parametrize(
    ("file", "old", "new", "part", "place", "paid"),
    [
        ("policy.md", "30", "14", "system_prompt", "policy.md:3", 6),
        ("agent.py", "was shipped", "was lost", "tool_result", "agent.py:18", 3),
        ("agent.py", "Finds an order", "Finds a thing", "tool_definition", "agent.py:5", 6),
        ("agent.py", "gpt-4o-mini", "gpt-4o", "model", "agent.py:6", 6),
        ("agent.py", '})["content"]', '})["content"][:2]', None, None, 0),
    ],
)
def test_a_change_is_red_and_is_shown_once_with_its_line(
    shop, model, file, old, new, part, place, paid
):
    shop.edit(file, old, new)
    run, outcome = result(shop, "run", "--reuse", expect=1)
    [group] = run["causes"]
    cause, location = group["cause"], group["cause"]["location"]
    assert (cause["kind"], cause["part"]) == ("request" if part else "code", part)
    assert (location and "{path}:{line}".format(**location)) == place
    assert (len(group["regressed"]), len(model.seen)) == (3, paid)
    assert not place or outcome.stdout.count(place) == 1


def test_undoing_an_edit_gets_the_blessed_answers_back(shop, model):
    shop.edit("policy.md", "30", "14")
    shop.run("run", "--reuse", expect=1)
    shop.edit("policy.md", "14", "30")
    assert result(shop, "run", "--reuse", expect=0)[0]["spending"]["made"] == 0


def test_the_cause_is_found_without_reuse_kept_by_merge_and_shown_by_reproduce(shop, model):
    shop.edit("policy.md", "30", "14")
    for index in (1, 2):
        shop.run("run", "--shard", f"{index}/2", "--out", f"shard{index}")
    merged, _ = result(shop, "merge", "shard1", "shard2", expect=1)
    [group] = merged["causes"]
    assert (group["cause"]["edits"], len(group["regressed"])) == ([["30", "14"]], 3)
    assert merged["spending"]["made"] == len(model.seen) == 6
    case = merged["cases"][0]
    told = (case["base_transcript"], case["attempts"][0]["transcript"])
    assert [calls[-1]["answer"][0]["text"] for calls in told] == ["right", "wrong"]
    assert "policy.md:3" in shop.run("reproduce", "out", "--case", "a", expect=1).stdout


def test_a_model_that_changed_by_itself_is_seen_by_a_live_run_and_named(shop, model):
    model.answer = lambda body: "wrong" if len(body["messages"]) > 2 else obedient(body)
    shop.run("run", "--reuse", expect=0)
    run, _ = result(shop, "run", expect=1)
    [group] = run["causes"]
    assert [group["cause"][key] for key in ("kind", "old", "new")] == ["answer", "right", "wrong"]


def test_reuse_keeps_the_pass_rate_and_one_mangled_sample_is_red_every_time(project, model):
    said = itertools.cycle(["right 1", "wrong", "right 2", "right 3", "wrong"])
    model.answer = lambda body: next(said) if len(body["messages"]) > 2 else obedient(body)
    write_shop(project, "ab", samples=3)
    project.run("run", expect=0)
    project.run("bless", expect=0)
    model.seen.clear()
    run, _ = result(project, "run", "--reuse", expect=0)
    outputs = [
        sample["attempt"]["snapshot"]["nodes"][0]["outputs"][0]
        for case in run["cases"]
        for sample in case["sampling"]["samples"]
    ]
    assert outputs == ["right 1", "wrong", "right 2", "right 3", "wrong", "right 1"]
    project.edit("agent.py", '})["content"]', '})["content"].replace("right 2", "")')
    for _ in range(2):
        run, _ = result(project, "run", "--reuse", expect=1)
        assert [(g["cause"]["kind"], g["cause"]["sample"]) for g in run["causes"]] == [("code", 3)]
    project.run("reproduce", "out", expect=1)
    assert model.seen == []


def test_max_cost_keeps_what_finished_and_exits_2(shop, model):
    run, outcome = result(shop, "run", "--max-cost", "0.00001", expect=2)
    assert ([case["key"][1] for case in run["cases"]], len(model.seen)) == (["a"], 3)
    assert "--max-cost" in outcome.output
    shop.run("run", "--reuse", "--max-cost", "0", expect=0)


def test_recording_one_suite_keeps_the_others_and_drops_one_that_is_gone(shop, model):
    def suites():
        turns = json.loads((shop.path / "calls.json").read_text())["Turns"]
        return sorted({turn["Case"]["Suite"] for turn in turns})

    write_shop(shop, "x", name="other")
    shop.run("run", "--record", "calls.json", expect=0)
    shop.run("run", "evals/shop.yaml", "--record", "calls.json", expect=0)
    assert suites() == ["other", "shop"]
    shop.run("run", "evals/shop.yaml", "--replay", "calls.json", expect=0)
    (shop.path / "evals/other.yaml").unlink()
    assert "never made" in shop.run("run", "--replay", "calls.json", expect=1).output
    shop.run("run", "--record", "calls.json", expect=0)
    assert suites() == ["shop"]


def test_the_same_edit_in_two_prompts_is_two_causes(project, model):
    def write(days):
        for name, question in (("a", "Do refunds take {} days?"), ("b", "Is {} the limit here?")):
            case = {"id": "c", "inputs": {"q": question.format(days)}}
            suite = {"name": name, "agent": "llm://gpt-4o-mini", "cases": [case]}
            project.write(f"evals/{name}.yaml", json.dumps(suite))

    model.answer = lambda body: body["messages"][-1]["content"]
    write(30)
    project.run("run", expect=0)
    project.run("bless", expect=0)
    write(14)
    run, _ = result(project, "run", expect=0)
    places = [group["cause"]["location"]["path"] for group in run["causes"]]
    assert places == ["evals/a.yaml", "evals/b.yaml"]


def test_every_report_says_why_calls_were_not_reused(shop):
    shop.edit("policy.md", "Be kind.", "Be brief.")

    outcome = shop.run("run", "--reuse", "--out", "out")

    line = "6 calls: the system prompt differs (kind → brief)"
    assert line in outcome.stdout
    for name in ("summary.md", "report.html"):
        assert line in (shop.path / "out" / name).read_text().replace("\\", "")
    results = json.loads((shop.path / "out/results.json").read_text())
    assert results["spending"]["not_reused"] == [[line.partition(": ")[2], 6]]


@pytest.mark.parametrize("samples", [{}, {"samples": 2}])
def test_a_cold_prompt_cache_is_no_rise_in_cost_unless_the_request_changed(project, model, samples):
    def answer_with(cached):
        model.answer = lambda body: Reply("ok", input_tokens=100_000, cached_tokens=cached)

    def write_suite(question):
        case = {"id": "a", "inputs": {"q": question}, "thresholds": {"max_cost_delta": 0.001}}
        suite = {"name": "s", "agent": "llm://gpt-4o-mini", **samples, "cases": [case]}
        project.write("evals/s.yaml", json.dumps(suite))

    answer_with(cached=99_000)
    write_suite("a")
    project.run("run", expect=0)
    project.run("bless", expect=0)
    answer_with(cached=0)
    project.run("run", expect=0)
    write_suite("now, a")
    assert "max_cost_delta" in project.run("run", expect=1).output
