"""What the real model APIs refuse, in their own words."""

import json
import re

from tests.support.model_replies import SIGNATURE

_REASONS = re.compile(r"o\d|gpt-[5-9]")
_NO_CHAT_TOOLS = re.compile(r"gpt-(5\.[6-9]|[6-9])")
_ONLY_RESPONSES = re.compile(r"(o\d|gpt-[\d.]+)-(pro|codex)")
_CURRENT_CLAUDE = re.compile(r"claude-(opus-4-[7-9]|[a-z]+-[5-9])")
_UNFORCED_CLAUDE = re.compile(r"claude-(opus|sonnet|fable)-5-")
_RESPONSES_FIELDS = {
    *("background", "context_management", "conversation", "include", "input", "instructions"),
    *("max_output_tokens", "max_tool_calls", "metadata", "model", "parallel_tool_calls"),
    *("previous_response_id", "prompt", "prompt_cache_key", "prompt_cache_options"),
    *("prompt_cache_retention", "reasoning", "safety_identifier", "service_tier", "store"),
    *("stream", "stream_options", "temperature", "text", "tool_choice", "tools", "top_logprobs"),
    *("top_p", "truncation", "user"),
}


def refusal(path, body, reasoned):
    """A status and a message, or None. The `reasoned` models have reasoned before a tool call."""
    path = path.partition("?")[0]
    for end, rules in _RULES.items():
        if isinstance(body, dict) and re.search(f"{end}$", path):
            model = str(body.get("model") or path)
            said = next(rules(body, model, model in reasoned), None)
            return (400, said) if isinstance(said, str) else said
    return None


def _openai(body, model):
    is_off = "none" in (body.get("reasoning_effort"), (body.get("reasoning") or {}).get("effort"))
    if _REASONS.match(model) and body.get("temperature") not in (None, 1) and not is_off:
        yield "Unsupported parameter: 'temperature' is not supported with this model."


def _chat(body, model, reasoned):
    if _ONLY_RESPONSES.match(model):
        yield 404, "This model is only supported in v1/responses and not in v1/chat/completions."
    yield from _openai(body, model)
    if _REASONS.match(model) and "max_tokens" in body:
        yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    if _NO_CHAT_TOOLS.match(model) and body.get("tools") and body.get("reasoning_effort") != "none":
        yield (
            f"Function tools with reasoning_effort are not supported for {model} in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'."
        )
    for message in body.get("messages", ()) if reasoned else ():
        if calls := message.get("tool_calls"):
            if model.startswith("deepseek") and "reasoning_content" not in message:
                yield "The `reasoning_content` in the thinking mode must be passed back to the API."
            if model.startswith("gemini-3") and SIGNATURE not in json.dumps(calls[0]):
                yield "Function call is missing a thought_signature in functionCall parts."
            if "/" in model and SIGNATURE not in json.dumps(message.get("reasoning_details")):
                yield "Gemini models require OpenRouter reasoning details to be preserved."


def _responses(body, model, _):
    for name in sorted(body.keys() - _RESPONSES_FIELDS):
        yield f"Unknown parameter: '{name}'."
    yield from _openai(body, model)
    if (limit := body.get("max_output_tokens") or 16) < 16:
        yield f"Invalid 'max_output_tokens': Expected a value >= 16, but got {limit} instead."
    for tool in body.get("tools") or ():
        if tool["type"] == "function" and "name" not in tool:
            yield "Missing required parameter: 'tools[0].name'."
    wanted = (body.get("text") or {}).get("format") or {}
    if wanted.get("type") == "json_schema" and not {"name", "schema"} <= wanted.keys():
        yield "Missing required parameter: 'text.format.name'."
    if body.get("store") is not False or not isinstance(items := body.get("input"), list):
        return
    answered = {one["call_id"] for one in items if one.get("type") == "function_call_output"}
    for at, item in enumerate(items):
        if item.get("type") == "reasoning" and "status" in item:
            yield f"Unknown parameter: 'input[{at}].status'."
        if item.get("type") == "reasoning" and item.get("encrypted_content") != SIGNATURE:
            yield 404, f"Item with id '{item['id']}' not found. Items are not persisted."
        if item.get("type") == "function_call" and item["call_id"] not in answered:
            yield f"No tool output found for function call {item['call_id']}."


def _messages(body, model, _):
    if _CURRENT_CLAUDE.search(model) and "temperature" in body:
        yield "`temperature` is deprecated for this model."
    choice = body.get("tool_choice") or {}
    if _UNFORCED_CLAUDE.search(model) and choice.get("type") in ("tool", "any"):
        yield 'tool_choice: type "tool" and "any" are not supported for this model.'
    messages = body.get("messages", [])
    for at, message in enumerate(messages):
        if not message["content"]:
            yield f"messages.{at}: all messages must have non-empty content"
        blocks = _blocks(message)
        if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            yield "messages: text content blocks must contain non-whitespace text"
        if any(block["type"] == "thinking" and block["signature"] != SIGNATURE for block in blocks):
            yield f"messages.{at}: Invalid `signature` in `thinking` block"
        asked = {block["id"] for block in blocks if block["type"] == "tool_use"}
        following = [block for later in messages[at + 1 : at + 2] for block in _blocks(later)]
        if asked - {block.get("tool_use_id") for block in following[: len(asked)]}:
            yield f"messages.{at}: `tool_use` ids were found without `tool_result` blocks after"


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _converse(body, model, _):
    if _CURRENT_CLAUDE.search(model) and "temperature" in body.get("inferenceConfig", {}):
        yield "The model returned the following errors: `temperature` is deprecated for this model."
    choice = body.get("toolConfig", {}).get("toolChoice", {})
    if _UNFORCED_CLAUDE.search(model) and {"tool", "any"} & choice.keys():
        yield 'tool_choice: type "tool" and "any" are not supported for this model.'
    for at, message in enumerate(body.get("messages", ())):
        if not message["content"]:
            yield f"The content field in the Message object at messages.{at} is empty."
        for block in message["content"]:
            if not block.get("text", "other").strip():
                yield f"The text field in the ContentBlock object at messages.{at} is blank."
            if "toolUse" in block and "toolConfig" not in body:
                yield "The toolConfig field must be defined when using toolUse content blocks."
            if not isinstance(block.get("toolUse", {}).get("input", {}), dict):
                yield f"The format of the value at messages.{at}.toolUse.input is invalid."


_RULES = {
    "/chat/completions": _chat,
    "/v1/responses": _responses,
    "/v1/messages": _messages,
    "/converse(-stream)?": _converse,
}
