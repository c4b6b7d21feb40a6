"""`driftgate bless`: this machine's latest runs become baselines."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from driftgate.app.basis import read_basis
from driftgate.app.changes import gate_changes
from driftgate.app.entries import entry_for, refuse_unblessable
from driftgate.app.laptop import Laptop
from driftgate.app.plan import Plan, plan_run
from driftgate.app.settings import RunSettings, now
from driftgate.model.baselines import Blessing, Entry, Version
from driftgate.model.diagnostics import cannot_judge
from driftgate.model.results import CaseResult, CaseVerdict, RunContext, RunResult
from driftgate.model.snapshot import CaseKey
from driftgate.model.wording import listed

Ran = tuple[RunResult, CaseResult]


@dataclass(frozen=True)
class BlessSettings:
    paths: tuple[str, ...]
    cases: tuple[str, ...] = ()
    run_id: str | None = None
    force: bool = False
    reason: str = ""


def bless(settings: BlessSettings, laptop: Laptop) -> Version:
    host = laptop.host
    plan = plan_run(settings.paths, host)
    keys = [case.key for case in plan.select(settings.cases)]
    if settings.run_id is not None:
        ran = [_named_run(settings, plan, keys, laptop)]
    else:
        ran = _latest_runs(settings, keys, laptop)
    cases = [case for _, case in ran]
    refuse_unblessable(cases, "--case")
    _announce_oddities(cases, plan, laptop)

    contexts = [run.context for run, _ in ran]
    why_local = _why_local(contexts)
    context = laptop.context if why_local else contexts[0]
    database = laptop.store.database(local=bool(why_local))
    entries = [entry_for(case, database.blobs) for case in cases]
    if not settings.cases and settings.run_id is None:
        entries += (Entry(*key) for key in _gone(plan, {case.key for case in cases}, laptop))
    reason = host.redactor.text(settings.reason)
    blessing = Blessing("bless", now(), laptop.author, reason, context.branch, context.commit)
    version = database.add_version(blessing, entries)
    laptop.save(local=bool(why_local), commit=context.commit)
    if why_local:
        host.announce(
            f"note: this blessing stays on this machine, as {why_local}. "
            "To share it: commit, run and bless again."
        )
    elif (context.branch, context.commit) != (laptop.context.branch, laptop.context.commit):
        host.announce(
            f"note: the latest run was on {context.branch or 'no branch'} at "
            f"{(context.commit or 'no commit')[:12]}, so that is where this blessing counts. "
            "To bless this checkout, run it first."
        )
    return version


def _latest_runs(settings: BlessSettings, keys: Sequence[CaseKey], laptop: Laptop) -> list[Ran]:
    latest = laptop.runs.latest(keys)
    if not latest:
        command = shlex.join(["driftgate", "run", *settings.paths, *laptop.store_flags])
        raise cannot_judge("there is no run to bless", fix=f"first run `{command}`")
    if never := [key.case_id for key in keys if key not in latest]:
        laptop.host.announce(f"warning: skipped, as they have not run: {listed(never)}")
    return [latest[key] for key in keys if key in latest]


def _named_run(settings: BlessSettings, plan: Plan, keys: Sequence[CaseKey], laptop: Laptop) -> Ran:
    if not (found := laptop.runs.find(settings.run_id or "")):
        raise cannot_judge(
            f"this machine keeps no run {settings.run_id!r}",
            fix="take a `run_id` from `driftgate run --json`",
        )
    run, case = found
    if case.key in keys:
        return found
    if not settings.force:
        raise cannot_judge(
            f"{case.run_id} is a run of {case.key}, not of the case to bless",
            fix="add --force to bless it all the same",
        )
    if len(keys) > 1:
        raise cannot_judge(f"which case is {case.run_id} for?", fix="name one with --case")
    definition = laptop.host.redactor.apply(plan.cases[keys[0]].definition)
    attempt = replace(case.attempt, snapshot=replace(case.attempt.snapshot, definition=definition))
    verdict: CaseVerdict = "pass" if attempt.blessable else "fail"
    return run, replace(case, key=keys[0], verdict=verdict, attempts=(attempt,), baseline=None)


def _announce_oddities(cases: Sequence[CaseResult], plan: Plan, laptop: Laptop) -> None:
    host = laptop.host
    if known := [case.key.case_id for case in cases if case.verdict == "known_failure"]:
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
    if changed := next((each.uncommitted for each in contexts if each.uncommitted), None):
        return f"the run had uncommitted changes ({', '.join(changed)})"
    if len({(each.commit, each.branch) for each in contexts}) > 1:
        return "the cases last ran at different commits"
    return None


def _gone(plan: Plan, blessed: set[CaseKey], laptop: Laptop) -> list[CaseKey]:
    basis = read_basis(laptop.viewpoint(), plan, ())
    changes = gate_changes(plan, basis, RunSettings(), laptop.host)
    return [*changes.removed, *(old for new, old in changes.renames.items() if new in blessed)]
