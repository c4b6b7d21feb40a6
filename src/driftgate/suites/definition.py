"""How strict a case is, from its own settings over its suite's."""

import json
from dataclasses import replace
from typing import Any

from driftgate.core.diagnostics import Location
from driftgate.core.values import Json, content_id
from driftgate.results.snapshot import Definition, Ignore, SimulatedUser, Thresholds
from driftgate.spec.assertions import Assert, PythonCheck
from driftgate.spec.case import Case, CaseAssert
from driftgate.spec.document import Document
from driftgate.spec.explain import KeyPath
from driftgate.spec.suite import EntrySpec, SuiteSpec, ThresholdsSpec
from driftgate.spec.workflow import Workflow
from driftgate.suites.code_digest import CodeDigests


class Definer:
    """Defines the cases of one suite."""

    def __init__(self, suite: SuiteSpec, path: str, workflow: Workflow, code: CodeDigests) -> None:
        self._workflow, self._code = workflow, code
        self._fixtures = suite.setup, suite.state
        self._known_failing = frozenset(suite.known_failing or ())
        self._dumped: dict[KeyPath, tuple[Assert, dict[str, Json]]] = {}
        # The rows of a dataset share their entry's settings.
        self._settings = [_settings(entry, suite, path) for entry in suite.cases]

    def define(self, case: Case) -> Definition:
        asserts = [self._stored(one, case) for one in case.asserts]
        return Definition(
            inputs=case.inputs,
            asserts=(*asserts, *self._workflow.assertions),
            known_failing=case.id in self._known_failing,
            tags=case.tags,
            turns=case.turns,
            user=self._user(case),
            setup=self._fixture(self._fixtures[0], case),
            state=self._fixture(self._fixtures[1], case),
            **self._settings[case.entry],
        )

    def _user(self, case: Case) -> SimulatedUser | None:
        if not (case.user and case.user.function):
            return case.user
        return replace(case.user, code=" ".join(self._digests(case.user.function, case).values()))

    def _fixture(self, function: str | None, case: Case) -> dict[str, Json] | None:
        return {"function": function, **self._digests(function, case)} if function else None

    def _digests(self, function: str, case: Case) -> dict[str, Json]:
        """Digest a function's code, and the dataset row if it reads that."""
        if not (source := self._code.of(function)):
            return {}
        if not (source.reads_row and case.row is not None):
            return {"code": source.digest}
        row = content_id(json.dumps(case.row, sort_keys=True).encode())[:12]
        return {"code": source.digest, "row": row}

    def _stored(self, placed: CaseAssert, case: Case) -> dict[str, Json]:
        """Give an assert's written fields, and digests of whatever else makes it strict."""
        check = placed.check
        last, fields = self._dumped.get(placed.where, (None, {}))
        if last is not check:
            fields = check.model_dump(by_alias=True, exclude_unset=True)
            self._dumped[placed.where] = check, fields
        stored = dict(fields)
        if placed.turn:
            stored["turn"] = placed.turn
        if type(check) is PythonCheck:
            stored |= self._digests(check.function, case)
        return stored


def _settings(own: EntrySpec, suite: SuiteSpec, path: str) -> dict[str, Any]:
    """Give the fields of a definition that an entry sets for all its cases."""
    thresholds, ignore = (own.thresholds, suite.thresholds), (own.ignore, suite.ignore)
    text_similarity = _first_set("text_similarity", own, suite) or "difflib"
    return {
        "path": path,
        "thresholds": Thresholds(
            **{name: _first_set(name, *thresholds) for name in ThresholdsSpec.model_fields}
        ),
        "text_similarity": text_similarity,
        "embedding_model": suite.embedding_model if text_similarity == "embedding" else None,
        "ignore": Ignore(
            paths=tuple(_first_set("paths", *ignore) or ()),
            patterns=tuple(_first_set("patterns", *ignore) or ()),
        ),
        "confirm": _first_set("confirm", own, suite) or 0,
        "samples": suite.samples,
        "min_pass_rate": suite.min_pass_rate,
        "critical": own.critical,
        "unchanged": tuple(dict.fromkeys(_first_set("unchanged", own, suite) or ())),
        "actions": None if suite.actions is None else tuple(suite.actions),
        "meaning_model": suite.meaning_model,
        "volatile": tuple(suite.volatile or ()),
    }


def locate_setting(document: Document, entry: int, case_id: str, name: str) -> Location | None:
    """Find where a case's setting is written: on its entry, else on the suite."""
    if name == "known_failing":
        listed = document.data.get(name) or []
        return document.locate(name, listed.index(case_id)) if case_id in listed else None
    is_threshold = name in ThresholdsSpec.model_fields
    for at, written in ((("cases", entry), document.data["cases"][entry]), ((), document.data)):
        if is_threshold:
            if (written.get("thresholds") or {}).get(name) is not None:
                return document.locate(*at, "thresholds", name)
        elif written.get(name) is not None:
            return document.locate(*at, name)
    return None


def _first_set(name: str, own: object, inherited: object) -> Any:
    """Take the case's own value, even 0 or an empty list, or else the suite's."""
    value = getattr(own, name, None)
    return getattr(inherited, name, None) if value is None else value
