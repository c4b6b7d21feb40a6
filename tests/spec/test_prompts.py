"""`prompt` on an `llm://` agent."""

import pytest

CASES = "cases: [{id: a, inputs: {n: 3, q: '${env.HOME} {{n}}'}}]"


def suite(prompt, more="", cases=CASES):
    return f"name: s\nagent: {{agent: 'llm://gpt-4o-mini', prompt: {prompt}, {more}}}\n{cases}"


def test_a_prompt_is_a_template_over_the_inputs_which_stay_text(project, model):
    model.answer = lambda body: "ok"
    project.write("evals/p.txt", "\ufeffGive {{ n }} of ${this.x}:\r\n${user.q}\r\n")
    project.write("evals/p.json", '[{"role": "user", "content": "{{n}}"}]')
    project.write("evals/a.yaml", suite("'file://p.txt'", "system_prompt: Be brief."))
    project.write("evals/b.yaml", suite("'file://p.json'").replace("name: s", "name: t"))
    project.run("run", "--parallel", 1, expect=0)
    assert [[one["content"] for one in request["messages"]] for request in model.requests] == [
        ["Be brief.", "Give 3 of ${this.x}:\n${env.HOME} {{n}}"],
        ["3"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (suite("'{{other}}'"), "${user.other} is not set"),
        (suite("'{{n}} {{q.id}}'"), "{{q.id}} in the prompt is not filled in"),
        (suite("'{{ q | trim }}'"), "is not filled in"),
        (suite("'{% if n %}{{q}}{% endif %}'"), "{% if n %} in the prompt is not filled in"),
        (suite("'Say {q}'"), "{q} in the prompt is not filled in"),
        (suite("'file://gone.txt'"), 'there is no file "gone.txt"'),
        (suite("[{role: system, content: x}]"), "no message of the user's"),
        (suite("[{role: usr, content: x}]"), '"role" must be'),
        (suite("x", "inputs: {}"), "both `prompt` and `inputs`"),
        (suite("x").replace("llm://gpt-4o-mini", "python://a:b"), "works only on llm://"),
        (suite("x", cases="cases: [{id: a, turns: [hi]}]"), "cannot be sent through `prompt`"),
        (suite("x", cases="cases: [{id: a, user: {model: m, goal: g}}]"), "through `prompt`"),
    ],
)
def test_a_prompt_that_could_not_be_sent_is_refused(refusal, text, message):
    assert message in refusal(text)
