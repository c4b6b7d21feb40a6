"""One try of one case: run its workflow, once or for each turn, then check its asserts."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urlsplit

from driftgate.checks.checker import Checker, as_in_a_sample
from driftgate.checks.evidence import Evidence
from driftgate.core.diagnostics import Diagnostic, Location, NoVerdict
from driftgate.core.patterns import timeout_among
from driftgate.core.values import Json
from driftgate.llm.gateway import Metered
from driftgate.results.run import AssertResult, AssertStatus, Attempt
from driftgate.results.snapshot import Definition, NodeRun, Snapshot
from driftgate.results.spending import total_cost
from driftgate.runner.conversation import Conversation, TurnRun, run_conversation
from driftgate.runner.execute import WorkflowRun, run_workflow
from driftgate.runner.model_calls import check_faults, model_faults
from driftgate.runner.runtime import Runtime
from driftgate.runner.simulated_user import UserSimulator
from driftgate.runner.workers.pool import Lease
from driftgate.spec.assertions import Assert, Contains, Judged, Regex
from driftgate.spec.case import CaseAssert
from driftgate.spec.service import with_numbers
from driftgate.spec.workflow import Workflow
from driftgate.spec.workflow_agents import SERVICES
from driftgate.suites.user_code import SuiteCode, UserCode

_LABEL = re.compile(r" \(turn (\d+)\)$")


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
            offered = partial(self._offered, lease)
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

    def _offered(self, lease: Lease) -> dict[str, Json]:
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
        run = _joined([turn.run for turn in turns]) if turns[0].messages else turns[0].run
        state = None if run.error else functions.read_state()
        turns[-1] = turns[-1]._replace(state=state)
        of_nodes = map(as_in_a_sample, run.asserts) if is_sample else run.asserts
        calls = [call for call in runtime.session.calls if call.is_agents]
        faults = [] if run.error else model_faults(calls)
        run = replace(run, unseen=self._unseen_hosts(run, runtime), offered=_offered(calls))
        checked = self._check(checker, conversation, run, runtime.baseline)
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
            (*self.warnings, *run.warnings, *self._slow_patterns(), *_notes(conversation)),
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

    def _check(
        self,
        checker: Checker,
        conversation: Conversation,
        whole: WorkflowRun,
        baseline: Snapshot | None,
    ) -> Iterator[AssertResult]:
        """Check each turn's asserts, then the case's own. Those that forbid cover every turn."""
        turns = conversation.turns
        last = max(len(self.definition.turns), len(turns))
        for index, placed in sorted(
            enumerate(self.asserts), key=lambda one: one[1].turn or last + 1
        ):
            # What a conversation has not reached when its user fails is not the agent's fault.
            if conversation.failure and not (placed.turn or placed.check.forbids):
                continue
            check = partial(self._check_turn, checker, index, turns, whole, baseline)
            result = check(placed.turn or last)
            if placed.check.forbids and not (placed.turn or placed.check.is_of_state):
                # Tool calls are those of the whole conversation, and belong to no one turn.
                is_of_turn = placed.check.type != "tool_called"
                for number in range(1, min(last, len(turns) + 1)):
                    earlier = replace(check(number), turn=number if is_of_turn else None)
                    result = min(result, earlier, key=_mildness)
            yield result

    def _check_turn(
        self,
        checker: Checker,
        index: int,
        turns: Sequence[TurnRun],
        whole: WorkflowRun,
        baseline: Snapshot | None,
        number: int,
    ) -> AssertResult:
        placed = self.asserts[index]
        if number > len(turns):
            status: AssertStatus = "error" if whole.error else "skipped"
            reason = f"not checked, because the conversation ended in turn {len(turns)}"
            result = AssertResult(index, placed.check.type, status, reason, placed.location)
            return replace(result, turn=placed.turn, critical=placed.check.is_critical)
        turn = turns[number - 1]
        run = turn.run
        traffic = run if placed.turn else whole
        evidence = Evidence(
            run.nodes,
            traffic.tool_calls,
            crashed=run.error is not None,
            # A turn that needs no model shows no traffic of its own.
            observed=whole.observed,
            baseline=baseline and _at_turn(baseline, placed.turn, run.nodes),
            gaps=traffic.gaps,
            offered=whole.offered,
            unseen=whole.unseen,
            inputs=self.definition.inputs,
            row=self.row,
            messages=turn.messages,
            state=turn.state,
        )
        if self.definition.user and not placed.turn and _reads_all_replies(placed.check):
            evidence = _with_all_replies(evidence, placed.check, whole, baseline)
        return checker.check_assert(index, placed, evidence)


def _offered(calls: Sequence[Metered]) -> tuple[str, ...]:
    return tuple(sorted({name for call in calls for name in call.offered_tools}))


def _notes(conversation: Conversation) -> Iterator[Diagnostic]:
    if conversation.hit_max_turns:
        message = f"the simulated user had not finished at `max_turns` ({len(conversation.turns)})"
        yield Diagnostic(message, fix="raise it, or say in the goal when the user gives up")


def _reads_all_replies(check: Assert) -> bool:
    """Say whether an assert is about what was said, in whichever turn."""
    is_about_text = isinstance(check, Contains | Regex | Judged) and not check.path
    return is_about_text and not (check.forbids or check.node)


def _with_all_replies(
    evidence: Evidence, check: Assert, whole: WorkflowRun, baseline: Snapshot | None
) -> Evidence:
    """Put all the replies of a simulated conversation in the place of its last one.

    Nobody knows beforehand in which turn the agent will say a thing.
    """
    replying = {node.id for node in evidence.nodes if node.terminal}

    def replies(nodes: Sequence[NodeRun]) -> tuple[NodeRun, ...]:
        own = (node for node in nodes if node.id.rpartition(" (turn ")[0] in replying)
        return tuple(replace(node, terminal=True) for node in own)

    nodes = replies(whole.nodes)
    if check.type == "llm_judge" and not evidence.crashed and not evidence.missing("output", None):
        dialogue = "\n\n".join(f"{one['role']}: {one['content']}" for one in evidence.messages)
        nodes = (NodeRun("conversation", "completed", (dialogue,)),)
    before = baseline and replace(baseline, nodes=replies(baseline.nodes))
    return replace(evidence, nodes=nodes, baseline=before)


def _mildness(result: AssertResult) -> tuple[int, bool]:
    return ("failed", "error", "skipped", "passed").index(result.status), result.bad_output


def _joined(runs: Sequence[WorkflowRun]) -> WorkflowRun:
    """Make one run of a conversation's turns. Each turn's nodes are named after it."""
    numbered, last = list(enumerate(runs, 1)), runs[-1]
    error = last.error and replace(last.error, message=f"turn {len(runs)}: {last.error.message}")
    return replace(
        last,
        nodes=tuple(
            replace(node, id=node.id + _label(number), terminal=node.terminal and run is last)
            for number, run in numbered
            for node in run.nodes
        ),
        tool_calls=tuple(replace(call, turn=n) for n, run in numbered for call in run.tool_calls),
        observed=frozenset(node for run in runs for node in run.observed),
        gaps={node: gap for run in runs for node, gap in run.gaps.items()},
        cost=total_cost(run.cost for run in runs),
        latency_ms=sum(run.latency_ms for run in runs),
        asserts=tuple(replace(one, turn=number) for number, run in numbered for one in run.asserts),
        error=error,
        log="".join(run.log for run in runs),
        warnings=tuple(dict.fromkeys(warning for run in runs for warning in run.warnings)),
    )


def _at_turn(baseline: Snapshot, turn: int | None, nodes: Sequence[NodeRun]) -> Snapshot:
    """Keep the nodes that a conversation's baseline has for a turn, or for its last one."""
    numbers = [int(found[1]) for node in baseline.nodes if (found := _LABEL.search(node.id))]
    if not numbers:
        return baseline
    label = _label(turn or max(numbers))
    terminal = {node.id + label for node in nodes if node.terminal}
    kept = tuple(
        replace(node, id=node.id.removesuffix(label), terminal=node.id in terminal)
        for node in baseline.nodes
        if node.id.endswith(label)
    )
    return replace(baseline, nodes=kept)


def _label(turn: int) -> str:
    return f" (turn {turn})"
