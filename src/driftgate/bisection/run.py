"""Bisects one red run: from its cases and the checkout's diff to a proof."""

import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import chdir
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from driftgate.bisection.edits import Edit, edits_since
from driftgate.bisection.scratch import Scratch
from driftgate.bisection.search import EditSearch, Findings
from driftgate.bisection.trials import Trials, broke_a_mean
from driftgate.clients.git import Checkout, Git
from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.core.parallel import Stop
from driftgate.gate.checkout import uncommitted_work
from driftgate.gate.planning.plan import plan_run
from driftgate.gate.settings import Host, RunSettings
from driftgate.llm.replay.recording import Recording
from driftgate.report.formats import plural
from driftgate.results.proof import Culprit, Proof
from driftgate.results.run import CaseResult, RunResult
from driftgate.results.samples import Count, CountPair
from driftgate.results.snapshot import CaseKey
from driftgate.runner.workers.interpreter import choose_python

_DEMANDS = attrgetter("inputs", "turns", "user", "setup", "asserts", "thresholds", "unchanged")


def bisect_run(
    run: RunResult,
    base: str,
    base_answers: Recording | None,
    settings: RunSettings,
    host: Host,
    own_files: Collection[Path] = (),
) -> Proof:
    """Find the edits since the commit `base` that break a run's regressed cases.

    `own_files` are driftgate's, and no edits. Raises NoVerdict when there is nothing to search.
    """
    git, cases = Git(host.environment), run.regressed_cases
    checkout = git.checkout()
    assert checkout
    paths = tuple(sorted({case.definition.path for case in cases.values()}))
    plan = plan_run(paths, host)
    if gone := [key for key in cases if key not in plan.cases]:
        raise no_verdict(f"the case {gone[0]} is gone since that run", fix="run the gate again")
    python = None
    if any(plan.cases[key].has_user_code for key in cases):
        python = choose_python(settings.python, settings.install, host.environment, host.announce)
    settings = replace(
        settings, paths=paths, python=python, reuse="true", keep_traffic=True, record=None
    )
    names = {*git.changed_since(base), *uncommitted_work(checkout, own_files)}
    with tempfile.TemporaryDirectory(prefix="driftgate-bisect-") as folder:
        scratch = Scratch(checkout.root, Path(folder))
        edits = edits_since(base, list(filter(scratch.holds, names)), checkout.root, git)
        described = {edit: edit.described(checkout.root) for edit in edits}
        environment = scratch.environment(host.environment, python, _names(git, checkout))
        host = replace(host, environment=environment)
        with chdir(scratch.root / Path.cwd().relative_to(checkout.root)):
            edits = _without_edits_to_cases(edits, scratch, paths, host)
            if not edits:
                raise no_verdict(
                    f"nothing but cases and their checks has changed since {base[:12]}",
                    fix="if the change began earlier, name a commit before it with --base",
                )
            host.announce(f"Bisecting {plural(len(edits), 'edit')} since {base[:12]}.")
            trials = Trials(scratch, edits, cases, base_answers, settings, host)
            counts = {key: _counts(case) for key, case in cases.items()}
            search, stopped = EditSearch(len(edits), counts, trials.draw), None
            try:
                search.run()
            except Stop as stop:
                stopped = stop.diagnostic.message
    found = search.findings
    doubts = {key: _doubt(cases[key], key in trials.reached) for key in found.not_the_change}
    found.not_the_change = [key for key, doubt in doubts.items() if not doubt]
    culprits = (
        Culprit(tuple(described[edits[number]] for number in sorted(each.edits)), each.cases)
        for each in found.guilty
    )
    proof = _proof(len(edits), tuple(culprits), found, counts)
    reasons = dict.fromkeys(filter(None, (stopped, found.stopped, *doubts.values())))
    stopped = "; ".join(reasons) or None
    proof = replace(proof, stopped=stopped, samples=trials.samples, spending=trials.spending)
    return host.redactor.apply(proof)


def _doubt(case: CaseResult, is_reached: bool) -> str | None:
    """Say why the change may be what breaks a case, although undoing the edits does not help."""
    assert case.baseline
    if _DEMANDS(case.baseline.snapshot.definition) != _DEMANDS(case.definition):
        return "the case or its checks were edited, and bisect never undoes that"
    cause = case.cause
    points_at_checkout = cause and (cause.kind == "code" or cause.location)
    if not is_reached and (points_at_checkout or not case.attempt.transcript):
        return (
            "undoing every edit does not help, but the change may be in a build, "
            "an installed package or a running service, which bisect cannot undo"
        )
    return None


def _counts(case: CaseResult) -> CountPair:
    if case.sampling and case.sampling.baseline and not broke_a_mean(case):
        return CountPair(case.sampling.baseline, case.sampling.count)
    return CountPair(Count(1, 1), Count(0, 1))


def _names(git: Git, checkout: Checkout) -> list[str]:
    with chdir(checkout.root):
        return git.files()


def _without_edits_to_cases(
    edits: Sequence[Edit], scratch: Scratch, paths: Sequence[str], host: Host
) -> list[Edit]:
    """Leave out the edits that change what a case is or demands. Those stay as they are now."""

    def demands(undone: Sequence[Edit]) -> object:
        scratch.undo(undone)
        try:
            return {key: case.definition for key, case in plan_run(paths, host).cases.items()}
        except NoVerdict:
            return None

    today = demands(())
    # An edit without which a suite cannot be read may only be one half of a sound change.
    edits = _all_that(edits, lambda some: demands(some) == today, lambda e: demands([e]) is None)
    if demands(edits) == today:
        return edits
    return _all_that(edits, lambda some: demands(some) == today, lambda _: False)


def _all_that(
    edits: Sequence[Edit], holds: Callable[[Sequence[Edit]], bool], spared: Callable[[Edit], bool]
) -> list[Edit]:
    """Keep the edits of which something holds, asking about many at once."""
    if not edits or holds(edits):
        return list(edits)
    if len(edits) == 1:
        return list(filter(spared, edits))
    half = len(edits) // 2
    return [*_all_that(edits[:half], holds, spared), *_all_that(edits[half:], holds, spared)]


def _proof(
    edits: int, culprits: tuple[Culprit, ...], found: Findings, counts: Mapping[CaseKey, CountPair]
) -> Proof:
    blamed = {key for culprit in culprits for key in culprit.cases}
    explained = {*blamed, *found.not_the_change, *found.by_chance}
    none = Count(0, 0)
    return Proof(
        edits,
        culprits,
        baseline=sum((counts[key].before for key in found.undone), none),
        now=sum((counts[key].after for key in found.undone), none),
        undone=sum(found.undone.values(), none),
        not_the_change=tuple(key for key in found.not_the_change if key not in blamed),
        by_chance=tuple(found.by_chance),
        unproven=tuple(key for key in counts if key not in explained),
    )
