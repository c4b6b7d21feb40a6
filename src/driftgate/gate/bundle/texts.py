"""The long texts of a bundle's results and baselines, each kept once.

In their place stands `{"driftgate:text": ID}`. The text is in the bundle's traffic, or else in a
compressed JSON array beside it.
"""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from functools import cached_property

from driftgate.core.limits import MAX_BUNDLE_BYTES
from driftgate.core.values import Json, content_id

_LONG = 1000
_REFERENCE = "driftgate:text"
# Passes over all that is surely short, up to the next text of JSON that may be long.
_UP_TO_A_TEXT = re.compile(
    rb'(?:[^"]++|"[^"\\]{0,%d}+")*+("(?:[^"\\]++|\\.)*+")?(:?)' % _LONG, re.DOTALL
)


class TextWriter:
    """Takes the long texts out of JSON files."""

    def __init__(self) -> None:
        self._texts: dict[str, bytes] = {}

    def take_out(self, data: bytes) -> bytes:
        return _UP_TO_A_TEXT.sub(self._with_reference, data)

    def file(self, traffic: bytes | None) -> bytes | None:
        """Write the texts that were taken out and that the traffic does not hold, if any."""
        for text in _long_texts(traffic) if self._texts and traffic else ():
            self._texts.pop(_id(text), None)
        if not self._texts:
            return None
        return gzip.compress(b"[%s]" % b",\n".join(self._texts.values()), 6, mtime=0)

    def _with_reference(self, match: re.Match[bytes]) -> bytes:
        literal, is_key = match[1] or b"", match[2]
        if is_key or len(literal) < _LONG or len(text := json.loads(literal)) < _LONG:
            return match[0]
        self._texts.setdefault(id := _id(text), literal)
        return match[0][: -len(literal)] + json.dumps({_REFERENCE: id}).encode()


class TextReader:
    """Puts the long texts back."""

    def __init__(self, traffic: bytes | None, file: bytes | None) -> None:
        self._traffic, self._file = traffic, file

    def parse(self, data: bytes) -> Json:
        """Parse a JSON file of the bundle. Raises ValueError."""
        refers = _REFERENCE.encode() in data
        return json.loads(data, object_hook=self._resolved if refers else None)

    def _resolved(self, value: dict[str, Json]) -> Json:
        if _REFERENCE not in value:
            return value
        if value[_REFERENCE] not in self._texts:
            raise ValueError("it refers to a text that the bundle's other files no longer hold")
        return self._texts[value[_REFERENCE]]

    @cached_property
    def _texts(self) -> dict[str, str]:
        try:
            rest = gzip.GzipFile(fileobj=io.BytesIO(self._file or b"")).read(MAX_BUNDLE_BYTES)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"its texts cannot be read ({error})") from None
        return {
            _id(text): text for data in (self._traffic or b"", rest) for text in _long_texts(data)
        }


def _long_texts(data: bytes) -> Iterator[str]:
    for match in _UP_TO_A_TEXT.finditer(data):
        if len(match[1] or b"") >= _LONG:
            yield json.loads(match[1])


def _id(text: str) -> str:
    return content_id(text.encode(errors="surrogatepass"))
