"""OpenAI's and Anthropic's batch APIs, which answer within a day at half the price."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import suppress
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
from msgspec.structs import replace

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Json, Question
from rubricate.core.value import to_json
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.providers.hosted.anthropic import AnthropicProvider
from rubricate.judges.providers.hosted.base import HostedProvider
from rubricate.judges.providers.hosted.endpoint import Response
from rubricate.judges.providers.hosted.faults import error_in, read_fault
from rubricate.judges.providers.hosted.openai import OpenaiProvider, batch_body
from rubricate.judges.providers.hosted.wire import ChatRequest, Fallback


class BatchRequest(NamedTuple):
    custom_id: str  # up to 64 letters, digits, - and _
    question: Question
    max_tokens: int
    fallbacks: frozenset[Fallback] = frozenset()


BatchReplies = dict[str, Reply | JudgeError]

_MOST_RESULT_BYTES = 2**31


async def submit(
    provider: Provider, requests: Iterable[BatchRequest], on_submitted: Callable[[str, list[str]], None] | None = None
) -> list[str]:
    """Sends as many batches as the limits require, and returns their ids. The caller closes the provider.

    `on_submitted` gets each batch's id and its requests' ids at once, so that a later failure cannot lose a paid batch.
    """
    service = await _start(provider)
    batch_ids = []
    async for custom_ids, lines in service.split(requests):
        batch_ids.append(await service.create(lines))
        if on_submitted:
            on_submitted(batch_ids[-1], custom_ids)
    return batch_ids


async def collect(provider: Provider, batch_id: str) -> BatchReplies | None:
    """None until the batch has ended. A request that it never reached may be missing.

    Raises BatchFailed if the provider rejected the whole batch, and JudgeError if it could not be asked.
    """
    service = await _start(provider)
    return await service.collect(quote(batch_id, safe=""))


class BatchFailed(JudgeError):
    """The batch will never have results, so its requests have to be sent again."""


class QueueFull(BatchFailed):
    """The batch held more tokens than the account may have waiting."""

    @property
    def limit(self) -> int | None:
        found = re.search(r"Limit: (\d[\d,]{0,16})", str(self))
        return int(found[1].replace(",", "")) if found else None


def openai_line(provider: Provider, custom_id: str, request: ChatRequest, *, with_secrets: bool) -> Json:
    """A request in OpenAI's batch format, whichever provider it is for."""
    body = batch_body(request) | (provider.old_cap(request) if isinstance(provider, OpenaiProvider) else {})
    body = provider.extras.added_to(body, with_secrets=with_secrets)
    return {"custom_id": custom_id, "method": "POST", "url": "/v1/chat/completions", "body": body}


class _Service(ABC):
    most_requests: int
    most_bytes: int

    def __init__(self, provider: HostedProvider):
        self.provider = provider

    @abstractmethod
    def line(self, custom_id: str, request: ChatRequest) -> Json: ...

    @abstractmethod
    async def create(self, lines: list[bytes]) -> str: ...

    @abstractmethod
    async def collect(self, batch_id: str) -> BatchReplies | None: ...

    async def split(self, requests: Iterable[BatchRequest]) -> AsyncIterator[tuple[list[str], list[bytes]]]:
        custom_ids: list[str] = []
        lines: list[bytes] = []
        size = 0
        for custom_id, question, max_tokens, fallbacks in requests:
            request = await self.provider.request_for(question, max_tokens)
            line = to_json(self.line(custom_id, replace(request, fallbacks=fallbacks)))
            if lines and (len(lines) == self.most_requests or size + len(line) > self.most_bytes):
                yield custom_ids, lines
                custom_ids, lines, size = [], [], 0
            custom_ids.append(custom_id)
            lines.append(line)
            size += len(line) + 1
        if lines:
            yield custom_ids, lines

    async def send(self, method: str, path: str, data: Any = None) -> Response:
        response = await self.provider.endpoint.send(method, path, data, _MOST_RESULT_BYTES)
        if response.status < 300:
            return response
        fault = self.provider.fault(response)
        if fault.meaning() != "not_found":
            raise self.provider.error(fault, model=self.provider.spec)
        raise UsageError(f"{self.provider.endpoint.address} has no batch API, or not this batch ({fault.said}).")

    async def fetch(self, method: str, path: str, data: Any = None) -> Json:
        body = (await self.send(method, path, data)).json()
        if not (isinstance(body, dict) and isinstance(body.get("id"), str)):
            raise JudgeError("unavailable", f"{self.provider.endpoint.address}{path} sent a reply with no id.")
        return body

    def failure(self, status: int, body: Any) -> JudgeError:
        return read_fault(status, body, redact=self.provider.endpoint.redact).for_one_question()


