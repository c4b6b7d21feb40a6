"""`driftgate bisect` at a terminal: which red run to take, and which commit it started from."""

from dataclasses import replace
from pathlib import Path

from driftgate.baselines.stored_answers import answers_in_checkout
from driftgate.bisection.run import bisect_run
from driftgate.commands.project import LocalProject
from driftgate.commands.reproduce import enter_folder_of_run
from driftgate.core.diagnostics import no_verdict
from driftgate.gate.bundle.contents import Bundle, read_bundle
from driftgate.gate.bundle.out_folder import bundle_paths
from driftgate.gate.causes.changed_files import checksum
from driftgate.gate.host import this_host
from driftgate.gate.settings import RunSettings
from driftgate.llm.replay.recording import Recording
from driftgate.results.proof import Proof
from driftgate.results.run import RunResult

_MOST_COMMITS = 20


def bisect_here(source: Path | None, base: str | None, settings: RunSettings, store: str) -> Proof:
    """Bisect the run in the bundle at `source`, or else this folder's latest run."""
    bundle = None
    if source:
        source, bundle = source.absolute(), read_bundle(source)
        enter_folder_of_run(bundle.run.context.working_directory)
    project = LocalProject(store, this_host())
    if not project.context.commit:
        raise no_verdict("bisect needs a git repository with a commit", fix="run it in your clone")
    run = bundle.run if bundle else _latest_run(project)
    _refuse_unless_red(run)
    answers: Recording | None
    if bundle:
        answers, commit = _reused_in(bundle), run.base_commit
        then = bundle.manifest.settings
        install = (
            then.install if settings.install is None and not settings.python else settings.install
        )
        settings = replace(settings, volatile=then.volatile, install=install)
    else:
        answers = answers_in_checkout(project.store_view(), project.context, with_local=True)
        commit = _blessed_commit(run, answers, project)
    if not (name := base or commit):
        raise no_verdict("the baseline has no commit", fix="name the last good one with --base")
    if not (resolved := project.git.resolve(name)):
        fix = f"fetch it with `git fetch origin {name}`, or name another with --base"
        raise no_verdict(f"the base commit {name} is not in this clone", fix=fix)
    own_files = [source, *bundle_paths(source)] if source else []
    return bisect_run(run, resolved, answers, settings, project.host, own_files)


def _latest_run(project: LocalProject) -> RunResult:
    history = project.runs.history()
    if not (run := history and project.runs.get(int(history[-1].id))):
        fix = "run `driftgate run` first, or name the bundle of a red check"
        raise no_verdict("there is no run to bisect in this folder", fix=fix)
    return run


def _refuse_unless_red(run: RunResult) -> None:
    if run.verdict == "pass":
        fix = "run `driftgate run` on the change that breaks something, and then bisect"
        raise no_verdict("that run is not red, so there is nothing to bisect", fix=fix)
    if swaps := run.model_swaps:
        fix = "run again without it, or set two runs side by side with `driftgate compare`"
        raise no_verdict(f"that run was made with {swaps[0]}, which is no edit to undo", fix=fix)
    if not run.regressed_cases:
        raise no_verdict(
            "no case of that run does worse than its baseline, so there is nothing to bisect",
            fix="its report says what blocks it, such as a new case, an outage or a weaker gate",
        )


def _reused_in(bundle: Bundle) -> Recording:
    """Take the base's answers from a run that reused them."""
    turns = bundle.traffic.turns if bundle.traffic else ()
    return Recording([turn for turn in turns if turn.origin and turn.origin.passed_before])


def _blessed_commit(run: RunResult, answers: Recording | None, project: LocalProject) -> str | None:
    """Find the commit whose files the baselines were made with.

    People bless and then commit, so that may be a later one than the blessing's own.
    """
    blessed = run.versions[0].blessing.commit if run.versions else None
    commit = (answers and answers.run.commit) or blessed
    if not (answers and (files := set(answers.run.files))):
        return commit
    assert project.context.commit
    oldest_first = project.git.ancestors(project.context.commit)[::-1]
    if commit and commit not in oldest_first:
        return commit
    start = oldest_first.index(commit) if commit else 0

    def differences(candidate: str) -> int:
        return len(files ^ {checksum(*each) for each in project.git.tree(candidate).items()})

    return min(oldest_first[start : start + _MOST_COMMITS], key=differences)
