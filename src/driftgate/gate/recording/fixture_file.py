"""A fixture on disk: recording into it without losing what it holds, and noticing an edit."""

import fcntl
import hashlib
import os
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from driftgate.clients.git import Git
from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.core.files import atomic_write, display_path
from driftgate.core.wording import listed
from driftgate.gate.own_files import refuse_unwritable
from driftgate.llm.replay.leia import encode_array
from driftgate.llm.replay.matching import Identity
from driftgate.llm.replay.raw import described
from driftgate.llm.replay.recording import Recording, by_case, load_fixture, of_each_case
from driftgate.llm.replay.turn import NO_CASE, Turn
from driftgate.results.baselines import BaseState
from driftgate.results.findings import Finding
from driftgate.results.snapshot import CaseKey


def check_recordable(path: Path) -> None:
    """Raise NoVerdict, before any call is paid for, if a recording could not go into the file."""
    refuse_unwritable(path, "the fixture")
    _turns_in(path)


def record_into(
    path: Path,
    turns: Sequence[Turn],
    is_replaced: Callable[[Turn], bool],
    errored: Collection[CaseKey],
    *,
    leia: bool,
) -> list[Finding]:
    """Put a run's turns in place of those that it replaces. Raises NoVerdict.

    A case that `errored` or met an outage keeps the turns that it has, with a warning.
    """
    with _one_writer(path):
        old, new = of_each_case(_turns_in(path)), of_each_case(turns)
        at_import = old.pop(NO_CASE, [])
        spared = [
            key for key in old if key in errored or _would_lose_answers(old[key], new.get(key, ()))
        ]
        kept = {key: own for key, own in old.items() if key not in new and not is_replaced(own[0])}
        kept |= {key: old[key] for key in spared}
        every = [turn for own in {**new, **kept}.values() for turn in own]
        every += at_import if kept else []
        write_fixture(path, every if leia and not kept else by_case(every), leia=leia)
    if not spared:
        return []
    names = listed(list(dict.fromkeys(key.case_id for key in spared)))
    message = f"the fixture keeps the turns that it had for {names}, which met errors this time"
    fix = "record again when they run; to record the failure, delete the file first"
    return [Finding("notice", "warning", Diagnostic(message, Location(display_path(path)), fix))]


def write_fixture(path: Path, turns: Sequence[Turn], *, leia: bool = True) -> None:
    """Replace a fixture whole, so that an interrupted save leaves the old one. Raises NoVerdict."""
    in_full = (replace(turn, request=described(turn), origin=None) for turn in turns)
    try:
        with atomic_write(path) as draft, draft.open("wb") as file:
            file.writelines(encode_array(in_full) if leia else [Recording(turns).to_bytes()])
    except OSError as error:
        message = f"cannot write the fixture: {error.strerror}"
        raise no_verdict(message, Location(display_path(path))) from error


def fixture_digest(path: str | None) -> str:
    """Digest the fixture that a run replays, if any."""
    if not path:
        return ""
    with suppress(OSError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return ""


def edited_fixture(path: str | None, digest: str, base: BaseState, git: Git) -> list[Finding]:
    """Name a replayed fixture that differs from the base's, since it decides the verdict."""
    if not path:
        return []
    if (commit := git.resolve(base.base_commit or "HEAD")) and (root := git.root()):
        changed = (root / name for name in git.changed_since(commit))
        is_edited = Path(path).resolve() in map(Path.resolve, changed)
    else:  # a shallow clone
        is_edited = bool(base.trend) and base.trend[-1].fixture not in ("", digest)
    if not is_edited:
        return []
    message = f"this change edits {path}, the fixture that it is replayed against"
    fix = "review its answers as you would the asserts: no model was asked for them in this run"
    return [Finding("notice", "warning", Diagnostic(message, Location(path), fix))]


def _turns_in(path: Path) -> list[Turn]:
    """Read the turns that a recording must keep or replace, and refuse a file that is unreadable.

    It may be a suite at a mistyped path, or the only copy of other suites' turns.
    """
    if not path.is_file() or (
        path.stat().st_size < 100 and not path.read_bytes().removeprefix(BOM_UTF8).strip()
    ):
        return []
    refusal = "this file is no fixture that can be read, so nothing was recorded over it"
    fix = "record to another path, or delete the file first"
    try:
        turns = load_fixture(path)
    except NoVerdict as error:
        [cause] = error.diagnostics
        message = f"{refusal}: {cause.message}"
        raise no_verdict(message, cause.location, fix=cause.fix or fix) from error
    # Unknown keys are skipped, so a dataset's rows read as turns that ask nothing.
    if not all(turn.case or turn.request.model or turn.request.messages for turn in turns):
        raise no_verdict(refusal, Location(display_path(path)), fix=fix)
    return [turn for turn in turns if turn.case]


@contextmanager
def _one_writer(path: Path) -> Iterator[None]:
    """Wait for other runs that record into the same folder. The file itself gets replaced."""
    with ExitStack() as stack:
        with suppress(OSError):  # writing will say what is wrong, if more than locks are lacking
            folder = path.resolve().parent
            folder.mkdir(parents=True, exist_ok=True)
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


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
