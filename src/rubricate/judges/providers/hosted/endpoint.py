"""One server: its address, the connections to it, and the secrets that must not come back out of it."""

import os
import re
import sys
from base64 import b64encode
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

import msgspec

from rubricate.core.errors import JudgeError, UsageError
from rubricate.core.loopback import is_loopback
from rubricate.core.value import Value, digest, to_json
from rubricate.judges.providers.base import LostReplyError, SetupError

if TYPE_CHECKING:
    import ssl

    import aiohttp

CONNECT_SECONDS = 30
MOST_REPLY_BYTES = 8 * 2**20  # dozens of times what the highest token limit allows
HIDDEN = "[hidden]"
# Local servers are given placeholder keys such as "none". Replacing those would rewrite honest replies.
SHORTEST_REAL_KEY = 8
NAMES_A_KEY = re.compile("key|token|secret|sig|pass|auth|code|credential", re.IGNORECASE)
_PORTS = {"http": 80, "https": 443}


class Response(Value, frozen=True):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Any:
        """None if the body is not JSON."""
        try:
            return msgspec.json.decode(self.body)
        except (ValueError, RecursionError):
            return None


class NotSentError(JudgeError):
    """No connection was made, so the server never saw the request."""


class Endpoint:
    def __init__(self, url: str, route: str = "", *, is_app: bool = False):
        """`route` matches an ending of the path that is dropped, since each request names its own.

        An app's answers may well repeat a word of its query, so there only what is named like a key is secret.
        """
        self._url = _split(url, "A target's address" if is_app else "The judge's address")
        self.query = dict(parse_qsl(self._url.query, keep_blank_values=True))
        self.host = self._url.hostname or ""
        self.is_local = is_loopback(self.host) or self.host in ("0.0.0.0", "::") or self.host.endswith(".localhost")
        self.path = re.sub(f"({route})$", "", self._url.path.rstrip("/"))
        self._origin = f"{self._url.scheme}://{self._url.netloc.rpartition('@')[2]}"
        self.address = self._origin + self.path  # safe to show
        # A query may choose the model, so it counts, but a new key should not empty the cache.
        choices = {name: value for name, value in self.query.items() if not NAMES_A_KEY.search(name)}
        self.identity = f"{self.address}?{digest(choices)}" if choices else self.address
        self._setup_error = UsageError if is_app else SetupError
        self.headers: dict[str, str] = {}
        self._secrets: list[str] = []
        self._proxy: str | None = None
        self._session: aiohttp.ClientSession | None = None
        public = choices if is_app else ("api-version",)
        self.keep_secret(*(value for name, value in self.query.items() if name not in public))

    def is_at(self, url: str) -> bool:
        """Whether `url` has the same scheme, host and port."""
        return _origin(self._url) == _origin(_split(url, "The judge's address"))

    def keep_secret(self, *values: str) -> None:
        for value in values:
            if value and value not in self._secrets:
                in_json = to_json(value).decode()[1:-1]  # as a reply's text holds it
                spellings = (value, quote(value, safe=""), in_json, in_json.replace("/", r"\/"))
                self._secrets = sorted({*self._secrets, *spellings}, key=len, reverse=True)

    def redact_reply(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= SHORTEST_REAL_KEY:
                text = text.replace(secret, HIDDEN)
        return text

    def redact(self, message: str) -> str:
        message = self.redact_reply(message)
        for secret in self._secrets:
            if len(secret) < SHORTEST_REAL_KEY:
                message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", HIDDEN, message)
        return message

    @property
    def is_open(self) -> bool:
        return self._session is not None

    def open(self) -> None:
        import aiohttp

        if login := self._login(self._url):
            if "Authorization" in self.headers:
                raise UsageError(f"{self.address} was given both a key and a login in its address. Give only one.")
            self.headers["Authorization"] = f"Basic {login}"
        self._proxy = self._find_proxy()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=_trusted() if "https" in self._schemes() else True),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    def set_header(self, name: str, value: str) -> None:
        """Replaces any header of that name, whatever its case."""
        same = (known for known in ("Authorization", *self.headers) if known.lower() == name.lower())
        self.headers[next(same, name)] = value

    async def close(self) -> None:
        self.headers.pop("Authorization", None)
        if self._session:
            await self._session.close()
            self._session = None

    async def send(self, method: str, path: str, data: Any = None, most_bytes: int = MOST_REPLY_BYTES) -> Response:
        """`data` is JSON as bytes, or a form. A redirect is returned, since following it could hand the key on."""
        import aiohttp

        assert self._session, "start() comes first"
        url = self.address + path
        if self.query:
            url += "?" + urlencode(self.query)
        headers = {**self.headers, "Content-Type": "application/json"} if isinstance(data, bytes) else self.headers
        try:
            response = await self._session.request(
                method, url, data=data, headers=headers, proxy=self._proxy, allow_redirects=False
            )
            return Response(response.status, response.headers, await self._read(response, most_bytes))
        except (aiohttp.ClientError, OSError) as error:
            lasting = isinstance(error, aiohttp.ClientSSLError | aiohttp.InvalidURL) or (
                isinstance(error, aiohttp.ClientHttpProxyError) and error.status in (403, 407)
            )
            unsent = aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | aiohttp.ClientHttpProxyError
            failure = NotSentError if isinstance(error, unsent) else LostReplyError
            untrusted = isinstance(error, aiohttp.ClientConnectorCertificateError)
            message = f"No reply from {self.address}: {self.redact(str(error)) or type(error).__name__}"
        # Raised out here so that the library's error, which holds the request's headers, is not attached.
        if untrusted:
            message += ". If a private authority signed the certificate, set SSL_CERT_FILE to that authority's file."
        raise self._setup_error(message) if lasting else failure("unavailable", message)

    async def _read(self, response: "aiohttp.ClientResponse", most_bytes: int) -> bytes:
        """Reading to the end frees the connection for another call."""
        chunks, size = [], 0
        try:
            while chunk := await response.content.readany():
                chunks.append(chunk)
                if (size := size + len(chunk)) > most_bytes:
                    raise LostReplyError("malformed", f"{self.address} sent a reply of over {most_bytes >> 20:,} MB.")
        except BaseException:
            response.close()
            raise
        return b"".join(chunks)

    def _schemes(self) -> tuple[str, str]:
        return self._url.scheme, urlsplit(self._proxy or "").scheme

    def _login(self, url: SplitResult) -> str | None:
        """The credentials in an address, encoded for a header. They are kept secret from here on."""
        if not (url.username or url.password):
            return None
        user, password = unquote(url.username or ""), unquote(url.password or "")
        login = b64encode(f"{user}:{password}".encode()).decode()
        self.keep_secret(login, password or user)
        return login

    def _find_proxy(self) -> str | None:
        """Looked up once: aiohttp's trust_env would do it on a thread for each request, and send .netrc logins."""
        from urllib.request import getproxies, proxy_bypass

        if self.is_local:
            return None
        proxies = getproxies()
        proxy = proxies.get(self._url.scheme) or proxies.get("all")
        if not proxy or proxy_bypass(self._origin.partition("://")[2]):
            return None
        proxy = proxy if "://" in proxy else f"http://{proxy}"
        self._login(_split(proxy, "The proxy that the environment names"))
        return proxy


def _trusted() -> "ssl.SSLContext":
    """Trusts the system's certificate authorities, and those in a file that the environment names."""
    import ssl

    if sys.platform in ("darwin", "win32"):  # whose stores OpenSSL does not read in full
        import truststore

        context: ssl.SSLContext = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:
        context = ssl.create_default_context()
    for variable in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        if os.path.exists(path := os.environ.get(variable, "")):
            try:
                context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
            except OSError as error:
                raise UsageError(f"{variable} names {path}, which holds no certificates ({error}).") from None
    return context


def _split(url: str, what: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in _PORTS and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    # The address is not repeated: there is no telling which part of a broken one is a password.
    raise UsageError(f"{what} must start with http:// or https:// and name a host, as in http://localhost:8000/v1.")


def _origin(url: SplitResult) -> tuple[str, str | None, int]:
    return url.scheme, url.hostname, url.port or _PORTS[url.scheme]
