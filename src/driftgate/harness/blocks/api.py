"""What a script imports from `driftgate`: the `@evaluate` decorator and the type of `ev`."""

from __future__ import annotations

import dis
import inspect
import json
import math
import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from types import CodeType, TracebackType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, cast, overload

from driftgate.harness.blocks.api_types import (
    JudgeResult,
    Limits,
    LLMError,
    LowerBound,
    StreamEvent,
    ToolCall,
    TurnOptions,
    TurnResult,
    TurnUsage,
    Usage,
)
from driftgate.harness.blocks.journal import (
    BlockEnded,
    BudgetExceeded,
    Entry,
    Journal,
    Place,
    ReturnedFalse,
)
from driftgate.harness.faults import Misuse
from driftgate.harness.messages import AskModel, ReadUsage
from driftgate.harness.values import as_json

if TYPE_CHECKING:
    from typing import Unpack

    from driftgate.harness.channel import Channel

__all__ = ["Harness", "LLMError", "TurnResult", "evaluate"]

Block = TypeVar("Block", bound="Callable[[Harness], object]")
SubcaseOutcome = tuple[bool, "str | None"]

_LIMITS = tuple(Limits.__annotations__)  # checked in this order
_METRIC_TYPES = {bool: "bool", int: "number", float: "number", str: "string", type(None): "nil"}


class Registration(NamedTuple):
    name: str
    function: Callable[[Harness], object]
    path: str
    line: int
    at_top_level: bool


registrations: list[Registration] = []


def evaluate(name: str) -> Callable[[Block], Block]:
    """Mark a function as a block for `driftgate evaluate` and `driftgate run` to call."""
    caller = sys._getframe(1)
    place = caller.f_code.co_filename, caller.f_lineno, caller.f_code.co_name == "<module>"

    def register(function: Block) -> Block:
        registrations.append(Registration(name, function, *place))
        return function

    return register


