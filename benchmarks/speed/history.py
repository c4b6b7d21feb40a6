"""Ages a blessed project: `history FOLDER` gives it the commits and rows of a busy year."""

import random
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.speed.workload import answer
from driftgate.gate.settings import DEFAULT_STORE
from driftgate.results.baselines import BaseCase, BaseRun, Blessing, Entry
from driftgate.store.database import Database
from driftgate.store.remote import PathRemote

RECORDS = 2000
VERSIONS = 200
CHANGED = 0.05


def _add_commits(folder: Path) -> list[str]:
    """On main, oldest first."""

    def git(*args: str, stdin: str = "") -> str:
        return subprocess.check_output(["git", *args], cwd=folder, input=stdin, text=True)

    commit = "commit refs/heads/main\ncommitter b <b@example.com> {} +0000\ndata 0\n"
    first, *others = (commit.format(2 * 10**9 + second) for second in range(RECORDS))
    git("fast-import", "--quiet", stdin="".join([first, "from main^0\n", *others]))
    return git("rev-list", "--reverse", f"--max-count={RECORDS}", "main").split()


def age(folder: Path) -> None:
    """Each version names every case, as `bless` does. The last has today's outputs."""
    remote, database = PathRemote(folder / DEFAULT_STORE), Database.in_memory()
    remote.pull(database)
    blobs, chance = database.blobs, random.Random(0)
    entries = list(database.entries(database.versions()[-1].id))
    cases = [BaseCase(e.key, blobs.definition(e.definition_id or ""), True) for e in entries]

    def reworded(entry: Entry, edition: int) -> Entry:
        snapshot = blobs.snapshot(entry.snapshot_id or "")
        text = answer(int(entry.case_id.removeprefix("order-")), edition)
        nodes = (replace(snapshot.nodes[0], outputs=(text,)),)
        return entry._replace(snapshot_id=blobs.add_snapshot(replace(snapshot, nodes=nodes)))

    commits, start, count = _add_commits(folder), datetime.now(UTC), len(entries)
    database.add_first_parents(dict(zip(commits[1:], commits, strict=False)))
    for back, commit in enumerate(reversed(commits)):
        when = (start - timedelta(microseconds=back)).isoformat(timespec="microseconds")
        record = BaseRun(when, "main", commit, "default", ("evals",), count, count, 0.1, back)
        database.base_runs.add(record, cases)
        if back % (RECORDS // VERSIONS) == 0:
            database.add_version(
                Blessing("bless", when, "benchmark", branch="main", commit=commit),
                (entry._replace(run_id=f"run_{chance.randbytes(6).hex()}") for entry in entries),
            )
            for index in chance.sample(range(count), round(count * CHANGED)):
                entries[index] = reworded(entries[index], back + 1)
    remote.push(database)


if __name__ == "__main__":
    age(Path(sys.argv[1]))
