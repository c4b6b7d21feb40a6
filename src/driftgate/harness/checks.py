"""Calls a Python check, and tells its answer from a failed `assert` and from an error."""

from __future__ import annotations

import math
import reprlib
import traceback
from typing import Any

from driftgate.harness.asserts import AssertWatch
from driftgate.harness.faults import Misuse, describe_fault
from driftgate.harness.messages import Check, Checked, Fault, Outcome
from driftgate.harness.modules import UserModules
from driftgate.harness.targets import call_with_offered, named_arguments, resolve_function

_SHOWN_CHARACTERS = 200


def call_check(job: Check, modules: UserModules) -> Outcome:
    """Call the function that a job names with those of the offered arguments that it names."""
    name, watch = job.target.name, AssertWatch()
    with modules.watching_asserts():
        function = resolve_function(name)
    try:
        result, took = call_with_offered(name, job.offered)
    except AssertionError as error:
        took = list(named_arguments(function, job.offered, catch_all=True))
        return Outcome(Checked(False, took, _failure(error, watch)))
    return Outcome(Checked(_answer(name, result), took))


def _failure(error: AssertionError, watch: AssertWatch) -> Fault:
    fault, explained = describe_fault(error), watch.explain(error)
    values = [
        f"{source} = {_clipped(shown)}"
        for source, shown in dict(
            [*explained.get("values", ()), *explained.get("parts", ())]
        ).items()
        if source != shown
    ]
    # An assert in a module that the agent imported is not watched, so only its line is known.
    line = not error.args and traceback.extract_tb(error.__traceback__)[-1].line
    message = explained.get("message", line or fault.message)
    return fault._replace(message=f"{message} ({', '.join(values)})" if values else message)


def _clipped(text: str) -> str:
    # Redaction recognises a secret that is cut right beside the ellipsis.
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    return f"{text[:_SHOWN_CHARACTERS]}…"


def _answer(name: str, result: Any) -> Any:
    if getattr(result, "shape", None) == ():  # NumPy's scalars
        result = result.item()
    if isinstance(result, int) or (isinstance(result, float) and math.isfinite(result)):
        return result
    shown = reprlib.repr(result) if result is None or isinstance(result, float) else None
    raise Misuse(
        f"{name} returned {shown or f'a {type(result).__name__}'}",
        "return True, False or a score; after the last `assert`, return True",
    )
