"""Fits a diff to its room: changes first, then a little of what surrounds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from driftgate.core.alignment import Region
from driftgate.core.wording import clip
from driftgate.report.diff.fields import Field
from driftgate.report.diff.invisible import revealed
from driftgate.report.diff.salience import Salience
from driftgate.report.diff.words import MOST_ALIGNED, TextEdit, text_edits
from driftgate.report.formats import head, plural
from driftgate.results.changes import Change

_CONTEXTS = 240, 100, 40, 20
_LEAST_OF_AN_EDIT = 80
_COST_OF_AN_EDIT = 12
# In a terminal or a comment, even a short edit takes two lines.
_LEAST_COST_IN_BRIEF = 60
_LONGEST_LABEL = 120


class Span(NamedTuple):
    text: str
    kind: Literal["same", "changed", "ignored", "gap"] = "same"
    """A gap's text is ours, and stands for text that is left out."""


class Hunk(NamedTuple):
    """Edits that lie close together, with the text around them. A side may lack the field."""

    label: str
    old: tuple[Span, ...] | None
    new: tuple[Span, ...] | None
    edits: int
    note: str = ""
    ignored: bool = False


class Fold(NamedTuple):
    """What both sides share between two hunks."""

    summary: str
    rows: tuple[tuple[str, str], ...]
    """Each label and its text."""
    is_text: bool = False
    """It is a stretch of one text, and not whole fields."""


@dataclass(frozen=True)
class Diff:
    parts: tuple[Hunk | Fold, ...] = ()
    left_out: int = 0
    """The changes that found no room, ignored ones aside."""
    ignored_left_out: int = 0

    @property
    def hunks(self) -> list[Hunk]:
        return [part for part in self.parts if isinstance(part, Hunk)]

    @property
    def differs(self) -> bool:
        return bool(self.hunks)

    @property
    def only_ignored(self) -> bool:
        return not self.left_out and all(hunk.ignored for hunk in self.hunks)

    @property
    def rest(self) -> str:
        """Count what is left out, in words."""
        counts = (self.left_out, "more change"), (self.ignored_left_out, "ignored change")
        return " and ".join(plural(count, noun) for count, noun in counts if count)


class _Placed(NamedTuple):
    """An edit in its field, with the length of the equal text on each side of it."""

    field: int
    edit: TextEdit
    old: str
    new: str
    before: int
    after: int

    @property
    def size(self) -> int:
        return max(len(self.old), len(self.new))


def lay_out(
    fields: Sequence[Field],
    room: int,
    *,
    facts: Sequence[Change] = (),
    ignore: Sequence[str] = (),
    folds: bool = True,
) -> Diff:
    """Show about `room` characters a side. Fields that differ always give at least one hunk.

    `ignore` holds patterns. With `folds`, the room that changes leave goes to what is equal.
    """
    fields, beyond = _within_reach(fields)
    edits = [each for at, field in enumerate(fields) for each in _edits(at, field, ignore)]
    salience = Salience(facts)

    def cost(each: _Placed, context: int) -> int:
        around = min(each.before, context) + min(each.after, context)
        label = min(len(fields[each.field].label), _LONGEST_LABEL)
        whole = min(each.size, _LEAST_OF_AN_EDIT) + around + label + _COST_OF_AN_EDIT
        return whole if folds else max(whole, _LEAST_COST_IN_BRIEF)

    wanted = sum(max(each.size - _LEAST_OF_AN_EDIT, 0) for each in edits)
    for context in _CONTEXTS if folds else _CONTEXTS[2:]:
        spare = room - sum(cost(each, context) for each in edits)
        if spare >= wanted:
            break
    chosen = set(range(len(edits)))
    if spare < 0:
        chosen, spare, shown = set(), room, set()
        for position in salience.order([(e.old, e.new, e.edit.ignored) for e in edits]):
            each = edits[position]
            is_repeat = not folds and (each.old, each.new) in shown
            if chosen and (is_repeat or cost(each, context) > spare):
                break
            chosen.add(position)
            shown.add((each.old, each.new))
            spare -= cost(each, context)
    longest, spare = _share([edits[position].size for position in chosen], spare)
    writer = _Writer(salience, context, longest)
    parts = list(writer.parts(fields, edits, chosen))
    rest = [each.edit.ignored for position, each in enumerate(edits) if position not in chosen]
    rest += (field.ignored for field in beyond if field.old != field.new)
    kept = _with_folds(parts, spare) if folds else (p for p in parts if isinstance(p, Hunk))
    return Diff(tuple(kept), rest.count(False), rest.count(True))


def _within_reach(fields: Sequence[Field]) -> tuple[Sequence[Field], Sequence[Field]]:
    """Split the fields where their changes get too many to align. The rest are only counted."""
    left = MOST_ALIGNED
    for at, field in enumerate(fields):
        if left < 0:
            return fields[:at], fields[at:]
        if field.old != field.new and not field.ignored:
            left -= max(len(field.old or ""), len(field.new or "")) + _COST_OF_AN_EDIT
    return fields, ()


def _edits(at: int, field: Field, ignore: Sequence[str]) -> Iterator[_Placed]:
    old, new = field.old or "", field.new or ""
    if field.old is None or field.new is None:
        edits = [TextEdit(Region(0, len(old), 0, len(new)))]
    else:
        edits = text_edits(old, new, ignore)
    ends = [0, *(edit.region.old_end for edit in edits)]
    starts = [*(edit.region.old_start for edit in edits), len(old)]
    for k, (region, ignored) in enumerate(edits):
        around = starts[k] - ends[k], starts[k + 1] - ends[k + 1]
        edit = TextEdit(region, ignored or field.ignored)
        yield _Placed(at, edit, old[region.old], new[region.new], *around)


