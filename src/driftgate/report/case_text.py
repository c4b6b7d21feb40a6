"""What happened to one case, in the words that every surface uses."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.values import Json
from driftgate.core.wording import how_often, listed
from driftgate.report import formats
from driftgate.report.formats import one_line, some_of
from driftgate.results.attempt import Attempt, Sample
from driftgate.results.changes import Change, Comparison, MetricChange, Violation
from driftgate.results.run import CaseResult
from driftgate.results.samples import Count
from driftgate.results.snapshot import Snapshot, ToolCall

_BROKEN_THRESHOLDS = {
    "min_similarity": "the output changed too much",
    "max_cost_delta": "it costs more than allowed",
    "max_latency_delta_ms": "it is slower than allowed",
}
_CHANGED: dict[str | None, str] = {
    "actions": "it acts differently",
    "meaning": "its meaning changed",
}
_AFTER_AN_OUTAGE = "a model or a service was down, so run again when it is back"
_MOST_TOOL_CHANGES = 4
_MOST_FACTS = 6
_MOST_NAMED = 5


class ShownTry(NamedTuple):
    """The try that a report shows of a case."""

    attempt: Attempt
    comparison: Comparison


def shown_try(case: CaseResult) -> ShownTry:
    """Pick the deciding try. Of a sampled case that does not block, pick a sample that failed."""
    if case.sampling and case.passed and not (sample := shown_sample(case)).passed:
        return ShownTry(sample.attempt, sample.comparison or Comparison())
    return ShownTry(case.attempt, case.changes)


def shown_sample(case: CaseResult) -> Sample:
    """Pick the sample that makes a case block, or else one that failed, or else any."""
    sampling = case.sampling
    assert sampling
    own = next((s for s in sampling.drawn if s.number == sampling.shown), sampling.samples[0])
    return sampling.example(passed=False) or own if case.passed else own


def problems(case: CaseResult, *, quoting: bool = True) -> list[Diagnostic]:
    """List what broke: changed actions first, then causes before their effects."""
    attempt, comparison = shown_try(case)
    if attempt.error and had_outage(case):
        attempt = replace(attempt, error=replace(attempt.error, fix=_AFTER_AN_OUTAGE))
    found = [finding.diagnostic for finding in case.findings]
    found += map(violation_problem, changed_actions(case))
    found += (*_why_it_blocks(case), *attempt_problems(attempt, quoting=quoting))
    found += map(violation_problem, comparison.broken)
    return list(dict.fromkeys(filter(None, [*found, comparison.error])))


def changed_actions(case: CaseResult) -> list[Violation]:
    broken = shown_try(case).comparison.broken
    return [each for each in broken if (each.limit, each.name) == ("unchanged", "actions")]


def acting_tools(case: CaseResult) -> set[str]:
    """Name the tools whose actions changed."""
    return {change.tool for each in changed_actions(case) for change in each.changes}


def with_calls_of(tools: Collection[str], snapshot: Snapshot) -> Snapshot:
    """Keep the calls of these tools that succeeded, or every call if there are no tools."""
    calls = tuple(c for c in snapshot.tool_calls if c.name in tools and not c.has_failed)
    return replace(snapshot, tool_calls=calls) if tools else snapshot


def had_outage(case: CaseResult) -> bool:
    """Whether an outage stopped the case. Other lost tries come with a finding or a fix."""
    attempt = shown_try(case).attempt
    return bool(attempt.lost and attempt.error and not attempt.error.fix and not case.findings)


def crash_log(case: CaseResult) -> str:
    """Give the log of a case that errored. An SDK's traceback does not explain an outage."""
    attempt = shown_try(case).attempt
    return attempt.log if attempt.errored and attempt.log.strip() and not had_outage(case) else ""


def failure_key(case: CaseResult) -> tuple[object, ...]:
    """Give a key that cases share if they broke by the same error, or after the same change."""
    messages = tuple(problem.message for problem in main_problems(case))
    if error := shown_try(case).attempt.error:
        return error.location, *messages
    if cause := case.cause:
        return cause.kind, cause.location or cause.subject, *messages
    return (case.key,)


def main_problems(case: CaseResult) -> list[Diagnostic]:
    """List what broke, leaving out what the diff beside it already shows."""
    attempt, drifts = shown_try(case).attempt, _drifts(case)
    found = problems(case, quoting=bool(attempt.error or case.findings))
    return [problem for problem in found if problem not in drifts] or drifts


