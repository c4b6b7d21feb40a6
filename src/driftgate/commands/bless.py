"""`driftgate bless`: this machine's latest runs become baselines."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from driftgate.baselines.entries import entry_for, refuse_overridden, refuse_unblessable
from driftgate.baselines.store_view import read_base_state
from driftgate.commands.project import LocalProject
from driftgate.core.diagnostics import no_verdict
from driftgate.core.wording import listed
from driftgate.gate.planning.changes import gate_changes
from driftgate.gate.planning.plan import Plan, plan_run
from driftgate.gate.settings import RunSettings, now
from driftgate.report.formats import moment, plural
from driftgate.results.baselines import Blessing, Entry, Version
from driftgate.results.run import CaseResult, CaseVerdict, RunContext, RunResult
from driftgate.results.snapshot import CaseKey

_ENDINGS = {"pass": "passed", "fail": "failed", "error": "had no verdict"}

Ran = tuple[RunResult, CaseResult]


@dataclass(frozen=True)
class BlessSettings:
    paths: tuple[str, ...]
    cases: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    skip_failed: bool = False
    run_id: str | None = None
    force: bool = False
    reason: str = ""


def bless_runs(settings: BlessSettings, project: LocalProject) -> Version:
    """Add a version that holds the cases' latest runs, or the one run that was named."""
    host, store = project.host, project.store
    plan = plan_run(settings.paths, host)
    keys = [case.key for case in plan.select(settings.cases, tags=settings.tags)]
    if settings.run_id is not None:
        ran = [_named_run(settings, plan, keys, project)]
    else:
        ran = _latest_runs(settings, keys, project)
    refuse_overridden(run for run, _ in ran)
    if settings.skip_failed:
        ran = _without_failed(ran, project)
    cases = [case for _, case in ran]
    refuse_unblessable(cases, "--case")
    _announce_runs([run for run, _ in ran], project)
    _announce_known_and_edited(cases, plan, project)

    contexts = [run.context for run, _ in ran]
    why_local = _why_local(contexts)
    context = project.context if why_local else contexts[0]
    database = store.database(local=bool(why_local))
    entries = [entry_for(case, database.blobs) for case in cases]
    if not (settings.cases or settings.tags) and settings.run_id is None:
        entries += (Entry(*key) for key in _gone(plan, {case.key for case in cases}, project))
    reason = host.redactor.text(settings.reason)
    blessing = Blessing("bless", now(), project.author, reason, context.branch, context.commit)
    version = database.add_version(blessing, entries)
    if settings.run_id is None:  # only the latest runs' answers are kept
        answers = project.runs.latest_answers(case.key for case in cases)
        project.add_answers(version, answers, local=bool(why_local))
    project.save(local=bool(why_local), commit=context.commit)
    if why_local:
        host.announce(
            f"note: this blessing stays on this machine, as {why_local}. "
            "To share it: commit, run and bless again."
        )
    elif (context.branch, context.commit) != (project.context.branch, project.context.commit):
        host.announce(
            f"note: the latest run was on {context.branch or 'no branch'} at "
            f"{(context.commit or 'no commit')[:12]}, so that is where this blessing counts. "
            "To bless this checkout, run it first."
        )
    return version


def _latest_runs(
    settings: BlessSettings, keys: Sequence[CaseKey], project: LocalProject
) -> list[Ran]:
    latest = project.runs.latest(keys)
    ran = {key: case.definition for key, (_, case) in latest.items()}
    command = shlex.join(["driftgate", "run", *settings.paths, *project.store_flags])
    if not latest:
        raise no_verdict("there is no run to bless", fix=f"first run `{command}`")
    if stale := [key.case_id for key in project.runs.superseded(ran)]:
        raise no_verdict(
            f"nothing was blessed, as the last run stopped before it got to {listed(stale)}, "
            "and an older result may not be what the code does now",
            fix=f"run `{command}` to its end, or name an older result with --run",
        )
    if never := [key.case_id for key in keys if key not in latest]:
        project.host.announce(f"warning: skipped, as they have not run: {listed(never)}")
    return [latest[key] for key in keys if key in latest]


def _named_run(
    settings: BlessSettings, plan: Plan, keys: Sequence[CaseKey], project: LocalProject
) -> Ran:
    if not (found := project.runs.find(settings.run_id or "")):
        raise no_verdict(
            f"this machine keeps no run {settings.run_id!r}",
            fix="take a `run_id` from `driftgate run --json`",
        )
    run, case = found
    if case.key in keys:
        return found
    if not settings.force:
        raise no_verdict(
            f"{case.run_id} is a run of {case.key}, not of the case to bless",
            fix="add --force to bless it all the same",
        )
    if case.sampling:
        raise no_verdict(f"the samples of {case.key} cannot stand for another case's")
    if len(keys) > 1:
        raise no_verdict(f"which case is {case.run_id} for?", fix="name one with --case")
    definition = project.host.redactor.apply(plan.cases[keys[0]].definition)
    attempt = replace(case.attempt, snapshot=replace(case.attempt.snapshot, definition=definition))
    verdict: CaseVerdict = "pass" if attempt.blessable else "fail"
    return run, replace(case, key=keys[0], verdict=verdict, attempts=(attempt,), baseline=None)


def _without_failed(ran: list[Ran], project: LocalProject) -> list[Ran]:
    """Leave out what cannot be blessed. If that is everything, it is left in to be refused."""
    kept = [(run, case) for run, case in ran if case.can_be_approved]
    if kept and (failed := {case.key for _, case in ran} - {case.key for _, case in kept}):
        names = listed([key.case_id for key in sorted(failed)])
        project.host.announce(f"note: skipped, as they failed an assert or errored: {names}")
    return kept or ran


def _announce_runs(runs: Sequence[RunResult], project: LocalProject) -> None:
    by_time = {run.executed_at: run for run in runs}
    counts = Counter(run.executed_at for run in runs)
    for time, run in sorted(by_time.items()):
        commit = f" at commit {run.context.commit[:12]}" if run.context.commit else ""
        project.host.announce(
            f"Taking {plural(counts[time], 'case')} from the run of {moment(time)}{commit}, "
            f"which {_ENDINGS[run.verdict]}."
        )


def _announce_known_and_edited(
    cases: Sequence[CaseResult], plan: Plan, project: LocalProject
) -> None:
    host = project.host
    if known := [case.key.case_id for case in cases if case.is_excusable]:
        host.announce(f"note: known failures get no baseline: {listed(known)}")
    edited = [
        case.key.case_id
        for case in cases
        if case.definition != (current := plan.cases[case.key].definition)
        and case.definition != host.redactor.apply(current)
    ]
    if edited:
        host.announce(f"warning: edited since their last run, and blessed as run: {listed(edited)}")


def _why_local(contexts: Sequence[RunContext]) -> str | None:
    """Say why a blessing of these runs cannot be shared, or None if it can."""
    if changed := next((each.uncommitted for each in contexts if each.uncommitted), None):
        return f"the run had uncommitted changes ({listed(list(changed), 3)})"
    if len({(each.commit, each.branch) for each in contexts}) > 1:
        return "the cases last ran at different commits"
    return None


def _gone(plan: Plan, blessed: set[CaseKey], project: LocalProject) -> list[CaseKey]:
    """List the baselines to drop: those of removed cases, and of renamed ones' former names."""
    base_state = read_base_state(project.store_view(), plan, ())
    changes = gate_changes(plan, base_state, RunSettings(), project.host)
    return [*changes.removed, *(old for new, old in changes.renames.items() if new in blessed)]
