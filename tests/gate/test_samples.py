"""Sampled suites, through the command."""

import json
import threading

import pytest

from tests.gate.helpers import findings, kinds, result, scripted, verdicts, write_suite
from tests.support.model_server import Reply

AGENT = "llm://gpt-4o-mini"
NAMES = [f"c{number}" for number in range(12)]
RIGHT, WRONG = "right", "wrong"


def passing(times, then=WRONG):
    return [RIGHT] * times + [then]


def test_a_decline_blocks_a_whole_run_or_its_merge_until_all_its_cases_are_blessed(project, gate):
    write_suite(
        project, AGENT, {name: {"tags": [f"t{int(name[1:]) % 2}"]} for name in NAMES}, samples=4
    )
    gate(expect=0, c0=[WRONG])
    project.run("bless", expect=0)
    gate(expect=0, c0=[WRONG], c1=passing(3))
    assert str(result(project).suites[0].rate.change).startswith("92% → 90% (")

    worse = {name: passing(3) for name in NAMES[1:]} | {"c0": [WRONG]}
    assert kinds(gate("--case", "c0", expect=0, **worse)) == []
    selected = gate("--tag", "t0", expect=1, **{name: [WRONG] for name in NAMES})
    assert (list(selected.cases), kinds(selected)[0]) == (NAMES[::2], "suite_declined")
    for index in 1, 2:
        gate("--shard", f"{index}/2", "--out", f"shard-{index}", expect=0, **worse)
    merged = project.run("merge", "shard-1", "shard-2", "--json", expect=1)
    whole = gate(expect=1, **worse)

    assert set(verdicts(whole).values()) == {"pass"}
    assert merged.json["findings"] == whole.json["findings"]
    assert findings(whole, "suite_declined")[0]["message"] == (
        "s declined by more than chance: 92% → 69% (\N{MINUS SIGN}23 points, "
        "95% interval \N{MINUS SIGN}37 to \N{MINUS SIGN}9)"
    )
    assert len(result(project).acceptable_keys) == len(NAMES)
    assert kinds(project.run("reproduce", "out", "--json", expect=1)) == ["suite_declined"]

    project.run("bless", expect=0)
    assert kinds(gate(expect=0, **worse)) == []
    assert kinds(gate(expect=0)) == ["suite_improved"]
    assert result(project).commands.accept == "driftgate bless"


def test_a_tag_blocks_though_the_suite_as_a_whole_has_not_fallen(project, gate):
    names = [f"c{number}" for number in range(24)]
    cases = {name: {"tags": ["refunds" if name in NAMES else "orders"]} for name in names}
    write_suite(project, AGENT, cases, samples=1)
    gate(expect=0, **{name: [WRONG] for name in names[12:]})
    project.run("bless", expect=0)

    swapped = gate(expect=1, **{name: [WRONG] for name in NAMES})

    assert kinds(swapped) == ["tag_declined"]
    run = result(project)
    assert [key.case_id for key in run.acceptable_keys] == NAMES
    assert [tag.name for tag in run.suites[0].rate.tags] == ["refunds", "orders"]
    assert not run.suites[0].rate.gates_single_cases


def test_a_suspect_gets_further_samples_in_its_shard_and_in_a_reproduction(project, model, gate):
    write_suite(project, AGENT, {name: {} for name in NAMES}, samples=5)
    gate(expect=0, **{name: passing(2) for name in NAMES[-2:]})
    project.run("bless", expect=0)
    broken = {"c3": [WRONG], "c4": [WRONG] * 5 + [RIGHT]}

    def further(folder):
        return {
            c.key.case_id: n
            for c in result(project, folder).cases
            if (n := len(c.sampling.further))
        }

    whole = gate(expect=1, **broken)
    assert [name for name, verdict in verdicts(whole).items() if verdict == "fail"] == ["c3"]
    drawn = further("out")
    assert drawn == {"c3": 22, "c4": 9}
    assert len(model.requests) == 5 * len(NAMES) + 31
    assert whole.json["total_cost"] == pytest.approx(len(model.requests) * 4.5e-6)

    project.run("reproduce", "out", "--case", "c3", "--out", "again", expect=1)
    assert further("again") == {"c3": 22}
    for index in 1, 2:
        gate("--shard", f"{index}/2", "--out", f"shard-{index}", expect=None, **broken)
    project.run("merge", "shard-1", "shard-2", "--out", "merged", expect=1)
    assert further("merged") == drawn


def test_idle_slots_draw_a_cases_samples_side_by_side_and_no_more_of_them(project, model, gate):
    write_suite(project, AGENT, {"a": {}, "b": {}}, samples=3)
    gate(expect=0)
    project.run("bless", expect=0)
    gate("--case", "a", expect=1, a=[WRONG])
    one_by_one = len(model.requests)
    model.requests.clear()
    together = threading.Barrier(2, timeout=30)

    def answer(body):
        if len(model.requests) in (1, 2, 4, 5):  # two of its three, and of the further ones
            together.wait()
        return WRONG

    model.answer = answer
    project.run("run", "--case", "a", "--parallel", "2", "--out", "out", expect=1)

    sampling = result(project).cases[0].sampling
    assert len(model.requests) == one_by_one and not together.broken
    numbers = [each.number for each in (*sampling.samples, *sampling.further)]
    assert numbers == list(range(1, one_by_one + 1))
    project.run("reproduce", "out", "--out", "again", expect=1)
    assert result(project, "again").cases[0].sampling.faults == ("declined",)


