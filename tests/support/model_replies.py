"""A scripted reply in each API's wire format."""

import base64
import json
import re
import string
from urllib.parse import unquote

from tests.support import model_aws

SIGNATURE = "c2lnbmVkIHRob3VnaHQ="
"""What a provider signs its reasoning with, and wants back."""


def render(target, body, reply):
    """The content type, and the bytes in parts: one for each event of a stream."""
    path = unquote(target.partition("?")[0])
    if reply.body is not None:
        return "application/json", [reply.body]
    found = ((match, api) for end, api in APIS.items() if (match := re.search(f"{end}$", path)))
    match, (whole, stream) = next(found, (None, (None, None)))
    if match is None:
        return "text/plain; charset=utf-8", [reply.text.encode()]
    if reply.status >= 300:
        return "application/json", [_json(_failure(path, reply)).encode()]
    body = body if isinstance(body, dict) else {}
    named = match.groupdict().get("model") or body.get("model")
    body = {**body, "model": reply.model or named}
    if not (body.get("stream") or re.search("stream[^/]*$", path)):
        content = {"error": reply.error} if reply.error else whole(body, reply) | reply.fields
        return "application/json", [_json(content).encode()]
    events = reply.events or list(stream(body, reply))
    if path.startswith("/model/"):
        if reply.error:
            events[2:] = [{reply.error["type"]: {"message": reply.error["message"]}}]
        return "application/vnd.amazon.eventstream", [model_aws.frame(event) for event in events]
    if reply.error:
        events[2:] = [{"type": "error", "error": reply.error}]
    if "GenerateContent" in path and "alt=sse" not in target:
        return "application/json", [_json(events).encode()]
    return "text/event-stream", [_event(event).encode() for event in events]


def _failure(path, reply):
    message = reply.text or "scripted failure"
    if path.startswith("/model/"):
        return {"message": message}
    if path.endswith("Content"):
        return {"error": {"code": reply.status, "message": message, "status": "UNKNOWN"}}
    return {"type": "error", "error": {"type": "scripted_error", "message": message}}


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _event(data):
    if data == "[DONE]":
        return "data: [DONE]\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {_json(data)}\n\n"


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _arguments(args):
    return args if isinstance(args, str) else _json(args)


def _chat(body, reply):
    calls = [
        {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": name, "arguments": _arguments(args)},
        }
        for number, (name, args) in enumerate(reply.tool_calls)
    ]
    message = {"role": "assistant", "content": reply.text}
    if calls:
        message |= {"content": reply.text or None, "tool_calls": calls}
    if reply.reasoning and "/" in body["model"]:  # as OpenRouter names its models
        thought = {"type": "reasoning.text", "text": reply.reasoning, "format": "v1", "index": 0}
        signed = {"type": "reasoning.encrypted", "data": SIGNATURE, "format": "v1", "index": 0}
        message |= {"reasoning": reply.reasoning, "reasoning_details": [thought, signed]}
    elif reply.reasoning and "magistral" in body["model"]:
        thought = {"type": "thinking", "thinking": [{"type": "text", "text": reply.reasoning}]}
        message["content"] = [thought, {"type": "text", "text": reply.text}]
    elif reply.reasoning and "gemini" not in body["model"]:
        message["reasoning_content"] = reply.reasoning
    elif reply.reasoning and calls:
        calls[0]["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
    finish = reply.stop or ("tool_calls" if calls else "stop")
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }


