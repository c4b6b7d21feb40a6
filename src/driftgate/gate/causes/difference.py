"""The first difference between the calls of two tries."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise

from driftgate.core.redaction import MASK, REDACTED
from driftgate.core.values import as_text, shared_prefix
from driftgate.gate.causes.edits import Edit, edited
from driftgate.gate.recording.transcripts import answer_entries, request_entries, shown_turns
from driftgate.llm.replay.matching import Identity, without_volatile
from driftgate.llm.replay.raw import described, without_port
from driftgate.llm.replay.turn import AGENT, Origin, Turn
from driftgate.llm.turns import Request
from driftgate.results.cause import Cause, RequestPart
from driftgate.results.transcript import USER_NODE, TranscriptEntry

_NO_OPTIONS = ("model", "messages", "tools", "stream", "extra_body", "metadata")
_MOST_CANDIDATES = 20
_edited = lru_cache(maxsize=16)(edited)  # many cases share one prompt


@dataclass(frozen=True)
class Difference:
    """A cause, and the edits to look for in the checkout."""

    cause: Cause
    edits: tuple[Edit, ...] = ()
    text: str = ""
    """The whole new text of the part that changed."""
    others: tuple["Difference", ...] = ()
    """The other parts of the same request that changed."""


class ComparedCall:
    """A turn, as causes compare it. `number` is its place in the transcript."""

    def __init__(self, turn: Turn, number: int, volatile: Sequence[str]) -> None:
        self.turn, self.number, self._volatile = turn, number, volatile
        self.node = turn.node
        self.origin = turn.origin or Origin()
        self.answer = answer_entries(turn)
        request = described(turn)
        entries = list(request_entries(turn, request))
        self.entries = [entry for entry in entries if entry.kind != "system"]
        system = "\n".join(entry.text for entry in entries if entry.kind == "system")
        self.settings = dict(_settings(request, system, self.origin))

    def steady(self, text: str) -> str:
        """Leave out what may differ without being a change."""
        text = without_volatile(text, self._volatile)
        return MASK.sub(REDACTED, text) if "[redacted:" in text else text

    @cached_property
    def steady_settings(self) -> frozenset[tuple[tuple[RequestPart, str], str]]:
        return frozenset((key, self.steady(text)) for key, text in self.settings.items())

    @cached_property
    def steady_entries(self) -> tuple[tuple[str, str, str], ...]:
        return tuple((each.kind, each.tool, self.steady(each.text)) for each in self.entries)

    @cached_property
    def request_id(self) -> object:
        # Entries leave out images and the like. A request with no history has no random ids.
        is_first = all(entry.kind == "user" for entry in self.entries)
        whole = self.steady(Identity.of(self.turn).without(self._volatile).text) if is_first else ""
        return self.steady_settings, self.steady_entries, whole

    @cached_property
    def words(self) -> set[str]:
        return set(" ".join((*self.settings.values(), *(e.text for e in self.entries))).split())


def calls_of(
    turns: Sequence[Turn], volatile: Sequence[str], *, checks: bool = False
) -> list[ComparedCall]:
    """Give the calls of a try's agent, or else those of its checks."""
    return [
        ComparedCall(turn, number, volatile)
        for number, turn in enumerate(shown_turns(turns))
        if turn.is_check == checks and not turn.met_outage
    ]


def first_difference(
    old: Sequence[ComparedCall],
    new: Sequence[ComparedCall],
    is_usual: Callable[[ComparedCall], bool],
) -> Difference | None:
    """Find where `new` parts from `old`. `is_usual` says if the base has a call's settings."""
    waiting = defaultdict(list)
    for call in old:
        waiting[call.request_id].append(call)
    partners = [equal.pop(0) if (equal := waiting[c.request_id]) else None for c in new]
    unpaired = sorted((c for calls in waiting.values() for c in calls), key=lambda c: c.number)
    for at, (call, partner) in enumerate(zip(new, partners, strict=True)):
        if partner is None:
            if not unpaired:
                return _change("calls", "", "", _summary(call), call)
            return _request_change(_nearest(unpaired, call), call)
        if _said(partner) != _said(call):
            return _later_setting(old, new, at, is_usual) or _other_answer(partner, call)
    if unpaired:
        return _change("calls", "", _summary(unpaired[0]), "", None)
    paired = [(c, p) for c, p in zip(new, partners, strict=True) if p and not p.origin.overlapped]
    for (call, partner), (_, following) in pairwise(paired):
        if partner.node == following.node and following.number < partner.number:
            return _change("calls", "", _summary(following), _summary(call), call)
    return None


def _settings(
    request: Request, system: str, origin: Origin
) -> Iterator[tuple[tuple[RequestPart, str], str]]:
    """Give all of a request that is not its conversation, the likeliest cause first."""
    yield ("model", ""), request.model
    yield ("system_prompt", ""), system
    for tool in request.tools:
        schema = json.dumps(tool.schema or tool.params or {}, indent=1, ensure_ascii=False)
        yield ("tool_definition", tool.name), f"{tool.name}: {tool.description}\n{schema}"
    usual = vars(Request())
    for name, value in (*vars(request).items(), *request.extra_body.items()):
        if name not in _NO_OPTIONS and value != usual.get(name):
            value = int(value) if isinstance(value, float) and value.is_integer() else value
            yield ("option", name), as_text(value)
    yield ("option", "headers"), origin.features
    yield ("host", ""), without_port(origin.host)


