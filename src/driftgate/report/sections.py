"""A run in reading order. Every surface takes its headline, groups and commands from here."""

import shlex
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from driftgate.core.wording import listed
from driftgate.report.case_text import changed_actions, had_outage
from driftgate.report.formats import one_line, plural
from driftgate.results.cause import CauseGroup
from driftgate.results.changes import Change, MetricChange
from driftgate.results.findings import Finding, FindingKind
from driftgate.results.run import LOW_RATE_FINDINGS, CaseResult, RunResult, RunVerdict
from driftgate.results.samples import PassRate
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import Spending

VERDICT_WORDS: dict[RunVerdict, str] = {"pass": "Passed", "fail": "Failed", "error": "No verdict"}
_BLOCKING_FINDINGS: dict[FindingKind, str] = {
    "suite_declined": "the pass rate fell",
    "tag_declined": "the pass rate of a tag fell",
    "below_min_pass_rate": "the pass rate is under its floor",
    "no_sample_passed": "no sample passed",
    "gate_weakened": "the gate was weakened",
    "missing_baseline": "baselines are missing",
    "llm_replay_unconsumed": "recorded calls were left unused",
}
_SHORT_CHANGE = 100
_READ_FIRST = ("store_new", "base_declined", "model_changed")
# The lines of a sampled suite's pass rate say what these findings say.
_TOLD_BY_RATES = ("suite_declined", "tag_declined", "suite_improved")


class Group(NamedTuple):
    """A kind of outcome. Each case is in exactly one."""

    id: str
    title: str
    counted_as: str
    word: str
    glyph: str


REGRESSED = Group("regressed", "Regressions", "regressed", "fail", "✕")
ERRORED = Group("errored", "Errored", "errored", "error", "!")
FELL = Group("fell", "Cases that passed less often", "passed less often", "less often", "↓")
CHANGED = Group("changed", "Changed, and still passing", "changed", "changed", "≠")
NEW = Group("new", "New cases", "new (no baseline)", "no baseline", "+")
FLAKY = Group("flaky", "Flaky", "flaky", "flaky", "~")
KNOWN = Group("known", "Known failures", "known failing", "known failure", "–")
PARTLY = Group("partly", "Cases with failed samples", "with failed samples", "partly", "◐")
PASSED = Group("passed", "Passed", "passed", "pass", "✓")
GROUPS = (REGRESSED, ERRORED, FELL, CHANGED, NEW, FLAKY, KNOWN, PARTLY, PASSED)


class NextCommand(NamedTuple):
    """Something to do next, and exactly what to type."""

    title: str
    command: str
    is_open: bool = False
    """It is shown even where the others are folded."""


def group_of(case: CaseResult) -> Group:
    if case.verdict == "fail":
        return REGRESSED if case.regressed else ERRORED
    if case.verdict != "pass":
        return NEW if case.verdict == "no_baseline" else KNOWN
    if case.sampling and case.sampling.count.failed:
        return FELL if case.sampling.change < 0 else PARTLY
    if case.flaky:
        return FLAKY
    return CHANGED if case.changes.changes else PASSED


def _worst_first(case: CaseResult) -> tuple[float, ...]:
    similarity = 1.0 if case.changes.similarity is None else case.changes.similarity
    return (
        case.fails_on_base,
        not (case.failed_critically or case.definition.critical),
        not changed_actions(case),
        case.sampling.change if case.sampling else -1.0,
        case.count.rate,
        -len(case.attempt.failed_asserts),
        -len(case.changes.broken),
        similarity,
    )