def attempt_problems(attempt: Attempt, *, quoting: bool = True) -> list[Diagnostic]:
    """List a try's error, and its asserts that failed or could not be checked.

    Without `quoting`, no reason quotes the whole output: the page shows that beside it.
    """
    found = [attempt.error] if attempt.error else []
    # After a crash, that the asserts could not be checked goes without saying.
    errors = [each for each in attempt.asserts if each.status == "error" and not attempt.error]
    for result in *attempt.failed_asserts, *errors:
        outcome = "failed" if result.status == "failed" else "could not be checked"
        turn = f" in turn {result.turn}" if result.turn else ""
        reason = result.reason if quoting else result.brief or result.reason
        is_check = result.type not in ("setup", "user")
        lead = f"{result.type} {outcome}{turn}" if is_check else result.type
        found.append(Diagnostic(f"{lead}: {reason}", result.location))
    return found


def _drifts(case: CaseResult) -> list[Diagnostic]:
    broken = shown_try(case).comparison.broken
    return [violation_problem(each) for each in broken if each.limit == "min_similarity"]


def _why_it_blocks(case: CaseResult) -> Iterator[Diagnostic]:
    """Explain a failure of a kind that the case would usually be allowed."""
    if case.is_excusable and case.verdict == "fail":
        yield Diagnostic("it is a known failure, but fails an assert that it did not when listed")
    if not (sampling := case.sampling):
        return
    if numbers := sampling.broken_on_reuse:
        which = f"sample{'s' * (len(numbers) > 1)} {listed(list(map(str, numbers)))}"
        yield Diagnostic(f"{which} passed before, and failed on the same answers from the model")
    if "never_passed" in sampling.faults:
        yield Diagnostic("it is new, and passed none of its samples")
    if "crashed" in sampling.faults:
        count = Count.of(each.crash in sampling.new_crashes for each in sampling.drawn)
        kinds = listed(list(sampling.new_crashes))
        yield Diagnostic(f"{count} samples crashed with {kinds}, as none of the baseline's did")
    if case.failed_critically:
        count = Count.of(each.attempt.failed_critically for each in sampling.drawn)
        yield Diagnostic(f"a critical assert failed in {count} samples")


def violation_problem(violation: Violation) -> Diagnostic:
    if violation.changes:
        changes = changes_line(violation.changes, _MOST_NAMED)
        what = _CHANGED.get(violation.name, "it differs from the baseline")
        return Diagnostic(f"{what}: {changes}")
    meaning = _BROKEN_THRESHOLDS.get(violation.limit)
    return Diagnostic(f"{meaning} ({violation.text})" if meaning else violation.text)


def sample_counts(case: CaseResult) -> str:
    """Say how often a sampled case passed, after how often its baseline did."""
    if not (sampling := case.sampling):
        return ""
    before = f"{sampling.baseline} → " if sampling.baseline else ""
    return f"passed {before}{sampling.count}"


def labels(case: CaseResult) -> list[str]:
    """List what a reviewer should know before blaming the change."""
    found = [sample_counts(case)] if case.sampling else []
    if case.failed_critically or (case.definition.critical and not case.passed):
        found.append("critical")
    if case.fails_on_base and not case.passed:
        found.append("also fails on the base")
    if case.changes.inputs_changed:
        found.append("inputs changed")
    if (old := case.former_key) != case.key:
        found.append(f"renamed from {old.case_id if old.suite == case.key.suite else old}")
    if case.baseline and case.baseline.source == "accepted":
        found.append("baseline accepted on this pull request")
    if case.verdict == "fail" and not case.baseline:
        found.append("no baseline")
    if tries := len(case.attempts[1:]):
        every = "both" if tries == 1 else f"all {tries + 1}"
        found.append(f"passed on try {tries + 1}" if case.flaky else f"failed {every} tries")
    return found


def changed_facts(case: CaseResult) -> list[Change]:
    """List the changed facts and names. `behaviour` tells of tools."""
    return [change for change in shown_try(case).comparison.changes if change.kind != "tool"]


def unnamed_facts(case: CaseResult) -> list[Change]:
    """List the changed facts that no problem names."""
    broken = shown_try(case).comparison.broken
    named = {change for each in broken for change in each.changes[:_MOST_NAMED]}
    noise = ("tool_args",) if changed_actions(case) else ()  # lookups always vary
    return [fact for fact in changed_facts(case) if fact not in named and fact.kind not in noise]


def facts_line(case: CaseResult, *, values: bool = True) -> str:
    """Name those facts on one line. Without `values`, a field's whole value is left to the diff."""
    facts = [fact for fact in unnamed_facts(case) if values or fact.kind != "value"]
    return f"changed: {changes_line(facts)}" if facts else ""


def changes_line(changes: Sequence[Change], most: int = _MOST_FACTS) -> str:
    return listed([one_line(change.brief(160), 400) for change in changes], most, "; ")


def conversation(attempt: Attempt) -> Sequence[dict[str, Json]]:
    """Give the messages up to the last turn in which something broke."""
    turns = [each.turn for each in attempt.asserts if each.status in ("failed", "error")]
    if attempt.error or not turns or None in turns:
        return attempt.conversation
    return attempt.conversation[: 2 * max(filter(None, turns))]


