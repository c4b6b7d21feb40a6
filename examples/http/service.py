"""A service that routes a bug report to a team. Start it with `python service.py [PORT]`."""

import json
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TEAMS = {
    "payments": ("charged", "invoice", "card"),
    "accounts": ("password", "log in", "two-factor"),
    "mobile": ("android", "iphone"),
}
URGENT = ("twice", "nobody", "data loss")


def triage(report: str) -> dict[str, object]:
    text = report.lower()
    teams = [team for team, words in TEAMS.items() if any(word in text for word in words)]
    return {
        "request_id": str(uuid.uuid4()),
        "team": teams[0] if teams else "general",
        "priority": 1 if any(word in text for word in URGENT) else 3,
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        inputs = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(triage(inputs["report"])).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8765
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        print(f"http://127.0.0.1:{server.server_port}/triage", flush=True)
        server.serve_forever()