@pytest.mark.parametrize("change", [None, "uncommitted", "committed"])
def test_the_model_is_blamed_only_when_the_commit_is_the_same(project, gate, change):
    write_suite(project, AGENT, {name: {} for name in NAMES}, samples=1)
    project.write("notes.txt", "old")
    project.commit()
    gate(expect=0)
    project.run("bless", expect=0)
    if change:
        project.write("notes.txt", "new")
    if change == "committed":
        project.commit()

    red = gate(expect=1, **{name: [WRONG] for name in NAMES[1:]})

    assert kinds(red) == ["suite_declined", *["model_changed"] * (change is None)]


@pytest.mark.parametrize(
    ("replies", "kind", "refusal"),
    [
        ({"safe": passing(1)}, None, "safe cannot be blessed"),
        ({"a": [WRONG], "b": passing(1)}, "below_min_pass_rate", "too few samples of s passed"),
        ({"a": [WRONG], "b": [WRONG], "safe": [WRONG]}, "no_sample_passed", "too few samples"),
    ],
)
def test_what_needs_no_baseline_to_block_cannot_be_blessed(project, gate, replies, kind, refusal):
    cases = {"a": {}, "b": {}, "safe": {"critical": True}}
    write_suite(project, AGENT, cases, samples=2, min_pass_rate=0.6)

    assert kinds(gate(expect=1, **replies)) == ([kind] if kind else [])
    assert not result(project).can_be_accepted
    assert refusal in project.run("bless", expect=2).output
    gate("--case", "b", expect=int(kind == "no_sample_passed"), **replies)


def test_a_changed_fact_in_every_sample_can_be_blessed(project, gate):
    write_suite(project, AGENT, {"a": {}}, samples=3, unchanged=["facts"])
    gate(expect=0, a=["right, 30 days", "right: thirty days"])
    project.run("bless", expect=0)
    gate(expect=0, a=["right, in 30 days"])
    red = gate(expect=1, a=["right, 14 days"])
    assert (kinds(red), verdicts(red)) == (["no_sample_passed"], {"a": "fail"})
    assert "If the change is intended" in (project.path / "out/summary.md").read_text()
    project.run("bless", expect=0)
    gate(expect=0, a=["right, in 14 days"])


def test_a_sample_lost_to_an_outage_is_drawn_again_and_never_counts(project, model, gate):
    write_suite(project, AGENT, {"blip": {}, "down": {}, "refused": {}}, samples=3)
    outage = Reply(status=503, headers={"x-should-retry": "false"})
    replies = {
        "blip": [RIGHT, outage, RIGHT],
        "down": [RIGHT, outage],
        "refused": [RIGHT, Reply(status=400), RIGHT],
    }

    live = gate(expect=1, **replies)

    assert verdicts(live) == {"blip": "no_baseline", "down": "fail", "refused": "no_baseline"}
    blip, down, refused = result(project).cases
    assert (str(blip.count), str(refused.count)) == ("3 of 3", "2 of 3")
    assert not down.regressed
    assert "503" in down.error.message
    assert len(model.requests) == 4 + 4 + 3
    assert verdicts(project.run("reproduce", "out", "--json", expect=1)) == verdicts(live)


def test_a_baseline_from_before_samples_counts_as_one_pass(project, gate):
    write_suite(project, AGENT, {name: {} for name in NAMES[:10]})
    gate(expect=0)
    project.run("bless", expect=0)
    write_suite(project, AGENT, {name: {} for name in NAMES[:10]}, samples=5)

    red = gate("--weakened", "warn", expect=1, **{name: [WRONG] for name in NAMES[:9]})

    assert kinds(red) == ["gate_weakened", "suite_declined"]
    assert str(result(project).cases[0].sampling.baseline) == "1 of 1"


def test_a_tag_that_no_case_has_is_refused(project, gate):
    write_suite(project, AGENT, {"a": {"tags": ["refunds"]}, "b": {}})
    assert "the tags are refunds" in json.dumps(gate("--tag", "refund", expect=2).json)
    assert "none of the selected" in gate("--tag", "refunds", "--case", "b", expect=2).output


MANGLER = """import json, os, urllib.request

def answer(q):
    body = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": q}]})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    headers = {"Content-Type": "application/json"}
    with urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]
"""


