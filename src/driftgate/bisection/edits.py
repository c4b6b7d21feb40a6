"""Splits the diff from a commit to the working tree into edits, each of which can be undone."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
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
_SIMILAR = 50
_WORDS_COMPARED = 2000
_SHOWN_CHARACTERS = 2000

_RENAMING = Region(0, 0, 0, 0)
"""The edit that changes a file's name, and none of its lines."""

Lines = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class ChangedFile:
    """A file's lines at the base and now. None is a file that is not there."""

    name: str
    """From the repository's root."""
    old: Lines | None
    new: Lines | None
    former_name: str | None = None

    def name_with(self, undone: Collection["Edit"]) -> str:
        """Give the file's name with some edits undone."""
        return (Edit(self, _RENAMING) in undone and self.former_name) or self.name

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
        if self.file.former_name and self.lines == _RENAMING:
            old, new = f"(named {self.file.former_name})", f"(named {self.file.name})"
        line = max(min(self.lines.new_start + 1, len(self.file.new or ())), 1)
        shown = (
            "(binary)" if "\0" in text else clip(text, _SHOWN_CHARACTERS) for text in (old, new)
        )
        return FileEdit(Location(display_path(root / self.file.name), line), *shown)


def edits_since(commit: str, names: Sequence[str], root: Path, git: Git) -> list[Edit]:
    """List the edits of the named files, in the order of files and lines."""
    files = []
    for name in sorted(names):
        path = root / name
        if not (path.is_symlink() or path.is_dir()):
            now = path.read_bytes() if path.exists() else None
            then = git.content(commit, name)
            files.append(ChangedFile(name, split_lines(then), split_lines(now)))
    return [Edit(file, region) for file in with_renamings(files) for region in split(file)]


def with_renamings(files: Sequence[ChangedFile]) -> list[ChangedFile]:
    """Join each new file with a deleted one like it, so that its edits can be told apart.

    Git finds no renaming whose new name is not staged.
    """

    def words(lines: Lines) -> list[str]:
        return "".join(lines).split(maxsplit=_WORDS_COMPARED)[:_WORDS_COMPARED]

    deleted = {file: words(file.old) for file in files if file.old and file.new is None}
    joined = {file: file for file in files}
    for file in files:
        if file.old is None and file.new:
            now = words(file.new)
            if found := process.extractOne(now, deleted, scorer=fuzz.ratio, score_cutoff=_SIMILAR):
                former = found[2]
                joined[file] = replace(file, old=former.old, former_name=former.name)
                del deleted[former], joined[former]
    return list(joined.values())


def split(file: ChangedFile) -> Iterator[Region]:
    """Give a file's edits: hunks of code, lines of a text, and the whole of any other file."""
    old, new = file.old, file.new
    if file.former_name:
        yield _RENAMING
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
        if (found := process.extractOne(line, now, scorer=fuzz.ratio, score_cutoff=_SIMILAR))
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
