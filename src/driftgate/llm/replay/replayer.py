"""Answering a run's calls from a fixture."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

from driftgate.core.alignment import differing
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.patterns import timeout_among
from driftgate.core.redaction import (
    MIN_SECRET_LENGTH,
    REDACTED,
    Redactor,
    could_be_secret,
)
from driftgate.core.values import Json, shared_prefix
from driftgate.core.wording import listed
from driftgate.llm.replay.lookup import ByCase, InOrder, Miss, Wanted
from driftgate.llm.replay.matching import Identity, filling, unmasked
from driftgate.llm.replay.turn import NO_CASE, TOO_LARGE, Caller, Turn
from driftgate.results.findings import Finding, ReplayKind

_CONTEXT = 2
_MAX_DIFF_LINES = 60
_MAX_LINE = 240


class Replayer:
    """Hands out each recorded turn once. Thread-safe.

    Its findings cite `source` and advise `fix`. In a `partial` run only some cases run.
    """

    def __init__(
        self,
        turns: Sequence[Turn],
        redactor: Redactor,
        source: str,
        fix: str | None = None,
        *,
        partial: bool = False,
    ) -> None:
        self.turns = turns
        self.in_order = bool(turns) and turns[0].case is None
        self.loaded, self.replayed = len(turns), 0
        self._lookup = InOrder(turns, partial=partial) if self.in_order else ByCase(turns)
        self._redactor, self._source, self._fix, self._partial = redactor, source, fix, partial
        self._lock = threading.Lock()

    @property
    def remaining(self) -> int:
        return len(self._lookup.remaining())

    def answer(
        self, caller: Caller, identity: Identity, volatile: Sequence[str], sample: int | None
    ) -> Turn | Finding:
        """Return the turn that was recorded for a call, or a finding that says why none was."""
        wanted = Wanted(caller, identity, self._redactor, volatile, sample)
        with self._lock:
            found = self._lookup.take(wanted)
            self.replayed += isinstance(found, Turn)
        if isinstance(found, Miss):
            return self._explain(wanted, found)
        if found.error_kind == TOO_LARGE:
            fix = "record again without that host in --record-host, so that a replay reaches it"
            return Finding("llm_replay_exhausted", "error", Diagnostic(found.error, fix=fix))
        return self._with_own_secrets(found, wanted) if found.redacted else found

    def unused_calls(self, is_ours: Callable[[Turn], bool] | None = None) -> list[Finding]:
        """Report the recorded calls that were never made, of those that `is_ours` picks.

        Without it, a partial run answers for none and a whole run for all.
        """
        left = self._lookup.remaining()
        if is_ours and not self.in_order:
            left = list(filter(is_ours, left))
        elif self._partial:
            return []
        if not left:
            return []
        cases = list(dict.fromkeys(str(turn.key) for turn in left if turn.case))
        whose = f" (of {listed(cases, 3)})" if cases else ""
        count = "1 recorded call was" if len(left) == 1 else f"{len(left)} recorded calls were"
        diagnostic = Diagnostic(f"{count} never made{whose}", Location(self._source), self._fix)
        details = {"remaining_turns": len(left)}
        return [Finding("llm_replay_unconsumed", "error", diagnostic, details)]

    def _with_own_secrets(self, turn: Turn, wanted: Wanted) -> Turn:
        """Put back into an answer the secrets that this very request holds.

        No other is put back: a fixture must not choose which of this machine's keys code is given.
        """
        recorded, actual = Identity.of(turn), wanted.identity
        words = filling(*(each.without(wanted.volatile).text for each in (recorded, actual))) or {}
        for mask, word in list(words.items()):
            if could_be_secret(word):
                self._redactor.add(word, mask[1:-1].partition(":")[2] or "secret")
            elif mask != REDACTED or len(word) < MIN_SECRET_LENGTH:
                del words[mask]
        return unmasked(turn, words)

    def _explain(self, wanted: Wanted, miss: Miss) -> Finding:
        caller, actual = wanted.caller, wanted.redacted
        details = {"turn": miss.position, "case_id": caller.id, "case_name": caller.id}
        who = f"node {caller.node}" if caller.node else "the case"
        if caller.key == NO_CASE:
            who = "a module that was being imported"
        kind: ReplayKind
        if miss.expected is None:
            kind, diff = "llm_replay_exhausted", None
            whose = "" if self.in_order or caller.key == NO_CASE else f" for {caller.key}"
            whose += f", sample {wanted.sample}" if whose and (wanted.sample or 1) > 1 else ""
            message = f"{who} made a call, but {self._source} has no turn left{whose}"
        else:
            kind = "llm_replay_mismatch"
            turn = f"turn {miss.position} of {self._source}"
            message = f"{who} made a request that differs from {turn}"
            expected = miss.expected.without_secrets(self._redactor)
            diff = _unified_diff(
                *(each.without(wanted.volatile).view for each in (expected, actual))
            )
            details |= {"expected": expected.view, "actual": actual.view, "diff": diff}
        if slow := timeout_among(wanted.volatile):
            message += f", as `volatile` cannot be applied: {slow}"
        return Finding(kind, "error", Diagnostic(message, None, self._fix), details, diff=diff)


def _unified_diff(expected: Json, actual: Json) -> str:
    """Return a short diff of two requests, with each value on a line under its path."""
    old, new = list(_lines(expected, "")), list(_lines(actual, ""))
    lines = ["--- recorded", "+++ actual", *_hunks(old, new)]
    shown = [_excerpt(line, lines) for line in lines[:_MAX_DIFF_LINES]]
    hidden = len(lines) - len(shown)
    return "\n".join([*shown, f"... {hidden} more lines"] if hidden else shown)


def _hunks(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """Yield the changed lines, each with a few equal ones around it."""
    regions, done = differing(old, new), 0
    for region, following in zip_longest(regions, regions[1:]):
        start = max(region.old_start - _CONTEXT, done)
        if start > done > 0:
            yield "@@"
        done = min(region.old_end + _CONTEXT, following.old_start if following else len(old))
        yield from (f" {line}" for line in old[start : region.old_start])
        yield from (f"-{line}" for line in old[region.old])
        yield from (f"+{line}" for line in new[region.new])
        yield from (f" {line}" for line in old[region.old_end : done])


def _lines(value: Json, path: str) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for key in sorted(value):
            yield from _lines(value[key], f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _lines(item, f"{path}[{index}]")
    elif isinstance(value, str):
        # Quoted, so that a change of white space or line ending shows.
        for line in value.splitlines(keepends=True) or [""]:
            yield f"{path}: {json.dumps(line, ensure_ascii=False)}"
    else:
        yield f"{path}: {json.dumps(value)}"


def _excerpt(line: str, lines: Sequence[str]) -> str:
    """Cut a long line to where it parts from its counterpart."""
    if len(line) <= _MAX_LINE:
        return line
    other_sign = {"-": "+", "+": "-"}.get(line[0])
    others = [other for other in lines[2:_MAX_DIFF_LINES] if other[0] == other_sign]
    parts_at = max((shared_prefix(line[1:], other[1:]) for other in others), default=0)
    label, start = line.partition(": ")[0], parts_at - _MAX_LINE // 4
    if start <= len(label):
        return f"{line[:_MAX_LINE]}..."
    end = start + _MAX_LINE * 3 // 4
    return f"{label}: ...{line[start:end]}{'...' if end < len(line) else ''}"
