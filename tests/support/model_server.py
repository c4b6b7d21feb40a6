"""A scripted model on loopback. It speaks OpenAI's and Anthropic's APIs; any other path is an
HTTP agent, whose reply body is the text."""

import gzip
import json
import socket
import socketserver
import struct
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.support import model_replies

DEFAULT_TEXT = "Hello from the model."


@dataclass
class Reply:
    text: str = ""
    tool_calls: list = field(default_factory=list)
    """Pairs of a name and its arguments."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    input_tokens: int = 10
    output_tokens: int = 5
    cached_tokens: int = 0
    """Of the input tokens."""
    vectors: list | None = None
    """Embeddings. By default, each text's count of every letter."""
    body: bytes | None = None
    """Sent as it is."""
    delay: float = 0
    gzip: bool = False
    fault: str | None = None
    """`reset`, `truncate`, `stall` (mid-body), `drip` or `drip_headers`."""


@dataclass
class Seen:
    method: str
    path: str
    headers: dict
    body: object
    port: int
    """The client's, which tells connections apart."""


class ModelServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, answer=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer or (lambda body: DEFAULT_TEXT)
        self.seen = []
        self.requests = []
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.env = {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


def in_turn(*replies):
    """An `answer` that gives each reply once, and then keeps to the last."""
    left = list(replies)
    return lambda body: left.pop(0) if len(left) > 1 else left[0]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_json = content and "json" in self.headers.get("Content-Type", "")
        body = json.loads(content) if is_json else content
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(
            Seen(self.command, self.path, headers, body, self.client_address[1])
        )
        self.server.requests.append(body)
        reply = self.server.answer(body)
        reply = Reply(reply) if isinstance(reply, str) else reply
        if self.server.closing.wait(reply.delay):
            self.close_connection = True
        else:
            self._send(reply, *model_replies.render(self.path.partition("?")[0], body, reply))

    do_GET = do_PUT = do_POST

    def _send(self, reply, content_type, content):
        headers = {"Content-Type": content_type}
        if reply.gzip:
            content, headers["Content-Encoding"] = gzip.compress(content), "gzip"
        headers = {**headers, "Content-Length": len(content), **reply.headers}
        lines = [f"HTTP/1.1 {reply.status} Scripted", *(f"{k}: {v}" for k, v in headers.items())]
        head = "\r\n".join([*lines, "", ""]).encode()
        self.close_connection = reply.fault is not None
        if reply.fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif reply.fault in ("truncate", "stall"):
            self.wfile.write(head + content[: len(content) // 2])
            self.server.closing.wait(None if reply.fault == "stall" else 0)
        elif reply.fault:
            at_once = len(head) if reply.fault == "drip" else 0
            self.wfile.write(head[:at_once])
            for byte in (head + content)[at_once:]:
                if not self.server.closing.wait(0.05):
                    self.wfile.write(bytes([byte]))
        else:
            self.wfile.write(head + content)

    def log_message(self, *_):
        pass
