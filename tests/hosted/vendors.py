"""Each vendor's side of the wire. Requests and replies are checked against the types in the vendor's own SDK."""

import json
from collections.abc import Iterator
from functools import cache

from pydantic import TypeAdapter

adapter = cache(TypeAdapter)


def settled(value):
    """Pydantic checks an Iterable only as it is consumed."""
    if isinstance(value, dict):
        return {name: settled(child) for name, child in value.items()}
    return [settled(child) for child in value] if isinstance(value, list | Iterator) else value


def assert_fits(typed_dict, body):
    # Validation drops the keys that it does not know, so a misspelt one shows as a difference.
    assert settled(adapter(typed_dict).validate_python(body)) == body


class OpenAI:
    kind, path, key_header = "openai", "/chat/completions", "Authorization"
    tokens = (100, 20, 60, 10)

    def check(self, body):
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

        assert_fits(CompletionCreateParamsNonStreaming, body)

    def schema(self, body):
        return body["response_format"]["json_schema"]["schema"]

    def reply(self, text, stop="stop", **message):
        from openai.types.chat import ChatCompletion

        choice = {"index": 0, "finish_reason": stop, "message": {"role": "assistant", "content": text, **message}}
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
        usage["prompt_tokens_details"] = {"cached_tokens": 60, "cache_write_tokens": 10}
        body = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice], "usage": usage}
        ChatCompletion.model_validate(body)
        return 200, body

    def error(self, status, message, code=None, **more):
        from openai.types import ErrorObject

        error = {"message": message, "type": "invalid_request_error", "param": None, "code": code, **more}
        ErrorObject.model_validate(error)
        return status, {"error": error}

    def troubles(self):
        return {
            "refused": self.reply(None, refusal="I can't help with that."),
            "blocked": self.reply(None, "content_filter"),
            "cut_off": self.reply('{"c1": {"evid', "length"),
            "too_long": self.error(400, "Your input is over the limit.", "context_length_exceeded"),
            "rate_limited": (*self.error(429, "Slow down.", "rate_limit_exceeded"), {"retry-after-ms": "20"}),
            "quota": self.error(429, "No credit is left.", "credit_balance_exhausted"),
        }


class Azure(OpenAI):
    kind, path, key_header = "azure", "/openai/v1/chat/completions", "api-key"

    def troubles(self):
        inner = {"code": "ResponsibleAIPolicyViolation"}
        return {**super().troubles(), "blocked": self.error(400, "Filtered.", "content_filter", innererror=inner)}


class Anthropic:
    kind, path, key_header = "anthropic", "/v1/messages", "Authorization"
    tokens = (100, 20, 60, 10)

    def check(self, body):
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming

        assert_fits(MessageCreateParamsNonStreaming, body)

    def schema(self, body):
        return body["output_config"]["format"]["schema"]

    def reply(self, text, stop="end_turn", **more):
        from anthropic.types import Message

        content = [{"type": "thinking", "thinking": "Hmm.", "signature": "s"}, {"type": "text", "text": text}]
        usage = {"input_tokens": 30, "output_tokens": 20}
        usage |= {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}
        body = {"id": "1", "type": "message", "role": "assistant", "model": "m", "content": content, "usage": usage}
        body |= {"stop_reason": stop, **more}
        Message.model_validate(body)
        return 200, body

    def error(self, status, message, kind="invalid_request_error", **more):
        from anthropic.types import ErrorResponse

        body = {"type": "error", "error": {"type": kind, "message": message, **more}}
        ErrorResponse.model_validate(body)
        return status, body

    def troubles(self):
        spent = {"error_code": "enforced_spend_limit_reached"}
        return {
            "refused": self.reply("I won't.", "refusal", stop_details={"type": "refusal", "category": "cyber"}),
            "cut_off": self.reply('{"c1": {"evid', "max_tokens"),
            "malformed": self.reply("{}", "schema_enforcement_failed"),
            "too_long": self.error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
            "rate_limited": (*self.error(429, "Slow down.", "rate_limit_error"), {"retry-after": "0.02"}),
            "quota": self.error(429, "Limit reached.", "rate_limit_error", details=spent),
        }


