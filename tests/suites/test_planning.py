import copy
import functools
import json
import operator

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftgate.core.diagnostics import NoVerdict
from driftgate.core.redaction import Redactor
from driftgate.results.codec import encode
from driftgate.results.snapshot import Definition, Ignore, Thresholds
from driftgate.spec import suite_reader
from driftgate.suites.plan import plan_file
from tests.spec.test_document import JSON_VALUES

HEAD = "name: s\nagent: local://echo\n"
ONE_CASE = "cases: [{id: a}]\n"
FULL = """\
name: s
agent: local://echo
thresholds: {min_similarity: 0.8, max_cost_delta: 0.5}
text_similarity: embedding
embedding_model: small
ignore: {paths: [$.at], patterns: ['req_\\w+']}
confirm: 4
known_failing: [plain]
cases:
  - id: plain
    inputs: {q: hello}
    asserts:
      - {type: json_path, path: $.a, equals: null}
      - {type: json_schema, schema: {type: object}, node: agent}
      - {type: tool_called, name: find, args: {id: 1}, times: 1}
  - id: own
    thresholds: {min_similarity: 0, max_cost_delta: null, max_latency_delta_ms: 9}
    text_similarity: indel
    ignore: {patterns: []}
    confirm: 0
    baseline_run_id: run_1
  - from: rows.csv
    asserts: [{type: contains, value: "${row.text}"}]
"""
WORKFLOW = """\
name: w
nodes:
  first:
    agent: local://echo
    inputs: {topic: "${user.topic}"}
    outputs: [out]
    assertions:
      - lacks: ${env.FORBIDDEN}
"""


def with_assert(written):
    return f"{HEAD}cases:\n  - id: a\n    asserts:\n      - {written}\n"


def test_a_case_inherits_each_setting_that_it_does_not_replace(here, plan):
    here.write("rows.csv", "id,text\nr1,x\n")
    suite = plan(FULL)
    plain, own, _ = suite.cases
    assert plain.definition == Definition(
        path="suite.yaml",
        inputs={"q": "hello"},
        asserts=(
            {"type": "json_path", "path": "$.a", "equals": None},
            {"type": "json_schema", "schema": {"type": "object"}, "node": "agent"},
            {"type": "tool_called", "name": "find", "args": {"id": 1}, "times": 1},
        ),
        thresholds=Thresholds(0.8, 0.5),
        text_similarity="embedding",
        embedding_model="small",
        ignore=Ignore(("$.at",), (r"req_\w+",)),
        confirm=4,
        known_failing=True,
    )
    assert own.definition == Definition(
        path="suite.yaml",
        thresholds=Thresholds(0, 0.5, 9),
        text_similarity="indel",
        ignore=Ignore(("$.at",), ()),
    )
    assert [(str(case.key), str(case.location)) for case in suite.cases] == [
        ("s:plain", "suite.yaml:10"),
        ("s:own", "suite.yaml:16"),
        ("s:r1", "rows.csv:2"),
    ]
    assert str(suite.warnings[0]).startswith("suite.yaml:21: baseline_run_id is ignored")


def test_a_setting_is_located_on_the_case_else_on_the_suite(here, plan):
    here.write("rows.csv", "id,text\nr1,x\n")
    plain, own, row = plan(FULL).cases
    names = ["min_similarity", "max_cost_delta", "max_latency_delta_ms", "text_similarity"]
    names += ["ignore", "confirm", "known_failing", "asserts"]

    def lines(case):
        return [getattr(case.locate(name), "line", None) for name in names]

    assert lines(plain) == [3, 3, None, 4, 6, 7, 8, 12]
    assert lines(own) == [17, 3, 17, 18, 19, 20, None, None]
    assert str(row.locate("asserts")) == "suite.yaml:23"


def test_a_definition_has_the_workflows_assertions_and_no_environment_values(here, plan):
    here.write("flows/w.yaml", WORKFLOW)
    text = "name: s\nworkflow: flows/w.yaml\ncases: [{id: a, inputs: {topic: '${env.FORBIDDEN}'}}]"
    definition = plan(text, {"FORBIDDEN": "hunter2"}).cases[0].definition
    assert definition.asserts == (
        {"type": "node_assertion", "node": "first", "lacks": "${env.FORBIDDEN}"},
    )
    assert b"hunter2" not in encode(definition)


def test_a_case_without_an_input_that_the_workflow_reads_is_refused(here, refusal):
    here.write("w.yaml", WORKFLOW.replace("${env.FORBIDDEN}", "x"))
    message = refusal("name: s\nworkflow: w.yaml\ncases:\n- {id: a, inputs: {topic: x}}\n- id: b\n")
    assert message.startswith('suite.yaml:5: case "b": ')
    assert "${user.topic}" in message
    assert "w.yaml:5" in message


