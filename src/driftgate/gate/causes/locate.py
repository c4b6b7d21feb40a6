"""Finding the file and line of the checkout that holds the new text of an edit."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from driftgate.clients.git import Git
from driftgate.core.diagnostics import Location
from driftgate.core.values import shared_prefix
from driftgate.gate.causes.edits import Edit

# Only words are compared, since a file quotes, wraps and escapes a text in its own way.
_WORD = re.compile(r"\\[nrt]|\b[fr](?=[\"'])|(\w+(?:[-.]\w+)*)")
_ENOUGH_WORDS = 3
_CONVINCING_WORDS = 6
_MOST_WORDS = 40
_LARGEST_FILE = 2_000_000
_MOST_BYTES = 200_000_000
_NOT_SOURCE = ("node_modules", "venv", "__pycache__", "site-packages")
_RECORDING = re.compile(rb'\s*(\{\s*"Format"|\[\s*\{\s*"Request")')
_ABOUT_THE_SOURCE = re.compile(r"(^|/)(docs?/|tests?/|test_|readme|changelog)", re.IGNORECASE)


class Locator:
    """Searches the checkout. The files that `changed` since the base's run are the likelier."""

    def __init__(self, git: Git, changed: set[Path]) -> None:
        self._git, self._changed = git, changed
        self._tokens: dict[str, tuple[list[str], list[int]]] = {}

    def find(self, edits: Sequence[Edit], whole: str) -> Location | None:
        """Give the place of the first edit that the checkout holds. `whole` is the edited text."""
        phrases = _phrases(_words(whole))
        return next(filter(None, (self._place(edit, phrases) for edit in edits)), None)

    def _place(self, edit: Edit, phrases: set[tuple[str, ...]]) -> Location | None:
        before, new, after = (_words(text) for text in (edit.before, edit.new, edit.after))
        if not new:  # for a deletion, the word that now stands beside it on its line
            is_line_start = not before or (after and not edit.before.rpartition("\n")[2].strip())
            before, new, after = (
                (before, after[:1], after[1:])
                if is_line_start
                else (before[:-1], before[-1:], after)
            )
        if not new:
            return None
        ahead, behind = [*new, *after][:_MOST_WORDS], before[::-1]
        enough = min(_ENOUGH_WORDS, len(ahead) + len(behind))
        found = []
        for path, text in self._files.items():
            words, lines = self._words_of(path) if ahead[0] in text else ([], [])
            for at in (at for at, word in enumerate(words) if word == ahead[0]):
                right = shared_prefix(ahead, words[at : at + len(ahead)])
                left = shared_prefix(behind, words[max(at - len(behind), 0) : at][::-1])
                if right >= min(len(new), _ENOUGH_WORDS) and left + right >= enough:
                    found.append((self._rank(path, left + right), Location(path, lines[at])))
        if not found:
            return None
        best = max(rank for rank, _ in found)
        tied = [place for rank, place in found if rank == best]
        if len(tied) > 1 and best[-1] < _ENOUGH_WORDS:  # a name or a number could be any of them
            return None
        # Of files that share the sentence, one may hold more of the rest of the text.
        held = {p.path: len(phrases & _phrases(self._words_of(p.path)[0])) for p in tied}
        first, *others = (path for path in held if held[path] == max(held.values()))
        return None if others else next(place for place in tied if place.path == first)

    def _rank(self, path: str, matched: int) -> tuple[int, bool, bool, int]:
        is_source = not _ABOUT_THE_SOURCE.search(path)
        is_changed = Path(path) in self._changed
        return min(matched, _CONVINCING_WORDS), is_changed, is_source, matched

    def _words_of(self, path: str) -> tuple[list[str], list[int]]:
        if path not in self._tokens:
            lines = enumerate(self._files[path].split("\n"), 1)
            pairs = [(word, number) for number, line in lines for word in _words(line)]
            self._tokens[path] = [word for word, _ in pairs], [number for _, number in pairs]
        return self._tokens[path]

    @cached_property
    def _files(self) -> dict[str, str]:
        files, room = {}, _MOST_BYTES
        for name in self._git.files() or _walk():
            with suppress(OSError):
                path = Path(name)
                if (
                    path.is_file()
                    and not path.is_symlink()
                    and path.stat().st_size <= _LARGEST_FILE
                ):
                    data = path.read_bytes()
                    if b"\0" not in data and not _RECORDING.match(data):
                        files[name], room = data.decode(errors="replace"), room - len(data)
            if room < 0:
                break
        return files


def _words(text: str) -> list[str]:
    return list(filter(None, _WORD.findall(text)))


def _phrases(words: Sequence[str]) -> set[tuple[str, ...]]:
    return set(zip(words, words[1:], words[2:], strict=False))


def _walk() -> Iterator[str]:
    """List the files of a folder that is in no repository, without bundles and packages."""
    for folder, below, names in os.walk("."):
        below[:] = sorted(each for each in below if each[0] != "." and each not in _NOT_SOURCE)
        if folder == "." or not {"run.json", "results.json"} <= set(names):
            yield from (Path(folder, name).as_posix() for name in sorted(names))
