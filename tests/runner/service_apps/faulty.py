"""A service that goes wrong in the way that a request, or its second argument, names."""

import json
import os
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

port, fault = int(sys.argv[1]), "".join(sys.argv[2:])
history = []
with Path("pids").open("a") as pids:
    print(os.getpid(), file=pids)


def ask(text):
    body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    urllib.request.urlopen(url, json.dumps(body).encode()).close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(503 if fault == "unwell" else 200)
        self.end_headers()

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        do = body.get("do") or body["messages"][-1]["content"]
        if do == "die":
            print("out of memory")
            os._exit(9)
        if do == "hang":
            Path("hanging").touch()
            time.sleep(600)
        if do.startswith("say"):
            history.append(do)
            ask(" ".join(history if fault == "one-history" else [do, do]))
        if do == "follow-up":
            threading.Thread(target=ask, args=[do]).start()
        if do == "later":
            threading.Timer(0.2, lambda: (ask(do), Path("db").write_text(do))).start()
        self.do_GET()
        if do == "cut":
            self.wfile.write(b"Half an ans")
            os._exit(3)
        while do in ("flood", "drip"):
            self.wfile.write(b"data: %b\n\n" % (b"x" * (100_000 if do == "flood" else 1)))
            time.sleep(0.1 * (do == "drip"))
        self.wfile.write(b"slot " + os.environ["DRIFTGATE_SLOT"].encode())


if fault == "exit":
    sys.exit("no DATABASE_URL")
if fault == "deaf":
    time.sleep(600)
if fault == "warm-up":
    ask(fault)
HTTPServer(("127.0.0.1", port), Handler).serve_forever()
