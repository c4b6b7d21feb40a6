"""Splits the diff from a commit to the working tree into edits, each of which can be undone."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path, PurePosixPath

from rapidfuzz import fuzz, process

from driftgate.clients.git import Git
from driftgate.core.alignment import Region, differing
from driftgate.core.diagnostics import Location
from driftgate.core.files import display_path
from driftgate.core.wording import clip
from driftgate.results.proof import FileEdit

# Each line of these is an edit. In other files, which are code, a line seldom stands alone.
_TEXT_SUFFIXES = {"", ".txt", ".md", ".mdx", ".prompt", ".j2", ".jinja", ".jinja2", ".yaml", ".yml"}
_MOST_LINES_APART = 50
_SIMILAR_LINES = 50
_SHOWN_CHARACTERS = 2000

Lines = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ChangedFile:
    """A file's lines at the base and now. None is a file that is not there."""

    name: str
    """From the repository's root."""
    old: Lines | None
    new: Lines | None

    def content(self, undone: Collection["Edit"]) -> bytes | None:
        """Give the file with some edits undone. Those of other files are ignored."""
        regions = sorted(edit.lines for edit in undone if edit.file is self)
        if not regions or self.old is None or self.new is None:
            lines = self.old if regions else self.new
        else:
            kept = list(self.new)
            for region in reversed(regions):
                kept[region.new] = self.old[region.old]
            # Only the last line may lack its break.
            lines = (*(f"{line}\n" for line in _bare(kept[:-1])), *kept[-1:])
            lines = self.old if _bare(lines) == _bare(self.old) else lines
        return None if lines is None else "".join(lines).encode(errors="surrogateescape")


@dataclass(frozen=True)
class Edit:
    file: ChangedFile
    lines: Region

    def described(self, root: Path) -> FileEdit:
        old = "".join((self.file.old or ())[self.lines.old])
        new = "".join((self.file.new or ())[self.lines.new])
        line = max(min(self.lines.new_start + 1, len(self.file.new or ())), 1)
        shown = (
            "(binary)" if "\0" in text else clip(text, _SHOWN_CHARACTERS) for text in (old, new)
        )
        return FileEdit(Location(display_path(root / self.file.name), line), *shown)


def edits_since(commit: str, names: Sequence[str], root: Path, git: Git) -> list[Edit]:
    """List the edits of the named files, in the order of files and lines."""
    edits: list[Edit] = []
    for name in sorted(names):
        path = root / name
        if not (path.is_symlink() or path.is_dir()):
            now = path.read_bytes() if path.exists() else None
            file = ChangedFile(name, split_lines(git.content(commit, name)), split_lines(now))
            edits += (Edit(file, region) for region in split(file))
    return edits


def split(file: ChangedFile) -> Iterator[Region]:
    """Give a file's edits: hunks of code, lines of a text, and the whole of any other file."""
    old, new = file.old, file.new
    if old == new:
        return
    if old is None or new is None or any("\0" in line for line in (*old, *new)):
        yield Region(0, len(old or ()), 0, len(new or ()))
        return
    is_text = PurePosixPath(file.name).suffix.lower() in _TEXT_SUFFIXES
    for hunk in differing(_bare(old), _bare(new)):
        is_short = max(len(old[hunk.old]), len(new[hunk.new])) <= _MOST_LINES_APART
        yield from _line_by_line(old, new, hunk) if is_text and is_short else [hunk]


def _line_by_line(old: Lines, new: Lines, hunk: Region) -> Iterator[Region]:
    """Pair each line of a hunk with the one that it most likely replaced."""
    was, now = old[hunk.old], new[hunk.new]
    matches = (
        (found[1], hunk.old_start + at, hunk.new_start + found[2])
        for at, line in enumerate(was)
        if (found := process.extractOne(line, now, scorer=fuzz.ratio, score_cutoff=_SIMILAR_LINES))
    )
    if len(was) != len(now) and (best := max(matches, default=None)):
        _, i, j = best
        yield from _line_by_line(old, new, Region(hunk.old_start, i, hunk.new_start, j))
        yield Region(i, i + 1, j, j + 1)
        yield from _line_by_line(old, new, Region(i + 1, hunk.old_end, j + 1, hunk.new_end))
        return
    i, j = hunk.old_start, hunk.new_start
    for gone, come in zip_longest(was, now):
        region = Region(i, i + (gone is not None), j, j + (come is not None))
        i, j = region.old_end, region.new_end
        yield region


def _bare(lines: Sequence[str]) -> list[str]:
    return [line.removesuffix("\n") for line in lines]


def split_lines(data: bytes | None) -> Lines | None:
    """Split at line feeds alone, as git and editors count lines, and lose no byte."""
    if data is None:
        return None
    *whole, last = data.decode(errors="surrogateescape").split("\n")
    return (*(f"{line}\n" for line in whole), *filter(None, [last]))
