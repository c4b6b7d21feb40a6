"""A scripted model on loopback. It speaks the APIs of OpenAI, Azure, Anthropic, Gemini and
Bedrock; any other path is an HTTP agent, whose reply body is the text."""

import gzip
import json
import re
import socket
import socketserver
import struct
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from tests.support import model_aws, model_replies, model_rules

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
    reasoning: str = ""
    stop: str | None = None
    """The stop reason, in the provider's word."""
    model: str | None = None
    """The model that the reply names, such as the one behind an Azure deployment."""
    error: dict | None = None
    """Reported with status 200: as the body, or as a stream's third event."""
    fields: dict = field(default_factory=dict)
    """Replace those of a reply that is not streamed."""
    events: list | None = None
    """Replace a stream's."""
    pace: float = 0
    """Seconds between a stream's events."""
    gate: threading.Event | None = None
    """A stream waits for it, after the event that holds the start of the text."""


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
        self.reasoned = set()
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.env = {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url}
        self.cloud_env = {
            "AZURE_OPENAI_ENDPOINT": self.url,
            "AZURE_OPENAI_API_KEY": "azure-dummy-0123456789abcdef",
            "OPENAI_API_VERSION": "2024-10-21",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": "gemini-dummy-0123456789abcdef",
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": self.url,
            "AWS_ACCESS_KEY_ID": model_aws.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": model_aws.SECRET_KEY,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        """What points the SDKs of Azure, Gemini and Bedrock here."""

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
        is_json = is_json or (content and self.path.startswith("/model/"))
        body = json.loads(content) if is_json else content
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(
            Seen(self.command, self.path, headers, body, self.client_address[1])
        )
        self.server.requests.append(body)
        reply = self._refusal(headers, content, body) or self.server.answer(body)
        reply = Reply(reply) if isinstance(reply, str) else reply
        if reply.reasoning and reply.tool_calls:
            self.server.reasoned.add(body.get("model"))
        if self.server.closing.wait(reply.delay):
            self.close_connection = True
        else:
            content_type, parts = model_replies.render(self.path, body, reply)
            if "stream" in content_type and (reply.pace or reply.gate):
                self._send_slowly(reply, content_type, parts)
            else:
                self._send(reply, content_type, b"".join(parts))

    do_GET = do_PUT = do_POST

    def _refusal(self, headers, content, body):
        """What a provider answers before its model sees the request."""
        has_token = headers.get("authorization", "").startswith("Bearer ")
        if self.path.startswith("/model/") and not has_token:
            if not model_aws.is_signed(self.command, self.path, headers, content):
                kind = {"x-amzn-ErrorType": "InvalidSignatureException"}
                return Reply("The request's signature does not match.", status=403, headers=kind)
        elif self.path.startswith("/openai/deployments/"):
            if not re.search(r"/\w+\?(.*&)?api-version=[\w-]+(&|$)", self.path):
                return Reply("Resource not found", status=404)
            if not (has_token or headers.get("api-key")):
                return Reply("Access denied due to missing subscription key.", status=401)
        refusal = model_rules.refusal(self.path, body, self.server.reasoned)
        return refusal and Reply(refusal[1], status=refusal[0])

    def _send_slowly(self, reply, content_type, parts):
        head = f"Content-Type: {content_type}\r\nTransfer-Encoding: chunked"
        self.wfile.write(f"HTTP/1.1 200 OK\r\n{head}\r\n\r\n".encode())
        start = json.dumps(reply.text[:5], ensure_ascii=False).encode()
        gated = next((at for at, part in enumerate(parts) if start in part), 2)
        for at, part in enumerate(parts):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))
            self.server.closing.wait(reply.pace)
            while reply.gate and at == gated and not reply.gate.wait(0.05):
                if self.server.closing.is_set():
                    break
            if reply.fault and at == gated:
                self.close_connection = True
                return
        self.wfile.write(b"0\r\n\r\n")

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
