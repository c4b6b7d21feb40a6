"""What a suite's entries become: inputs, ids, tags, turns, and the slips that are caught."""

import json

import pytest

from driftgate.core.diagnostics import NoVerdict
from driftgate.core.redaction import Redactor
from driftgate.results.codec import encode
from driftgate.suites.plan import plan_file

HEAD = "name: s\nagent: local://echo\n"
ROW = {"id": "a", "vip": False, "order": {"items": [{"sku": 7}]}, "a.b": "dotted"}
AS_TEXT = {"id": "a", "vip": "false", "order": '{"items": [{"sku": 7}]}', "a.b": "dotted"}
CSV = 'id,vip,order,a.b\na,FALSE,"{""items"": [{""sku"": 7}]}",dotted\n'


@pytest.fixture
def dataset(here, plan):
    def dataset(name, content, keys="", head=HEAD):
        here.write(name, content if isinstance(content, str) else json.dumps(content))
        return plan(f"{head}cases: [{{from: {name}, {keys}}}]")

    return dataset


def only(suite):
    (case,) = suite.cases
    return case.definition


def test_written_inputs_are_any_json(plan):
    inputs = {"vip": False, "n": 0.5, "none": None, "orders": [1001, {"a": "007"}]}
    assert only(plan(f"{HEAD}cases: [{{id: a, inputs: {json.dumps(inputs)}}}]")).inputs == inputs


@pytest.mark.parametrize(
    ("name", "content", "keys", "inputs"),
    [
        ("r.jsonl", ROW, "", ROW),
        ("r.jsonl", ROW, "typed: false", AS_TEXT),
        ("r.json", ROW, "", ROW),
        ("r.jsonl", [ROW], "", ROW),
        ("r.json", {"set": {"rows": [ROW]}}, "rows: $.set.rows", ROW),
        ("r.json", {"sets": [{"row": ROW}]}, "rows: '$.sets[*].row'", ROW),
        ("r.json", [ROW], "", ROW),
        ("r.json", "\ufeff" + json.dumps([ROW], indent=1).replace("\n", "\r\n"), "", ROW),
        ("r.json", [ROW], "typed: false", AS_TEXT),
        ("r.csv", CSV, "typed: true", ROW),
        ("r.csv", "id,zip\n1,007", "typed: true", {"id": "1", "zip": "007"}),
    ],
)
def test_cells_of_json_keep_their_types(dataset, name, content, keys, inputs):
    suite = dataset(name, content, keys)
    assert json.dumps(only(suite).inputs) == json.dumps(inputs)
    assert not suite.warnings


@pytest.mark.parametrize(("name", "content"), [("r.json", [ROW]), ("r.csv", CSV)])
def test_a_reference_reaches_into_a_cell(dataset, name, content):
    keys = "inputs: {x: ['${row.order.items[0].sku}', 'no. ${row.Order.items[-1].sku} ${row.a.b}']}"
    assert only(dataset(name, content, f"typed: true, {keys}")).inputs == {"x": [7, "no. 7 dotted"]}
    with pytest.raises(
        NoVerdict, match=r'(?s)r\.\w+:\d: the row has no .*"order.items" is a list of 1'
    ):
        dataset(name, content, "inputs: {x: '${row.order.items[1]}'}")


def test_text_in_a_typed_column_of_numbers_is_named(dataset):
    suite = dataset("r.csv", "id,n\na,1.25E+01\nb,N/A\nc,1.200", "typed: true")
    assert [case.definition.inputs["n"] for case in suite.cases] == [12.5, "N/A", 1.2]
    assert str(suite.warnings[0]).startswith('r.csv:3: "N/A" stays text')


BOUND = "asserts: [{type: json_path, path: $.n, max: '${row.n}'}]"


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("id;n;m\na;1.200;12,5", "typed: true", 'r.csv:2: "1.200" may mean 1200 or 1.2'),
        ("id;n;m\na;1.200;12,5", BOUND, 'r.csv:2: "1.200" may mean 1200 or 1.2'),
        ("id;n\na;300\nb;1.200", "typed: true", 'r.csv:3: "1.200" may mean'),
        ("id;n\na;3\nb;12,5", "typed: true", 'r.csv:3: "n" holds numbers, but "12,5"'),
        ('id,n\na,3\nb,"1,200"', "typed: true", 'r.csv:3: "n" holds numbers, but "1,200"'),
    ],
)
def test_a_number_that_could_be_misread_is_refused(dataset, content, keys, message):
    with pytest.raises(NoVerdict, match=message):
        dataset("r.csv", content, keys)


