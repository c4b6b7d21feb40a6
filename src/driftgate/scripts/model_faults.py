"""The model calls of a block that failed or stopped short, and that the block went on from.

Code that catches an outage and apologises would satisfy many an assert. So a later call must
answer each conversation that met one, and the last reply of a subcase must be whole.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from driftgate.core.values import Json
from driftgate.llm.gateway import Metered
from driftgate.runner.model_calls import is_abandoned, is_refusal, is_whole, unanswered


class _Fault(NamedTuple):
    what: str
    cause: str
    blocks: bool = False


def add_model_faults(
    journal: Json, calls: Sequence[Metered], raised: Collection[int], name: str
) -> None:
    """Note in a block's journal the faults of each subcase's calls, and then of the rest.

    The calls whose positions are in `raised` reached the script as an LLMError.
    """
    marked = [each for each in journal["subcases"] if "calls_until" in each]
    marked.sort(key=lambda each: (each["calls_until"], each["started"] + each["seconds"]))
    reported = "\n".join(failure["message"] for failure in journal["failures"])
    left = {id(call) for call in unanswered(call for call in calls if not call.judge)}
    start = 0
    the_rest: Json = {}
    for subcase in [*marked, the_rest]:
        end, together = subcase.get("calls_until", len(calls)), subcase.get("passed_together")
        owner = subcase if together is None else {}
        is_settled = {"failure", "skipped"} & owner.keys() if owner else reported
        for what, cause, blocks in _faults(calls, range(start, end), raised, left, together):
            entry = {"kind": "error", "fix": None, "path": None, "line": None}
            if blocks and not is_settled:
                entry["message"] = f"it went on although {what}{cause}"
                owner["failure"] = entry
                journal["failures"].append(entry | {"subcase": owner.get("id")})
            elif cause not in reported:
                journal["warnings"].append(entry | {"message": f"{name}: {what}{cause}"})
        start = end


def _faults(
    calls: Sequence[Metered],
    positions: range,
    raised: Collection[int],
    left: Collection[int],
    together: int | None,
) -> Iterator[_Fault]:
    """Yield the faults among the calls of one subcase, or of several that passed `together`.

    `left` has the `id` of each call that was never answered.
    """
    own = [at for at in positions if not calls[at].judge]
    if together is None:
        decisive = set(sorted(own, key=lambda at: calls[at].rank)[-1:])
    else:
        # Their order is a race. With fewer answers than subcases, one of them had none.
        answered = sum(not calls[at].error and is_whole(calls[at]) for at in own)
        decisive = set(own) if answered < together else set()
    for at in positions:
        call = calls[at]
        if at in raised:
            if at in decisive or at == len(calls) - 1:
                yield _Fault("its last model call failed: ", call.error or call.shortfall)
        elif id(call) in left and call.error:
            is_excused = is_refusal(call) or (is_abandoned(call) and at not in decisive)
            yield _Fault("a model call failed: ", call.error, not is_excused)
        elif id(call) in left or (call.judge and call.shortfall):
            yield _Fault("", call.shortfall, at in decisive and not is_whole(call))
