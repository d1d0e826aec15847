import pytest
from hosted.mock import KEY, MockServer
from hosted.vendors import VENDORS


@pytest.fixture
def server():
    with MockServer() as started:
        yield started


@pytest.fixture(autouse=True)
def no_google_lookup(monkeypatch):
    """Left alone, google-auth would use the developer's login, or look for a metadata server."""
    import google.auth.exceptions

    def none_found(**_):
        raise google.auth.exceptions.DefaultCredentialsError("none here")

    monkeypatch.setattr("google.auth.default", none_found)


@pytest.fixture(autouse=True)
def judge_key(private_environment, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")


@pytest.fixture(params=VENDORS)
def vendor(request):
    return VENDORS[request.param]
