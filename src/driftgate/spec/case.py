"""One case of a suite, with its references filled in."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from driftgate.core.diagnostics import Location
from driftgate.core.values import Json
from driftgate.results.snapshot import SimulatedUser
from driftgate.spec.assertions import Assert
from driftgate.spec.cells import Filler, Mention, Row, mentions
from driftgate.spec.document import Document
from driftgate.spec.explain import KeyPath, choices_fix
from driftgate.spec.suite import CaseSpec, EntrySpec, SuiteSpec

CONVERSATION_INPUTS = ("messages", "conversation_id")
_PLAYERS = {"model", "function"}


class CaseAssert(NamedTuple):
    """An assert, and its place in a case."""

    check: Assert
    location: Location
    """Where a failure points: the assert's own line, or its row's."""
    where: KeyPath = ()
    """In the suite file."""
    turn: int | None = None
    """From 1. None for one of the case's own."""


class Case(NamedTuple):
    """A case that is written out, or made of a dataset's row."""

    id: str
    location: Location
    inputs: dict[str, Json]
    asserts: tuple[CaseAssert, ...]
    """Its own, then those of its turns, then its suite's."""
    settings: EntrySpec
    entry: int
    """Its position under `cases`, which the rows of a dataset share."""
    tags: tuple[str, ...] = ()
    turns: tuple[str, ...] = ()
    row: dict[str, Json] | None = None
    spare: tuple[str, ...] = ()
    """Inputs that are only a conversation's other columns, which nobody asked for."""
    user: SimulatedUser | None = None
    description: str = ""

    @property
    def is_conversation(self) -> bool:
        return bool(self.turns or self.user)


def written_case(suite: SuiteSpec, index: int, document: Document) -> Case:
    """Make the case of an entry, with `${user.NAME}` filled in its asserts and turns."""
    entry = suite.cases[index]
    assert isinstance(entry, CaseSpec)
    location, inputs = document.locate("cases", index), entry.inputs or {}
    user = simulated_user(suite, index, document)
    found = entry_mentions(document, index, ("asserts", "tags", "turns"))
    found += goal_mentions(user, entry, index)
    for where, reference, column, name in found:
        if column is not None:
            message = f"{reference} stands in a case that has no dataset"
            fix = "replace the case's `id` with `from: FILE`"
            if where[0] == "asserts":
                fix = f'move the assert to the dataset, as it also applies to "{entry.id}"'
            raise document.refuse(message, *where, fix=fix)
        if name and name not in inputs and {"turns", "user"} & {*where} and "asserts" not in where:
            message = f'{reference} is not filled in, as the case has no input "{name}"'
            fix = choices_fix(name, inputs) if inputs else "add it under `inputs`"
            raise document.refuse(message, *where, fix=fix)
    turns = tuple(turn.user for turn in entry.turns or ())
    asserts = tuple(
        CaseAssert(check, document.locate(*where), where, turn)
        for check, where, turn in written_asserts(suite, index, range(len(turns)))
    )
    if found and inputs:
        filler = Filler(Row(location, {}), inputs)
        asserts = tuple(one._replace(check=filler.check(one.check)) for one in asserts)
        turns, user = tuple(map(filler.text, turns)), with_filled_goal(user, filler)
    tags = tuple(dict.fromkeys(tag.strip() for tag in entry.tags or ()))
    return Case(
        entry.id,
        location,
        inputs,
        asserts,
        entry,
        index,
        tags,
        turns,
        user=user,
        description=entry.description or "",
    )


def simulated_user(suite: SuiteSpec, index: int, document: Document) -> SimulatedUser | None:
    """Lay an entry's `user` over its suite's. None if the entry's user is not simulated."""
    entry, at = suite.cases[index], ("cases", index, "user")
    if entry.user is None and (suite.user is None or "user" in entry.model_fields_set):
        return None
    shared, own = (e.user.model_dump(exclude_none=True) if e.user else {} for e in (suite, entry))
    for fields, where in ((shared, at[2:]), (own, at)):
        if fields.keys() >= _PLAYERS:
            message = "`user` has both a `model` and a `function`"
            raise document.refuse(message, *where, fix="keep one")
    if _PLAYERS & own.keys():
        shared = {name: value for name, value in shared.items() if name not in _PLAYERS}
    user = SimulatedUser(**shared | own)
    if user.function or (user.model and user.goal):
        return replace(user, model=user.model and user.model.removeprefix("llm://"))
    if entry.user is None and not user.goal:
        return None  # The suite only gives defaults to other entries.
    lacks = "a `goal`" if user.model else "a `model` to play it, or a `function`"
    fix = "write it as `user: {model: gpt-6-luna, goal: You want to cancel order 1001.}`"
    raise document.refuse(f"`user` needs {lacks}", *(at if entry.user else at[2:]), fix=fix)


def goal_mentions(user: SimulatedUser | None, entry: EntrySpec, index: int) -> list[Mention]:
    """Find each `${...}` in the goal that an entry has, or takes from its suite."""
    at: KeyPath = ("cases", index) if entry.user and entry.user.goal else ()
    return mentions(user and user.goal, (*at, "user", "goal"))


def with_filled_goal(user: SimulatedUser | None, filler: Filler) -> SimulatedUser | None:
    return replace(user, goal=filler.text(user.goal)) if user and user.goal else user


def entry_mentions(document: Document, index: int, keys: Sequence[str]) -> list[Mention]:
    """Find each `${...}` under these keys of an entry, and in the suite's own asserts."""
    written = document.data["cases"][index]
    own = mentions({key: written.get(key) for key in keys}, ("cases", index))
    return own + mentions(document.data.get("asserts"), ("asserts",))


def written_asserts(
    suite: SuiteSpec, index: int, turn_sources: Sequence[int]
) -> Iterator[tuple[Assert, KeyPath, int | None]]:
    """Yield the asserts that apply to an entry, each with its place and its turn.

    `turn_sources` gives, for each turn, the item of the entry's `turns` that it came from."""
    entry = suite.cases[index]
    for position, check in enumerate(entry.asserts or ()):
        yield check, ("cases", index, "asserts", position), None
    for turn, source in enumerate(turn_sources if entry.turns else (), 1):
        for position, check in enumerate((entry.turns or [])[source].asserts or ()):
            yield check, ("cases", index, "turns", source, "asserts", position), turn
    for position, check in enumerate(suite.asserts or ()):
        yield check, ("asserts", position), None
