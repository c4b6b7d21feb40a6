"""Any value anywhere in a workflow, a fixture or a bundle is read or refused, never a crash."""

import copy
import json
import zipfile

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from driftgate.clients.archive import zip_files
from driftgate.core.diagnostics import NoVerdict
from driftgate.core.redaction import Redactor
from driftgate.gate.bundle.contents import bundle_files, unzip_bundle
from driftgate.llm.replay.recording import read_recording
from driftgate.spec.workflow import load_workflow
from tests.support.process import ROOT
from tests.support.strategies import json_values

SAMPLES = ROOT / "tests/formats/1"
WORKFLOW = yaml.safe_load("""
name: flow
concurrency: {default: 2}
budget: {max_cost: 1, policy: warn}
defaults: {deadline_ms: 1000}
nodes:
  draft:
    agent: llm://gpt-4o-mini
    system_prompt: Answer ${user.q}
    inputs: {q: "${user.q}"}
    outputs: [text]
    tools: ["builtin://calculator"]
    config: {temperature: 0, price: {input: 1, output: 2}}
    retry_policy: {max_retries: 2}
    output_schema: {type: object, properties: {a: {type: string}}}
    assertions: [{contains: a}]
  review:
    agent: local://echo
    depends_on: [draft]
    when: ${draft.text} != no
    inputs: {text: "${draft.text}"}
    outputs: [verdict]
    back_edge: {target: draft, when: "${review.verdict} == again", max_iterations: 2}
""")
NEARLY_RIGHT = ["draft", "review", "${", "${draft.x}", "${env.X}", "llm://", "http://[", "(", "\0"]
values = json_values(st.sampled_from(NEARLY_RIGHT) | st.text(max_size=4))


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[step], (*path, step))


def spoiled(original):
    def put(path, value):
        holder = parent = [copy.deepcopy(original)]
        *steps, last = 0, *path
        for step in steps:
            parent = parent[step]
        parent[last] = value
        return holder[0]

    return st.builds(put, st.sampled_from(list(places(original))), values)


@pytest.fixture(scope="module")
def workflow_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("flow") / "flow.yaml"
    path.write_text(yaml.safe_dump(WORKFLOW))
    assert load_workflow(path, {}, Redactor({})).name == "flow"
    return path


@settings(max_examples=150)
@given(spoiled(WORKFLOW))
def test_a_workflow(workflow_file, workflow):
    workflow_file.write_text(yaml.dump(workflow, Dumper=yaml.CSafeDumper), encoding="utf-8")
    try:
        assert set(load_workflow(workflow_file, {}, Redactor({})).node_ids) == set(
            workflow["nodes"]
        )
    except NoVerdict as error:
        assert all(problem.location.line for problem in error.diagnostics)


@settings(max_examples=150)
@given(spoiled(json.loads((SAMPLES / "fixture.json").read_bytes())))
def test_a_fixture(turns):
    try:
        loaded = read_recording(json.dumps(turns).encode(), "f.json").turns
    except NoVerdict as error:
        assert str(error).startswith("f.json: ")
    else:
        assert len(loaded) == len(turns or [])


with zipfile.ZipFile(SAMPLES / "bundle.zip") as archive:
    NAMES = ("run.json", "baselines.json", "settings.json")
    BUNDLE = {name: json.loads(archive.read(name)) for name in NAMES}


@given(spoiled(BUNDLE).filter(lambda parts: isinstance(parts, dict)))
def test_a_bundle_that_opens_can_be_reported_on(parts):
    data = zip_files({name: json.dumps(part).encode() for name, part in parts.items()})
    try:
        bundle = unzip_bundle(data, "bundle.zip")
    except NoVerdict as error:
        assert "bundle.zip" in str(error)
    else:
        assert json.loads(bundle_files(bundle)["results.json"])["verdict"] == bundle.run.verdict
