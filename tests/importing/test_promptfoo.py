"""`driftgate import` on promptfoo configs. The opt-in test holds it to promptfoo itself."""

import copy
import functools
import json
import operator
import os
import subprocess

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftgate.core.diagnostics import NoVerdict
from driftgate.core.redaction import Redactor
from driftgate.importing import promptfoo as importer
from driftgate.importing.drafts import Masker
from tests.spec.test_document import JSON_VALUES
from tests.suites.test_planning import AWKWARD, places
from tests.support import promptfoo

# The model repeats what follows "Say: ", so each row is an output, an assert and its verdict.
VERDICTS = [
    ("Bonjour Paris", "{type: contains, value: Paris}", True),
    ("Bonjour paris", "{type: contains, value: Paris}", False),
    ("Bonjour paris", "{type: icontains, value: PARIS}", True),
    ("It is 42", "{type: contains, value: 42}", True),
    ("No", "{type: equals, value: No}", True),
    ("at 12:30", "{type: contains, value: 12:30}", True),
    ("Hi Bo", "{type: equals, value: 'Hi {{name}}'}", True),
    ("b", "{type: contains-any, value: [a, b]}", True),
    ("b", "{type: contains-all, value: [a, b]}", False),
    ("B, c", """{type: icontains-any, value: 'a, "b, c"'}""", True),
    ("b", "{type: not-contains-any, value: [a, b]}", False),
    ("b", "{type: not-contains-all, value: [a, b]}", True),
    ("B a", "{type: not-icontains-all, value: [a, b]}", False),
    ("Sorry", "{type: not-icontains, value: sorry}", False),
    ("one\ntwo 7", r"{type: regex, value: '\d$'}", True),
    ("one\ntwo 7", r"{type: not-regex, value: '\d'}", False),
    ("one\ntwo", "{type: not-regex, value: '^two|e.t'}", True),
    ("abc¶", "{type: regex, value: 'c$'}", False),
    ("é $", r"{type: not-regex, value: '\w|[\d]|\b\$'}", True),
    ("10 1_000", "{type: contains-all, value: [010, 1_000]}", True),
    ("a b", "{type: contains-all, value: 'a,b,'}", True),
    ('```json\n{"a": 1}\n```', "{type: equals, value: {a: 1}}", False),
    ("x", "{type: assert-set, weight: 0, assert: [{type: contains, value: y}]}", False),
    ("a.b c", "{type: starts-with, value: a.b}", True),
    ("axb c", "{type: starts-with, value: a.b}", False),
    ("yes sir", "{type: not-starts-with, value: sir}", True),
    ("yes sir", "{type: not-equals, value: 'yes'}", True),
    ("yes", "{type: not-equals, value: 'yes'}", False),
    ('{"a": 1}', "{type: is-json}", True),
    ('```json\n{"a": 1}\n```', "{type: is-json}", False),
    ('{"a": 1}', "{type: is-json, value: 'file://schema.json'}", False),
    ('{"a": [1, 2]}', "{type: equals, value: {a: [1, 2]}}", True),
    ("one two three", "{type: word-count, value: {max: 2}}", False),
    ("one two three", "{type: word-count, value: 3}", True),
    ("x", "{type: assert-set, assert: [{type: contains, value: y}]}", False),
    ("x", "{type: contains, value: y, weight: 0}", True),
    ("x", "{$ref: '#/assertionTemplates/why'}", False),
    ("polite", "{type: llm-rubric, value: Is kind}", True),
    ("rude", "{type: llm-rubric, value: Is kind}", False),
    ("forbidden", "{type: contains, value: forbidden}", False),
]
CSV = """\
reply,__expected,__expected2,__description
Paris,Paris,,plain
"Paris, France","contains-all:Paris,France",not-contains: Rome,two asserts
 Note: x,icontains:NOTE,Note: y,
"""
CSV_VERDICTS = [True, True, False]
CONFIG = """\
description: Replies
prompts:
  - file://prompt.txt
  - file://chat.json
  - '{% for one in extras %}{{ one.word | upper }} {{ one }}{% endfor %} {{ on }} Say: {{reply}}'
providers:
  - {id: 'openai:chat:gpt-4o-mini', config: {max_tokens: 99}}
assertionTemplates: {why: {type: contains, value: why}}
defaultTest:
  vars: {name: Bo, extras: [{word: hi}], 'on': true, greeting: 'Dear {{name}}'}
  options: {provider: 'openai:chat:gpt-4o'}
  assert: [{type: not-contains, value: forbidden}]
tests:
"""
EXPECTED = [verdict for *_, verdict in VERDICTS] + CSV_VERDICTS + [True, False]


