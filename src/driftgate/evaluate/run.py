"""`driftgate evaluate`: runs the chosen blocks through the gate, and saves Leia's fixture."""

from dataclasses import replace
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.evaluate.leia_report import FixtureUse, Report, leia_report
from driftgate.evaluate.selection import Selection, slug
from driftgate.gate.planning.plan import Plan
from driftgate.gate.recording.fixture_file import write_fixture
from driftgate.gate.recording.traffic import Traffic, open_traffic
from driftgate.gate.run import run_gate
from driftgate.gate.settings import Host, RunSettings, now
from driftgate.results.findings import Finding
from driftgate.results.run import RunContext, RunResult
from driftgate.results.snapshot import CaseKey
from driftgate.runner.runtime import PlannedSuite
from driftgate.scripts.plan import plan_block

_MAX_SLUG = 100  # a file's name has a limit; its number keeps it distinct


class CannotStart(NoVerdict):
    """The gate stopped before any block, as when there is no usable Python."""


def list_blocks(selection: Selection) -> Report:
    """Report the blocks without running them."""
    findings = () if selection.blocks else (_no_cases(selection),)
    notes = ["nothing was run, and no fixture or baseline was touched"]
    run = RunResult("fail" if findings else "pass", now(), findings=findings)
    return leia_report(run, selection, FixtureUse(notes=notes))


def evaluate_blocks(
    selection: Selection, settings: RunSettings, host: Host, *, update_golden: bool = False
) -> Report:
    """Try each block once, with no baseline. Raises NoVerdict for a fixture that cannot be used."""
    scripts = {each.path: each.path for each in selection.inputs if each.blocks}
    is_partial = bool(selection.filter)
    traffic = open_traffic(
        settings, host.redactor, partial=is_partial, command="evaluate", suite_files=scripts
    )
    cases = tuple(
        replace(plan_block(block, in_detail=True), key=key)
        for key, block in selection.blocks.items()
    )
    plan = Plan(settings.paths, (PlannedSuite("", "", cases),), {})
    unsaved = replace(settings, record=None)  # the gate would write its own format
    run = run_gate(unsaved, RunContext(), host, plan=plan, traffic=traffic).run
    if run.verdict == "error" and not run.cases and not any(each.stop for each in run.findings):
        raise CannotStart(*(finding.diagnostic for finding in run.findings))
    fixture = FixtureUse()
    if replayer := traffic.replayer:
        keys = {
            "mode": "replay",
            "replay_path": settings.replay,
            "loaded_turns": replayer.loaded,
            "replayed_turns": replayer.replayed,
            "remaining_turns": replayer.remaining,
        }
        fixture = FixtureUse(keys, [f"replayed {settings.replay}"])
    elif (record := settings.record) and run.verdict == "error":
        fixture = FixtureUse(notes=[f"the run stopped early, so {record} was left as it was"])
    elif record:
        findings = traffic.save(
            record, selection.blocks if is_partial else None, run.cases, leia=True
        )
        if errors := [each for each in findings if each.severity == "error"]:
            raise NoVerdict(errors[0].diagnostic)
        run = replace(run, findings=(*findings, *run.findings))
        keys = {
            "mode": "update_golden" if update_golden else "record",
            "record_path": record,
            "golden_updated": update_golden,
            "recorded_turns": len(traffic.recorded()),
        }
        copies = _write_copies(Path(record).with_suffix(".cases"), selection, traffic)
        fixture = FixtureUse(keys, [f"recorded {record}"], copies)
    return leia_report(run, selection, fixture)


def _no_cases(selection: Selection) -> Finding:
    if any(each.blocks for each in selection.inputs):
        message = f"no case matches the filter {selection.filter!r}"
        fix = "`driftgate evaluate --list` shows the names, paths and ids"
    else:
        message = f"no case was found in {', '.join(selection.paths)}"
        fix = 'put `@evaluate("a name")` on a function that takes `ev`, in a .py file'
    return Finding("no_cases", "error", Diagnostic(message, fix=fix))


def _write_copies(folder: Path, selection: Selection, traffic: Traffic) -> dict[CaseKey, str]:
    """Write each case's own turns, in place of the older copies. Returns their paths."""
    try:
        for older in folder.glob("[0-9][0-9][0-9]*-*.records.json"):
            older.unlink()
    except OSError as error:
        message = f"cannot replace the per-case copies: {error.strerror}"
        raise no_verdict(message, Location(str(folder))) from error
    paths = {}
    for number, (key, block) in enumerate(selection.blocks.items(), 1):
        if turns := traffic.recorded(key):
            copy = folder / f"{number:03}-{slug(block)[:_MAX_SLUG]}.records.json"
            write_fixture(copy, turns)
            paths[key] = copy.as_posix()
    return paths
