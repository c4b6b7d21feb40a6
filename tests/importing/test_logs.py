"""`driftgate import` on chat logs and traces."""

import copy
import functools
import json
import operator
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from driftgate.core.diagnostics import NoVerdict
from driftgate.core.redaction import Redactor
from driftgate.importing import json_stream
from driftgate.importing.drafts import Masker
from driftgate.importing.logs import import_log
from tests.spec.test_document import JSON_VALUES
from tests.suites.test_planning import AWKWARD, places
from tests.support.model_server import Reply
from tests.support.process import sealed_environment

TURNS = ["Hello", "Cancel order 7"]
HELLO, CANCEL = ({"role": "user", "content": text} for text in TURNS)
HI = {"role": "assistant", "content": "Hi"}
CALLS = [{"id": "1", "function": {"name": name}} for name in ("get_order", "cancel_order")]
OPENAI = [
    *({"role": "system", "content": "Be brief."}, HELLO, HI, CANCEL),
    {"role": "assistant", "content": None, "tool_calls": CALLS},
    {"role": "tool", "tool_call_id": "1", "content": "done"},
]
ANTHROPIC = [
    *({"role": "user", "content": [{"type": "text", "text": "Hello"}]}, HI, CANCEL),
    {"role": "assistant", "content": [{"type": "tool_use", "name": "cancel_order", "input": {}}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "done"}]},
]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def span(attributes, started=1):
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    return {"traceId": "a1", "startTimeUnixNano": str(started), "attributes": listed}


def otlp(*spans):
    return {"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {}, "spans": spans}]}]}


def genai(*messages):
    parts = [
        {"role": m["role"], "parts": [{"type": "text", "content": m["content"]}]} for m in messages
    ]
    return {"gen_ai.input.messages": json.dumps(parts)}


def flat(prefix, *messages):
    return {prefix.format(n) + key: one[key] for n, one in enumerate(messages) for key in one}


TOOL = span({"gen_ai.tool.name": "cancel_order"})
HELPER = span(genai({"role": "user", "content": "Summarise this."}), started=2)
INFERRED = flat("llm.input_messages.{}.message.", HELLO, HI, CANCEL)
FORMS = {
    "openai": lines({"messages": OPENAI}),
    "anthropic": lines({"system": "Be brief.", "messages": ANTHROPIC}),
    "bare lists": lines(OPENAI, OPENAI),
    "an array, indented": json.dumps([{"info": {"task": [1.5]}, "traj": OPENAI}], indent=2),
    "a request a line": lines(*({"request": {"messages": OPENAI[:n]}} for n in (2, 4, 6))),
    "the reply first": lines({"response": {"output": [HI]}, "request": {"messages": OPENAI}}),
    "a request as text": lines({"request": json.dumps({"messages": OPENAI})}),
    "bedrock": lines({"messages": OPENAI[:4], "output": [{"toolUse": {"name": "cancel_order"}}]}),
    "from windows": "\ufeff\r\n" + lines({"messages": OPENAI}).replace("\n", "\r\n\r\n"),
    "genai": lines(otlp(span(genai(HELLO)), HELPER), otlp(span(genai(HELLO, HI, CANCEL)), TOOL)),
    "genai, flat": lines(otlp(span(flat("gen_ai.prompt.{}.", HELLO, HI, CANCEL)), TOOL)),
    "openinference": json.dumps(
        otlp(span(INFERRED), span({"tool.name": "cancel_order"})), indent=1
    ),
}


@pytest.fixture
def imported(here):
    def imported(text, agent="python://app:answer"):
        return import_log(here.write("log.jsonl", text), agent, Masker(Redactor({})))

    return imported


def turns_of(result):
    return [json.loads(row)["turns"] for row in result.drafts[0].files[".jsonl"]]


@pytest.mark.parametrize("chunk", [7, 1 << 20])
@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_of_log_gives_the_same_suite(imported, monkeypatch, text, chunk):
    monkeypatch.setattr(json_stream, "_CHUNK", chunk)
    result = imported(text)
    keys = result.drafts[0].keys
    assert (keys["actions"], keys["unchanged"]) == (["cancel_order"], ["actions", "facts"])
    assert (turns_of(result), keys["samples"], result.notes) == ([TURNS], 3, [])


def test_a_conversation_that_went_another_way_is_a_case_of_its_own(imported):
    other = [HELLO, HI, {"role": "user", "content": "Bye"}]
    result = imported(lines(OPENAI, {"level": "debug"}, other, OPENAI))
    assert turns_of(result) == [TURNS, ["Hello", "Bye"]]
    assert [str(note.location) for note in result.notes] == ["log.jsonl:2"]


def test_every_conversation_of_a_wrapped_export_is_read(imported):
    result = imported(lines({"data": [{"messages": [HELLO]}, {"messages": [CANCEL]}]}))
    assert turns_of(result) == [[text] for text in TURNS]


def test_the_logged_agent_is_a_chat_model_and_a_choice_among_several_is_named(imported):
    models = ("gpt-4o", "gpt-4o-mini", "text-embedding-3-small")
    result = imported(lines(*({"model": one, "input": f"Hi {one}"} for one in models)), None)
    assert (result.drafts[0].keys["agent"], len(turns_of(result))) == ("llm://gpt-4o-mini", 2)
    assert str(result.notes[-1]).startswith("log.jsonl:2: the log has several models")


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("SHOP_API_KEY=abcd1234efgh5678 ok", "SHOP_API_KEY=[redacted] ok"),
        ('{"password": "hunter2hunter2"}', '{"password": "[redacted]"}'),
        ("Bearer abcd1234efgh5678", "Bearer [redacted]"),
        ("my password is forgotten, and the token: 12 expired", None),
    ],
)
def test_a_key_of_no_known_shape_is_masked_by_the_word_before_it(text, masked):
    assert Masker(Redactor({}))(text) == (masked or text)


