"""Gemini's generateContent, with an API key. Vertex AI takes the same requests."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Sequence
from urllib.parse import quote

from msgspec.structs import replace

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, RubricateError, UsageError
from rubricate.core.question import Json, Question
from rubricate.core.text import option
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.hosted.base import HostedProvider
from rubricate.judges.providers.hosted.faults import Fault
from rubricate.judges.providers.hosted.wire import (
    ChatRequest,
    Fallback,
    base64_of,
    count,
    no_json_mode,
    schema_in_prompt,
    stopped,
    without_bounds,
)

HOME = "https://generativelanguage.googleapis.com"

OWN_FILTERS = Fallback(r"safety.?setting|harm.?block", "rejected the safety settings, so its own filters applied")
JSON_MODE = schema_in_prompt("schema|request contains an invalid argument")  # all it says of one too complex
NO_FORMAT = no_json_mode(r"response.?mime|json mode")

# A judge has to be able to read what it is asked to judge.
_FILTERS_OFF = [
    {"category": f"HARM_CATEGORY_{name}", "threshold": "OFF"}
    for name in ("HARASSMENT", "HATE_SPEECH", "SEXUALLY_EXPLICIT", "DANGEROUS_CONTENT")
]
_FILTERS = "SAFETY PROHIBITED_CONTENT SPII BLOCKLIST RECITATION LANGUAGE ESCALATION MODEL_ARMOR IMAGE_SAFETY"
_STOPS = {
    "STOP": None,
    "MAX_TOKENS": "cut_off",
    "CONTINUATION": "cut_off",
    **dict.fromkeys([*_FILTERS.split(), "IMAGE_PROHIBITED_CONTENT"], "blocked"),
}
_MOST_FPS = 8
_ROLES = {"user": "user", "assistant": "model"}
_SETTING_NAMES = {
    "top_p": "topP",
    "top_k": "topK",
    "stop": "stopSequences",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
}

_OTHER_FLASH = "gemini-3.5-flash-lite"
_FLASH, _PRO = "gemini-3.5-flash", "gemini-3.1-pro-preview"
# The models that write a metric's rubrics and judge by them, where Google documents others than the usual.
_MODELS = {
    "final_response_quality_v2": (_PRO, _FLASH),
    "tool_use_quality_v2": (_PRO, _FLASH),
    "multi_turn_task_success_v1": (_PRO, "gemini-3-flash-preview"),
    "multi_turn_tool_use_quality_v1": (_PRO, "gemini-3-flash-preview"),
    "multi_turn_trajectory_quality_v1": (_PRO, "gemini-3-flash-preview"),
}


class GoogleProvider(HostedProvider):
    fallbacks = (OWN_FILTERS, JSON_MODE, NO_FORMAT)

    def model(self, question: Question) -> str:
        return super().model(question).removeprefix("models/") or question.judge_model or _default_model(question)

    def version(self, model: str) -> str:
        """The start of the path, unless the address already ends in a version."""
        return "" if self.endpoint.path.rpartition("/")[2].startswith("v1") else f"/{self.api_version(model)}"

    @abstractmethod
    def api_version(self, model: str) -> str: ...

    async def prepare(self, media: Sequence[Media]) -> Sequence[Media | str]:
        from rubricate.media import prepare_media

        return await prepare_media(media, video=True)

    async def request_for(self, question: Question, max_tokens: int) -> ChatRequest:
        request = await super().request_for(question, max_tokens)
        clips = [part for part in request.media if isinstance(part, Media) and _is_inline_clip(part)]
        return replace(request, fps=await asyncio.to_thread(_frames_a_second, clips)) if clips else request

    def body(self, request: ChatRequest) -> Json:
        question, fallbacks = request.question, request.fallbacks
        text = "".join(request.texts(spell_schema=not request.takes_schema))
        config: Json = {"maxOutputTokens": request.max_tokens, **question.generation(**_SETTING_NAMES)}
        if question.schema and NO_FORMAT not in fallbacks:
            config["responseMimeType"] = "application/json"
        if question.schema and request.takes_schema:
            # Gemini has a small budget for the product of nested maxItems.
            config["responseJsonSchema"] = without_bounds(question.schema, ("maxItems",))
        parts = [_part(part, request.fps) for part in (*request.media, text)]
        history = [{"role": _ROLES[one["role"]], "parts": [{"text": one["content"]}]} for one in question.history]
        body: Json = {"contents": [*history, {"role": "user", "parts": parts}], "generationConfig": config}
        if question.system:
            body["systemInstruction"] = {"parts": [{"text": question.system}]}
        if OWN_FILTERS not in fallbacks and not question.chat:  # a model under test keeps its filters
            body["safetySettings"] = _FILTERS_OFF
        return body

    def read(self, body: Json) -> Reply:
        usage = body.get("usageMetadata")
        candidate = (body.get("candidates") or [{}])[0]
        parts = (candidate.get("content") or {}).get("parts") or ()
        reply = Reply(
            "".join(part.get("text") or "" for part in parts if not part.get("thought")),
            count(usage, "promptTokenCount"),
            count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount"),
            count(usage, "cachedContentTokenCount"),
        )
        if reason := (body.get("promptFeedback") or {}).get("blockReason"):
            return replace(reply, text=f"Google blocked the prompt ({reason}). Review this row.", failure="blocked")
        if not candidate:
            return replace(reply, text="The reply has no candidates.", failure="malformed")
        if candidate.get("finishReason") == "PUP_LIMITED_DISABLED":
            raise UsageError("Google has restricted this account under its prohibited use policy.")
        return stopped(reply, candidate.get("finishReason"), _STOPS)

    def error(self, fault: Fault, *, model: str, has_media: bool = False) -> RubricateError:
        error = super().error(fault, model=model, has_media=has_media)
        if isinstance(error, JudgeError) and error.kind == "quota" and self.spec == self.kind:
            # Quotas are set for each model, and a free key has none for some that the metrics choose.
            return JudgeError("quota", f"{error} {self.model_advice(model)}")
        return error

    def model_advice(self, model: str) -> str:
        other = option("judge", f"{self.kind}:{_OTHER_FLASH if model == _FLASH else _FLASH}")
        if is_retired(model):
            return f"Google has retired its models before Gemini 3. Name a current one, such as {other}."
        if self.spec != self.kind:
            return f"Check the model's name, and that this account can use it, or name another, such as {other}."
        return f"This version of the metric is judged by {model}. Name a model that you can use, such as {other}."


class GeminiProvider(GoogleProvider):
    kind = "gemini"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    key_header = "x-goog-api-key"

    def __init__(self, model: str | None, base_url: str | None, api_key_env: str | None):
        super().__init__(model, base_url or HOME, api_key_env, home=HOME, vendor="google")

    def api_version(self, model: str) -> str:
        return "v1beta" if re.search(r"-(latest|preview|exp)\b", model) else "v1"  # v1 has only stable models

    def path(self, model: str) -> str:
        return f"{self.version(model)}/models/{quote(model, safe='')}:generateContent"


def is_retired(model: str) -> bool:
    return model.startswith(("gemini-1.", "gemini-2."))


def _is_inline_clip(part: Media) -> bool:
    return part.data is not None and part.mime_type.startswith("video/")


def _frames_a_second(clips: list[Media]) -> float:
    """At the default of one, a short clip would be judged on a handful of frames."""
    from rubricate.media import clip_seconds
    from rubricate.media.attachment import MOST_FRAMES

    longest = max(1.0, *map(clip_seconds, clips))
    return round(min(max(MOST_FRAMES / longest, 1), _MOST_FPS), 2)


def _part(part: Media | str, fps: float | None) -> Json:
    if isinstance(part, str):
        return {"text": part}
    if part.uri:
        return {"fileData": {"mimeType": part.mime_type, "fileUri": part.uri}}
    inline = {"inlineData": {"mimeType": part.mime_type, "data": base64_of(part)}}
    return {**inline, "videoMetadata": {"fps": fps}} if _is_inline_clip(part) else inline


def _default_model(question: Question) -> str:
    writer, judge = _MODELS.get(question.metric, (_FLASH, _FLASH))
    return writer if question.kind == "write_criteria" else judge
