"""Calls a `python://` function or a framework's agent, and describes a function as a tool."""

from __future__ import annotations

import contextlib
import enum
import importlib
import inspect
import sys
import threading
import time
import traceback
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any

from driftgate.harness import messages, real_seconds
from driftgate.harness.capture.imports import importing
from driftgate.harness.capture.link import gateway
from driftgate.harness.faults import Misuse
from driftgate.harness.messages import Call, Outcome, Prepare
from driftgate.harness.modules import UserModules, is_user_file
from driftgate.harness.values import as_json, awaited, checked_json, event_loop, json_text

# The methods to try, in order, and the keyword that takes the input.
_FRAMEWORKS = {
    "langchain": (("ainvoke", "invoke"), None),
    "crewai": (("kickoff_async", "kickoff"), "inputs"),
    "autogen": (("a_run", "run"), "task"),
}
_JSON_TYPES = (
    (bool, "boolean"),
    (int, "integer"),
    (float, "number"),
    (str, "string"),
    (Mapping, "object"),
    ((Sequence, set, frozenset), "array"),
    (type(None), "null"),
)
_UNIONS = (typing.Union, getattr(types, "UnionType", typing.Union))
# Work that neither ends nor calls a model for so long is taken to run for ever.
_PATIENCE_S = 1.0
_PAUSE_S = 0.01


def import_all(job: Prepare, modules: UserModules) -> None:
    """Import all that a try will call, so that forks of this worker need not."""
    modules.watched.update(map(_module_of, job.checks))
    for name in (*job.functions, *job.checks, job.target.name):
        watching = modules.watching_asserts() if name in job.checks else contextlib.nullcontext()
        ignored = () if name == job.target.name else (Exception, SystemExit)
        with watching, contextlib.suppress(*ignored):
            resolve(name)


def call_target(job: Call) -> Outcome:
    """Call the function or agent that a job names, and return its output and latency."""
    target = resolve(job.target.name)
    earlier = _running_user_code()
    started = real_seconds()
    if job.target.kind == "function":
        result = _call_agent(job, _callable(job.target.name, target))
    else:
        result = _call_framework(job, target)
    latency_ms = round((real_seconds() - started) * 1000)
    output = checked_json(result, job.max_bytes)
    # What still runs would make its calls in the next case's name.
    return Outcome(output, latency_ms=latency_ms, reusable=_wait_for_new_work(earlier))


def call_with_offered(name: str, offered: dict[str, Any]) -> tuple[Any, list[str]]:
    """Call a function with the offered arguments that it names. Returns those names too."""
    function = resolve_function(name)
    arguments = named_arguments(function, offered, catch_all=True)
    fix = f"name only these parameters: {', '.join(offered)}"
    return _call(function, arguments, fix), list(arguments)


def describe_target(name: str) -> Outcome:
    """Describe a function as a tool, from its signature and docstring."""
    function = resolve_function(name)
    names = getattr(inspect.unwrap(function), "__globals__", {})
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    ]
    schema = {
        "type": "object",
        "properties": {each.name: _parameter_schema(each, names) for each in parameters},
        "required": [each.name for each in parameters if each.default is each.empty],
    }
    tool = name.replace(":", ".").rpartition(".")[2]
    description = inspect.getdoc(function) or ""
    return Outcome({"name": tool, "description": description, "parameters": as_json(schema)})


def named_arguments(
    function: Any, offered: dict[str, Any], *, catch_all: bool = False
) -> dict[str, Any]:
    """Pick the arguments that a function names. With `catch_all`, `**kwargs` names them all."""
    parameters = inspect.signature(function).parameters if offered else {}
    if catch_all and any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        return offered
    return {name: value for name, value in offered.items() if name in parameters}


def resolve_function(name: str) -> Any:
    return _callable(name, resolve(name))


def resolve(name: str) -> Any:
    """Import the object that `module:name` or `module.name` stands for."""
    module_name = _module_of(name)
    attributes = name[len(module_name) + 1 :]
    if not module_name or not attributes:
        raise Misuse(f"{name!r} does not name a module and an object", "write module:function")
    if module_name not in sys.modules:
        with importing():
            importlib.import_module(module_name)
    found: Any = importlib.import_module(module_name)
    origin = getattr(found, "__file__", None) or module_name
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            raise Misuse(f"{origin} has no {attributes!r}", "check the name after the module's")
        found = getattr(found, attribute)
    return found


def _module_of(name: str) -> str:
    return (name.partition(":") if ":" in name else name.rpartition("."))[0]


def _callable(name: str, target: Any) -> Any:
    if not callable(target):
        raise Misuse(f"{name} is a {type(target).__name__}, not a function")
    return target