def have_same_answers(old: Sequence[ComparedCall], new: Sequence[ComparedCall]) -> bool:
    """Whether a model was seen to answer, and said the same both times."""
    before, after = (Counter(filter(None, map(_said, calls))) for calls in (old, new))
    return bool(before) and before == after


def _said(call: ComparedCall) -> tuple[object, ...]:
    """Give what a model answered. A service's reply tells nothing of what went on behind it."""
    if call.turn.api == AGENT:
        return ()
    return *((e.tool, call.steady(e.text)) for e in call.answer), bool(call.turn.error)


def _nearest(candidates: Sequence[ComparedCall], call: ComparedCall) -> ComparedCall:
    own = [each for each in candidates if each.node == call.node] or candidates
    return min(own[:_MOST_CANDIDATES], key=lambda each: len(each.words ^ call.words))


def _setting_changes(old: ComparedCall, new: ComparedCall) -> Iterator[Difference]:
    for part, name in {**new.settings, **old.settings}:
        before, after = old.settings.get((part, name), ""), new.settings.get((part, name), "")
        if old.steady(before) != new.steady(after) and (part != "host" or (before and after)):
            yield _change(part, name, before, after, new)


def _request_change(old: ComparedCall, new: ComparedCall) -> Difference:
    if changes := list(_setting_changes(old, new)):
        return replace(changes[0], others=tuple(changes[1:]))
    before, after = old.steady_entries, new.steady_entries
    if before == after:
        views = (Identity.of(each.turn).view for each in (old, new))
        old_text, new_text = (json.dumps(v, indent=1, ensure_ascii=False) for v in views)
        return _change("message", "user", old_text, new_text, new)
    start = shared_prefix(before, after)
    end = shared_prefix(before[start:][::-1], after[start:][::-1])
    gone, come = old.entries[start : len(before) - end], new.entries[start : len(after) - end]
    if len(gone) == len(come):
        gone, come = gone[:1], come[:1]
    first = (come or gone)[0]
    if first.kind == "tool_result":
        return _change("tool_result", first.tool, _joined(gone), _joined(come), new)
    role = "user" if first.kind == "user" else "assistant"
    return _change("message", role, _joined(gone), _joined(come), new)


def _later_setting(
    old: Sequence[ComparedCall],
    new: Sequence[ComparedCall],
    at: int,
    is_usual: Callable[[ComparedCall], bool],
) -> Difference | None:
    """Find a changed prompt, tool, model or option that no earlier answer accounts for."""
    for later, call in enumerate(new[at + 1 :], at + 1):
        if is_usual(call):
            continue
        own = [each for each in old if each.node == call.node] or old
        partner = min(
            own,
            key=lambda each: (
                len(each.steady_settings ^ call.steady_settings),
                abs(each.number - call.number),
            ),
        )
        said = _words(_joined([entry for each in new[:later] for entry in each.answer]))
        was_said = _words(_joined([entry for each in old for entry in each.answer]))
        for change in _setting_changes(partner, call):
            edits = [e for e in change.edits if _words(e.new) - said or _words(e.old) - was_said]
            if change.cause.part != "system_prompt":
                return change
            if edits:
                cause = replace(change.cause, edits=tuple(edit.words for edit in edits))
                return replace(change, cause=cause, edits=tuple(edits))
    return None


def _other_answer(old: ComparedCall, new: ComparedCall) -> Difference:
    texts = edited(*(each.turn.error or _joined(each.answer) for each in (old, new)))
    who = "judge" if new.turn.is_check else USER_NODE * (new.node == USER_NODE)
    return Difference(Cause("answer", name=who, old=texts.old, new=texts.new, call=new.number))


def _change(
    part: RequestPart, name: str, old: str, new: str, call: ComparedCall | None
) -> Difference:
    texts = _edited(old, new)
    edits = tuple(e for e in texts.edits if not (call and _is_volatile(e, call))) or texts.edits
    words, number = tuple(edit.words for edit in edits), call.number if call else None
    if part in ("model", "host", "option") and "\n" not in new and len(new) < 100:
        edits = (Edit(old, new, before=name),) if new else ()
    cause = Cause("request", part, name, texts.old, texts.new, words, call=number)
    return Difference(cause, edits, new)


def _is_volatile(edit: Edit, call: ComparedCall) -> bool:
    old, new = (call.steady(edit.before + text + edit.after) for text in (edit.old, edit.new))
    return old == new


def _summary(call: ComparedCall) -> str:
    return f"{call.settings['model', '']}: {_joined(call.entries[-1:])}"


def _joined(entries: Sequence[TranscriptEntry]) -> str:
    return "\n".join(f"{e.tool}({e.text})" if e.kind == "tool_call" else e.text for e in entries)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
