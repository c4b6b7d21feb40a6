"""`http://`, `https://` and `a2a://`. The replies of a service that runs elsewhere are recorded."""

import re
import sys
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from driftgate.clients.http import HttpError
from driftgate.core.patterns import PatternError
from driftgate.core.values import Json, as_structure, as_text
from driftgate.core.wording import clip
from driftgate.llm.turns import LLMError, Posted
from driftgate.runner.agents import started_service
from driftgate.runner.agents.http_replies import BadReply, read_reply
from driftgate.runner.task import Artifact, Artifacts, NodeFailure, NodeTask
from driftgate.spec.references import CaseInput, NodeOutput, Reference, Template, fill
from driftgate.spec.service import reply_path, with_numbers

A2A_DEADLINE_MS = 30_000
_KEY_REFUSED = (401, 403)
_OUTAGE = (429, 502, 503, 504)
_NO_SUCH_ROUTE = (404, 405)
_NOT_STANDARD_A2A = (
    "`a2a://` posts to Binex's `/execute`, which a server of the standard A2A protocol does not "
    "have; call such a server from a `python://` or `exec://` agent"
)
_BODY_SHOWN = 300
# Several headers arrive joined by commas, and a date of expiry has one too.
_COOKIE = re.compile(r"(?:^|, )([^\s=;,]+)=([^;,]*)")


def service(task: NodeTask) -> Artifacts:
    return _in_a_turn(task, _ask_service)


def a2a(task: NodeTask) -> Artifacts:
    return _in_a_turn(task, _ask_a2a)


def _in_a_turn(task: NodeTask, ask: Callable[[NodeTask], Artifacts]) -> Artifacts:
    lease = task.case.runtime.workers.lease_of(task.case.runtime.session)
    return started_service.take_turn(task, lease, ask) if lease.server else ask(task)


def _ask_service(task: NodeTask) -> Artifacts:
    settings = task.node.service
    posted = _post(task, task.node.agent.target, *_request(task))
    try:
        reply = read_reply(posted.text, posted.content_type)
        output = reply.output(settings.output)
        if settings.tool_calls and (listed := reply.tool_calls(settings.tool_calls)) is not None:
            task.listed_calls = tuple(replace(call, node=task.id) for call in listed)
    except BadReply as bad:
        message = f"{bad}: {_start_of(task, bad.shown)}"
        raise NodeFailure(message, fix=bad.fix, crash="bad reply") from None
    except PatternError as error:
        raise NodeFailure(str(error), settings.location, final=True) from None
    task.case.replies.append(reply)
    return task.emit("result", output)


def _ask_a2a(task: NodeTask) -> Artifacts:
    task.start_clock(A2A_DEADLINE_MS)
    received = task.received
    if task.node.is_suite_agent or task.conversation_id:
        received = (Artifact("art_inputs", "input", task.inputs), *received)
    run_id = task.case.runtime.run_id
    payload: dict[str, Json] = {
        "task_id": f"{run_id}_{task.id}",
        "system_prompt": task.prompt or None,
        "trace_id": run_id,
        "artifacts": [artifact._asdict() for artifact in received],
        **task.conversation,
    }
    url = task.node.agent.target
    if gateway := task.case.runtime.a2a_gateway:
        url = f"{gateway.rstrip('/')}/route"
        del payload["system_prompt"]
        agent_uri = f"a2a://{task.node.agent.target.removesuffix('/execute')}"
        payload |= {"agent_uri": agent_uri, "skill": task.id, "routing": None}
    differing = ("task_id", "trace_id", *task.conversation)
    steady = {key: value for key, value in payload.items() if key not in differing}
    body = _post(task, url, payload, steady).text
    reply = as_structure(body)
    if not _is_a2a_reply(reply):
        fix = 'answer with {"artifacts": [{"type": ..., "content": ...}]} and an optional "cost"'
        raise NodeFailure(f"the reply is not an a2a result: {_start_of(task, body)}", fix=fix)
    if reply.get("cost") is not None:
        task.reported_costs.append(reply["cost"])
    return tuple(
        Artifact(
            f"art_{task.id}" if number == 1 else f"art_{task.id}_{number}",
            str(artifact.get("type", "result")),
            artifact["content"],
        )
        for number, artifact in enumerate(reply["artifacts"], 1)
    )


def _is_a2a_reply(reply: Json) -> bool:
    if not isinstance(reply, dict) or not isinstance(reply.get("artifacts"), list):
        return False
    cost = reply.get("cost")
    if cost is not None and not (type(cost) in (int, float) and 0 <= cost < sys.float_info.max):
        return False
    return all(isinstance(one, dict) and "content" in one for one in reply["artifacts"])


