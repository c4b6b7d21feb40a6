"""Calls as a worker makes them, with replies that the test hands over in place of a server."""

import json

from driftgate.clients.http import HttpReply, ReplyHeaders
from driftgate.llm.gateway.sdk_calls import SdkRequest
from driftgate.llm.gateway.transport import HttpCall
from driftgate.llm.replay.turn import RawReply
from driftgate.llm.turns import LLMError

CHAT = "https://api.openai.com/v1/chat/completions"


def chat(*texts, **fields):
    messages = [each if isinstance(each, dict) else user(each) for each in texts]
    return {"model": "gpt-4o-mini", "messages": messages, **fields}


def user(text):
    return {"role": "user", "content": text}


def completion(text, reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": reason}
    body = {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 100}}
    return RawReply(200, "application/json", json.dumps(body))


class Begun:
    """A call that has been looked up. Without an `answer`, the test ends it."""

    def __init__(self, session, outgoing):
        self._exchange = session.exchange(outgoing, None, 60)
        self.fail = self._exchange.fail
        stored = session.look_up(outgoing.call)
        self.answer = stored and (stored.raw_reply or stored.failure)

    def finish(self, reply, latency_ms):
        headers = ReplyHeaders([*reply.headers.items(), ("content-type", reply.content_type)])
        return self._exchange.finish(HttpReply(reply.status, headers, reply.content, latency_ms))


def begin(
    session, body, url=CHAT, headers=None, method="POST", node="agent", importing=False, **options
):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    request = HttpCall(method, url, list((headers or {}).items()), content)
    outgoing = session.sdk_call(SdkRequest(request, node, importing, **options))
    return outgoing and Begun(session, outgoing)


def call(session, body, reply="live", **options):
    """Give the reply that the code gets: a stored one, or else `reply`."""
    exchange = begin(session, body, **options)
    if isinstance(exchange.answer, LLMError):
        raise exchange.answer
    if exchange.answer:
        return exchange.answer
    reply = completion(reply) if isinstance(reply, str) else reply
    exchange.finish(reply, 200)
    return reply


def say(session, body, reply="live", **options):
    answer = json.loads(call(session, body, reply, **options).body)
    return answer["choices"][0]["message"]["content"]
