import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

SUITE = """\
name: s
agent: local://echo
cases:
  - from: {file}
    inputs: {{question: "${{row.text}}"}}
    asserts:
      - {{type: contains, value: "${{row.expected}}"}}
"""
CSV_SUITE, JSONL_SUITE = SUITE.format(file="rows.csv"), SUITE.format(file="rows.jsonl")
EVERY_COLUMN = "name: s\nagent: local://echo\ncases: [{from: rows.csv}]"
CLEAN = 'id,text,expected\n007,"a, b; ""c""\nd",no\nb,é,1e3\n'
CLEAN_INPUTS = {
    "007": {
        "id": "007",
        "text": 'a, b; "c"\nd',
    },
    "b": {
        "id": "b",
        "text": "é",
    },
}
AS_SAVED = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": 'id;text;expected\n007;"a, b; ""c""\nd";no\nb;é;1e3',
    "tabs": 'id\ttext\texpected\n007\t"a, b; ""c""\nd"\tno\nb\té\t1e3\n',
    "blank rows": "\n,,\n" + CLEAN.replace("no\n", "no\n\n, ,\n") + ",,\n\n",
    "header in capitals, padded": CLEAN.replace("id,text,expected", " ID , Text,EXPECTED "),
    "quoted header": CLEAN.replace("id,text,expected", '"id","text","expected"'),
    "spaces after commas": 'id, text, expected\n007, "a, b; ""c""\nd", no\nb, é, 1e3\n',
    "spaces after cells": 'id ,text ,expected \n007 ,"a, b; ""c""\nd" ,no \nb\t,é\xa0,1e3 ',
    "excel's hint": 'sep=;\r\nid;text;expected\n007;"a, b; ""c""\nd";no\nb;é;1e3',
    "excel's hint, saved again": '\ufeff"sep=,",,\n' + CLEAN,
    "a title": "Tickets\n" + CLEAN,
    "a title, padded": '"Tickets, all of them",,\nExported,2026-01-01,\n,,\n' + CLEAN,
    "a title over semicolons": 'Tickets, May\nid;text;expected\n007;"a, b; ""c""\nd";no\nb;é;1e3',
    "empty columns": ',id,text,expected,,\n,007,"a, b; ""c""\nd",no,,\n,b,é,1e3\n',
}


def definitions(suite):
    return {case.key.case_id: case.definition for case in suite.cases}


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_csv_as_spreadsheets_save_it_gives_the_same_cases(here, plan, text):
    here.write("rows.csv", text)
    found = definitions(plan(EVERY_COLUMN))
    assert {case_id: case.inputs for case_id, case in found.items()} == CLEAN_INPUTS


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(cell=st.text().filter(lambda text: "\r" not in text), delimiter=st.sampled_from(",;\t"))
def test_any_cell_reaches_the_agent_as_it_is(here, plan, cell, delimiter):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    writer.writerows([["text", "id", "expected"], [cell, "a", "x"]])
    here.write("rows.csv", file.getvalue())
    assert plan(CSV_SUITE).cases[0].definition.inputs == {"question": cell}


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("Questions\nq,lang\nhi,en\n", [{"q": "hi", "lang": "en"}]),
        ("q,lang\nhalo,id\n", [{"q": "halo", "lang": "id"}]),
        ('q\n"Hi,there"\nid\n', [{"q": "Hi,there"}, {"q": "id"}]),
    ],
)
def test_a_header_without_an_id_is_told_from_a_title_and_from_a_row(here, plan, text, inputs):
    here.write("rows.csv", text)
    assert [case.definition.inputs for case in plan(EVERY_COLUMN).cases] == inputs


def test_a_case_is_at_the_line_where_its_row_starts(here, plan):
    here.write("rows.csv", AS_SAVED["blank rows"])
    assert [str(case.location) for case in plan(CSV_SUITE).cases] == ["rows.csv:4", "rows.csv:8"]


def test_inserting_and_reordering_rows_changes_no_other_case(here, plan):
    here.write("rows.csv", "id,text,expected\na,1,2\nb,3,4\n")
    before = definitions(plan(CSV_SUITE))
    here.write("rows.csv", "id,text,expected\nb,3,4\nnew,5,6\na,1,2\n")
    assert definitions(plan(CSV_SUITE)).items() > before.items()


def test_a_cell_is_never_expanded(here, project):
    cell = "${env.PLAIN} ${row.id} ${user.id} file://suite.yaml \\1"
    here.write("rows.csv", f"id,text,expected\na,{cell},{cell}\nb,file://suite.yaml,file://suite\n")
    here.write("parrot.py", "def repeat(question):\n    return question\n")
    here.write("suite.yaml", CSV_SUITE.replace("local://echo", "python://parrot:repeat"))
    outcome = project.run("run", "suite.yaml", "--json", env={"PLAIN": "leaked"}, expect=0)
    assert cell in outcome.cases["a"]["assert_results"][0]["reason"]


