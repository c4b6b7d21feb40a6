"""Follows a commit's first parents, asking git or GitHub as little as possible."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

Parents = Mapping[str, str | None]

# So that a reader on a slightly older commit meets one that the store knows.
FIRST_PARENTS_TO_STORE = 50


class Lineage(NamedTuple):
    commits: list[str]
    """Nearest first."""
    learned: dict[str, str | None]
    """The first parents that the store did not know."""
    whole: bool
    """False when the walk broke off before it could find or rule out every wanted commit."""


def entry_points(ancestry: Sequence[str], parents: Parents) -> Callable[[str | None], str | None]:
    """Make a function that finds where a commit's first parents enter `ancestry`, if known."""
    found: dict[str | None, str | None] = {None: None, **{each: each for each in ancestry}}

    def join(commit: str | None) -> str | None:
        walked = []
        while commit not in found:
            found[commit] = None
            walked.append(commit)
            commit = parents.get(commit or "")
        found.update(dict.fromkeys(walked, found[commit]))
        return found[commit]

    return join


def walk_first_parents(
    start: str,
    known: Parents,
    ask: Callable[[str], Parents],
    wanted: Collection[str],
    at_least: int = 0,
) -> Lineage:
    """List the first parents of `start`, until all `wanted` commits are seen.

    The walk also ends where the `known` parents do, as the job that stored them had already gone
    back to every commit that mattered. `ask` fetches more parents, if it can.
    """
    commits: list[str] = []
    answers: dict[str, str | None] = {}
    learned: dict[str, str | None] = {}
    unseen, seen = set(wanted), set()
    reached_known = False
    commit: str | None = start
    while commit and commit not in seen:
        commits.append(commit)
        seen.add(commit)
        unseen.discard(commit)
        if commit in known:
            reached_known, commit = True, known[commit]
            continue
        if commit not in answers:
            if reached_known or (not unseen and len(commits) > at_least):
                break
            answers.update(ask(commit))
            if commit not in answers:
                return Lineage(commits, {} if unseen else learned, not unseen)
        learned[commit] = answers[commit]
        commit = answers[commit]
    return Lineage(commits, learned, True)
