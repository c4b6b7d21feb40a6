"""The `python` assert: its verdicts through the real command, and the digest of its code."""

import json

import pytest

CHECKS = """\
import time

def yes(output): return output["n"] == 3
def no(output): return False
def score(output, row): return output["n"] / row["of"]
async def later(inputs): return inputs == {"n": 3}
def asserting(output):
    assert output["n"] == 4
    return True
def raising(): raise KeyError("cheese")
def nothing(output): assert output
def nan(): return float("nan")
def text(): return "yes"
def hanging(): time.sleep(60)
def unknown(answer): return True
def unseen(tool_calls): return not tool_calls
def grows(output, baseline): return baseline is None or output["n"] > baseline["n"]
def clean(output): return "bad" not in output
def talk(messages): return [m["role"] for m in messages] == ["user", "assistant"]
"""
VERDICTS = {
    "yes": ("", "passed", "returned True"),
    "no": ("", "failed", "returned False"),
    "yes ": (", max: 0", "failed", "to score at most 0, but it gave 1"),
    "no ": (", max: 0", "passed", "scored 0"),
    "later": ("", "passed", ""),
    "talk": ("", "passed", ""),
    "score": (", min: 0.75, max: 0.75", "passed", "scored 0.75"),
    "score ": (", min: 0.8", "failed", "to score at least 0.8, but it gave 0.75"),
    "score  ": ("", "error", "give the assert a `min` or a `max`"),
    "asserting": ("", "failed", "checks.py:8"),
    "raising": ("", "error", "cheese"),
    "nothing": ("", "error", "None"),
    "nan": (", min: 0", "error", "gave no verdict"),
    "text": ("", "error", "gave no verdict"),
    "unknown": ("", "error", "answer"),
    "absent": ("", "error", "absent"),
    "unseen": ("", "error", "no model call of this agent was seen"),
}


def write_suite(project, *asserts):
    project.write("evals/agent.py", "def count(n):\n    return {'n': n}\n")
    project.write("evals/checks.py", CHECKS)
    project.write("evals/rows.json", '[{"id": "a", "n": 3, "of": 4}]')
    entry = f"from: rows.json, inputs: {{n: '${{row.n}}'}}, asserts: [{', '.join(asserts)}]"
    project.write("evals/s.yaml", f"name: s\nagent: python://agent:count\ncases: [{{{entry}}}]")


def python(name, more=""):
    return f"{{type: python, function: 'checks:{name.strip()}'{more}}}"


def test_only_true_or_a_score_within_bounds_passes(project):
    write_suite(project, *(python(name, more) for name, (more, _, _) in VERDICTS.items()))
    results = project.run("run", "--json", expect=1).cases["a"]["assert_results"]
    for result, (name, (_, status, reason)) in zip(results, VERDICTS.items(), strict=True):
        assert (name, result["status"]) == (name, status), result
        assert reason in result["reason"]


def test_a_pass_on_an_empty_output_is_an_error_unless_it_is_allowed(project):
    asserts = python("clean"), python("talk"), python("clean", ", allow_empty: true")
    write_suite(project, *asserts, python("later"), python("no"))
    project.write("evals/agent.py", "def count(n):\n    return ''\n")
    results = project.run("run", "--json", expect=1).cases["a"]["assert_results"]
    assert [each["status"] for each in results] == ["error", "error", "passed", "passed", "failed"]
    assert "allow_empty" in results[0]["reason"]


@pytest.mark.parametrize("runs", ["agent: python://shop:refund", "workflow: flow/w.yaml"])
def test_a_check_sees_what_the_agent_left_and_the_next_case_does_not(project, runs):
    project.write("shop.py", "DB = []\ndef refund(): DB.append(1); return 'Done.'")
    project.write("evals/checks.py", "import shop\ndef refunds(): return len(shop.DB)")
    node = "{agent: 'python://shop:refund', outputs: [out]}"
    project.write("evals/flow/w.yaml", f"name: w\nnodes: {{a: {node}}}")
    asserts = f"asserts: [{python('refunds', ', min: 1, max: 1')}]"
    cases = f"cases: [{{id: a, {asserts}}}, {{id: b, {asserts}}}]"
    project.write("evals/s.yaml", f"name: s\n{runs}\n{cases}")
    project.run("run", "--parallel", 1, expect=0)


def test_a_check_that_hangs_is_an_error(project):
    write_suite(project, python("hanging"))
    (result,) = project.run("run", "--json", "--timeout", 2, expect=1).cases["a"]["assert_results"]
    assert result["status"] == "error" and "time" in result["reason"]


def test_a_check_sees_the_baseline_and_editing_it_weakens_the_gate(project):
    write_suite(project, python("grows"))
    project.run("run", expect=0)
    project.run("bless", expect=0)
    assert "checks:grows returned False" in project.run("run", expect=1).stdout
    project.edit("evals/checks.py", "> baseline", ">= baseline")
    (finding,) = project.run("run", "--json").json["findings"]
    assert finding["kind"] == "gate_weakened" and "checks:grows" in finding["message"]


FILES = {
    "checks.py": """\
import lib.words
from lib import scores
from lib.words import split
FLOOR = 0.5
BANNED = []
BANNED.append("darn")
def helper(text):
    return len(split(text)) + lib.words.count(text)
def check(output, row):
    "Docs."
    return helper(output) > FLOOR and scores.used(output) and output not in BANNED
def agent():
    return "unrelated"
""",
    "lib/__init__.py": "",
    "lib/words.py": "from .scores import SEP\ndef split(t): return t.split(SEP)\n"
    "def count(t): return 1",
    "lib/scores.py": "SEP = ','\ndef used(t): return 2\ndef unused(t): return 3",
    "rows.jsonl": json.dumps({"id": "a", "expected": "x"}),
}
SUITE = "name: s\nagent: local://echo\ncases: [{from: rows.jsonl, inputs: {}, asserts: [%s]}]"


@pytest.mark.parametrize(
    ("file", "old", "new", "noticed"),
    [
        ("checks.py", "> FLOOR", ">= FLOOR", True),
        ("checks.py", "0.5", "0.1", True),
        ("checks.py", '"darn"', '"drat"', True),
        ("checks.py", "len(", "1 + len(", True),
        ("checks.py", "def agent", "check = lambda: True\ndef agent", True),
        ("lib/words.py", "return 1", "return 9", True),
        ("lib/scores.py", "','", "';'", True),
        ("lib/scores.py", "return 2", "return 9", True),
        ("rows.jsonl", '"x"', '"y"', True),
        ("lib/scores.py", "return 3", "return 9", False),
        ("checks.py", '"unrelated"', '"other"', False),
        ("checks.py", '"Docs."', '"More docs."  # and a comment', False),
        ("checks.py", "\n", "\r\n\r\n", False),
    ],
)
def test_the_definition_follows_what_the_check_uses(here, plan, file, old, new, noticed):
    for name, text in FILES.items():
        here.write(name, text)
    before = plan(SUITE % python("check")).cases[0].definition
    here.edit(file, old, new)
    assert (plan(SUITE % python("check")).cases[0].definition != before) == noticed


def test_a_check_whose_source_is_elsewhere_is_named(here, plan):
    here.write("rows.jsonl", FILES["rows.jsonl"])
    (warning,) = plan(SUITE % python("check")).warnings
    assert "an edit to it would not be noticed" in warning.message
