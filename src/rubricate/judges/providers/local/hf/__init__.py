"""`hf:ORG/NAME`: an open chat or vision model, run in this process."""

import asyncio
from threading import Event
from typing import TYPE_CHECKING

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Question
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.providers.local.hf.schemas import BOUNDS
from rubricate.judges.providers.local.models import Batcher, require_local
from rubricate.media import prepare_media

if TYPE_CHECKING:
    from rubricate.judges.providers.local.hf.engine import Engine, GenerationRequest

METHOD = 1  # goes up whenever a change in this package changes replies, so that cached ones are not reused

# Calls are gathered by a rough size in characters. The engine then batches them by their real size in tokens.
GATHERED_SIZE, IMAGE_SIZE = 256_000, 4000


class HuggingFaceProvider(Provider):
    in_process = True
    _batcher: "Batcher[GenerationRequest, Reply | JudgeError] | None" = None
    _sees = False

    def __init__(self, model_name: str):
        if not model_name:
            raise UsageError("The hf judge needs a model, as in hf:ORG/NAME or hf:FOLDER.")
        self.spec = f"hf:{model_name}"
        self._name = model_name

    def identity(self, question: Question) -> str:
        return f"{self.spec} {METHOD} {BOUNDS}"

    async def start(self) -> None:
        require_local(self.spec, "llguidance")
        engine = await asyncio.to_thread(_load, self._name)
        self._batcher, self._sees = Batcher(engine.answer, _size, GATHERED_SIZE), engine.sees

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        from rubricate.judges.providers.local.hf.engine import GenerationRequest

        assert self._batcher, "start() comes first"
        if question.media and not self._sees:
            raise JudgeError("unsupported", f"{self.spec} reads only text, so it cannot judge an image or video.")
        call = GenerationRequest(question, await prepare_media(question.media, video=False), max_tokens, Event())
        try:
            outcome = await self._batcher.submit(call)
        finally:
            call.abandoned.set()  # after Ctrl-C, the model stops at its next token
        if isinstance(outcome, JudgeError):
            raise outcome
        return outcome

    async def close(self) -> None:
        if self._batcher:
            self._batcher.close()
            self._batcher = None


def _load(name: str) -> "Engine":
    from rubricate.judges.providers.local.hf.engine import Engine

    return Engine.load(name)


def _size(call: "GenerationRequest") -> int:
    return len(call.question.prompt) + IMAGE_SIZE * sum(not isinstance(part, str) for part in call.media)
