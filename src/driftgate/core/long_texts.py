"""Taking the long texts out of JSON, so that each can be kept once.

In a text's place stands `{"driftgate:text": ID}`.
"""

import json
import re
from collections.abc import Callable, Iterator

from driftgate.core.values import content_id

_LONG = 1000
_REFERENCE = re.compile(rb'\{"driftgate:text": "(\w+)"\}')
# Passes over all that is surely short, up to the next text of JSON that may be long.
_UP_TO_A_TEXT = re.compile(
    rb'(?:[^"]++|"[^"\\]{0,%d}+")*+("(?:[^"\\]++|\\.)*+")?(:?)' % _LONG, re.DOTALL
)


def take_out(data: bytes, taken: dict[str, bytes], shortest: int = _LONG) -> bytes:
    """Replace each long text by a reference, and add its JSON to `taken` under its id."""

    def with_reference(match: re.Match[bytes]) -> bytes:
        literal, is_key = match[1] or b"", match[2]
        if is_key or len(literal) < shortest or len(text := json.loads(literal)) < shortest:
            return match[0]
        taken.setdefault(id := _id(text), literal)
        return b'%s{"driftgate:text": "%s"}' % (match[0][: -len(literal)], id.encode())

    return _UP_TO_A_TEXT.sub(with_reference, data)


def put_back(data: bytes, text_of: Callable[[str], bytes]) -> bytes:
    """Replace each reference by the JSON that `text_of` gives for its id."""
    return _REFERENCE.sub(lambda match: text_of(match[1].decode()), data)


def long_texts(data: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the id and the JSON of each long text."""
    for match in _UP_TO_A_TEXT.finditer(data):
        if len(match[1] or b"") >= _LONG:
            yield _id(json.loads(match[1])), match[1]


def _id(text: str) -> str:
    return content_id(text.encode(errors="surrogatepass"))
