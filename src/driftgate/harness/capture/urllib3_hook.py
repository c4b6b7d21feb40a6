"""Hooks urllib3, and so requests and botocore, above the point where it connects."""

from __future__ import annotations

import http.client
import inspect
from collections.abc import Iterator
from typing import Any

from driftgate.harness.capture.link import accounted_for, gateway
from driftgate.harness.capture.raw import ReplySocket, is_capturable, origin, seconds, target_like
from driftgate.harness.capture.relay import (
    BlockingSource,
    Headers,
    Reply,
    Request,
    Source,
    Transport,
    relay,
    run_now,
)

_PIECE_BYTES = 1 << 16


def install(urllib3: Any) -> None:
    open_url = urllib3.HTTPConnectionPool.urlopen
    names = list(inspect.signature(open_url).parameters)[3:]

    def urlopen(pool: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        options.update(zip(names, args))  # noqa: B905
        whole_url = origin(pool.scheme, pool.host, pool.port) + url if url[:1] == "/" else url
        if not gateway.is_proxy(whole_url) and gateway.watches(method, whole_url):
            headers = pool.headers if options.get("headers") is None else options["headers"]
            pairs = [(_text(name), _text(value)) for name, value in headers.items()]
            if is_capturable(whole_url, pairs):
                body = options.get("body")
                content = b"".join(_pieces_of(body))
                transport = _Pool(urllib3, pool, open_url, url, options)
                if reply := run_now(relay(Request(method, whole_url, pairs, content), transport)):
                    return transport.response(method, reply)
                options.update(body=body and content, body_pos=None)  # it has been read
        with accounted_for():
            return open_url(pool, method, url, **options)

    urllib3.HTTPConnectionPool.urlopen = urlopen


class _Pool(Transport):
    def __init__(
        self, urllib3: Any, pool: Any, open_url: Any, target: str, options: dict[str, Any]
    ) -> None:
        self._urllib3, self._pool, self._open_url = urllib3, pool, open_url
        self._target, self._options = target, options
        self.timeout_s = seconds(options.get("timeout"), "_read") or seconds(pool.timeout, "_read")

    async def send(self, request: Request) -> tuple[int, Headers, Source]:
        options = {
            **self._options,
            "body": request.content or None,
            "headers": dict(request.headers),
            "body_pos": None,
            "chunked": False,
            "preload_content": False,
            "release_conn": False,
        }
        target = target_like(self._target, request.url)
        response = self._open_url(self._pool, request.method, target, **options)

        def close() -> None:
            if not response.isclosed():  # the rest of the reply is still on the connection
                response.close()
            response.release_conn()

        source = BlockingSource(_arriving(response), close)
        return response.status, list(response.headers.iteritems()), source

    def error(self, message: str, timed_out: bool) -> BaseException:
        exceptions = self._urllib3.exceptions
        if timed_out:
            error: BaseException = exceptions.ReadTimeoutError(self._pool, self._target, message)
        else:
            error = exceptions.NewConnectionError(self._pool, message)
            retries = self._options.get("retries")
            if getattr(retries, "total", retries) is not False:
                error = exceptions.MaxRetryError(self._pool, self._target, error)
        return error

    def response(self, method: str, reply: Reply) -> Any:
        plain = http.client.HTTPResponse(ReplySocket(reply), method=method)  # type: ignore[arg-type]
        plain.begin()
        return self._urllib3.HTTPResponse(
            plain,
            reply.headers,
            reply.status,
            version=plain.version,
            reason=plain.reason,
            original_response=plain,
            preload_content=self._options.get("preload_content", True),
            request_method=method,
            request_url=self._options.get("request_url", self._target),
        )


def _arriving(response: Any) -> Iterator[bytes]:
    if response.chunked or not hasattr(response, "read1"):
        pieces: Iterator[bytes] = response.stream(_PIECE_BYTES, decode_content=True)
        return pieces
    return iter(lambda: response.read1(_PIECE_BYTES, decode_content=True), b"")


def _pieces_of(body: Any) -> Iterator[bytes]:
    body = body.read() if hasattr(body, "read") else body or b""
    for piece in [body] if isinstance(body, (str, bytes, bytearray, memoryview)) else body:
        yield piece.encode() if isinstance(piece, str) else bytes(piece)


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
