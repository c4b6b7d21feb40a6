"""A scratch project in which the real command blesses one run, and judges the next."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.process import Project, hub_variables


class Gate(Project):
    def set_up(self, agent: str, cases: list[dict], **keys: object) -> None:
        """Write the suite, and forget all baselines."""
        shutil.rmtree(self.path / ".driftgate", ignore_errors=True)
        suite = {"name": "s", "agent": f"python://agents:{agent}", "cases": cases, **keys}
        self.write("evals/s.yaml", json.dumps(suite))

    def bless(self) -> None:
        self.run("run", expect=0)
        self.run("bless", expect=0)

    def judge(self) -> dict:
        """Run the suite, and return its `results.json`."""
        process = self.start("run", "--json")
        printed, log = process.communicate()
        assert process.returncode in (0, 1), log
        return json.loads(printed)

    def red_cases(self) -> set[int]:
        return {int(case["case_id"]) for case in self.judge()["cases"] if case["verdict"] == "fail"}


@contextmanager
def scratch_gate() -> Iterator[Gate]:
    with tempfile.TemporaryDirectory() as folder:
        gate = Gate(Path(folder))
        gate.write("evals/agents.py", Path(__file__).with_name("agents.py").read_bytes())
        gate.env = hub_variables() | {"HOME": Path.home()}
        yield gate