def _chat_stream(body, reply):
    whole = _chat(body, reply)
    [choice], usage = whole.pop("choices"), whole.pop("usage")
    whole["object"] = "chat.completion.chunk"

    def chunk(delta, finish=None):
        return {**whole, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    yield chunk({"role": "assistant", "content": ""})
    message = choice["message"]
    for piece in _pieces(message.get("reasoning_content", "")):
        yield chunk({"reasoning_content": piece})
    if details := message.get("reasoning_details"):
        for piece in _pieces(reply.reasoning):
            yield chunk({"reasoning": piece, "reasoning_details": [{**details[0], "text": piece}]})
        yield chunk({"reasoning_details": details[1:]})
    if isinstance(message["content"], list):
        yield chunk({"content": message["content"][:1]})
    for piece in _pieces(reply.text):
        yield chunk({"content": piece})
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        yield chunk({"tool_calls": [opening]})
        for piece in _pieces(call["function"]["arguments"]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, choice["finish_reason"])
    if body.get("stream_options", {}).get("include_usage"):
        yield {**whole, "choices": [], "usage": usage}
    yield "[DONE]"


def _embeddings(body, reply):
    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    vectors = reply.vectors or [
        [float(text.lower().count(letter)) for letter in string.ascii_lowercase] for text in texts
    ]
    return {
        "object": "list",
        "model": body["model"],
        "data": [
            {"object": "embedding", "index": index, "embedding": vector}
            for index, vector in enumerate(vectors)
        ],
        "usage": {"prompt_tokens": reply.input_tokens, "total_tokens": reply.input_tokens},
    }


def _response(body, reply):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]}
    calls = [
        {
            "type": "function_call",
            "id": f"fc_{n}",
            "call_id": f"call_{n}",
            "name": name,
            "arguments": _arguments(args),
        }
        for n, (name, args) in enumerate(reply.tool_calls)
    ]
    summary = [{"type": "summary_text", "text": reply.reasoning}]
    thought = {"type": "reasoning", "id": "rs_1", "summary": summary}
    thoughts = [{**thought, "encrypted_content": SIGNATURE}] if reply.reasoning else []
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": "incomplete" if reply.stop else "completed",
        "incomplete_details": reply.stop and {"reason": reply.stop},
        "error": None,
        "output": [{**item, "status": "completed"} for item in [*thoughts, message, *calls]],
        "usage": {
            "input_tokens": reply.input_tokens,
            "output_tokens": reply.output_tokens,
            "total_tokens": reply.input_tokens + reply.output_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }


def _response_stream(body, reply):
    whole = _response(body, reply)
    opening = {**whole, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index}
        if item["type"] == "message":
            yield {"type": "response.output_item.added", **at, "item": {**item, "content": []}}
            at.update(item_id=item["id"], content_index=0)
            part = {**item["content"][0], "text": ""}
            yield {"type": "response.content_part.added", **at, "part": part}
            for piece in _pieces(reply.text):
                yield {"type": "response.output_text.delta", **at, "delta": piece, "logprobs": []}
        else:
            yield {"type": "response.output_item.added", **at, "item": {**item, "arguments": ""}}
            at["item_id"] = item["id"]
            for piece in _pieces(item.get("arguments", "")):
                yield {"type": "response.function_call_arguments.delta", **at, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{whole['status']}", "response": whole}


def _message(body, reply):
    calls = [
        {"type": "tool_use", "id": f"call_{number}", "name": name, "input": args}
        for number, (name, args) in enumerate(reply.tool_calls)
    ]
    thought = {"type": "thinking", "thinking": reply.reasoning, "signature": SIGNATURE}
    said = [thought] * bool(reply.reasoning) + [{"type": "text", "text": reply.text}] * bool(
        reply.text
    )
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": said + calls,
        "stop_reason": reply.stop or ("tool_use" if calls else "end_turn"),
        "usage": {
            "input_tokens": reply.input_tokens - reply.cached_tokens,
            "cache_read_input_tokens": reply.cached_tokens,
            "output_tokens": reply.output_tokens,
        },
    }


