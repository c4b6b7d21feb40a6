import sys
from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from driftgate.core.redaction import Redactor
from driftgate.gate.recording.traffic import Traffic, open_traffic
from driftgate.gate.settings import RunSettings
from driftgate.results.snapshot import CaseKey
from driftgate.runner.execute import run_workflow
from driftgate.runner.runtime import Runtime
from driftgate.runner.workers.pool import WorkerPool
from driftgate.spec.document import load_document
from driftgate.spec.workflow import agent_workflow, load_workflow
from tests.runner.service import Service
from tests.support.process import sealed_environment


class Flow:
    """Runs workflows in this process, with the real gateway and real workers."""

    def __init__(self):
        self.environment = sealed_environment()
        self.redactor = Redactor(self.environment)
        self.workers = WorkerPool(sys.executable, self.environment)
        self.runs = 0

    def write(self, name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(dedent(text).encode())
        return Path(name)

    def recording(self):
        return open_traffic(RunSettings(record="recorded.json"), self.redactor, partial=False)

    def replaying(self, path):
        return open_traffic(RunSettings(replay=str(path)), self.redactor, partial=False)

    def load(self, text):
        return load_workflow(self.write("w.yaml", text), self.environment, self.redactor)

    def run(self, nodes, inputs=None, *, traffic=None, timeout_s=60, **top):
        """Each node has the output `out` unless it names its own."""
        nodes = {name: {"outputs": ["out"], **node} for name, node in nodes.items()}
        text = yaml.safe_dump({"name": "w", "nodes": nodes, **top}, sort_keys=False)
        return self.execute(self.load(text), inputs, traffic, timeout_s)

    def agent(self, agent, inputs=None, *, traffic=None, timeout_s=60):
        """As a suite's `agent`."""
        path = self.write("suite.yaml", yaml.safe_dump({"name": "s", "agent": agent}))
        workflow = agent_workflow(load_document(path), self.environment, self.redactor)
        return self.execute(workflow, inputs, traffic, timeout_s)

    def execute(self, workflow, inputs, traffic, timeout_s):
        self.runs += 1
        gateway = (traffic or Traffic()).gateway(self.environment, self.redactor)
        self.session = gateway.session(CaseKey("s", "c"))
        runtime = Runtime(
            self.session, self.workers, self.redactor, run_id=f"run{self.runs}", timeout_s=timeout_s
        )
        run = run_workflow(workflow, inputs or {}, runtime)
        assert "driftgate failed" not in str(run.error), run.log
        return run


@pytest.fixture
def flow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flow = Flow()
    yield flow
    flow.workers.close()


@pytest.fixture
def model(model, flow):
    """The root's stand-in model, with `flow` pointed at it too."""
    flow.environment.update(model.env)
    return model


@pytest.fixture
def service():
    with Service() as running:
        yield running
