"""A model on loopback that takes little of the CPU it shares with the tool being timed.

It prints its port. The base URL `http://127.0.0.1:PORT/200` answers after 200 ms.
"""

import asyncio
import json
from contextlib import suppress
from functools import cache

from benchmarks.speed.workload import MODEL, answer


@cache
def _response(number: int) -> bytes:
    message = {"role": "assistant", "content": answer(number)}
    body = json.dumps(
        {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 0,
            "model": MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 12, "completion_tokens": 200, "total_tokens": 212},
        }
    )
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


async def _converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            length = int(head.partition(b"content-length:")[2].split()[0])
            request = json.loads(await reader.readexactly(length))
            if delay_ms := int(head.split(b"/")[1]):
                await asyncio.sleep(delay_ms / 1000)
            writer.write(_response(int(request["messages"][-1]["content"].split()[-1])))
    writer.close()


async def _serve() -> None:
    server = await asyncio.start_server(_converse, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve())