class _OpenaiService(_Service):
    most_requests, most_bytes = 50_000, 199_000_000

    def line(self, custom_id: str, request: ChatRequest) -> Json:
        return openai_line(self.provider, custom_id, request, with_secrets=True)

    async def create(self, lines: list[bytes]) -> str:
        import aiohttp

        form = aiohttp.FormData({"purpose": "batch"})
        form.add_field("file", BytesIO(b"\n".join([*lines, b""])), filename="requests.jsonl")
        file = await self.fetch("POST", "/files", form)
        order = {"input_file_id": file["id"], "endpoint": "/v1/chat/completions", "completion_window": "24h"}
        return str((await self.fetch("POST", "/batches", to_json(order)))["id"])

    async def collect(self, batch_id: str) -> BatchReplies | None:
        batch = await self.fetch("GET", f"/batches/{batch_id}")
        if batch.get("status") not in ("completed", "expired", "cancelled", "failed"):
            return None
        files = [file for name in ("error_file_id", "output_file_id") if (file := batch.get(name))]
        if batch["status"] == "failed" and not files:
            errors = (batch.get("errors") or {}).get("data") or ["no reason was given"]
            cause = self.failure(400, {"error": errors[0]})
            is_full = re.search("token_limit_exceeded|enqueued token", to_json(errors[0]).decode().lower())
            raise (QueueFull if is_full else BatchFailed)(cause.kind, f"The batch {batch_id} failed: {cause}")
        replies: BatchReplies = {}
        for file in files:
            for line in _lines(await self.send("GET", f"/files/{quote(file, safe='')}/content")):
                response = line.get("response") or {"body": line}
                status, body = response.get("status_code") or 200, response.get("body")
                failed = status >= 300 or error_in(body)
                replies[line["custom_id"]] = self.failure(status, body) if failed else self.provider.reply(body)
        return replies


class _AnthropicService(_Service):
    most_requests, most_bytes = 100_000, 255_000_000

    def line(self, custom_id: str, request: ChatRequest) -> Json:
        return {"custom_id": custom_id, "params": self.provider.extras.added_to(self.provider.body(request))}

    async def create(self, lines: list[bytes]) -> str:
        return str((await self.fetch("POST", "/v1/messages/batches", b'{"requests":[%b]}' % b",".join(lines)))["id"])

    async def collect(self, batch_id: str) -> BatchReplies | None:
        path = f"/v1/messages/batches/{batch_id}"
        if (await self.fetch("GET", path)).get("processing_status") != "ended":
            return None
        # Not the batch's results_url: the key goes to no address that a reply chose.
        lines = _lines(await self.send("GET", f"{path}/results"))
        return {line["custom_id"]: self._reply(line.get("result") or {}) for line in lines}

    def _reply(self, result: Json) -> Reply | JudgeError:
        if result.get("type") == "succeeded":
            return self.provider.reply(result.get("message"))
        if result.get("type") == "errored":
            return self.failure(200, result.get("error"))
        return JudgeError("unavailable", f"The batch did not run this request ({result.get('type')}).")


async def _start(provider: Provider) -> _Service:
    if not isinstance(provider, OpenaiProvider | AnthropicProvider):
        raise UsageError(f"Batches can be submitted to openai and anthropic, but not to {provider.spec}.")
    await provider.start()
    return _OpenaiService(provider) if isinstance(provider, OpenaiProvider) else _AnthropicService(provider)


def _lines(response: Response) -> Iterator[Json]:
    """One unreadable line leaves one request unanswered, and does not lose the rest."""
    for text in BytesIO(response.body):
        with suppress(ValueError):
            line = msgspec.json.decode(text, type=Json)
            if isinstance(line.get("custom_id"), str):
                yield line
