import pytest

from tests.support.model_server import ModelServer


@pytest.fixture
def model(project):
    with ModelServer() as server:
        project.env.update(server.env)
        yield server
