"""Base runs. Those with the same cases share one case list, so each costs about a byte a case."""

import json
import sqlite3
import zlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from driftgate.core.values import content_id
from driftgate.results.baselines import BaseCase, BaseRun
from driftgate.results.codec import decode, encode
from driftgate.results.history import Outcomes, PastRun, RunOutline, pack_counts
from driftgate.results.run import RunContext
from driftgate.results.samples import Count
from driftgate.results.snapshot import CaseKey
from driftgate.store.blobs import Blobs
from driftgate.store.file_format import BASE_RUNS_PER_BRANCH, row_errors

# Each letter stands for `first_try_passed`, `failed` and `errored`. For a case's history, K marks
# a known failure, and S and s a case with failed samples. A line feed and the counts may follow.
_OUTCOMES: dict[str, tuple[bool | None, bool, bool]] = {
    "P": (True, False, False),
    "-": (False, False, False),
    "K": (False, False, False),
    "S": (True, False, False),
    "s": (False, False, False),
    "F": (False, True, False),
    "E": (True, False, True),
    "e": (False, False, True),
    "?": (None, False, True),
}
_AS_IN_HISTORY = bytes.maketrans(b"e?s", b"EES")


class BaseRunRef(NamedTuple):
    id: str
    branch: str
    commit: str


class BaseRuns:
    def __init__(self, connection: sqlite3.Connection, blobs: Blobs, origin: str) -> None:
        self._connection = connection
        self._blobs = blobs
        self._origin = origin

    def add(
        self, run: BaseRun, cases: Sequence[BaseCase], counts: Mapping[CaseKey, Count] | None = None
    ) -> None:
        """Add a base run. `counts` has the samples of its sampled cases."""
        rows = [(*case.key, self._blobs.add_definition(case.definition)) for case in cases]
        case_list, summary = encode(rows), encode(run)
        list_id = content_id(case_list)
        sampled = [counts.get(case.key) if counts else None for case in cases]
        outcomes = "".join(map(_letter, cases, sampled)).encode()
        if counts:
            outcomes += b"\n" + pack_counts(sampled)
        self._connection.execute(
            "INSERT OR IGNORE INTO rosters VALUES (?, ?)", [list_id, zlib.compress(case_list)]
        )
        run_id = content_id(summary + list_id.encode() + outcomes)
        row = [run_id, run.branch, run.gate, run.commit, run.created_at, list_id]
        self._connection.execute(
            "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [*row, zlib.compress(summary), zlib.compress(outcomes)],
        )

    def of_gate(self, gate: str) -> list[BaseRunRef]:
        """List the base runs of a gate, oldest first."""
        query = "SELECT id, branch, commit_sha FROM records WHERE gate = ? ORDER BY created_at, id"
        with row_errors(self._origin):
            return list(map(BaseRunRef._make, self._connection.execute(query, [gate])))

    def summary(self, run_id: str) -> BaseRun:
        query = "SELECT summary FROM records WHERE id = ?"
        with row_errors(self._origin):
            (summary,) = self._connection.execute(query, [run_id]).fetchone()
            return decode(BaseRun, zlib.decompress(summary))

    def cases(self, run_id: str) -> list[BaseCase]:
        with row_errors(self._origin):
            row = self._connection.execute(
                "SELECT data, outcomes FROM records JOIN rosters ON rosters.id = roster_id "
                "WHERE records.id = ?",
                [run_id],
            ).fetchone()
            case_list, data = map(zlib.decompress, row)
            letters = data.partition(b"\n")[0]
            outcomes = [_OUTCOMES[letter] for letter in letters.decode()]
            rows = list(zip(json.loads(case_list), outcomes, strict=True))
        return [
            BaseCase(CaseKey(suite, case_id), self._blobs.definition(definition_id), *outcome)
            for (suite, case_id, definition_id), outcome in rows
        ]

    def branches(self) -> list[tuple[str, str]]:
        """List each gate and branch that has base runs, those with the most first."""
        query = "SELECT gate, branch FROM records GROUP BY 1, 2 ORDER BY count(*) DESC, 1, 2"
        with row_errors(self._origin):
            return self._connection.execute(query).fetchall()

    def history(self, gate: str, branch: str) -> list[PastRun]:
        """List the base runs of a gate on a branch in outline, oldest first."""
        query = (
            "SELECT id, roster_id, summary, outcomes FROM records "
            "WHERE gate = ? AND branch = ? ORDER BY created_at, id"
        )
        found, positions = [], cache(self._positions)
        with row_errors(self._origin):
            for run_id, list_id, summary, data in self._connection.execute(query, [gate, branch]):
                outline = _outline(decode(BaseRun, zlib.decompress(summary)))
                outcomes = _outcomes(positions(list_id), zlib.decompress(data))
                found.append(PastRun(run_id, outline, outcomes, is_base=True))
        return found

    def _positions(self, list_id: str) -> dict[CaseKey, int]:
        query = "SELECT data FROM rosters WHERE id = ?"
        (data,) = self._connection.execute(query, [list_id]).fetchone()
        rows = json.loads(zlib.decompress(data))
        return {CaseKey(suite, case_id): at for at, (suite, case_id, _) in enumerate(rows)}

    def ids(self) -> set[str]:
        return {row[0] for row in self._connection.execute("SELECT id FROM main.records")}

    def prune(self) -> None:
        self._connection.execute(
            "DELETE FROM main.records WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER "
            "(PARTITION BY branch ORDER BY created_at DESC, id DESC) AS age FROM main.records) "
            "WHERE age > ?)",
            [BASE_RUNS_PER_BRANCH],
        )
        self._connection.execute(
            "DELETE FROM main.rosters WHERE id NOT IN (SELECT roster_id FROM main.records)"
        )


def _outline(run: BaseRun) -> RunOutline:
    tries = max(run.total, 1)
    low = ", ".join(dict.fromkeys(each.suite for each in run.low_rates))
    return RunOutline(
        run.created_at,
        None,
        RunContext(run.commit, run.branch, gate=run.gate),
        run.cost and run.cost / tries,
        run.latency_ms / tries,
        run.cost or 0.0,
        whole_paths=(".",),
        problem=low and f"the pass rate of {low} is too low",
    )


def _outcomes(positions: Mapping[CaseKey, int], data: bytes) -> Outcomes:
    letters, _, counts = data.partition(b"\n")
    return Outcomes(positions, letters.translate(_AS_IN_HISTORY).decode(), counts)


def _letter(case: BaseCase, count: Count | None) -> str:
    if case.errored:
        return {True: "E", False: "e", None: "?"}[case.first_try_passed]
    if case.failed:
        return "F"
    if count and count.failed:
        return "S" if case.first_try_passed else "s"
    return "P" if case.first_try_passed else "K" if case.definition.known_failing else "-"
