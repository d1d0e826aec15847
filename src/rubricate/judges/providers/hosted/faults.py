"""What an error from a server means. One table serves every provider, since gateways pass on each other's errors."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from math import isfinite
from typing import Any, Literal

from rubricate.core.errors import FailureKind, JudgeError
from rubricate.core.patterns import lazy_pattern
from rubricate.core.question import Json
from rubricate.core.text import shorten
from rubricate.core.value import Value, to_text

Meaning = FailureKind | Literal["bad_key", "forbidden", "not_found", "moved", "account"]

LONGEST_MESSAGE = 500

_SPENT = {
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "billing_hard_limit_reached",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "api_key_spend_limit_exceeded",
    "enforced_spend_limit_reached",
    "contract_spend_limit_reached",
    "linked_organization_spend_limit_reached",
    "linked_organization_billing_unavailable",
    "organization_usage_limit_exceeded",
    "billing_error",
}
_FILTERED = {
    "invalid_prompt",
    "content_policy_violation",
    "cyber_policy",
    "content_filter",
    "responsibleaipolicyviolation",
}
# For an error that arrives with no status of its own: inside an HTTP 200, or as a line of a batch.
_STATUS_OF_CODE = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "permission_error": 403,
    "model_not_found": 404,
    "not_found_error": 404,
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "invalid_request_error": 400,
}
_OVERFLOW = lazy_pattern(
    r"context_length_exceeded|exceed_context_size|(prompt|input) is too long|maximum (context|model) length"
    r"|exceeds? (the |this model's )?(available |maximum )?context|maximum number of tokens|request too large"
    r"|(longer|larger) than the (max )?context"
)
_ACCOUNT = lazy_pattern(
    r"anthropic-workspace-id|organization_on_hold|(organization|account|workspace) (has been|is) "
    r"(disabled|deactivated|suspended|archived)"
)
_LOADING = lazy_pattern(r"loading (the )?model|model .{0,80}is (currently |still )?loading")
_ALLOWANCE = lazy_pattern(r"request too large.*limit:? (\d{1,12}), requested:? (\d{1,12})")
_BLIND = lazy_pattern(
    r"(image|video|vision|multi-?modal)[^.]{0,80}(not |only |un)(supported|enabled)"
    r"|(not support|that support|unknown variant|missing data required for)[^.]{0,40}(image|video|vision|multi-?modal)"
    r"|not a multi-?modal|input modality is not enabled"
)
_NO_SUCH_MODEL = lazy_pattern(r"model_not_found|not a valid model|invalid model|unknown model|model (does )?not exist")
_CAP_TOO_HIGH = lazy_pattern(
    r"max_?(completion_|output_?)?tokens.{0,80}(too large|exceed|at most|maximum|less than|range|not be greater)"
    r"|\d in the completion|requested \d+ output tokens"
)


class Fault(Value, frozen=True):
    status: int
    message: str  # the server's own words, safe to show
    words: str  # the message, the codes and the parameter named, in lower case, to search
    codes: frozenset[str]
    details: tuple[Json, ...]
    retry_after: float | None
    should_retry: str | None

    @property
    def cap_too_high(self) -> bool:
        """The prompt may fit if less room is asked for the reply."""
        return self.status in (400, 422) and bool(_CAP_TOO_HIGH.search(self.words))

    @property
    def allowance(self) -> tuple[int, int] | None:
        """The most tokens that one request may take, its limit for the reply included, and how many this one took."""
        found = _ALLOWANCE.search(self.words)
        return (int(found[1]), int(found[2])) if found else None

    @property
    def loading(self) -> bool:
        return self.status == 503 and bool(_LOADING.search(self.words))

    def meaning(self, *, has_media: bool = False) -> Meaning:
        status, words = self.status, self.words
        if 300 <= status < 400:
            return "moved"
        if status == 401 or self.codes & {"api_key_invalid", "invalid_api_key"}:
            return "bad_key"
        if "in_flight_budget_exhausted" in self.codes:
            return "rate_limited"  # the credit is only reserved, by calls that will soon end
        if self._spent():
            return "quota"
        if "json_validate_failed" in self.codes:
            return "malformed"
        if status == 400 and _ACCOUNT.search(words):
            return "account"
        if self.codes & _FILTERED or (status == 403 and re.search("moderation|flagged", words)):
            return "blocked"
        if status == 429:
            # One request that is above the whole allowance for a minute will never get through.
            return "too_long" if words.startswith("request too large") else "rate_limited"
        if status == 413 or _OVERFLOW.search(words):
            return "too_long"
        if has_media and _BLIND.search(words):
            return "unsupported"
        if status in (403, 407) or "failed_precondition" in self.codes:
            return "forbidden"
        if status in (404, 405) or (status == 400 and _NO_SUCH_MODEL.search(words)):
            return "not_found"
        if self.should_retry in ("true", "false"):
            return "unavailable" if self.should_retry == "true" else "bad_input"
        return "unavailable" if status >= 500 or status in (408, 409, 499) else "bad_input"

    @property
    def said(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.message else f"HTTP {self.status}"

    def for_one_question(self) -> JudgeError:
        """The error for a line of a batch, where even a bad key or model ends only that line."""
        match meaning := self.meaning():
            case "bad_key" | "forbidden" | "not_found" | "moved" | "account":
                return JudgeError("unavailable", self.said)  # it is worth asking again once that is put right
            case _:
                return JudgeError(meaning, self.said)

    def _spent(self) -> bool:
        if self.status == 402 or self.codes & _SPENT:
            return True
        if "resource_exhausted" in self.codes:
            # Google words a limit for the minute and one for the day alike, so only the fields tell them apart.
            violations = [one for detail in self.details for one in _objects(detail.get("violations"))]
            return bool(re.search(r"\blimit: 0\b", self.words)) or any(
                "PerDay" in str(one.get("quotaId")) or str(one.get("quotaValue")) == "0" for one in violations
            )
        if self.status == 429:
            return "exceeded your current quota" in self.words
        return self.status == 400 and bool(re.search("credit balance|usage limits", self.words))


def error_in(body: Any) -> Any:
    """The error that a body carries, whatever its HTTP status. OpenRouter puts one in a choice."""
    if isinstance(body, list) and body:
        body = body[0]
    if not isinstance(body, dict):
        return None
    if body.get("object") == "error":
        return body
    choices = _objects(body.get("choices"))
    return body.get("error") or (choices[0].get("error") if choices else None)


def read_fault(status: int, body: Any, headers: Mapping[str, str] = {}, redact: Callable[[str], str] = str) -> Fault:
    """`body` is the decoded JSON, or the text if it is not JSON."""
    found = error_in(body) or body
    error: Json = found if isinstance(found, dict) else {"message": found}
    details = _objects(error.get("details")) + _objects(error.get("innererror")) + _objects(error.get("metadata"))
    codes = frozenset(
        value.lower()
        for part in (error, *details)
        for name in ("code", "type", "status", "reason", "error_code")
        if isinstance(value := part.get(name), str)
    )
    if status < 300:
        code = str(error.get("code"))
        known = (number for name, number in _STATUS_OF_CODE.items() if name in codes)
        status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else next(known, 502)
    upstream = (to_text(detail["raw"]) for detail in details if detail.get("raw"))
    message = " ".join([to_text(error.get("message") or error.get("detail") or found or ""), *upstream])
    shown = " ".join(redact(message).split())
    return Fault(
        status,
        shorten(shown, LONGEST_MESSAGE),
        " ".join([message[:4000], *sorted(codes), str(error.get("param") or "")]).lower(),
        codes,
        tuple(details),
        retry_after_in(headers, details),
        headers.get("x-should-retry"),
    )


def _objects(value: Any) -> list[Json]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]


def retry_after_in(headers: Mapping[str, str], details: Sequence[Json] = ()) -> float | None:
    """The seconds that a server asks its client to wait."""
    from email.utils import parsedate_to_datetime

    wait = headers.get("retry-after", "")
    delays = [(str(detail.get("retryDelay")).removesuffix("s"), 1) for detail in details]
    for text, per_second in [(headers.get("retry-after-ms", ""), 1000), (wait, 1), *delays]:
        with suppress(ValueError):
            if isfinite(seconds := float(text) / per_second):
                return max(seconds, 0.0)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(wait).timestamp() - time.time(), 0.0)
    return None
