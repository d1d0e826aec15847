"""Judges that are reached over HTTP, one module a kind."""

from importlib import import_module

from rubricate.judges.extras import Extras
from rubricate.judges.providers.base import Provider

KINDS = ("openai", "anthropic", "gemini", "vertex", "azure", "ollama")


def hosted_provider(
    kind: str,
    model: str | None,
    *,
    base_url: str | None = None,
    api_key_env: str | None = None,
    extras: Extras | None = None,
    **place: str | None,
) -> Provider:
    """The provider for one of KINDS. It reads no key and opens no connection until it is started."""
    provider: Provider = getattr(import_module(f"{__name__}.{kind}"), f"{kind.title()}Provider")(
        model, base_url, api_key_env, **place
    )
    provider.extras = extras or provider.extras
    return provider