GOOD = lines({"messages": OPENAI})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + GOOD[:40] + "\n" + GOOD, "log.jsonl:2: invalid JSON"),
        (GOOD + '{"messages": [\n' + GOOD + GOOD, "log.jsonl:2: invalid JSON"),
        (GOOD + "\n" + GOOD[:-3], "log.jsonl:3: invalid JSON"),
        (GOOD + "ERROR disk full\n", "log.jsonl:2: invalid JSON"),
        ('[\n{"a": 1},\n{"a": tru}]', "log.jsonl:3: invalid JSON"),
        (GOOD.encode() + b'"\xe9"', "log.jsonl:2: the file is not UTF-8"),
        pytest.param('{"a": ' + "[" * 50_000, "log.jsonl:1: invalid JSON", id="deep"),
        ("", "no list of messages"),
        (lines(otlp(TOOL)), "capture the content of messages"),
    ],
)
def test_a_broken_log_is_refused_at_its_line(imported, text, message):
    with pytest.raises(NoVerdict, match=message):
        imported(text)


AGENT = """\
import json, os, urllib.request
def answer(messages):
    tools = [{"type": "function", "function": {"name": "cancel_order"}}]
    body = json.dumps({"model": "gpt-4o-mini", "messages": messages, "tools": tools}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    json.load(urllib.request.urlopen(request))
    return "Done."
"""


def cancelling(order):
    def answer(body):
        is_asked = "Cancel" in str(body["messages"][-1]["content"])
        return Reply(tool_calls=[("cancel_order", {"order": order})]) if is_asked else "Hi"

    return answer


def test_import_run_and_bless_give_a_gate_with_no_assert(project, model):
    project.write("app.py", AGENT)
    project.write("chats.jsonl", GOOD)
    said = project.run("import", "chats.jsonl", "--agent", "python://app:answer", expect=0).stdout
    assert "created evals/chats.yaml, with 1 case" in said and "personal data" in said
    model.answer = cancelling(7)
    project.run("run", expect=0)
    project.run("bless", expect=0)
    model.answer = cancelling(8)
    assert "cancel" in project.run("run", expect=1).stdout


def test_a_function_of_one_text_gets_single_questions_but_no_conversation(here, imported):
    here.write("app.py", "def answer(question, tone=None):\n    return question\n")
    (entry,) = imported(lines([HELLO], [CANCEL])).drafts[0].keys["cases"]
    assert entry == {"from": ".jsonl", "inputs": {"question": "${row.turns[0]}"}}
    assert "needs question" in imported(GOOD).notes[0].message


