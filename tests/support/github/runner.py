"""Starts the Action as GitHub's runner does, and reads what it leaves as the runner would."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

from tests.support.fork_server import needs_a_fresh_interpreter, run_forked
from tests.support.process import DRIFTGATE, ROOT, sealed_environment

HOST = ROOT / "host"
# A runner's user is not root, unlike its containers'.
JOB_USER = os.getuid() or 1001
MAX_SUMMARY_BYTES = 1024 * 1024
MAX_ANNOTATIONS_PER_LEVEL = 10
MAX_ANNOTATION_LENGTH = 4096
_TIMEOUT_S = 900
_COMMAND = re.compile(r"\s*::([\w-]+)(?: (.*?))?::(.*)")
_LEGACY_COMMAND = re.compile(r"##\[([\w-]+)(?: ([^\]]*))?\](.*)")
_TEXT_ESCAPES = {"%0D": "\r", "%0A": "\n", "%25": "%"}
_PROPERTY_ESCAPES = {"%3A": ":", "%2C": ",", **_TEXT_ESCAPES}


@dataclass
class Command:
    name: str
    text: str
    properties: dict


@dataclass
class Annotation:
    level: str
    text: str
    file: str | None
    line: int | None
    title: str | None


@dataclass
class Step:
    code: int
    log: str
    """Stdout and stderr, with nothing masked, so that a test sees a leak."""
    outputs: dict
    summary: str
    """Empty when it was over the limit, as on GitHub."""
    workspace: Path
    artifacts: dict = field(repr=False)
    """The run's, by name, as the step left them. A re-run takes them off GitHub."""
    run: object = field(repr=False)

    @property
    def commands(self):
        return parse_commands(self.log)

    @property
    def annotations(self):
        """Those that GitHub would show."""
        shown = []
        for command in self.commands:
            level, where = command.name, command.properties
            room = sum(each.level == level for each in shown) < MAX_ANNOTATIONS_PER_LEVEL
            if level in ("error", "warning", "notice") and room:
                text = command.text[:MAX_ANNOTATION_LENGTH]
                line = int(where["line"]) if "line" in where else None
                shown.append(Annotation(level, text, where.get("file"), line, where.get("title")))
        return shown

    @property
    def errors(self):
        return [each.text for each in self.annotations if each.level == "error"]

    @property
    def warnings(self):
        return [each.text for each in self.annotations if each.level == "warning"]


def prepare_step(job, inputs, env, commit):
    """Checks the commit out, and returns the step's environment."""
    run = job.run
    branch = None if run.pull else run.head_branch
    run.hub.repository.check_out(commit, job.folder / "workspace", branch, run.hub.fetch_depth)
    for name in "output", "summary":
        (job.folder / "file_commands" / name).touch()
    if run.hub.image:
        for path in job.folder, *job.folder.rglob("*"):
            os.lchown(path, JOB_USER, -1)
    action = _action(HOST if run.hub.host else ROOT)
    given = _input_variables(action, inputs, job.token)
    return sealed_environment(**{**job.environment, **(run.hub.host or {}), **env, **given})


def node_command():
    return ["node", HOST / _action(HOST)["runs"]["main"]]


def execute_step(job, inputs, env, commit):
    run, workspace = job.run, job.folder / "workspace"
    output, summary = job.folder / "file_commands/output", job.folder / "file_commands/summary"
    variables = prepare_step(job, inputs, env, commit)
    code, log = _run_action(job, _action(ROOT)["runs"]["args"], workspace, variables)
    fits = summary.stat().st_size <= MAX_SUMMARY_BYTES
    return Step(
        code=code,
        log=log,
        outputs=parse_outputs(output.read_text(encoding="utf-8")),
        summary=summary.read_text(encoding="utf-8") if fits else "",
        workspace=workspace,
        artifacts={each.name: each for each in run.artifacts},
        run=run,
    )


@cache
def _action(folder):
    return yaml.safe_load((folder / "action.yml").read_text(encoding="utf-8"))


def _run_action(job, args, workspace, variables):
    """Returns the exit code and the log."""
    hub = job.run.hub
    if hub.image:
        command, variables = _docker_run(job, variables), None
    elif hub.host:
        command, args = node_command(), []
    elif hub.fresh or needs_a_fresh_interpreter(variables):
        command = [DRIFTGATE]
    else:
        done = run_forked(args, cwd=workspace, env=variables)
        return done.returncode, done.stdout + done.stderr
    done = subprocess.run(
        [*command, *args],
        cwd=workspace,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=_TIMEOUT_S,
    )
    return done.returncode, done.stdout


def _input_variables(action, inputs, token):
    declared = action["inputs"]
    assert set(inputs) <= set(declared), f"action.yml lacks {set(inputs) - set(declared)}"
    variables = {}
    for name, declaration in declared.items():
        value = inputs.get(name, declaration.get("default", ""))
        text = str(value).lower() if isinstance(value, bool) else str(value)
        variables[f"INPUT_{name.upper()}"] = token if text == "${{ github.token }}" else text
    return variables


def _docker_run(job, variables):
    image = job.run.hub.image
    command = ["docker", "run", "--rm", *_host_network(image), "--workdir=/github/workspace"]
    command += [f"--volume={mount}:/github/{mount.name}" for mount in job.folder.iterdir()]
    for name, value in variables.items():
        if name not in ("PATH", "LANG") and not name.startswith("GIT_"):
            inside = re.sub(f"^{re.escape(str(job.folder))}", "/github", value)
            command.append(f"--env={name}={inside}")
    return [*command, image]


@cache
def _host_network(image):
    """A `docker` that wraps podman may pass this flag itself, and podman refuses it twice."""
    flag = "--network=host"
    probe = ["docker", "run", "--rm", flag, "--entrypoint=true", image]
    said = subprocess.run(probe, capture_output=True, encoding="utf-8").stderr
    return () if "multiple networks" in said else (flag,)


def parse_outputs(text):
    outputs, lines = {}, iter(text.split("\n"))
    for line in filter(None, lines):
        name, separator, value = re.fullmatch(r"(.+?)(=|<<)(.*)", line).groups()
        if separator == "<<":
            held = []
            while (following := next(lines)) != value:
                held.append(following)
            value = "\n".join(held)
        outputs[name] = value
    return outputs


def parse_commands(log):
    commands, resume_at = [], None
    for line in re.split(r"\r\n|\r|\n", log):
        match = _COMMAND.match(line) or _LEGACY_COMMAND.search(line)
        if not match:
            continue
        name, properties, text = match.groups("")
        if resume_at:
            resume_at = None if name == resume_at else resume_at
        elif name == "stop-commands":
            resume_at = text
        else:
            pairs = (pair.partition("=") for pair in properties.split(",") if pair)
            where = {key.strip(): _unescape(value, _PROPERTY_ESCAPES) for key, _, value in pairs}
            commands.append(Command(name, _unescape(text, _TEXT_ESCAPES), where))
    return commands


def _unescape(text, escapes):
    for escape, character in escapes.items():
        text = text.replace(escape, character)
    return text
