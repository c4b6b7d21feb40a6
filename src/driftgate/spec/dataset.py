"""CSV, JSONL and JSON files, as rows with a line and an id."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_CASES
from driftgate.core.values import Json, as_structure, as_text, content_id, leaves, nests_too_deep
from driftgate.spec.csv_file import csv_rows
from driftgate.spec.document import load_document
from driftgate.spec.explain import choices_fix
from driftgate.spec.files import read_text
from driftgate.spec.rows import Row
from driftgate.spec.tree import TOO_DEEP

ID_FIX = "name the column that identifies a row with `id_column`"
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-][0-9]{1,2})?")
_WORDS = {"true": True, "false": False, "null": None}
_NAME_CHARACTERS = 32


def read_dataset(path: Path, id_columns: Sequence[str], *, typed: bool = False) -> list[Row]:
    """Read a file's rows. With `typed`, a CSV's cells become the JSON values that they spell."""
    shown, suffix = display_path(path), path.suffix.lower()
    if suffix in (".csv", ".tsv"):
        found = csv_rows(read_text(path), shown, id_columns)
        found = (_typed(row, id_columns) for row in found) if typed else found
    elif suffix in (".jsonl", ".ndjson"):
        found = _jsonl_rows(read_text(path), shown)
    elif suffix == ".json":
        found = _json_rows(path)
    else:
        fix = 'save it as "CSV UTF-8", or with one JSON object on each line'
        raise no_verdict("a dataset must be a .csv, .jsonl or .json file", Location(shown), fix=fix)
    rows = list(islice(found, MAX_CASES + 1))
    if len(rows) > MAX_CASES:
        raise no_verdict(f"over the limit of {MAX_CASES:,} cases", rows[-1].location)
    if not rows:
        raise no_verdict("the dataset has no rows", Location(shown, 1), fix="add a row")
    return rows


def id_from_columns(row: Row, id_columns: Sequence[str]) -> str:
    return "/".join([_id_part(row, name) for name in id_columns])


def id_from_inputs(inputs: dict[str, Json], turns: Sequence[str]) -> str:
    """Name a row by the first words of its longest text, and a hash of all that its agent gets."""
    texts = sorted((name, as_text(value)) for name, value in inputs.items())
    digest = content_id(json.dumps([texts, turns]).encode())[:12]
    parts = turns[:1] or [
        leaf
        for _, text in texts
        for leaf in leaves(_as_value(text)).values()
        if isinstance(leaf, str)
    ]
    longest = max(parts, key=len, default="")
    name = "-".join(re.findall(r"[^\W_]+", longest[:200].lower()))
    if len(name) > _NAME_CHARACTERS:
        name = name[: _NAME_CHARACTERS + 1].rpartition("-")[0]
    return f"{name}-{digest}" if name else digest


def _id_part(row: Row, name: str) -> str:
    if row.split(name)[0] is None:
        fix = f"{ID_FIX}; {choices_fix(name, row.cells)}"
        raise no_verdict(f'the row has no "{name}"', row.location, fix=fix)
    cell = row.reach(name)
    if type(cell) in (dict, list, bool):
        raise no_verdict(f'the row\'s "{name}" must be text or a number', row.location)
    if part := as_text(cell).strip():
        return part
    fix = "give every row an id of its own; its baseline is kept under it"
    raise no_verdict(f'the row\'s "{name}" is empty', row.location, fix=fix)


def _typed(row: Row, id_columns: Sequence[str]) -> Row:
    ids = {row.column(name) for name in id_columns}
    cells = {name: cell if name in ids else _as_value(cell) for name, cell in row.cells.items()}
    return Row(row.location, cells)


def _as_value(cell: str) -> Json:
    if _NUMBER.fullmatch(cell):
        return json.loads(cell)
    return _WORDS.get(cell.lower(), as_structure(cell))


def _json_rows(path: Path) -> Iterator[Row]:
    document = load_document(path)
    if not isinstance(document.data, list):
        fix = "write [{...}, {...}], or name the file .jsonl if it has one object on each line"
        raise document.refuse("a .json dataset must be an array of objects", fix=fix)
    for index, cells in enumerate(document.data):
        if not isinstance(cells, dict):
            raise document.refuse(f"item {index + 1} is not a JSON object", index)
        yield Row(document.locate(index), cells)


def _jsonl_rows(text: str, path: str) -> Iterator[Row]:
    fix = "write one whole JSON object on each line, or name the file .json if it is one array"
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates, parse_constant=str)
    for number, line in enumerate(io.StringIO(text), 1):
        if line.isspace():
            continue
        location = Location(path, number)
        try:
            cells = decoder.decode(line)
        except RecursionError as error:
            raise no_verdict(TOO_DEEP, location) from error
        except ValueError as error:
            message = f"invalid JSON: {getattr(error, 'msg', error)}"
            raise no_verdict(message, location, fix=fix) from error
        if not isinstance(cells, dict):
            raise no_verdict("this line is not a JSON object", location, fix=fix)
        if nests_too_deep(cells):
            raise no_verdict(TOO_DEEP, location)
        yield Row(location, cells)


def _without_duplicates(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f'duplicate key "{key}"')
    return mapping
