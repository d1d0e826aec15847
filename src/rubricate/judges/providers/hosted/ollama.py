"""Ollama's own API. Its OpenAI-compatible one cuts long prompts without saying so."""

import os
import re
import string

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.question import Json, Question
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.hosted.base import HostedProvider
from rubricate.judges.providers.hosted.wire import (
    ChatRequest,
    base64_of,
    check_read_whole,
    count,
    no_json_mode,
    schema_in_prompt,
    stopped,
)

CLOUD = "https://ollama.com"
LEAST_WINDOW, MOST_WINDOW = 8192, 262_144  # Ollama lowers a window that is larger than the model's
TOKENS_AN_IMAGE = 1500

JSON_MODE = schema_in_prompt("format|schema|structured output")
NO_FORMAT = no_json_mode("format|structured output")

_A_TOKEN_EACH = (string.digits + string.punctuation).encode()


class OllamaProvider(HostedProvider):
    kind = "ollama"
    key_variables = ("OLLAMA_API_KEY",)
    fallbacks = (JSON_MODE, NO_FORMAT)

    def __init__(self, model: str | None, base_url: str | None, api_key_env: str | None):
        url = base_url or _address(os.environ.get("OLLAMA_HOST", "").strip())
        super().__init__(self.required(model), url, api_key_env, home=CLOUD, route="/v1|/api(/chat)?")
        self._window = LEAST_WINDOW

    def path(self, model: str) -> str:
        return "/api/chat"

    async def request_for(self, question: Question, max_tokens: int) -> ChatRequest:
        request = await super().request_for(question, max_tokens)
        text = f"{question.system or ''}{question.history or ''}{question.prompt}".encode()
        words = len(text.translate(None, _A_TOKEN_EACH))
        needed = words // 3 + len(text) - words + TOKENS_AN_IMAGE * len(_images(request)) + max_tokens
        return replace(request, window=min(max(self._window, 1 << (needed - 1).bit_length()), MOST_WINDOW))

    def learn(self, request: ChatRequest, *, answered: bool) -> None:
        super().learn(request, answered=answered)
        if answered:
            # Each change of window reloads the model, so it only grows.
            self._window = max(self._window, request.window)

    def body(self, request: ChatRequest) -> Json:
        question, fallbacks = request.question, request.fallbacks
        in_cloud = self.at_home or request.model.endswith((":cloud", "-cloud"))  # which ignores `format`
        # Images travel apart from the text, so the captions of a clip's frames are listed in the same order.
        captions = "".join(f"{part}\n" for part in request.media if isinstance(part, str))
        text = captions + "".join(request.texts(spell_schema=in_cloud or not request.takes_schema))
        message: Json = {"role": "user", "content": text}
        if images := _images(request):
            message["images"] = [base64_of(image) for image in images]
        system = [{"role": "system", "content": question.system}] if question.system else []
        body: Json = {
            "model": request.model,
            "messages": [*system, *question.history, message],
            "stream": False,
            "truncate": False,
            "shift": False,
            "options": {"num_ctx": request.window, "num_predict": request.max_tokens, **question.generation()},
        }
        if question.schema and NO_FORMAT not in fallbacks:
            body["format"] = question.schema if request.takes_schema else "json"
        return body

    def read(self, body: Json) -> Reply:
        reply = Reply(body["message"].get("content") or "", count(body, "prompt_eval_count"), count(body, "eval_count"))
        return stopped(reply, body.get("done_reason"), {"stop": None, "length": "cut_off"})

    def check_prompt(self, question: Question, tokens_read: int, body: Json) -> None:
        check_read_whole(question, tokens_read, exact=True)  # old releases ignore `truncate`

    def model_advice(self, model: str) -> str:
        return f"Download it with `ollama pull {model}`."


def _images(request: ChatRequest) -> list[Media]:
    return [part for part in request.media if isinstance(part, Media)]


def _address(host: str) -> str:
    """OLLAMA_HOST may leave out the scheme, the host or the port. It is also what the server listens on."""
    if "://" not in host:
        name, slash, path = host.partition("/")
        host = f"http://{name}{'' if re.search(r':[0-9]+$', name) else ':11434'}{slash}{path}"
    return re.sub(r"://(0\.0\.0\.0)?:", "://127.0.0.1:", host, count=1)
