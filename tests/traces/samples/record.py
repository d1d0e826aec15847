"""Records the sample conversation through a real instrumentation, against a mock on loopback.

Run it in an environment of its own, with openai 3.77.0, httpx, opentelemetry-sdk 1.46.2,
opentelemetry-exporter-otlp-proto-common, opentelemetry-instrumentation-openai-v2 2.4b0,
opentelemetry-util-genai 0.4b0 and openinference-instrumentation-openai 0.1.81:

    python record.py opentelemetry-events | opentelemetry-attributes | opentelemetry-no-content | openinference
"""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.common.log_encoder import encode_logs
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

HERE = Path(__file__).parent
CHAT = json.loads((HERE / "openai-chat.json").read_text(encoding="utf-8"))
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
SETTINGS = {
    "opentelemetry-events": {CAPTURE: "true"},
    "opentelemetry-attributes": {CAPTURE: "span_only", "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"},
    "opentelemetry-no-content": {},
    "openinference": {},
}


class Mock(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = CHAT["messages"][len(request["messages"])]
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        body = {"id": "chatcmpl-1", "object": "chat.completion", "created": 0, "model": "mock", "choices": [choice]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def record(name):
    os.environ.update(SETTINGS[name])
    resource = Resource({"service.name": "library-desk"})
    spans, logs = InMemorySpanExporter(), InMemoryLogRecordExporter()
    tracing, logging = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    tracing.add_span_processor(SimpleSpanProcessor(spans))
    logging.add_log_record_processor(SimpleLogRecordProcessor(logs))
    if name == "openinference":
        from openinference.instrumentation.openai import OpenAIInstrumentor
    else:
        from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
    OpenAIInstrumentor().instrument(tracer_provider=tracing, logger_provider=logging)

    server = HTTPServer(("127.0.0.1", 0), Mock)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    client = OpenAI(base_url=f"http://127.0.0.1:{server.server_port}/v1", api_key="unused")
    for index, message in enumerate(CHAT["messages"]):
        if message["role"] == "assistant":
            client.chat.completions.create(model="mock", messages=CHAT["messages"][:index], tools=CHAT["tools"])
    server.shutdown()

    finished, events = spans.get_finished_spans(), logs.get_finished_logs()
    otlp = [encode_spans([span]) for span in finished] + ([encode_logs(events)] if events else [])
    exports = {"otlp": [json.dumps(MessageToDict(envelope)) for envelope in otlp]}
    if name != "opentelemetry-no-content":
        exports["sdk"] = [item.to_json(indent=None) for item in (*finished, *events)]
    for kind, lines in exports.items():
        (HERE / "recorded" / f"{name}.{kind}.jsonl").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record(sys.argv[1])
