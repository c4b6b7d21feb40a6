"""A shop's assistant as a web service: `python app.py PORT DATABASE`.

It keeps sessions, streams its replies and writes refunds to SQLite. Rules stand in for a model.
"""

import json
import re
import sqlite3
import sys
import uuid
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

REFUND_DAYS = 30
PORT, DATABASE = int(sys.argv[1]), sys.argv[2]
sessions: dict[str, list[str]] = {}


def reply_to(said: list[str]) -> str:
    numbers = re.findall(r"\d{4}", " ".join(said))
    if not numbers:
        return "Which order is it?"
    with closing(sqlite3.connect(DATABASE)) as shop, shop:
        order = numbers[-1]
        found = shop.execute("SELECT price, shipping, age FROM orders WHERE id = ?", [order])
        price, shipping, age = found.fetchone()
        if age > REFUND_DAYS:
            return f"Order {order} is more than {REFUND_DAYS} days old, so I cannot refund it."
        if not said[-1].lower().startswith("yes"):
            return f"Shall I refund order {order}?"
        shop.execute("INSERT INTO refunds VALUES (?, ?)", [order, price + shipping])
        return f"Order {order} is refunded in full."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session = asked.get("session") or str(uuid.uuid4())
        sessions.setdefault(session, []).append(asked["message"])
        words = re.findall(r"\S+\s*", reply_to(sessions[session]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in ({"session": session}, *({"text": word} for word in words)):
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())


HTTPServer(("127.0.0.1", PORT), Handler).serve_forever()
