"""Reading a fixture of any format."""

import base64
import json
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_BUNDLE_BYTES, MAX_FILE_BYTES, MAX_NESTING
from driftgate.core.values import Json, nests_too_deep
from driftgate.llm.replay.leia import read_as
from driftgate.llm.replay.packing import FORMAT, unpack
from driftgate.llm.replay.turn import Turn


def load_fixture(path: Path) -> list[Turn]:
    """Read the turns of a fixture on disk. Raises NoVerdict."""
    name = display_path(path)
    try:
        with path.open("rb") as file:
            # An array repeats its messages, and takes many times its size in memory.
            limit = MAX_BUNDLE_BYTES if b'"Format"' in file.read(40) else MAX_FILE_BYTES
        if path.stat().st_size > limit:
            message = f"the fixture is larger than the limit of {limit // 1_000_000:,} MB"
            raise no_verdict(message, Location(name), fix="record it again, one for each suite")
        return parse_fixture(path.read_bytes(), name)
    except OSError as error:
        fix = f"create it with --record {name}" if isinstance(error, FileNotFoundError) else None
        message = f"cannot read the fixture: {error.strerror}"
        raise no_verdict(message, Location(name), fix=fix) from error


def parse_fixture(data: bytes, name: str) -> list[Turn]:
    """Read the turns of a fixture of any format so far. Raises NoVerdict, which cites `name`."""
    file, document = Location(name), _parse_json(data, name)
    number = document.get("Format") if isinstance(document, dict) else None
    if isinstance(number, int) and number > FORMAT:
        message = f"the fixture has format {number}, which is newer than this driftgate reads"
        raise no_verdict(message, file, fix="upgrade driftgate")
    if number != FORMAT and not isinstance(document, list):
        raise no_verdict("a fixture must be a JSON array of turns, or say its Format", file)
    try:
        if number == FORMAT:
            turns = unpack(document)
        else:
            turns = [read_as(Turn, each, f"turn {at}") for at, each in enumerate(document)]
    except ValueError as error:
        raise no_verdict(str(error), file) from None
    for index, turn in enumerate(turns):
        if (turn.case is None) != (turns[0].case is None):
            fix = "record it again"
            raise no_verdict("some turns have a Case and some have none", file, fix=fix)
        try:
            if turn.raw_reply and turn.raw_reply.base64:
                base64.b64decode(turn.raw_reply.body)
        except ValueError:
            raise no_verdict(f"turn {index}.RawReply.Body must be base64", file) from None
    return turns


def _parse_json(data: bytes, name: str) -> Json:
    too_deep = f"the fixture is nested deeper than the limit of {MAX_NESTING} levels"
    try:
        document = json.loads(data.decode("utf-8-sig"), parse_constant=str)
    except UnicodeDecodeError as error:
        fix = "save it as UTF-8"
        raise no_verdict("the fixture is not UTF-8 text", Location(name), fix=fix) from error
    except ValueError as error:
        message = f"the fixture is not valid JSON: {getattr(error, 'msg', error)}"
        raise no_verdict(message, Location(name, getattr(error, "lineno", None))) from error
    except RecursionError:
        raise no_verdict(too_deep, Location(name)) from None
    if nests_too_deep(document):
        raise no_verdict(too_deep, Location(name))
    return [] if document is None else document  # Leia writes null for a run that made no call.