def test_json_lines_in_a_json_file_are_rows(dataset):
    suite = dataset("r.json", '{"id": "a"}\n\n{"id": "b"}\n')
    assert [str(case.location) for case in suite.cases] == ["r.json:1", "r.json:3"]


def test_rows_under_a_key_keep_their_lines_and_the_key_is_suggested(dataset):
    said = [{"parts": [{"text": "one"}]}, {"parts": [{"text": "two"}]}]
    content = json.dumps({"name": "x", "eval_cases": [{"id": "a", "talk": said}]}, indent=1)
    with pytest.raises(NoVerdict, match=r"`rows: \$.eval_cases`"):
        dataset("r.json", content)
    keys = "rows: $.eval_cases, turns: '${row.talk[*].parts[0].text}'"
    (case,) = dataset("r.json", content, keys).cases
    assert (str(case.location), case.definition.turns) == ("r.json:4", ("one", "two"))


def test_a_tool_s_arguments_may_be_one_cell(dataset):
    keys = "asserts: [{type: tool_called, name: weather, args: '${row.expected}'}]"
    (stored,) = only(dataset("r.csv", 'q,expected\nHot?,"{""city"": ""Rome""}"', keys)).asserts
    assert stored["args"] == {"city": "Rome"}
    with pytest.raises(NoVerdict, match=r"r.csv:2: `args` needs a JSON object"):
        dataset("r.csv", "q,expected\nHot?,Rome", keys)


def test_a_suite_s_asserts_apply_to_every_case_after_its_own(here, plan):
    here.write("r.csv", "id,q\nb,from a row")
    suite = plan(
        f"{HEAD}asserts: [{{type: not_contains, value: '${{user.q}}'}}]\ncases:\n"
        "- {id: a, description: A., inputs: {q: written}, asserts: [{type: equals, value: x}]}\n"
        "- {from: r.csv}"
    )
    values = [[one["value"] for one in case.definition.asserts] for case in suite.cases]
    assert values == [["x", "written"], ["from a row"]]


def ids(suite):
    return [case.key.case_id for case in suite.cases]


def test_without_an_id_column_a_rows_id_depends_on_its_inputs_alone(dataset):
    keys = "inputs: {q: '${row.q}'}"
    rows = [{"q": "Where is my order, please?", "expected": "x"}, {"q": "?", "expected": "y"}]
    first, second = ids(dataset("r.json", rows, keys))
    assert first.startswith("where-is-my-order-please-")
    edited = 'expected,q\nnew,?\nz,other\nnew,"Where is my order, please?"'
    assert ids(dataset("r.csv", edited, keys))[::2] == [second, first]
    with pytest.raises(NoVerdict, match=r"r.csv:3: this row has the same inputs as r.csv:2"):
        dataset("r.csv", "q,expected\nsame,1\nsame,2", keys)


def test_several_columns_make_one_id(dataset):
    assert ids(dataset("r.csv", "lang,n\nde,1\nfr,1", "id_column: [lang, n]")) == ["de/1", "fr/1"]


def test_a_row_is_stored_as_the_first_release_stored_it(dataset):
    keys = "asserts: [{type: contains, value: '${row.exp}'}, {type: equals, value: '${row.exp}'}]"
    keys += ", typed: false, inputs: {id: '${row.id}', exp: '${row.exp}'}"
    stored = json.loads(encode(only(dataset("r.jsonl", {"id": 1, "exp": ["a", "b"]}, keys))))
    assert stored == {
        "path": "suite.yaml",
        "kind": "case",
        "inputs": {"id": "1", "exp": '["a", "b"]'},
        "asserts": [
            {"type": "contains", "value": '["a", "b"]'},
            {"type": "equals", "value": ["a", "b"]},
        ],
        "thresholds": dict.fromkeys(["min_similarity", "max_cost_delta", "max_latency_delta_ms"]),
        "text_similarity": "difflib",
        "embedding_model": None,
        "ignore": {"paths": [], "patterns": []},
        "confirm": 0,
        "known_failing": False,
    }


def test_tags_come_from_cells(dataset):
    rows = [{"id": "a", "topic": ["x", "y"]}, {"id": "b", "topic": ""}, {"id": "c", "topic": 7}]
    suite = dataset("r.json", rows, "tags: ['${row.topic}', all]")
    assert [c.definition.tags for c in suite.cases] == [("x", "y", "all"), ("all",), ("7", "all")]


