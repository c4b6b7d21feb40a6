"""Passes a provider's stream on to an SDK as it arrives."""

import codecs
from collections.abc import Callable, Mapping

from driftgate.llm.failures import may_report_an_error
from driftgate.llm.streams import is_event_stream, is_stream, split_events, without_events

OnStart = Callable[[int, str], None]
OnChunk = Callable[[bytes], None]


class Relay:
    """Listens to each try of one call. A stream that opens with an error is kept back, so that
    the call can be tried again."""

    def __init__(
        self, on_start: OnStart, on_chunk: OnChunk, hides: Callable[[bytes], bool] | None
    ) -> None:
        self.has_passed_on = False
        self._on_start, self._on_chunk = on_start, on_chunk
        self._hides = hides or (lambda event: False)
        self.start(0, {})

    def start(self, status: int, headers: Mapping[str, str]) -> None:
        self._status, self._content_type = status, headers.get("Content-Type", "")
        self._relays = 200 <= status < 300 and is_stream(self._content_type)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""

    def take(self, chunk: bytes) -> None:
        if not self._relays:
            return
        if is_event_stream(self._content_type):
            events = split_events(self._unfinished + self._decoder.decode(chunk))
            is_whole = not events or events[-1].endswith(("\n\n", "\n\r\n"))
            self._unfinished = "" if is_whole else events.pop()
            chunk = without_events("".join(events), self._hides)
        if not self.has_passed_on and may_report_an_error(chunk):
            self._relays = False
        elif chunk:
            self._pass_on(chunk)

    def finish(self) -> None:
        """Pass on a last event that no blank line ended."""
        if self.has_passed_on and (last := without_events(self._unfinished, self._hides)):
            self._pass_on(last)

    def _pass_on(self, chunk: bytes) -> None:
        if not self.has_passed_on:
            self.has_passed_on = True
            self._on_start(self._status, self._content_type)
        self._on_chunk(chunk)
