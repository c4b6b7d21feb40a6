"""What an SDK's request must share with an earlier one to be given that one's answer."""

import json
import re
from collections.abc import Mapping

from driftgate.clients.http import host_of
from driftgate.core.redaction import looks_secret
from driftgate.core.values import Json, content_id
from driftgate.llm.replay.raw import target_of
from driftgate.llm.replay.turn import LONGEST_TIMEOUT_S
from driftgate.llm.wires.wire import Wire

# Any header may shape an answer, but for those that carry the request, name the client or trace it.
_SHAPES_NO_ANSWER = re.compile(
    r"host|connection|keep-alive|expect|te|date|pragma|cache-control|origin|(http-)?referer|x-title"
    r"|content-.*|transfer-encoding|accept.*|sec-fetch-.*|proxy-.*|.*user-?agent|x-goog-api-client"
    r"|x-stainless-.*|amz-sdk-.*|x-amz-(date|content-sha256)|x-server-timeout|.*idempotency.*"
    r"|trace(parent|state)|baggage|(x-)?b3(-.*)?|sentry-trace|newrelic|x-datadog-.*"
    r"|.*-trace-context|.*(request|trace|span|correlation|invocation)-?id"
)
# Another header's value is kept only as a digest, since it may hold a key.
_SAFE_TO_SHOW = re.compile(r".*-(beta|version)|x-amzn-bedrock-.*|azureml-.*|extra-parameters")
_TIMEOUT_HEADERS = ("x-stainless-read-timeout", "x-stainless-timeout", "x-server-timeout")


def reuse_key(
    wire: Wire, method: str, url: str, headers: Mapping[str, str], content: bytes, body: Json
) -> str:
    """Digest a request. It has no key if its answer depends on more than the request holds."""
    names_a_file = b'url"' in content and _has_remote_file(body)
    if names_a_file or wire.depends_on_provider_state(_without_references(body), url):
        return ""
    head = [method, host_of(url), target_of(url), _answer_shaping(headers)]
    return content_id(json.dumps(head).encode() + content)


def shown_headers(headers: Mapping[str, str]) -> str:
    """Write the headers that may shape an answer, in a form that is safe to store."""
    return ", ".join(
        f"{name}: {value if _SAFE_TO_SHOW.fullmatch(name) else content_id(value.encode())[:6]}"
        for name, value in _answer_shaping(headers).items()
    )


def client_timeout_s(headers: Mapping[str, str], seen_by_hook: float | None) -> float:
    """Say how long a client waits for an answer. The SDKs also state that in a header."""
    stated = (headers.get(name, "") for name in _TIMEOUT_HEADERS)
    limits = [float(text) for text in stated if re.fullmatch(r"\d+(\.\d+)?", text)]
    return min(*limits, seen_by_hook or LONGEST_TIMEOUT_S, LONGEST_TIMEOUT_S)


def references(body: Json) -> list[str]:
    """List the ids by which a request to the Responses API names earlier answers."""
    if not isinstance(body, dict):
        return []
    items = body["input"] if isinstance(body.get("input"), list) else []
    ids = [body.get("previous_response_id"), *(one["id"] for one in items if _is_reference(one))]
    return [str(each) for each in ids if each]


def _without_references(body: Json) -> Json:
    if not references(body):
        return body
    rest = {**body, "previous_response_id": None}
    if isinstance(body.get("input"), list):
        rest["input"] = [item for item in body["input"] if not _is_reference(item)]
    return rest


def _is_reference(item: Json) -> bool:
    has_id = isinstance(item, dict) and "id" in item
    return has_id and (item.get("type") == "item_reference" or len(item) == 1)


def _answer_shaping(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(headers.items())
        if not (_SHAPES_NO_ANSWER.fullmatch(name) or looks_secret(name))
    }


def _has_remote_file(value: Json) -> bool:
    """Say whether a part of a message is an image or a file that the provider fetches."""
    if isinstance(value, list):
        return any(map(_has_remote_file, value))
    if not isinstance(value, dict):
        return False
    for name, given in value.items() if isinstance(value.get("type"), str) else ():
        if name.endswith("_url") or name == value["type"] == "url":
            url = given.get("url") if isinstance(given, dict) else given
            if isinstance(url, str) and not url.startswith("data:"):
                return True
    return any(map(_has_remote_file, value.values()))
