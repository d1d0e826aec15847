"""Who may use the server: programs on this machine, or holders of the token, and never a web page."""

import hashlib
import hmac

from aiohttp import web

from rubricate.core.errors import UsageError
from rubricate.core.loopback import is_loopback, is_loopback_header
from rubricate.google.server.errors import ApiError

TOKEN_VARIABLE = "RUBRICATE_SERVER_TOKEN"
SHORTEST_TOKEN = 16


class Access:
    def __init__(self, host: str, token: str | None) -> None:
        token = (token or "").strip()
        if not is_loopback(host) and len(token) < SHORTEST_TOKEN:
            raise UsageError(
                f"Other machines could reach {host!r} and spend your judge's budget. Set {TOKEN_VARIABLE} to a secret "
                f"of at least {SHORTEST_TOKEN} characters, which clients send as their bearer token."
            )
        self._token = _digest(token) if token else None

    def check_origin(self, request: web.BaseRequest) -> None:
        headers = request.headers
        if "Origin" in headers or headers.get("Sec-Fetch-Site", "none") != "none":
            raise ApiError("PERMISSION_DENIED", "This server does not answer web pages.")
        if self._token is None and not is_loopback_header(headers.get("Host", "")):
            message = f"Without {TOKEN_VARIABLE}, this server answers only as localhost or a loopback address."
            raise ApiError("PERMISSION_DENIED", message)

    def check_token(self, request: web.BaseRequest) -> None:
        if self._token is None:
            return
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        if not hmac.compare_digest(_digest(given.strip()), self._token) or scheme.lower() != "bearer":
            message = "Send the server's token as `Authorization: Bearer TOKEN`; in the SDK, Credentials(token=TOKEN)."
            raise ApiError("UNAUTHENTICATED", message, headers={"WWW-Authenticate": "Bearer"})


def _digest(token: str) -> bytes:
    # Digests have one length, so the time taken tells nothing of the token's.
    return hashlib.sha256(token.encode(errors="surrogateescape")).digest()
