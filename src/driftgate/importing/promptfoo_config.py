"""Reads a promptfoo config, with the files that it names, into prompts and tests."""

import csv
import glob
import io
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import ChainableUndefined, Template, TemplateError, Undefined, meta
from jinja2.sandbox import SandboxedEnvironment

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.core.files import display_path
from driftgate.core.limits import MAX_CASES
from driftgate.core.values import Json
from driftgate.spec.dataset_file import from_the_header, json_lines
from driftgate.spec.document import Document, load_document
from driftgate.spec.files import read_text
from driftgate.spec.prompts import FILE

_STRUCTURED = (".json", ".yaml", ".yml")
_CODE_OR_BINARY = re.compile(
    r"\.([cm]?[jt]s|py|rb|go|sh|pdf|xlsx?|png|jpe?g|gif|webp|svg|mp[34]|wav|webm)([:#].*)?$", re.I
)
_PROMPT_SOURCE = re.compile(
    r"(file://|exec:).+|\w+://[^\s{]+|[^\s{]+\.(txt|md|j2|jsonl?|ya?ml|csv|[cm]?[jt]s|py)(:\w+)?"
)
_LOOP_OF_PAIRS = re.compile(r"(\{%-?\s*for \w+,\s*\w+ in )([^%]+?)(\s*-?%\})")
_CELL_ASSERT = re.compile(r"([a-z-]+)(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?", re.DOTALL)
# A cell that starts with none of these is the expected output itself.
_ASSERT_TYPES = re.compile(
    r"(not-)?(i?contains(-\w+)?|is-(json|html|sql|xml|refusal|valid-.+)|equals|regex|starts-with"
    r"|(llm|agent|search)-rubric|grade|javascript|fn|eval|python|ruby|webhook|similar|levenshtein"
    r"|(answer|conversation)-relevance|context-(recall|relevance|faithfulness)|model-graded-\w+"
    r"|factuality|g-eval|[bg]leu|meteor|rouge-\w|perplexity(-score)?|pi|cost|latency|classifier"
    r"|moderation|guardrails|finish-reason|word-count|trajectory|trace-.+|tool-call-f1|skill-used)"
)


class NotCarried(Exception):
    """Says why a part of a config has no counterpart in a suite."""


class Prompt(NamedTuple):
    text: str
    location: Location
    names: tuple[str, ...] = ()
    """Its label and id, by which a provider may choose it."""
    file: Path | None = None
    """Where it is read from, if that file holds nothing else."""
    config: Json = None
    is_from_a_file: bool = False


