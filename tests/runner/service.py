"""A stand-in for a user's HTTP service."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP = object()


class Service:
    """`answer(body)` gives text, JSON, `(status, text)` or DROP. By default it is the body."""

    def __init__(self):
        self.answer = lambda body: body
        self.requests = []
        self.cookies = []
        self.closing = threading.Event()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                service.requests.append(self)
                reply = service.answer(self.body)
                if reply is DROP:
                    return
                status, reply = reply if isinstance(reply, tuple) else (200, reply)
                data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(data)))
                for cookie in service.cookies:
                    self.send_header("Set-Cookie", cookie)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def bodies(self):
        return [request.body for request in self.requests]

    def hang(self, _body):
        self.closing.wait()
        return DROP

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