def _request(task: NodeTask) -> tuple[Json, Json]:
    """Write a turn's body, and the same without what differs from try to try, for a replay."""
    request = task.node.service.request
    if request is None:
        return {**task.inputs, **task.conversation}, task.inputs
    if not task.case.replies:
        request = _without_replies(request)
    slot = task.case.runtime.workers.lease_of(task.case.runtime.session).slot
    own = {"conversation_id": task.conversation_id or str(uuid.uuid4()), "slot": slot}
    placeholders = {name: f"${{{name}}}" for name in own}
    body, steady = (fill(request, partial(_look_up, task, each)) for each in (own, placeholders))
    return body, steady


def _without_replies(request: Json) -> Json:
    """Leave out the fields that refer to a reply, for the first turn."""

    def is_kept(value: Json) -> bool:
        parts = value.parts if isinstance(value, Template) else ()
        return not any(isinstance(part, NodeOutput) and part.node == "reply" for part in parts)

    if isinstance(request, dict):
        return {key: _without_replies(value) for key, value in request.items() if is_kept(value)}
    if isinstance(request, list):
        return [_without_replies(value) for value in request if is_kept(value)]
    return request


def _look_up(task: NodeTask, of_try: Mapping[str, Json], reference: Reference) -> Json:
    if isinstance(reference, CaseInput):
        return task.case.named_inputs[reference.name]
    name = reference.output
    if reference.node == "reply":
        for reply in reversed(task.case.replies):
            if found := [each for each in reply.values_at(reply_path(name)) if each is not None]:
                return found[-1]
        message = f"no earlier reply has {reply_path(name)}, which the request refers to"
        raise NodeFailure(message, task.node.service.location, final=True)
    if name in of_try:
        return of_try[name]
    messages = _messages(task)
    if name == "user":
        return messages[-1].get("content")
    return messages if name == "messages" else list(map(_ui_message, enumerate(messages)))


def _messages(task: NodeTask) -> list[Json]:
    """Give the conversation. In a case without `turns`, the user says its one input."""
    history = task.inputs.get("messages")
    if history and isinstance(history, list) and all(isinstance(one, dict) for one in history):
        return history
    if len(task.inputs) == 1:
        return [{"role": "user", "content": as_text(*task.inputs.values())}]
    message = (
        f"the request refers to a turn, and the case has {len(task.inputs)} inputs and no turn"
    )
    fix = "give the case `turns`, or refer to an input as ${user.NAME}"
    raise NodeFailure(message, task.node.service.location, fix, final=True)


def _ui_message(numbered: tuple[int, Json]) -> Json:
    """Write a message as the Vercel AI SDK's `useChat` sends it."""
    number, message = numbered
    part = {"type": "text", "text": as_text(message.get("content"))}
    return {"id": f"message-{number + 1}", "role": message.get("role"), "parts": [part]}


def _post(task: NodeTask, url: str, payload: Json, steady: Json) -> Posted:
    """Post once, and return a reply of 2xx. A replay matches `steady` in place of the payload."""
    session = task.case.runtime.session
    lease = task.case.runtime.workers.lease_of(session)
    fill_in = partial(with_numbers, slot=lease.slot or 1, port=lease.port)
    headers = {name: fill_in(value.strip()) for name, value in task.node.config.headers.items()}
    if cookies := task.case.cookies.setdefault(task.id, {}):
        written = [headers.pop(name) for name in list(headers) if name.lower() == "cookie"]
        headers["Cookie"] = "; ".join([*written, *map("=".join, cookies.items())])
    started = time.monotonic()
    try:
        if lease.server:
            posted = started_service.post(task, lease.server, fill_in(url), payload, headers)
        else:
            posted = session.post(
                fill_in(url),
                payload,
                headers=headers,
                timeout_s=task.seconds_left(),
                node=task.id,
                recorded_as=(with_numbers(url, slot=1), steady),
            )
    except (LLMError, HttpError) as error:
        task.latency_ms += round((time.monotonic() - started) * 1000)
        if error.kind == "deadline":
            raise task.timed_out() from error
        raise NodeFailure(str(error), lost=error.kind == "network" and not lease.server) from error
    task.latency_ms += posted.latency_ms
    task.case.cookies[task.id].update(_COOKIE.findall(posted.set_cookie))
    if not 200 <= posted.status < 300:
        refused = posted.status in _KEY_REFUSED
        fix = "give the address that it redirects to" if 300 <= posted.status < 400 else None
        if posted.status in _NO_SUCH_ROUTE and task.node.agent.scheme == "a2a":
            fix = _NOT_STANDARD_A2A
        raise NodeFailure(
            f"the service answered HTTP {posted.status}: {_start_of(task, posted.text)}",
            fix="check the credentials in `config.headers`" if refused else fix,
            final=refused,
            lost=posted.status in _OUTAGE and not lease.server,
            crash=f"HTTP {posted.status}",
        )
    return posted


def _start_of(task: NodeTask, body: str) -> str:
    # Redacted first: half of a secret would no longer be recognised as one.
    return clip(" ".join(task.case.runtime.redactor.text(body).split()), _BODY_SHOWN) or "(no body)"
