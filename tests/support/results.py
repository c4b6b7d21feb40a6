"""Builders of finished runs, for tests and benchmarks of what renders them."""

import random
from dataclasses import replace

from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.results.attempt import AssertResult, Attempt, Sample, Sampling
from driftgate.results.baselines import Baseline, BaseRun, Blessing, VersionInfo
from driftgate.results.cause import Cause, CauseGroup
from driftgate.results.changes import Change, Comparison, Flip, MetricChange, Violation
from driftgate.results.findings import Finding
from driftgate.results.run import (
    CaseResult,
    Commands,
    PairedTest,
    RunContext,
    RunResult,
    SuiteResult,
)
from driftgate.results.samples import Count, PassRate, RateChange, Score, TagRate
from driftgate.results.snapshot import (
    BaselineSamples,
    CaseKey,
    Definition,
    Metric,
    NodeRun,
    PassingSample,
    Snapshot,
    Subcase,
    ToolCall,
)
from driftgate.results.spending import Spending
from driftgate.results.transcript import TranscriptCall, TranscriptEntry

PATH = "evals/support.yaml"
VERSION = VersionInfo(
    "5d41402abc4b2a76b9719d911017c592",
    Blessing("bless", "2026-03-01T09:30:00Z", "tester", "new refund policy", "main", "b0" * 20),
    cases=12,
)
PULL_REQUEST = RunContext(commit="c1" * 20, pr=7, pr_head="a1b2c3d4e5" * 4)
COMMANDS = Commands(
    download="gh run download 42 -n driftgate-default-bundle-1 -D bundle",
    reproduce='docker run --rm -v "$PWD:/repo" -w /repo IMAGE reproduce bundle',
    accept="gh workflow run driftgate-bless.yml -f pr=7 -f sha=a1b2c3d",
    accept_comment="/driftgate accept a1b2c3d",
)


def snapshot(output="Hello.", *, inputs=None, nodes=None, tools=(), path=PATH, **fields):
    return Snapshot(
        Definition(path, inputs=inputs or {}),
        nodes=(NodeRun("agent", "completed", (output,)),) if nodes is None else nodes,
        tool_calls=tuple(ToolCall(*call) for call in tools),
        **{"cost": 0.002, "latency_ms": 800, **fields},
    )


def check(status="failed", reason='"refund" is not in the output', type="contains", line=14):
    return AssertResult(0, type, status, reason, Location(PATH, line))


def case(name="greeting", *, old="Hello.", new=None, suite="support", line=10, **options):
    """`old` and `new` are outputs or snapshots; no `old` means no baseline. Other options are
    fields of the attempt, the comparison or the case."""

    def take(kind):
        return {key: options.pop(key) for key in list(options) if key in kind.__dataclass_fields__}

    def as_snapshot(value):
        return value if isinstance(value, Snapshot) else snapshot(value)

    key = CaseKey(suite, name)
    attempt = Attempt(as_snapshot(old if new is None else new), **take(Attempt))
    comparison = Comparison(
        **{"similarity": 1.0, "cost_delta": 0.0, "latency_delta_ms": 0, **take(Comparison)}
    )
    baseline = None
    if old is not None:
        was = CaseKey(suite, options.pop("renamed_from", name))
        baseline = Baseline(was, as_snapshot(old), "s1", VERSION.id, "run-0", "ancestry")
    failed = not attempt.blessable or comparison.broken or options.get("findings")
    fields = {
        "verdict": "fail" if failed else "pass" if baseline else "no_baseline",
        "attempts": (*options.pop("earlier", ()), attempt),
        "baseline": baseline,
        "comparison": comparison if baseline and not attempt.error else None,
        "spend": attempt.snapshot.cost,
        **options,
    }
    return CaseResult(key, Location(attempt.snapshot.definition.path, line), "run-1", **fields)


def finding(kind, severity, message, line=None, fix=None, diff=None, **details):
    location = Location(PATH, line) if line else None
    return Finding(kind, severity, Diagnostic(message, location, fix), details, diff=diff)


