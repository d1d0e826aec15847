"""Gemini on Vertex AI, signed in with Application Default Credentials or a token."""

import asyncio
import os
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any
from urllib.parse import quote

from rubricate.core.conversation import Media
from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.installing import needs_extra
from rubricate.core.question import Question
from rubricate.core.text import option
from rubricate.judges.providers.base import Reply, SetupError
from rubricate.judges.providers.hosted.gemini import GoogleProvider, is_retired

SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class VertexProvider(GoogleProvider):
    kind = "vertex"
    key_variables = ()

    def __init__(
        self,
        model: str | None,
        base_url: str | None,
        api_key_env: str | None,
        project: str | None = None,
        location: str | None = None,
    ):
        self._project = project or os.environ.get("GOOGLE_CLOUD_PROJECT", "").strip()
        self._location = location or os.environ.get("GOOGLE_CLOUD_LOCATION", "").strip() or "global"
        home = home_of(self._location)
        super().__init__(model, base_url or home, api_key_env, home=home, vendor="google")
        self._credentials: Any = None
        self._refreshing = asyncio.Lock()

    def api_version(self, model: str) -> str:
        return "v1beta1"

    def model_advice(self, model: str) -> str:
        if self._location == "global" or is_retired(model):
            return super().model_advice(model)
        # The user may have chosen the location to keep data there, so no other is tried.
        return (
            f"Many Gemini models are served only at the location global, and yours is {self._location}. If your data "
            "may leave it, set GOOGLE_CLOUD_LOCATION=global, or location='global' in Python. Otherwise name a model "
            "that is served there."
        )

    def path(self, model: str) -> str:
        place = f"projects/{quote(self._project, safe=':')}/locations/{self._location}"
        return f"{self.version(model)}/{place}/publishers/google/models/{quote(model, safe='@')}:generateContent"

    async def sign_in(self) -> None:
        if self.api_key_env:
            await super().sign_in()
        elif self.at_home:
            self._credentials, project = await asyncio.to_thread(_default_credentials)
            self._project = self._project or project or ""
            if payer := getattr(self._credentials, "quota_project_id", None):
                self.endpoint.headers["x-goog-user-project"] = payer
        if not self._project:
            raise UsageError("The judge vertex needs a project. Set GOOGLE_CLOUD_PROJECT.")

    async def prepare(self, media: Sequence[Media]) -> Sequence[Media | str]:
        parts: list[Media | str] = []
        for in_storage, group in groupby(media, lambda one: (one.uri or "").startswith("gs://")):
            run = list(group)
            parts += run if in_storage else await super().prepare(run)
        return parts

    async def complete(self, question: Question, max_tokens: int) -> Reply:
        if self._credentials:
            # A token lasts an hour, and a run may last longer.
            async with self._refreshing:
                if not self._credentials.valid:
                    await asyncio.to_thread(_refresh, self._credentials)
                self.use_key(self._credentials.token, "your Google credentials")
        return await super().complete(question, max_tokens)


def home_of(location: str) -> str:
    if not re.fullmatch("[a-z0-9-]+", location):  # it becomes part of the host that gets the token
        raise UsageError(
            f"The location (GOOGLE_CLOUD_LOCATION) is {location!r}, but a location looks like global or us-central1."
        )
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{'' if location == 'global' else f'{location}-'}aiplatform.googleapis.com"


def _sign_in_advice() -> str:
    variable = option("api_key_env", "NAME")
    return f"Run `gcloud auth application-default login`, or name a variable that holds a token with {variable}."


def _default_credentials() -> tuple[Any, str | None]:
    try:
        import google.auth
        import google.auth.transport.requests
    except ImportError as error:
        raise UsageError(needs_extra("The judge vertex", "vertex", error)) from None
    try:
        return google.auth.default(scopes=[SCOPE])
    except google.auth.exceptions.GoogleAuthError as error:
        raise SetupError(f"The judge vertex found no Google credentials ({error}). {_sign_in_advice()}") from None


def _refresh(credentials: Any) -> None:
    from google.auth.exceptions import GoogleAuthError, TransportError
    from google.auth.transport.requests import Request

    try:
        credentials.refresh(Request())
    except GoogleAuthError as error:
        if isinstance(error, TransportError) or error.retryable:
            raise JudgeError("unavailable", f"Google's sign-in service did not answer: {error}") from None
        raise SetupError(f"Google rejected your credentials ({error}). {_sign_in_advice()}") from None
