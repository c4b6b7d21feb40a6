"""A cancelled run ends with its workers, never as a pass, and keeps the cases that finished."""

import json
import os
import signal
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from driftgate.llm.replay.recording import load_fixture
from tests.support.faults import asked, wait_until, write_suite
from tests.support.model_server import Reply

CANCELS = pytest.mark.parametrize("cancel", [signal.SIGINT, signal.SIGTERM], ids=lambda s: s.name)
PATIENCE_S = 60

# Only a kill ends it. It and its child hold a connection, which closes when both are gone.
STUBBORN_AGENT = """
import os, signal, socket, subprocess, time

def answer(q):
    if int(q) < 3:
        return q
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    held = socket.create_connection(("127.0.0.1", int(os.environ["WATCHER"])))
    subprocess.Popen(["sleep", "300"], pass_fds=[held.fileno()])
    held.send(b"!")
    time.sleep(300)
"""


def in_the_foreground():
    """A test run that was started in the background would hand on an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def start(project):
    with ExitStack() as stack:

        def start(*args):
            process = stack.enter_context(project.start(*args, preexec_fn=in_the_foreground))
            stack.callback(process.kill)
            return process

        yield start


def assert_three_cases_kept(process, project):
    stdout, stderr = process.communicate(timeout=PATIENCE_S)
    results = json.loads((project.path / "out/results.json").read_text())
    assert (process.returncode, results["verdict"]) == (2, "error")
    assert [case["case_id"] for case in results["cases"]] == ["c0", "c1", "c2"]
    assert "interrupted after 3 of 10 cases" in stdout
    assert "Traceback" not in stderr


@CANCELS
def test_while_a_model_is_silent(project, model, start, cancel):
    model.answer = lambda body: Reply("fine", delay=0 if asked(body) < 3 else 300)
    write_suite(project, 10)
    process = start("run", "--parallel", 2, "--out", "out")
    wait_until(lambda: len(model.requests) == 5)
    process.send_signal(cancel)
    assert_three_cases_kept(process, project)
    assert len(model.requests) == 5
    assert len(load_fixture(project.path / "out/traffic.json")) == 3


@pytest.mark.parametrize("cancel", [signal.SIGTERM, signal.SIGKILL], ids=lambda s: s.name)
def test_workers_and_their_children_end(project, start, cancel):
    write_suite(project, 10, "python://agent:answer")
    project.write("agent.py", STUBBORN_AGENT)
    with socket.create_server(("127.0.0.1", 0)) as watcher, ExitStack() as stack:
        watcher.settimeout(PATIENCE_S)
        project.env["WATCHER"] = watcher.getsockname()[1]
        process = start("run", "--parallel", 2, "--out", "out")
        workers = [stack.enter_context(watcher.accept()[0]) for _ in range(2)]
        for worker in workers:
            worker.settimeout(PATIENCE_S)
            assert worker.recv(1) == b"!"
        process.send_signal(cancel)
        assert [worker.recv(1) for worker in workers] == [b"", b""]
    if cancel != signal.SIGKILL:
        assert_three_cases_kept(process, project)


def test_a_second_signal_loses_nothing(project, model, start):
    """GitHub sends SIGINT and then SIGTERM, and people press Ctrl-C twice."""
    model.answer = lambda body: Reply("fine", delay=0 if asked(body) < 3 else 300)
    write_suite(project, 10)
    process = start("run", "--out", "out")
    wait_until(lambda: len(model.requests) == 4)
    for each in signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT:  # both at once
        process.send_signal(each)
    assert_three_cases_kept(process, project)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux names a thread to `kill`")
def test_a_signal_that_lands_on_a_waiting_case(project, model, start):
    model.answer = lambda body: Reply("fine", delay=0 if asked(body) < 3 else 300)
    write_suite(project, 10)
    process = start("run", "--out", "out")
    wait_until(lambda: len(model.requests) == 4)
    threads = {int(each.name) for each in Path(f"/proc/{process.pid}/task").iterdir()}
    os.kill(max(threads - {process.pid}), signal.SIGTERM)
    assert_three_cases_kept(process, project)


def test_a_cancelled_recording_keeps_the_old_fixture(project, model, start):
    model.answer = lambda body: Reply("fine", delay=0 if asked(body) < 3 else 300)
    write_suite(project, 10)
    fixture = project.write("fixture.json", "[]")
    process = start("run", "--record", fixture)
    wait_until(lambda: len(model.requests) == 4)
    process.terminate()
    assert process.wait(PATIENCE_S) == 2
    assert fixture.read_text() == "[]"


def test_before_the_first_case(project, start):
    os.mkfifo(pipe := project.path / "suite.yaml")
    process = start("run", "suite.yaml")
    with pipe.open("w"):  # returns once the run is reading it
        process.terminate()
        assert process.communicate(timeout=PATIENCE_S) == ("", "error: interrupted\n")
    assert process.returncode == 2
