"""Reads a suite's cases, and refuses those that cannot mean what they say."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from driftgate.core.diagnostics import Diagnostic, Location, no_verdict
from driftgate.core.limits import MAX_CASES
from driftgate.core.patterns import PatternError, regex_finds
from driftgate.core.values import as_text, leaves
from driftgate.spec.assertions import Judged
from driftgate.spec.case import CONVERSATION_INPUTS, Case, written_case
from driftgate.spec.cells import Cell, mentions
from driftgate.spec.dataset_cases import DatasetCases
from driftgate.spec.document import MAX_ERRORS_SHOWN, Document, refuse_all
from driftgate.spec.explain import KeyPath, choices_fix
from driftgate.spec.suite import DatasetSpec, EntrySpec, SuiteSpec
from driftgate.spec.workflow import Workflow

_CRITICAL_ALONE = "add `samples`, or remove it: without samples, any failed case blocks"
_FAILED_SAMPLE = "remove it: with `samples`, the baseline holds how often each case passes"
_MEANT_TO_BE_FILLED = re.compile(r"\$\{\s*(env|user|rows|inputs?|vars?)\.")
_UNFILLED_FIX = (
    "an assert can use ${user.NAME} for an input that the case has; read the environment in a "
    r"`python` assert; to forbid this very text, use a `regex` such as '(?s)^(?!.*\$\{)'"
)
_LOOKS_BACK = re.compile(r"(?<!\[)\^|\\[AbB]|\(\?<[=!]")
_SPREADSHEET_DAMAGE = re.compile(
    r"#(N/A|NAME\?|REF!|VALUE!|DIV/0!|ERROR!)|\d[.,]\d+E\+\d+|NaN|nan|=\".*\""
)
_SEVERAL_TEXTS = re.compile(r"[\w ]+(?:[|;\n][\w ]*\w)+")


class SuiteCases(NamedTuple):
    cases: list[Case]
    warnings: list[Diagnostic]


def read_suite(document: Document) -> SuiteSpec:
    """Validate a suite file's keys, alone and together."""
    entries = document.data.get("cases") if isinstance(document.data, dict) else None
    if isinstance(entries, list) and len(entries) > MAX_CASES:
        raise document.refuse(f"over the limit of {MAX_CASES:,} cases", "cases", MAX_CASES)
    suite = document.validate(SuiteSpec)
    if suite.workflow is None and suite.agent is None:
        fix = "add `agent: python://module:function` or `workflow: FILE`"
        raise document.refuse("the suite names nothing to run", fix=fix)
    if suite.workflow is not None and suite.agent is not None:
        message = "the suite has both `agent` and `workflow`"
        raise document.refuse(message, "workflow", fix="keep one")
    if suite.actions == [] and any("actions" in (e.unchanged or ()) for e in (suite, *suite.cases)):
        fix = "list the tools that change something, or remove the key to get a draft of it"
        raise document.refuse("`actions` is empty, so it would check nothing", "actions", fix=fix)
    if suite.workflow is not None and suite.service is not None:
        raise document.refuse("`service` goes with an `agent`, and not a `workflow`", "service")
    if suite.isolated and (problems := list(_slots_in_inputs(document))):
        raise refuse_all(problems)
    if problems := list(_sampling_conflicts(suite, document)):
        raise refuse_all(problems)
    return suite


def levels_of(suite: SuiteSpec) -> list[tuple[KeyPath, SuiteSpec | EntrySpec]]:
    """List where a setting may be written: at the top of the suite, and in each entry."""
    return [((), suite), *((("cases", at), entry) for at, entry in enumerate(suite.cases))]


def _slots_in_inputs(document: Document) -> Iterator[Diagnostic]:
    """Refuse `${slot}` where it would stay as it is, so that all tries would share one file."""
    for path, value in leaves(document.data).items():
        if "inputs" in path and isinstance(value, str) and "${slot}" in value:
            fix = "read the variable DRIFTGATE_SLOT: inputs are the same in every try"
            yield Diagnostic("${slot} is not filled into inputs", document.locate(*path), fix)