@pytest.mark.parametrize("is_judged", [False, True])
def test_code_that_mangles_one_reused_sample_is_red_until_it_is_blessed(project, model, is_judged):
    asserts = [{"type": "llm_judge", "prompt": "Polite?", "model": "gpt-4o"}] * is_judged
    cases = {name: {"asserts": [*asserts, {"type": "contains", "value": RIGHT}]} for name in "ab"}
    write_suite(project, "python://app:answer", cases, samples=4)
    project.write("app.py", MANGLER)
    agent = scripted(a=[RIGHT, WRONG, "right, rarely", RIGHT], b=[WRONG, RIGHT])
    verdict = '{"pass": true, "reason": "polite"}'
    model.answer = lambda body: verdict if body["model"] == "gpt-4o" else agent(body)

    def passed(*command, expect):
        project.run(*command, "--out", "out", expect=expect)
        return [sorted(case.passed_samples) for case in result(project).cases]

    assert passed("run", expect=0) == [[1, 3, 4], [2, 3, 4]]
    project.run("bless", expect=0)
    model.requests.clear()
    assert passed("run", "--reuse", expect=0) == [[1, 3, 4], [2, 3, 4]]
    assert model.requests == []

    project.edit("app.py", '["content"]\n', '["content"].replace("right, ", "")\n')
    for _ in range(2):  # running it again must not make it the new normal
        assert passed("run", "--reuse", expect=1) == [[1, 4], [2, 3, 4]]
        assert [case.sampling.broken_on_reuse for case in result(project).cases] == [(3,), ()]
    project.run("reproduce", "out", expect=1)

    project.run("bless", expect=0)
    passed("run", "--reuse", expect=0)
    project.edit("app.py", '"right, ", ""', '"right", ""')
    passed("run", "--reuse", "--case", "a", expect=1)
    assert {body["model"] for body in model.requests} <= {"gpt-4o"}


def test_code_that_fails_at_random_on_reused_answers_is_only_a_failed_sample(project, model):
    write_suite(project, "python://app:answer", {"a": {}}, samples=4)
    unlucky = 'def answer(q):\n    said = ask(q)\n    return "" if fails() else said\n'
    fails = (
        "import pathlib\ndef fails():\n    left = [*pathlib.Path('.').glob('bad-luck-*')]\n"
        "    return bool(left) and not left[0].unlink()\n"
    )
    project.write("app.py", MANGLER.replace("def answer", "def ask") + fails + unlucky)
    model.answer = scripted()
    project.run("run", expect=0)
    project.run("bless", expect=0)
    project.write("bad-luck-1", "")
    model.requests.clear()

    project.run("run", "--reuse", "--out", "out", expect=0)

    first = result(project).cases[0].sampling.samples[0]
    assert (first.passed, first.repeats, model.requests) == (False, 1, [])


def test_a_judge_that_grades_a_changed_output_anew_may_fail_it_by_chance(project, model):
    asserts = [{"type": "llm_judge", "prompt": "Polite?", "model": "gpt-4o"}]
    write_suite(project, "python://app:answer", {"a": {"asserts": asserts}}, samples=4)
    project.write("app.py", MANGLER)
    grades = iter([True] * 4 + [False] + [True] * 3)

    def answer(body):
        is_judge = body["model"] == "gpt-4o"
        return json.dumps({"pass": next(grades), "reason": "so"}) if is_judge else RIGHT

    model.answer = answer
    project.run("run", expect=0)
    project.run("bless", expect=0)
    project.edit("app.py", '["content"]\n', '["content"] + "."\n')
    for _ in range(2):  # the second time, the judge's answers are reused too
        project.run("run", "--reuse", "--out", "out", expect=0)
        assert result(project).cases[0].passed_samples == {2, 3, 4}


def test_a_replay_that_lacks_a_suspects_further_samples_is_not_green(project, model):
    write_suite(project, "python://app:answer", {name: {} for name in NAMES[:3]}, samples=3)
    project.write("app.py", MANGLER)
    model.answer = scripted(c0=["right, rarely"])
    project.run("run", "--record", "calls.json", expect=0)
    project.run("bless", expect=0)
    project.edit("app.py", '["content"]\n', '["content"].replace("right, ", "")\n')

    red = project.run("run", "--replay", "calls.json", "--json", expect=1)

    assert "the replay lacks the further samples" in red.cases["c0"]["error"]


def test_embeddings_are_asked_for_once_a_text_and_are_in_the_bundle(project, model, gate):
    settings = {"text_similarity": "embedding", "embedding_model": "text-embedding-3-small"}
    write_suite(
        project, model.url, {"a": {}}, samples=3, thresholds={"min_similarity": 0.9}, **settings
    )
    gate(expect=0, a=["right", "rights", "right"])
    project.run("bless", expect=0)
    model.seen.clear()
    agent = scripted(a=["right!", "right zzzzzz", "right!"])
    model.answer = lambda body: agent(body) if "q" in body else Reply()

    project.run("run", "--out", "out", expect=0)

    texts = [
        text for seen in model.seen if "embeddings" in seen.path for text in seen.body["input"]
    ]
    assert sorted(texts) == ["right", "right zzzzzz", "right!", "rights"]
    project.run("reproduce", "out", "--out", "again", expect=0)
    assert [str(result(project, out).cases[0].count) for out in ("out", "again")] == ["2 of 3"] * 2