class Harness:
    """The `ev` that each block receives."""

    def __init__(self, journal: Journal, channel: Channel, folder: Path, max_bytes: int) -> None:
        self._journal = journal
        self._channel = channel
        self._folder = folder
        self._max_bytes = max_bytes

    @overload
    def case(self, id: object) -> AbstractContextManager[None, bool]: ...
    @overload
    def case(  # type: ignore[overload-overlap]
        self, id: object, fn: Callable[[], Awaitable[object]]
    ) -> Awaitable[SubcaseOutcome]: ...
    @overload
    def case(self, id: object, fn: Callable[[], object]) -> SubcaseOutcome: ...
    def case(self, id: object, fn: Callable[[], object] | None = None) -> object:
        """Run a subcase: `with ev.case(id):`, or `ok, message = ev.case(id, fn)`.

        If it raises, or `fn` returns False, later subcases still run and the block ends failed.
        """
        subcase = self._journal.open_subcase(str(id))
        if fn is None:
            return self._journal.within(subcase)
        caller, result = _place(), None
        with self._journal.within(subcase):
            result = fn()
            _check_returned(result, subcase, caller)
        if inspect.isawaitable(result):
            subcase["finished"] = False
            return self._finish(subcase, result, caller)
        return _outcome(subcase)

    async def _finish(
        self, subcase: Entry, rest: Awaitable[object], caller: Place
    ) -> SubcaseOutcome:
        with self._journal.within(subcase):
            _check_returned(await rest, subcase, caller)
        return _outcome(subcase)

    def metric(
        self,
        name: str,
        value: object,
        *,
        better: Literal["higher", "lower"] | None = None,
        tolerance: float = 0.0,
    ) -> bool:
        """Report a value. A bool's pass rate can regress. A number's mean can only with
        `better`, when it moves the other way by more than `tolerance`."""
        self._journal.count_check()
        value = as_json(value)
        kind = _METRIC_TYPES.get(type(value), "table")
        if kind == "number" and not abs(value) <= sys.float_info.max:
            raise Misuse(f"metric {name!r} is {value}", "report a finite number, or None")
        if better not in (None, "higher", "lower") or not 0 <= tolerance < math.inf:
            raise Misuse(f'metric {name!r} needs better="higher" or "lower", and tolerance >= 0')
        if (better or tolerance) and not (better and kind in ("number", "nil")):
            raise Misuse(
                f"metric {name!r}: `better` is for numbers, and `tolerance` needs `better`",
                "a bool's pass rate regresses when it falls by more than --regression-threshold",
            )
        subcase = self._journal.active_subcase
        metric = {"name": str(name), "type": kind, "value": value}
        if better:
            metric.update(better=better, tolerance=float(tolerance))
        (subcase["metrics"] if subcase else self._journal.metrics).append(metric)
        return True

    def load_jsonl(self, path: str | Path) -> list[Any]:
        """Read the JSON value of each line that is not blank, from a path beside the script."""
        file = self._folder / path
        try:
            if file.stat().st_size > self._max_bytes:
                raise Misuse(f"{path} is past the limit of {self._max_bytes // 10**6} MB")
            text = file.read_text(encoding="utf-8-sig")
        except OSError as error:
            fix = "the path is relative to the script's folder"
            raise Misuse(f"cannot read {path}: {error.strerror}", fix) from None
        except UnicodeDecodeError as error:
            raise Misuse(f"{path} is not UTF-8: {error}", "save it as UTF-8") from None
        rows = list(_rows(text, path))
        self._journal.corpora[str(path)] = len(rows)
        return rows

    def skip_if(self, cond: object, reason: str = "skipped") -> bool:
        """Mark the active subcase skipped. It goes on running, so `continue` or `return`."""
        skips = bool(cond)
        if not (subcase := self._journal.active_subcase):
            self._journal.add_skip(_place(), str(reason) if skips else None)
        elif skips:
            subcase["skipped"] = str(reason)
        else:
            _note_if_returned(subcase)
        return skips

    def fail_if(self, cond: object, message: str = "eval.fail_if: the condition is true") -> bool:
        """Fail the block and end it, even from within a subcase."""
        self._journal.count_check()
        if not cond:
            _note_if_returned(self._journal.active_subcase)
            return False
        # Noted before it is raised, so that no handler in the script can turn it into a pass.
        failure = self._journal.add_failure(_raised_here(BlockEnded(message)))
        raise BlockEnded(failure)

    def usage(self) -> Usage:
        """Add up the block's model calls so far, those made through an SDK included."""
        usage = self._channel.ask(ReadUsage())
        for name, gap in usage.pop("gaps").items():
            usage[name] = None if name == "cost" else LowerBound(usage[name], name, gap)
        return cast(Usage, usage)

    def budget(self, limits: Limits | None = None, /, **more: Unpack[Limits]) -> bool:
        """Fail if `usage()` is over a limit now. A limit of 0 or less is not checked."""
        self._journal.count_check()
        given: dict[str, Any] = {**(limits or {}), **more}
        for name in sorted(given.keys() - set(_LIMITS)):
            message = f"ev.budget ignores {name!r}, so nothing limits it"
            self._journal.add_warning(message, f"its keys are {', '.join(_LIMITS)}", _place())
        usage = self._channel.ask(ReadUsage())
        self._journal.early_budget = None if usage["turns"] or usage["errors"] else _place()
        for name in _LIMITS:
            total = "cost" if name == "money" else name
            limit, used = given.get(name) or 0, usage[total]
            if limit <= 0:
                continue
            if used is not None and not used <= limit:
                raise BudgetExceeded(
                    f"eval.budget exceeded: {name} (used {used:.12g} > limit {limit:.12g})"
                )
            if gap := usage["gaps"].get(total):
                raise Misuse(f"the {name} budget cannot be checked: {gap}")
            if used is None:
                raise Misuse(
                    f"the {name} budget cannot be checked: a model's price is unknown",
                    'give ev.turn price={"input": ..., "output": ...} in USD for a million '
                    "tokens, or limit `tokens` instead",
                )
        return True

    def turn(self, **options: Unpack[TurnOptions]) -> TurnResult:
        """Make one model call. Raises LLMError."""
        return TurnResult(**self._turn(options, judge=False))

    def judge(
        self, options: TurnOptions | None = None, /, **more: Unpack[TurnOptions]
    ) -> JudgeResult:
        """Make a short call whose cost and tokens become `judge_*` metrics. Raises LLMError."""
        result = JudgeResult(**self._turn({**(options or {}), **more}, judge=True))
        usage = result.usage
        self.metric("judge_cost", usage.cost)
        self.metric("judge_input_tokens", usage.input_tokens)
        self.metric("judge_output_tokens", usage.output_tokens)
        self.metric("judge_tokens", usage.input_tokens + usage.output_tokens)
        return result

    def _turn(self, given: Mapping[str, Any], *, judge: bool) -> dict[str, Any]:
        options = dict(given)
        on_stream = options.pop("on_stream", None)
        if on_stream:
            options["stream"] = True

        def on_event(event: dict[str, Any]) -> None:
            if on_stream:
                on_stream(StreamEvent(**{**event, "usage": TurnUsage(**event["usage"])}))

        answer = self._channel.ask(AskModel(as_json(options), judge), on_event)
        if "error" in answer:
            raise LLMError(**answer["error"])
        calls = [ToolCall(**call) for call in answer["calls"]]
        return {**answer, "calls": calls, "usage": TurnUsage(**answer["usage"])}


