"""What git knows of the checkout."""

import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from driftgate.core.diagnostics import no_verdict

_PAGE = 1000
# Where each kind of `status --porcelain=v2` line has its path.
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


@dataclass(frozen=True)
class Checkout:
    root: Path
    commit: str | None
    """None before the first commit."""
    branch: str | None
    changed: tuple[str, ...]
    """Modified and untracked files, from the root."""


class Git:
    """Asks git about the checkout. Outside a repository, or without git, answers are empty."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment

    def root(self) -> Path | None:
        found = self._ask("rev-parse", "--show-toplevel")
        return Path(found.removesuffix("\n")) if found else None

    def checkout(self) -> Checkout | None:
        if not (root := self.root()):
            return None
        status = self._ask("status", "--porcelain=v2", "--branch", "-z", "-uall", "--no-renames")
        if not status:  # taken for "no commit", it would let any branch's blessing count
            raise no_verdict(f"`git status` fails in {root}", fix="run it there to see why")
        headers, changed = {}, []
        for line in filter(None, status.split("\0")):
            if line.startswith("# "):
                name, _, value = line[2:].partition(" ")
                headers[name] = None if value in ("(initial)", "(detached)") else value
            else:
                changed.append(line.split(" ", _FIELDS_BEFORE_PATH[line[0]])[-1])
        return Checkout(root, headers.get("branch.oid"), headers.get("branch.head"), tuple(changed))

    def resolve(self, ref: str) -> str | None:
        commit = self._ask("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        return commit.strip() or None

    def ancestors(self, commit: str) -> list[str]:
        """List the commit and all before it, each ahead of its parents."""
        return self._ask("rev-list", "--date-order", "--end-of-options", commit).split()

    def is_shallow(self) -> bool:
        return self._ask("rev-parse", "--is-shallow-repository").strip() == "true"

    def parents(self, commit: str) -> list[str] | None:
        """Read a commit's parents from its own text, as a shallow clone hides the last one's."""
        if not (text := self._ask("cat-file", "commit", "--end-of-options", commit)):
            return None
        header = text.partition("\n\n")[0].split("\n")
        return [line.removeprefix("parent ") for line in header if line.startswith("parent ")]

    def first_parents(self, commit: str) -> dict[str, str | None]:
        chain = self._ask(
            "rev-list", "--first-parent", f"--max-count={_PAGE}", "--end-of-options", commit
        ).split()
        if not chain:
            return {}
        beyond = self.parents(chain[-1])
        return dict(zip(chain, [*chain[1:], beyond[0] if beyond else None], strict=True))

    def files(self) -> list[str]:
        """List the checkout's files that are not ignored, from the working directory."""
        return self._ask("ls-files", "-co", "--exclude-standard", "-z", ":/").split("\0")[:-1]

    def blobs(self) -> dict[str, str | None]:
        """Give the blob id of each of those files. One that is modified or new has None."""
        listing = self._ask("ls-files", "-tsmo", "--exclude-standard", "-z", ":/")
        blobs: dict[str, str | None] = {}
        for entry in listing.split("\0")[:-1]:
            about, _, name = ("?", "", entry[2:]) if entry[0] == "?" else entry.partition("\t")
            blobs[name] = about.split()[2] if entry[0] in "HS" else None
        return blobs

    def tree(self, commit: str) -> dict[str, str]:
        """Give the blob id of each of a commit's files, by its name from the working directory."""
        listing = self._ask("ls-tree", "-rz", "--end-of-options", commit, ":/")
        entries = (entry.partition("\t") for entry in listing.split("\0")[:-1])
        return {name: about.split()[2] for about, _, name in entries}

    def changed_since(self, commit: str) -> list[str]:
        """List the tracked files that differ from a commit, from the root."""
        options = ("--name-only", "--no-renames", "--no-relative", "-z")
        return self._ask("diff", *options, "--end-of-options", commit, "--").split("\0")[:-1]

    def content(self, commit: str, name: str) -> bytes | None:
        """Read a commit's file as a checkout would write it. `name` is from the root."""
        return self._run("cat-file", "--filters", "--end-of-options", f"{commit}:{name}")

    def default_branch(self) -> str | None:
        """Name the remote's default branch, if the checkout knows it."""
        head = self._ask("symbolic-ref", "refs/remotes/origin/HEAD").strip()
        return head.removeprefix("refs/remotes/origin/") or None

    def remotes(self) -> dict[str, str]:
        """Map each remote's name to the address that it is fetched from."""
        return {
            name: self._ask("remote", "get-url", name).strip()
            for name in self._ask("remote").split()
        }

    def user(self) -> str | None:
        return self._ask("var", "GIT_AUTHOR_IDENT").partition(" <")[0] or None

    def _ask(self, *arguments: str) -> str:
        return (self._run(*arguments) or b"").decode(errors="replace")

    def _run(self, *arguments: str) -> bytes | None:
        # In a container, the mounted checkout belongs to another user.
        options = ("-c", "safe.directory=*", "-c", "core.fsmonitor=false", "--no-optional-locks")
        try:
            done = subprocess.run(
                ["git", *options, *arguments],
                env={**self._environment, "GIT_NO_LAZY_FETCH": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
        except FileNotFoundError:
            return None
        return None if done.returncode else done.stdout
