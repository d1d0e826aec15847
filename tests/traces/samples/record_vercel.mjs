// Records the spans of Vercel's AI SDK on a scripted model, as record_agents.py does for Python's libraries.
// Run a copy in a folder that has ai 6, zod, @opentelemetry/sdk-trace-node and @opentelemetry/otlp-transformer:
//
//     node record_vercel.mjs > agent_spans/vercel.jsonl

import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";

const exporter = new InMemorySpanExporter();
const resource = resourceFromAttributes({ "service.name": "ferry" });
new NodeTracerProvider({ resource, spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

const call = (toolCallId, toolName, input) => ({ type: "tool-call", toolCallId, toolName, input: JSON.stringify(input) });
const script = [
  call("call_1", "next_ferry", { island: "Orsa" }),
  { type: "text", text: "It leaves at 14:20." },
  call("call_3", "book", { time: "14:20", seats: 2 }),
  { type: "text", text: "Sorry, the 14:20 is sold out." },
];
const model = new MockLanguageModelV3({
  doGenerate: async () => {
    const part = script.shift();
    const finishReason = { unified: part.type === "text" ? "stop" : "tool-calls" };
    return { content: [part], finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
  },
});
const tools = {
  next_ferry: tool({ inputSchema: z.object({ island: z.string() }), execute: async () => ({ departs: "14:20" }) }),
  book: tool({
    inputSchema: z.object({ time: z.string(), seats: z.number() }),
    execute: async () => {
      throw new Error("sold out");
    },
  }),
};

const settings = { model, tools, system: "You are a ferry agent.", stopWhen: stepCountIs(5) };
const messages = [];
for (const content of ["When is the next ferry to Orsa?", "Book 2 seats."]) {
  messages.push({ role: "user", content });
  const result = await generateText({ ...settings, messages, experimental_telemetry: { isEnabled: true } });
  messages.push(...result.response.messages);
}
for (const span of exporter.getFinishedSpans()) {
  for (const event of span.events) delete event.attributes["exception.stacktrace"]; // it holds this machine's paths
  console.log(new TextDecoder().decode(JsonTraceSerializer.serializeRequest([span])));
}