def baseline_snapshot(case: CaseResult) -> Snapshot | None:
    """Give the baseline, as the sample of it that the shown try was compared with."""
    baseline = case.baseline.snapshot if case.baseline else None
    at = shown_try(case).comparison.baseline_sample
    if not (baseline and baseline.samples) or at is None:
        return baseline
    return replace(baseline, **vars(baseline.samples.passing[at]))


def has_passing_baseline(case: CaseResult) -> bool:
    """Whether it has a baseline, and that is not one of which every sample failed."""
    baseline = baseline_snapshot(case)
    return bool(baseline and (baseline.samples is None or baseline.samples.passing))


def behaviour(case: CaseResult) -> list[str]:
    """Describe how the tools and subcases differ from the baseline's, and any further samples."""
    found: list[str] = []
    attempt = shown_try(case).attempt
    # A run that crashed did not choose to leave its tools out, and actions say it better.
    if (baseline := baseline_snapshot(case)) and not (
        attempt.is_incomplete or changed_actions(case)
    ):
        changes = tool_changes(baseline.tool_calls, attempt.snapshot.tool_calls)
        found += islice(changes, _MOST_TOOL_CHANGES)
    for now_passes, title in (False, "newly failing"), (True, "newly passing"):
        names = [
            f"{flip.subcase} ({flip.metric})" if flip.metric else flip.subcase
            for flip in case.changes.flips
            if flip.now_passes == now_passes
        ]
        if names:
            found.append(f"{title}: {some_of(names, 8)}")
    if case.sampling and case.sampling.further:
        drawn = case.sampling.further_count
        tries = formats.plural(drawn.total, "more time")
        found.append(f"to rule out chance, it ran {tries}, and {drawn.passed or 'none'} passed")
    return found


def measurements(case: CaseResult) -> dict[str, str]:
    """Give the cost, the latency and a similarity that is gated. What says nothing is empty."""
    usage, comparison = case.usage, case.changes
    cost = formats.money(usage.cost) if usage.cost else ""
    if comparison.cost_delta and round(comparison.cost_delta, 6):
        cost = f"{formats.money(usage.cost)} ({formats.money_change(comparison.cost_delta)})"
    latency = formats.duration(usage.latency_ms) * (usage.latency_ms >= formats.NOTICED_MS)
    if abs(change := comparison.latency_delta_ms or 0) >= formats.NOTICED_MS:
        latency = f"{formats.duration(usage.latency_ms)} ({formats.duration_change(change)})"
    similarity = ""
    if comparison.similarity is not None and case.definition.thresholds.min_similarity:
        similarity = formats.score(comparison.similarity)
    return {"Similarity": similarity, "Cost": cost, "Latency": latency}


def metric_change(metric: MetricChange) -> str:
    return " → ".join(formats.metric_values(metric.baseline, metric.current, metric.type))


def replay_diff(case: CaseResult, most: int, width: int = 200) -> list[str]:
    """Give the lines of the first request that a replay missed. Later misses follow from it."""
    diff = next((finding.diff for finding in case.findings if finding.diff), None)
    return formats.first_lines(diff, most, width) if diff else []


def summary(case: CaseResult) -> str:
    """Sum up a case in one line, for a list."""
    if case.flaky:
        found = attempt_problems(case.attempts[0])
        reason = found[0].message if found else "outside the thresholds of its baseline"
        return f"first try: {reason}"
    if found := problems(case):
        drifted = found[0] in _drifts(case)
        return "; ".join(filter(None, [found[0].message, facts_line(case) * drifted]))
    return "; ".join(filter(None, [*behaviour(case)[:1], facts_line(case)]))


def tool_changes(old: Sequence[ToolCall], new: Sequence[ToolCall]) -> Iterator[str]:
    """Name the tools that were dropped, added, called more or less often, or reordered."""
    was, now = Counter(call.name for call in old), Counter(call.name for call in new)
    if dropped := [name for name in was if name not in now]:
        yield f"no longer calls {some_of(dropped)}"
    if added := [name for name in now if name not in was]:
        yield f"now calls {some_of(added)}"
    for name in was:
        if now[name] and now[name] != was[name]:
            yield f"calls {name} {how_often(now[name])} instead of {how_often(was[name])}"

    steady = {name for name in was if was[name] == now[name]}
    before, after = ([call for call in calls if call.name in steady] for calls in (old, new))
    if [call.name for call in before] != [call.name for call in after]:
        yield f"calls tools in another order: {_sequence(new)} instead of {_sequence(old)}"


def _sequence(calls: Sequence[ToolCall]) -> str:
    return some_of([call.name for call in calls], 8, " → ")