def _call_agent(job: Call, function: Any) -> Any:
    needed = dict(job.arguments)
    spare = {name: needed.pop(name) for name in job.spare if name in needed}
    arguments = {
        **named_arguments(function, job.optional),
        **named_arguments(function, spare, catch_all=True),
        **needed,
    }
    given = ", ".join(arguments) or "none"
    fix = f"give {job.target.name} a parameter for each input ({given})"
    return _call(function, arguments, fix)


def _call(function: Any, arguments: dict[str, Any], fix: str) -> Any:
    """Call a function and await its result. `fix` is for arguments that do not fit it."""
    try:
        result = function(**arguments)
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise  # from inside the function
        raise Misuse(str(error), fix) from None
    return awaited(result)


def _call_framework(job: Call, agent: Any) -> str:
    kind, name, given = job.target.kind, job.target.name, job.arguments
    converses = kind == "langchain" and bool(job.optional)
    if converses and hasattr(agent, "_convert_input"):  # a bare chat model
        given = given["messages"]
    methods, keyword = _FRAMEWORKS[kind]
    method = next((getattr(agent, each) for each in methods if hasattr(agent, each)), None)
    if method is None:
        raise Misuse(f"{name} has no method {' or '.join(methods)}", f"name a {kind} agent")
    result = awaited(method(**{keyword: given}) if keyword else method(given))
    if kind == "crewai":
        result = getattr(result, "raw", result)
    elif converses and isinstance(result, Mapping):
        result = _reply_in(result)
    elif kind == "autogen" and (messages := getattr(result, "messages", None)):
        result = messages[-1]
        result = result.get("content", result) if isinstance(result, Mapping) else result
    # A chat message also holds ids and timings, which differ on every call.
    result = getattr(result, "content", result)
    if result is None or isinstance(result, str):
        return result or ""
    try:
        return json_text(result)
    except Misuse:
        return str(result)


def _reply_in(state: Mapping[str, Any]) -> Any:
    """Take a turn's reply from a graph's or an executor's state, which also holds its input."""
    if "output" in state or not state.get("messages"):
        return state.get("output", state)
    last = state["messages"][-1]
    fields = last if isinstance(last, Mapping) else getattr(last, "__dict__", {})
    if fields.get("role", fields.get("type")) not in ("assistant", "ai", "tool"):
        raise Misuse(
            "the agent's state does not end with a reply",
            "add the reply to `messages`, or return it as `output`",
        )
    return fields.get("content")


def _parameter_schema(parameter: inspect.Parameter, names: dict[str, Any]) -> dict[str, Any]:
    """Make one parameter's schema. A hint that only a type checker can read allows anything."""
    hint = str if parameter.annotation is parameter.empty else parameter.annotation
    try:
        holder = types.SimpleNamespace(__annotations__={"hint": hint})
        return _schema(typing.get_type_hints(holder, names)["hint"])
    except (NameError, TypeError):
        return {}


def _schema(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in _UNIONS:
        options = [_schema(each) for each in arguments if each is not type(None)]
        return options[0] if len(options) == 1 else {"anyOf": options}
    if not isinstance(origin, type):
        return {}
    if issubclass(origin, enum.Enum):
        return {"enum": [member.value for member in origin]}
    name = next((name for kind, name in _JSON_TYPES if issubclass(origin, kind)), None)
    if name == "array":
        return {"type": name, "items": _schema(arguments[0]) if arguments else {}}
    return {"type": name} if name else {}


def _running_user_code() -> set[object]:
    """List the other threads, and the tasks of the worker's event loop, that run user code."""
    frames, current = sys._current_frames(), threading.current_thread()
    running: set[object] = set()
    for thread in set(threading.enumerate()) - {current}:
        frame = frames.get(thread.ident or 0)
        codes = [each.f_code for each, _ in traceback.walk_stack(frame)] if frame else []
        # It may not have reached its function yet.
        function = getattr(thread, "_target", None) or getattr(thread, "function", None)
        if any(map(_is_users, [*codes, getattr(function, "__code__", None)])):
            running.add(thread)
    if event_loop.cache_info().currsize:
        import asyncio

        tasks = asyncio.all_tasks(event_loop())
        running.update(each for each in tasks if _is_users(getattr(each.get_coro(), "cr_code", 0)))
    return running


def _wait_for_new_work(earlier: set[object]) -> bool:
    """Let what has started since `earlier` finish. False if some of it does not."""
    since = real_seconds()
    while _running_user_code() - earlier:
        if gateway.ask(messages.IsCalling()):
            since = real_seconds()
        elif real_seconds() - since > _PATIENCE_S:
            return False
        if event_loop.cache_info().currsize:
            import asyncio

            event_loop().run_until_complete(asyncio.sleep(_PAUSE_S))
        else:
            time.sleep(_PAUSE_S)
    return True


def _is_users(code: object) -> bool:
    return is_user_file(getattr(code, "co_filename", ""))
