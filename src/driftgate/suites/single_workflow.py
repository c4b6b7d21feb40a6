"""A workflow file as a single case, for `golden` and `run WORKFLOW`."""

from collections.abc import Mapping
from pathlib import Path

from driftgate.core.diagnostics import Location
from driftgate.core.redaction import Redactor
from driftgate.results.snapshot import CaseKey, Definition, Thresholds
from driftgate.runner.runtime import PlannedCase
from driftgate.spec.document import refuse_all
from driftgate.spec.workflow import load_workflow
from driftgate.suites.attempt import RunnableCase


def plan_workflow(
    path: Path,
    variables: Mapping[str, str],
    thresholds: Thresholds,
    environment: Mapping[str, str],
    redactor: Redactor,
) -> PlannedCase:
    workflow = load_workflow(path, environment, redactor)
    if missing := workflow.missing_inputs(variables):
        raise refuse_all(missing)
    definition = Definition(
        workflow.path, inputs=dict(variables), asserts=workflow.assertions, thresholds=thresholds
    )
    execute = RunnableCase(workflow, definition, warnings=workflow.warnings).attempt
    key = CaseKey(workflow.path, workflow.name)
    return PlannedCase(key, definition, Location(workflow.path, 1), execute, workflow.has_user_code)
