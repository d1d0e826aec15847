// Runs the ferry agent in Vercel's AI SDK on a scripted model, and saves its model and UI messages.
// Copy it to a folder with ai 6.0.357 and zod installed. Nothing is sent anywhere.
//
//     node record.mjs FOLDER
import { writeFileSync } from "node:fs";
import { convertToModelMessages, readUIMessageStream, simulateReadableStream, stepCountIs, streamText, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

const call = (toolCallId, toolName, input) => [{ type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) }];
const say = (delta) => [{ type: "text-start", id: "t" }, { type: "text-delta", id: "t", delta }, { type: "text-end", id: "t" }];
const script = [
  call("call_1", "next_ferry", { island: "Orsa" }),
  say("It leaves at 14:20."),
  call("call_3", "book", { time: "14:20", seats: 2 }),
  say("Sorry, the 14:20 is sold out."),
];
const model = new MockLanguageModelV3({
  doStream: async () => {
    const chunks = script.shift();
    const finishReason = { unified: chunks.length === 1 ? "tool-calls" : "stop" };
    const finish = { type: "finish", finishReason, usage: { inputTokens: {}, outputTokens: {} } };
    return { stream: simulateReadableStream({ chunks: [...chunks, finish] }) };
  },
});
const tools = {
  next_ferry: tool({ inputSchema: z.object({ island: z.string() }), execute: async () => ({ departs: "14:20" }) }),
  book: tool({
    inputSchema: z.object({ time: z.string(), seats: z.number() }),
    execute: async () => { throw new Error("sold out"); },
  }),
};

const ui = [];
const messages = [];
for (const text of ["When is the next ferry to Orsa?", "Book 2 seats."]) {
  ui.push({ id: `m${ui.length}`, role: "user", parts: [{ type: "text", text }] });
  messages.push(...(await convertToModelMessages(ui.slice(-1))));
  const result = streamText({ model, tools, messages, stopWhen: stepCountIs(5) });
  let reply;
  const stream = result.toUIMessageStream({ onError: (error) => error.message });
  for await (reply of readUIMessageStream({ stream }));
  ui.push(reply);
  messages.push(...(await result.response).messages);
}
writeFileSync(`${process.argv[2]}/vercel.json`, JSON.stringify(messages) + "\n");
writeFileSync(`${process.argv[2]}/vercel.ui.json`, JSON.stringify(ui) + "\n");
