"""Checks asserts: a case's own, and those that a node's assertions stand for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from driftgate.checks import bounds, structure, text, tool_calls
from driftgate.checks.evidence import Evidence, NoSuchPart, NotJson, content_of, parts_at
from driftgate.checks.outcome import BadOutput, Outcome, Skipped, Uncheckable, failed
from driftgate.checks.python import CallCheck, python_check
from driftgate.core.copying import replace
from driftgate.core.patterns import PatternError
from driftgate.core.values import Json, as_text
from driftgate.llm.gateway import Session
from driftgate.results.attempt import AssertResult
from driftgate.results.snapshot import NodeRun
from driftgate.spec import assertions
from driftgate.spec.assertions import (
    Assert,
    AssertGroup,
    Limit,
    Material,
    OutputAssert,
    PartOfOutput,
)
from driftgate.spec.case import CaseAssert

if TYPE_CHECKING:
    from driftgate.checks.judge import Judge


@dataclass
class Checker:
    """Checks the asserts of one try of a case, or of one node."""

    session: Session
    deadline: float
    """For judges, on the monotonic clock."""
    node: str | None = None
    call: CallCheck | None = None
    """Only a suite's asserts can name a function."""
    is_sample: bool = False
    """An output that cannot be checked is then a failed sample, like any other bad answer."""
    lost: bool = False
    """A result is an error through an outage or an unclear judge."""

    @property
    def judge(self) -> "Judge":
        from driftgate.checks.judge import Judge

        return Judge(self.session, self.deadline, self.node)

    def check_assert(self, index: int, placed: CaseAssert, evidence: Evidence) -> AssertResult:
        """Check one of a case's asserts on a run of its workflow."""
        check = placed.check
        blank = AssertResult(index, check.type, "error", "", placed.location, turn=placed.turn)
        label = f'node "{check.node}": ' if check.node else "state: " * check.is_of_state
        return self._result(blank, label, [check], evidence)

    def check_node(self, group: AssertGroup, node: NodeRun, gap: str | None) -> AssertResult:
        """Check one node assertion on the node's first output."""
        first = replace(node, outputs=node.outputs[:1], terminal=True)
        evidence = Evidence([first], gaps={node.id: gap} if gap else {})
        label = f'node "{node.id}"' + (f" ({group.name}): " if group.name else ": ")
        blank = AssertResult(None, "node_assertion", "error", "", group.location)
        return self._result(blank, label, group.asserts, evidence)

    def _result(
        self, blank: AssertResult, label: str, checks: Sequence[Assert | Limit], evidence: Evidence
    ) -> AssertResult:
        """Stop at the first check that does not pass, so that no judge is paid after a failure.

        Critical checks come first, so that a lesser failure cannot hide theirs."""
        passes = []
        for check in sorted(checks, key=lambda one: not one.is_critical):
            result = self._one_result(blank, check, evidence)
            if result.status != "passed":
                brief = result.brief and label + result.brief
                return replace(result, reason=label + result.reason, brief=brief)
            passes.append(result)
        if not label and len(passes) == 1:
            return passes[0]
        return replace(passes[0], reason=label + "; ".join(one.reason for one in passes))

    def _one_result(
        self, blank: AssertResult, check: Assert | Limit, evidence: Evidence
    ) -> AssertResult:
        if check.is_critical:
            blank = replace(blank, critical=True)
        try:
            status, reason, score, brief = self._check(check, evidence)
        except Skipped as note:
            return replace(blank, status="skipped", reason=str(note))
        except BadOutput as error:
            # Nothing forbidden was seen, so only a written `critical: true` makes this critical.
            critical = bool(check.critical)
            result = replace(blank, reason=str(error), critical=critical, bad_output=True)
            return as_in_a_sample(result) if self.is_sample else result
        except (Uncheckable, PatternError) as error:
            self.lost |= isinstance(error, Uncheckable) and error.lost
            return replace(blank, reason=str(error))
        if status == "failed" and check.is_critical and check.critical is None:
            hint = " (critical; for a matter of style, add `critical: false`)"
            reason, brief = reason + hint, brief and brief + hint
        return replace(blank, status=status, reason=reason, score=score, brief=brief)

    def _check(self, check: Assert | Limit, evidence: Evidence) -> Outcome:
        """Apply a check to its part of the evidence. To find nothing in nothing is no pass."""
        if isinstance(check, assertions.ToolCalled | assertions.ToolOrder):
            return tool_calls.check_calls(check, evidence)
        if check.is_of_state:
            evidence = evidence.of_state()
        path = check.path if isinstance(check, assertions.TextAssert) else None
        try:
            outputs = evidence.outputs(check.node, path)
        except NoSuchPart as absent:
            if check.needs_an_answer:
                raise
            return failed(str(absent))
        except NotJson:
            # What is forbidden in a part of the JSON is forbidden in the text that came instead.
            whole = check.forbids and self._apply(check, evidence, evidence.outputs(check.node))
            if whole and whole.status == "failed":
                return whole
            raise
        outcome = self._apply(check, evidence, outputs)
        needs_output = outcome.status == "passed" and check.needs_an_answer
        needs_output &= not check.is_of_state  # an empty state, such as no mail sent, is an answer
        if needs_output and (missing := evidence.missing("output", check.node, path)):
            raise BadOutput(missing)
        return outcome

    def _apply(
        self, check: OutputAssert | Limit, evidence: Evidence, outputs: list[Json]
    ) -> Outcome:
        match check:
            case assertions.Contains(type="contains"):
                return text.contains(outputs, check)
            case assertions.Contains():
                return text.lacks(outputs, check)
            case assertions.Regex():
                return text.matches(content_of(outputs), check.pattern, check.path or "the output")
            case assertions.Equals():
                return structure.equals(outputs, check.value, check.path or "the output")
            case assertions.JsonPath():
                return structure.json_path(outputs, check)
            case assertions.JsonSchema():
                return structure.json_schema(outputs, check.shape)
            case assertions.Todo():
                raise Uncheckable(f"this check is still to be written: {check.note}")
            case assertions.PythonCheck():
                assert self.call
                return python_check(check, evidence, self.call)
            case Limit():
                gap = evidence.missing("traffic", None)
                return bounds.within_limit(check, evidence.nodes[0], content_of(outputs), gap)
            case assertions.Judged(type="llm_judge"):
                return self._grade(check, evidence, content_of(outputs))
            case assertions.Judged():
                before, now = _baseline_content(check, evidence), content_of(outputs)
                return self.judge.compare(
                    check.model, check.prompt, before, now, extra_body=check.extra_body
                )

    def _grade(self, check: assertions.Judged, evidence: Evidence, output: str) -> Outcome:
        asked = {"messages": evidence.messages[:-1]} if evidence.messages else {}
        return self.judge.grade(
            check.model,
            check.prompt,
            output,
            reference=_material(check.reference, check.node, evidence),
            context=_material(check.context, check.node, evidence),
            inputs=as_text({**evidence.inputs, **asked}) if check.with_inputs else None,
            extra_body=check.extra_body,
        )


def as_in_a_sample(result: AssertResult) -> AssertResult:
    """Count an output that could not be checked as a failed sample, like any other bad answer."""
    return replace(result, status="failed") if result.bad_output else result


def _material(written: Material | None, node: str | None, evidence: Evidence) -> str | None:
    if isinstance(written, PartOfOutput):
        return content_of(evidence.outputs(node, written.path))
    return written


def _baseline_content(check: assertions.Judged, evidence: Evidence) -> str:
    if evidence.baseline is None:
        raise Skipped("there is no baseline to compare with yet")
    outputs = evidence.baseline_outputs(check.node)
    if outputs is None:
        raise Skipped("the baseline has no output of this node to compare with")
    try:
        return content_of(parts_at(check.path, outputs) if check.path else outputs)
    except Uncheckable:
        raise Skipped(f"the baseline has no {check.path} to compare with") from None
