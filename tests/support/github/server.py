"""The loopback server: routing, the request log and injected faults."""

import json
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes = field(repr=False)
    status: int | None = None

    def __str__(self):
        return f"{self.method} {self.path}"

    @property
    def json(self):
        return json.loads(self.body or b"{}")

    @property
    def bearer(self):
        return self.headers.get("Authorization", "").partition(" ")[2]


@dataclass
class Reply:
    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)
    truncated: bool = False


class Refusal(Exception):
    def __init__(self, status, body, headers=None):
        self.reply = Reply(status, body, headers or {})


@dataclass
class Fault:
    pattern: str
    times: float
    answer: Callable
    """Gets a function that makes the ordinary reply, and returns the reply to send."""


class Server:
    def __init__(self):
        self.requests = []
        self.faults = []
        self.crashes = []
        self.lock = threading.RLock()
        self._routes = []
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.answer = self._answer
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def route(self, pattern, handler):
        """The handler gets the request and the pattern's groups, and returns a Reply or JSON."""
        self._routes.append((re.compile(pattern), handler))

    def _answer(self, request):
        with self.lock:
            self.requests.append(request)
            live = (each for each in self.faults if each.times > 0)
            fault = next((each for each in live if re.search(each.pattern, str(request))), None)
            if fault:
                fault.times -= 1
        try:
            reply = fault.answer(lambda: self._serve(request)) if fault else self._serve(request)
        except Exception as error:
            self.crashes.append(error)
            reply = Reply(418, {"message": f"the stand-in crashed: {error!r}"})
        request.status = reply.status
        return reply

    def _serve(self, request):
        for pattern, handler in self._routes:
            if match := pattern.fullmatch(str(request)):
                try:
                    with self.lock:
                        reply = handler(request, *map(unquote, match.groups()))
                except Refusal as refusal:
                    return refusal.reply
                return reply if isinstance(reply, Reply) else Reply(200, reply)
        return Reply(404, {"message": "Not Found"})


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A client that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, body)
        reply = self.server.answer(request)
        data, headers = reply.body, reply.headers
        if not isinstance(data, bytes):
            data = json.dumps(data).encode()
            headers = {"Content-Type": "application/json", **headers}
        self.send_response(reply.status)
        for name, value in {**headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if reply.truncated else data)
        self.close_connection |= reply.truncated

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *args):
        pass
