"""A slow regex in `ignore` or `volatile` is waited for once, and named."""

import pytest

from driftgate.core import patterns

SLOW, TEXT = "(a|aa)+$", "a" * 60 + "!"


def test_a_pattern_that_ran_out_of_time_is_not_tried_again(monkeypatch):
    monkeypatch.setattr(patterns, "MAX_REGEX_SECONDS", 0.02)
    monkeypatch.setattr(patterns, "_timed_out", set())
    assert patterns.without_matches(SLOW, "baa") == "b"
    assert patterns.timeout_among(["b", SLOW]) is None
    for text in (TEXT, "baa"):
        with pytest.raises(patterns.PatternError, match="ran past the limit"):
            patterns.without_matches(SLOW, text)
    assert SLOW in str(patterns.timeout_among(["b", SLOW]))


def test_a_replay_names_a_slow_volatile_pattern(project, model):
    head = f"name: s\nagent: llm://gpt-4o-mini\nvolatile: ['{SLOW}']\n"
    project.write("evals/s.yaml", head + "cases: [{id: a, inputs: {q: b}}]")
    project.run("run", "--record", "calls.json", expect=0)
    project.edit("evals/s.yaml", "q: b", f"q: {TEXT}")
    shown = project.run("run", "--replay", "calls.json", expect=1).stdout
    assert "`volatile` cannot be applied" in shown and "limit of 5 s" in shown
