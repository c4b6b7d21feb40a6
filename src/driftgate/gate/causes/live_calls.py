"""Why calls went to the model in a run that reuses answers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from driftgate.core.values import Json
from driftgate.core.wording import clip
from driftgate.gate.causes.difference import ComparedCall, first_difference
from driftgate.llm.replay.recording import of_each_case, of_try
from driftgate.llm.replay.reuser import Reuser
from driftgate.llm.replay.turn import NotReused, Origin, Turn

_LONGEST_WORDS = 40
_REASONS: dict[NotReused, str] = {
    "none_stored": "no answer is stored for the case or sample",
    "retry": "a retry always asks the model again",
    "order": "the calls are made in another order",
    "age": "the stored answer is over 14 days old",
    "timeout": "the client's timeout is shorter than it was",
    "state": "the request depends on something that the provider keeps or fetches",
    "host": "`reuse: auto` leaves out a host that is not a provider's own",
    "unusable": "the stored answer was unfinished, or held a secret",
}


class _Reason(NamedTuple):
    text: str
    edit: str = ""


def why_not_reused(turns: Iterable[Turn], reuser: Reuser) -> tuple[tuple[str, int], ...]:
    """Count the live calls by reason, the commonest first.

    A new answer changes the requests that follow it, so those count under the reason for it.
    """
    counts: Counter[str] = Counter()
    edits: dict[str, dict[str, None]] = defaultdict(dict)
    for own in of_each_case(turn for turn in turns if turn.is_model_call).values():
        for number in sorted({turn.case.attempt for turn in own if turn.case}):
            calls, first = of_try(own, number), None
            for turn in calls:
                if not (code := _origin(turn).not_reused):
                    continue
                if code != "differs":
                    reason = _Reason(_REASONS[code])
                else:
                    reason = first or _difference(turn, calls, reuser)
                first = first or reason
                counts[reason.text] += 1
                edits[reason.text][reason.edit] = None
    return tuple((_with_edit(text, [*edits[text]]), n) for text, n in counts.most_common())


def _difference(turn: Turn, calls: Sequence[Turn], reuser: Reuser) -> _Reason:
    """Compare a call with the first stored one of its caller that no equal call has taken."""
    assert turn.case
    taken = {_origin(each).reuse_key for each in calls if _origin(each).reused}
    runs = reuser.stored_for(turn.key, turn.case.attempt, _origin(turn).sample)
    candidates = (
        each
        for each in next(filter(None, runs), ())
        if each.is_model_call and not each.error and _caller(each) == _caller(turn)
        if _origin(each).reuse_key not in taken
    )
    if (old := next(candidates, None)) is None:
        return _Reason("the stored run made fewer calls")
    found = first_difference(
        [ComparedCall(old, 0, ())], [ComparedCall(turn, 0, ())], lambda call: True
    )
    if found and found.cause.kind == "request":
        before, after = (_shown(words) for words in (*found.cause.edits, ("", ""))[0])
        subject = _header_in(old, turn) if found.cause.name == "headers" else found.cause.subject
        more = f", and {len(found.cause.edits) - 1:,} more" if found.cause.edits[1:] else ""
        edit = f"{before} → {after}{more}" if found.cause.edits else ""
        return _Reason(f"{subject} differs", edit)
    if not _origin(old).reuse_key:
        return _Reason(_REASONS["unusable"])
    old_body, new_body = _body(old), _body(turn)
    fields = (name for name in {**new_body, **old_body} if old_body.get(name) != new_body.get(name))
    name = next(fields, None)
    return _Reason(f"the field `{name}` differs" if name else "the address or a secret differs")


def _header_in(old: Turn, new: Turn) -> str:
    """Name a header that differs. Its value may be shown only as a digest."""
    before, after = ({*re.split(r", (?=[\w-]+: )", _origin(each).features)} for each in (old, new))
    return f"the header {max(before ^ after, default='').partition(':')[0]}"


def _with_edit(text: str, edits: Sequence[str]) -> str:
    if not edits[0]:
        return text
    return f"{text} ({'such as ' if edits[1:] else ''}{edits[0]})"


def _shown(words: str) -> str:
    return clip(" ".join(words.split()), _LONGEST_WORDS) or "nothing"


def _caller(turn: Turn) -> tuple[bool, str | None]:
    return _origin(turn).judge, turn.node


def _origin(turn: Turn) -> Origin:
    return turn.origin or Origin()


def _body(turn: Turn) -> dict[str, Json]:
    body = turn.raw_request.body if turn.raw_request else None
    return body if isinstance(body, dict) else {}
