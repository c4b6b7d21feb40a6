"""The cases that an entry with `from` makes of a file's rows."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

from driftgate.core.diagnostics import Diagnostic, no_verdict
from driftgate.core.values import Json, as_structure, as_text, content_id, leaves
from driftgate.core.wording import clip, listed
from driftgate.spec.case import (
    CONVERSATION_INPUTS,
    Case,
    CaseAssert,
    entry_mentions,
    goal_mentions,
    simulated_user,
    with_filled_goal,
    written_asserts,
)
from driftgate.spec.cells import NUMBER_FIX, Filler, Row, mentions
from driftgate.spec.dataset_file import as_value, is_csv, read_rows, with_types
from driftgate.spec.document import Document
from driftgate.spec.explain import choices_fix
from driftgate.spec.references import map_references
from driftgate.spec.suite import DatasetSpec, SuiteSpec

_TEMPLATES = ("inputs", "asserts", "tags", "turns", "description")
_ID_FIX = "name the column that identifies a row with `id_column`"
_INPUTS_FIX = 'list what the agent gets, as in `inputs: {question: "${row.question}"}`'
_NAME_CHARACTERS = 32
_NAMED_AS_ANSWER = re.compile(r"(^|[\W_])(expected|golden|ideal|truth)($|[\W_\d])", re.I)
_MAY_BE_AN_ANSWER = re.compile(
    r"(target|reference|label|solution|gold|correct|answer)s?(_answer|_output|_label)?$", re.I
)


class DatasetCases:
    """Reads an entry's file, and yields a case for each row."""

    def __init__(
        self, suite: SuiteSpec, index: int, document: Document, named_inputs: Collection[str]
    ) -> None:
        """`named_inputs` are those that the agent's own settings refer to."""
        entry = suite.cases[index]
        assert isinstance(entry, DatasetSpec)
        self._suite, self._entry, self._index, self._document = suite, entry, index, document
        self._user = simulated_user(suite, index, document)
        in_goal = goal_mentions(self._user, entry, index)
        self._mentions = entry_mentions(document, index, _TEMPLATES) + in_goal
        self._rows = self._read(named_inputs)
        first = self._rows[0]
        self._check_mentions(first)
        # Every place that holds a reference. The rows share an assert that has none.
        self._to_fill = {one.where[:end] for one in self._mentions for end in range(len(one.where))}
        self._turns = self._turn_templates(first)
        self._has_ids = "id_column" in entry.model_fields_set or any(
            row.column("id") for row in self._rows
        )
        said = {first.split(one.column or "")[0] for one in mentions(self._turns, ())}
        self._in_conversation = {*said, *CONVERSATION_INPUTS} if self._turns else set()
        self._named_inputs, sends_columns = named_inputs, entry.inputs is None and not self._user
        self._withheld = self._answer_columns(named_inputs) if sends_columns else []

    def __iter__(self) -> Iterator[Case]:
        firsts: dict[str, Row] = {}
        for row in self._rows:
            case = self._case(row)
            if not self._has_ids and (first := firsts.setdefault(case.id, row)) is not row:
                message = f"this row has the same inputs as {first.location}, and so the same id"
                raise no_verdict(message, row.location, fix=f"remove one, or {_ID_FIX}")
            yield case

    def warnings(self) -> Iterator[Diagnostic]:
        """Say what the rows, once read, do that their author may not mean."""
        if self._entry.typed:
            yield from self._stray_texts()
        if doubtful := [f'"{name}"' for name in self._withheld if not _may_be_an_answer(name)]:
            message = f"the agent is not sent the columns that asserts read: {listed(doubtful)}"
            location = self._document.locate("cases", self._index, "from")
            yield Diagnostic(message, location, _INPUTS_FIX)

    def _read(self, named_inputs: Collection[str]) -> list[Row]:
        entry, at = self._entry, ("cases", self._index)
        path = self._document.file_beside(entry.source, *at, "from")
        if entry.rows and is_csv(path):
            raise self._document.refuse("`rows` is for JSON files", *at, "rows", fix="remove it")
        columns = [re.split(r"[.\[]", one.column)[0] for one in self._mentions if one.column]
        rows = read_rows(path, [*entry.id_columns, *columns, *named_inputs], entry.rows)
        return with_types(rows, entry.id_columns) if entry.typed and is_csv(path) else rows

    def _answer_columns(self, named_inputs: Collection[str]) -> list[str]:
        """List the columns that hold what the agent should answer, and so are not sent to it."""
        first = self._rows[0]
        read = {first.split(m.column or "")[0] for m in self._mentions if "asserts" in m.where}
        checks = written_asserts(self._suite, self._index, range(len(self._entry.turns or ())))
        may_read_any = any(check.type == "python" for check, _, _ in checks)
        looks_like_one = _may_be_an_answer if may_read_any else _NAMED_AS_ANSWER.search
        ids = set(map(first.column, self._entry.id_columns))
        columns = [name for name in first.cells if name not in {*self._in_conversation, *ids}]
        answers = [
            name
            for name in columns
            if name not in named_inputs and (name in read or looks_like_one(name))
        ]
        if answers and len(answers) == len(first.cells) and not self._turns:
            message = "every column holds an expected answer, so the agent would be sent nothing"
            raise self._document.refuse(message, "cases", self._index, "from", fix=_INPUTS_FIX)
        return answers

    def _case(self, row: Row) -> Case:
        entry = self._entry
        own_id = _id_from_columns(row, entry.id_columns) if self._has_ids else None
        inputs = self._inputs(row)
        filler = Filler(row, inputs)
        said = [(at, text) for at, one in enumerate(self._turns) for text in filler.turns(one)]
        turns = tuple(text for _, text in said)
        written = written_asserts(self._suite, self._index, [at for at, _ in said])
        asserts = tuple(
            CaseAssert(
                filler.check(check) if where in self._to_fill else check, row.location, where, turn
            )
            for check, where, turn in written
        )
        sent = {name: value for name, value in inputs.items() if name not in self._withheld}
        user = with_filled_goal(self._user, filler)
        goals = [user.goal] if user and user.goal is not None else []
        if not all(goal.strip() for goal in goals):
            raise no_verdict("the user's goal is empty in this row", row.location, fix="fill it in")
        if user and entry.inputs is None:  # The row is what the user knows, and the agent must ask.
            sent = {name: value for name, value in sent.items() if name in self._named_inputs}
        return Case(
            own_id or id_from_inputs(inputs, [*turns, *goals]),
            row.location,
            sent,
            asserts,
            entry,
            self._index,
            filler.tags(entry.tags) if entry.tags else (),
            turns,
            row.cells,
            spare=tuple(sent) if turns and entry.inputs is None else (),
            user=user,
            description=filler.text(entry.description or ""),
        )

    def _inputs(self, row: Row) -> dict[str, Json]:
        def as_input(cell: Json) -> Json:
            return as_text(cell) if self._entry.typed is False else cell

        if self._entry.inputs is None:
            unsent = self._in_conversation
            return {name: as_input(cell) for name, cell in row.cells.items() if name not in unsent}
        fill = Filler(row, {}).value
        return dict(map_references(self._entry.inputs, (), lambda text, _: as_input(fill(text))))

    def _turn_templates(self, first: Row) -> list[str]:
        """The entry's turns, else a column `turns` that lists texts and has no other use."""
        if "turns" in self._entry.model_fields_set:
            return [turn.user for turn in self._entry.turns or ()]
        column = first.column("turns")
        if column is None or column in {first.split(one.column or "")[0] for one in self._mentions}:
            return []
        cell = as_structure(first.cells[column])
        is_talk = isinstance(cell, list) and cell and all(isinstance(one, str) for one in cell)
        return ["${row.turns}"] if is_talk else []

    def _check_mentions(self, first: Row) -> None:
        inputs = first.cells if self._entry.inputs is None else self._entry.inputs
        for where, reference, column, name in self._mentions:
            if column is None and (name not in inputs or "inputs" in where):
                fix = "only ${row.COLUMN}, and ${user.NAME} for an input, are filled in here"
                raise self._document.refuse(f"unknown reference {reference}", *where, fix=fix)
            if column is not None and first.split(column)[0] is None:
                message = f'unknown column "{column}": {first.location} does not have it'
                raise self._document.refuse(message, *where, fix=choices_fix(column, first.cells))

    def _stray_texts(self) -> Iterator[Diagnostic]:
        """Find a cell such as "N/A", which is text where its column holds numbers."""
        for name in self._rows[0].cells:
            text = next((row for row in self._rows if isinstance(row.cells.get(name), str)), None)
            if text and any(type(row.cells.get(name)) in (int, float, bool) for row in self._rows):
                shown = clip(text.cells[name], 40)
                message = f'"{shown}" stays text, although other cells of "{name}" are not text'
                yield Diagnostic(message, text.location, f"{NUMBER_FIX}, or as true or false")


