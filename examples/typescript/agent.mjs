// Answers a question about an order. The inputs come as JSON on stdin, and stdout is the output.
import { json } from "node:stream/consumers";
const SYSTEM = "You answer questions about orders. Always look the order up first.";
const ORDERS = { "1001": "shipped", "1002": "cancelled" };
const FIND_ORDER = {
    type: "function",
    function: {
        name: "find_order",
        description: "Give an order's status.",
        parameters: { type: "object", properties: { order_id: { type: "string" } }, required: ["order_id"] },
    },
};
async function ask(messages) {
    const baseUrl = process.env.OPENAI_BASE_URL ?? "https://api.openai.com/v1";
    const response = await fetch(`${baseUrl}/chat/completions`, {
        method: "POST",
        headers: { "Content-Type": "application/json", Authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
        body: JSON.stringify({ model: "gpt-5.4-mini", messages, tools: [FIND_ORDER] }),
    });
    if (!response.ok)
        throw new Error(await response.text());
    const completion = (await response.json());
    return completion.choices[0].message;
}
const { question } = (await json(process.stdin));
const messages = [
    { role: "system", content: SYSTEM },
    { role: "user", content: question },
];
let reply = await ask(messages);
while (reply.tool_calls?.length) {
    messages.push(reply);
    for (const call of reply.tool_calls) {
        const status = ORDERS[JSON.parse(call.function.arguments).order_id] ?? "unknown";
        messages.push({ role: "tool", tool_call_id: call.id, content: status });
    }
    reply = await ask(messages);
}
console.log(JSON.stringify({ answer: reply.content }));
