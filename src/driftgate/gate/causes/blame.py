"""Says when the commit at hand is not what made a pass rate fall."""

from collections.abc import Iterator

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.wording import listed
from driftgate.results.baselines import BaseState
from driftgate.results.findings import Finding
from driftgate.results.run import RunResult


def blame_elsewhere(run: RunResult, base_state: BaseState) -> Iterator[Finding]:
    """Report a fall that the base has too, and one that only the model can have caused."""
    shared = [each for each in run.low_rates if each in base_state.low_rates]
    if shared:
        suites = [each.suite for each in shared if each.tag is None]
        tags = [f"the tag {tag} of {suite}" for suite, tag in shared if suite not in suites]
        message = (
            f"the pass rate of {listed([*suites, *tags])} blocks the base branch too, "
            "so this change may not be the cause"
        )
        fix = "see the base branch's latest run; fix or bless that branch, and run this again"
        yield Finding("base_declined", "warning", Diagnostic(message, fix=fix))
    elif _is_same_code(run, base_state) and (fallen := _fallen_by_answers_alone(run)):
        message = (
            "the model has most likely changed by itself: the commit and its requests are the "
            f"same as before, and {listed(fallen)} fell by more than chance"
        )
        fix = "name a dated version of the model, or bless the branch if you can live with this"
        yield Finding("model_changed", "warning", Diagnostic(message, fix=fix))


def _is_same_code(run: RunResult, base_state: BaseState) -> bool:
    """Whether this very commit made the base's run. Else code may have spoilt new answers."""
    blessed = {version.blessing.commit for version in run.versions}
    before = {base_state.trend[-1].commit} if base_state.trend else blessed
    context = run.context
    return bool(context.commit) and not context.uncommitted and before == {context.commit}


def _fallen_by_answers_alone(run: RunResult) -> list[str]:
    """Name the suites, or else the cases, that fell by more than chance on equal requests."""
    if {group.cause.kind for group in run.causes if group.regressed} != {"answer"}:
        return []
    declines = (each for each in run.findings if each.kind in ("suite_declined", "tag_declined"))
    suites = (str(each.details["suite"]) for each in declines)
    return list(dict.fromkeys(suites)) or [
        case.key.case_id
        for case in run.cases
        if case.sampling and "declined" in case.sampling.faults and not case.fails_on_base
    ]
