"""Runs the `driftgate` command in a fork of a process that has already imported it.

Most of a short command's time is imports, and the tests run thousands. Each fork still gets its
own folder, environment, streams and exit code, and starts at the command's real entry point.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from functools import cache

LIBRARIES = (
    *("boto3", "genai_prices.data", "jsonpath_ng.ext", "jsonschema", "rapidfuzz.distance"),
    *("regex", "rich.console", "yaml"),
)
_starting = threading.Lock()


def needs_a_fresh_interpreter(environment):
    """Python reads these variables only as it starts."""
    return environment.get("LANG") != "C.UTF-8" or any(
        name.startswith(("PYTHON", "LC_", "TZ", "TMPDIR")) for name in environment
    )


def run_forked(args, *, cwd, env, timeout=180):
    """Like `subprocess.run(["driftgate", *args], capture_output=True, encoding="utf-8")`."""
    with _starting:
        server = _server()
    ours, theirs = socket.socketpair()
    with ours, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        with theirs:
            socket.send_fds(server, [b"."], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        ours.settimeout(timeout)
        ours.sendall(json.dumps([list(map(str, args)), str(cwd), env]).encode() + b"\n")
        with ours.makefile() as replies:
            pid = int(replies.readline())
            try:
                code = int(replies.readline())
            except BaseException:
                os.kill(pid, signal.SIGKILL)
                raise
        texts = []
        for stream in stdout, stderr:
            stream.seek(0)
            texts.append(stream.read().decode().replace("\r\n", "\n"))
    return subprocess.CompletedProcess(args, code, *texts)


@cache
def _server():
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", __file__, str(theirs.fileno())],
            env={"LANG": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(lambda: (ours.close(), process.wait()))
    return ours


def _serve(requests):
    import driftgate

    modules = pkgutil.walk_packages(driftgate.__path__, "driftgate.")
    names = (each.name for each in modules if "__main__" not in each.name)
    for name in (*LIBRARIES, *(name for name in names if ".harness" not in name)):
        importlib.import_module(name)
    templates = importlib.import_module("driftgate.report.pages")._templates()
    for name in templates.list_templates(["html"]):  # compiling them is most of a short run
        templates.get_template(name)
    _build_schemas()
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            _run_and_report(*descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _build_schemas():
    """driftgate builds pydantic's schemas on first use, which is a third of a short run."""
    from driftgate.llm.replay.leia import read_as
    from driftgate.llm.replay.turn import Turn
    from driftgate.llm.turns import Message
    from driftgate.results import codec
    from driftgate.results.baselines import Blessing
    from driftgate.results.snapshot import Definition, Snapshot
    from driftgate.spec.document import Strict

    for kind in Blessing, Definition, Snapshot:
        codec._adapter(kind)
    for kind in Turn, Message:
        read_as(kind, {}, "")
    models = [Strict]
    for model in models:
        model.model_rebuild()
        models += model.__subclasses__()


def _run_and_report(connection, stdout, stderr):
    caller = socket.socket(fileno=connection)
    with caller.makefile() as lines:
        request = json.loads(lines.readline())
    if (pid := os.fork()) == 0:
        caller.close()
        for given, standard in (stdout, 1), (stderr, 2):
            os.dup2(given, standard)
            os.close(given)
        os._exit(_command(*request))
    try:
        caller.sendall(b"%d\n" % pid)
        caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(0)


def _command(args, cwd, environment):
    from driftgate.cli.main import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["driftgate", *args]
    code = 0
    try:
        main()
    except SystemExit as ending:
        code = ending.code or 0
    except BaseException:
        traceback.print_exc()
        code = 1
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return code


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
