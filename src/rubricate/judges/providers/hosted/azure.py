"""A model deployed on Azure, through its v1 route or, if the address names an api-version, the dated one."""

import os
from urllib.parse import quote

from rubricate.core.errors import UsageError
from rubricate.core.question import Json
from rubricate.judges.providers.base import Reply
from rubricate.judges.providers.hosted.base import HostedProvider
from rubricate.judges.providers.hosted.openai import OpenaiProvider, read_completion, request_body
from rubricate.judges.providers.hosted.wire import ChatRequest


class AzureProvider(HostedProvider):
    kind = "azure"
    example = "DEPLOYMENT"
    key_variables = ("AZURE_OPENAI_API_KEY",)
    key_header = "api-key"
    fallbacks = OpenaiProvider.fallbacks

    def __init__(self, model: str | None, base_url: str | None, api_key_env: str | None):
        home = os.environ.get("AZURE_OPENAI_ENDPOINT") or None
        if not (url := base_url or home):
            raise UsageError(
                "The judge azure needs an address. Set AZURE_OPENAI_ENDPOINT to https://RESOURCE.openai.azure.com."
            )
        # The portal shows the address with and without a route on the end.
        super().__init__(self.required(model), url, api_key_env, home=home, route="/openai(/.*)?")
        if self.endpoint.host.endswith(".azure.com"):
            self.vendor = "azure"

    def path(self, model: str) -> str:
        if self.endpoint.query.get("api-version", "")[:1].isdigit():
            return f"/openai/deployments/{quote(model, safe='')}/chat/completions"
        return "/openai/v1/chat/completions"

    def body(self, request: ChatRequest) -> Json:
        return request_body(request, cache_hints=True)

    def read(self, body: Json) -> Reply:
        return read_completion(body)

    def model_advice(self, model: str) -> str:
        return "After azure: comes the name of your deployment, which may differ from the model's."
