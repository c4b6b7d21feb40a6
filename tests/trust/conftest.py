import pytest

from tests.support.model_server import ModelServer


@pytest.fixture
def server(project):
    """The model and the HTTP agent of `project`."""
    with ModelServer() as running:
        project.env.update(running.env)
        yield running
