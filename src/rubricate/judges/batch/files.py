"""The two files of a batch folder, in OpenAI's batch format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from rubricate.core.errors import InputError, JudgeError
from rubricate.core.text import option
from rubricate.core.value import to_json
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.providers.hosted.batches import BatchRequest, openai_line
from rubricate.judges.providers.hosted.openai import OpenaiProvider, read_chat_reply
from rubricate.judges.providers.hosted.wire import ChatRequest, Fallback

_MOST_REQUESTS, _MOST_BYTES = 50_000, 200_000_000  # in one of OpenAI's batches


class _LineResponse(msgspec.Struct):
    status_code: int = 200
    body: Any = None


class _Line(msgspec.Struct):
    custom_id: str
    response: _LineResponse | None = None
    error: Any = None


class ResponsesFile:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "responses.jsonl"
        self._unreadable = self._first_unreadable = 0

    def __iter__(self) -> Iterator[tuple[str, Reply | JudgeError]]:
        if not self.path.exists():
            return
        decode = msgspec.json.Decoder(_Line, strict=False).decode
        read = 0
        with self.path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, text in enumerate(file, 1):
                try:
                    line = decode(text)
                except (ValueError, RecursionError):
                    if text.strip():
                        self._unreadable += 1
                        self._first_unreadable = self._first_unreadable or number
                else:
                    read += 1
                    yield line.custom_id, _reply(line)
        if self._unreadable and not read:
            raise InputError(
                f"{self.path}, line {self._first_unreadable}: this is not a batch output file. It should be UTF-8, "
                'with one JSON object a line, each with "custom_id" and "response".'
            )

    def notes(self) -> list[str]:
        if not self._unreadable:
            return []
        return [
            f"Lines of {self.path} that are not readable: {self._unreadable:,}, from line {self._first_unreadable}."
        ]


def _reply(line: _Line) -> Reply | JudgeError:
    try:
        if line.error or not line.response:
            return read_chat_reply({"error": line.error or "the line has no response"})
        reply = read_chat_reply(line.response.body, line.response.status_code)
    except JudgeError as error:
        return error
    return reply if line.response.status_code < 300 else JudgeError("unavailable", f"HTTP {line.response.status_code}")


class RequestsFile:
    """The calls still needed. The file is replaced only when a run ends well."""

    def __init__(self, folder: Path) -> None:
        self._path, self._draft_path = folder / "requests.jsonl", folder / "requests.jsonl.part"
        self._draft: BinaryIO | None = None
        self._count = self._size = 0
        self._models: set[str] = set()

    def fallbacks(self, provider: Provider) -> tuple[Fallback, ...]:
        return OpenaiProvider.fallbacks

    async def add(self, provider: Provider, request: BatchRequest) -> None:
        from rubricate.media import prepare_media

        question = request.question
        media = await prepare_media(question.media, video=False) if question.media else ()
        model = provider.model(question)
        chat = ChatRequest(model, question, request.max_tokens, media, request.fallbacks)
        line = to_json(openai_line(provider, request.custom_id, chat, with_secrets=False))
        self._draft = self._draft or self._draft_path.open("wb")
        self._size += self._draft.write(line + b"\n")
        self._count += 1
        self._models.add(model)

    async def finish(self) -> None:
        if self._draft:
            self._draft.close()
            self._draft_path.replace(self._path)
        else:
            self._path.unlink(missing_ok=True)  # or its requests might be paid for again

    def close(self) -> None:
        if self._draft:
            self._draft_path.unlink(missing_ok=True)
            self._draft.close()

    def notes(self) -> list[str]:
        if not self._count:
            return []
        notes = [
            f"Requests written to {self._path}: {self._count:,}. Have them answered, save the output as "
            f"{self._path.with_name('responses.jsonl')}, and run the same command again."
        ]
        if len(self._models) > 1 or self._count > _MOST_REQUESTS or self._size > _MOST_BYTES:
            notes.append(
                f"OpenAI takes one model, {_MOST_REQUESTS:,} requests and 200 MB in a batch. "
                f"For it, split this file and join the outputs, or use {option('batch_submit')}."
            )
        return notes
