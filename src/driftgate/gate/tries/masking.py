"""Masks the secrets of a try and its baseline, so that a verdict does not depend on who knows them.

Asserts see answers as the model gave them. A fixture lacks their secrets, so it also keeps how
the asserts came out.
"""

import json
from dataclasses import replace

from driftgate.core.diagnostics import Diagnostic
from driftgate.core.redaction import MASK, REDACTED, Redactor, holds_mask, map_texts
from driftgate.llm.gateway import Session
from driftgate.llm.replay.matching import filling, fingerprint
from driftgate.llm.replay.turn import LiveAssert, LiveChecks
from driftgate.results.attempt import AssertResult, Attempt
from driftgate.results.baselines import Baseline, BaseState
from driftgate.results.snapshot import Metric, Snapshot

_FAILED_LIVE = Diagnostic(
    "it failed when it was recorded, on an answer that held a secret which this replay lacks",
    fix="run it live to see the failure, and record again once it passes",
)


def with_secrets_masked(attempt: Attempt, session: Session) -> Attempt:
    """Redact a try. In a replay, give it the results that its asserts had with their secrets."""
    attempt = session.redactor.apply(attempt)
    if live := session.live_checks:
        return _as_it_was_live(attempt, live, session.got_masks)
    if not session.replaying and session.answers_held_secret:
        asserts = tuple(
            LiveAssert(_written(attempt, each), each.status, each.reason)
            for each in attempt.asserts
        )
        snapshot = attempt.snapshot
        checks = LiveChecks(_evidence(snapshot), asserts, attempt.passed, snapshot.metrics)
        session.record_checks(checks)
    return attempt


def aligned_baseline(
    baseline: Baseline | None, current: Snapshot, redactor: Redactor
) -> Baseline | None:
    """Redact a baseline, and spell its secrets as the try that it is compared with does."""
    if baseline is None or _texts_are_equal(baseline.snapshot, current):
        return baseline
    snapshot = redactor.aligned(baseline.snapshot, current)
    return baseline if snapshot is baseline.snapshot else replace(baseline, snapshot=snapshot)


def without_secrets(base_state: BaseState, redactor: Redactor) -> BaseState:
    """Redact what was stored before one of its texts became a secret."""
    baselines, expected = redactor.apply((base_state.baselines, base_state.expected))
    return replace(base_state, baselines=baselines, expected=expected)


def _texts_are_equal(old: Snapshot, new: Snapshot) -> bool:
    def texts(each: Snapshot) -> object:
        nodes = [(node.id, node.outputs, node.error) for node in each.nodes]
        did = each.tool_calls, each.state
        return each.definition, nodes, did, each.subcases, each.metrics, each.samples

    return texts(old) == texts(new)


def _as_it_was_live(attempt: Attempt, live: LiveChecks, got_masks: bool) -> Attempt:
    """Give a replayed try the results that it had live, wherever a mask could change them."""
    snapshot = attempt.snapshot
    is_same = snapshot.definition.kind == "case" and _evidence(snapshot) == live.evidence
    still_leaks = holds_mask((snapshot.nodes, snapshot.tool_calls, snapshot.state))

    def as_live(result: AssertResult) -> AssertResult:
        written = _written(attempt, result)
        for each in live.asserts:
            holds = is_same or (still_leaks and each.status == "failed")
            # A comparison with the baseline is of redacted outputs, and the baseline may be new.
            if holds and result.type != "no_worse" and filling(each.written, written) is not None:
                return replace(result, status=each.status, reason=each.reason, brief="")
        return result

    if snapshot.definition.kind == "case":
        attempt = replace(attempt, asserts=tuple(map(as_live, attempt.asserts)))
    elif got_masks:
        recorded = {(metric.name, metric.type): metric for metric in live.metrics}
        metrics = tuple(_worse(m, recorded.get((m.name, m.type), m)) for m in snapshot.metrics)
        attempt = replace(attempt, snapshot=replace(snapshot, metrics=metrics))
    # User code made the check, and cannot make it again without the secret.
    failed_in_code = snapshot.definition.kind == "block" or not any(
        each.status in ("failed", "error") for each in live.asserts
    )
    if got_masks and attempt.passed and not live.passed and failed_in_code:
        return replace(attempt, error=_FAILED_LIVE)
    return attempt


def _worse(replayed: Metric, live: Metric) -> Metric:
    """Take the worse of two values, so that neither a mask nor a recording hides a fall."""
    better = replayed.better or ("higher" if replayed.type == "bool" else None)
    if better is None or replayed.value is None or live.value is None:
        return replayed
    worst = min if better == "higher" else max
    return replace(replayed, value=worst(replayed.value, live.value))


def _written(attempt: Attempt, result: AssertResult) -> str:
    """Write down an assert, so that it is known again unless it was edited."""
    asserts = attempt.snapshot.definition.asserts
    if result.index is not None and result.index < len(asserts):
        return json.dumps(asserts[result.index], sort_keys=True)
    of_nodes = [each for each in attempt.asserts if each.index is None]
    place = next((at for at, each in enumerate(of_nodes) if each is result), None)
    return json.dumps(
        [place, [a for a in asserts if a["type"] == "node_assertion"]], sort_keys=True
    )


def _evidence(snapshot: Snapshot) -> str:
    state = () if snapshot.state is None else (snapshot.state,)
    seen = ([node.outputs for node in snapshot.nodes], snapshot.tool_calls, *state)
    return fingerprint(map_texts(seen, lambda text: MASK.sub(REDACTED, text)))
