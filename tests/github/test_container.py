import os
import shlex
import subprocess
import sys

import pytest

from driftgate.core.container import refused_advice
from driftgate.github.inputs import Inputs
from tests.github.lifecycle import reproduce_commands
from tests.github.shop import suite
from tests.support.github.runner import JOB_USER
from tests.support.process import sealed_environment


@pytest.mark.parametrize(
    ("host", "is_advised"),
    [("localhost", True), ("127.0.0.1", True), ("[::1]", True), ("db", False), ("10.0.0.1", False)],
)
def test_only_the_container_advises_and_only_on_loopback(monkeypatch, host, is_advised):
    assert refused_advice(host) == ""
    monkeypatch.setenv("DRIFTGATE_CONTAINER", "")
    assert ("driftgate/host" in refused_advice(host)) == is_advised


def test_the_container_takes_the_version_that_setup_python_chose():
    def python(version, **inputs):
        job = {"pythonLocation": f"/opt/hostedtoolcache/Python/{version}.21/x64", **inputs}
        return Inputs(job).settings().run.python

    assert python("3.9") == "3.9"
    assert python("3.9", INPUT_PYTHON="3.10") == "3.10"
    assert python(f"3.{sys.version_info.minor}") is None


@pytest.mark.parametrize(
    ("job", "source"),
    [
        ({}, "http://github.localhost/example-org/driftgate.git#main"),
        ({"GITHUB_ACTION_REPOSITORY": ""}, "./tools/gate"),
    ],
)
def test_an_image_that_is_not_published_is_built_before_it_reproduces(hub, job, source):
    files = {**suite(refund="You idiot"), "tools/gate/src/driftgate/__main__.py": ""}
    red = hub.push("main", files).execute(env=job, expect=1)

    build, _, run = map(shlex.split, reproduce_commands(red).splitlines())
    assert build == ["docker", "build", "-t", run[run.index("reproduce") - 1], source]


@pytest.mark.skipif(os.getuid() != 0, reason="only root leaves files that others cannot remove")
def test_what_root_writes_goes_to_the_folders_owner_and_nothing_else_does(project, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("root's")
    project.write("evals/a.yaml", "name: a\nagent: python://a:run\ncases: [{id: a}]")
    project.write(
        "evals/a.py", f"import os\ndef run(): os.symlink('{outside}', 'link'); return 'a'"
    )
    os.chown(project.path, JOB_USER, -1)
    command = [sys.executable, "-I", "-m", "driftgate.cli.container", "run", "--out", "out"]

    subprocess.run(command, cwd=project.path, env=sealed_environment(), check=True)

    written = [project.path / "link", *project.path.glob("out/*"), project.path / ".driftgate"]
    assert {path.lstat().st_uid for path in written} == {JOB_USER}
    assert outside.stat().st_uid == 0