def run(*cases, paired=None, **fields):
    suites = {}
    for result in cases:
        suites.setdefault(result.key.suite, []).append(result)
    blocked = any(item.severity == "error" for item in fields.get("findings", ()))
    defaults = {
        "verdict": "fail" if blocked or any(item.verdict == "fail" for item in cases) else "pass",
        "executed_at": "2026-03-02T10:15:00Z",
        "suites": tuple(_suite(name, members, paired) for name, members in suites.items()),
        "versions": (VERSION,) if any(item.baseline for item in cases) else (),
    }
    return RunResult(cases=cases, **{**defaults, **fields})


def _suite(name, cases, paired):
    passed = sum(item.first_try_passed for item in cases)
    rate = passed / len(cases)
    interval = max(rate - 0.2, 0.0), min(rate + 0.1, 1.0)
    return SuiteResult(name, cases[0].location.path, len(cases), passed, interval, paired)


def stopped_run():
    problem = finding("cannot_judge", "error", 'unknown key "treshold"', 3, 'write "thresholds"')
    return run(verdict="error", findings=(problem,), context=PULL_REQUEST, commands=COMMANDS)


def trend(count=24, total=14):
    return tuple(
        BaseRun(
            f"2026-02-{day + 1:02}T08:00:00Z",
            "main",
            f"{day:02}" * 20,
            "default",
            ("evals",),
            total,
            total - 1 - (day % 5 == 0),
            None if day == 3 else 0.026 + day % 4 / 1000,
            11_000 + day * 37 % 900,
            {"refund classifier/correct": 0.9 + day % 3 / 100},
        )
        for day in range(count)
    )


def _regressions():
    question = {"question": "My order 1042 arrived broken. Can I get my money back?"}
    yield case(
        "broken-item",
        old=snapshot(
            "I'm sorry about that. I found order 1042, delivered on 3 March. You can have a full "
            "refund within 30 days, and I have emailed you a prepaid return label.",
            inputs=question,
            tools=[("find_order", {"id": "1042"}), ("send_label", {"order": "1042"})],
        ),
        new=snapshot(
            "I'm sorry about that. You can have store credit within 14 days, and I have emailed "
            "you a prepaid return label.",
            inputs=question,
            tools=[("send_label", {"order": "1042"})],
            cost=0.0014,
            latency_ms=610,
        ),
        asserts=(
            check(),
            check(reason="It offers credit, not the money back.", type="llm_judge", line=15),
            check("passed", "The tone is polite.", "llm_judge", 17),
        ),
        similarity=0.71,
        cost_delta=-0.0006,
        latency_delta_ms=-190,
    )

    def triage(value):
        plan = NodeRun("plan", "completed", ("Classify, then route.",), terminal=False)
        return snapshot(nodes=(plan, NodeRun("route", "completed", (value,))))

    yield case(
        "triage",
        old=triage({"queue": "billing", "priority": 1, "tags": ["invoice"], "lang": "en"}),
        new=triage({"queue": "general", "priority": 1, "tags": ["invoice", "late"], "lang": "en"}),
        line=31,
        similarity=0.6,
        broken=(Violation("min_similarity", "min_similarity: 0.6000 < 0.85", 0.6, 0.85),),
        inputs_changed=True,
        renamed_from="routing",
        fails_on_base=True,
    )

    def corpus(rate):
        metric = Metric("correct", "bool", 50, rate)
        rows = (Subcase("T-17", "passed"), Subcase("T-42", "passed"))
        return snapshot(nodes=(), path="evals/refunds.py", metrics=(metric,), subcases=rows)

    yield case(
        "refund classifier",
        suite="evals/refunds.py",
        old=corpus(0.92),
        new=corpus(0.88),
        line=4,
        similarity=None,
        broken=(
            Violation("metric", "metric correct: pass rate fell from 92.0% to 88.0% (allowed: 0)"),
        ),
        metrics=(MetricChange("correct", "bool", 0.92, 0.88, True),),
        flips=(Flip("T-17", "correct", False), Flip("T-42", "correct", False)),
    )


def _errored():
    crashed = snapshot(nodes=(NodeRun("agent", "failed"),), status="failed")
    yield case(
        "empty-cart",
        new=crashed,
        line=44,
        error=Diagnostic("KeyError: 'items'", Location("app/agent.py", 52)),
        log="looking up cart 77\nKeyError: 'items'\n",
    )
    diff = "--- recorded\n+++ actual\n-You are a support agent.\n+You are a terse support agent."
    mismatch = finding(
        "llm_replay_mismatch",
        "error",
        "the request differs from the recorded one",
        fix="record again: `driftgate run --record traffic.json`",
        diff=diff,
    )
    yield case("opening-hours", line=50, findings=(mismatch,))


