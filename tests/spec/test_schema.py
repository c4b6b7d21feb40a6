import pytest
import yaml
from jsonschema import Draft202012Validator

from driftgate.spec.suite import suite_schema
from tests.suites.test_planning import FULL
from tests.support.process import ROOT

WITH_A_NODE = FULL.replace(
    "agent: local://echo", "agent: {agent: 'llm://small', config: {price: {input: 1, output: 2}}}"
)


@pytest.fixture(scope="module")
def validator():
    schema = suite_schema()
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.mark.parametrize("name", ["eval", "support", "http", "conversation", "retrieval"])
def test_the_examples_fit_the_schema(validator, name):
    validator.validate(yaml.safe_load((ROOT / "examples" / name / "suite.yaml").read_bytes()))


def test_every_key_is_in_the_schema(validator):
    checks = [
        {"type": "contains", "value": ["a"], "path": "$.a", "ignore_case": True},
        {"type": "json_path", "path": "$.a", "equals": 1, "tolerance": 0.1, "max": "${row.max}"},
        {"type": "python", "function": "checks:f", "min": 0},
        {"type": "llm_judge", "model": "m", "prompt": "p", "reference": "r", "with_inputs": True},
    ]
    dataset = {"from": "r.json", "id_column": ["a"], "typed": True, "turns": "${row.turns}"}
    case = {"id": "a", "inputs": {"n": [1]}, "turns": ["hi", {"user": "x", "asserts": checks}]}
    labels = {"tags": ["t"], "critical": True, "unchanged": ["tool_args"]}
    suite = {
        "name": "s",
        "agent": "exec://a",
        "samples": 5,
        "min_pass_rate": 0.5,
        "volatile": ["x"],
    }
    validator.validate({**suite, "cases": [dataset | labels, case | labels]})
    assert not validator.is_valid({**suite, "samples": 101, "cases": [case]})


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("thresholds:", "tresholds:"),
        ("min_similarity: 0.8", "min_similarity: 80"),
        ("confirm: 4", "confirm: -4"),
        ("type: contains", "type: contain"),
        ("times:", "time:"),
        ("from:", "form:"),
        ("config:", "confg:"),
        ("output: 2", "out: 2"),
        ("name: s", "name: s\nworkflow: w.yaml"),
    ],
)
def test_a_slip_does_not_fit_the_schema(validator, right, wrong):
    validator.validate(yaml.safe_load(WITH_A_NODE))
    assert not validator.is_valid(yaml.safe_load(WITH_A_NODE.replace(right, wrong, 1)))


def test_every_key_says_what_it_is_for():
    schema = suite_schema()
    parts = [schema, schema["properties"]["agent"]["anyOf"][1], *schema["$defs"].values()]
    keys = (item for part in parts for item in part.get("properties", {}).items())
    assert [name for name, key in keys if not key.get("description")] == []