def _share(sizes: Sequence[int], spare: int) -> tuple[int, int]:
    """Share the spare room among long edits. Give the most that one may take, and what is left."""
    wants = sorted(size - _LEAST_OF_AN_EDIT for size in sizes if size > _LEAST_OF_AN_EDIT)
    for served, want in enumerate(wants):
        if want > (fair := max(spare, 0) // (len(wants) - served)):
            return _LEAST_OF_AN_EDIT + fair, 0
        spare -= want
    return max(sizes, default=0), spare


@dataclass(frozen=True)
class _Writer:
    salience: Salience
    context: int
    longest: int

    def parts(
        self, fields: Sequence[Field], edits: Sequence[_Placed], chosen: set[int]
    ) -> Iterator[Hunk | Fold]:
        runs: dict[int, list[list[_Placed]]] = {each.field: [] for each in edits}
        for position in sorted(chosen):
            each = edits[position]
            of_field = runs[each.field]
            if of_field and position - 1 in chosen and each.before <= 2 * self.context + 40:
                of_field[-1].append(each)
            else:
                of_field.append([each])
        for changed, group in groupby(enumerate(fields), key=lambda pair: pair[0] in runs):
            if changed:
                for at, field in group:
                    yield from self._field(field, runs[at])
            else:
                rows = tuple((field.label, field.new or "") for _, field in group)
                yield Fold(f"{len(rows):,} unchanged", rows)

    def _field(self, field: Field, runs: Sequence[Sequence[_Placed]]) -> Iterator[Hunk | Fold]:
        text = field.old or ""
        label = clip(field.label, _LONGEST_LABEL)
        position = 0
        for run in runs:
            first, last = run[0], run[-1]
            start, end = first.edit.region.old_start, last.edit.region.old_end
            lead = self._lead(text[start - first.before : start])
            trail = self._lead(text[end : end + last.after][::-1])[::-1]
            # Text that holds an edit without room is not shared, so it makes no fold.
            if start - first.before <= position < start - len(lead):
                yield _text_fold(text[position : start - len(lead)])
            position = end + len(trail)
            opening = [*[Span("… ", "gap")] * (start > len(lead)), Span(lead)]
            closing = [Span(trail), *[Span(" …", "gap")] * (position < len(text))]
            old, new = (
                None if whole is None else (*opening, *self._side(text, run, side), *closing)
                for whole, side in ((field.old, "old"), (field.new, "new"))
            )
            ignored = all(each.edit.ignored for each in run)
            yield Hunk(label, old, new, len(run), "ignored" if ignored else field.note, ignored)
        if runs and position < len(text) == end + last.after:
            yield _text_fold(text[position:])

    def _lead(self, text: str) -> str:
        """Keep the end of an equal stretch, from the start of a word."""
        if len(text) <= self.context + 20:
            return text
        kept = text[-self.context :]
        return kept.partition(" ")[2] or kept

    def _side(self, text: str, run: Sequence[_Placed], side: str) -> Iterator[Span]:
        for position, each in enumerate(run):
            start = each.edit.region.old_start
            if position:
                yield Span(text[start - each.before : start])
            own, other = (each.old, each.new) if side == "old" else (each.new, each.old)
            end = 0
            for first, last in self._kept(own, other):
                if first > end:
                    yield Span(f" [… {plural(first - end, 'character')} …] ", "gap")
                shown = revealed(own[first:last], other)
                yield Span(shown, "ignored" if each.edit.ignored else "changed")
                end = last

    def _kept(self, text: str, other: str) -> list[tuple[int, int]]:
        """Choose the parts of a long edit to show: its two ends, and its key words."""
        if len(text) <= self.longest + 30:
            return [(0, len(text))] if text else []
        words = self.salience.key_words(text, other)[: max(self.longest // 100, 2)]
        end = max(self.longest - 40 * len(words), 60) // 2
        around = ((max(start - 15, 0), min(stop, start + 40) + 15) for start, stop in words)
        kept: list[tuple[int, int]] = []
        for start, stop in sorted([(0, end), (len(text) - end, len(text)), *around]):
            if kept and start <= kept[-1][1] + 25:
                start, stop = kept[-1][0], max(stop, kept.pop()[1])
            kept.append((start, stop))
        return kept


def _text_fold(text: str) -> Fold:
    return Fold(plural(len(text), "unchanged character"), (("", text),), is_text=True)


def _with_folds(parts: Sequence[Hunk | Fold], room: int) -> Iterator[Hunk | Fold]:
    """Fill the folds while room lasts. One that gets none still says what it stands for."""
    folds = sum(isinstance(part, Fold) for part in parts)
    for part in parts:
        if isinstance(part, Hunk):
            yield part
            continue
        share = left = max(room, 0) // folds
        rows = []
        for label, text in part.rows:
            if left < 20:
                break
            rows.append((clip(label, _LONGEST_LABEL), head(text, left)))
            left -= sum(map(len, rows[-1])) + _COST_OF_AN_EDIT
        if rows and (missing := len(part.rows) - len(rows)):
            rows.append(("", f"… and {missing:,} more"))
        room, folds = room - (share - left), folds - 1
        yield part._replace(rows=tuple(rows))