def eventful_run():
    """Something of every kind that a report shows."""
    result = run(
        *(case(f"faq-{number}", line=60 + number) for number in range(1, 7)),
        *reversed(list(_regressions())),
        *_errored(),
        case("gift-card", old=None, new="Gift cards never expire.", line=70),
        case("late-parcel", earlier=(Attempt(snapshot(), (check(),)),), line=75),
        case("two-orders", asserts=(check(line=82),), verdict="known_failure", line=80),
        findings=(
            finding("gate_weakened", "warning", "triage: min_similarity fell from 0.9 to 0.85", 33),
            finding("now_passing", "info", "faq-6 is listed in known_failing and now passes", 5),
        ),
        removed=(CaseKey("support", "warranty"),),
        context=PULL_REQUEST,
        base_commit="b0" * 20,
        commands=COMMANDS,
        trend=trend(),
    )
    first, *others = result.suites
    paired = PairedTest(3, 0, 0.125, declined=False)
    return replace(result, suites=(replace(first, paired=paired), *others))


def run_saying(text):
    """The text in every place where a user's or a model's words reach a report."""
    place = Location(text, 3)
    diagnostic = Diagnostic(text, place, text)
    old = snapshot("before", inputs={text: "before"}, tools=[("before", {})])
    new = snapshot(
        inputs={text: text},
        nodes=(NodeRun(text, "completed", (text,)), NodeRun("agent", "completed", (text,))),
        tools=[(text, {text: text})],
        subcases=(Subcase(text, "failed", message=text),),
        metrics=(Metric(text, "number", 1, 1.0),),
        path=text,
    )
    findings = tuple(
        Finding(kind, severity, diagnostic, diff=text)
        for kind, severity in [
            ("store_new", "info"),
            ("gate_weakened", "error"),
            ("notice", "warning"),
        ]
    )
    cause = Cause("request", "tool_definition", text, f"a {text}", f"b {text}", (), place, 0)
    rewrite = Cause("request", "option", text, "a\nb", text)
    rate = PassRate(Count(1, 2), (0, 1), rate_change(1, 0.5, (-1, 0), declined=True))
    result = run(
        case(
            text,
            suite=text,
            cause=cause,
            transcript=transcript(text, result=text, reasoning=text),
            base_transcript=transcript(),
            changes=(Change("id", text, "x", text),),
            conversation=({"role": text, "content": text},),
            old=old,
            new=new,
            asserts=(AssertResult(0, "contains", "failed", text, place),),
            broken=(Violation("metric", text),),
            metrics=(MetricChange(text, "number", 2.0, 1.0, True),),
            flips=(Flip(text, text, False),),
            renamed_from=f"{text}!",
            description=text,
        ),
        case(
            "fields", old={text: 1}, new={text: text}, broken=(Violation("min_similarity", text),)
        ),
        case("crash", error=diagnostic, log=text, findings=findings[2:]),
        case(text, old=None, new=text),
        case(f"{text}?", old=text, asserts=(check("passed", text),)),
        findings=findings,
        removed=(CaseKey(text, text),),
        context=RunContext(commit="c1" * 20, branch=text, gate=text),
        versions=(VersionInfo("v1", Blessing("bless", text, text, text, text, text), 1),),
        commands=Commands(reproduce=f"driftgate run {text}", accept=f"driftgate bless {text}"),
        trend=(replace(trend(1)[0], branch=text),),
        causes=tuple(CauseGroup(each, (CaseKey(text, text),)) for each in (cause, rewrite)),
    )
    rate = replace(rate, tags=(TagRate(text, rate.count, rate.change),))
    return replace(result, suites=(replace(result.suites[0], rate=rate), *result.suites[1:]))


ENGLISH = (
    "the",
    "order",
    "refund",
    "parcel",
    "was",
    "sent",
    "on",
    "Monday",
    "you",
    "can",
    "return",
)


