"""Writing a recording into a fixture, without losing what the file holds."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.core.files import atomic_write, display_path
from driftgate.core.wording import listed
from driftgate.llm.replay.fixture import load_fixture
from driftgate.llm.replay.leia import encode_array
from driftgate.llm.replay.matching import Identity
from driftgate.llm.replay.packing import pack
from driftgate.llm.replay.raw import described
from driftgate.llm.replay.turn import NO_CASE, Turn
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey

# Nothing, or the start of either format. A dataset's array has other keys.
_FIXTURE_START = re.compile(
    r'\s*(\Z|null\s*\Z|\{\s*"Format"|\[[\s{}\],]*(\Z|"(request|result|case|streamevents)"))',
    re.IGNORECASE,
)


def record_into(
    path: Path, turns: Sequence[Turn], is_replaced: Callable[[Turn], bool], *, leia: bool
) -> list[Finding]:
    """Put a run's turns in place of those that it replaces. Raises NoVerdict.

    A case that met an outage keeps the good turns that it has, with a warning.
    """
    refuse_to_overwrite(path)
    old, new = _grouped(_readable_turns(path)), _grouped(turns)
    at_import = old.pop(NO_CASE, [])
    spared = [key for key, own in new.items() if _would_lose_answers(old.get(key, ()), own)]
    kept = {key: own for key, own in old.items() if key not in new and not is_replaced(own[0])}
    kept |= {key: old[key] for key in spared}
    every = [turn for own in {**new, **kept}.values() for turn in own]
    every += at_import if kept else []
    write_fixture(path, every if leia and not kept else by_case(every), leia=leia)
    if not spared:
        return []
    names = listed([key.case_id for key in spared])
    message = (
        f"calls failed while recording, so the fixture keeps the turns that it had for {names}"
    )
    fix = "record again when the provider is back; to record the failure, delete the file first"
    return [Finding("notice", "warning", Diagnostic(message, Location(display_path(path)), fix))]


def write_fixture(path: Path, turns: Iterable[Turn], *, leia: bool = True) -> None:
    """Replace a fixture whole, so that an interrupted save leaves the old one. Raises NoVerdict."""
    refuse_to_overwrite(path)
    in_full = (replace(turn, request=described(turn), origin=None) for turn in turns)
    try:
        with atomic_write(path) as draft, draft.open("wb") as file:
            file.writelines(encode_array(in_full) if leia else pack(turns))
    except OSError as error:
        message = f"cannot write the fixture: {error.strerror}"
        raise no_verdict(message, Location(display_path(path))) from error


def by_case(turns: Iterable[Turn]) -> list[Turn]:
    """Sort turns by case. Of equal calls made at import, the first that was answered stays."""
    grouped, at_import = _grouped(turns), dict[str, Turn]()
    for turn in sorted(grouped.pop(NO_CASE, ()), key=lambda turn: bool(turn.error)):
        at_import.setdefault(Identity.of(turn).hash, turn)
    return [*at_import.values(), *(turn for key in sorted(grouped) for turn in grouped[key])]


def refuse_to_overwrite(path: Path) -> None:
    """Refuse a file that is no fixture, since a mistyped path must not cost a suite."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        if not _FIXTURE_START.match(file.read(200)):
            raise no_verdict(
                "this file is no fixture, so nothing was recorded over it",
                Location(display_path(path)),
                fix="record to another path, or delete it first",
            )


def _readable_turns(path: Path) -> list[Turn]:
    """Read a fixture's turns: none if it is damaged. One of a newer format is refused."""
    try:
        return [turn for turn in load_fixture(path) if turn.case]
    except NoVerdict as error:
        if error.diagnostics[0].fix == "upgrade driftgate":
            raise
        return []


def _grouped(turns: Iterable[Turn]) -> dict[CaseKey, list[Turn]]:
    grouped = defaultdict(list)
    for turn in turns:
        grouped[turn.key].append(turn)
    return dict(grouped)


def _would_lose_answers(old: Sequence[Turn], new: Sequence[Turn]) -> bool:
    """Whether an outage ended the new recording, or took an answer that the old one has."""
    failed = [turn for turn in new if turn.met_outage]
    good = [turn for turn in old if not turn.met_outage] if failed else []
    if not good:
        return False
    unanswered = _requests(failed) - _requests(turn for turn in new if not turn.met_outage)
    had_outage = len(good) < len(old)
    return bool(unanswered & _requests(good)) or (new[-1].met_outage and not had_outage)


def _requests(turns: Iterable[Turn]) -> set[str]:
    return {Identity.of(turn).hash for turn in turns}
