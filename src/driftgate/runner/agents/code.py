"""The user's own code as an agent: `python://` and the frameworks in a worker, and `exec://`."""

import json
import shlex
from collections.abc import Callable
from functools import partial

from driftgate.core.values import Json, as_structure, as_text
from driftgate.runner.task import Artifact, Artifacts, NodeFailure, NodeTask
from driftgate.runner.workers.pool import Target
from driftgate.runner.workers.process import WorkerResult
from driftgate.spec.service import with_numbers


def function(task: NodeTask) -> Artifacts:
    return task.emit("result", _call(task, "function", task.inputs))


def framework(task: NodeTask) -> Artifacts:
    if task.node.is_suite_agent:
        given: Json = task.inputs
    elif len(task.received) == 1:
        given = task.received[0].content
    else:
        given = {artifact.id: artifact.content for artifact in task.received}
    result = _call(task, task.node.agent.scheme, given)
    return (Artifact(f"{task.id}_output", "text", as_text(result)),)


def run_user_code(
    task: NodeTask, run: Callable[..., WorkerResult], *arguments: object
) -> WorkerResult:
    """Call a method of the pool within a task's time. Only a time-out is raised."""
    session = task.case.runtime.session
    earlier = len(session.calls)
    result = run(*arguments, session=session, timeout_s=task.seconds_left(), node=task.id)
    task.latency_ms += result.latency_ms + task.replayed_ms(earlier)
    task.logs.append(result.log)
    if result.timed_out:
        raise task.timed_out(result.error.location if result.error else None)
    return result


def value_of(result: WorkerResult) -> Json:
    """Give an agent's output, or raise its fault."""
    if error := result.error:
        raise NodeFailure(error.message, error.location, error.fix, crash=result.crash)
    return result.value


def _call(task: NodeTask, kind: str, arguments: Json) -> Json:
    target = Target(kind, task.node.agent.target, task.case.folder)
    call = partial(task.case.runtime.workers.call, optional=task.conversation, spare=task.spare)
    return value_of(run_user_code(task, call, target, arguments))


def program(task: NodeTask) -> Artifacts:
    runtime = task.case.runtime
    slot = runtime.workers.lease_of(runtime.session).slot or 1
    command = shlex.split(with_numbers(task.node.agent.target, slot=slot))
    given = json.dumps({**task.inputs, **task.conversation}).encode()
    result = run_user_code(task, runtime.workers.run_program, command, given)
    return task.emit("result", as_structure(value_of(result)))
