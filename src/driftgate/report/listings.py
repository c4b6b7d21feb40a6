"""Listings: of a suite's baselines, of the store's versions, and of what a run would do."""

from collections.abc import Sequence
from typing import NamedTuple

from driftgate.core.values import Json
from driftgate.report.escaping import log_text
from driftgate.report.figures import version_place
from driftgate.report.formats import moment, money, one_line, plural, table
from driftgate.results.baselines import Baseline, Version, VersionInfo
from driftgate.results.snapshot import CaseKey
from driftgate.results.spending import total_cost


class SuiteBaselines(NamedTuple):
    suite: str
    rows: list[tuple[str, Baseline | None]]
    removed: list[str]


class PlannedRow(NamedTuple):
    key: CaseKey
    tries: int
    cost: float | None
    """Of all its tries, by what it cost before. None if it never ran, or had no price."""


def dry_run_json(rows: Sequence[PlannedRow]) -> dict[str, Json]:
    return {
        "dry_run": True,
        "total": len(rows),
        "tries": sum(row.tries for row in rows),
        "estimated_cost": total_cost(row.cost for row in rows),
        "cases": [
            {**row.key._asdict(), "tries": row.tries, "estimated_cost": row.cost} for row in rows
        ],
    }


def dry_run_text(rows: Sequence[PlannedRow]) -> str:
    cells = [(*row.key, str(row.tries), money(row.cost)) for row in rows]
    tries = sum(row.tries for row in rows)
    known = [row.cost for row in rows if row.cost is not None]
    samples = f" in {tries:,} tries" if tries > len(rows) else ""
    summary = f"Would run {plural(len(rows), 'case')}{samples}. "
    if not known:
        summary += "The cost is unknown, as none has run with a known price."
    else:
        others = len(rows) - len(known)
        summary += f"Estimated cost: {money(sum(known))}"
        summary += f", and {plural(others, 'case')} of unknown cost." if others else "."
        summary += " Judges and retries add to that, and reuse takes from it."
    return log_text("\n".join([*table([("SUITE", "CASE", "TRIES", "COST"), *cells]), "", summary]))


def baselines_json(suites: Sequence[SuiteBaselines]) -> dict[str, Json]:
    return {
        "suite": suites[0].suite if len(suites) == 1 else None,
        "baselines": [
            {
                "suite": suite,
                "case_id": case_id,
                "run_id": baseline and baseline.run_id,
                "version": baseline and baseline.version_id,
                "missing": baseline is None,
            }
            for suite, rows, _ in suites
            for case_id, baseline in rows
        ],
        "removed": [{"suite": each.suite, "case_id": id} for each in suites for id in each.removed],
    }


def history_json(versions: Sequence[VersionInfo]) -> dict[str, Json]:
    described = ({**vars(info), **vars(info.blessing)} for info in versions)
    return {"versions": [{k: v for k, v in each.items() if k != "blessing"} for each in described]}


def version_summary(version: Version) -> str:
    """Count what a version holds, as in "7 cases, 3 removals as version 17ad28f5a924"."""
    entries = version.entries
    changes = sum(bool(entry.definition_id) and not entry.snapshot_id for entry in entries)
    removals = sum(not entry.definition_id for entry in entries)
    counts = {
        "case": len(entries) - changes - removals,
        "definition": changes,
        "removal": removals,
    }
    what = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    return f"{what or 'no case'} as version {version.id[:12]}"


def baselines_text(
    suite: str, rows: Sequence[tuple[str, Baseline | None]], removed: Sequence[str]
) -> str:
    cells = [
        (case_id, baseline.version_id[:12], baseline.run_id or "")
        if baseline
        else (case_id, "no baseline", "")
        for case_id, baseline in rows
    ]
    cells += (
        (case_id, "removed", "has a baseline, but is no longer a case") for case_id in removed
    )
    blessed = sum(baseline is not None for _, baseline in rows)
    title = f"Suite {one_line(suite, 200)}: {blessed:,} of {len(rows):,} with a baseline"
    return log_text("\n".join([title, *table([("CASE", "VERSION", "RUN"), *cells])]))


def history_text(versions: Sequence[VersionInfo]) -> str:
    if not versions:
        return "No baseline versions yet. `driftgate bless` makes the first."
    cells = [
        (
            info.short_id,
            moment(info.blessing.created_at),
            info.blessing.kind,
            info.blessing.author,
            f"{info.cases:,}",
            version_place(info),
            info.blessing.reason,
        )
        for info in versions
    ]
    heading = ("VERSION", "WHEN", "KIND", "WHO", "CASES", "WHERE", "WHY")
    return log_text("\n".join(table([heading, *cells])))
