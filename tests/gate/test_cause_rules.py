"""Which difference is named as the cause, and where the checkout holds it."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.clients.git import Git
from driftgate.gate.causes import group_causes
from driftgate.gate.causes.changed_files import file_checksums
from driftgate.gate.causes.difference import calls_of, first_difference
from driftgate.gate.causes.edits import edited
from driftgate.gate.causes.locate import Locator
from driftgate.gate.recording.transcripts import transcript_of
from driftgate.llm.replay.turn import Origin, RawRequest, Turn
from driftgate.llm.turns import Call, Result
from tests.support.process import sealed_environment
from tests.support.results import case, run


def turn(*messages, says="", system="Refunds take 30 days.", host="a.example", **fields):
    messages = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
    body = {"model": "m", "messages": [{"role": "system", "content": system}, *messages], **fields}
    result = Result(calls=(says,)) if isinstance(says, Call) else Result(text=says)
    request = RawRequest("openai", "POST", "/chat/completions", body)
    return Turn(result=result, raw_request=request, origin=Origin(host=host))


def with_tool(id, result, order=7, **fields):
    function = {"name": "find", "arguments": json.dumps({"order": order})}
    asked = {"role": "assistant", "tool_calls": [{"id": id, "function": function}]}
    answered = {"role": "tool", "tool_call_id": id, "content": result}
    return [
        turn("q", says=Call(id, "find", {"order": order})),
        turn("q", asked, answered, **fields),
    ]


def tool(description):
    return [{"type": "function", "function": {"name": "find", "description": description}}]


def picture(data):
    return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": data}}]}


def difference(old, new, volatile=()):
    old, new = calls_of(old, volatile), calls_of(new, volatile)
    usual = {call.steady_settings for call in old}
    return first_difference(old, new, lambda call: call.steady_settings in usual)


SHORTER = {"system": "Refunds take 14 days."}
RULES = {
    "prompt": ([turn("q")], [turn("q", **SHORTER)], "the system prompt: 30 > 14"),
    "message": ([turn("a b")], [turn("a c")], "the user message: b > c"),
    "picture": ([turn(picture("x1"))], [turn(picture("x2"))], "the user message: x1 > x2"),
    "model": ([turn("q")], [turn("q", model="n")], "the model: m > n"),
    "option": ([turn("q", seed=1)], [turn("q", seed=2)], "the option seed: 1 > 2"),
    "new option": ([turn("q")], [turn("q", temperature=0)], "the option temperature:  > 0"),
    "host": ([turn("q")], [turn("q", host="b.example")], "the model's host: a.example > b.example"),
    "tool": (
        [turn("q", tools=tool("Finds one"))],
        [turn("q", tools=tool("Finds all"))],
        "the definition of the tool find: one > all",
    ),
    "result, under another id": (
        with_tool("1", "sent"),
        with_tool("2", "lost"),
        "the result of the tool find: sent > lost",
    ),
    "ids and ports alone": (with_tool("1", "x"), with_tool("2", "x", host="a.example:81"), None),
    "labels alone": ([turn("q", user="1")], [turn("q", user="2")], None),
    "answer": ([turn("q", says="yes")], [turn("q", says="no")], "answer"),
    "what follows from an answer": (with_tool("1", "sent"), with_tool("1", "lost", 8), "answer"),
    "a later prompt outranks an answer": (
        with_tool("1", "sent"),
        with_tool("1", "lost", 8, **SHORTER),
        "the system prompt: 30 > 14",
    ),
    "a later prompt that quotes the answer": (
        [turn("q", says="yes"), turn("r", system="Check: yes")],
        [turn("q", says="no"), turn("r", system="Check: no")],
        "answer",
    ),
    "one call more": ([turn("a")], [turn("a"), turn("b")], "the calls that are made:  > m: b"),
    "one call less": ([turn("a"), turn("b")], [turn("a")], "the calls that are made: m: b > "),
    "order": ([turn("a"), turn("b")], [turn("b"), turn("a")], "the calls that are made: a > b"),
}


@pytest.mark.parametrize(("old", "new", "expected"), RULES.values(), ids=RULES)
def test_the_first_difference(old, new, expected):
    found = difference(old, new)
    said = found and found.cause.kind
    if said == "request":
        [edit] = found.cause.edits
        said = f"{found.cause.subject}: {' > '.join(edit)}"
    assert said == expected


def test_volatile_text_is_no_cause_and_no_part_of_one():
    old, date = [turn("q", system="On 2026-01-05: 30 days")], [r"\d{4}-\d\d-\d\d"]
    assert difference(old, [turn("q", system="On 2026-02-06: 30 days")], date) is None
    found = difference(old, [turn("q", system="On 2026-02-06: 14 days")], date)
    assert found.cause.edits == (("30", "14"),)


texts = st.text("ab .\né", max_size=30)


@given(texts, texts)
def test_texts_that_differ_have_an_edit_and_its_context_is_the_new_texts(old, new):
    edits = edited(old, new).edits
    assert bool(edits) == (old != new)
    assert all(e.old in old and e.before + e.new + e.after in new and e.old != e.new for e in edits)


def test_edits_far_apart_in_a_long_prompt_are_short():
    filler = "".join(f"Rule {number} is to be kind. " for number in range(400))
    found = edited(f"Wait 30 days. {filler}\nSay yes.", f"Wait 14 days. {filler}\nSay no.")
    assert [edit.words for edit in found.edits] == [("30", "14"), ("yes", "no")]
    assert found.new.startswith("Wait 14 days.") and found.new.endswith("…\nSay no.")


OLD, NEW = "Be kind.\nRefunds take 30 days to arrive.", "Be kind.\nRefunds take 14 days to arrive."


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("p.md", NEW, 2),
        ("p.md", "\ufeff" + NEW.replace("\n", "\r\n"), 2),
        ("p.py", f"import os\n\nPROMPT = {NEW!r}", 3),
        ("p.py", 'P = (\n "Be kind.\\n"\n f"Refunds take "\n "14 days "\n "to arrive."\n)', 4),
        ("p.yaml", "prompt: >\n  Be kind. Refunds take\n  14 days to arrive.", 3),
        ("p.j2", "Be {{ tone }}.\nRefunds take 14 days to {{ verb }}.", 2),
        ("p.py", 'DAYS = 14\nP = f"Refunds take {DAYS} days to arrive."', None),
    ],
)
def test_the_line_is_found_however_the_file_writes_the_text(
    project, monkeypatch, name, content, line
):
    project.write("notes.txt", "Version 14 of the notes.\nBe kind.")
    project.write("calls.json", f'{{"Format": 2, "Messages": {json.dumps(NEW)}}}')
    project.write(name, content)
    monkeypatch.chdir(project.path)
    place = Locator(Git(sealed_environment()), set()).find(edited(OLD, NEW).edits, NEW)
    assert (place and str(place)) == (line and f"{name}:{line}")


def test_of_two_files_with_the_text_the_changed_one_is_named(project, monkeypatch):
    project.write("a.md", NEW)
    project.write("prompts/b.md", OLD)
    project.write("evals/s.yaml", "")
    project.git("init", "--quiet")
    monkeypatch.chdir(project.path / "evals")
    git = Git(sealed_environment())
    before = file_checksums(git)
    project.write("prompts/b.md", NEW)
    project.commit()  # the only commit, as in a checkout of depth 1
    changed = {path for checksum, path in file_checksums(git).items() if checksum not in before}
    locator = Locator(git, changed)
    assert str(locator.find(edited(OLD, NEW).edits, NEW)) == "../prompts/b.md:2"
    deleted = edited(NEW.replace("days", "working days"), NEW)
    assert str(locator.find(deleted.edits, NEW)) == "../prompts/b.md:2"
    assert Locator(git, set()).find(edited(OLD, NEW).edits, NEW) is None


@pytest.mark.parametrize("at", range(3))
def test_an_inserted_line_leaves_its_neighbours_alone(at):
    lines = ["- Never share a card number.", "- Never share an address."]
    added = "- Never refund anything."
    old, new = "\n".join(lines), "\n".join([*lines[:at], added, *lines[at:]])
    inserted, removed = edited(old, new), edited(new, old)
    assert (inserted.old, inserted.new) == (removed.new, removed.old) == ("", added)
    assert [edit.words for edit in inserted.edits] == [("", added)]


def test_a_transcript_tells_each_message_once():
    calls = transcript_of(with_tool("1", "sent", says="It was sent."))
    assert [[(e.kind, e.tool, e.text) for e in (*c.sent, *c.answer)] for c in calls] == [
        [
            ("system", "", "Refunds take 30 days."),
            ("user", "", "q"),
            ("tool_call", "find", '{"order": 7}'),
        ],
        [("tool_result", "find", "sent"), ("assistant", "", "It was sent.")],
    ]


def test_calls_that_are_dropped_form_one_group_whatever_they_held():
    causes = [difference([turn("q"), turn(last)], [turn("q")]).cause for last in "ab"]
    causes.append(difference([turn("q")], [turn("q"), turn("a")]).cause)
    cases = [replace(case(str(number)), cause=cause) for number, cause in enumerate(causes)]
    assert [len(group.changed) for group in group_causes(run(*cases))] == [2, 1]
