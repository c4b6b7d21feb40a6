"""Answers what a running block asks of driftgate: a model turn, or its usage so far."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace

from driftgate.core.values import Json
from driftgate.harness.messages import AskModel, CountCalls, ReadUsage
from driftgate.llm.gateway import Metered, Session
from driftgate.llm.turns import (
    NOTHING_TO_ECHO,
    Call,
    LLMError,
    Message,
    Request,
    Result,
    StreamEvent,
    through_pauses,
)
from driftgate.results.spending import total_cost

_JUDGE_DEFAULTS = {"max_tokens": 200, "budget": {"tokens": 512, "turns": 1}}
_TOKEN_TOTALS = ("tokens", "input_tokens", "output_tokens")
_USAGE_FIELDS = ("input_tokens", "output_tokens", "cost", "latency_ms")
_RESULT_FIELDS = ("status", "text", "reason", "calls", "usage", "reasoning")


def total_usage(calls: Sequence[Metered]) -> dict[str, Json]:
    """Add up model calls under the keys of `ev.usage()`. An unknown cost makes the sum None."""
    turns = [call.usage for call in calls if not call.error_kind]
    input_tokens = sum(usage.input_tokens for usage in turns)
    output_tokens = sum(usage.output_tokens for usage in turns)
    return {
        "turns": len(turns),
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "tokens": input_tokens + output_tokens,
        "latency_ms": sum(usage.latency_ms for usage in turns),
        "cost": total_cost(usage.cost for usage in turns),
        "tool_calls": sum(len(call.tool_calls) for call in calls),
        "stream_events": sum(call.stream_events for call in calls),
        "errors": len(calls) - len(turns),
    }


class _Replies:
    """A block's replies that carry reasoning. A script hands back only their text and calls,
    and some providers insist on the rest."""

    def __init__(self) -> None:
        self._by_first_call: dict[tuple[str, str], Result] = {}
        self._by_text: dict[tuple[str, int, str], str] = {}

    def note(self, request: Request, result: Result) -> None:
        if result.state == NOTHING_TO_ECHO:
            return
        if result.own_calls:
            self._by_first_call[request.model, repr(result.own_calls[0])] = result
        else:
            self._by_text[request.model, _text_id(request.messages), result.text] = result.state

    def with_states(self, request: Request) -> Request:
        """Give the first call of each reply its reasoning. A request is recorded in this form."""
        messages = (
            replace(one, state=self._reply_of(request, one.tool_call).state)
            for one in request.messages
        )
        return replace(request, messages=tuple(messages))

    def made_whole(self, request: Request) -> tuple[Message, ...]:
        """Give the messages to send, in which each reply is as it came: in one piece, with the
        results of all its calls after it."""
        whole: list[Message] = []
        others: list[Call] = []
        end_of_reply = 0
        for at, one in enumerate(request.messages):
            if one.tool_call and one.tool_call in others:
                others.remove(one.tool_call)
                whole.insert(end_of_reply, one)
                end_of_reply += 1
                continue
            if one.role != "tool":
                reply = self._reply_of(request, one.tool_call)
                others, end_of_reply = [*reply.own_calls[1:]] if reply.state else [], len(whole) + 1
            state = one.state
            if one.role == "assistant" and not (one.tool_call or state):
                earlier = _text_id(request.messages[:at])
                state = self._by_text.get((request.model, earlier, one.text), "")
            whole.append(replace(one, state=state))
        return tuple(whole)

    def _reply_of(self, request: Request, first_call: Call | None) -> Result:
        return self._by_first_call.get((request.model, repr(first_call)), Result())


def _text_id(messages: Sequence[Message]) -> int:
    """Identify a conversation, since signed reasoning is valid only in its own."""
    return hash(tuple((one.role, one.text) for one in messages))


class Answerer:
    """Answers the questions of a block that must end by `deadline`, on the monotonic clock."""

    def __init__(self, session: Session, deadline: float) -> None:
        self.raised: set[int] = set()
        """The positions in the session of the calls whose failure was raised in the script."""
        self._session, self._deadline = session, deadline
        self._replies = _Replies()
        self._lock = threading.Lock()

    def __call__(
        self, question: CountCalls | ReadUsage | AskModel, send_event: Callable[[Json], None]
    ) -> Json:
        if isinstance(question, CountCalls):
            return len(self._session.calls)
        if isinstance(question, ReadUsage):
            return self._usage()
        earlier = len(self._session.calls)
        try:
            return self._turn(question.options, question.judge, send_event)
        except LLMError as error:
            self._note_raised(earlier, str(error))
            return {"error": {"kind": error.kind, "message": str(error)}}
        except Exception as error:  # unanswered, the block would wait out its whole time limit
            return {"error": {"kind": "provider", "message": f"the call failed: {error!r}"}}

    def _usage(self) -> Json:
        """Give the totals so far, and under `gaps` why each that is known to be partial is so."""
        calls = list(self._session.calls)
        totals = total_usage(calls)
        gaps = {}
        if uncounted := next(filter(_lacks_token_counts, calls), None):
            gaps = dict.fromkeys(_TOKEN_TOTALS, f"a reply of {uncounted.model} has no token counts")
        if unseen := self._session.gaps():
            gaps = dict.fromkeys(totals, "; ".join(unseen))
        return totals | {"gaps": gaps}

    def _turn(self, given: Json, judge: bool, send_event: Callable[[Json], None]) -> Json:
        from driftgate.scripts.turn_options import read_turn_options

        options = read_turn_options(_JUDGE_DEFAULTS | given if judge else given)
        request = options.request()
        has_own_limit = replace(request, max_tokens=given.get("max_tokens") or 0).has_token_limit
        # Reasoning would use up a judge's default limit before the verdict began.
        endpoint = replace(options.endpoint(), drops_token_limit=not given.get("max_tokens"))
        timeout_s = options.budget.time_allowed(self._deadline - time.monotonic())
        on_stream = (lambda event: send_event(_with_usage(event))) if options.stream else None

        def ask(asked: Request) -> Result:
            whole = replace(endpoint, sent_messages=self._replies.made_whole(asked))
            return self._session.turn(
                asked, endpoint=whole, timeout_s=timeout_s, judge=judge, on_stream=on_stream
            )

        result = through_pauses(ask, self._replies.with_states(request))
        if result.ending == "unfinished" or (result.ending == "cut" and not has_own_limit):
            hint = "; set a higher `max_tokens`" if result.hit_token_limit else ""
            raise LLMError("provider", result.shortfall + hint)
        self._replies.note(request, result)
        shown = [{"id": call.id, "tool": call.tool, "args": call.args} for call in result.calls]
        fields = _with_usage(result) | {"calls": shown}
        answer = {key: fields[key] for key in _RESULT_FIELDS}
        return answer | {"verdict": _verdict(request, result)} if judge else answer

    def _note_raised(self, earlier: int, message: str) -> None:
        with self._lock:
            for position, call in list(enumerate(self._session.calls))[earlier:]:
                fault = call.error or call.shortfall
                if fault and message.startswith(fault) and position not in self.raised:
                    self.raised.add(position)
                    return


def _with_usage(reply: Result | StreamEvent) -> dict[str, Json]:
    """Give a reply's fields, with only those of its usage that a script knows."""
    return asdict(reply) | {"usage": {key: getattr(reply.usage, key) for key in _USAGE_FIELDS}}


def _lacks_token_counts(call: Metered) -> bool:
    """Only a reply with a stop reason is counted in tokens: an image or a recording is not."""
    usage = call.usage
    is_counted = usage.input_tokens or usage.output_tokens or usage.cost is not None
    return bool(call.reason) and not (call.error or is_counted)


def _verdict(request: Request, result: Result) -> bool | None:
    from driftgate.checks.judge_replies import is_copied, read_grade

    question = " ".join(each.text for each in request.messages)
    verdict = read_grade(result.text, question) if result.ending == "finished" else None
    if verdict is None:
        return None
    # A bare PASS is in any prompt that asks for one.
    shown = (each.text for each in request.messages if each.role == "user" and verdict.reason)
    return None if verdict.value and any(is_copied(verdict, t) for t in shown) else verdict.value
