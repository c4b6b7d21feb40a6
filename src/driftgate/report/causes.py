"""A cause in words: which cases follow it, where it is, and what changed there."""

from typing import NamedTuple

from driftgate.report.diff.invisible import revealed
from driftgate.report.diff.layout import Diff
from driftgate.report.diff.snapshots import diff_values
from driftgate.report.diff.words import text_edits
from driftgate.report.formats import Code, Sentence, one_line, plural, separated
from driftgate.report.sections import ERRORED, REGRESSED, Sections
from driftgate.results.cause import Cause, CauseGroup
from driftgate.results.transcript import USER_NODE

_LONGEST_INLINE_EDIT = 60
_WORDS_AROUND = 5
_WITHOUT_A_REQUEST = {
    "answer": "a change in the model's answers",
    "code": "a change in the code after the model",
    "outside": "a change outside the repository",
}
_EVIDENCE = {
    "answer": "The model answered differently to the same requests: by chance, or it changed by "
    "itself. That can hide a change in the code after the model.",
    "code": "The model gave the same answers as in the base's run.",
    "outside": "No file has changed since the base's run, and the model gave the same answers.",
}


class Inline(NamedTuple):
    """One short edit, within its line."""

    before: str
    old: str
    new: str
    after: str


def followers(group: CauseGroup, sections: Sections) -> str:
    """Write the start of the headline, as in "47 regressions follow". It counts as the run does."""
    regressed, errored = (
        len({case.key for case in sections.cases[each]}.intersection(group.regressed))
        for each in (REGRESSED, ERRORED)
    )
    counts = {
        "regression": regressed,
        "error": errored,
        "lower pass rate": len(group.regressed) - regressed - errored,
        "changed output": len(group.changed),
    }
    *first, last = (plural(count, noun) for noun, count in counts.items() if count)
    who = f"{', '.join(first)} and {last}" if first else last
    return f"{who} follow{'s' * (sum(counts.values()) == 1)}"


def difference(cause: Cause) -> Sentence:
    """Name the difference, as in "one change in prompts/policy.md:12"."""
    if cause.kind != "request":
        return [_without_a_request(cause)]
    count = "one change" if len(cause.places) == 1 else f"{len(cause.places)} changes"
    places = (one_line(each, 160) for each in dict.fromkeys(cause.places))
    return f"{count} in ", *separated([Code(each) if ":" in each else each for each in places])


def what(cause: Cause) -> str:
    return "".join(difference(cause))


def _without_a_request(cause: Cause) -> str:
    if cause.kind == "answer" and cause.name == USER_NODE:
        return "a change in what the simulated user said"
    if cause.kind == "answer" or not cause.name:
        return _WITHOUT_A_REQUEST[cause.kind]
    data = f"other data from {one_line(cause.name, 160)}"
    return data if cause.kind == "outside" else f"{_WITHOUT_A_REQUEST['code']}, or {data}"


def headline(group: CauseGroup, sections: Sections) -> str:
    return f"{followers(group, sections)} {what(group.cause)}"


def evidence(cause: Cause) -> str:
    """Say what the headline leaves unsaid."""
    if cause.kind != "request":
        return _EVIDENCE[cause.kind]
    return f"It is in {one_line(cause.subject, 160)}." if cause.location else ""


def cause_diff(cause: Cause, room: int, folds: bool = False) -> Diff:
    """Diff the part of the request that changed. Answers differ from case to case."""
    if cause.kind != "request":
        return Diff()
    return diff_values(cause.old or None, cause.new or None, room, folds=folds)


def inline(cause: Cause) -> Inline | None:
    return inline_edit(cause.old, cause.new) if cause.kind == "request" else None


def inline_edit(was: str, now: str) -> Inline | None:
    """Give a change as a phrase, if it is one short edit."""
    edits = text_edits(was, now)
    if len(edits) != 1:
        return None
    region = edits[0].region
    old, new = was[region.old], now[region.new]
    if "\n" in old + new or max(len(old), len(new)) > _LONGEST_INLINE_EDIT:
        return None
    before = was[: region.old_start].rpartition("\n")[2].split(" ")
    after = was[region.old_end :].partition("\n")[0].split(" ")
    kept = _WORDS_AROUND + 1
    return Inline(
        "… " * (len(before) > kept) + " ".join(before[-kept:])[-_LONGEST_INLINE_EDIT:],
        revealed(old, new),
        revealed(new, old),
        " ".join(after[:kept])[:_LONGEST_INLINE_EDIT] + " …" * (len(after) > kept),
    )
