"""Finds a run's cases, and refuses bad input before anything runs."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict, no_verdict
from driftgate.core.files import display_path, is_within
from driftgate.core.limits import MAX_CASES
from driftgate.core.redaction import Redactor
from driftgate.core.values import LONE_SURROGATE
from driftgate.core.wording import listed
from driftgate.gate.settings import Host
from driftgate.results.run import Shard
from driftgate.results.snapshot import CaseKey, Definition
from driftgate.runner.runtime import PlannedCase, PlannedSuite
from driftgate.spec.assertions import JUDGE_MODEL_VARIABLES
from driftgate.spec.discovery import find_files, is_meant_as_workflow
from driftgate.spec.document import load_document
from driftgate.spec.dotenv import dotenvs_around
from driftgate.spec.files import read_text
from driftgate.suites.plan import plan_file

_SCRIPTS = (".py", ".leia")
_SUITES = (".yaml", ".yml")


@dataclass(frozen=True)
class Plan:
    """The suites and scripts under a run's paths."""

    paths: tuple[str, ...]
    suites: tuple[PlannedSuite, ...]
    variables: dict[str, str]
    """The environment variables that the files refer to."""

    @cached_property
    def cases(self) -> dict[CaseKey, PlannedCase]:
        return {case.key: case for suite in self.suites for case in suite.cases}

    @cached_property
    def _suite_names(self) -> set[str]:
        return {suite.name for suite in self.suites}

    def has_lost(self, key: CaseKey, definition: Definition) -> bool:
        """Whether a case that the base has should be here, and is not."""
        if key in self.cases:
            return False
        return key.suite in self._suite_names or is_within(definition.path, self.paths)

    def may_have_renamed(self, key: CaseKey, definition: Definition) -> bool:
        """Whether a case that the base has could be here under another key: it is lost, or its
        file is gone. A file outside the paths may be another gate's, so that is no removal."""
        if self.has_lost(key, definition):
            return True
        return key not in self.cases and not Path(definition.path).exists()

    def select(
        self, names: Sequence[str], shard: Shard | None = None, *, tags: Sequence[str] = ()
    ) -> list[PlannedCase]:
        """Return the named cases, or all, that have one of any `tags` and fall in the shard."""
        keys = named_keys(self.cases, names)
        if tags:
            keys = self._tagged(keys, tags)
        return [self.cases[key] for key in keys if shard is None or is_in_shard(shard, key)]

    def _tagged(self, keys: Sequence[CaseKey], tags: Sequence[str]) -> list[CaseKey]:
        known = sorted({tag for case in self.cases.values() for tag in case.definition.tags})
        if unknown := [tag for tag in tags if tag not in known]:
            fix = f"the tags are {listed(known, 20)}" if known else "add `tags` to the cases"
            raise NoVerdict(*(Diagnostic(f'no case has the tag "{t}"', fix=fix) for t in unknown))
        wanted = set(tags)
        if tagged := [key for key in keys if wanted.intersection(self.cases[key].definition.tags)]:
            return tagged
        message = f"none of the selected cases has the tag {' or '.join(tags)}"
        raise no_verdict(message, fix="select either by case or by tag")


def named_keys(keys: Collection[CaseKey], names: Sequence[str]) -> list[CaseKey]:
    """Return the keys that the names match, or all for no names. A name is an id or SUITE:ID."""
    if not names:
        return list(keys)
    known = {name for key in keys for name in (key.case_id, str(key))}
    if unknown := [name for name in names if name not in known]:
        raise NoVerdict(*(_no_such_case(name, known) for name in unknown))
    wanted = set(names)
    return [key for key in keys if key.case_id in wanted or str(key) in wanted]


def _no_such_case(name: str, known: Collection[str]) -> Diagnostic:
    close = get_close_matches(name, known, n=1)
    fix = f'did you mean "{close[0]}"?' if close else "`driftgate baselines` lists the ids"
    return Diagnostic(f'no case is named "{name}"', fix=fix)


def is_in_shard(shard: Shard, key: CaseKey) -> bool:
    """Whether a case falls in a shard, which depends on its key alone."""
    return zlib.crc32(ascii(tuple(key)).encode()) % shard.count == shard.index - 1


