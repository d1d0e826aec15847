"""A simulated LLM judge for measuring evaluation clients: speed, cost and faults.

It speaks the OpenAI chat-completions protocol on loopback and knows nothing about
any client. A request that carries a JSON schema (in ``response_format``, in a tool or,
in ``json_object`` mode, written out in a message) is answered with an instance of
that schema; any other request gets ``--text``.
The answers mean nothing: it measures plumbing, not judging quality.

    python tools/sim_judge.py --latency-ms 200 --slots 64 --fault http500=0.1

The first line on stdout is the port.

    POST /v1/chat/completions   no streaming; ``n`` and tool calls are supported
    GET  /stats                 counters since start or the last reset
    POST /reset                 zero the counters and restart the random sequence

Schema support: $ref (local), enum, const, anyOf, oneOf, allOf, type lists, properties,
required, items, prefixItems, min/maxItems, min/maxLength and numeric bounds. Not
honoured: pattern, format, multipleOf, uniqueItems, not, if/then/else. By default an
answer takes the first enum value, ``true`` and the highest number allowed (1 if
unbounded), so a client's mean score is constant and any bias from faults shows.

Random draws depend on the seed, the request body and how many times that body has
been seen. A run is therefore repeatable whatever the arrival order, and a retry gets
a fresh draw.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import hashlib
import json
import math
import random
import re
import signal
import socket
import struct
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson
from aiohttp import web

Json = dict[str, Any]

FAULTS = {
    "http500": "HTTP 500",
    "http429": "HTTP 429 whatever the rate, as from a busy shared pool",
    "reset": "TCP reset with no response",
    "hang": "silence for --hang-s seconds, then a TCP reset",
    "malformed": "content that is not valid JSON, finish_reason=stop",
    "truncated": "first half of the content, finish_reason=length",
    "empty": "HTTP 200 with no choices",
    "refusal": "null content and a refusal message",
    "filter": "null content, finish_reason=content_filter",
    "fenced": "valid content inside a markdown fence",
}
SHALLOW_DEPTH = 8  # Deeper than this, only what is required: ends recursive schemas.
MAX_DEPTH = 64
MAX_CHOICES = 128


@dataclass(frozen=True)
class Config:
    port: int
    latency_ms: float
    latency_sigma: float
    slots: int
    rps: float
    retry_after: int
    faults: dict[str, float]
    hang_s: float
    outage_after: int
    outage_s: float
    seed: int
    array_len: int
    string: str
    text: str
    models: list[str]
    random_values: bool


@dataclass
class Stats:
    requests: int = 0
    completions: int = 0  # Choices returned: a request with n=3 counts three.
    status: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    input_chars: int = 0  # Message text and schema_chars, of requests answered 200.
    schema_chars: int = 0  # Compact JSON of response_format and tools.
    output_chars: int = 0
    repeated_answers: int = 0  # 200s for a body that already had a fault-free 200.
    in_flight: int = 0
    peak_concurrency: int = 0  # Includes requests queued for a slot.
    first_request_time: float | None = None  # Unix seconds.
    last_request_time: float | None = None
    last_response_time: float | None = None


def is_null(schema: Json | bool) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "null"


class Instances:
    """Builds instances of one JSON schema."""

    def __init__(self, root: Json, config: Config, rng: random.Random) -> None:
        self.root, self.config, self.rng = root, config, rng

    def build(self, schema: Json | bool, depth: int = 0, index: int = 0) -> Any:
        """An instance; ``index`` is the position in the nearest enclosing array."""
        if depth > MAX_DEPTH:
            raise ValueError("schema recurses without end")
        if isinstance(schema, bool):
            return self.config.string
        schema = self._flatten(schema)
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            return self._pick(schema["enum"])
        deep = depth > SHALLOW_DEPTH
        for key in ("anyOf", "oneOf"):
            if key in schema:
                # Prefer a value to null, except when deep, where null ends the recursion.
                options = sorted(schema[key], key=lambda s: is_null(s) != deep)
                rest = {k: v for k, v in schema.items() if k != key}
                return self.build({"allOf": [rest, options[0]]}, depth + 1, index)
        kind = schema.get("type", "object" if "properties" in schema else "string")
        if isinstance(kind, list):
            kind = min(kind, key=lambda k: (k == "null") != deep)
        match kind:
            case "object":
                properties, required = schema.get("properties", {}), schema.get("required", [])
                extra = schema.get("additionalProperties", True)
                names = required if deep else dict.fromkeys([*properties, *required])
                return {n: self.build(properties.get(n, extra), depth + 1, index) for n in names}
            case "array":
                return self._array(schema, depth)
            case "integer" | "number":
                return self._number(schema, integer=kind == "integer")
            case "boolean":
                return self._pick([True, False])
            case "null":
                return None
            case _:
                padded = self.config.string.replace("{i}", str(index)).ljust(schema.get("minLength", 0), ".")
                return padded[: schema.get("maxLength")]

    def _flatten(self, schema: Json) -> Json:
        """Inline $ref and allOf at the top level of a schema."""
        if "$ref" not in schema and "allOf" not in schema:
            return schema
        parts = list(schema.get("allOf", []))
        if "$ref" in schema:
            if not schema["$ref"].startswith("#"):
                raise ValueError("only local $ref is supported")
            target: Any = self.root
            for step in schema["$ref"].split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
            parts.append(target)
        merged = {k: v for k, v in schema.items() if k not in ("$ref", "allOf")}
        for part in (self._flatten(p) for p in parts if isinstance(p, dict)):
            properties = part.get("properties", {}) | merged.get("properties", {})
            required = [*part.get("required", []), *merged.get("required", [])]
            merged = part | merged | {"required": required}
            if properties:
                merged["properties"] = properties
        return merged

    def _array(self, schema: Json, depth: int) -> list[Any]:
        prefix, items = schema.get("prefixItems", []), schema.get("items", True)
        wanted = len(prefix) or (0 if depth > SHALLOW_DEPTH else self.config.array_len)
        most = len(prefix) if items is False else schema.get("maxItems", sys.maxsize)
        length = min(max(wanted, schema.get("minItems", 0)), most)
        return [self.build(prefix[i] if i < len(prefix) else items, depth + 1, i) for i in range(length)]

    def _number(self, schema: Json, *, integer: bool) -> float:
        low, high = schema.get("minimum", -math.inf), schema.get("maximum", math.inf)
        if "exclusiveMinimum" in schema:
            low = max(low, math.nextafter(schema["exclusiveMinimum"], math.inf))
        if "exclusiveMaximum" in schema:
            high = min(high, math.nextafter(schema["exclusiveMaximum"], -math.inf))
        if high == math.inf:
            high = math.ceil(max(low, 1))
        if low == -math.inf:
            low = math.floor(min(high, 0))
        if integer:
            low, high = math.ceil(low), math.floor(high)
            return self.rng.randint(low, high) if self.config.random_values else int(high)
        return self.rng.uniform(low, high) if self.config.random_values else float(high)

    def _pick(self, values: list[Any]) -> Any:
        return self.rng.choice(values) if self.config.random_values else values[0]


def reply(body: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(body), status=status, content_type="application/json")


def error(status: int, kind: str, message: str) -> web.Response:
    return reply({"error": {"message": message, "type": kind, "param": None, "code": kind}}, status)


def message_texts(messages: list[Json]) -> Iterator[str]:
    for message in messages:
        content = message.get("content") or ""
        yield from [content] if isinstance(content, str) else (part.get("text", "") for part in content)
        yield from (call["function"]["arguments"] for call in message.get("tool_calls") or [])


def schema_in_messages(messages: list[Json]) -> Json | None:
    """The first JSON object in the text that looks like the schema of an object."""
    decoder = json.JSONDecoder()
    for text in message_texts(messages):
        for match in re.finditer(r'\{\s*"', text):
            with contextlib.suppress(ValueError):
                found: Json = decoder.raw_decode(text, match.start())[0]
                if found.get("type") == "object" and "properties" in found:
                    return found
    return None


def requested_output(body: Json) -> tuple[Json | None, str | None]:
    """The schema to answer with, if any, and the name of the tool to call, if any."""
    tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools") or []}
    choice = body.get("tool_choice")
    response_format = body.get("response_format") or {}
    if isinstance(choice, dict):
        name = choice["function"]["name"]
    elif response_format.get("type") == "json_schema" and choice != "required":
        return response_format["json_schema"]["schema"], None
    elif tools and choice != "none":
        name = next(iter(tools))
    elif response_format.get("type") == "json_object":
        return schema_in_messages(body["messages"]), None
    else:
        return None, None
    return tools[name].get("parameters") or {"type": "object"}, name


class Judge:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.slots = asyncio.Semaphore(config.slots or sys.maxsize)
        self._clear()

    def _clear(self) -> None:
        self.stats = Stats()
        self.seen: Counter[bytes] = Counter()
        self.answered: set[bytes] = set()
        self.instances: dict[bytes, str] = {}
        self.tokens, self.refilled = max(self.config.rps, 1), time.monotonic()
        self.outage_ends: float | None = None
        self.cpu_start = time.process_time()

    async def get_stats(self, _: web.Request) -> web.Response:
        cpu = time.process_time() - self.cpu_start
        return reply(vars(self.stats) | {"distinct_requests": len(self.seen), "server_cpu_s": cpu})

    async def reset(self, _: web.Request) -> web.Response:
        self._clear()
        return reply({"ok": True})

    async def chat(self, request: web.Request) -> web.Response:
        stats = self.stats  # A request in flight across a reset stays in the old counters.
        stats.requests += 1
        stats.last_request_time = time.time()
        stats.first_request_time = stats.first_request_time or stats.last_request_time
        stats.in_flight += 1
        stats.peak_concurrency = max(stats.peak_concurrency, stats.in_flight)
        try:
            response = await self._respond(request, stats)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as exc:
            response = error(400, "invalid_request_error", f"{type(exc).__name__}: {exc}")
        except ConnectionError:
            response = None
        finally:
            stats.in_flight -= 1
            stats.last_response_time = time.time()
        stats.status["dropped" if response is None else str(response.status)] += 1
        if response is not None:
            return response
        if (transport := request.transport) is not None:
            with contextlib.suppress(OSError):  # Zero linger turns the close into a reset.
                sock = transport.get_extra_info("socket")
                sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            transport.abort()
        return web.Response()

    async def _respond(self, request: web.Request, stats: Stats) -> web.Response | None:
        """The response to send, or None to drop the connection."""
        config = self.config
        raw = await request.read()
        if config.outage_s and stats.requests > config.outage_after:
            self.outage_ends = self.outage_ends or time.monotonic() + config.outage_s
            if time.monotonic() < self.outage_ends:
                return error(503, "server_error", "Simulated outage.")
        if not self._admit():
            response = error(429, "rate_limit_exceeded", "Rate limit reached for requests.")
            response.headers["Retry-After"] = str(config.retry_after)
            return response
        body = orjson.loads(raw)
        if body.get("stream"):
            raise ValueError("streaming is not simulated")
        digest = hashlib.sha256(raw).digest()[:12]
        self.seen[digest] += 1
        rng = random.Random(b"%d:%d:%b" % (config.seed, self.seen[digest], digest))
        fault = self._draw_fault(rng)
        if fault:
            stats.faults[fault] += 1
        if fault == "http500":
            return error(500, "server_error", "Simulated server error.")
        if fault == "http429":
            return error(429, "rate_limit_exceeded", "Resource exhausted, please try again later.")
        if fault == "hang":
            await asyncio.sleep(config.hang_s)
        if fault in ("hang", "reset"):
            return None

        prompt_chars = sum(map(len, message_texts(body["messages"])))
        schema_chars = sum(len(orjson.dumps(body[k]).decode()) for k in ("response_format", "tools") if body.get(k))
        n = body.get("n") or 1
        if not 1 <= n <= MAX_CHOICES:
            raise ValueError(f"n must be between 1 and {MAX_CHOICES}")
        schema, tool = requested_output(body)
        built = [] if fault == "empty" else [self._choice(i, schema, tool, fault, rng) for i in range(n)]
        if config.latency_ms:
            async with self.slots:
                await asyncio.sleep(config.latency_ms / 1000 * rng.lognormvariate(0, config.latency_sigma))

        input_chars, output_chars = prompt_chars + schema_chars, sum(chars for _, chars in built)
        stats.completions += len(built)
        stats.input_chars += input_chars
        stats.schema_chars += schema_chars
        stats.output_chars += output_chars
        stats.repeated_answers += digest in self.answered
        if not fault:
            self.answered.add(digest)
        tokens_in, tokens_out = math.ceil(input_chars / 4), math.ceil(output_chars / 4)
        return reply(
            {
                "id": f"chatcmpl-{rng.getrandbits(64):016x}",
                "object": "chat.completion",
                "created": int(time.time()),
                "model": rng.choice(config.models) if config.models else body.get("model", "sim"),
                "choices": [choice for choice, _ in built],
                "usage": {
                    "prompt_tokens": tokens_in,
                    "completion_tokens": tokens_out,
                    "total_tokens": tokens_in + tokens_out,
                },
            }
        )

    def _admit(self) -> bool:
        """A token bucket that holds one second's worth of requests."""
        if not (rps := self.config.rps):
            return True
        now = time.monotonic()
        self.tokens = min(max(rps, 1), self.tokens + (now - self.refilled) * rps)
        self.refilled = now
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True

    def _draw_fault(self, rng: random.Random) -> str | None:
        draw = rng.random()
        for name, rate in self.config.faults.items():
            if (draw := draw - rate) < 0:
                return name
        return None

    def _instance(self, schema: Json, rng: random.Random) -> str:
        """Without random values a schema always has the same instance, which is built once."""
        key = orjson.dumps(schema)
        if self.config.random_values or key not in self.instances:
            self.instances[key] = orjson.dumps(Instances(schema, self.config, rng).build(schema)).decode()
        return self.instances[key]

    def _choice(
        self, index: int, schema: Json | None, tool: str | None, fault: str | None, rng: random.Random
    ) -> tuple[Json, int]:
        """One choice and its length in characters."""
        text = self.config.text
        if schema is not None:
            text = self._instance(schema, rng)
        finish = "tool_calls" if tool else "stop"
        if fault == "malformed":  # Beyond the usual repairs: no quotes, colons or closing brace.
            text = "{" + text.translate(str.maketrans("", "", '{}":'))
        elif fault == "truncated":
            text, finish = text[: len(text) // 2], "length"
        elif fault == "fenced":
            text = f"```json\n{text}\n```"

        message: Json = {"role": "assistant", "content": None, "refusal": None}
        if fault == "refusal":
            text = message["refusal"] = "I'm sorry, I can't help with that."
            finish = "stop"
        elif fault == "filter":
            text, finish = "", "content_filter"
        elif tool:
            call_id = f"call_{rng.getrandbits(64):016x}"
            message["tool_calls"] = [{"id": call_id, "type": "function", "function": {"name": tool, "arguments": text}}]
        else:
            message["content"] = text
        return {"index": index, "message": message, "logprobs": None, "finish_reason": finish}, len(text)


def parse_fault(spec: str) -> tuple[str, float]:
    name, _, rate = spec.partition("=")
    if name not in FAULTS or not 0 <= float(rate) <= 1:
        raise argparse.ArgumentTypeError(f"expected KIND=RATE, RATE in [0, 1], KIND in: {', '.join(FAULTS)}")
    return name, float(rate)


def parse_args() -> Config:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="faults:\n" + "\n".join(f"  {name:<10} {what}" for name, what in FAULTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--port", type=int, default=0, help="default: any free port")
    add("--latency-ms", type=float, default=0, help="median time to answer")
    add("--latency-sigma", type=float, default=0, help="lognormal sigma; 0 is a fixed latency")
    add("--slots", type=int, default=0, help="requests served at once, the rest queue; 0 is unlimited")
    add("--rps", type=float, default=0, help="requests per second before 429; 0 is unlimited")
    add("--retry-after", type=int, default=1, help="seconds in the Retry-After header")
    add("--fault", dest="faults", type=parse_fault, action="append", default=[], metavar="KIND=RATE")
    add("--hang-s", type=float, default=600, help="length of the hang fault")
    add("--outage-s", type=float, default=0, help="length of one spell of HTTP 503")
    add("--outage-after", type=int, default=0, help="requests before that spell")
    add("--seed", type=int, default=0)
    add("--array-len", type=int, default=3, help="array length where the schema allows it")
    add("--string", default="The response meets the requirement as stated.", help="free strings; {i}: the array index")
    add(
        "--model",
        dest="models",
        action="append",
        default=[],
        metavar="NAME",
        help="the model that replies name; if repeated, one at random; default: the one asked for",
    )
    add("--text", default="Yes.", help="answer to a request that has no schema")
    add("--random-values", action="store_true", help="draw enums, booleans and numbers at random")
    args = parser.parse_args()
    args.faults = dict(args.faults)
    if math.fsum(args.faults.values()) > 1:
        parser.error("fault rates add up to more than 1")
    if min(args.latency_ms, args.latency_sigma, args.slots, args.rps, args.hang_s, args.array_len) < 0:
        parser.error("durations, limits and lengths cannot be negative")
    return Config(**vars(args))


async def serve(config: Config) -> None:
    judge = Judge(config)
    app = web.Application(client_max_size=64 * 2**20)
    app.router.add_post("/v1/chat/completions", judge.chat)
    app.router.add_get("/stats", judge.get_stats)
    app.router.add_post("/reset", judge.reset)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", config.port, backlog=4096).start()
    stop = asyncio.Event()
    with contextlib.suppress(NotImplementedError):  # No signal handlers on Windows.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    print(runner.addresses[0][1], flush=True)
    try:
        await stop.wait()
    finally:
        await runner.cleanup()


def main() -> None:
    if sys.platform == "win32":
        asyncio.run(serve(parse_args()))
    else:
        import uvloop

        uvloop.run(serve(parse_args()))


if __name__ == "__main__":
    main()