REFUSALS = [
    ("", "1: the file must be a mapping, not empty"),
    (HEAD, '1: missing key "cases"'),
    (HEAD + "cases: []", '3: "cases" must not be empty'),
    (HEAD + "cases:", '3: "cases" must be a list, not empty'),
    ("name: s\n" + ONE_CASE, "1: the suite names nothing to run"),
    (HEAD + "workflow: w.yaml\n" + ONE_CASE, "3: the suite has both `agent` and `workflow`"),
    ("name: s\nworkflow: w.yaml\n" + ONE_CASE, '2: there is no file "w.yaml"'),
    (HEAD + ONE_CASE + "tresholds: {}", '4: unknown key "tresholds"\n  fix: did you mean "thresh'),
    (HEAD + ONE_CASE + "thresholds:\n  min_similarity: 85", '5: "min_similarity" must be at most'),
    (HEAD + ONE_CASE + "thresholds: {min_similarity: no}", '4: "min_similarity": must be a number'),
    (HEAD + ONE_CASE + "thresholds: {max_cost_delta: nan}", '4: "max_cost_delta" must be a finite'),
    (HEAD + ONE_CASE + "confirm: -1", '4: "confirm" must be at least 0, not -1'),
    (HEAD + ONE_CASE + "ignore: {patterns: ['(']}", '4: item 1 of "patterns": invalid regex'),
    (HEAD + ONE_CASE + "ignore: {paths: ['$[']}", '4: item 1 of "paths": invalid JSON path'),
    (HEAD + ONE_CASE + "known_failing:\n- a\n- b", '6: known_failing names "b", but no case'),
    (HEAD + ONE_CASE + "text_similarity: embedding", "4: `text_similarity: embedding` needs a"),
    (HEAD + "cases:\n- {id: a, text_similarity: embedding}", "4: `text_similarity: embedding`"),
    (HEAD + "cases:\n- id: a\n- id: a", '5: duplicate case id "a" (first at suite.yaml:4)'),
    (HEAD + "cases:\n- id: ' '", '4: "id": must not be blank'),
    (HEAD + "cases:\n- id: a\n  assert: []", '5: unknown key "assert"\n  fix: did you mean "asser'),
    (HEAD + "cases:\n- id: 3", '4: "id" must be text, not 3\n  fix: put it in'),
    (HEAD + "cases:\n- form: a.csv", '4: unknown key "form"\n  fix: did you mean "from"?'),
    (with_assert("{type: contain}"), '6: unknown type "contain"\n  fix: did you mean "contains"?'),
    (with_assert("{contains: x}"), '6: item 1 of "asserts" has no "type"'),
    (with_assert("{type: regex, value: x}"), '6: missing key "pattern"'),
    (with_assert("{type: contains, value: ''}"), '6: "value" must not be empty'),
    (with_assert("{type: json_schema, schema: {}}"), '6: "schema" must not be empty'),
    (with_assert("{type: json_path, path: a, exists: no, equals: 1}"), "6: item 1 of"),
    (with_assert("{type: contains, value: x, node: agnet}"), '6: unknown node "agnet"'),
    (with_assert("{type: not_contains, value: '${row.x}'}"), "6: ${row.x} stands in a case that"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS)
def test_a_bad_suite_is_refused_at_its_line(refusal, text, message):
    assert refusal(text).startswith(f"suite.yaml:{message}")


def test_one_slip_gives_one_message_and_many_are_counted(refusal):
    assert refusal(with_assert("{type: contains, vaule: x}")) == (
        'suite.yaml:6: unknown key "vaule"\n  fix: did you mean "value"?'
    )
    many = HEAD + "cases:\n" + "".join(f"- id: {number}\n" for number in range(50))
    assert refusal(many).endswith("suite.yaml:24: and 30 more from here on")


def test_the_limit_on_cases_counts_written_ones_and_rows(here, refusal, monkeypatch):
    monkeypatch.setattr(suite_reader, "MAX_CASES", 2)
    here.write("rows.csv", "id\nx\ny\n")
    assert "limit of 2 cases" in refusal(HEAD + "cases: [{id: a}, {id: b}, {id: c}]")
    assert "rows.csv:3: over the limit" in refusal(HEAD + "cases: [{id: a}, {from: rows.csv}]")


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "case: [{id: a}]",
        HEAD + "Cases: [{id: a}]",
        HEAD + "tests: [{id: a}]",
        "Name: s\nWorkflow: w.yaml\nCASES: [{id: a}]",
        "name: s\nworkflow: w.yaml\nthresholds:\n  cases: [{id: a}]",
    ],
)
def test_a_near_miss_in_a_folder_is_an_error(here, text):
    with pytest.raises(NoVerdict, match='"cases"'):
        plan_file(here.write("a.yaml", text), {}, Redactor({}), named=False)


@pytest.mark.parametrize("text", ["", "- a", "name: bot\nagent: {retries: 3}", "name: x\nbases: 1"])
def test_other_yaml_is_skipped_in_a_folder_and_refused_when_named(here, text):
    file = here.write("a.yaml", text)
    assert plan_file(file, {}, Redactor({}), named=False) is None
    with pytest.raises(NoVerdict):
        plan_file(file, {}, Redactor({}), named=True)


@pytest.mark.parametrize("named", [True, False])
def test_a_workflow_is_no_suite(here, named):
    assert plan_file(here.write("w.yaml", WORKFLOW), {}, Redactor({}), named=named) is None


def places(value, steps=()):
    yield steps
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(child, (*steps, step))


FULL_DATA = [yaml.safe_load(FULL)]
AWKWARD = st.sampled_from(["\0", "a" * 5000, "${row.}", "${env.X}", ".", "x://", 10**30])


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.sampled_from(list(places(FULL_DATA))[1:]), value=JSON_VALUES | AWKWARD)
def test_any_value_anywhere_gives_a_suite_or_a_diagnostic(here, plan, steps, value):
    here.write("rows.csv", "id,text\nr1,x\n")
    data = copy.deepcopy(FULL_DATA)
    functools.reduce(operator.getitem, steps[:-1], data)[steps[-1]] = value
    try:
        suite = plan(yaml.safe_dump(data[0]))
    except NoVerdict as refusal:
        assert all(problem.location.line for problem in refusal.diagnostics)
    else:
        assert json.loads(encode(suite.cases[0].definition))["path"] == "suite.yaml"
