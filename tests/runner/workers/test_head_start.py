"""The worker that imports an SDK before the suites have been read."""

import sys
from pathlib import Path

import pytest

from driftgate.runner.workers.head_start import head_start, opening_libraries
from driftgate.runner.workers.pool import Target

# Stands in for an SDK. It notes whether it was imported before the worker knew of the proxy.
LIBRARY = """
import http.client, os, colorsys
early = ":9/" in os.environ["OPENAI_BASE_URL"]
"""
APP = """
import langgraph
import colorsys, json, os, urllib.request
open("ran", "w").close()
def f():
    body = json.dumps({"model": "gpt-4o-mini", "messages": []}).encode()
    urllib.request.urlopen(os.environ["OWN_URL"] + "/v1/chat/completions", body).close()
    return [langgraph.early, getattr(colorsys, "whose", ""), os.environ["OPENAI_API_KEY"]]
"""


@pytest.mark.parametrize(
    ("files", "libraries"),
    [
        ({"app.py": '"""A."""\nimport os, boto3\nfrom google import genai'}, "boto3 google.genai"),
        ({"app.py": "from openai import *\nx = 1\nimport boto3"}, "openai"),
        ({"app.py": "import os\nos.environ['OPENAI_LOG'] = 'debug'\nimport openai"}, ""),
        ({"app.py": "import ddtrace.auto\nimport openai"}, ""),
        (
            {"app.py": "import settings\nimport openai", "settings.py": "import dotenv\nf()"},
            "dotenv",
        ),
        ({"app/__init__.py": "from .llm import a", "app/llm.py": "import app, openai"}, "openai"),
        ({"app.py": "import openai", "openai.py": "x = 1"}, ""),
        ({"app.py": "import openai\ndef ("}, ""),
        ({}, ""),
    ],
)
def test_only_what_comes_before_any_other_code_is_imported_early(project, files, libraries):
    for name, source in files.items():
        project.write(name, source)
    assert opening_libraries("app", [project.path]) == libraries.split()


@pytest.fixture
def bench(make_bench, project, server):
    project.write("site-packages/langgraph.py", LIBRARY)
    project.write("evals/s.yaml", "agent: python://app:f")
    project.write("app.py", APP)
    libraries = project.path / "site-packages"
    return make_bench(PYTHONPATH=libraries, OWN_URL=server.url, OPENAI_API_KEY=None)


def call(bench, session):
    return bench.pool.call(Target("function", "app:f", "evals"), {}, session=session, timeout_s=60)


def test_the_early_worker_gets_the_runs_variables_and_its_calls_are_seen(bench):
    session = bench.session()
    with head_start(["evals"], sys.executable, bench.environment):
        result = call(bench, session)
    assert (result.value, len(session.calls)) == ([True, "", "driftgate-placeholder"], 1)


def test_a_library_does_not_take_the_name_of_the_users_own_module(bench):
    bench.write("evals/colorsys.py", "whose = 'mine'")
    with head_start(["evals"], sys.executable, bench.environment):
        assert call(bench, bench.session()).value[:2] == [False, "mine"]


def test_a_library_that_fails_is_reported_at_the_users_import(bench):
    bench.write("site-packages/langgraph.py", "raise ImportError('broken')")
    with head_start(["evals"], sys.executable, bench.environment):
        error = call(bench, bench.session()).error
    assert "broken" in error.message
    assert error.location.path == "app.py"


def test_a_wrong_guess_runs_no_user_code_and_leaves_no_process(bench, eventually, is_gone):
    bench.write("site-packages/langgraph.py", "import os; open('pid', 'w').write(str(os.getpid()))")
    with head_start(["evals"], sys.executable, bench.environment):
        pid = eventually(lambda: Path("pid").exists() and Path("pid").read_text())
    assert is_gone(pid)
    assert not Path("ran").exists()


def test_a_worker_for_another_environment_is_not_used(bench):
    with head_start(["evals"], sys.executable, {**bench.environment, "OTHER": "1"}):
        assert call(bench, bench.session()).value[0] is False


def test_the_command_uses_its_early_worker(bench, project):
    case = "{id: a, asserts: [{type: contains, value: '[true,'}]}"
    project.write("evals/s.yaml", f"name: s\nagent: python://app:f\ncases: [{case}]")
    project.run("run", "--dry-run", env=bench.environment, expect=0)
    assert not Path("ran").exists()
    project.run("run", env=bench.environment, expect=0)
