"""Reads the rows of a CSV, JSONL or JSON file, as people and spreadsheets save it."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from driftgate.core.diagnostics import Location, no_verdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_CASES, MAX_FILE_BYTES
from driftgate.core.patterns import PatternError, json_path_matches
from driftgate.core.values import Json, as_structure, nests_too_deep
from driftgate.spec.cells import NUMBER_FIX, Row, UnclearNumber, folded
from driftgate.spec.document import Document
from driftgate.spec.files import read_text
from driftgate.spec.tree import TOO_DEEP, parse_json

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20
_EXCEL_HINT = re.compile(r'\s*"?sep=([^"\n])"?[,;\t| ]*$', re.IGNORECASE | re.MULTILINE)
_QUOTE_FIX = "put quotes around a cell that has the separator or a line break in it"
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][+-][0-9]{1,2})?")
_GROUPED_NUMBER = re.compile(r"-?\d+([.,'\u2019 \xa0\u202f]\d{3})*([.,]\d+)?")
_DECIMAL_COMMA = re.compile(r"-?[\d.]*\d,(\d\d?|\d{4,})")
_DECIMAL_POINT = re.compile(r"-?([\d,]*\d\.(\d\d?|\d{4,})|0\.\d+)")
_POINT_BEFORE_THREE = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_WORDS = {"true": True, "false": False, "null": None}


def is_csv(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def read_rows(path: Path, wanted: Collection[str] = (), at: str | None = None) -> list[Row]:
    """Read a file's rows.

    `wanted` names columns that help to find a CSV's header. `at` is the path of a JSON file's rows.
    """
    shown = display_path(path)
    if is_csv(path):
        found = _csv_rows(read_text(path), shown, {folded(name) for name in wanted})
    elif path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        text = read_text(path)
        is_lines = at is None and _has_a_row_a_line(text, path.suffix.lower())
        lines = io.StringIO(text)
        found = json_lines(lines, shown) if is_lines else _json_rows(text, shown, at)
    else:
        fix = 'save it as "CSV UTF-8", or with one JSON object on each line'
        raise no_verdict("a dataset must be a .csv, .jsonl or .json file", Location(shown), fix=fix)
    rows = list(islice(found, MAX_CASES + 1))
    if len(rows) > MAX_CASES:
        raise no_verdict(f"over the limit of {MAX_CASES:,} cases", rows[-1].location)
    if not rows:
        raise no_verdict("the dataset has no rows", Location(shown, 1), fix="add a row")
    return rows


def with_types(rows: Sequence[Row], id_columns: Sequence[str]) -> list[Row]:
    """Turn a CSV's cells into the JSON values that they spell. Ids stay text."""
    ids = {rows[0].column(name) for name in id_columns}
    for name in (name for name in rows[0].cells if name not in ids):
        _refuse_local_numbers([row for row in rows if row.cells[name]], name)
    return [
        Row(location, {name: cell if name in ids else as_value(cell) for name, cell in row.items()})
        for location, row in rows
    ]


def as_value(cell: str) -> Json:
    """Read the number, boolean, null, object or array that a text spells, if any."""
    if _NUMBER.fullmatch(cell):
        return json.loads(cell)
    return _WORDS.get(cell.lower(), as_structure(cell))


def _refuse_local_numbers(rows: Sequence[Row], column: str) -> None:
    """Refuse a column of numbers such as `12,5` or `1,200`, which would be text or be misread."""
    for row in rows:
        if isinstance(row.cells[column], UnclearNumber):
            raise row.cells[column].refusal(row.location)
    if all(_GROUPED_NUMBER.fullmatch(row.cells[column]) for row in rows):
        for row in rows:
            if not (_NUMBER.fullmatch(cell := row.cells[column]) or cell.isdigit()):
                message = f'"{column}" holds numbers, but "{cell}" is not written as in JSON'
                raise no_verdict(message, row.location, fix=f"{NUMBER_FIX}, or remove `typed`")


def _has_a_row_a_line(text: str, suffix: str) -> bool:
    """Tell JSON lines from one JSON value by how the text starts, as both get either suffix."""
    first = re.match(r"\s*(.*)", text)
    assert first
    if first[1].startswith("["):
        return False
    return suffix != ".json" or isinstance(as_structure(first[1]), dict)


def _json_rows(text: str, path: str, at: str | None) -> Iterator[Row]:
    document = Document(path, *parse_json(text, path))
    try:
        found = [one.value for one in json_path_matches(at, document.data)] if at else []
    except PatternError as error:
        raise document.refuse(str(error)) from error
    if not at and isinstance(document.data, list):
        found = [document.data]
    if not found:
        fields = document.data.items() if isinstance(document.data, dict) else ()
        key = next((key for key, value in fields if isinstance(value, list)), None)
        fix = f"name its rows with `rows: $.{key}`" if key else "write [{...}, {...}]"
        message = f"the file has no {at}" if at else "the file is not an array of rows"
        raise document.refuse(message, fix=fix)
    for part in found:
        lines = document.lines.get(id(part), {})
        is_list = isinstance(part, list)
        for index, cells in enumerate(part if is_list else [part]):
            location = Location(path, lines[index] if is_list else min(lines.values(), default=1))
            if not isinstance(cells, dict):
                raise no_verdict(f"item {index + 1} is not a JSON object", location)
            yield Row(location, cells)


