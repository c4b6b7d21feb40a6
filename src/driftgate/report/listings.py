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
    most_tries: int
    """With retries and further samples."""
    cost_of_one: float | None
    """None if it never ran, or has no price."""

    def cost(self, tries: int) -> float | None:
        return None if self.cost_of_one is None else self.cost_of_one * tries


def dry_run_json(rows: Sequence[PlannedRow]) -> dict[str, Json]:
    def figures(own: Sequence[PlannedRow]) -> dict[str, Json]:
        return {
            "tries": sum(row.tries for row in own),
            "most_tries": sum(row.most_tries for row in own),
            "estimated_cost": total_cost(row.cost(row.tries) for row in own),
            "highest_cost": total_cost(row.cost(row.most_tries) for row in own),
        }

    cases = [{**row.key._asdict(), **figures([row])} for row in rows]
    return {"dry_run": True, "total": len(rows), **figures(rows), "cases": cases}


def dry_run_text(rows: Sequence[PlannedRow]) -> str:
    cells = [(*row.key, str(row.tries), money(row.cost(row.tries))) for row in rows]
    tries, most = sum(row.tries for row in rows), sum(row.most_tries for row in rows)
    summary = f"Would run {plural(len(rows), 'case')}"
    summary += f" in {tries:,} tries" * (tries > len(rows))
    summary += f", or up to {most:,} with retries and further samples." if most > tries else "."
    if known := [row for row in rows if row.cost_of_one is not None]:
        low = money(total_cost(row.cost(row.tries) for row in known))
        high = money(total_cost(row.cost(row.most_tries) for row in known))
        others = len(rows) - len(known)
        summary += f"\nEstimated cost: {low}" + f" to {high}" * (high != low)
        summary += f", and {plural(others, 'case')} of unknown cost." if others else "."
        summary += " Reuse and --stop-early take from that."
    else:
        summary += "\nThe cost is unknown, as none has run with a known price."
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
