import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from uv import find_uv_bin

from driftgate.core.diagnostics import NoVerdict
from driftgate.runner.workers.interpreter import choose_python
from tests.support.process import sealed_environment

PYPROJECT = (
    '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = [{}]'
)


@pytest.fixture
def environment(project, tmp_path, monkeypatch):
    """uv is offline, and knows one package: `tiny`."""
    monkeypatch.chdir(project.path)
    (tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(tmp_path / "wheels/tiny-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tiny.py", "")
        wheel.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n"
        )
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    return sealed_environment(
        HOME=tmp_path, UV_OFFLINE="1", UV_FIND_LINKS=tmp_path / "wheels", UV_PYTHON=sys.executable
    )


def choose(environment, python=None, install=None, **more):
    return choose_python(python, install, environment | more, lambda message: None)


def test_the_order_of_choice(environment):
    assert choose(environment, install="auto") == sys.executable
    for name in (".venv", "active", "named"):
        venv.create(name, symlinks=True)
    chosen = [
        choose(environment),
        choose(environment, VIRTUAL_ENV="active"),
        choose(environment, "named/bin/python", VIRTUAL_ENV="active"),
        choose(environment, "named"),
    ]
    folders = (".venv", "active", "named", "named")
    assert chosen == [str(Path.cwd() / folder / "bin/python") for folder in folders]


@pytest.mark.parametrize(
    ("python", "cause"), [("absent", "no such program"), ("true", "not behave like Python")]
)
def test_a_wrong_python_is_refused(environment, python, cause):
    with pytest.raises(NoVerdict, match=cause):
        choose(environment, python)


def test_a_venv_from_another_machine_is_refused(environment):
    venv.create(".venv", symlinks=True)
    next(Path(".venv/lib").iterdir()).rename(".venv/lib/python3.1")
    with pytest.raises(NoVerdict, match="another version of Python"):
        choose(environment)
    Path(".venv/bin/python").unlink()
    Path(".venv/bin/python").symlink_to("/absent/python")
    with pytest.raises(NoVerdict, match=r"(?s)does not start.*install: auto"):
        choose(environment)


def test_the_image_passes_over_a_hosts_venv(environment, project, monkeypatch):
    monkeypatch.setenv("DRIFTGATE_CONTAINER", "")
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/python").symlink_to("/absent/python")
    assert choose(environment) == sys.executable
    project.write("requirements.txt", "tiny")
    subprocess.run([choose(environment), "-c", "import tiny"], env=environment, check=True)


@pytest.mark.parametrize("source", ["uv.lock", "requirements.txt", "pyproject.toml", "arguments"])
def test_install_builds_an_environment_outside_the_checkout(environment, project, source):
    project.write("src/shop.py", "")
    needs = '"tiny"' if source in ("uv.lock", "pyproject.toml") else '"absent"'
    project.write("pyproject.toml", PYPROJECT.format(needs))
    if source == "uv.lock":
        subprocess.run([find_uv_bin(), "lock", "--quiet"], env=environment, check=True)
    if source != "pyproject.toml":
        project.write("requirements.txt", "tiny" if source == "requirements.txt" else "absent")
    before = set(project.path.rglob("*"))
    python = choose(environment, install="'tiny>=1'" if source == "arguments" else "auto")
    assert set(project.path.rglob("*")) == before
    probe = [python, "-I", "-c", "import tiny, shop; print(shop.__file__)"]
    printed = subprocess.check_output(probe, env=environment, text=True)
    assert printed.strip() == str(project.path / "src/shop.py")


def test_a_failed_install_says_what_uv_said(environment, project):
    project.write("requirements.txt", "absent")
    with pytest.raises(NoVerdict, match=r"(?s)uv said.*absent"):
        choose(environment, install="auto")


def test_a_version_names_a_python_that_uv_finds(tmp_path):
    environment = sealed_environment(HOME=tmp_path, UV_PYTHON_DOWNLOADS="never", UV_OFFLINE="1")
    version = "{}.{}".format(*sys.version_info)
    python = choose_python(version, None, environment, print)
    assert subprocess.check_output([python, "-V"], text=True).startswith(f"Python {version}.")
    with pytest.raises(NoVerdict, match=r"cannot get Python 3\.99"):
        choose_python("3.99", None, environment, print)
