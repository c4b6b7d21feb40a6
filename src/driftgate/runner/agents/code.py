"""`python://` and the framework agents, which run in a worker process."""

from collections.abc import Callable
from functools import partial

from driftgate.core.values import Json, as_text
from driftgate.runner.task import Artifact, Artifacts, NodeFailure, NodeTask
from driftgate.runner.workers.pool import Target
from driftgate.runner.workers.process import WorkerResult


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