def answer(body):
    if promptfoo.is_a_judge(body):
        verdict = "rude" not in json.dumps(body["messages"][-1])
        return json.dumps({"reason": "As asked.", "pass": verdict, "score": int(verdict)})
    return promptfoo.messages_of(body)[-1][1].partition("Say: ")[2].replace("¶", "\n")


@pytest.fixture
def config(project, model):
    model.answer = answer
    project.write("prompt.txt", "{{greeting}} ${env.HOME}\nSay: {{ reply }}\n")
    chat = [
        {"role": "system", "content": "To {{name}}"},
        {"role": "user", "content": "Say: {{reply}}"},
    ]
    project.write("chat.json", json.dumps(chat))
    project.write("schema.json", '{"type": "object", "required": ["b"]}')
    project.write("tests.csv", CSV)
    tests = [
        f"{{vars: {{reply: {json.dumps(said)}}}, assert: [{one}]}}" for said, one, _ in VERDICTS
    ]
    tests += ["file://tests.csv", "{vars: {reply: [a, b]}, assert: [{type: equals, value: a}]}"]
    return project.write("promptfooconfig.yaml", CONFIG + "".join(f"  - {one}\n" for one in tests))


def test_the_suites_give_promptfoo_s_verdicts_and_still_read_its_prompt_files(
    project, config, model
):
    outcome = project.run("import", config.name, "--to", "evals/shop.yaml", expect=0)
    assert "are critical" in outcome.stdout
    suites = promptfoo.imported_suites(outcome)
    assert suites == [f"evals/shop-prompt{number}.yaml" for number in (1, 2, 3)]
    project.edit("prompt.txt", "Say", "Please\nSay")
    assert promptfoo.driftgate_verdicts(project, suites) == 3 * EXPECTED
    assert {messages for _, messages, *_ in promptfoo.requests_seen(model)} > {
        (("user", "Dear Bo ${env.HOME}\nPlease\nSay: Paris"),),
        (("system", "To Bo"), ("user", "Say: Paris")),
        (("user", "HI [object Object] true Say: Paris"),),
    }


@pytest.mark.optin
def test_promptfoo_itself_sends_the_same_and_gives_the_same_verdicts(
    project, config, model, tmp_path
):
    program = os.environ.get("PROMPTFOO") or tmp_path / "node_modules/.bin/promptfoo"
    if "PROMPTFOO" not in os.environ:  # it needs Node 22
        install = [
            "npm",
            "install",
            "--ignore-scripts",
            "--no-audit",
            "--no-fund",
            "--omit=optional",
        ]
        packages = ["promptfoo@0.126.0", "@libsql/linux-x64-gnu@0.5"]
        subprocess.run([*install, "--prefix", tmp_path, *packages], check=True)
    project.edit(
        config.name, "providers:\n", "providers:\n  - anthropic:messages:claude-haiku-4-5\n"
    )
    theirs = promptfoo.promptfoo_verdicts(program, config, tmp_path, model)
    their_requests = promptfoo.requests_seen(model)
    suites = promptfoo.imported_suites(project.run("import", config.name, expect=0))
    assert promptfoo.driftgate_verdicts(project, suites) == theirs == 6 * EXPECTED
    assert promptfoo.requests_seen(model) == their_requests


