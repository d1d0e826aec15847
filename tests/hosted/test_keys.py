"""Where a key goes, and where it never shows."""

import traceback
from base64 import b64encode
from types import SimpleNamespace

import pytest
from hosted.mock import ANSWER, KEY, MockServer, ask, provider_at, question
from hosted.vendors import gemini, openai

from rubricate.core.errors import UsageError
from rubricate.judges.providers.hosted import hosted_provider

USUAL = [f"{name}_API_KEY" for name in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "AZURE_OPENAI", "OLLAMA")]


@pytest.fixture
def usual_keys(monkeypatch):
    for name in USUAL:
        monkeypatch.setenv(name, KEY)


def test_another_address_gets_no_key(server, vendor, usual_keys):
    server.answer = vendor.error(401, "Who are you?")
    provider = provider_at(server, vendor.kind)
    assert "api_key_env=" in str(ask(provider))
    assert KEY not in str(server.requests[0].headers)
    assert provider.vendor is None


@pytest.mark.parametrize(
    ("kind", "variable", "sent"),
    [
        ("openai", "OPENAI_BASE_URL", False),
        ("anthropic", "ANTHROPIC_BASE_URL", False),
        ("azure", "AZURE_OPENAI_ENDPOINT", True),
    ],
)
def test_an_address_variable_follows_the_same_rule(server, monkeypatch, usual_keys, kind, variable, sent):
    monkeypatch.setenv(variable, server.url)
    ask(hosted_provider(kind, "m"))
    assert (KEY in str(server.requests[0].headers)) == sent


@pytest.mark.parametrize("kind", ["openai", "anthropic", "gemini"])
def test_the_providers_own_address_needs_and_gets_its_key(server, monkeypatch, kind):
    monkeypatch.setattr(f"rubricate.judges.providers.hosted.{kind}.HOME", server.url)
    assert f"Set {kind.upper()}_API_KEY" in str(ask(hosted_provider(kind, "m")))
    assert not server.requests
    monkeypatch.setenv(f"{kind.upper()}_API_KEY", f"{KEY}\n")
    ask(hosted_provider(kind, "m"))
    assert KEY in str(server.requests[0].headers)


@pytest.mark.parametrize(
    ("url", "own"),
    [
        ("https://API.openai.com:443/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@gate.example/v1", False),
    ],
)
def test_a_lookalike_is_not_the_providers_address(url, own):
    assert (hosted_provider("openai", "m", base_url=url).vendor == "openai") == own


def test_a_redirect_is_not_followed(server):
    with MockServer() as elsewhere:
        server.answer = 307, b"", {"Location": elsewhere.url}
        assert isinstance(ask(provider_at(server, api_key_env="JUDGE_KEY")), UsageError)
        assert not elsewhere.requests


def test_an_echoed_key_is_hidden(server, vendor):
    echoes = [vendor.error(status, f"{'x' * 480} {KEY}") for status in (400, 401, 404, 429, 500)]
    for server.answer in (*echoes, (500, KEY.encode()), vendor.reply(f"Yours is {KEY}")):
        outcome = ask(provider_at(server, vendor.kind, api_key_env="JUDGE_KEY"))
        shown = "".join(traceback.format_exception(outcome)) if isinstance(outcome, Exception) else outcome.text
        assert "[hidden]" in shown
        assert KEY[:8] not in shown


def test_a_placeholder_key_does_not_rewrite_replies(server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "yes")
    server.answer = openai.reply(ANSWER)
    assert ask(provider_at(server, api_key_env="JUDGE_KEY")).text == ANSWER


def test_credentials_in_an_address_are_sent_and_never_shown(server):
    server.answer = lambda request: openai.error(404, f"{request.path} {request.headers['Authorization']} p@ssword")
    url = server.url.replace("//", "//me:p%40ssword@") + "/v1?key=query%2Fsecret&pool=a"
    provider = hosted_provider("openai", "m", base_url=url)
    shown = f"{ask(provider)} {provider.identity(question())} {provider.spec}"
    login = b64encode(b"me:p@ssword").decode()
    assert server.requests[0].headers["Authorization"] == f"Basic {login}"
    assert "secret" in server.requests[0].path
    assert not any(secret in shown for secret in ("ssword", "secret", login))

    def identity(old, new):
        return hosted_provider("openai", "m", base_url=url.replace(old, new)).identity(question())

    assert identity("secret", "rotated") == provider.identity(question()) != identity("pool=a", "pool=b")


def test_a_key_given_in_place_of_its_variable_is_not_repeated(server):
    message = str(ask(provider_at(server, api_key_env=KEY)))
    assert "name of an environment variable" in message
    assert KEY not in message


def test_proxy_variables_apply_except_to_loopback(server, monkeypatch):
    with MockServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "other.invalid")
        proxy.answer = server.answer = openai.reply(ANSWER)
        ask(hosted_provider("openai", "m", base_url="http://judge.invalid/v1"))
        ask(provider_at(server))
        assert [request.path for request in proxy.requests] == ["http://judge.invalid/v1/chat/completions"]
        assert len(server.requests) == 1


@pytest.fixture
def vertex_at_home(server, monkeypatch):
    monkeypatch.setattr("rubricate.judges.providers.hosted.vertex.home_of", lambda _: server.url)
    return hosted_provider("vertex", "m")


def test_vertex_renews_its_token(server, monkeypatch, vertex_at_home):
    tokens = iter(["first-token", "second-token"])
    credentials = SimpleNamespace(valid=False, quota_project_id="payer")
    credentials.refresh = lambda _: vars(credentials).update(token=next(tokens), valid=True)
    monkeypatch.setattr("google.auth.default", lambda scopes: (credentials, "found"))
    server.answer = gemini.reply(ANSWER)
    ask(vertex_at_home)
    ask(vertex_at_home)
    credentials.valid = False
    ask(vertex_at_home)
    sent = [request.headers["Authorization"] for request in server.requests]
    assert sent == ["Bearer first-token", "Bearer first-token", "Bearer second-token"]
    assert server.requests[0].headers["x-goog-user-project"] == "payer"


def test_vertex_says_how_to_sign_in(vertex_at_home):
    assert "gcloud auth application-default login" in str(ask(vertex_at_home))


def test_a_location_cannot_name_another_host(monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "gate.example/")
    with pytest.raises(UsageError, match="GOOGLE_CLOUD_LOCATION"):
        hosted_provider("vertex", "m")


@pytest.mark.parametrize(("named", "kept"), [(f"m\n{KEY}", "m [hidden]"), ({"id": 1}, None), (" ", None)])
def test_the_name_of_the_model_that_answered_is_plain_text_with_no_key(server, named, kept):
    status, body = openai.reply(ANSWER)
    server.answer = status, body | {"model": named}
    assert ask(provider_at(server, "openai", api_key_env="JUDGE_KEY")).model == kept
