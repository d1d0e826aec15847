import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def server():
    """server(handle) serves on loopback. handle(body) gives a reply, (status, reply, headers), or None to hang up."""
    started = []

    def start(handle):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                one.seen.append({"path": self.path, "headers": dict(self.headers), "body": body})
                if (result := handle(body)) is None:
                    return
                status, reply, headers = result if isinstance(result, tuple) else (200, result, {})
                data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
                kind = "text/plain" if isinstance(reply, str) else "application/json"
                self.send_response(status)
                for name, value in ({"Content-Type": kind, "Content-Length": str(len(data))} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        one = Server(("127.0.0.1", 0), Handler)
        one.seen, one.url = [], f"http://127.0.0.1:{one.server_port}"
        threading.Thread(target=one.serve_forever, args=(0.01,), daemon=True).start()
        started.append(one)
        return one

    yield start
    for one in started:
        one.shutdown()
        one.server_close()
