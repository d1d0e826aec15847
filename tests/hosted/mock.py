"""A scripted HTTP server on loopback, and shorthand for putting questions to a provider."""

import asyncio
import json
import threading
from dataclasses import dataclass
from email.message import Message
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rubricate.core.errors import RubricateError
from rubricate.core.question import Question, slots_schema
from rubricate.judges.providers.base import RejectedError
from rubricate.judges.providers.hosted import hosted_provider

KEY = "sk-test/4f9a+Zq81x-private"
ANSWER = json.dumps({"c1": {"evidence": "It does.", "verdict": "yes", "confidence": "clear"}})


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, data)
        self.server.requests.append(request)
        answer = self.server.answer
        status, body, *headers = answer(request) if callable(answer) else answer
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **dict(*headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class MockServer(ThreadingHTTPServer):
    """Set `answer` to (status, body) or (status, body, headers), or to a function from a Request to one."""

    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = (500, {})
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def question(**fields):
    usual = {"kind": "criteria_met", "material": "MATERIAL", "task": "TASK", "schema": slots_schema(1, ["yes", "no"])}
    return Question(**{**usual, **fields})


def provider_at(server, kind="openai", model="m", api_key_env=None):
    return hosted_provider(kind, model, base_url=server.url, api_key_env=api_key_env)


def running(provider, work):
    async def run():
        try:
            return await work()
        finally:
            await provider.close()

    return asyncio.run(run())


async def complete(provider, asked, max_tokens):
    attempt = partial(provider.complete, asked)
    while True:
        try:
            return await attempt(max_tokens)
        except RejectedError as rejection:
            attempt = rejection.again


def ask(provider, asked=None, max_tokens=2048):
    """The Reply, or the error that was raised in its place."""

    async def work():
        try:
            await provider.start()
            return await complete(provider, asked or question(), max_tokens)
        except RubricateError as error:
            return error

    return running(provider, work)
