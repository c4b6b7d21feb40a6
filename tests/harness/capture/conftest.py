import os
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from driftgate.core.redaction import Redactor
from driftgate.gate.recording.traffic import open_traffic
from driftgate.gate.settings import RunSettings
from driftgate.results.snapshot import CaseKey
from driftgate.runner.workers.pool import Target, WorkerPool
from tests.support import traffic_clients
from tests.support.process import sealed_environment

# To try the hooks on another Python, or on older libraries.
PYTHON = os.environ.get("DRIFTGATE_TEST_PYTHON", sys.executable)


class Run:
    """A pool of workers on a gateway, which records to `calls.json` or replays it."""

    def __init__(self, variables, replay, hosts, models):
        environment = sealed_environment(**variables)
        redactor = Redactor(environment)
        fixture = {"replay" if replay else "record": "calls.json"}
        settings = RunSettings(paths=(), record_hosts=tuple(hosts), models=models, **fixture)
        self.traffic = open_traffic(settings, redactor, partial=False)
        self.gateway = self.traffic.gateway(environment, redactor)
        self.pool = WorkerPool(PYTHON, environment)

    def call(self, name, case="case", timeout_s=60, **arguments):
        """Call a function of `app.py`, and keep the session."""
        self.session = self.gateway.session(CaseKey("suite", case))
        target = Target("function", f"app:{name}", ".")
        return self.pool.call(target, arguments, session=self.session, timeout_s=timeout_s)

    def value(self, name, case="case", **arguments):
        result = self.call(name, case, **arguments)
        assert result.error is None, result.log
        return result.value

    def save(self):
        assert self.traffic.save("calls.json") == []
        return Path("calls.json").read_text(encoding="utf-8")

    def findings(self):
        return " ".join(each.diagnostic.message for each in self.traffic.findings())


@pytest.fixture
def start(project, monkeypatch):
    """Writes `app.py`, if given, and starts a run."""
    monkeypatch.chdir(project.path)
    project.write("clients.py", Path(traffic_clients.__file__).read_bytes())
    runs = []

    def start(source=None, *, replay=False, hosts=(), models=(), **variables):
        if source:
            project.write("app.py", dedent(source))
        runs.append(Run(variables, replay, hosts, models))
        return runs[-1]

    yield start
    for run in runs:
        run.pool.close()