HEAD = "prompts: ['Say: {{q}}']\nproviders: ['openai:gpt-4o-mini']\n"


@pytest.fixture
def imported(here):
    mask = Masker(Redactor({"KEY": "hunter2-from-the-env"}))

    def imported(text, agent=None):
        return importer.import_promptfoo(here.write("p.yaml", text), agent, here.path, mask)

    return imported


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("assert: [{type: javascript, value: 'true'}]", "the assert javascript is not carried"),
        ("assert: [{type: not-is-json}]", "the assert not-is-json"),
        ("assert: [{type: contains, value: a, transform: b}]", "depends on `transform`"),
        ("assert: [{type: contains, value: a}], options: {transform: b}", "depends on `transform`"),
        ("assert: [{type: contains, value: '{{ env.KEY }}'}]", "uses `env`"),
        ("assert: [{type: not-contains, value: '{{ unset }}'}]", "its value is empty"),
        ("assert: [{type: equals, value: 'file://check.py'}]", "check.py is code"),
        ("assert: [{type: regex, value: '('}]", "invalid regex"),
        ("assert: [{type: assert-set, threshold: 0.5, assert: []}]", "the assert assert-set"),
        ("assert: [{type: llm-rubric, value: a, provider: 'file://g.js'}]", "no chat model"),
        ("assert: [{type: latency, threshold: 5}]", "the assert latency"),
        ("vars: {q: 'file://q.js'}", "the variable q is not carried"),
        ("vars: {q: hunter2-from-the-env}", "a secret in this test"),
        ("providerOutput: x", "`providerOutput` is not carried"),
    ],
)
def test_what_cannot_be_carried_is_named_at_its_line_and_left_red(imported, test, message):
    result = imported(f"{HEAD}tests:\n- vars: {{q: a}}\n- {{{test}}}\n")
    (note,) = result.notes
    assert str(note.location) == "p.yaml:5" and message in note.message
    fine, red = result.drafts[0].keys["cases"]
    assert "asserts" not in fine and [one["type"] for one in red["asserts"]] == ["todo"]


def test_a_case_with_javascript_is_red_and_cannot_be_blessed(project, model):
    project.write(
        "p.yaml", HEAD + "tests: [{vars: {q: a}, assert: [{type: javascript, value: x}]}]"
    )
    assert "p.yaml:3: the assert javascript" in project.run("import", "p.yaml", expect=0).stdout
    assert "javascript at p.yaml:3" in project.run("run", expect=1).stdout
    project.run("bless", expect=2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: s\n", "p.yaml: the file is no promptfoo config"),
        (HEAD + "redteam: {}", "p.yaml:3: a red team has no tests yet"),
        (HEAD + "tests: huggingface://a/b", "p.yaml:3: these tests cannot be read"),
        (HEAD + "tests: file://gone.csv", "there is no file gone.csv"),
        (HEAD + "tests: [7]", "p.yaml:3: a mapping is needed"),
        (HEAD.replace("openai:", "openai:image:"), "p.yaml:2: the provider openai:image:"),
        (HEAD.replace("Say: {{q}}", "file://p.py:f"), "p.yaml:1: this prompt is left out"),
    ],
)
def test_a_config_of_which_nothing_would_run_is_refused_at_its_line(imported, text, message):
    with pytest.raises(NoVerdict, match=message):
        imported(text)


@pytest.mark.parametrize("text", ["Tests,\n\nq,__expected\na,b\n \n", "q;__expected;\r\na;b;\r\n"])
def test_a_csv_as_a_spreadsheet_saves_it_keeps_its_asserts(here, imported, text):
    here.write("t.csv", text)
    (case,) = imported(HEAD + "tests: file://t.csv").drafts[0].keys["cases"]
    assert (case["inputs"], case["asserts"]) == ({"q": "a"}, [{"type": "equals", "value": "b"}])
    here.write("t.csv", "q,__expected\n")
    with pytest.raises(NoVerdict, match="the file holds no test"):
        imported(HEAD + "tests: file://t.csv")