def _message_stream(body, reply):
    whole = _message(body, reply)
    usage = {**whole["usage"], "output_tokens": 1}
    opening = {**whole, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(block["text"])]
        elif block["type"] == "thinking":
            empty = {**block, "thinking": "", "signature": ""}
            deltas = [{"type": "thinking_delta", "thinking": p} for p in _pieces(block["thinking"])]
            deltas.append({"type": "signature_delta", "signature": SIGNATURE})
        else:
            empty, pieces = {**block, "input": {}}, _pieces(_arguments(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": whole["stop_reason"]},
        "usage": {"output_tokens": reply.output_tokens},
    }
    yield {"type": "message_stop"}


def _invoke_stream(body, reply):
    for event in _message_stream(body, reply):
        yield {"chunk": {"bytes": base64.b64encode(_json(event).encode()).decode()}}


def _gemini(body, reply, split=lambda text: [text] * bool(text)):
    parts = [{"text": piece, "thought": True} for piece in split(reply.reasoning)]
    parts += [{"text": piece} for piece in split(reply.text)]
    parts += [{"functionCall": {"name": name, "args": args}} for name, args in reply.tool_calls]
    content = {"role": "model", **({"parts": parts} if parts else {})}
    return {
        "candidates": [{"content": content, "finishReason": reply.stop or "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "cachedContentTokenCount": reply.cached_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
        "modelVersion": body["model"],
    }


def _gemini_stream(body, reply):
    whole = _gemini(body, reply, _pieces)
    content = whole["candidates"][0]["content"]
    *earlier, last = content.get("parts") or [{"text": ""}]
    for part in earlier:
        candidate = {"content": {"role": "model", "parts": [part]}, "index": 0}
        so_far = {"promptTokenCount": reply.input_tokens, "totalTokenCount": reply.input_tokens}
        yield {**whole, "candidates": [candidate], "usageMetadata": so_far}
    content["parts"] = [last]
    yield whole


def _converse(body, reply):
    thought = {"reasoningText": {"text": reply.reasoning, "signature": SIGNATURE}}
    blocks = [{"reasoningContent": thought}] * bool(reply.reasoning)
    blocks += [{"text": reply.text}] * bool(reply.text)
    blocks += [
        {"toolUse": {"toolUseId": f"call_{number}", "name": name, "input": args}}
        for number, (name, args) in enumerate(reply.tool_calls)
    ]
    return {
        "output": {"message": {"role": "assistant", "content": blocks}},
        "stopReason": reply.stop or ("tool_use" if reply.tool_calls else "end_turn"),
        "usage": {
            "inputTokens": reply.input_tokens - reply.cached_tokens,
            "cacheReadInputTokens": reply.cached_tokens,
            "outputTokens": reply.output_tokens,
            "totalTokens": reply.input_tokens + reply.output_tokens,
        },
        "metrics": {"latencyMs": 1},
    }


def _converse_stream(body, reply):
    whole = _converse(body, reply)
    yield {"messageStart": {"role": "assistant"}}
    for index, block in enumerate(whole["output"]["message"]["content"]):
        at = {"contentBlockIndex": index}
        if use := block.get("toolUse"):
            pieces = _pieces(_arguments(use.pop("input")))
            deltas = [{"toolUse": {"input": piece}} for piece in pieces]
            yield {"contentBlockStart": {**at, "start": block}}
        elif "text" in block:
            deltas = [{"text": piece} for piece in _pieces(reply.text)]
        else:
            deltas = [{"reasoningContent": {"text": piece}} for piece in _pieces(reply.reasoning)]
            deltas.append({"reasoningContent": {"signature": SIGNATURE}})
        yield from ({"contentBlockDelta": {**at, "delta": delta}} for delta in deltas)
        yield {"contentBlockStop": at}
    yield {"messageStop": {"stopReason": whole["stopReason"]}}
    yield {"metadata": {"usage": whole["usage"], "metrics": whole["metrics"]}}


# By how the path ends.
APIS = {
    "(/deployments/(?P<model>[^/]+))?/chat/completions": (_chat, _chat_stream),
    "(/deployments/(?P<model>[^/]+))?/embeddings": (_embeddings, None),
    "/responses(/resp_1)?": (_response, _response_stream),
    "/v1/messages": (_message, _message_stream),
    "/models/(?P<model>[^/]+):(raw|streamRaw)Predict": (_message, _message_stream),
    "/model/(?P<model>.+)/invoke(-with-response-stream)?": (_message, _invoke_stream),
    "/models/(?P<model>[^/]+):(generate|streamGenerate)Content": (_gemini, _gemini_stream),
    "/model/(?P<model>.+)/converse(-stream)?": (_converse, _converse_stream),
}
