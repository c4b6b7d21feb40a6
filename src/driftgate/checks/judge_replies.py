"""Reads a judge's reply. A pass must be stated plainly, and nothing in the reply may deny it."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from driftgate.core.values import Json
from driftgate.llm.thinking import after_thinking

_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(object_pairs_hook=tuple)
_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)
_MARKUP = re.compile(r"[*_`#]|<[/\w]{1,20}>")
_ENDS_A_SENTENCE = re.compile(r"(\A|[\n.:!。])[ \t]*\Z")

_VERDICT_LINE = re.compile(
    r"\s*(?P<label>(?:(?:my|final|overall) )*(?:verdict|result|answer|grade|overall)\s*[:–—-]\s*)?"
    r"(?P<word>pass|fail)(?![\w?/|'’-])(?P<mark>[\s:=.,;!(\[\"'“–—-]*)(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
# "No" answers the label "Pass:" unless a noun follows it, as in "Pass. No rudeness at all".
_ALONE = r"(?=[ \t]*(?:[^\w \t]|$|(?:it|the|this|that|there|because|since|as|reason)\b))"
_YES = re.compile(rf"(?:yes|true|ok|fine)(?! ?[/|?]){_ALONE}|[✅✓✔👍]", re.IGNORECASE)
_NO = re.compile(
    rf"(?:no|nope|n|false|fail|failed|0|nein|non|não|nee|нет|いいえ){_ALONE}(?![-/]\w)|[❌✗✘✖👎否]",
    re.IGNORECASE,
)
_REASON = re.compile(r"(?:because|since|reason(?:ing)?:) +\w", re.IGNORECASE)
# The start of a sentence about the output, which a hedge such as "doubtful" is not.
_SENTENCE = re.compile(r"(?:the|it|this|all|both|output|reply|response|answer) +\w", re.IGNORECASE)
_ASKS_FOR_A_REASON = re.compile(r"PASS ?[:–—-]|PASS\b.*\b(?i:reason|why|expla|justif)", re.DOTALL)
_RUBRIC = r"(?:rubric|criteri(?:a|on)|requirements?)"
_DENIAL = re.compile(
    r"(?-i:\bFAIL\b)"
    r"|(?:\b(?:can)?not|n['’]t)\s+(?:a\s+)?(?-i:PASS\b)"
    r"|\bpass(?:ed|es)?[\"']?\s*[:=?]\s*[\"']?(?:false\b|no\s*(?:[.,;\"']|$))"
    r"|\b(?:verdict|result|grade|answer|correction)(?: is|:) (?:a )?fail\b|\bactually,? no[.,!]"
    rf"|(?:\bnot|n['’]t|\bfails? to) (?:\w+ )?(?:meet|satisfy|fulfill?) (?:\w+ ){{0,3}}{_RUBRIC}"
    rf"|\b(?:fails|violates) (?:the|this) {_RUBRIC}"
    rf"|{_RUBRIC} (?:\w+ )?(?:not |un)(?:been |fully )?(?:met|satisfied|fulfilled)"
    r"|\b(?:output|reply|response|it) (?:(?:does|is) ?n[o'’]t(?: pass)?|fails)\s*(?:[.!]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:but|however|actually|wait|correction|instead|wrong|would|example|fail\w*)\b",
    re.IGNORECASE,
)


class Verdict(NamedTuple):
    value: Json
    reason: str
    words: str
    """The part of the reply that states it."""


class _Object(NamedTuple):
    fields: dict[str, Json]
    start: int
    end: int


def read_grade(reply: str, prompt: str = "") -> Verdict | None:
    """Read a pass or a fail, as a bool. None if the reply states neither plainly, or both.

    `prompt` is a script's own question to its judge, which may ask for `PASS: reason`.
    """
    reply = after_thinking(reply)
    objects = list(_objects_with("pass", reply))
    prose = _plain(_outside(objects, reply))
    stated = list(_stated_in_lines(prose, bool(_ASKS_FOR_A_REASON.search(prompt))))
    verdict = _stated_in_json("pass", objects, reply) if objects else next(iter(stated), None)
    if verdict is None or not isinstance(verdict.value, bool):
        return None
    if any(other.value is not verdict.value for other in stated):
        return None
    return None if verdict.value and _DENIAL.search(prose) else verdict


def read_winner(reply: str) -> Verdict | None:
    """Read which of two outputs won: `a`, `b` or `tie`. None if that is not clear."""
    reply = after_thinking(reply)
    objects = list(_objects_with("winner", reply))
    verdict = _stated_in_json("winner", objects, reply) if objects else None
    winner = str(verdict.value).lower() if verdict else None
    return verdict._replace(value=winner) if verdict and winner in ("a", "b", "tie") else None


def is_copied(verdict: Verdict, material: str) -> bool:
    """Say whether the verdict stands word for word in what the judge was shown."""
    words = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", verdict.words)))
    pattern = re.compile(rf"(?<![A-Za-z]){words}(?![A-Za-z])")
    return any(map(pattern.search, (material, _plain(material), material.replace('\\"', '"'))))


def _plain(text: str) -> str:
    return _MARKUP.sub("", _FENCE.sub("\n", text))


def _objects_with(key: str, reply: str) -> Iterator[_Object]:
    """Yield the outermost JSON objects that have the key. One that repeats a key has no fields."""
    end = 0
    while start := _OBJECT_START.search(reply, end):
        try:
            pairs, end = _DECODER.raw_decode(reply, start.start())
        except (ValueError, RecursionError):
            end = start.end()
            continue
        if key in (fields := dict(pairs)):
            yield _Object(fields if len(fields) == len(pairs) else {}, start.start(), end)


def _outside(objects: list[_Object], reply: str) -> str:
    ends, starts = [0, *(each.end for each in objects)], [*(each.start for each in objects), None]
    return "\n".join(reply[end:start] for end, start in zip(ends, starts, strict=True))


def _stated_in_json(key: str, objects: list[_Object], reply: str) -> Verdict | None:
    """Read objects that agree. One in the middle of a sentence is a quotation, and no verdict."""
    fields, start, end = objects[-1]
    value = fields.get(key)
    if any(repr(each.fields.get(key)) != repr(value) for each in objects):
        return None
    before, after = _plain(reply[:start]), _plain(reply[end:]).lstrip(" \t\r.")
    if not _ENDS_A_SENTENCE.search(before[-200:]) or after[:1] not in ("", "\n"):
        return None
    if value is not False and _SECOND_THOUGHT.search(after):
        return None
    reason = fields.get("reason")
    return Verdict(value, reason if isinstance(reason, str) else "", reply[start:end])


def _stated_in_lines(prose: str, was_asked_why: bool) -> Iterator[Verdict]:
    """Yield what the lines that start with PASS or FAIL state, with None for an unclear one."""
    lines = [line for line in prose.splitlines() if line.strip()]
    for number, line in enumerate(lines):
        # The first line's reason, or the "No" that answers it, may stand on the next.
        text = "\n".join(lines) if number == 0 else line
        if not (match := _VERDICT_LINE.match(text)):
            continue
        value = _value_of(match, was_asked_why)
        is_plain = match["word"].isupper() or not match["rest"] or _YES.match(match["rest"])
        is_last = number == len(lines) - 1 and is_plain
        if number == 0 or match["label"] or is_last:
            yield Verdict(value, match["rest"] or " ".join(lines[:number]), text.strip())
        elif value is False and ":" in match["mark"]:
            yield Verdict(None if lines[0].lower().lstrip().startswith("pass") else False, "", text)


def _value_of(line: re.Match[str], was_asked_why: bool) -> bool | None:
    """Read a line that starts with PASS or FAIL.

    Words that run on from PASS may take it back, and no rule can tell which do. So it stands as
    a sentence of its own, or before a yes, a "because" or the reason that was asked for.
    """
    word, mark, rest = line["word"], line["mark"], line["rest"]
    if word.lower() == "fail":
        return None if ":" in mark and _NO.match(rest) else False
    if _NO.match(rest):
        return False
    if not rest or _YES.match(rest) or _REASON.match(rest):
        return True
    is_label = bool({":", "="} & {*mark})
    stands_alone = not is_label and (mark.count(".") == 1 or (word.isupper() and "\n" in mark))
    gives_reason = was_asked_why and word.isupper() and _SENTENCE.match(rest)
    return True if stands_alone or gives_reason else None