class Config:
    """A config's data, which knows the line of each of its parts."""

    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        self.notes: dict[Diagnostic, None] = {}
        self.left_out: dict[Diagnostic, None] = {}
        """The notes on prompts and providers that could not be carried."""
        self._documents: list[Document] = []
        self._places: dict[int, tuple[Json, Location]] = {}
        self.path = display_path(path)
        self.data: Json = self._load(path)

    def where(self, part: Json, key: str | int | None = None) -> Location:
        """Find a mapping or list, or one of its members."""
        for document in self._documents:
            if lines := document.lines.get(id(part)):
                return Location(document.path, lines.get(key, min(lines.values())))  # type: ignore[arg-type]
        return self._places.get(id(part), (None, Location(self.path)))[1]

    def note(self, message: str, location: Location, fix: str | None = None) -> None:
        self.notes[Diagnostic(message, location, fix)] = None

    def leave_out(self, what: str, reason: NotCarried, location: Location) -> None:
        note = Diagnostic(f"{what} is left out: {reason}", location)
        self.notes[note] = self.left_out[note] = None

    def listed(self, holder: Json, key: str) -> list[tuple[Json, Location]]:
        """List the items under a key with their places. One item may stand alone."""
        value = holder.get(key)
        if isinstance(value, list):
            return [(item, self.where(value, index)) for index, item in enumerate(value)]
        return [(value, self.where(holder, key))] if value else []

    def mapping(self, value: Json, location: Location) -> dict[str, Json]:
        """Give a part that must be a mapping, from the files or the `$ref` that it names."""
        if isinstance(value, str):
            beside = os.path.relpath(
                Path(location.path).parent / value.removeprefix(FILE), self.folder
            )
            parts = map(self._load, self.files(beside if self._matching(beside) else value))
            return {
                key: item for part in parts for key, item in _as_mapping(part, location).items()
            }
        if isinstance(value, dict) and str(value.get("$ref")).startswith("#/"):
            steps, value = value["$ref"].split("/")[1:], self.data
            for step in steps:
                value = value.get(step, "") if isinstance(value, dict) else ""
        return _as_mapping(value, location)

    def content(self, value: Json) -> Json:
        """Give what a `file://` holds, and any other value as it is."""
        if not (isinstance(value, str) and value.startswith(FILE)):
            return value
        path, *others = self.files(value)
        if others:
            raise NotCarried(f"{value} names several files")
        return self._load(path) if path.suffix.lower() in _STRUCTURED else read_text(path).strip()

    def with_contents(self, value: Json) -> Json:
        """Replace each `file://` in a structure by what it holds."""
        return each_text(value, self.content)

    def files(self, written: str) -> list[Path]:
        name = written.removeprefix(FILE)
        if "://" in name or written.startswith(("exec:", "package:")):
            raise NotCarried(f"{written.partition(':')[0]}: is neither fetched nor run")
        if _CODE_OR_BINARY.search(name):
            raise NotCarried(f"{name} is code or is not text")
        names = self._matching(glob.escape(name)) or self._matching(name)
        if found := sorted(path for one in names if (path := self.folder / one).is_file()):
            return found
        raise NotCarried(f"there is no file {name}")

    def prompts(self) -> Iterator[Prompt]:
        written = self.listed(self.data, "prompts") or [("{{prompt}}", Location(self.path))]
        if isinstance(labels := self.data.get("prompts"), dict):
            written = [({"id": key, "label": one}, written[0][1]) for key, one in labels.items()]
        for item, location in written:
            fields = item if isinstance(item, dict) else {"id": item}
            raw = fields.get("raw") or fields.get("id")
            names = tuple(str(fields[key]) for key in ("label", "id") if fields.get(key))
            is_file = bool(_PROMPT_SOURCE.fullmatch(str(raw)))
            prompt = Prompt(str(raw), location, names, None, fields.get("config"), is_file)
            try:
                if not isinstance(raw, str):
                    raise NotCarried("it is not text")
                yield from self._prompts_in(prompt) if prompt.is_from_a_file else [prompt]
            except NotCarried as reason:
                self.leave_out("this prompt", reason, location)

    def tests(self) -> list[tuple[dict[str, Json], dict[str, Json]]]:
        """List each test with each combination of its variables, over those of `defaultTest`."""
        default = self._needed(self.data.get("defaultTest"), self.where(self.data, "defaultTest"))
        tests = [self._merged(default, test) for test in self._tests_under(self.data, "tests")]
        for item, location in self.listed(self.data, "scenarios"):
            scenario = self._needed(item, location)
            for shared in self._tests_under(scenario, "config"):
                base = self._merged(default, shared)
                tests += (
                    self._merged(base, test)
                    for test in [*self._tests_under(scenario, "tests")] or [{}]
                )
        pairs = (
            (test, one)
            for test in tests or [self._merged(default, {})]
            for one in self._combinations(test)
        )
        found = list(itertools.islice(pairs, MAX_CASES + 1))
        if len(found) > MAX_CASES:
            raise no_verdict(
                f"over the limit of {MAX_CASES:,} cases", self.where(self.data, "tests")
            )
        return found

    def _needed(self, value: Json, location: Location) -> dict[str, Json]:
        """Give a mapping without which the tests would be others."""
        try:
            return self.mapping(value, location)
        except NotCarried as reason:
            raise no_verdict(f"this cannot be read: {reason}", location) from None

    def _matching(self, pattern: str) -> list[str]:
        # Path.glob takes no absolute pattern.
        with suppress(ValueError):  # a NUL in it
            return sorted(glob.glob(pattern, root_dir=self.folder, recursive=True))  # noqa: PTH207
        return []

    def _load(self, path: Path) -> Json:
        document = load_document(path)
        self._documents.append(document)
        _as_yaml_1_2(document.data, document)
        return document.data

    def _placed(self, part: Json, location: Location) -> Json:
        self._places[id(part)] = part, location
        return part

    def _prompts_in(self, named: Prompt) -> Iterator[Prompt]:
        for path in self.files(named.text):
            text, suffix = read_text(path), path.suffix.lower()
            if suffix == ".csv":
                raise NotCarried("prompts in a CSV are not read")
            separator = {".txt": r"(?m)^[ \t]*---[ \t]*$", ".jsonl": "\n"}.get(suffix)
            texts = [text]
            if separator:
                texts = [one.strip() for one in re.split(separator, text) if one.strip()]
            elif suffix in _STRUCTURED and (data := self._parsed(path)) is not None:
                texts = [json.dumps(self.with_contents(data))]
            file, names = path if len(texts) == 1 else None, (*named.names, path.name)
            yield from (named._replace(text=one, file=file, names=names) for one in texts)

    def _parsed(self, path: Path) -> Json:
        try:
            return self._load(path)
        except NoVerdict:
            return None  # a template, which is JSON or YAML only once it is filled in

    def _tests_under(self, holder: Json, key: str) -> Iterator[dict[str, Json]]:
        for item, location in self.listed(holder, key):
            source = item.get("path") if isinstance(item, dict) else item
            if not isinstance(source, str):
                yield self._needed(item, location)
                continue
            try:
                for path in self.files(source):
                    if not (tests := list(self._tests_in(path))):
                        raise no_verdict("the file holds no test", Location(display_path(path)))
                    yield from tests
            except NotCarried as reason:
                fix = "export them as a CSV, JSONL or YAML file, and name that under `tests`"
                raise no_verdict(
                    f"these tests cannot be read: {reason}", location, fix=fix
                ) from None

    def _tests_in(self, path: Path) -> Iterator[dict[str, Json]]:
        shown, suffix = display_path(path), path.suffix.lower()
        if suffix == ".csv":
            yield from self._csv_tests(read_text(path), shown)
        elif suffix == ".jsonl":
            for location, test in json_lines(io.StringIO(read_text(path)), shown):
                for part in (test, *(one for one, _ in self.listed(test, "assert"))):
                    self._placed(part, location)
                yield test
        else:
            for item, location in self.listed({"tests": self._load(path)}, "tests"):
                yield self.mapping(item, location)

    def _csv_tests(self, text: str, path: str) -> Iterator[dict[str, Json]]:
        """Read a CSV as promptfoo does, with its names' letter case and its cells' spaces."""
        text, delimiter = from_the_header(text, {"__expected", "__expected1"})
        reader = csv.reader(io.StringIO(text), delimiter=delimiter)
        header, line = [name.strip() for name in next(filter(None, reader), [])], reader.line_num
        for cells in reader:
            location, line = Location(path, line + 1), reader.line_num
            if not any(map(str.strip, cells)):
                continue
            if len(cells) != len(header):
                message = f"the header has {len(header)} cells, but this row has {len(cells)}"
                raise no_verdict(message, location, fix="put quotes around a cell with a comma")
            test: dict[str, Json] = {"vars": {}, "assert": [], "options": {}}
            for name, cell in zip(header, cells, strict=True):
                if name and not name.startswith("__"):
                    test["vars"][name] = cell
                elif name.startswith("__expected") and cell.strip():
                    test["assert"].append(self._placed(_cell_assert(cell.strip()), location))
                elif name and cell.strip() and not name.startswith(("__metadata", "__metric")):
                    (test["options"] if name.endswith("fix") else test)[name[2:]] = cell
            yield self._placed(test, location)

    def _merged(self, default: dict[str, Json], test: dict[str, Json]) -> Json:
        location = self.where(test) if test else self.where(self.data, "defaultTest")
        merged = {**default, **test}
        for key in ("vars", "options"):
            shared, given = (self._needed(one.get(key), location) for one in (default, test))
            merged[key] = shared | given
        own = [test] if merged["options"].get("disableDefaultAsserts") else [default, test]
        merged["assert"] = [item for one in own for item, _ in self.listed(one, "assert")]
        return self._placed(merged, location)

    def _combinations(self, test: dict[str, Json]) -> Iterator[dict[str, Json]]:
        def choices(value: Json) -> list[Json]:
            if isinstance(value, str) and value.startswith(FILE) and "*" in value:
                names = self._matching(value.removeprefix(FILE))
                return [FILE + name for name in names] or [value]
            is_choice = isinstance(value, list) and value and isinstance(value[0], str)
            return (
                value if is_choice and not test["options"].get("disableVarExpansion") else [value]
            )

        for values in itertools.product(*map(choices, test["vars"].values())):
            yield dict(zip(test["vars"], values, strict=True))


