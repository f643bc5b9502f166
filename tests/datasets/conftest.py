import hashlib
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dialogentail.datasets.manifest import MANIFEST, RemoteFile


@dataclass
class Page:
    body: bytes
    status: int = 200
    headers: dict = field(default_factory=dict)
    sent: int | None = None
    states_length: bool = True
    hangs: str | None = None  # "before" the headers or "after" what is sent


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.server.pages.get(self.path, Page(b"", status=404))
        self.server.answers.append(page.status)
        if page.hangs == "before":
            self.server.stopped.wait()
            return
        self.send_response(self.server.answers[-1])
        for name, value in page.headers.items():
            self.send_header(name, value)
        if page.states_length:
            self.send_header("Content-Length", str(len(page.body)))
        self.end_headers()
        self.wfile.write(page.body[: page.sent])
        if page.hangs == "after":
            self.server.stopped.wait()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.pages, self.answers, self.stopped = {}, [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def url(self, name):
        return f"http://127.0.0.1:{self.server_port}/{name}"

    def serve(self, name, body, **behaviour):
        self.pages[f"/{name}"] = Page(body, **behaviour)
        return self.url(name)

    def pin(self, name, body):
        MANIFEST[name] = RemoteFile(self.url(name), len(body), hashlib.sha256(body).hexdigest())

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def server(monkeypatch):
    """A loopback server. Downloads are allowed, and every file of the manifest is looked for there and only there."""
    server = Server()
    for name in MANIFEST:
        monkeypatch.setitem(MANIFEST, name, RemoteFile(server.url(name)))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("DIALOGENTAIL_DATA_OFFLINE")
    yield server
    server.stop()
