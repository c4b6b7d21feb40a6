"""How long the dashboard takes to build each page, with many cases, runs and versions.

python -m benchmarks.dashboard [--cases 10000] [--runs 50] [--versions 20]
python -m benchmarks.dashboard --cases 200 --runs 2000
"""

# The test helpers that it borrows have no types.
# mypy: allow-untyped-calls

import argparse
import re
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path

from driftgate.results.baselines import BaseCase, BaseRun, Blessing, Entry
from driftgate.results.snapshot import CaseKey
from driftgate.store.local_runs import LocalRuns
from driftgate.store.remote import PathRemote
from driftgate.store.store import Store
from tests.support.process import Project
from tests.support.results import large_run, snapshot

ROUNDS = 3
START = datetime(2026, 1, 1, tzinfo=UTC)


def fill_store(path: Path, keys: list[CaseKey], runs: int, versions: int) -> str:
    """Store base runs whose last 100 cases break midway, and versions that change 20 cases each."""
    store = Store(PathRemote(path))
    shared, definition = store.shared, snapshot().definition
    definition_id = shared.blobs.add_definition(definition)
    definition = shared.blobs.definition(definition_id)
    commits = [f"{number + 1:07x}".ljust(40, "0") for number in range(runs)]
    times = [(START + timedelta(hours=number)).isoformat() for number in range(runs)]
    shared.add_first_parents(dict(zip(commits, [None, *commits], strict=False)))
    good = [BaseCase(key, definition, True) for key in keys]
    bad = good[:-100] + [BaseCase(key, definition, False, True) for key in keys[-100:]]
    for number, (commit, at) in enumerate(zip(commits, times, strict=True)):
        cases = bad if number > runs // 2 else good
        passed = len(keys) - 100 * (cases is bad)
        summary = BaseRun(at, "main", commit, "default", ("evals",), len(keys), passed, 9.0, 10**7)
        shared.base_runs.add(summary, cases)
    outputs = {key: shared.blobs.add_snapshot(snapshot(f"About {key}.")) for key in keys}
    for number in range(versions):
        for key in keys[20 * number :][:20]:
            outputs[key] = shared.blobs.add_snapshot(snapshot(f"More about {key}."))
        at = number * runs // versions
        blessing = Blessing("bless", times[at], "tester", branch="main", commit=commits[at])
        version = shared.add_version(blessing, (Entry(*k, outputs[k], definition_id) for k in keys))
    store.save()
    return version.id


def fill_runs(path: Path, cases: int, runs: int) -> list[CaseKey]:
    """Keep two whole runs, and copy the outline of one, as running thousands would take hours."""
    local = LocalRuns(path)
    for failures in 0, cases // 20:
        local.add(result := large_run(cases, failures, length=50))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany(
            "INSERT INTO outlines SELECT ?, outline, list_id, letters, counts, reasons "
            "FROM outlines WHERE run = 2",
            [(number,) for number in range(3, runs + 1)],
        )
    return [case.key for case in result.cases]


def measure(port: int, path: str) -> tuple[float, int]:
    seconds = []
    for _ in range(ROUNDS):
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            started = time.perf_counter()
            connection.request("GET", path)
            reply = connection.getresponse()
            body = reply.read()
            seconds.append(time.perf_counter() - started)
        assert reply.status == 200, path
    return statistics.median(seconds), len(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in ("--cases", 10_000), ("--runs", 50), ("--versions", 20):
        parser.add_argument(name, type=int, default=default)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        own = Path(folder, ".driftgate")
        keys = fill_runs(own / "driftgate.runs.db", sizes.cases, sizes.runs)
        version = fill_store(own / "driftgate.db", keys, sizes.runs, sizes.versions)
        case = f"/case?suite={keys[-1].suite}&id={keys[-1].case_id}"
        paths = ["/", "/?branch=main&last=2000", "/cases", "/cases?branch=main", case]
        paths += [f"{case}&branch=main", "/runs/3", "/baselines", f"/baselines/{version[:12]}"]
        with Project(Path(folder)).start("ui", "--port", 0) as process:
            try:
                port = int(re.findall(r":(\d+)/", process.stdout.readline())[0])
                for path in paths:
                    seconds, size = measure(port, path)
                    print(f"{seconds:5.2f} s  {size // 1000:5,} kB  {path}", flush=True)
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
