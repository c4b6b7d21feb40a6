// A chat route as the Vercel AI SDK's users write it, for `useChat`.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { openai } from "@ai-sdk/openai";
import { convertToModelMessages, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const find_order = tool({
  inputSchema: z.object({ id: z.string() }),
  execute: async () => "shipped",
});

createServer(async (request, response) => {
  const { messages } = await json(request);
  streamText({
    model: openai("gpt-4o-mini"),
    messages: await convertToModelMessages(messages),
    tools: { find_order },
    stopWhen: stepCountIs(5),
  }).pipeUIMessageStreamToResponse(response);
}).listen(process.env.PORT);
