"""The `python` assert: a function of the user's own checks the output."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from driftgate.checks.bounds import bounds_of, is_within
from driftgate.checks.evidence import Evidence, content_of
from driftgate.checks.outcome import BadOutput, Outcome, Uncheckable, failed, passed
from driftgate.core.values import Json, as_text
from driftgate.spec.assertions import PythonCheck


class Returned(NamedTuple):
    """What a check's function did."""

    result: bool | float
    took: Collection[str]
    """The arguments that it named."""
    failed_assert: str | None = None


CallCheck = Callable[[str, dict[str, Json]], Returned]
"""Calls `module:function` with those of the arguments that it names. Raises Uncheckable."""


def python_check(check: PythonCheck, evidence: Evidence, call: CallCheck) -> Outcome:
    """Call the function. Its verdict counts only if what it read was whole."""
    name = check.function
    returned = call(name, _arguments(check.node, evidence))
    if "tool_calls" in returned.took:
        evidence.require_traffic(check.node)
        if missing := evidence.missing("traffic", check.node):
            raise Uncheckable(f"{name} reads `tool_calls`, but {missing}")
    outcome = _outcome(check, returned)
    reads_output = "output" in returned.took or "messages" in returned.took
    needs_output = outcome.status == "passed" and reads_output and not check.allow_empty
    if needs_output and (missing := evidence.missing("output", check.node)):
        raise BadOutput(
            f"{name} passed, but {missing}; if it may be empty, add `allow_empty: true`"
        )
    return outcome


def _outcome(check: PythonCheck, returned: Returned) -> Outcome:
    name = check.function
    if returned.failed_assert:
        return failed(f"{name} failed: {returned.failed_assert}")
    if isinstance(returned.result, bool) and not check.is_bounded:
        return (passed if returned.result else failed)(f"{name} returned {returned.result}")
    score = +returned.result  # under a bound, True is 1
    if not check.is_bounded:
        raise Uncheckable(f"{name} returned the score {score}; give the assert a `min` or a `max`")
    if is_within(score, check):
        return Outcome("passed", f"{name} scored {score:.6g}", score)
    return Outcome(
        "failed", f"expected {name} to score {bounds_of(check)}, but it gave {score}", score
    )


def _arguments(node: str | None, evidence: Evidence) -> dict[str, Json]:
    outputs = evidence.outputs(node)
    asked = "\n".join(f"{key}: {as_text(value)}" for key, value in evidence.inputs.items())
    exchange = [
        {"role": "user", "content": asked},
        {"role": "assistant", "content": content_of(outputs)},
    ]
    return {
        **({} if evidence.state is None else {"state": evidence.state}),
        "output": _one_or_all(outputs),
        "inputs": dict(evidence.inputs),
        "row": evidence.row,
        "tool_calls": [
            {"name": call.name, "args": call.args, "result": call.result}
            for call in evidence.calls(node)
        ],
        "messages": list(evidence.messages) or exchange,
        "baseline": _one_or_all(evidence.baseline_outputs(node) or []),
    }


def _one_or_all(outputs: Sequence[Json]) -> Json:
    return outputs[0] if len(outputs) == 1 else list(outputs) or None
