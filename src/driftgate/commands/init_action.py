"""Which Action the starter workflows use: whose copy, at which ref, and in a container or not."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

_USES = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)(?P<host>/host)?@(?P<ref>[\w./+-]+)")
_CLONE_URL = re.compile(r".*\bgithub\.com[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?")
# Projects whose tools the container lacks, or whose locked versions `install: auto` cannot read.
_PROJECT_FILES = (
    *("package.json", "deno.json", "go.mod", "Cargo.toml", "Gemfile", "pom.xml", "composer.json"),
    *("build.gradle", "build.gradle.kts", "poetry.lock", "Pipfile", "environment.yml"),
)
_IN_A_SUITE = re.compile(rb"^[^#\n]*?(exec://|://localhost\b|://127\.0\.0\.1\b)", re.MULTILINE)


@dataclass(frozen=True)
class Action:
    repository: str
    ref: str
    on_host: bool = False

    @property
    def uses(self) -> str:
        return f"{self.repository}{'/host' * self.on_host}@{self.ref}"


UNKNOWN = Action("OWNER/driftgate", "v1")


def parse_action(text: str) -> Action:
    """Read what follows `uses:`. A ValueError says what to give instead."""
    if not (match := _USES.fullmatch(text.strip())):
        raise ValueError("OWNER/REPO@REF, such as my-org/driftgate@main")
    return Action(match["repository"], match["ref"], bool(match["host"]))


def installed_action() -> Action | None:
    """Name the commit on GitHub that this driftgate was installed from, if it was."""
    with suppress(metadata.PackageNotFoundError, LookupError):
        origin = json.loads(metadata.distribution("driftgate").read_text("direct_url.json") or "{}")
        if match := _CLONE_URL.fullmatch(origin["url"]):
            git = origin["vcs_info"]
            return Action(match[1], git.get("requested_revision") or git["commit_id"])
    return None


def needs_of_the_host(folder: Path, agent: str | None = None) -> Iterator[str]:
    """Yield each sign that the project's agent would not work in the container."""
    yield from (f"there is a {name}" for name in _PROJECT_FILES if (folder / name).is_file())
    if agent and _IN_A_SUITE.search(agent.encode()):
        yield f"the agent is {agent}"
    for suite in sorted(folder.glob("evals/**/*.y*ml")):
        with suppress(OSError):
            if found := _IN_A_SUITE.search(suite.read_bytes()):
                yield f"{suite.relative_to(folder)} uses {found[1].decode().removeprefix('://')}"
