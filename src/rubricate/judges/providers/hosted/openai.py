"""OpenAI's chat completions, and any server that speaks them."""

import os
import re
from typing import Any

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.json import json_or_text
from rubricate.core.question import Json, Question
from rubricate.core.value import digest
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.hosted.base import HostedProvider
from rubricate.judges.providers.hosted.faults import error_in, read_fault
from rubricate.judges.providers.hosted.wire import (
    ChatRequest,
    Fallback,
    base64_of,
    check_read_whole,
    count,
    no_json_mode,
    read_safely,
    schema_in_prompt,
    stopped,
)

HOME = "https://api.openai.com/v1"

NEW_CAP = Fallback(r"\bmax_tokens\b", "rejected max_tokens, so only max_completion_tokens was sent")
OLD_CAP = Fallback("max_completion_tokens", "rejected max_completion_tokens, so max_tokens was sent")
NO_STORE = Fallback(r"\bstore\b", "rejected store=false, so it was left out")
NO_CACHE_HINTS = Fallback("prompt_cache", "rejected prompt cache settings, so they were left out")
JSON_MODE = schema_in_prompt(r"response.?format|schema|structured output|grammar")
NO_FORMAT = no_json_mode(r"response.?format|json.(object|mode)|structured output|grammar")

_STOPS = {
    **dict.fromkeys(("stop", "eos", "eos_token", "stop_sequence")),
    **dict.fromkeys(("length", "model_length"), "cut_off"),
    "content_filter": "blocked",
}


class OpenaiProvider(HostedProvider):
    kind = "openai"
    example = "gpt-6-luna"
    key_variables = ("OPENAI_API_KEY",)
    fallbacks = (NEW_CAP, OLD_CAP, NO_STORE, NO_CACHE_HINTS, JSON_MODE, NO_FORMAT)

    def __init__(self, model: str | None, base_url: str | None, api_key_env: str | None):
        url = base_url or os.environ.get("OPENAI_BASE_URL") or HOME
        super().__init__(self.required(model), url, api_key_env, home=HOME, vendor="openai", route="/chat/completions")

    def path(self, model: str) -> str:
        return "/chat/completions"

    def body(self, request: ChatRequest) -> Json:
        return request_body(request, cache_hints=self.at_home) | self.old_cap(request)

    def old_cap(self, request: ChatRequest) -> Json:
        """The token limit under its older name too, since some hosts ignore the newer without a word."""
        return {} if self.at_home or NEW_CAP in request.fallbacks else {"max_tokens": request.max_tokens}

    def read(self, body: Json) -> Reply:
        return read_completion(body)

    def check_prompt(self, question: Question, tokens_read: int, body: Json) -> None:
        if not self.at_home:
            check_read_whole(question, tokens_read, exact=body.get("system_fingerprint") == "fp_ollama")

    def model_advice(self, model: str) -> str:
        return "Check the model's name and the address, which usually ends in /v1."


def batch_body(request: ChatRequest) -> Json:
    """A rejection costs a batch a whole round, so cache hints go only to models that take them: gpt-5.6 and later."""
    version = re.match(r"gpt-(\d)(?:\.(\d+))?(?!\d)", request.model)
    return request_body(request, cache_hints=bool(version and (int(version[1]), int(version[2] or 0)) >= (5, 6)))


def read_chat_reply(body: Any, status: int = 200) -> Reply:
    """The reply in a batch file. Raises JudgeError if the body is an error."""
    if not error_in(body):
        return read_safely(read_completion, body)
    raise read_fault(status, body).for_one_question()


def request_body(request: ChatRequest, *, cache_hints: bool = False) -> Json:
    question, fallbacks, takes_schema = request.question, request.fallbacks, request.takes_schema
    texts = request.texts(spell_schema=not takes_schema)
    cache_hints = cache_hints and NO_CACHE_HINTS not in fallbacks
    content: str | list[Json]
    if cache_hints and len(texts) > 1:
        content = [_part(part) for part in (*request.media, *texts)]
        content[-2]["prompt_cache_breakpoint"] = {"mode": "explicit"}
    else:
        content = [_part(part) for part in (*request.media, "".join(texts))] if request.media else "".join(texts)
    system = [{"role": "system", "content": question.system}] if question.system else []
    body: Json = {
        "model": request.model,
        "messages": [*system, *question.history, {"role": "user", "content": content}],
        "max_tokens" if OLD_CAP in fallbacks else "max_completion_tokens": request.max_tokens,
        **question.generation(),
    }
    if NO_STORE not in fallbacks:
        body["store"] = False
    if cache_hints:
        # Otherwise every whole prompt is written to the cache, at a premium, and never read again.
        body["prompt_cache_options"] = {"mode": "explicit"}
        if len(texts) > 1:
            body["prompt_cache_key"] = digest(texts[0])  # sends the calls that share it to the same cache
    if question.schema and takes_schema:
        schema = {"name": question.kind, "strict": True, "schema": question.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif question.schema and NO_FORMAT not in fallbacks:
        body["response_format"] = {"type": "json_object"}
    return body


def read_completion(body: Json) -> Reply:
    usage = body.get("usage") or {}
    cache = usage.get("prompt_tokens_details")
    choice = (body.get("choices") or [{}])[0]
    message = choice.get("message") or {}
    text = message.get("refusal") or message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    if not text and choice.get("finish_reason") == "stop":
        text = _misplaced_answer(message)
    input_tokens = count(usage, "prompt_tokens")
    reply = Reply(
        text,
        input_tokens,
        # Some compatible servers count reasoning only in the total.
        max(count(usage, "completion_tokens"), count(usage, "total_tokens") - input_tokens),
        count(cache, "cached_tokens"),
        count(cache, "cache_write_tokens"),
    )
    if not choice:
        return replace(reply, text="The reply has no choices.", failure="malformed")
    if message.get("refusal"):
        return replace(reply, failure="refused")
    return stopped(reply, choice.get("finish_reason"), _STOPS)


def _misplaced_answer(message: Json) -> str:
    """Reasoning that is one JSON object and nothing else. LM Studio applies the schema to the wrong stream."""
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    return reasoning if isinstance(reasoning, str) and isinstance(json_or_text(reasoning.strip()), dict) else ""


def _part(part: Media | str) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": f"data:{part.mime_type};base64,{base64_of(part)}"}}