@pytest.mark.parametrize(
    ("keys", "turns"),
    [
        ("", ("one", "two")),
        ("turns: '${row.turns}'", ("one", "two")),
        ("turns: ['Hello ${row.id}', {user: '${row.turns[1]}'}]", ("Hello a", "two")),
        ("turns: null", ()),
        ("inputs: {q: '${row.turns[0]}'}", ()),
    ],
)
def test_a_datasets_turns(dataset, keys, turns):
    assert only(dataset("r.jsonl", {"id": "a", "turns": ["one", "two"]}, keys)).turns == turns


def test_a_column_named_turns_that_lists_no_texts_is_an_input(dataset):
    assert only(dataset("r.csv", "id,turns\na,3")).inputs == {"id": "a", "turns": "3"}


READS_CITY = "asserts: [{type: equals, value: '${row.city}'}]"


@pytest.mark.parametrize(
    ("agent", "column", "keys", "is_sent", "is_named"),
    [
        ("llm://m", "expected", "", False, False),
        ("python://app:answer", "ground_truth", "", False, False),
        ("llm://m", "answer", "asserts: [{type: python, function: 'json:loads'}]", False, False),
        ("llm://m", "city", READS_CITY, False, True),
        ("{agent: 'llm://m', prompt: '{{q}} {{city}}'}", "city", READS_CITY, True, False),
        ("llm://m", "target_language", "", True, False),
        ("llm://m", "expected", "inputs: {expected: '${row.expected}'}", True, False),
    ],
)
def test_the_expected_answer_is_not_sent(dataset, agent, column, keys, is_sent, is_named):
    suite = dataset("r.csv", f"id,q,{column}\na,b,c", keys, f"name: s\nagent: {agent}\n")
    assert (column in only(suite).inputs) == is_sent
    assert any(f'"{column}"' in one.message for one in suite.warnings) == is_named


def test_a_dataset_that_would_send_nothing_is_refused(dataset):
    with pytest.raises(NoVerdict, match="the agent would be sent nothing"):
        dataset("r.csv", "city\nRome", READS_CITY)


def test_sampling_keys_reach_the_definition_and_are_located(plan):
    (case,) = plan(
        f"{HEAD}samples: 5\nmin_pass_rate: 0.35\nvolatile: ['\\d+']\nunchanged: [facts]\ncases:\n"
        "- id: a\n  critical: true\n  tags: [x]\n  unchanged: [tools]\n"
    ).cases
    lines = {"samples": 3, "min_pass_rate": 4, "volatile": 5, "critical": 9, "tags": 10}
    lines["unchanged"] = 11
    values = [getattr(case.definition, key) for key in lines]
    assert values == [5, 0.35, ("\\d+",), True, ("x",), ("tools",)]
    assert {key: case.locate(key).line for key in lines} == lines


def one_case(keys):
    return f"cases: [{{id: a, {keys}}}]"


