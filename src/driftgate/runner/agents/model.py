"""`llm://`: the prompt, the tool loop, repair and fallbacks."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from driftgate.core.values import Json, as_text
from driftgate.core.wording import clip
from driftgate.llm.providers import is_openai_model, provider_of
from driftgate.llm.thinking import after_thinking
from driftgate.llm.turns import Endpoint, LLMError, Message, Price, Request, Result, through_pauses
from driftgate.llm.wires.messages import Messages
from driftgate.llm.wires.responses import Responses
from driftgate.llm.wires.wire import WRONG_SHAPE
from driftgate.runner.agents.tools import Toolbox
from driftgate.runner.structured import SchemaMismatch, conform
from driftgate.runner.task import Artifacts, NodeFailure, NodeTask
from driftgate.spec.workflow_nodes import PlannedNode

NO_INPUT = "No input was given."
_SENDABLE_PARTS = {
    *("text", "input_text", "output_text", "refusal", "tool_use", "tool_result"),
    *("thinking", "redacted_thinking"),
}
_FALL_BACK_ON = (404, 429)


def model(task: NodeTask) -> Artifacts:
    """Ask the node's model, then each fallback for as long as the failure calls for one."""
    fallbacks = (name.removeprefix("llm://") for name in task.node.settings.fallbacks)
    *others, last = (task.node.agent.target, *fallbacks)
    session = task.case.runtime.session
    rejection = session.rejection
    toolbox = Toolbox(task)
    for name in others:
        try:
            return _ask(task, name, toolbox)
        except NodeFailure as failure:
            if not _calls_for_a_fallback(task, failure):
                raise
            task.logs.append(f"{task.id}: {name} failed, so a fallback is tried: {failure}\n")
            session.rejection = rejection  # a refused key need not stop a run that has a spare
            task.start_clock()
    return _ask(task, last, toolbox)


def _calls_for_a_fallback(task: NodeTask, failure: NodeFailure) -> bool:
    if task.case.runtime.session.findings or task.case.seconds_left <= 0:
        return False
    if isinstance(failure, SchemaMismatch):
        repair = task.node.settings.repair
        return repair is not None and repair.escalate
    cause = failure.__cause__
    if not isinstance(cause, LLMError):
        return False
    status = cause.status or 0
    return cause.kind in ("deadline", "network", "auth") or status in _FALL_BACK_ON or status >= 500


def _ask(task: NodeTask, name: str, toolbox: Toolbox) -> Artifacts:
    messages = _opening(task, name)
    settings = task.node.settings
    answer = _converse(task, name, messages, toolbox)
    if settings.repair and settings.output_schema is not None:
        for repairs_left in range(settings.repair.max_attempts, -1, -1):
            try:
                conform(settings.output_schema, answer.text)
                break
            except SchemaMismatch as mismatch:
                if not repairs_left:
                    raise
                messages += [answer, Message("user", mismatch.feedback)]
                answer = _converse(task, name, messages, toolbox)
    if task.conversation_id and task.node.terminal and answer.state:
        next_length = len(task.inputs["messages"]) + 2
        task.case.transcripts[task.id, name, next_length] = [*messages, answer]
    return task.emit("llm_response", after_thinking(answer.text))


def _opening(task: NodeTask, name: str) -> list[Message]:
    """Write the messages that a model starts from."""
    given = task.inputs.get("messages")
    if not (task.conversation_id or (task.node.is_suite_agent and _is_history(given))):
        system = [Message("system", task.prompt)] if task.prompt else []
        return [*system, Message("user", "\n".join(_lines(task, task.inputs)) or NO_INPUT)]
    history = [message for one in task.inputs["messages"] for message in _read_message(one)]
    left_out = {"messages", *task.spare}
    facts = {key: value for key, value in task.inputs.items() if key not in left_out}
    own = [one.text for one in history if one.role == "system"]
    prompt = "\n\n".join(filter(None, [task.prompt, *own, "\n".join(_lines(task, facts)).strip()]))
    # The model's own transcript has the tool calls and the reasoning that the history lacks.
    if transcript := task.case.transcripts.get((task.id, name, len(history))):
        history = [*transcript, history[-1]]
    system = [Message("system", prompt)] if prompt else []
    return [*system, *(one for one in history if one.role != "system")]


def _is_history(value: Json) -> bool:
    """Say whether a value lists chat messages, with at least one of the user's."""
    if not isinstance(value, list) or not all(isinstance(one, dict) for one in value):
        return False
    return any(one.get("role") == "user" and "content" in one for one in value)