def _may_be_an_answer(column: str) -> bool:
    return bool(_NAMED_AS_ANSWER.search(column) or _MAY_BE_AN_ANSWER.match(column))


def _id_from_columns(row: Row, id_columns: Sequence[str]) -> str:
    return "/".join([_id_part(row, name) for name in id_columns])


def id_from_inputs(inputs: dict[str, Json], turns: Sequence[str]) -> str:
    """Name a row by the first words of its longest text, and a hash of its inputs and turns."""
    texts = sorted((name, as_text(value)) for name, value in inputs.items())
    digest = content_id(json.dumps([texts, turns]).encode())[:12]
    parts = turns[:1] or [
        leaf
        for _, text in texts
        for leaf in leaves(as_value(text)).values()
        if isinstance(leaf, str)
    ]
    longest = max(parts, key=len, default="")
    name = "-".join(re.findall(r"[^\W_]+", longest[:200].lower()))
    if len(name) > _NAME_CHARACTERS:
        name = name[: _NAME_CHARACTERS + 1].rpartition("-")[0]
    return f"{name}-{digest}" if name else digest


def _id_part(row: Row, name: str) -> str:
    if row.split(name)[0] is None:
        fix = f"{_ID_FIX}; {choices_fix(name, row.cells)}"
        raise no_verdict(f'the row has no "{name}"', row.location, fix=fix)
    cell = row.reach(name)
    if type(cell) in (dict, list, bool):
        raise no_verdict(f'the row\'s "{name}" must be text or a number', row.location)
    if part := as_text(cell).strip():
        return part
    fix = "give every row an id of its own; its baseline is kept under it"
    raise no_verdict(f'the row\'s "{name}" is empty', row.location, fix=fix)
