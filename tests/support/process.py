"""Runs the real `driftgate` command in an environment that reaches nothing outside."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.fork_server import needs_a_fresh_interpreter, run_forked

ROOT = Path(__file__).parents[2]
DRIFTGATE = str(Path(sys.executable).with_name("driftgate"))
NOWHERE = "http://127.0.0.1:9"
DUMMY_KEY = "sk-dummy-0123456789abcdef"


def hub_variables():
    """What this machine needs to reach the Hugging Face hub."""
    return {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}


def sealed_environment(**overrides):
    """An override of None unsets the variable."""
    environment = {
        "PATH": os.environ["PATH"],
        "LANG": "C.UTF-8",
        "OPENAI_API_KEY": DUMMY_KEY,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "OPENAI_BASE_URL": f"{NOWHERE}/v1",
        "ANTHROPIC_BASE_URL": NOWHERE,
        "AWS_ACCESS_KEY_ID": "dummy-access-key",
        "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": NOWHERE,
        "AWS_EC2_METADATA_DISABLED": "true",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_AUTHOR_NAME": "tester",
        "GIT_AUTHOR_EMAIL": "tester@example.com",
        "GIT_COMMITTER_NAME": "tester",
        "GIT_COMMITTER_EMAIL": "tester@example.com",
        **overrides,
    }
    return {name: str(value) for name, value in environment.items() if value is not None}


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def cases(self):
        return {case["case_id"]: case for case in self.json["cases"]}

    @property
    def output(self):
        return self.stdout + self.stderr


class Project:
    """A user's folder."""

    def __init__(self, path):
        self.path = path
        self.env = {}
        path.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def edit(self, name, old, new):
        text = (self.path / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def start(self, *args, env=None, **options):
        return subprocess.Popen(
            [DRIFTGATE, *map(str, args)],
            cwd=self.path,
            env=sealed_environment(**{**self.env, **(env or {})}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **options,
        )

    def run(self, *args, expect=None, env=None, fresh=False, **options):
        """Run the command. With `fresh`, or any option of Popen, in a new interpreter."""
        environment = sealed_environment(**{**self.env, **(env or {})})
        if fresh or options or needs_a_fresh_interpreter(environment):
            with self.start(*args, env=env, **options) as process:
                try:
                    stdout, stderr = process.communicate(timeout=180)
                finally:
                    process.kill()
            outcome = Outcome(process.returncode, stdout, stderr)
        else:
            ended = run_forked(args, cwd=self.path, env=environment)
            outcome = Outcome(ended.returncode, ended.stdout, ended.stderr)
        assert expect is None or outcome.code == expect, outcome.output
        return outcome

    def git(self, *args):
        return subprocess.run(
            ["git", *args],
            cwd=self.path,
            env=sealed_environment(),
            check=True,
            capture_output=True,
            encoding="utf-8",
        ).stdout.strip()

    def commit(self, message="change"):
        if not (self.path / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")
