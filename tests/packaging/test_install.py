"""Each way of getting driftgate runs the example outside the checkout, templates included."""

import os
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.image import build_image, docker
from tests.support.process import ROOT, hub_variables, sealed_environment

pytestmark = pytest.mark.optin


def uv(*args):
    """With the caller's environment, which knows how to reach a registry."""
    subprocess.run([find_uv_bin(), *map(str, args)], check=True, timeout=600)


def wheel(folder):
    uv("build", ROOT, "--out-dir", folder)  # the wheel is built from the sdist, so both are whole
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


def walk_through(folder, driftgate):
    shutil.copytree(ROOT / "examples/eval", folder / "example")
    driftgate("init")
    paths = ("evals", "example")
    driftgate("run", *paths)
    driftgate("bless", *paths)
    driftgate("run", *paths, "--strict-baseline", "--out", "out")

    assert (folder / ".github/workflows/driftgate-bless.yml").is_file()
    report = (folder / "out/report.html").read_text(encoding="utf-8")
    assert "<style" in report
    assert "off-topic" in report


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_runs_the_example(source, tmp_path, project):
    venv = tmp_path / "venv"
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, source(tmp_path / "dist"))

    def driftgate(*args):
        command = [venv / "bin/driftgate", *args]
        environment = sealed_environment(PATH=os.defpath)
        subprocess.run(command, cwd=project.path, env=environment, check=True, timeout=180)

    walk_through(project.path, driftgate)


def test_the_image_runs_the_example(project):
    mount = ("--volume", f"{project.path}:/repo", "--workdir", "/repo")
    walk_through(project.path, lambda *args: docker("run", "--rm", *mount, build_image(), *args))


def test_the_image_installs_meaning_when_an_output_differs(project):
    hub = (f"--env={name}" for name in hub_variables() if name.startswith("HF_"))
    run = ("run", "--rm", "--volume", f"{project.path}:/repo", "--workdir", "/repo", *hub)
    suite = "name: s\nagent: exec://echo It opens late.\nunchanged: [meaning]\ncases: [{id: a}]"
    project.write("evals/s.yaml", suite)
    for command in "run", "bless":
        docker(*run, build_image(), command)
    project.edit("evals/s.yaml", "late", "early")
    assert "contradicts" in docker(*run, build_image(), "run", expect=1).stdout


def test_the_image_starts_without_compiling_anything():
    python = ("--entrypoint", "/opt/driftgate/bin/python", build_image())
    verbose = docker("run", "--rm", *python, "-v", "-m", "driftgate", "schema").stderr
    loaded = [line for line in verbose.splitlines() if line.startswith("# code object from")]
    assert any("driftgate" in line for line in loaded)
    assert [line for line in loaded if not line.endswith(".pyc'")] == []
