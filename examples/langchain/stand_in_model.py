"""A scripted stand-in for OpenAI's chat API, so that the example needs no key.

It calls `find_order` if that tool is on offer and the question names an order. Without the
tool it makes an answer up, as a real model might.
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def reply_to(request: dict) -> dict:
    last = request["messages"][-1]
    if last["role"] == "tool":
        return {"content": f"Your order is {last['content']}."}
    order = re.search(r"A-\d+", last["content"])
    if not order:
        return {"content": "Hello! How can I help?"}
    if not request.get("tools"):
        return {"content": "Your order has probably shipped."}
    function = {"name": "find_order", "arguments": json.dumps({"order_id": order[0]})}
    call = {"id": f"call_{order[0]}", "type": "function", "function": function}
    return {"content": None, "tool_calls": [call]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", **reply_to(request)}
        reason = "tool_calls" if "tool_calls" in message else "stop"
        completion = {
            "id": "stand-in",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": 80, "completion_tokens": 20, "total_tokens": 100},
        }
        body = json.dumps(completion).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8765
    server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
