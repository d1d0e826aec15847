"""Anthropic's Messages API."""

import os

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.question import Json
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.hosted.base import HostedProvider
from rubricate.judges.providers.hosted.wire import (
    ChatRequest,
    Fallback,
    base64_of,
    count,
    schema_in_prompt,
    stopped,
    without_bounds,
)

HOME = "https://api.anthropic.com"
API_VERSION = "2026-10-21"

NO_CACHE_MARK = Fallback("cache_control", "rejected cache_control, so it was left out")
NO_SCHEMA = schema_in_prompt(r"output.(config|format)|schema|structured output|grammar")

_STOPS = {
    "end_turn": None,
    "stop_sequence": None,
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


class AnthropicProvider(HostedProvider):
    kind = "anthropic"
    example = "claude-haiku-5-5"
    key_variables = ("ANTHROPIC_API_KEY",)
    fallbacks = (NO_CACHE_MARK, NO_SCHEMA)

    def __init__(self, model: str | None, base_url: str | None, api_key_env: str | None):
        url = base_url or os.environ.get("ANTHROPIC_BASE_URL") or HOME
        route = "/v1(/messages)?"
        super().__init__(self.required(model), url, api_key_env, home=HOME, vendor="anthropic", route=route)
        self.endpoint.headers["anthropic-version"] = API_VERSION

    def use_key(self, key: str, source: str) -> None:
        super().use_key(key, source)
        if not self.at_home:
            self.endpoint.headers["x-api-key"] = key  # the older header, which some gateways still need

    def path(self, model: str) -> str:
        return "/v1/messages"

    def body(self, request: ChatRequest) -> Json:
        question = request.question
        texts = request.texts(spell_schema=not request.takes_schema)
        content = [_block(part) for part in (*request.media, *texts)]
        if len(texts) > 1 and NO_CACHE_MARK not in request.fallbacks:
            content[-2]["cache_control"] = {"type": "ephemeral"}
        messages = [*question.history, {"role": "user", "content": content}]
        body: Json = {"model": request.model, "max_tokens": request.max_tokens, "messages": messages}
        body |= question.generation(stop="stop_sequences")
        if question.system:
            body["system"] = question.system
        if question.schema and request.takes_schema:
            body["output_config"] = {
                "format": {"type": "json_schema", "schema": without_bounds(question.schema, _BOUNDS)}
            }
        return body

    def read(self, body: Json) -> Reply:
        usage = body.get("usage")
        read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        reply = Reply(text, count(usage, "input_tokens") + read + written, count(usage, "output_tokens"), read, written)
        if body.get("stop_reason") == "refusal" and (details := body.get("stop_details")):
            reasons = (details.get("category"), details.get("explanation"), text)
            reply = replace(reply, text=": ".join(filter(None, reasons)))
        return stopped(reply, body.get("stop_reason"), _STOPS)


def _block(part: Media | str) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": part.mime_type, "data": base64_of(part)}}
