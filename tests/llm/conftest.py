import socket

import pytest

from driftgate.llm.gateway import Gateway
from driftgate.llm.tape import Tape
from driftgate.model.redaction import Redactor
from driftgate.model.snapshot import CaseKey
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started


@pytest.fixture
def dead_url():
    """A port that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def waits(monkeypatch):
    """The client's waits, which are noted and skipped."""
    noted = []
    monkeypatch.setattr("driftgate.clients.http.sleep", noted.append)
    return noted


class Run:
    """A gateway and its tape, as one run has them."""

    def __init__(self, environment, **tape_options):
        redactor = Redactor(environment)
        self.tape = Tape(redactor, **tape_options)
        self.gateway = Gateway(environment, redactor, self.tape)

    def session(self, case_id="case", attempt=1):
        return self.gateway.session(CaseKey("suite", case_id), attempt)


@pytest.fixture
def start(server, tmp_path_factory):
    """Starts a run. Even a provider that is not redirected would reach only the test's server."""
    cache = str(tmp_path_factory.getbasetemp() / "llm-cache")
    shared = {**server.env, "ALL_PROXY": server.url, "XDG_CACHE_HOME": cache}
    return lambda env=None, **tape_options: Run({**shared, **(env or {})}, **tape_options)


@pytest.fixture
def fixture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "calls.json"
