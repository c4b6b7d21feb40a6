"""Progress on stderr: a bar on a terminal, an occasional plain line anywhere else."""

import threading
from collections.abc import Callable, Mapping
from time import monotonic
from typing import TYPE_CHECKING, Self, TextIO

from driftgate.results.run import CaseResult

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

_SECONDS_BETWEEN_LINES = 10


class Progress:
    def __init__(
        self,
        total: int,
        stream: TextIO,
        environment: Mapping[str, str],
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self._total = total
        self._stream = stream
        self._clock = clock
        self._done = self._failed = 0
        self._last_line = clock()
        self._lock = threading.Lock()
        live = stream.isatty() and environment.get("TERM") != "dumb" and not environment.get("CI")
        self._bar = _bar(total, stream, environment) if live else None

    def __enter__(self) -> Self:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def advance(self, case: CaseResult) -> None:
        with self._lock:
            self._done += 1
            self._failed += case.verdict == "fail"
            failed = f"{self._failed:,} failed" if self._failed else ""
            if self._bar:
                self._bar.update(self._bar.task_ids[0], completed=self._done, description=failed)
            elif self._clock() - self._last_line >= _SECONDS_BETWEEN_LINES:
                self._last_line = self._clock()
                done = f"{self._done:,} of {self._total:,} cases done"
                print(f"{done}, {failed}" if failed else done, file=self._stream, flush=True)


def _bar(total: int, stream: TextIO, environment: Mapping[str, str]) -> "Bar":
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", style="red"),
        console=Console(file=stream, no_color=bool(environment.get("NO_COLOR"))),
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task("", total=total)
    return bar