def large_run(total, failures, *, words=ENGLISH, length=170):
    """Seeded. Outputs have `length` words; a failure has one in ten changed, a pass one in 50."""
    rng = random.Random(7)

    def one(number):
        failed = number >= total - failures
        old = rng.choices(words, k=length)
        new = list(old)
        for position in rng.sample(range(length), length // (10 if failed else 50)):
            new[position] = rng.choice(words).upper() + "s"
        inputs = {"question": " ".join(rng.choices(words, k=15))}
        first = check(reason=" ".join(new[:40]), line=number + 1) if failed else check("passed", "")
        return case(
            f"ticket-{number:05}",
            old=snapshot(" ".join(old), inputs=inputs),
            new=snapshot(" ".join(new), inputs=inputs),
            line=number + 1,
            asserts=(first, check("passed", "matches", "regex"), check("passed", "ok", "equals")),
            similarity=1 - (number + 1) / total / (2 if failed else 20),
        )

    return run(*map(one, range(total)), context=PULL_REQUEST, commands=COMMANDS, trend=trend())


def transcript(prompt="Refund within 30 days.", *, turns=2, result="delivered", reasoning=""):
    """Each turn but the last asks for a tool, and the next one sends its result."""
    calls = []
    sent = (TranscriptEntry("system", prompt), TranscriptEntry("user", "Can I return it?"))
    for turn in range(1, turns):
        asks = TranscriptEntry("tool_call", f'{{"page": {turn}}}', "find_order")
        calls.append(TranscriptCall("gpt-4o", sent, (asks,), 0.0012, 640))
        sent = (TranscriptEntry("tool_result", f"{turn}: {result}", "find_order"),)
    answer = (TranscriptEntry("assistant", "Done."),)
    return (*calls, TranscriptCall("gpt-4o", sent, answer, 0.0034, 1200, reasoning=reasoning))


def sampled(name, before, after, *, faults=(), scores=(), **options):
    """A case of which `before` of five samples passed in the baseline, and `after` do now."""
    good, bad = snapshot("I have refunded it."), snapshot("I can offer store credit.")
    attempts = [Attempt(good)] * after + [Attempt(bad, (check(),))] * (5 - after)
    samples = tuple(Sample(number, each) for number, each in enumerate(attempts, 1))
    old = replace(good, samples=BaselineSamples(5, (PassingSample(good.nodes),) * before))
    return case(
        name,
        old=old,
        attempts=(attempts[-1 if faults else 0],),
        verdict="fail" if faults else "pass",
        sampling=Sampling(
            samples,
            baseline=Count(before, 5),
            faults=faults,
            scores=scores,
            shown=5 if faults else 1,
        ),
        **options,
    )


def rate_change(before, after, interval, *, declined=False, gained=False):
    return RateChange(50, before, after, interval, 0.001, 0.005, declined, gained, could_miss=0.12)


def sampled_run(change, *, tags=(), findings=(), **fields):
    cases = (
        sampled("steady", 5, 5, scores=(Score("checks:grounded", 0.7, 0.9),)),
        sampled("slipped", 4, 3),
        sampled("collapsed", 5, 1),
        sampled("never-worked", 0, 0),
    )
    keys = tuple(each.key for each in cases)
    findings = tuple(replace(each, cases=keys) for each in findings)
    result = run(*cases, findings=findings, context=PULL_REQUEST, commands=COMMANDS, **fields)
    rate = PassRate(Count(78, 250), (0.26, 0.37), change, tags)
    return replace(result, suites=(replace(result.suites[0], rate=rate),))


PROMPT_EDIT = Cause(
    "request",
    "system_prompt",
    old="Refund within 30 days.",
    new="Refund within 14 days.",
    edits=(("30", "14"),),
    location=Location("prompts/policy.md", 12),
    call=0,
)


def declined_run():
    """A sampled suite whose pass rate fell after an edit to its prompt."""
    fall = rate_change(0.8, 0.2, (-0.7, -0.4), declined=True)
    keys = CaseKey("support", "collapsed"), CaseKey("support", "slipped")
    return sampled_run(
        rate_change(0.42, 0.31, (-0.17, -0.05), declined=True),
        tags=(TagRate("refunds", Count(4, 20), fall),),
        findings=(finding("suite_declined", "error", "support declined by more than chance", 1),),
        causes=(CauseGroup(PROMPT_EDIT, keys),),
        spending=Spending(made=100, reused=150, spent=1.2, saved=1.8),
    )
