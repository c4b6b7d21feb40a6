"""A scripted reply in each API's wire format."""

import json
import string


def render(path, body, reply):
    """The content type and the bytes."""
    if reply.body is not None:
        return "application/json", reply.body
    api = next((api for end, api in APIS.items() if path.endswith(end)), None)
    if api is None:
        return "text/plain; charset=utf-8", reply.text.encode()
    if reply.status >= 300:
        error = {"type": "scripted_error", "message": reply.text or "scripted failure"}
        return "application/json", _json({"type": "error", "error": error}).encode()
    whole, stream = api
    if not body.get("stream"):
        return "application/json", _json(whole(body, reply)).encode()
    return "text/event-stream", "".join(map(_event, stream(body, reply))).encode()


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
    finish = "tool_calls" if calls else "stop"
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
        {"type": "function_call", "call_id": f"call_{n}", "name": name, "arguments": _json(args)}
        for n, (name, args) in enumerate(reply.tool_calls)
    ]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "status": "completed",
        "error": None,
        "output": [{**item, "status": "completed"} for item in [message, *calls]],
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
            at["content_index"] = 0
            part = {**item["content"][0], "text": ""}
            yield {"type": "response.content_part.added", **at, "part": part}
            for piece in _pieces(reply.text):
                yield {"type": "response.output_text.delta", **at, "delta": piece, "logprobs": []}
        else:
            yield {"type": "response.output_item.added", **at, "item": {**item, "arguments": ""}}
            for piece in _pieces(item["arguments"]):
                yield {"type": "response.function_call_arguments.delta", **at, "delta": piece}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": whole}


def _message(body, reply):
    calls = [
        {"type": "tool_use", "id": f"call_{number}", "name": name, "input": args}
        for number, (name, args) in enumerate(reply.tool_calls)
    ]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": ([{"type": "text", "text": reply.text}] if reply.text else []) + calls,
        "stop_reason": "tool_use" if calls else "end_turn",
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
        else:
            empty, pieces = {**block, "input": {}}, _pieces(_json(block["input"]))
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


APIS = {
    "/chat/completions": (_chat, _chat_stream),
    "/embeddings": (_embeddings, None),
    "/responses": (_response, _response_stream),
    "/v1/messages": (_message, _message_stream),
}
