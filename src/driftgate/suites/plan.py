"""Turns a suite file, or a workflow by itself, into cases that are ready to run."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from driftgate.compare.meaning_model import can_check_meaning
from driftgate.core.diagnostics import Diagnostic, Location
from driftgate.core.redaction import Redactor
from driftgate.results.snapshot import CaseKey, Definition, Thresholds
from driftgate.runner.agents.model import endpoint_of
from driftgate.runner.runtime import PlannedCase, PlannedSuite
from driftgate.runner.workers.lease import Needs
from driftgate.spec.assertions import PythonCheck
from driftgate.spec.case import CONVERSATION_INPUTS, Case
from driftgate.spec.discovery import (
    is_meant_as_suite,
    is_meant_as_workflow,
    passed_over,
    refuse_misshapen_suite,
)
from driftgate.spec.document import Document, load_document, refuse_all
from driftgate.spec.explain import KeyPath
from driftgate.spec.service import with_numbers
from driftgate.spec.suite import SuiteSpec
from driftgate.spec.suite_reader import expand_cases, levels_of, read_suite
from driftgate.spec.workflow import Workflow, agent_workflow, load_workflow
from driftgate.spec.workflow_agents import SERVICES
from driftgate.suites.attempt import RunnableCase
from driftgate.suites.code_digest import CodeDigests
from driftgate.suites.definition import Definer, locate_setting
from driftgate.suites.user_code import Fixture, SuiteCode


def plan_file(
    path: Path, environment: Mapping[str, str], redactor: Redactor, *, named: bool
) -> PlannedSuite | None:
    """Plan a suite's cases. Return None for a workflow, or for another file that is not `named`.

    A file that seems to hold tests, and is no suite, gives a warning and no cases."""
    document = load_document(path)
    if is_meant_as_workflow(document.data):
        return None
    refuse_misshapen_suite(document)
    if named or is_meant_as_suite(document.data):
        return _plan(document, environment, redactor)
    warning = passed_over(document)
    return PlannedSuite(document.path, document.path, (), (warning,)) if warning else None


def _plan(document: Document, environment: Mapping[str, str], redactor: Redactor) -> PlannedSuite:
    suite = read_suite(document)
    _require_meaning_extra(suite, document)
    if suite.workflow is None:
        workflow = agent_workflow(document, environment, redactor)
    else:
        path = document.file_beside(suite.workflow, "workflow")
        workflow = load_workflow(path, environment, redactor)
    cases, warnings = expand_cases(suite, document, workflow)
    if problems := [problem for case in cases for problem in _missing_inputs(case, workflow)]:
        raise refuse_all(problems)
    folder = Path(document.path).parent.absolute()
    digests = CodeDigests(folder)
    checks = _python_checks(cases)
    code = _suite_code(suite, document, workflow, checks)
    definer = Definer(suite, document.path, workflow, digests)
    has_user_code = workflow.has_user_code or bool(code.setup or code.state)
    models = {
        n.id: (n.agent.target, endpoint_of(n)) for n in workflow.nodes if n.agent.scheme == "llm"
    }
    planned = []
    for case in cases:
        definition = definer.define(case)
        locate = partial(locate_setting, document, case.entry, case.id)
        runnable = RunnableCase(
            workflow, definition, case.asserts, str(folder), case.row, case.spare, code=code
        )
        if definition.thresholds.max_calls is not None:
            runnable = replace(runnable, max_calls_at=locate("max_calls"))
        has_checks = any(type(one.check) is PythonCheck for one in case.asserts)
        planned.append(
            PlannedCase(
                CaseKey(suite.name, case.id),
                definition,
                case.location,
                execute=runnable.attempt,
                has_user_code=has_user_code or has_checks or bool(case.user and case.user.function),
                locate=locate,
                models=models,
                description=case.description,
            )
        )
    watched = checks | {each.function: (each.key,) for each in (code.setup, code.state) if each}
    warnings += (*workflow.warnings, *_unwatched(watched, document, digests))
    return PlannedSuite(suite.name, document.path, tuple(planned), tuple(warnings))


def _require_meaning_extra(suite: SuiteSpec, document: Document) -> None:
    """Refuse a suite that asks for `meaning` where it cannot run, before any call is paid for."""
    for at, settings in levels_of(suite):
        if "meaning" in (settings.unchanged or ()) and not can_check_meaning():
            message = "`meaning` needs the extra driftgate[meaning], which is not installed"
            fix = "install it; in a checkout of driftgate, with `uv sync --extra meaning`"
            raise document.refuse(message, *at, "unchanged", fix=fix)


def _missing_inputs(case: Case, workflow: Workflow) -> Iterator[Diagnostic]:
    to_come = dict.fromkeys(CONVERSATION_INPUTS, "1") if case.is_conversation else {}
    for missing in workflow.missing_inputs(case.inputs | to_come):
        message = f'case "{case.id}": {missing.message} (at {missing.location})'
        yield Diagnostic(message, case.location, "check the case's `inputs`")


def _python_checks(cases: Sequence[Case]) -> dict[str, KeyPath]:
    """List the functions of the `python` asserts, each with the first place that names it."""
    return {
        one.check.function: one.where
        for case in reversed(cases)
        for one in case.asserts
        if type(one.check) is PythonCheck
    }


def _suite_code(
    suite: SuiteSpec, document: Document, workflow: Workflow, checks: Collection[str]
) -> SuiteCode:
    setup = Fixture("setup", suite.setup, document.locate("setup")) if suite.setup else None
    state = Fixture("state", suite.state, document.locate("state")) if suite.state else None
    fixtures = [each.function for each in (setup, state) if each]
    functions = (*(name for node in workflow.nodes for name in node.functions), *fixtures)
    needs = Needs(functions, tuple(checks), "shared" if fixtures else "none")
    if suite.isolated:
        needs = needs._replace(world="isolated")
    agent, is_started = workflow.nodes[0].agent, bool(workflow.nodes[0].service.command)
    if is_started and with_numbers(agent.target, slot=1, port=1) == agent.target:
        needs = needs._replace(world="shared")  # only one service can have a fixed port
    folder = str(Path(document.path).parent.absolute())
    if functions and (checks or fixtures) and folder != workflow.folder:
        needs = needs._replace(folders=(workflow.folder, folder))
    calls_out = not is_started and any(node.agent.scheme in SERVICES for node in workflow.nodes)
    is_remote = calls_out and not any(node.functions for node in workflow.nodes)
    return SuiteCode(needs, setup, state, is_remote)


def _unwatched(
    functions: Mapping[str, KeyPath], document: Document, digests: CodeDigests
) -> Iterator[Diagnostic]:
    for function, where in functions.items():
        if digests.of(function) is None:
            yield Diagnostic(
                f"the source of {function} was not found, so an edit to it would not be noticed",
                document.locate(*where),
                "keep its module in the suite's folder, the working directory or src/",
            )


def plan_workflow(
    path: Path,
    variables: Mapping[str, str],
    thresholds: Thresholds,
    environment: Mapping[str, str],
    redactor: Redactor,
) -> PlannedCase:
    """Make one case of a workflow file, for `golden` and `run WORKFLOW`."""
    workflow = load_workflow(path, environment, redactor)
    if missing := workflow.missing_inputs(variables):
        raise refuse_all(missing)
    definition = Definition(
        workflow.path, inputs=dict(variables), asserts=workflow.assertions, thresholds=thresholds
    )
    execute = RunnableCase(workflow, definition, warnings=workflow.warnings).attempt
    key = CaseKey(workflow.path, workflow.name)
    return PlannedCase(key, definition, Location(workflow.path, 1), execute, workflow.has_user_code)