class _Watched(dict[str, str]):
    """An environment that remembers what was read from it."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        super().__init__(environment)
        self.read: dict[str, str] = {}

    def __getitem__(self, name: str) -> str:
        self.read[name] = super().__getitem__(name)
        return self.read[name]


def plan_run(paths: Sequence[str], host: Host) -> Plan:
    """Read the suites and scripts under the paths. Raises NoVerdict with every problem found."""
    roots = tuple(map(display_path, paths))
    environment = _Watched(host.environment)
    suites: list[PlannedSuite] = []
    problems: list[Diagnostic] = []
    count = 0
    files = find_files(paths, (*_SUITES, *_SCRIPTS))
    for variables in dotenvs_around(files):
        host.redactor.add_from(variables)
    for file in files:
        try:
            suite = _plan_file(file, environment, host, named=file.as_posix() in roots)
        except NoVerdict as error:
            problems += error.diagnostics
        else:
            suites += [suite] if suite else []
            count += len(suite.cases) if suite else 0
        if count > MAX_CASES:  # at once, as the files to come could fill the memory
            raise no_verdict(
                f"the run has more cases than the limit of {MAX_CASES:,}",
                fix="split the suites over several gates",
            )
    problems += (*_shared_names(suites), *_broken_names(suites))
    if problems := [*dict.fromkeys(problems), *_secret_names(suites, host.redactor)]:
        raise NoVerdict(*problems)
    if not count:
        nothing = Diagnostic(
            f"no case was found in {', '.join(roots)}",
            fix="add a YAML file with `cases`, or a script that uses @evaluate; "
            "`driftgate init` writes a suite",
        )
        raise NoVerdict(nothing, *(warning for suite in suites for warning in suite.warnings))
    judges = {
        name: text for name, text in host.environment.items() if name in JUDGE_MODEL_VARIABLES
    }
    return Plan(roots, tuple(suites), environment.read | judges)


def is_workflow(file: Path) -> bool:
    """Whether a file holds a workflow. If it cannot be read, `plan_run` says why."""
    with suppress(NoVerdict):
        # Looking for the word first spares a large suite a second parse.
        if file.suffix.lower() not in _SCRIPTS and "nodes" in read_text(file):
            return is_meant_as_workflow(load_document(file).data)
    return False


def _plan_file(
    file: Path, environment: Mapping[str, str], host: Host, *, named: bool
) -> PlannedSuite | None:
    if file.suffix.lower() in _SCRIPTS:
        from driftgate.scripts.plan import is_script, plan_script

        return plan_script(file) if named or is_script(file) else None
    suite = plan_file(file, environment, host.redactor, named=named)
    if suite is None and named:
        fix = "name the suite that uses it; `driftgate run WORKFLOW` runs one workflow by itself"
        raise no_verdict("this is a workflow, not a suite", Location(str(file)), fix=fix)
    return suite


def _shared_names(suites: Sequence[PlannedSuite]) -> Iterator[Diagnostic]:
    paths: dict[str, str] = {}
    for suite in suites:
        if (first := paths.setdefault(suite.name, suite.path)) != suite.path:
            yield Diagnostic(
                f'the suite in {first} is also named "{suite.name}"',
                Location(suite.path),
                "rename one: baselines are kept under the suite's name",
            )


def _secret_names(suites: Sequence[PlannedSuite], redactor: Redactor) -> Iterator[Diagnostic]:
    """Refuse a name that holds a secret. Masking it would part the case from its baseline."""
    for suite in suites:
        for case in suite.cases:
            if (masked := redactor.text(str(case.key))) != str(case.key):
                message = f'the name "{masked}" holds a secret, which logs and reports would show'
                yield Diagnostic(message, case.location, "rename it, or choose another `id_column`")
                break


def _broken_names(suites: Sequence[PlannedSuite]) -> Iterator[Diagnostic]:
    """Refuse names that are not Unicode. Baselines are kept under them, so none is mended."""
    for suite in suites:
        if LONE_SURROGATE.search(suite.path):
            yield Diagnostic("the file's name is not UTF-8", Location(suite.path), "rename it")
        elif case := next((c for c in suite.cases if LONE_SURROGATE.search(str(c.key))), None):
            message = f"the name {str(case.key)!r} holds half of a character"
            yield Diagnostic(message, case.location, "remove that escape, or complete its pair")