def test_a_prompt_that_is_no_longer_read_from_its_file_is_named(here, imported):
    here.write("two.txt", "Say {{q}}\n---\nShout {{q}}\n")
    result = imported(HEAD.replace("Say: {{q}}", "two.txt") + "tests: [{vars: {q: a}}]")
    assert ["copied from its file" in note.message for note in result.notes] == [True]


def test_a_prompt_whose_secret_is_masked_leaves_its_cases_red(imported):
    result = imported(HEAD.replace("Say:", "Never say hunter2-from-the-env.") + "tests: [{}]")
    assert "a secret in this prompt" in result.drafts[0].keys["cases"][0]["asserts"][0]["note"]


def test_a_provider_s_settings_are_carried_but_never_its_key(imported):
    settings = "{seed: 1, apiBaseUrl: '{{env.URL}}', apiKey: hunter2, passthrough: {a: 1}, odd: 1}"
    limit = "defaultTest: {assert: [{type: latency, threshold: 900}]}"
    result = imported(
        f"prompts: [Hi]\nproviders: [{{'openai:qwen3': {{config: {settings}}}}}]\n{limit}"
    )
    config = {"temperature": 0, "max_tokens": 1024, "api": "chat", "api_base": "${env.URL}"}
    assert result.drafts[0].keys["agent"] == {
        "agent": "llm://openai/qwen3",
        "config": {**config, "extra_body": {"seed": 1, "a": 1}},
        "prompt": "Hi",
        "assertions": [{"latency_max_ms": 900}],
    }
    assert [note.message for note in result.notes] == [
        "the key is not copied",
        "the provider's `odd` is not carried",
    ]


def test_a_large_import_is_a_dataset_and_an_agent_of_one_s_own_gets_the_variables(project):
    rows = "".join(f"${{env.X}} {n},contains:${{env.X}} {n or 'other'}\n" for n in range(201))
    project.write("tests.csv", f"userName,__expected\n{rows}")
    project.write("p.yaml", HEAD + "tests: file://tests.csv")
    project.write("app.py", "def answer(userName):\n    return userName\n")
    project.run("import", "p.yaml", "--agent", "python://app:answer", expect=0)
    assert len(yaml.safe_load((project.path / "evals/p.yaml").read_text())["cases"]) == 1
    cases = project.run("run", "--json", expect=1).json["cases"]
    assert [case["verdict"] for case in cases] == ["fail"] + 200 * ["no_baseline"]


WHOLE = {
    "prompts": [{"raw": "Say: {{q}}", "label": "a", "config": {"top_p": 1}}],
    "providers": [{"id": "openai:m", "prompts": ["a"], "config": {"tools": [{"name": "t"}]}}],
    "defaultTest": {"options": {"provider": {"id": "openai:j"}, "prefix": "p"}},
    "scenarios": [{"config": [{"vars": {"r": "s"}}], "tests": [{"description": "d"}]}],
    "tests": [
        {
            "vars": {"q": ["a", "b"]},
            "assert": [
                {"type": "not-contains-all", "value": ["a"]},
                {"type": "word-count", "value": {"min": 1}},
                {"type": "is-json", "value": "type: object"},
                {"type": "assert-set", "assert": [{"type": "factuality", "value": "v"}]},
            ],
        }
    ],
}


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.sampled_from(list(places(WHOLE))[1:]), value=JSON_VALUES | AWKWARD)
def test_any_value_anywhere_gives_suites_or_a_diagnostic(imported, steps, value):
    data = copy.deepcopy(WHOLE)
    functools.reduce(operator.getitem, steps[:-1], data)[steps[-1]] = value
    try:
        assert all(draft.case_count for draft in imported(json.dumps(data)).drafts)
    except NoVerdict as error:
        assert error.diagnostics[0].location
