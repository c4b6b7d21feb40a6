"""One try of one case: run its workflow, once or for each turn, then check its asserts."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from driftgate.checks.checker import Checker, as_in_a_sample
from driftgate.checks.evidence import Evidence
from driftgate.core.copying import replace
from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict
from driftgate.core.patterns import timeout_among
from driftgate.core.values import Json
from driftgate.llm.gateway import Metered
from driftgate.results.attempt import AssertResult, AssertStatus, Attempt
from driftgate.results.snapshot import Definition, Snapshot
from driftgate.runner.conversation import Conversation, TurnRun, joined, run_conversation
from driftgate.runner.execute import WorkflowRun, run_workflow
from driftgate.runner.model_calls import check_faults, model_faults, never_answered
from driftgate.runner.runtime import Runtime
from driftgate.runner.simulated_user import UserSimulator
from driftgate.runner.workers.lease import Lease
from driftgate.spec.case import CaseAssert
from driftgate.spec.service import with_numbers
from driftgate.spec.workflow import Workflow
from driftgate.spec.workflow_agents import SERVICES
from driftgate.suites.case_asserts import CaseAsserts
from driftgate.suites.user_code import SuiteCode, UserCode


@dataclass(frozen=True)
class RunnableCase:
    """A case with the workflow that it runs."""

    workflow: Workflow
    definition: Definition
    asserts: Sequence[CaseAssert] = ()
    folder: str = "."
    """The suite's, where its Python checks are looked for."""
    row: Mapping[str, Json] | None = None
    spare: Sequence[str] = ()
    warnings: tuple[Diagnostic, ...] = ()
    """About its files, where no suite reports them."""
    code: SuiteCode = SuiteCode()
    max_calls_at: Location | None = None

    def attempt(self, runtime: Runtime) -> Attempt:
        """Try the case: its `setup`, its workflow, its asserts, and the rest of its `setup`."""
        with runtime.workers.holding(runtime.session, self.code.needs) as lease:
            if not self._start_service(runtime):
                return Attempt(Snapshot(self.definition, "failed"), (), runtime.session.stop)
            deadline = time.monotonic() + runtime.timeout_s
            offered = partial(self._fixture_arguments, lease)
            functions = UserCode(self.code, runtime, lease, self.folder, offered, deadline)
            lease.restart = partial(self._restart_service, runtime, functions)
            try:
                if functions.set_up():
                    attempt = self._run_and_check(runtime, functions)
                else:
                    attempt = Attempt(Snapshot(self.definition, "failed"))
            finally:
                functions.tear_down()
        if not (functions.errors or functions.log):
            return attempt
        results = (*functions.errors, *attempt.asserts)
        return replace(attempt, asserts=results, log=attempt.log + functions.log)

    def _start_service(self, runtime: Runtime) -> bool:
        """Start the agent's service, if it has one that is not running. False stops the run."""
        node, session = self.workflow.nodes[0], runtime.session
        try:
            if node.service.command:
                runtime.workers.start_service(
                    node.service, node.agent.target, session=session, timeout_s=runtime.timeout_s
                )
        except NoVerdict as error:
            session.stop = error.diagnostics[0]
            return False
        return True

    def _restart_service(self, runtime: Runtime, functions: UserCode) -> bool:
        assert functions.lease.server
        functions.tear_down()
        functions.lease.server.kill()
        return self._start_service(runtime) and functions.set_up()

    def _fixture_arguments(self, lease: Lease) -> dict[str, Json]:
        """Give the arguments that `setup` and `state` may name."""
        offered = {"inputs": self.definition.inputs, "row": self.row, "slot": lease.slot}
        agent = self.workflow.nodes[0].agent
        if agent.scheme not in SERVICES:
            return offered
        parts = urlsplit(with_numbers(agent.target, slot=lease.slot or 1, port=lease.port))
        return {**offered, "url": f"{parts.scheme}://{parts.netloc}"}

    def _run_and_check(self, runtime: Runtime, functions: UserCode) -> Attempt:
        is_sample, deadline = bool(self.definition.samples), functions.deadline
        checker = Checker(runtime.session, deadline, call=functions.check, is_sample=is_sample)
        conversation = self._run(runtime, functions)
        turns, failure = conversation.turns, conversation.failure
        of_user = [AssertResult(None, "user", "error", str(failure))] if failure else []
        if failure and not turns:
            return Attempt(Snapshot(self.definition, "failed"), (*of_user,), lost=failure.lost)
        run = joined([turn.run for turn in turns]) if turns[0].messages else turns[0].run
        state = None if run.error else functions.read_state()
        turns[-1] = turns[-1]._replace(state=state)
        of_nodes = map(as_in_a_sample, run.asserts) if is_sample else run.asserts
        calls = [call for call in runtime.session.calls if call.is_agents]
        if not run.error and (refused := never_answered(calls)):
            error = runtime.redactor.apply(
                replace(refused, location=self.workflow.nodes[0].location)
            )
            run = replace(run, status="failed", error=error, crash="refused")
        faults = [] if run.error else model_faults(calls)
        run = replace(run, unseen=self._unseen_hosts(run, runtime), offered=_offered_tools(calls))
        checked = CaseAsserts(
            self.asserts, self.definition, self.row, checker, conversation, run, runtime.baseline
        ).results()
        results = (*of_user, *check_faults(faults, runtime.baseline), *checked, *of_nodes)
        if run.error is None and (unseen := self._unseen_tools(run)):
            reason = f"tool calls cannot be compared with the baseline's, because {unseen}"
            results += (AssertResult(None, "unchanged", "error", reason),)
        results += self._calls_counted(runtime, run)
        # To draw a try again that failed an assert outright would give it a second chance.
        met_outage = run.lost or checker.lost or bool(failure and failure.lost)
        lost = met_outage and all(one.status != "failed" for one in results)
        return Attempt(
            Snapshot(
                self.definition,
                run.status,
                run.nodes,
                run.tool_calls,
                cost=run.cost,
                latency_ms=run.latency_ms,
                state=state,
                model_faults=tuple(fault.kind for fault in faults),
            ),
            results,
            run.error,
            run.log,
            (
                *self.warnings,
                *run.warnings,
                *self._slow_patterns(),
                *_max_turns_warning(conversation),
            ),
            lost=lost,
            crash=run.crash,
            conversation=turns[-1].messages,
            offered_tools=run.offered if "actions" in self.definition.unchanged else (),
            hosts=runtime.session.other_hosts(),
        )

    def _run(self, runtime: Runtime, functions: UserCode) -> Conversation:
        """Run the workflow once, or once for each turn."""
        inputs, opening, user = self.definition.inputs, self.definition.turns, self.definition.user
        if not (opening or user):
            return Conversation([TurnRun(run_workflow(self.workflow, inputs, runtime), ())])
        simulator = UserSimulator(user, runtime, self.folder, functions.offered()) if user else None

        def state_after(turn: int) -> Json:
            checks = (one.check for one in self.asserts if one.turn == turn)
            is_needed = any(check.is_of_state or check.type == "python" for check in checks)
            return functions.read_state() if is_needed else None

        conversation = run_conversation(
            self.workflow, inputs, opening, self.spare, runtime, simulator, state_after
        )
        functions.log += simulator.log if simulator else ""
        return conversation

    def _unseen_hosts(self, run: WorkflowRun, runtime: Runtime) -> tuple[str, ...]:
        """List the hosts and remote nodes that may have called tools of their own."""
        remote = (node.id for node in self.workflow.nodes if node.agent.scheme in SERVICES)
        unseen = (f'the node "{name}"' for name in remote if name not in run.observed)
        return (*runtime.session.other_hosts(), *unseen)

    def _slow_patterns(self) -> Iterator[Diagnostic]:
        """Warn of a `volatile` that ran out of time, as calls then go live unexplained."""
        if slow := timeout_among(self.definition.volatile):
            yield Diagnostic(f"`volatile` cannot be applied: {slow}")

    def _unseen_tools(self, run: WorkflowRun) -> str | None:
        """Say why `unchanged` would find the same tools only because it cannot see them."""
        if {"actions", "tools", "tool_args"}.isdisjoint(self.definition.unchanged):
            return None
        return self._unseen_calls(run)

    def _calls_counted(self, runtime: Runtime, run: WorkflowRun) -> tuple[AssertResult, ...]:
        """Check `max_calls`. It needs no baseline, and so is an assert."""
        if (most := self.definition.thresholds.max_calls) is None or run.error:
            return ()
        made = sum(call.is_agents and not call.outage for call in runtime.session.calls)
        status: AssertStatus = "passed" if made <= most else "failed"
        reason = f"the agent made {made} model call{'s' * (made != 1)}, and may make {most}"
        if made <= most and (unseen := self._unseen_calls(run)):
            status, reason = "error", f"the model calls cannot be counted, because {unseen}"
        return (AssertResult(None, "max_calls", status, reason, self.max_calls_at),)

    def _unseen_calls(self, run: WorkflowRun) -> str | None:
        schemes = {node.agent.scheme for node in self.workflow.nodes}
        if not run.observed and not schemes.isdisjoint((*SERVICES, "exec")):
            return "no model call of this agent was seen"
        return Evidence(run.nodes, gaps=run.gaps).missing("traffic", None)


def _offered_tools(calls: Sequence[Metered]) -> tuple[str, ...]:
    return tuple(sorted({name for call in calls for name in call.offered_tools}))


def _max_turns_warning(conversation: Conversation) -> Iterator[Diagnostic]:
    if conversation.hit_max_turns:
        message = f"the simulated user had not finished at `max_turns` ({len(conversation.turns)})"
        yield Diagnostic(message, fix="raise it, or say in the goal when the user gives up")
