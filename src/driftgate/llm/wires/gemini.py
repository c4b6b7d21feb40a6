"""Gemini's own API, at Google AI and on Vertex, which only SDKs ask for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from driftgate.core.values import Json, as_text
from driftgate.llm.prices import Tokens
from driftgate.llm.providers import Route
from driftgate.llm.turns import Call, Message, Tool
from driftgate.llm.wires import common
from driftgate.llm.wires.common import count, text_of
from driftgate.llm.wires.wire import Answer, Wire, refers_to, renamed

_CALL_PATH = re.compile(r"/([^/]+):(?:generate|streamGenerate)Content$")
_TOP_LEVEL_ARGUMENT = re.compile(r"\$\.(\w+)")


class Gemini(Wire):
    api, path, price_list = "google", ":generateContent", "google"
    conversation_keys = ("contents", "systemInstruction", "system_instruction")

    def serves(self, method: str, path: str) -> bool:
        return method == "POST" and bool(_CALL_PATH.search(path))

    def auth_headers(self, route: Route, method: str, path: str, body: bytes) -> dict[str, str]:
        return {"x-goog-api-key": route.key} if route.key else {}

    def model_of(self, path: str, body: Json) -> str:
        named = _CALL_PATH.search(path)
        return named[1] if named else ""

    def streams(self, path: str, body: Json) -> bool:
        return path.endswith(":streamGenerateContent")

    def conversation(self, body: Json) -> Iterator[Message]:
        body = _camel(body)
        if system := body.get("systemInstruction"):
            yield Message("system", text_of(_listed(system["parts"])))
        for content in _listed(body.get("contents")):
            parts = [_camel(part) for part in _listed(content.get("parts"))]
            if text := text_of([part for part in parts if not part.get("thought")]):
                yield Message("assistant" if content.get("role") == "model" else "user", text)
            for part in parts:
                if called := part.get("functionCall"):
                    yield Message("assistant", tool_call=_call(called))
                elif result := part.get("functionResponse"):
                    call_id = as_text(result.get("id") or result["name"])
                    yield Message("tool", tool_use_id=call_id, value=result.get("response"))

    def tools(self, body: Json) -> Iterator[Tool]:
        for group in _listed(body.get("tools")):
            hosted = _camel(group)
            for tool in map(_camel, hosted.pop("functionDeclarations", None) or ()):
                schema = tool.get("parametersJsonSchema") or tool.get("parameters")
                yield Tool(as_text(tool["name"]), as_text(tool.get("description")), schema=schema)
            yield from (Tool(name, schema=settings) for name, settings in hosted.items())

    def options(self, fields: dict[str, Json]) -> dict[str, Json]:
        others = _camel(fields)
        flat = _camel(others.pop("generationConfig", None) or {}) | others
        return renamed(flat, maxOutputTokens="max_tokens", topP="top_p", stopSequences="stop")

    def uses_state(self, path: str, body: Json) -> bool:
        kinds = {kind for group in _listed(body.get("tools")) for kind in _camel(group)}
        hosted = kinds - {"functionDeclarations", "computerUse"}
        return (
            bool(hosted or _camel(body).get("cachedContent"))
            or "/endpoints/" in path  # Whichever model is deployed there answers.
            or refers_to(body.get("contents"), ("fileData", "file_data"))
        )

    def read(self, body: Json) -> Answer:
        # Without `alt=sse`, a stream is one JSON array.
        return self.read_stream(body) if isinstance(body, list) else _answer([body])

    def read_stream(self, events: Sequence[Json]) -> Answer:
        answer = _answer(events)
        if not answer.reason:
            raise common.cut_short()
        return answer


def _answer(chunks: Sequence[Json]) -> Answer:
    parts: list[Json] = []
    of_others: list[Json] = []
    whole: dict[str, Json] = {}
    grounding: dict[str, Json] = {}
    reason = ""
    for chunk in common.objects(chunks):
        whole |= chunk
        reason = (chunk.get("promptFeedback") or {}).get("blockReason") or reason
        for position, candidate in enumerate(chunk.get("candidates") or ()):
            is_first = not candidate.get("index", position)
            given = (candidate.get("content") or {}).get("parts") or ()
            (parts if is_first else of_others).extend(given)
            reason = (is_first and candidate.get("finishReason")) or reason
            grounding |= candidate.get("groundingMetadata") or {}
    if whole.keys().isdisjoint(("candidates", "promptFeedback", "usageMetadata")):
        raise ValueError("no candidates")
    pieces = tuple(part["text"] for part in parts if part.get("text") and not part.get("thought"))
    calls, unread = _calls([*parts, *of_others])
    results = list(_hosted_results([*parts, *of_others]))
    searches = grounding.get("webSearchQueries")
    if searches and not any(call.tool == "google_search" for call in calls):
        calls.insert(0, Call("google_search", "google_search", {"queries": searches}, True))
        results.append(common.tool_message("google_search", grounding.get("groundingChunks")))
    return Answer(
        "".join(pieces),
        tuple(calls),
        as_text(reason),
        _tokens(whole.get("usageMetadata")),
        pieces,
        reasoning=text_of([part for part in parts if part.get("thought")]),
        model=as_text(whole.get("modelVersion")),
        unread=unread,
        hosted_results=tuple(results),
    )


def _calls(parts: Sequence[Json]) -> tuple[list[Call], str]:
    """Read the calls among some parts, and say why they are not all read, if so."""
    calls: list[Call] = []
    unread = ""
    for part in parts:
        called = part.get("functionCall") or {}
        if called.get("name"):
            calls.append(_call(called))
        elif code := part.get("executableCode"):
            calls.append(Call("code_execution", "code_execution", code, hosted=True))
        elif hosted := part.get("toolCall"):
            calls.append(_hosted_call(hosted))
        for piece in called.get("partialArgs") or ():
            if named := _TOP_LEVEL_ARGUMENT.fullmatch(piece["jsonPath"]):
                calls[-1] = replace(calls[-1], args=_extended(calls[-1].args, named[1], piece))
            else:
                unread = "Gemini streamed a tool call's nested arguments in pieces"
    return calls, unread


def _hosted_call(part: Json) -> Call:
    name = part.get("toolName") or as_text(part.get("toolType")).lower()
    return replace(_call({**part, "name": name.removesuffix("_web")}), hosted=True)


def _hosted_results(parts: Sequence[Json]) -> Iterator[Message]:
    for part in parts:
        if ran := part.get("codeExecutionResult"):
            failed = ran.get("outcome") != "OUTCOME_OK"
            yield common.tool_message("code_execution", ran.get("output"), failed=failed)
        elif answered := part.get("toolResponse"):
            yield common.tool_message(_hosted_call(answered).id, answered.get("response"))


def _extended(arguments: Json, name: str, piece: Json) -> Json:
    if "stringValue" in piece:
        return {**arguments, name: arguments.get(name, "") + piece["stringValue"]}
    value = piece.get("numberValue", piece.get("boolValue", arguments.get(name)))
    return {**arguments, name: value}


def _call(called: Json) -> Call:
    name = as_text(called["name"])
    return Call(as_text(called.get("id")) or name, name, called.get("args") or {})


def _camel(fields: Json) -> dict[str, Json]:
    """Spell an object's keys one way. The API takes snake case too."""
    return {re.sub("_(.)", lambda m: m[1].upper(), key): value for key, value in fields.items()}


def _listed(value: Json) -> list[Json]:
    """Read a repeated field, which may be given as its one element."""
    return [value] if isinstance(value, dict) else value or []


def _tokens(usage: Json) -> Tokens | None:
    if not usage or "promptTokenCount" not in usage:
        return None
    return Tokens(
        count(usage, "promptTokenCount") + count(usage, "toolUsePromptTokenCount"),
        count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount"),
        count(usage, "cachedContentTokenCount"),
    )
