"""Fixtures that run user code in real workers, without the command around them."""

import os
import sys
import textwrap
import time
from pathlib import Path

import pytest

from driftgate.core.redaction import Redactor
from driftgate.llm.gateway import Gateway
from driftgate.results.snapshot import CaseKey
from driftgate.runner.runtime import Runtime
from driftgate.runner.workers.pool import WorkerPool
from driftgate.scripts.plan import plan_script
from tests.support.model_server import ModelServer
from tests.support.process import sealed_environment


class Bench:
    """A user's folder with a pool of workers in it."""

    def __init__(self, project, python=sys.executable, **variables):
        self.project = project
        self.environment = sealed_environment(**variables)
        self.redactor = Redactor(self.environment)
        self.gateway = Gateway(self.environment, self.redactor)
        self.pool = WorkerPool(python, self.environment)

    def write(self, name, source):
        return self.project.write(name, textwrap.dedent(source).lstrip("\n"))

    def session(self):
        return self.gateway.session(CaseKey("suite", "case"))

    def attempts(self, path, timeout_s=60):
        def runtime():
            return Runtime(
                self.session(), self.pool, self.redactor, run_id="r", timeout_s=timeout_s
            )

        return [case.execute(runtime()) for case in plan_script(Path(path)).cases]

    def attempt(self, body, *, head="def", timeout_s=60):
        """Runs a block whose body starts at line 4 of evals/s.py."""
        body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        start = f'from driftgate import LLMError, evaluate\n@evaluate("b")\n{head} b(ev):\n'
        self.write("evals/s.py", f"{start}{body}\n")
        [attempt] = self.attempts("evals/s.py", timeout_s)
        return attempt


@pytest.fixture
def make_bench(project, monkeypatch):
    monkeypatch.chdir(project.path)
    made = []

    def make(**options):
        made.append(Bench(project, **options))
        return made[-1]

    yield make
    for bench in made:
        bench.pool.close()


@pytest.fixture
def bench(make_bench):
    return make_bench()


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def eventually():
    def wait(condition):
        for _ in range(1200):
            if result := condition():
                return result
            time.sleep(0.05)
        raise AssertionError("it never happened")

    return wait


@pytest.fixture
def is_gone():
    def gone(pid):
        try:
            os.kill(int(pid), 0)
            return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(") ")[2].startswith("Z")
        except (ProcessLookupError, FileNotFoundError):
            return True

    return gone