def one_assert(keys):
    return one_case(f"inputs: {{q: x}}, asserts: [{{{keys}}}]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("samples: 0\n" + one_case(""), '"samples" must be at least 1'),
        ("samples: 101\n" + one_case(""), '"samples" must be at most 100'),
        ("samples: 2\n" + one_case("confirm: 0"), "`confirm` cannot be used together with"),
        ("samples: 2\nknown_failing: [a]\n" + one_case(""), "`known_failing` cannot be used"),
        ("min_pass_rate: 0.5\n" + one_case(""), "`min_pass_rate` needs `samples`"),
        (one_case("critical: true"), "`critical` needs `samples`"),
        (one_case("unchanged: [fact]"), "must be 'actions', 'facts'"),
        (one_case("inputs: {country: NO}"), "YAML reads the input NO as false"),
        (one_case("inputs: {a: {zips: [1, 0123]}}"), "YAML reads the input 0123 as 83"),
        (one_case("inputs: {at: 12:30}"), "YAML reads the input 12:30 as 750"),
        (one_case("turns: [hi, No]"), '"user" must be text, not false\n  fix: put it in quotes'),
        (one_case("turns: [{role: user, content: hi}]"), "must list what the user says"),
        (one_case("turns: ['I am ${user.nam}'], inputs: {name: Bo}"), 'did you mean "name"?'),
        (one_case("turns: []"), '"turns" must not be empty'),
        (one_case("turns: [{usr: hi}]"), 'unknown key "usr"\n  fix: did you mean "user"?'),
        (one_case("turns: ['${row.q}']"), "stands in a case that has no dataset"),
        (one_case("turns: [hi], inputs: {messages: []}"), '"messages" is set by the conversation'),
        (one_case("turns: [{user: a, asserts: [{type: equals, value: 1, node: b}]}]"), 'node "b"'),
        (one_assert("type: not_contains, value: '${env.KEY}'"), "${env.KEY} is not filled in"),
        (one_assert("type: not_contains, value: [a, '${user.p}']"), "${user.p} is not filled in"),
        (one_assert("type: tool_called, name: '${env.T}', times: 0"), "is not filled in"),
        (one_assert("type: llm_judge, model: m, prompt: 'Says ${env.X}'"), "is not filled in"),
        (one_assert("type: contains, value: []"), '"value" must not be empty'),
        (one_assert("type: contains, value: [a, 7]"), 'item 2 of "value" must be text, not 7'),
        (one_assert("type: json_path, path: $.a, min: 2, max: 1"), "`min` is above `max`"),
        (one_assert("type: json_path, path: $.a, min: few"), '"min" must be a number'),
        (one_assert("type: json_path, path: $.a, tolerance: 1"), "needs a number under `equals`"),
        (one_assert("type: json_path, path: $.a, min: 0, exists: false"), "cannot have both"),
        (one_assert("type: python, function: checks.py"), "must be module:function"),
        (one_assert("type: no_worse, model: m, prompt: p, context: c"), "only llm_judge takes"),
        (one_assert("type: llm_judge, model: m, prompt: p, context: {pth: x}"), 'mean "path"?'),
    ],
)
def test_a_slip_is_refused_at_its_line(refusal, text, message):
    refused = refusal(HEAD + text)
    assert refused.startswith("suite.yaml:") and message in refused


def test_an_assert_may_use_the_cases_inputs(plan):
    stored = only(plan(HEAD + one_assert("type: not_contains, value: '${user.q} ${name}'"))).asserts
    assert stored == ({"type": "not_contains", "value": "x ${name}"},)


@pytest.mark.parametrize("cell", ["free|cheap", "free;cheap", "#N/A", "4.24242E+15"])
def test_a_forbidden_cell_that_no_output_would_have_is_refused_unless_listed(dataset, cell):
    keys = "asserts: [{type: not_contains, value: '${row.b}'}]"
    with pytest.raises(NoVerdict, match=r"(?s)r.csv:2: .*to forbid this very text"):
        dataset("r.csv", f"id,b\n1,{cell}", keys)
    assert only(dataset("r.csv", f'id,b\n1,"[""{cell}""]"', keys)).asserts


def test_doubtful_settings_are_warned_of(dataset):
    checks = "{type: regex, pattern: '${row.a}'}, {type: not_contains, value: '${row.b}'}"
    keys = f"inputs: {{}}, asserts: [{checks}]"
    head = "name: s\nagent: {agent: 'llm://gpt-4o-mini', config: {seed: 1}}\n"
    suite = dataset("r.csv", "id,a,b\n1,yes|,x\n2,^$,fine\n3,(?!no),a; b", keys, head)
    assert [one.message for one in suite.warnings] == [
        "the pattern /yes|/ matches every output",
        "the pattern /(?!no)/ matches every output",
        "`config.seed` is not sent to the model",
    ]


SUITE = {"name": "s", "agent": "local://echo", "cases": [{"id": "a"}]}


@pytest.mark.parametrize(
    ("data", "outcome"),
    [
        ([SUITE], "refused"),
        ({"suite": SUITE}, "refused"),
        ({"suites": [SUITE]}, "refused"),
        ([{"id": "a", "asserts": []}], "refused"),
        ([{"id": "a", "inputs": {}}], "warned"),
        ({"prompts": ["p"], "providers": ["m"], "tests": []}, "warned"),
        ({"court": {"cases": ["a", "b"]}}, "passed over"),
        ([{"id": "a", "price": 3}], "passed over"),
    ],
)
def test_a_file_that_holds_tests_is_not_passed_over(here, data, outcome):
    try:
        suite = plan_file(here.write("f.yaml", json.dumps(data)), {}, Redactor({}), named=False)
    except NoVerdict:
        assert outcome == "refused"
    else:
        assert outcome == ("warned" if suite and suite.warnings else "passed over")
