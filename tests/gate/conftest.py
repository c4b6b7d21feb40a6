import pytest

from tests.gate.helpers import scripted


@pytest.fixture
def gate(project, model):
    """Runs the suite, with the replies given for each case and "right" for the others."""

    def run(*flags, expect, **replies):
        model.answer = scripted(**replies)
        model.requests.clear()
        return project.run("run", "--json", "--out", "out", *flags, expect=expect)

    return run