def _sampling_conflicts(suite: SuiteSpec, document: Document) -> Iterator[Diagnostic]:
    if suite.samples is None:
        keys = {"min_pass_rate": "add `samples: 1` or more", "critical": _CRITICAL_ALONE}
        problem = "needs `samples` at the top of the suite"
    else:
        keys = {"confirm": _FAILED_SAMPLE, "known_failing": _FAILED_SAMPLE}
        problem = "cannot be used together with `samples`"
    for at, settings in levels_of(suite):
        for key, fix in keys.items():
            value = getattr(settings, key, None)
            if value is not None and value is not False:
                yield Diagnostic(f"`{key}` {problem}", document.locate(*at, key), fix)


def expand_cases(suite: SuiteSpec, document: Document, workflow: Workflow) -> SuiteCases:
    """Make the cases of every entry: one if it is written out, else one for each row."""
    cases: dict[str, Case] = {}
    problems: list[Diagnostic] = []
    warnings: list[Diagnostic] = []

    def add(found: Iterable[Case]) -> None:
        for case in found:
            if (first := cases.setdefault(case.id, case)) is not case:
                message = f'duplicate case id "{case.id}" (first at {first.location})'
                problems.append(Diagnostic(message, case.location, "give each case its own id"))
            if len(cases) > MAX_CASES:
                raise no_verdict(f"over the limit of {MAX_CASES:,} cases", case.location)
            problems.extend(_case_problems(case, document, workflow))

    for index, entry in enumerate(suite.cases):
        problems.extend(_misread_inputs(entry, index, document))
        if entry.text_similarity == "embedding" and not suite.embedding_model:
            problems.append(_needs_embedding_model(document.locate("cases", index)))
        if isinstance(entry, DatasetSpec):
            dataset = DatasetCases(suite, index, document, workflow.case_inputs)
            add(dataset)
            warnings += dataset.warnings()
            continue
        add([written_case(suite, index, document)])
        if entry.baseline_run_id is not None:
            location = document.locate("cases", index, "baseline_run_id")
            fix = "remove it, and set the baseline with `driftgate bless`"
            warnings.append(Diagnostic("baseline_run_id is ignored", location, fix))
    if suite.text_similarity == "embedding" and not suite.embedding_model:
        problems.append(_needs_embedding_model(document.locate("text_similarity")))
    problems.extend(() if suite.state else _needs_state(suite, document, cases.values()))
    problems.extend(_unknown_ids(suite, document, cases))
    if problems:
        raise refuse_all(problems)
    doubts = {doubt.message: doubt for case in cases.values() for doubt in _doubtful_patterns(case)}
    return SuiteCases(list(cases.values()), warnings + list(doubts.values())[:MAX_ERRORS_SHOWN])


def _case_problems(case: Case, document: Document, workflow: Workflow) -> Iterator[Diagnostic]:
    nodes = workflow.node_ids
    if case.is_conversation and workflow.nodes[0].settings.prompt:
        message = "a conversation cannot be sent through `prompt`"
        yield Diagnostic(message, document.locate("agent", "prompt"), "use `system_prompt`")
    if case.user and len(case.turns) > case.user.max_turns:
        message = f"`turns` has {len(case.turns)} turns, and `max_turns` is {case.user.max_turns}"
        yield Diagnostic(message, case.location, "raise `max_turns`, which counts them too")
    yield from _unfilled_references(case, document)
    yield from _unclear_cells(case) if case.row else ()
    for check, _, where, _ in case.asserts:
        if check.node is not None and check.node not in nodes:
            location = document.locate(*where, "node")
            yield Diagnostic(
                f'unknown node "{check.node}"', location, choices_fix(check.node, nodes)
            )
    for name in CONVERSATION_INPUTS if case.is_conversation else ():
        if name in case.inputs:
            location = document.locate("cases", case.entry, "inputs", name)
            yield Diagnostic(f'"{name}" is set by the conversation', location, "rename the input")