def json_lines(lines: Iterable[str], path: str) -> Iterator[Row]:
    """Read one JSON object from each line that is not blank."""
    fix = "write one whole JSON object on each line"
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates, parse_constant=str)
    for number, line in enumerate(lines, 1):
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


def _csv_rows(text: str, path: str, wanted: set[str]) -> Iterator[Row]:
    """Read the rows under the header. Column names are trimmed and put in lower case."""
    text, delimiter = from_the_header(text, wanted)
    records = _records(_without_padding(text, delimiter), path, delimiter)
    top, header = next(records, (Location(path, 1), []))
    if not header:
        return
    columns = [folded(name) for name in header]
    for name, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise no_verdict(f'two columns are named "{name}"', top, fix="rename one")
    rows = []
    for location, cells in records:
        if folded(cells[0]) == columns[0] and list(map(folded, cells)) == columns:
            raise no_verdict("this row repeats the header", location, fix="delete it")
        rows.append(Row(location, _by_column(columns, cells, location)))
    if not rows:
        raise no_verdict("the dataset has a header but no rows", top, fix="add a row")
    _mark_unclear_numbers(rows, delimiter)
    yield from rows


def from_the_header(text: str, wanted: set[str]) -> tuple[str, str]:
    """Blank the lines above a CSV's header, and give the text with its delimiter."""
    csv.field_size_limit(MAX_FILE_BYTES)
    if hint := _EXCEL_HINT.match(text):
        text = "\n" * hint[0].count("\n") + text[hint.end() :]
    lines = text.split("\n", _MOST_TITLE_LINES + 1)
    start, delimiter = _find_header(
        lines[:_MOST_TITLE_LINES], hint[1] if hint else _DELIMITERS, wanted
    )
    return "\n" * start + "\n".join(lines[start:]), delimiter


def _find_header(lines: Sequence[str], delimiters: str, wanted: set[str]) -> tuple[int, str]:
    """Find the header's line and its delimiter, below any title and notes."""

    def fitness(line: str, delimiter: str) -> tuple[int, int]:
        """Count the wanted names in a line, and its cells that are not blank."""
        unquoted = re.sub('"([^"]*)"', lambda cell: cell[1].replace(delimiter, " "), line)
        names = [name for name in map(folded, unquoted.split(delimiter)) if name]
        return len(wanted.intersection(names)), len(names)

    found = [
        (number, *max(((*fitness(line, one), one) for one in delimiters), key=lambda fit: fit[:2]))
        for number, line in enumerate(lines)
        if line.strip(_DELIMITERS + ' "')
    ]
    if not found:
        return 0, delimiters[0]
    first, first_named, first_width, first_delimiter = found[0]
    if not first_named:
        # A title is narrower than the header. A row of one column can only seem wider.
        for number, named, width, delimiter in found[1:]:
            if named and (width > first_width or (width == 1 and wanted != {"id"})):
                return number, delimiter
        if first_width == 1 and lines[first][0] not in delimiters:
            number, _, width, delimiter = max(found, key=lambda one: one[2])
            is_prose = f"{delimiter} " in lines[number] or lines[number].count('"') % 2
            if width > 1 and not is_prose:
                return number, delimiter
    return first, first_delimiter


def _mark_unclear_numbers(rows: Sequence[Row], delimiter: str) -> None:
    """Mark each `1.200`, if the file has decimal commas, or semicolons and no decimal point."""
    cells = [cell for row in rows for cell in row.cells.values() if cell[-1:].isdigit()]
    has_points = any(map(_DECIMAL_POINT.fullmatch, cells))
    if any(map(_DECIMAL_COMMA.fullmatch, cells)) or (delimiter == ";" and not has_points):
        for row in rows:
            for name, cell in row.cells.items():
                if _POINT_BEFORE_THREE.fullmatch(cell):
                    row.cells[name] = UnclearNumber(cell)


def _without_padding(text: str, delimiter: str) -> str:
    """Drop the spaces after each cell. The csv module cannot: it forgets what was in quotes."""
    spaces, mark = " \t\xa0".replace(delimiter, ""), re.escape(delimiter)
    if not re.search(rf"[{spaces}](?:{mark}|$)", text, re.MULTILINE):
        return text
    cell = rf' *+"(?:[^"]++|"")*+"[{spaces}]*+|[^{mark}\n]++'
    return re.sub(cell, lambda match: match[0].rstrip(spaces), text)


def _records(text: str, path: str, delimiter: str) -> Iterator[tuple[Location, list[str]]]:
    """The rows that are not blank, each with the line it starts on."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, strict=True, skipinitialspace=delimiter != " "
    )
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Location(path, line), cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise no_verdict(
            f"a quoted cell in this row does not end properly ({error})",
            Location(path, line),
            fix='close the quote, and write a quote inside a cell twice: ""',
        ) from error


def _by_column(columns: list[str], cells: list[str], location: Location) -> dict[str, Json]:
    if any(columns[len(cells) :]) or any(map(str.strip, cells[len(columns) :])):
        message = f"the header has {len(columns)} cell{'s' * (len(columns) > 1)}, "
        message += f"but this row has {len(cells)}"
        raise no_verdict(message, location, fix=_QUOTE_FIX)
    named: dict[str, Json] = {}
    for number, (name, cell) in enumerate(zip(columns, cells, strict=False), 1):
        if name:
            named[name] = cell
        elif cell.strip():
            message = f"column {number} has a value in this row, but no name in the header"
            fix = f"name the column, or {_QUOTE_FIX}"
            raise no_verdict(message, location, fix=fix)
    return named
