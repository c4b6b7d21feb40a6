"""A turn of a service that driftgate started: its reply, and the work that follows it."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from driftgate.clients.http import HttpError
from driftgate.core.values import Json, as_text
from driftgate.llm.turns import Posted
from driftgate.runner.task import Artifacts, NodeFailure, NodeTask
from driftgate.runner.workers.lease import Lease
from driftgate.runner.workers.process import ends_of

if TYPE_CHECKING:
    from driftgate.runner.workers.server import Server


def take_turn(task: NodeTask, lease: Lease, ask: Callable[[NodeTask], Artifacts]) -> Artifacts:
    """Ask, and wait for the service to settle. If it keeps history, start it anew and ask again."""
    server, artifacts = lease.server, None
    assert server
    server.history.begin_turn(task.inputs, is_first=not task.case.replies)
    server.begin_turn(task.case.runtime.session, task.id, task.case.seconds_left)
    try:
        try:
            artifacts = ask(task)
        finally:
            if server.is_in_turn:
                _settle(task, server, artifacts)
    except NodeFailure:
        if not server.history.has_leaked:
            raise
    if not server.history.has_leaked:
        return artifacts or ()
    task.latency_ms = 0
    for of_the_old_start in task.logs, task.case.replies, task.case.cookies:
        of_the_old_start.clear()
    if not lease.restart():
        raise NodeFailure("the service could not be started again", final=True)
    return take_turn(task, lease, ask)


def post(
    task: NodeTask, server: "Server", url: str, payload: Json, headers: Mapping[str, str]
) -> Posted:
    """Post to the service. It always runs, so only its model calls are recorded."""
    earlier = len(task.case.runtime.session.calls)
    try:
        reply = server.post(url, payload, headers, task.seconds_left())
    except HttpError as error:
        ending = None if error.kind == "deadline" else server.ending()
        log = _stop(task, server)
        if error.kind == "deadline":
            raise
        what = ending or f"gave no whole reply ({error})".replace(server.origin, "")
        raise _fault(what, log, "exit" if ending else "bad reply") from None
    latency_ms = reply.latency_ms + task.replayed_ms(earlier)
    content_type, set_cookie = (
        reply.headers.get(name, "") for name in ("Content-Type", "Set-Cookie")
    )
    return Posted(reply.status, reply.text, latency_ms, content_type, set_cookie)


def _settle(task: NodeTask, server: "Server", artifacts: Artifacts | None) -> None:
    """Wait for the work that follows a reply, unless a simulated user's next turn takes it on."""
    reply = "\n".join(as_text(artifact.content) for artifact in artifacts or ())
    goes_on = bool(artifacts) and not server.history.has_leaked and task.case.user_answers(reply)
    if not server.end_turn(task.node.service.settle_s, task.case.deadline, goes_on=goes_on):
        _stop(task, server)
        task.logs.append("The service had replied, but had not settled at the time limit.\n")
        raise task.timed_out()
    if not server.is_running:  # a reply without a length looks whole even if that cut it short
        raise _fault(server.ending() or "", _stop(task, server), "exit")
    task.logs.append(server.take_log(task.case.runtime.session))


def _stop(task: NodeTask, server: "Server") -> str:
    """Kill a service, whose further work would be taken for the next case's, and give its log."""
    server.kill()
    server.end_turn(0, task.case.deadline)
    task.logs.append(log := server.take_log(task.case.runtime.session))
    return log


def _fault(what: str, log: str, crash: str) -> NodeFailure:
    message = f"the service {what}" + (f". Its log:\n{ends_of(log)}" if log.strip() else "")
    return NodeFailure(message, final=True, crash=crash)
