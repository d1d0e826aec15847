"""`hf:ORG/NAME`: an open chat or vision model, run in this process."""

import asyncio
import hashlib
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.question import Question
from rubricate.judges.calls.activity import Tell, activity_listener
from rubricate.judges.providers.base import Provider, Reply
from rubricate.judges.providers.local.hf.schemas import BOUNDS
from rubricate.judges.providers.local.models import Batcher, require_local
from rubricate.media import prepare_media

if TYPE_CHECKING:
    from rubricate.judges.providers.local.hf.engine import Engine, GenerationRequest

METHOD = 1  # goes up whenever a change in this package changes replies, so that cached ones are not reused

# Calls are gathered by a rough size in characters. The engine then batches them by their real size in tokens.
GATHERED_SIZE, IMAGE_SIZE = 256_000, 4000
# Rows in flight advance together. A CPU gains little from more than these, and would finish none for a long time.
CPU_ROWS, GPU_ROWS = 8, 64
_SAMPLES, _SAMPLE_BYTES = 1024, 4096


class HuggingFaceProvider(Provider):
    in_process = True
    rows_in_flight: int = 1  # it grows with each reply, so that the first rows finish early
    _most_rows = CPU_ROWS
    _batcher: "Batcher[GenerationRequest, None] | None" = None
    _sees = False
    _version: str | None = None

    def __init__(self, model_name: str):
        if not model_name:
            raise UsageError("The hf judge needs a model, as in hf:ORG/NAME or hf:FOLDER.")
        self.spec = f"hf:{model_name}"
        self._name = model_name

    def address(self) -> str:
        return f"{self.spec} {METHOD} {BOUNDS}{self._contents}"

    @cached_property
    def _contents(self) -> str:
        """What tells a folder's model from the one that was there before. The Hub's are told apart by commit."""
        try:
            return f" {_folder_digest(Path(self._name))}"
        except OSError:  # no such folder, or one whose fault loading will explain
            return ""

    async def start(self) -> None:
        require_local(self.spec, "llguidance")
        engine = await asyncio.to_thread(_load, self._name, activity_listener.get())
        self._most_rows = CPU_ROWS if engine.on_cpu else GPU_ROWS
        self._version = None if self._contents else _hub_version(self._name)
        self._batcher, self._sees = Batcher(engine.answer, _size, GATHERED_SIZE), engine.sees

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        from rubricate.judges.providers.local.hf.engine import GenerationRequest

        assert self._batcher, "start() comes first"
        if question.media and not self._sees:
            raise JudgeError("unsupported", f"{self.spec} reads only text, so it cannot judge an image or video.")
        call = GenerationRequest(question, await prepare_media(question.media, video=False), max_tokens, Future())
        answered, batch = asyncio.wrap_future(call.outcome), asyncio.create_task(self._batcher.submit(call))
        try:
            # A reply is not kept waiting for the rest of its batch.
            either: list[asyncio.Future[Any]] = [answered, batch]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not call.outcome.done():
                batch.result()  # raises what ended it
        finally:
            batch.cancel()
            answered.cancel()
            call.outcome.cancel()  # after Ctrl-C, the model stops at its next token
        self.rows_in_flight = min(self.rows_in_flight + 1, self._most_rows)
        if isinstance(outcome := call.outcome.result(), JudgeError):
            raise outcome
        return replace(outcome, model=self._version)

    async def close(self) -> None:
        if self._batcher:
            self._batcher.close()
            self._batcher = None


def _load(name: str, tell: Tell) -> "Engine":
    from rubricate.judges.providers.local.hf.engine import Engine

    return Engine.load(name, tell)


def _hub_version(name: str) -> str | None:
    """The name and commit of a model that has just been loaded from the Hub, which files it under that commit."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json")
    return f"{name}@{Path(config).parent.name[:12]}" if isinstance(config, str) else None


def _folder_digest(folder: Path) -> str:
    """A hash of a model's weights and settings. A large file is sampled, since training changes it throughout."""
    found = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in (".safetensors", ".bin", ".json", ".jinja") and path.is_file():
            size = path.stat().st_size
            with path.open("rb") as file:
                for offset in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
                    file.seek(offset)
                    found.update(file.read(_SAMPLE_BYTES))
    return found.hexdigest()


def _size(call: "GenerationRequest") -> int:
    return len(call.question.prompt) + IMAGE_SIZE * sum(not isinstance(part, str) for part in call.media)