def _is_false(value: object) -> bool:
    """Say whether a value is Python's False, or NumPy's."""
    return type(value).__name__ in ("bool", "bool_") and not value


def _place() -> Place:
    """Find the line that called the harness."""
    caller = sys._getframe(2)
    return caller.f_code.co_filename, caller.f_lineno


def _check_returned(result: Any, subcase: Entry, caller: Place) -> None:
    if isinstance(result, Future):
        result = result.result()
    if inspect.isgenerator(result) or inspect.isasyncgen(result) or type(result) in (map, filter):
        raise Misuse("the subcase returned an iterator, which did not run", "use a `for` loop")
    if "skipped" in subcase or "returns_guard" in subcase:
        return
    if failure := returned_failure(result):
        raise ReturnedFalse(caller, f"it returned {failure}")


def returned_failure(result: Any) -> str | None:
    """Word a return value that says "failed": False, False with a reason, or a judge's fail."""
    if isinstance(result, JudgeResult) and result.verdict is False:
        return f"a judge's fail: {result.text}"
    if isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], str):
        return f"False: {result[1]}" if _is_false(result[0]) else None
    return "False" if _is_false(result) else None


def _note_if_returned(subcase: Entry | None) -> None:
    """`lambda: ev.fail_if(...)` returns False when all is well, and that is no failure."""
    caller = sys._getframe(2)
    if subcase and _returns_after(caller.f_code, caller.f_lasti):
        subcase["returns_guard"] = True


@cache
def _returns_after(code: CodeType, offset: int) -> bool:
    later = (each.opname for each in dis.get_instructions(code) if each.offset > offset)
    return next(later, None) in ("RETURN_VALUE", "JUMP_FORWARD")


def _outcome(subcase: Entry) -> SubcaseOutcome:
    failure = subcase.get("failure")
    return (False, failure["message"]) if failure else (True, None)


def _rows(text: str, path: str | Path) -> Iterator[Any]:
    # Not splitlines(): JSON text may hold U+2028 and the like unescaped.
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                yield json.loads(line)
        except (ValueError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            fix = "put one whole JSON value on each line"
            raise Misuse(f"{path}:{number} is not JSON: {cause}", fix) from None


def _raised_here(error: BaseException) -> BaseException:
    """Give the error a traceback that ends in the script's call of the harness."""
    caller = sys._getframe(2)
    return error.with_traceback(TracebackType(None, caller, caller.f_lasti, caller.f_lineno))
