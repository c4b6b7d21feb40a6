"""Has two conversations under a real instrumentation, and writes their spans as OTLP JSON."""

import sys
from importlib import import_module

from openai import OpenAI
from opentelemetry.exporter.otlp.json.file import FileSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

TOOLS = [{"type": "function", "function": {"name": name}} for name in ("get_order", "cancel_order")]


def converse(client, turns):
    messages = [{"role": "system", "content": "Be brief."}]
    for said in turns:
        messages.append({"role": "user", "content": said})
        while True:
            answer = client.chat.completions.create(
                model="gpt-4o-mini", messages=messages, tools=TOOLS
            )
            reply = answer.choices[0].message
            messages.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                break
            messages += (
                {"role": "tool", "tool_call_id": call.id, "content": "done"}
                for call in reply.tool_calls
            )


if __name__ == "__main__":
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(FileSpanExporter(sys.argv[2])))
    import_module(sys.argv[1]).OpenAIInstrumentor().instrument(tracer_provider=provider)
    with provider.get_tracer("shop").start_as_current_span("conversation"):
        converse(OpenAI(), ["Hello", "Cancel order 7"])
    converse(OpenAI(), ["Grüß Gott", [{"type": "text", "text": "Bye"}]])  # a trace for each call
    provider.shutdown()