class Gemini:
    kind, path, key_header = "gemini", "/v1/models/m:generateContent", "x-goog-api-key"
    tokens = (100, 20, 60, 0)

    def check(self, body):
        from google.genai import types

        assert set(body) <= {"contents", "systemInstruction", "generationConfig", "safetySettings"}
        for content in (*body["contents"], body.get("systemInstruction", {})):
            types.Content.model_validate_json(json.dumps(content))
        types.GenerationConfig.model_validate(body["generationConfig"])
        for setting in body.get("safetySettings", ()):
            types.SafetySetting.model_validate(setting)
            assert setting["category"] in types.HarmCategory.__members__

    def schema(self, body):
        return body["generationConfig"]["responseJsonSchema"]

    def reply(self, text, stop="STOP", **more):
        from google.genai import types

        parts = [{"text": "Hmm.", "thought": True}, {"text": text}]
        usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60}
        usage |= {"candidatesTokenCount": 5, "thoughtsTokenCount": 15}
        candidates = [{"content": {"role": "model", "parts": parts}, "finishReason": stop}] if stop else []
        body = {"candidates": candidates, "usageMetadata": usage, "modelVersion": "m", **more}
        types.GenerateContentResponse.model_validate(body)
        return 200, body

    def error(self, status, message, name="INVALID_ARGUMENT", details=()):
        return status, {"error": {"code": status, "message": message, "status": name, "details": list(details)}}

    def exhausted(self, quota, words=""):
        details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "0.02s"}]
        return self.error(429, f"You exceeded your current quota. {words}", "RESOURCE_EXHAUSTED", details)

    def troubles(self):
        return {
            "blocked": self.reply("", None, promptFeedback={"blockReason": "PROHIBITED_CONTENT"}),
            "cut_off": self.reply('{"c1": {"evid', "MAX_TOKENS"),
            "malformed": self.reply("{}", "OTHER"),
            "too_long": self.error(400, "The input token count exceeds the maximum number of tokens allowed."),
            "rate_limited": self.exhausted("GenerateRequestsPerMinutePerProjectPerModel"),
            "quota": self.exhausted("GenerateRequestsPerDayPerProjectPerModel"),
        }


class Vertex(Gemini):
    kind, key_header = "vertex", "Authorization"
    path = "/v1beta1/projects/p/locations/global/publishers/google/models/m:generateContent"

    def troubles(self):
        return {**super().troubles(), "blocked": self.reply("", "MODEL_ARMOR")}


class Ollama:
    kind, path, key_header = "ollama", "/api/chat", "Authorization"
    tokens = (100, 20, 0, 0)

    def check(self, body):
        from ollama._types import ChatRequest, Options

        # The server has these two fields, and its Python client does not.
        assert (body.pop("truncate"), body.pop("shift")) == (False, False)
        assert set(body) <= set(ChatRequest.model_fields)
        assert set(body["options"]) <= set(Options.model_fields)
        ChatRequest.model_validate(body)

    def schema(self, body):
        return body["format"]

    def reply(self, text, stop="stop"):
        from ollama import ChatResponse

        message = {"role": "assistant", "content": text, "thinking": "Hmm."}
        body = {"message": message, "done": True, "done_reason": stop, "prompt_eval_count": 100, "eval_count": 20}
        body["model"] = "m"
        ChatResponse.model_validate(body)
        return 200, body

    def error(self, status, message):
        return status, {"error": message}

    def troubles(self):
        return {
            "cut_off": self.reply('{"c1": {"evid', "length"),
            "malformed": self.reply("", "unload"),
            "too_long": self.error(400, "the input length exceeds the context length"),
            "rate_limited": (*self.error(429, "too many requests"), {"Retry-After": "0.02"}),
            "quota": self.error(402, "payment required"),
        }


VENDORS = {vendor.kind: vendor() for vendor in (OpenAI, Azure, Anthropic, Gemini, Vertex, Ollama)}
openai, anthropic, gemini, ollama = (VENDORS[kind] for kind in ("openai", "anthropic", "gemini", "ollama"))