def _read_message(written: Json) -> list[Message]:
    """Read a message of a history, in OpenAI's or Anthropic's form."""
    content = written.get("content")
    with suppress(*WRONG_SHAPE):
        kinds = {part["type"] for part in content} if isinstance(content, list) else set()
        if others := kinds - _SENDABLE_PARTS:
            raise _bad_history(f'a part of the type "{min(others)}", which llm:// cannot send')
        wire = Messages() if kinds & {"tool_use", "tool_result"} else Responses()
        read = sorted(wire.conversation({"messages": [written]}), key=lambda m: m.role != "tool")
        if not read and "role" in written:
            read = [Message(written["role"])]
        if all(one.role in ("system", "user", "assistant", "tool") for one in read) and (
            written.get("role") != "tool" or read[0].tool_use_id
        ):
            return read
    raise _bad_history(f"an entry that is no chat message: {clip(as_text(written), 200)}")


def _bad_history(what: str) -> NodeFailure:
    fix = "give each a `role` and a text `content`, and a tool's result its `tool_call_id`"
    return NodeFailure(f"the input `messages` holds {what}", fix=fix, final=True)


def _lines(task: NodeTask, inputs: dict[str, Json]) -> Iterator[str]:
    for key, value in inputs.items():
        yield f"{key}: {as_text(value)}"
    for artifact in task.received:
        if artifact.type == "feedback":
            yield f"\nRevise your answer according to this feedback:\n{as_text(artifact.content)}"
        else:
            yield f"\nInput ({artifact.type}):\n{as_text(artifact.content)}"


def _converse(task: NodeTask, name: str, messages: list[Message], toolbox: Toolbox) -> Message:
    """Add tool calls and their results to the messages, until the model answers in text."""
    config = task.node.config
    rounds = 0
    while True:
        request = Request(
            name,
            tuple(messages),
            tools=toolbox.offered,
            max_tokens=config.max_tokens or 0,
            temperature=config.temperature,
            top_p=config.top_p,
            response_format=config.response_format,
            stop=(config.stop,) if isinstance(config.stop, str) else tuple(config.stop or ()),
            reasoning_effort=config.reasoning_effort or "",
            # They are in one provider's words, which another would refuse.
            extra_body=config.extra_body if _is_at_own_server(task, name) else {},
        )
        result = through_pauses(partial(_turn, task), request)
        _require_an_answer(result, request)
        if not result.own_calls or ("tools" in request.extra_body and result.reason == "end_turn"):
            return Message("assistant", result.text, state=result.state)
        rounds += 1
        if rounds > config.max_tool_rounds:
            message = f"the model still calls tools after {config.max_tool_rounds} rounds"
            raise NodeFailure(message, fix="raise `config.max_tool_rounds`, or change the prompt")
        messages += _round(result, toolbox)


def _round(result: Result, toolbox: Toolbox) -> list[Message]:
    """Run a reply's tool calls, and give the messages that tell the model of them."""
    first, *others = result.own_calls
    calls = [Message("assistant", result.text, tool_call=first, state=result.state)]
    calls += (Message("assistant", tool_call=call) for call in others)
    results = list(map(toolbox.answer, result.own_calls))
    # A recorded reply without a state was followed by each call and its result in turn.
    if result.state:
        return calls + results
    return [message for pair in zip(calls, results, strict=True) for message in pair]


def _require_an_answer(result: Result, request: Request) -> None:
    """Refuse a reply that is not whole, unless the node's own limit cut its text."""
    if result.ending == "unfinished" or (result.ending == "cut" and not request.has_token_limit):
        fix = "raise `config.max_tokens`" if result.hit_token_limit else None
        raise NodeFailure(result.shortfall, fix=fix)


def _turn(task: NodeTask, request: Request) -> Result:
    started = time.monotonic()
    try:
        result = task.case.runtime.session.turn(
            request,
            endpoint=_endpoint(task, request.model),
            timeout_s=task.seconds_left(),
            node=task.id,
        )
    except LLMError as error:
        task.latency_ms += round((time.monotonic() - started) * 1000)
        if error.kind == "deadline":
            raise task.timed_out() from error
        raise NodeFailure(str(error), final=error.kind in ("auth", "validation")) from error
    task.latency_ms += result.usage.latency_ms
    return result


def endpoint_of(node: PlannedNode) -> Endpoint:
    """Give the server, key and price that a node sets for its own model."""
    config = node.config
    price = Price(config.price.input, config.price.output) if config.price else None
    return Endpoint(config.api_base or None, config.api_key or None, price, api=config.api)


def _endpoint(task: NodeTask, name: str) -> Endpoint:
    own = endpoint_of(task.node)
    return own if _is_at_own_server(task, name) else Endpoint(price=own.price)


def _is_at_own_server(task: NodeTask, name: str) -> bool:
    """Say whether a model is at the node's own server, which alone gets its address and key."""
    own = task.node.agent.target
    if task.node.config.api_base and is_openai_model(name) and not is_openai_model(own):
        return False
    return provider_of(name) == provider_of(own)
