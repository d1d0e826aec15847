"""Listens on loopback, and lets in only the holder of the address.

The secret is in the path. A cookie would be sent to every port of this machine, whoever listens there.
"""

import hmac
import logging
import os
import secrets
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Self
from urllib.parse import parse_qsl

from rubricate.core.errors import UsageError
from rubricate.core.loopback import bind, is_loopback_header
from rubricate.core.text import option
from rubricate.data.labels import LABELS_FILE
from rubricate.run.config import as_tuple
from rubricate.run.project import read_project
from rubricate.viewer.app import App, Response, refusal
from rubricate.viewer.labelling import Labelling
from rubricate.viewer.runs import Runs

MAX_BODY = 1_000_000  # bytes

_HOST = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page holds the rest of its policy
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

_log = logging.getLogger(__name__)


class Viewer:
    """A viewer that is being served, from a thread of this process. Keep `address` to yourself: it holds the key."""

    def __init__(self, app: App, port: int) -> None:
        self._server = _Server(app, port)
        self.address = f"http://{_HOST}:{self._server.socket.getsockname()[1]}{self._server.root}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Until it is closed, or Ctrl-C."""
        with suppress(KeyboardInterrupt):
            while self._thread.is_alive():
                self._thread.join(1)  # on Windows, Ctrl-C does not end a wait that has no limit

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def view(*results: str | os.PathLike[str], port: int = 0) -> Viewer:
    """Starts serving the project's kept runs, or the results files, ids or tags named. Port 0 takes a free one."""
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise UsageError(f"{option('port')} must be a whole number from 0 to 65535, not {port!r}.")
    if not all(isinstance(one, str | os.PathLike) for one in results):
        raise UsageError("The viewer shows saved results. Name each by its path, or by a kept run's id or tag.")
    project = read_project()
    folders = as_tuple(project.options.get("allow_media", ())) if project else ()
    return Viewer(App(Runs(results), Labelling(LABELS_FILE), folders), port)


class _Server(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, app: App, port: int) -> None:
        listening = bind(_HOST, port)
        super().__init__((_HOST, port), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.app, self.root = listening, app, f"/{secrets.token_urlsafe(24)}/"


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30  # seconds that a connection may stay silent
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        with suppress(ConnectionError):  # the tab was closed
            response = self._respond()
            self.send_response(response.status)
            self.send_header("Content-Type", response.content_type)
            self.send_header("Content-Length", str(response.size))
            self.end_headers()
            self.wfile.writelines(response.body)

    do_POST = do_GET

    def end_headers(self) -> None:
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Nothing is logged, since every request holds the secret."""

    def _respond(self) -> Response:
        root, (path, _, query) = self.server.root, self.path.partition("?")
        if not self._is_from_own_page():
            return refusal(HTTPStatus.FORBIDDEN, "The viewer answers only its own pages, on this machine.")
        if not hmac.compare_digest(path[: len(root)].encode(), root.encode()):
            return refusal(HTTPStatus.FORBIDDEN, "Open the whole address that the viewer printed. It is new each time.")
        body = b""
        if self.command == "POST":
            if self.headers.get_content_type() != "application/json":
                return refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send JSON.")
            size = self.headers.get("Content-Length", "")[:20]
            if not size.isdecimal() or int(size) > MAX_BODY:
                return refusal(HTTPStatus.BAD_REQUEST, f"A label and its note may have at most {MAX_BODY:,} bytes.")
            body = self.rfile.read(int(size))
        try:
            return self.server.app.respond(self.command, path[len(root) :], dict(parse_qsl(query)), body)
        except Exception:
            _log.exception("The viewer failed to answer a request.")
            return refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "The viewer failed. Its terminal shows the cause.")

    def _is_from_own_page(self) -> bool:
        """Another page may link here, as a notebook does, but may not fetch, frame or post."""
        header = self.headers.get
        own = f"http://{header('Host', '')}"
        opens_tab = self.command == "GET" and header("Sec-Fetch-Dest") == "document"
        return (
            is_loopback_header(header("Host", ""))
            and header("Origin", own) == own
            and (header("Sec-Fetch-Site", "none") in ("none", "same-origin") or opens_tab)
        )