def test_text_stays_text_and_secrets_are_masked(project, model):
    text = "${env.PLAIN} ${row.id} ${user.x} {{x}} file://chats.jsonl \ud83d"
    secrets = ("hunter2-from-the-env", "sk-proj-" + "a1B2" * 8, "postgres://bo:pa55word@db")
    said = [{"role": "system", "content": text}, {"role": "user", "content": text}, HI]
    said += [{"role": "user", "content": " ".join(secrets)}, HI, {"role": "user", "content": "[1]"}]
    project.write("chats.jsonl", lines({"model": "gpt-4o-mini", "messages": said}))
    project.env |= {"PLAIN": "expanded", "DB_PASSWORD": secrets[0]}
    assert "Secrets were masked" in project.run("import", "chats.jsonl", expect=0).stdout
    written = "".join(file.read_text() for file in (project.path / "evals").iterdir())
    assert not any(secret in written for secret in ("hunter2", "a1B2", "pa55word"))
    project.run("run", "--parallel", 1, expect=0)
    system, first, *_, last = (one["content"] for one in model.requests[2]["messages"])
    assert (system[:-1], first[:-1], last) == (text[:-1], text[:-1], "[1]")


def test_nothing_is_overwritten_and_nothing_is_left_half_written(project):
    project.write("chats.jsonl", GOOD)
    refused = project.run("import", "chats.jsonl", "--to", "chats.yaml", expect=2).stderr
    assert "chats.jsonl: the file exists already" in refused
    assert [file.read_text() for file in project.path.iterdir()] == [GOOD]
    assert "no scheme" in project.run("import", "chats.jsonl", "--agent", "app", expect=2).stderr


INSTRUMENTATIONS = {
    "opentelemetry-instrumentation-genai-openai": "opentelemetry.instrumentation.genai.openai",
    "opentelemetry-instrumentation-openai": "opentelemetry.instrumentation.openai",
    "openinference-instrumentation-openai": "openinference.instrumentation.openai",
}


@pytest.mark.optin
@pytest.mark.parametrize("package", INSTRUMENTATIONS)
def test_the_traces_of_a_real_exporter_are_read(project, model, tmp_path, package):
    venv, packages = tmp_path / "venv", ["openai", "opentelemetry-exporter-otlp-json-file", package]
    subprocess.run(["uv", "venv", "--python", sys.executable, venv], check=True)
    subprocess.run(["uv", "pip", "install", "--python", venv, *packages], check=True)
    model.answer = cancelling(7)
    agent = [venv / "bin/python", Path(__file__).with_name("traced_agent.py")]
    environment = sealed_environment(
        **model.env,
        OTEL_SEMCONV_STABILITY_OPT_IN="gen_ai_latest_experimental",
        OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="SPAN_ONLY",
    )
    traces = project.path / "traces.jsonl"
    subprocess.run([*agent, INSTRUMENTATIONS[package], traces], env=environment, check=True)
    project.run("import", traces, "--agent", "python://app:answer", expect=0)
    rows = map(json.loads, (project.path / "evals/traces.jsonl").read_text().splitlines())
    assert [row["turns"] for row in rows] == [TURNS, ["Grüß Gott", "Bye"]]
    assert yaml.safe_load((project.path / "evals/traces.yaml").read_text())["actions"] == [
        "cancel_order"
    ]


RECORDS = [{"model": "m", "messages": OPENAI + ANTHROPIC}, otlp(span(genai(HELLO)), span(INFERRED))]


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(steps=st.sampled_from(list(places(RECORDS))[1:]), value=JSON_VALUES | AWKWARD)
def test_any_value_anywhere_gives_turns_of_text_or_a_diagnostic(imported, steps, value):
    data = copy.deepcopy(RECORDS)
    functools.reduce(operator.getitem, steps[:-1], data)[steps[-1]] = value
    try:
        assert all(
            turn.strip() for turns in turns_of(imported(lines(*data), None)) for turn in turns
        )
    except NoVerdict as error:
        assert error.diagnostics[0].location
