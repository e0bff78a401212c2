"""A small JSON server on loopback, in a thread of its own."""

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]  # in lower case
    body: Any


@dataclass(frozen=True)
class Response:
    status: int
    body: Any = None
    headers: Mapping[str, str] = field(default_factory=dict)


class JsonServer:
    def __init__(self, respond: Callable[[Request], Response | None]) -> None:
        """Where `respond` returns None, the connection is dropped with no answer."""
        self.head: Callable[[], Mapping[str, str]] = lambda: {"Date": formatdate(usegmt=True)}  # of any HEAD's answer
        server = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self) -> None:
                with suppress(ConnectionError):
                    if response := respond(_read(self)):
                        _write(self, response)

            do_GET = do_POST = do_PATCH = do_PUT = answer

            def do_HEAD(self) -> None:
                with suppress(ConnectionError):
                    self.send_response_only(200)
                    for name, value in server.head().items():
                        self.send_header(name, value)
                    self.end_headers()

            def log_message(self, format: str, *args: Any) -> None:
                """Stays quiet."""

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _read(handler: BaseHTTPRequestHandler) -> Request:
    url = urlsplit(handler.path)
    headers = {name.lower(): value for name, value in handler.headers.items()}
    length = int(headers.get("content-length", 0))
    content = handler.rfile.read(length)
    if len(content) < length:
        raise ConnectionError("the client went away")
    body = content if headers.get("content-type") == "application/octet-stream" else json.loads(content or "null")
    return Request(handler.command, unquote(url.path), dict(parse_qsl(url.query)), headers, body)


def _write(handler: BaseHTTPRequestHandler, response: Response) -> None:
    body = b"" if response.body is None else response.body
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    handler.send_response(response.status)
    for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **response.headers}.items():
        handler.send_header(name, str(value))
    handler.end_headers()
    handler.wfile.write(content)
