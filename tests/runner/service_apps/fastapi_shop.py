"""A FastAPI app as a team would write it: sessions, a tool loop and a streamed reply."""

import json
import uuid

from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from openai import AsyncOpenAI
from pydantic import BaseModel

app, client, sessions = FastAPI(), AsyncOpenAI(), {}
TOOLS = [{"type": "function", "function": {"name": "find_order", "parameters": {"type": "object"}}}]


class Chat(BaseModel):
    message: str
    session: str | None = None


@app.get("/health")
def health():
    return "ok"


@app.post("/chat")
async def chat(asked: Chat):
    session = asked.session or str(uuid.uuid4())
    history = sessions.setdefault(session, [])
    history.append({"role": "user", "content": asked.message})

    async def events():
        yield f"data: {json.dumps({'session': session})}\n\n"
        while True:
            done = await client.chat.completions.create(
                model="gpt-4o-mini", messages=history, tools=TOOLS
            )
            reply = done.choices[0].message
            history.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                break
            for call in reply.tool_calls:
                history.append({"role": "tool", "tool_call_id": call.id, "content": "shipped"})
        for start in range(0, len(reply.content), 3):
            yield f"data: {json.dumps({'reply': reply.content[start : start + 3]})}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")
