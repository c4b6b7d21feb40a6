"""Reads a JSON file of any size a part at a time."""

import json
import re
from collections.abc import Iterator
from typing import TextIO

from driftgate.core.diagnostics import Location, NoVerdict, no_verdict
from driftgate.core.values import Json

_CHUNK = 1 << 20
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


class JsonStream:
    """A cursor in a file that holds one JSON value, or many as JSON lines do."""

    def __init__(self, file: TextIO, path: str) -> None:
        self._file, self._path = file, path
        self._text, self._at, self._line = "", 0, 1
        self._record_line: int | None = None

    @property
    def location(self) -> Location:
        """The line of what comes next."""
        self.peek()
        return Location(self._path, self._line)

    def records(self) -> Iterator[Location]:
        """Stop at each value of the top level, for the caller to read it."""
        while self.peek():
            # In JSON lines, one that is cut short shows only on the next.
            is_a_line = not re.match(r"[\[{][ \t]*\n", self._text[self._at : self._at + 9])
            self._record_line = self._line if is_a_line else None
            yield self.location

    def peek(self) -> str:
        """Give the first character of what comes next, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def value(self) -> Json:
        """Read the next value whole."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                is_cut = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if not (is_cut and self._read_more()):
                    self._advance(error.pos)
                    raise self._broken(error.msg.removesuffix(" at")) from error
            except (RecursionError, ValueError) as error:
                raise self._broken("a value is too deep or too long") from error
            else:
                if end < len(self._text) - 2 or not self._read_more():  # a number may go on
                    self._advance(end)
                    return value

    def items(self) -> Iterator[None]:
        """Stop at each item of the next array, for the caller to read it."""
        return self._members("[", "]")

    def fields(self) -> Iterator[str]:
        """Yield each key of the next object, for the caller to read its value."""
        for _ in self._members("{", "}"):
            if self.peek() != '"':
                raise self._broken("Expecting a key in double quotes")
            key = self.value()
            self._take(":")
            yield key

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() != closing:
            yield
            while self.peek() == ",":
                self._take(",")
                yield
        self._take(closing)

    def _take(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._broken(f"Expecting '{mark}'")
        self._at += 1

    def _advance(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        # Doubling keeps the time linear for a value of many chunks.
        more = self._file.read(max(_CHUNK, len(self._text) - self._at))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)

    def _broken(self, cause: str) -> NoVerdict:
        location = Location(self._path, self._record_line or self._line)
        fix = "mend the line, or delete it" + "; a log must be JSON" * (location.line == 1)
        return no_verdict(f"invalid JSON: {cause}", location, fix=fix)