def _as_mapping(value: Json, location: Location) -> dict[str, Json]:
    if not isinstance(value, dict | None):
        raise no_verdict("a mapping is needed here", location)
    return {} if value is None else value


def _cell_assert(cell: str) -> dict[str, Json]:
    if cell.startswith(FILE) and _CODE_OR_BINARY.search(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    typed = _CELL_ASSERT.fullmatch(cell)
    if not (typed and _ASSERT_TYPES.fullmatch(typed[1])):
        return {"type": "equals", "value": cell}
    kind = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}.get(typed[1], typed[1])
    return {
        "type": kind,
        "value": (typed[3] or "").strip(),
        "threshold": typed[2] and float(typed[2]),
    }


def each_text(value: Json, convert: Callable[[str], Json]) -> Json:
    """Convert the texts in a structure, but not its keys."""
    if isinstance(value, dict):
        return {key: each_text(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [each_text(item, convert) for item in value]
    return convert(value) if isinstance(value, str) else value


def _as_yaml_1_2(value: Json, document: Document) -> None:
    """Read `no`, `12:30` and `1_000` as text and `010` as ten, as promptfoo's YAML 1.2 does."""
    for key, line in document.lines.get(id(value), {}).items() if document.respelt else ():
        text = document.respelt.get((line, key), "")
        if isinstance(value.get(key) if isinstance(value, dict) else value[key], dict | list):
            _as_yaml_1_2(value[key], document)
        elif re.fullmatch(r"[a-zA-Z]+|.*[:_].*|\d+", text) and not isinstance(value[key], str):
            value[key] = int(text) if text.isdigit() else text


def js_text(value: Json) -> str:
    """Write a value as it appears in a promptfoo template."""
    if value is None or isinstance(value, Undefined):
        return ""
    if isinstance(value, list):
        return ",".join(map(js_text, value))
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else compact_json(value)


def compact_json(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class _Nunjucks(SandboxedEnvironment):
    """Jinja, whose syntax Nunjucks has, with JavaScript's view of a value's fields."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict):
            return obj.get(attribute, self.undefined())
        return len(obj) if attribute == "length" else super().getattr(obj, attribute)


_TEMPLATES = _Nunjucks(undefined=ChainableUndefined, finalize=js_text, keep_trailing_newline=True)
_TEMPLATES.filters.update(dump=compact_json, load=json.loads)
_TEMPLATES.filters["pairs"] = lambda value: value.items() if isinstance(value, dict) else value


def render(value: Json, variables: dict[str, Json]) -> Json:
    """Fill the templates in a text, or in each text of a structure. Raises NotCarried."""

    def filled(text: str) -> str:
        return _template(text).render(variables) if re.search(r"\{[{%#]", text) else text

    try:
        return each_text(value, filled)
    except (TemplateError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        raise NotCarried(f"a template cannot be filled in: {error}") from error


@cache
def _template(text: str) -> Template:
    # Nunjucks loops over a mapping's pairs when it is given two names.
    parsed = _TEMPLATES.parse(_LOOP_OF_PAIRS.sub(r"\1(\2)|pairs\3", text))
    for name in meta.find_undeclared_variables(parsed) & {"env", "_conversation"}:
        raise NotCarried(f"a template uses `{name}`, which is known only while promptfoo runs")
    return _TEMPLATES.from_string(parsed)
