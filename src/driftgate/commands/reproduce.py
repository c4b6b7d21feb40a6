"""`driftgate reproduce`: the checked-out code against a bundle's baselines and traffic."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from driftgate.clients.git import Git
from driftgate.core.diagnostics import Diagnostic, NoVerdict, no_verdict
from driftgate.core.redaction import MASK
from driftgate.core.wording import listed
from driftgate.gate.bundle.contents import TRAFFIC, Bundle, bundle_files, read_bundle
from driftgate.gate.bundle.out_folder import bundle_paths, write_bundle
from driftgate.gate.causes import with_same_causes
from driftgate.gate.checkout import context_of
from driftgate.gate.conclusion import conclude, with_findings
from driftgate.gate.host import this_host
from driftgate.gate.planning.plan import named_keys, plan_run
from driftgate.gate.recording.answers import StoredAnswers
from driftgate.gate.recording.traffic import open_bundle_traffic
from driftgate.gate.run import Base, run_gate
from driftgate.gate.settings import Host, RunSettings
from driftgate.llm.replay.recording import Recording
from driftgate.results.baselines import BaseState
from driftgate.results.findings import no_verdict_findings
from driftgate.results.run import RunContext, RunResult

_TRY_LIVE = "add --live to call the real model, and --reuse to ask it only what has changed"


def reproduce_run(source: Path, wanted: RunSettings, out: Path | None, *, live: bool) -> RunResult:
    """Repeat a bundle's run in the folder that it was in, and write the new bundle to `out`.

    Only the cases, `python`, `install`, `reuse` and `max_cost` are taken from `wanted`.
    """
    source, out, bundle = source.absolute(), out and out.absolute(), read_bundle(source)
    if not bundle.run.cases:
        causes = "\n".join(str(finding.diagnostic) for finding in bundle.run.findings)
        raise no_verdict(f"that run checked no case, so there is nothing to repeat\n{causes}")
    then, before = bundle.run.context, bundle.manifest.settings
    _refuse_other_cases(wanted.cases, bundle)
    python = wanted.python
    if python and (os.sep in python or Path(python).is_dir()):  # a path, from where it was typed
        python = str(Path(python).absolute())
    enter_folder_of_run(then.working_directory)
    host = this_host()  # with that folder's .env
    checkout = Git(host.environment).checkout()
    context = replace(context_of(checkout, [source, *bundle_paths(source)]), shard=then.shard)
    _compare_commits(then, context, host)

    settings = replace(
        before,
        cases=wanted.cases or before.cases,
        replay=None if live else before.replay,
        record=None,
        reuse=wanted.reuse,
        max_cost=before.max_cost if live and wanted.max_cost is None else wanted.max_cost,
        python=python,
        install=wanted.install if wanted.python or wanted.install is not None else before.install,
    )
    planner = host if live else _as_recorded(host, bundle.manifest.variables)
    plan = plan_run(settings.paths, planner)
    fix = _TRY_LIVE if bundle.traffic is not None else f"the run kept no traffic; {_TRY_LIVE}"
    traffic = None
    if not (live or settings.replay):
        traffic = open_bundle_traffic(bundle.traffic, TRAFFIC, settings, host.redactor, fix)
    if not live:
        host.redactor.add_names(bundle.manifest.secret_names)
    base = Base(_base_state(bundle), StoredAnswers(own=lambda: _answers_to_reuse(bundle)))
    repeated = run_gate(settings, context, host, lambda *_: base, plan=plan, traffic=traffic)
    run = with_findings(repeated, ())
    if not live:
        run = replace(run, cases=with_same_causes(run.cases, bundle.run.cases))
    if traffic and any(case.findings for case in run.cases):
        unrecorded = Diagnostic("the code made a request that the bundle has no answer to", fix=fix)
        findings = (*no_verdict_findings([unrecorded]), *run.manifest.findings)
        run = replace(run, manifest=replace(run.manifest, findings=findings))
    repeated = conclude(run)
    if out:
        write_bundle(bundle_files(repeated), out)
    return repeated.run


def _answers_to_reuse(bundle: Bundle) -> list[Recording]:
    if bundle.traffic is None or bundle.manifest.settings.replay:
        raise no_verdict("that run kept no answers of a model to reuse", fix="leave out --reuse")
    return [bundle.traffic]


def _base_state(bundle: Bundle) -> BaseState:
    """Take each baseline as its case was compared with it, with its secrets spelled alike."""
    compared = {case.baseline.key: case.baseline for case in bundle.run.cases if case.baseline}
    baselines = tuple(compared.get(each.key, each) for each in bundle.base_state.baselines)
    return replace(bundle.base_state, baselines=baselines)


def _refuse_other_cases(names: Sequence[str], bundle: Bundle) -> None:
    """Refuse a case that the run left out: with no baseline in the bundle, it would pass."""
    keys = [case.key for case in bundle.run.cases]
    try:
        named_keys(keys, names)
    except NoVerdict as error:
        fix = f"the run had {listed([key.case_id for key in keys])}"
        missing = (f"{each.message} in the bundle" for each in error.diagnostics)
        raise NoVerdict(*(Diagnostic(message, fix=fix) for message in missing)) from None


def enter_folder_of_run(working_directory: str) -> None:
    """Go to the folder of this checkout that a bundle's run was in."""
    root = Git(this_host().environment).root()
    folder = ((root or Path.cwd()) / working_directory).resolve()
    if not (folder.is_dir() and folder.is_relative_to(root or Path.cwd())):
        raise no_verdict(
            f"the run was in {working_directory}, which is no folder of this checkout",
            fix="run this at the root of the repository that the bundle came from",
        )
    os.chdir(folder)


def _as_recorded(host: Host, recorded: Mapping[str, str]) -> Host:
    """Give suites the variables they had, so that they make the requests that were recorded.
    Never with --live: a bundle must not choose where this machine's keys are sent."""
    plain = {name: value for name, value in recorded.items() if not MASK.search(value)}
    return replace(host, environment={**recorded, **host.environment, **plain})


def _compare_commits(then: RunContext, here: RunContext, host: Host) -> None:
    if then.commit and here.commit != then.commit:
        source = f"pull/{then.pr}/merge" if then.pr else then.commit
        host.announce(
            f"warning: the bundle is of commit {then.commit[:12]}, and this checkout is at "
            f"{(here.commit or 'no commit')[:12]}\n"
            f"  for the very same code: git fetch origin {source} && git checkout FETCH_HEAD"
        )
    elif here.uncommitted:
        host.announce(f"note: this checkout has changes ({', '.join(here.uncommitted)})")
