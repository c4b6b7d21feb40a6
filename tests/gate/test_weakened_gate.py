import pytest

from tests.gate.helpers import findings, record_base, scripted, verdicts, write_suite

SUITE = """\
name: s
agent: URL
thresholds: {min_similarity: 0.9}
ignore: {patterns: [x]}
confirm: 1
known_failing:
  - kept
cases:
  - id: kept
    inputs: {q: kept}
  - id: edited
    inputs: {q: edited}
    confirm: 0
    thresholds: {max_latency_delta_ms: 1000000}
    asserts:
      - {type: contains, value: r}
      - {type: contains, value: right}
  - from: rows.csv
    inputs: {q: "${row.id}"}
    asserts:
      - {type: contains, value: "${row.part}"}
      - {type: regex, pattern: "${row.part}"}
  - {id: dropped, inputs: {q: dropped}}
"""
SCRIPT = """\
from driftgate import evaluate

@evaluate("block")
def block(ev):
    assert 1 < 2
    for name in "abc":
        with ev.case(name):
            ev.metric("score", 0.8, better="higher", tolerance=0.02)
    assert 2 < 3
"""


@pytest.fixture
def blessed(project, model):
    def bless(files):
        model.answer = scripted()
        for name, text in files.items():
            project.write(f"evals/{name}", text.replace("URL", model.url))
        project.run("run", expect=0)
        project.run("bless", expect=0)

    return bless


def weakened(outcome):
    return {(f["path"], f["line"], f["message"]) for f in findings(outcome, "gate_weakened")}


def test_each_edit_is_one_finding_at_its_line_and_blocks_until_blessed(project, blessed):
    blessed({"s.yaml": SUITE, "rows.csv": "id,part\nr1,ri\nr2,gh\n", "checks.py": SCRIPT})
    for old, new in [
        ("0.9}", "0.5}"),
        ("[x]", "[x, y]"),
        ("  - kept\n", "  - r1\n  - added\n"),
        ("confirm: 0", "confirm: 3"),
        ("1000000", "2000000"),
        ("value: right", "value: t"),
        ('      - {type: regex, pattern: "${row.part}"}\n', ""),
        ("{id: dropped, inputs: {q: dropped}}", "{id: added, inputs: {q: added}}"),
    ]:
        project.edit("evals/s.yaml", old, new)
    project.edit("evals/rows.csv", "gh", "g")
    for old, new in ("2 < 3", "True"), ('"abc"', '"ab"'), ("0.02", "0.5"):
        project.edit("evals/checks.py", old, new)

    warned = project.run("run", "--json", "--weakened", "warn", expect=0)

    def changed(old, new):
        return f'an assert was changed from contains (value: "{old}") to contains (value: "{new}")'

    suite, script, everyone = "evals/s.yaml", "evals/checks.py", "kept, edited, r1, r2"
    assert weakened(warned) == {
        (suite, None, "dropped: removed"),
        (suite, 3, f"{everyone}: min_similarity was loosened from 0.9 to 0.5"),
        (suite, 4, f"{everyone}: ignore now also leaves out y"),
        (suite, 7, "r1: newly listed under known_failing"),
        (suite, 8, "added: newly listed under known_failing"),
        (suite, 14, "edited: confirm rose from 0 to 3"),
        (suite, 15, "edited: max_latency_delta_ms was loosened from 1000000 to 2000000"),
        (suite, 18, f"edited: {changed('right', 't')}"),
        (suite, 21, 'r1, r2: an assert was removed: regex (pattern: "ri") (in case r1)'),
        ("evals/rows.csv", 3, f"r2: {changed('gh', 'g')}"),
        (script, 3, "block: the tolerance of metric score rose from 0.02 to 0.5"),
        (script, 3, "block: subcases no longer run: c"),
        (script, 9, "block: an assert was changed from assert 2 < 3 to assert True"),
    }
    blocked = project.run("run", "--weakened", "fail", expect=1)
    assert blocked.stdout.startswith("Failed: the gate was weakened")
    project.run("bless", expect=0)
    assert weakened(project.run("run", "--weakened", "fail", "--json", expect=0)) == set()


def test_a_deleted_suite_or_script_counts_but_only_within_the_paths(project, blessed):
    suite = "name: NAME\nagent: URL\ncases: [{id: NAME-case, inputs: {q: NAME}}]\n"
    suites = {f"{name}.yaml": suite.replace("NAME", name) for name in "ab"}
    blessed({**suites, "checks.py": SCRIPT})
    for name in "b.yaml", "checks.py":
        (project.path / "evals" / name).unlink()

    outcome = project.run("run", "--weakened", "fail", "--json", expect=1)

    assert {message for _, _, message in weakened(outcome)} == {
        "b-case: removed, with the whole of b (evals/b.yaml)",
        "block: removed, with the whole of evals/checks.py (evals/checks.py)",
    }
    assert [each["case_id"] for each in outcome.json["removed"]] == ["b-case", "block"]
    project.run("run", "evals/a.yaml", "--weakened", "fail", expect=0)


def test_a_new_name_or_new_inputs_do_not_shed_a_baseline(project, model, blessed):
    head = "agent: URL\nthresholds: {min_similarity: 0.9}\ncases:\n"
    cases = "- {id: old, inputs: {q: a}}\n- {id: asked, inputs: {q: b}}\n"
    blessed({"s.yaml": f"name: s\n{head}{cases}", "checks.py": SCRIPT})
    project.edit("evals/s.yaml", "id: old", "id: new")
    project.edit("evals/s.yaml", "q: b", "q: c")
    project.edit("evals/s.yaml", "name: s", "name: other")
    project.edit("evals/checks.py", '"block"', '"renamed"')
    project.edit("evals/checks.py", "0.8", "0.1")
    model.answer = lambda body: "nonsense"

    outcome = project.run("run", "--json", "--out", "out", expect=1)

    assert verdicts(outcome) == {"new": "fail", "asked": "fail", "renamed": "fail"}
    assert (outcome.json["removed"], weakened(outcome)) == ([], set())
    notices = [(each["line"], each["message"]) for each in findings(outcome, "notice")]
    assert notices == [(6, "inputs changed: asked")]
    summary = (project.path / "out/summary.md").read_text()
    for label in "renamed from s:old", "renamed from block":
        assert label in summary


def test_a_removed_node_assertion_is_one_finding_and_an_early_failure_is_none(project, blessed):
    check = "    assertions: [{contains: right}]\n"
    workflow = "name: w\nnodes:\n  n:\n    agent: URL\n    inputs: {q: x}\n    outputs: [o]\n"
    case = "- {id: ID, asserts: [{type: contains, value: r}]}\n"
    suite = "name: s\nworkflow: w.yaml\ncases:\n" + "".join(case.replace("ID", n) for n in "ab")
    blessed({"w.yaml": workflow + check, "s.yaml": suite, "checks.py": SCRIPT})
    project.edit("evals/w.yaml", check, "")
    project.edit("evals/checks.py", "    assert 1 < 2\n", "    assert 1 < 2\n    assert False\n")

    assert weakened(project.run("run", "--json", expect=1)) == {
        (
            "evals/s.yaml",
            2,
            'a, b: an assert was removed: node_assertion (node: "n", contains: "right")',
        )
    }


def test_a_case_that_never_had_a_baseline_is_missed_by_the_record(project, model):
    model.answer = scripted()
    record_base(project, {"easy": True, "hard": False}, confirm=0)
    write_suite(project, model.url, {"easy": {}})

    outcome = project.run("run", "--weakened", "fail", "--json", expect=1)

    assert weakened(outcome) == {("evals/s.yaml", None, "hard: removed")}