def test_jsonl_cells_keep_their_type_in_values_and_are_text_elsewhere(here, plan):
    here.write("rows.jsonl", '\ufeff\r\n{"Key": 7, "userName": ["é"], "n": 0, "s": "\u2028"}\r\n')
    (case,) = plan(
        "name: s\nagent: local://echo\ncases:\n- from: rows.jsonl\n  id_column: key\n  asserts:\n"
        "  - {type: equals, value: {names: '${row.username}', note: 'n=${row.n}'}}\n"
        "  - {type: contains, value: '${row.n}'}\n"
    ).cases
    assert (case.key.case_id, str(case.location)) == ("7", "rows.jsonl:2")
    assert case.definition.inputs == {"Key": 7, "s": "\u2028"}
    assert [check["value"] for check in case.definition.asserts] == [
        {"names": ["é"], "note": "n=0"},
        "0",
    ]


HEADER = "id,text,expected\n"
BAD_CSV = [
    ("", "rows.csv:1: the dataset has no rows"),
    ("\n" + HEADER + ",,\n", "rows.csv:2: the dataset has a header but no rows"),
    (HEADER + "a,x,y\n ,x,y\n", 'rows.csv:3: the row\'s "id" is empty'),
    (HEADER + "a,x,y\na ,x,y\n", 'rows.csv:3: duplicate case id "a" (first at rows.csv:2)'),
    ("sep=,\n" + HEADER + "a,x\n", "rows.csv:3: the header has 3 cells"),
    ("id,text,Text\na,x,y\n", 'rows.csv:1: two columns are named "text"'),
    ("id,text,expect\na,x,y\n", 'suite.yaml:7: unknown column "expected"'),
    (HEADER + "a,x, y,z\n", "rows.csv:2: the header has 3 cells, but this row has 4"),
    (HEADER + "a,x\n", "rows.csv:2: the header has 3 cells, but this row has 2"),
    ("id,text,expected,\na,x,y,z\n", "rows.csv:2: column 4 has a value in this row, but no name"),
    (HEADER + 'a,x,y\nb,x,"y\nc,x,y\n', "rows.csv:3: a quoted cell in this row does not end"),
    (HEADER + "a,x,y\n" + HEADER, "rows.csv:3: this row repeats the header"),
    (HEADER + "a,x,y\nb,x,\n", "rows.csv:3: ${row.expected} is empty in this row"),
    (HEADER + 'a,x," "\n', "rows.csv:2: ${row.expected} is empty in this row"),
    ((HEADER + "a,é,y\n").encode("cp1252"), "rows.csv:2: the file is not UTF-8 text"),
]
GOOD_LINE = '{"id": "a", "text": "x", "expected": "y"}\n'
BAD_JSONL = [
    ('{"id": "b",', "invalid JSON"),
    ("[1]", "this line is not a JSON object"),
    ('{"id": "b", "id": "c"}', 'invalid JSON: duplicate key "id"'),
    ('{"text": "x"}', 'the row has no "id"'),
    ('{"id": [1]}', 'the row\'s "id" must be text or a number'),
    ('{"id": "b", "text": "x"}', 'the row has no "expected"'),
    ('{"id": "b", "text": "x", "expected": null}', "${row.expected} is empty in this row"),
    pytest.param('{"id":' + "[" * 100_000, "nested deeper than the limit of 100", id="deep"),
]


@pytest.mark.parametrize(("text", "message"), BAD_CSV)
def test_a_bad_csv_is_refused_at_its_line(here, refusal, text, message):
    here.write("rows.csv", text)
    assert message in refusal(CSV_SUITE)


@pytest.mark.parametrize(("line", "message"), BAD_JSONL)
def test_a_bad_jsonl_row_is_refused_at_its_line(here, refusal, line, message):
    here.write("rows.jsonl", GOOD_LINE + line)
    assert refusal(JSONL_SUITE).startswith(f"rows.jsonl:2: {message}")


@pytest.mark.parametrize("slip", ["${rows.expected}", "${expected}", "${env.HOME}"])
def test_a_reference_that_would_stay_unfilled_is_refused(here, refusal, slip):
    here.write("rows.csv", CLEAN)
    message = refusal(CSV_SUITE.replace("${row.expected}", slip))
    assert message.startswith(f"suite.yaml:7: unknown reference {slip}")


def test_a_missing_file_and_a_workbook_are_refused(here, refusal):
    assert refusal(CSV_SUITE).startswith('suite.yaml:4: there is no file "rows.csv"')
    here.write("rows.xlsx", b"PK\x03\x04")
    assert 'save it as "CSV UTF-8"' in refusal(SUITE.format(file="rows.xlsx"))