def _misread_inputs(entry: EntrySpec, index: int, document: Document) -> Iterator[Diagnostic]:
    """Refuse an unquoted `no` or `007`, which the agent would get as false or 7."""
    for path, value in leaves(entry.inputs).items() if document.respelt and entry.inputs else ():
        location = document.locate("cases", index, "inputs", *path)
        if not isinstance(value, str) and (text := document.respelt.get((location.line, path[-1]))):
            read = as_text(value)
            fix = f'put it in quotes for the text "{text}", or write {read}'
            yield Diagnostic(f"YAML reads the input {text} as {read}", location, fix)


def _unknown_ids(
    suite: SuiteSpec, document: Document, case_ids: Collection[str]
) -> Iterator[Diagnostic]:
    for position, case_id in enumerate(suite.known_failing or ()):
        if case_id not in case_ids:
            message = f'known_failing names "{case_id}", but no case has that id'
            location = document.locate("known_failing", position)
            yield Diagnostic(message, location, "correct the id, or take it off the list")


def _needs_state(
    suite: SuiteSpec, document: Document, cases: Iterable[Case]
) -> Iterator[Diagnostic]:
    places = [
        (*at, "unchanged") for at, each in levels_of(suite) if "state" in (each.unchanged or ())
    ]
    places += {one.where: 0 for case in cases for one in case.asserts if one.check.is_of_state}
    fix = "add `state: module:function` at the top of the suite"
    for where in places:
        yield Diagnostic("the suite has no `state` to check", document.locate(*where), fix)


def _needs_embedding_model(location: Location) -> Diagnostic:
    fix = "add `embedding_model` at the top of the suite, such as text-embedding-3-small"
    return Diagnostic("`text_similarity: embedding` needs a model", location, fix)


def _unfilled_references(case: Case, document: Document) -> Iterator[Diagnostic]:
    """Find each reference that would stay as it is written, where no output could fail it."""
    if case.row is not None:
        return  # a dataset's references are all filled, and its cells are data
    for placed in case.asserts:
        check = placed.check
        may_pass_on_nonsense = check.forbids or isinstance(check, Judged)
        for mention in mentions(dict(check), ()) if may_pass_on_nonsense else ():
            if _MEANT_TO_BE_FILLED.match(mention.written):
                message = f"{mention.written} is not filled in here, so the assert could not fail"
                yield Diagnostic(message, document.locate(*placed.where), _UNFILLED_FIX)


def _doubtful_patterns(case: Case) -> Iterator[Diagnostic]:
    """Find patterns that are valid, and that hardly mean what their author meant."""
    for check, location, *_ in case.asserts:
        if check.type == "regex" and _matches_anything(check.pattern):
            message = f"the pattern /{check.pattern}/ matches every output"
            fix = "look for a stray `|`, use `+` for `*`, or start it with `^`"
            yield Diagnostic(message, location, fix)


def _unclear_cells(case: Case) -> Iterator[Diagnostic]:
    """Find each forbidden cell that no output would have, as it does not hold what was meant."""
    for check, location, *_ in case.asserts:
        if check.type == "not_contains" and isinstance(cell := check.value, Cell):
            as_it_is = f"to forbid this very text, write {as_text([cell])}"
            if _SEVERAL_TEXTS.fullmatch(cell) and "; " not in cell:
                message = f"{cell!r} may be one forbidden text or several"
                yield Diagnostic(message, location, f'write ["one", "other"]; {as_it_is}')
            elif _SPREADSHEET_DAMAGE.fullmatch(cell):
                message = f'the forbidden text "{cell}" looks damaged by a spreadsheet'
                yield Diagnostic(message, location, f"format the column as text; {as_it_is}")


def _matches_anything(pattern: str) -> bool:
    """Whether a pattern matches the empty stretch at the end of every text."""
    try:
        return not _LOOKS_BACK.search(pattern) and regex_finds(pattern, "")
    except PatternError:
        return False  # the assert itself reports it
