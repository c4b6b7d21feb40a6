import pytest

from driftgate.core.redaction import Redactor
from driftgate.gate.recording.traffic import open_traffic
from driftgate.gate.settings import RunSettings
from driftgate.results.snapshot import CaseKey
from tests.support.model_server import ModelServer


class Run:
    """A gateway and its traffic, as one run has them."""

    def __init__(self, environment, replay=None, record=False, partial=False, **settings):
        self.redactor = redactor = Redactor(environment)
        replay = replay and replay.name
        settings = RunSettings(paths=(), replay=replay, keep_traffic=record, **settings)
        self.traffic = open_traffic(settings, redactor, partial=partial)
        self.gateway = self.traffic.gateway(environment, redactor)

    def session(self, case_id="case", attempt=1, **options):
        return self.gateway.session(CaseKey("suite", case_id), attempt, **options)


@pytest.fixture
def start(server):
    """Starts a run. Even a provider that is not redirected would reach only the test's server."""
    shared = {**server.env, "ALL_PROXY": server.url}
    return lambda env=None, **options: Run({**shared, **(env or {})}, **options)


@pytest.fixture
def fixture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "calls.json"


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running