@dataclass(frozen=True)
class Sections:
    """A run's cases, findings and commands, sorted into the parts of a report."""

    run: RunResult

    @cached_property
    def cases(self) -> dict[Group, list[CaseResult]]:
        groups: dict[Group, list[CaseResult]] = {group: [] for group in GROUPS}
        for case in self.run.cases:
            groups[group_of(case)].append(case)
        for group in REGRESSED, ERRORED, FELL, CHANGED, PARTLY, PASSED:
            groups[group].sort(key=_worst_first)
        return groups

    @property
    def failures(self) -> list[CaseResult]:
        return self.cases[REGRESSED] + self.cases[ERRORED]

    @cached_property
    def worst(self) -> list[CaseResult]:
        """The cases that explain a red run: the failures, then those behind a pass rate."""
        behind = {key for f in self.run.findings if f.kind in LOW_RATE_FINDINGS for key in f.cases}
        failing = (*self.cases[FELL], *self.cases[PARTLY], *self.cases[NEW])
        candidates = [case for case in failing if case.key in behind and case.count.failed]
        fell = [case for case in candidates if group_of(case) == FELL]
        regressed, errored = self.cases[REGRESSED], self.cases[ERRORED]
        # An error has a cause of its own, so one is among the few that are shown in full.
        failures = [*regressed[:2], *errored[:1], *regressed[2:], *errored[1:]]
        if fell or any(c.key in behind and c.sampling and c.sampling.change < 0 for c in regressed):
            return failures + fell
        return failures + sorted(candidates, key=_worst_first)  # under a floor, though none fell

    @cached_property
    def changed_actions(self) -> list[tuple[str, list[CaseKey]]]:
        """Each way in which the worst cases act differently, and those cases. Most come first."""
        groups: dict[str, dict[CaseKey, Change]] = {}
        for case in self.worst:
            for change in (change for each in changed_actions(case) for change in each.changes):
                groups.setdefault(_kind_of_action(change), {}).setdefault(case.key, change)
        found = []
        for kind, own in sorted(groups.items(), key=lambda group: -len(group[1])):
            first, *others = dict.fromkeys(own.values())
            is_exact = first.old and first.new and not others and len(str(first)) < _SHORT_CHANGE
            found.append((one_line(str(first) if is_exact else kind, 200), list(own)))
        return found

    @property
    def actions_title(self) -> str:
        count = len({key for _, keys in self.changed_actions for key in keys})
        return f"{plural(count, 'case')} act{'s' * (count == 1)} differently"

    @cached_property
    def rates(self) -> list[tuple[str, PassRate]]:
        """The sampled suites, worst first, each with its name if the run has several suites."""
        named = [
            (suite.name if self.run.suites[1:] else "", suite.rate)
            for suite in self.run.suites
            if suite.rate and suite.rate.count.total
        ]
        return sorted(named, key=lambda each: _lowest_first(each[1]))

    def could_have_missed(self, passes: PassRate) -> bool:
        """Whether chance could hide a fall in a green run. It cannot if no answer was new."""
        spending = self.run.spending or Spending()
        all_reused = (spending.reused or self._accepted) and not spending.made
        steady = passes.change and not passes.change.change
        return self.run.verdict == "pass" and not (all_reused and steady)

    @cached_property
    def causes(self) -> list[CauseGroup]:
        """The causes worth a line. A changed answer is the weakest evidence, so it comes last."""
        errored = {case.key for case in self.cases[ERRORED]}

        culprits = self.run.proof.culprits if self.run.proof else ()
        proven = {key for culprit in culprits for key in culprit.cases}

        def explains(group: CauseGroup) -> bool:
            if proven.intersection(group.regressed):  # the proof says it better
                return False
            if group.cause.part == "calls":  # a call that a crash cut off is the crash's effect
                return not errored.issuperset((*group.regressed, *group.changed))
            return bool(group.regressed) or group.cause.kind != "answer"

        groups = filter(explains, self.run.causes)
        return sorted(groups, key=lambda group: (not group.regressed, group.cause.kind == "answer"))

    @cached_property
    def _accepted(self) -> int:
        """How many cases are compared with a baseline that was accepted on this pull request."""
        return sum(bool(c.baseline and c.baseline.source == "accepted") for c in self.run.cases)

    @cached_property
    def rate_findings(self) -> list[Finding]:
        """The findings that `rates` tell, and that are therefore in no other list."""
        sampled = {suite.name for suite in self.run.suites if suite.rate and suite.rate.change}
        return [
            finding
            for finding in self.run.findings
            if finding.kind in _TOLD_BY_RATES
            and finding.cases
            and finding.cases[0].suite in sampled
        ]

    @cached_property
    def _findings(self) -> list[Finding]:
        return [finding for finding in self.run.findings if finding not in self.rate_findings]

    @property
    def headline(self) -> str:
        return f"{VERDICT_WORDS[self.run.verdict]}: {self._reason()}"

    def _reason(self) -> str:
        run = self.run
        if not run.cases:
            return "no case ran" if run.verdict == "pass" else "the run stopped before any case"
        if run.verdict == "pass":
            return self._why_it_passed()
        if run.verdict == "error":
            return f"{plural(len(run.cases), 'case')} ran, but the run cannot be judged"
        return self._why_it_failed()

    def _why_it_passed(self) -> str:
        cases = plural(len(self.run.cases), "case")
        reason = f"no regressions in {cases}"
        if not any(case.baseline for case in self.run.cases):
            reason = f"{cases}, no baseline to compare with yet"
        if self._accepted:
            reason += f", with {self._accepted:,} accepted on this pull request"
        if crashed := self._newly_crashed:
            samples, kinds = plural(len(crashed), "sample"), listed(sorted(set(crashed)), 3)
            reason += f", but {samples} crashed with {kinds}, as none did before"
        if self.run.context.shard and any(r.change is None for _, r in self.rates):
            reason += "; pass rates are judged when the shards are merged"
        return reason

    @cached_property
    def _newly_crashed(self) -> list[str]:
        """The kind of each crash that the baselines lack, and that is too rare to block."""
        samplings = (case.sampling for case in self.run.cases if case.sampling)
        return [
            s.crash
            for each in samplings
            for s in each.drawn
            if s.crash and s.crash in each.new_crashes
        ]

    def _why_it_failed(self) -> str:
        kinds = self._blocking_kinds
        if "suite_declined" in kinds:
            kinds = kinds - {"tag_declined"}
        reasons = {kind: text for kind, text in _BLOCKING_FINDINGS.items() if kind in kinds}
        failing = [group for group in (REGRESSED, ERRORED) if self.cases[group]]
        # Cases whose own pass rates fell are part of their suite's fall.
        faults = {case.sampling and case.sampling.faults for case in self.cases[REGRESSED]}
        if faults == {("declined",)} and "suite_declined" in kinds:
            failing.remove(REGRESSED)
        if not failing:
            return " and ".join(reasons.values()) or "see below"
        first, *others = ((len(self.cases[group]), group.counted_as) for group in failing)
        head = f"{first[0]:,} of {plural(len(self.run.cases), 'case')} {first[1]}"
        fell = [text for kind, text in reasons.items() if kind in LOW_RATE_FINDINGS and self.rates]
        return ", and ".join([*fell[:1], head, *(f"{n:,} {what}" for n, what in others)])

    @cached_property
    def _blocking_kinds(self) -> set[FindingKind]:
        return {finding.kind for finding in self.run.findings if finding.severity == "error"}

    @property
    def counts(self) -> list[str]:
        counts = [
            f"{len(cases):,} {group.counted_as}" for group, cases in self.cases.items() if cases
        ]
        if self.run.removed:
            counts.append(f"{len(self.run.removed):,} removed")
        if self.gate_changes:
            counts.append(plural(len(self.gate_changes), "gate change"))
        return counts

    @cached_property
    def alerts(self) -> list[Finding]:
        """The findings shown before any case: what blocks the run, or changes how it reads."""
        findings = [finding for finding in self._findings if _section_of(finding) == "alerts"]
        return sorted(findings, key=lambda finding: finding.kind != "store_new")

    @cached_property
    def gate_changes(self) -> list[Finding]:
        findings = [finding for finding in self._findings if _section_of(finding) == "gate"]
        return sorted(findings, key=lambda finding: finding.severity != "error")

    @cached_property
    def notices(self) -> list[Finding]:
        return [finding for finding in self._findings if _section_of(finding) == "notices"]

    @cached_property
    def metric_changes(self) -> list[tuple[CaseResult, MetricChange]]:
        pairs = ((case, metric) for case in self.run.cases for metric in case.changes.metrics)
        changes = [(case, metric) for case, metric in pairs if metric.baseline != metric.current]
        return sorted(changes, key=lambda change: not change[1].regressed)

    def name(self, key: CaseKey) -> str:
        """Name a case, with its suite only when the run has more than one."""
        return key.case_id if self._suites == {key.suite} else str(key)

    @cached_property
    def _suites(self) -> set[str]:
        return {case.key.suite for case in self.run.cases}

    @cached_property
    def _shared_ids(self) -> set[str]:
        counts = Counter(case.key.case_id for case in self.run.cases)
        return {case_id for case_id, count in counts.items() if count > 1}

    def reproduce(self, case: CaseResult) -> str | None:
        """Write the command that reproduces one case, if the run has a bundle."""
        name = str(case.key) if case.key.case_id in self._shared_ids else case.key.case_id
        command = self.run.commands.reproduce
        return command and f"{command} --case {shlex.quote(name)}"

    @cached_property
    def next_commands(self) -> list[NextCommand]:
        """What to do next. The first is the main step."""
        commands = self.run.commands
        reproduce, prove, accept = [], [], []
        only_outages = self.worst and all(map(had_outage, self.worst))
        is_red = self.run.verdict != "pass" and self.run.cases
        if is_red and commands.reproduce and not only_outages:
            is_one_case = len(self.worst) == len(self.failures) == 1
            command = self.reproduce(self.worst[0]) if is_one_case else commands.reproduce
            lines = filter(None, (commands.download, command))
            reproduce.append(NextCommand("Reproduce", "\n".join(lines)))
        if commands.bisect and not self.run.proof:
            whole = "\n".join(filter(None, (commands.download, commands.bisect)))
            prove.append(NextCommand("To prove which edit did it", whole, is_open=True))
        if purpose := self._what_accepting_does():
            if commands.accept_comment:
                accept.append(NextCommand(f"{purpose}, comment", commands.accept_comment))
            if commands.accept:
                title = "Or accept in a shell" if commands.accept_comment else purpose
                accept.append(NextCommand(title, commands.accept))
        first, second = (reproduce, accept[:1]) if self._needs_a_fix else (accept[:1], reproduce)
        steps = first + prove + second + accept[1:]
        return [step._replace(is_open=True) for step in steps[:1]] + steps[1:]

    @property
    def caveat(self) -> str | None:
        """A warning for when accepting is offered, and would leave the run red."""
        offered = self._what_accepting_does() and self.run.commands.accept
        if offered and self._needs_a_fix:
            return "Accepting does not waive a failed assert or an error: fix those first."
        return None

    @cached_property
    def _needs_a_fix(self) -> bool:
        """Whether something blocks that accepting would not clear."""
        floors = self._blocking_kinds & {"below_min_pass_rate", "no_sample_passed"}
        # A new baseline lifts a suite whose samples only differ from the old one.
        is_low = floors and any(c.sampling and c.sampling.under_floor for c in self.run.cases)
        return bool(is_low) or any(c.findings or not c.can_be_accepted for c in self.failures)

    def _what_accepting_does(self) -> str | None:
        """Give the title of the accept command, or None if there is nothing to accept."""
        if self.run.verdict == "error" or self.run.overrides:
            return None
        kinds = {finding.kind for finding in self.run.findings}
        changed = any(case.can_be_accepted and not case.findings for case in self.failures)
        declined = kinds.intersection(LOW_RATE_FINDINGS) and self.run.acceptable_keys
        if changed or declined or self.gate_changes or self.run.removed:
            return "If the change is intended"
        if "suite_improved" in kinds:
            return "To keep the gain"
        new = any(case.blessable for case in self.cases[NEW])
        return "To give the new cases a baseline" if new else None


def _kind_of_action(change: Change) -> str:
    if change.old and change.new:
        return f"{change.tool} is done differently"
    return f"now does {change.tool}" if change.new else f"no longer does {change.tool}"


def _lowest_first(passes: PassRate) -> tuple[bool, float]:
    changes = passes.change, *(tag.change for tag in passes.tags)
    blocks = any(change and change.declined for change in changes)
    return not blocks, passes.change.change if passes.change else 0.0


def _section_of(finding: Finding) -> Literal["gate", "alerts", "notices"]:
    if finding.kind == "gate_weakened":
        return "gate"
    return "alerts" if finding.severity == "error" or finding.kind in _READ_FIRST else "notices"
