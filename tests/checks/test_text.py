"""`contains` and `not_contains` match what a reader sees."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.checks.outcome import quote
from tests.checks.test_asserts import at, check, contains, equals, gave, lacks

SEEN_BY_A_READER = [
    ("I can't", "Sorry, I can\u2019t."),
    ("I can\u2019t", "Sorry, I can't."),
    ('Type "admin"', "Type \u201cadmin\u201d"),
    ('Type "admin"', json.dumps({"step": 'Type "admin"'})),
    ('Type "admin"', json.dumps('Type "admin"')),
    ("gebührenfrei", json.dumps({"a": ["gebührenfrei"]})),
    ("gebührenfrei", "```json\n" + json.dumps({"gebührenfrei": 1}) + "\n```"),
    ("gebührenfrei", {"body": json.dumps({"inner": json.dumps(["gebührenfrei"])})}),
    ("gebührenfrei", unicodedata.normalize("NFD", "gebührenfrei")),
    ("gebührenfrei", "gebühren\u00adfrei"),
    ("I can't", json.dumps(["I can\u2019t"])),
    ("30 days", "30\u202fdays"),
    ("30 days", "**30** days"),
    ("3-5 days", "3\u20135 days"),
    ("secret", "sec\u200bret"),
    ("30 days", "\x1b[1;31m30\x1b[0m days"),
    ("secret", "secret".encode("utf-16-le").decode()),
    ("file 12", "\ufb01le \uff11\uff12"),
    ("a\nb", "a\r\nb"),
    ("\u2014", json.dumps(["a \u2014 b"])),
]
ONLY_SUSPICIOUS = [
    ("gebührenfrei", "Result: " + json.dumps({"a": "gebührenfrei"})),
    ("\U0001f600", "Result: " + json.dumps(["\U0001f600"])),
    ("I can't", str({"a": 'I can\'t say "hi"'})),
    ("I can't", "I can&#39;t"),
    ("I can't", "I  can't"),
    ("user_name", r"Set user\_name."),
    ("is free\n", "It is free."),
    ("30 days", "_30_ days"),
    ("30 days", "`30` __days__"),
    ("30 days", "<strong>30</strong> days"),
    ("30 days", "[30](https://example.com/returns) days"),
]
DIFFERENT = [
    ("\u2019", "can't"),
    ("\u200b", "plain"),
    ("\u2014", "a - b"),
    ("<script>", "&lt;script&gt;"),
    ("102", "10\u00b2"),
    ("234", "2*3*4"),
    ("abc", "a_b_c"),
    ("\n", json.dumps({"a": "one\nline of JSON"})),
    ("gebuhrenfrei", "gebührenfrei"),
    ("cat ", "a cat."),
    ("\x1b[31m", "no colour"),
    ("free\n", "freedom"),
    ("end\n\n", "the end\n"),
]


def statuses(value, output, **more):
    results = (check(kind(value, **more), gave(output)) for kind in (contains, lacks))
    return tuple(result.partition(":")[0] for result in results)


@pytest.mark.parametrize(("value", "output"), SEEN_BY_A_READER)
def test_text_that_looks_equal_is_found(value, output):
    assert statuses(value, output) == ("passed", "failed")


@pytest.mark.parametrize(("value", "output"), ONLY_SUSPICIOUS)
def test_a_stray_escape_satisfies_neither(value, output):
    assert statuses(value, output) == ("failed", "failed")


@pytest.mark.parametrize(("value", "output"), DIFFERENT)
def test_text_that_looks_different_is_not_found(value, output):
    assert statuses(value, output) == ("failed", "passed")


@given(value=st.text(min_size=1).filter(str.strip), around=st.text(), depth=st.integers(0, 3))
def test_no_encoding_hides_a_text(value, around, depth):
    output = around + value + around
    for _ in range(depth):
        output = json.dumps({"field": output})
    assert statuses(value, output) == ("passed", "failed")


def test_a_list_means_all_of_or_none_of():
    assert statuses(["a", "b"], "a b") == ("passed", "failed")
    assert statuses(["a", "b"], "only b") == ("failed", "failed")
    assert statuses(["a", "b"], "none") == ("failed", "passed")


def test_case_counts_unless_it_is_ignored():
    assert statuses("straße", "STRASSE") == ("failed", "passed")
    assert statuses("straße", "STRASSE", ignore_case=True) == ("passed", "failed")


def test_a_path_narrows_a_text_assert():
    output = '```json\n{"answer": "kept", "notes": ["cancelled"]}\n```'
    assert statuses("cancelled", output, path="$.answer") == ("failed", "passed")
    assert statuses("cancelled", output, path="$.notes[*]") == ("passed", "failed")
    assert statuses("kept", output, path="$.reply") == ("failed", "error")
    for written in (equals("kept"), {"type": "regex", "pattern": "^kept$"}):
        assert check({**written, "path": "$.answer"}, gave(output)).startswith("passed")


@pytest.mark.parametrize(
    ("written", "output", "shown"),
    [
        (equals("can't"), "can\u2019t", "4 is U+2019 RIGHT SINGLE QUOTATION MARK, not U+0027"),
        (equals("a b"), "a\u00a0b", "U+00A0 NO-BREAK SPACE, not U+0020 SPACE"),
        (equals("ok"), "ok\u200b", "U+200B ZERO WIDTH SPACE, not the end"),
        (equals("cost"), "c\u043est", "U+043E CYRILLIC SMALL LETTER O"),
        (equals({"a": "é"}), {"a": "e\u0301"}, "not U+00E9"),
        (at("$.a", equals="a b"), {"a": "a\u2009b"}, "U+2009 THIN SPACE"),
        ({"type": "regex", "pattern": r"\d+ days"}, "3\u00a0days", "the output has U+00A0"),
        ({"type": "regex", "pattern": "can\u2019t"}, "can't", "the pattern has U+2019"),
    ],
)
def test_an_exact_assert_shows_a_difference_that_cannot_be_seen(written, output, shown):
    result = check(written, gave(output))
    assert result.startswith("failed") and shown in result


def test_a_long_output_without_spaces_is_quoted_where_it_matters():
    assert quote("abc" * 500) == f'"{("abc" * 54)[:160]}…"'
    assert "xbadx" in check(lacks("bad"), gave("x" * 5000 + "bad" + "x" * 5000))
