"""Serves the dashboard on loopback."""

import re
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from driftgate.commands.dashboard.routes import NotFound, page_at
from driftgate.commands.project import LocalProject
from driftgate.core.diagnostics import NoVerdict, no_verdict
from driftgate.gate.settings import Host
from driftgate.report.pages import problem_page

_LOOPBACK = "127.0.0.1"
# Any other name means that some site has pointed its own DNS name at this machine.
# The port is free, as a tunnel may change it.
_OUR_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Dashboard(ThreadingHTTPServer):
    def __init__(self, store: str, host: Host, port: int) -> None:
        # Opened anew for each page, so that a reload shows the latest run.
        self.open_project = partial(LocalProject, store, host)
        self.open_project()  # refuses a bad address at once
        try:
            super().__init__((_LOOPBACK, port), _PageHandler)
        except OSError as error:
            raise no_verdict(
                f"cannot listen on port {port}: {error.strerror}",
                fix="name another with --port; `--port 0` takes a free one",
            ) from error

    @property
    def url(self) -> str:
        return f"http://{_LOOPBACK}:{self.server_port}/"


class _PageHandler(BaseHTTPRequestHandler):
    server: Dashboard

    def do_GET(self) -> None:
        status, page = self._answer()
        body = page.encode()
        self.send_response(status)
        for name, value in {**_HEADERS, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # the reader has moved on
            self.end_headers()
            self.wfile.write(body)

    def _answer(self) -> tuple[HTTPStatus, str]:
        if not _OUR_HOST.fullmatch(self.headers.get("Host", "")):
            message = f"The dashboard answers only at {self.server.url}"
            return HTTPStatus.FORBIDDEN, problem_page("Wrong address", message)
        problem = partial(problem_page, in_dashboard=True)
        try:
            return HTTPStatus.OK, page_at(self.path, self.server.open_project())
        except NotFound as error:
            return HTTPStatus.NOT_FOUND, problem(error.title, str(error))
        except NoVerdict as error:
            return HTTPStatus.INTERNAL_SERVER_ERROR, problem("Cannot read this page", str(error))

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not worth a line each."""
