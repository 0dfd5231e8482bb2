"""A small HTTP server on 127.0.0.1, standing in for outside services."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    body: Any
    headers: Any


class Response(NamedTuple):
    content: Any = b""
    status: int = 200
    headers: dict | None = None


@contextmanager
def serving(respond):
    """Yield the server's URL. `respond(request)` returns a Response, bytes, or a value for JSON.

    An iterator of bytes is the start of a long reply.
    """

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.headers.get("Content-Type") != "application/timestamp-query":
                body = json.loads(body) if body else None
            reply = respond(Request(self.command, self.path, body, self.headers))
            content, status, headers = reply if isinstance(reply, Response) else Response(reply)
            if not isinstance(content, bytes | Iterator):
                content = json.dumps(content).encode()
            pieces, length = (
                ([content], len(content)) if isinstance(content, bytes) else (content, 10**6)
            )
            standard = {"Content-Type": "application/json", "Content-Length": length}
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in (standard | (headers or {})).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.writelines([] if self.command == "HEAD" else pieces)

        do_GET = do_HEAD = do_POST = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
