"""Git's own smart HTTP backend on loopback, behind GitHub's way of signing in."""

import os
import subprocess
import threading
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class GitRequest:
    method: str
    target: str  # the path and the query
    authorization: str | None

    @property
    def is_push(self):
        return self.method == "POST" and self.target.endswith("/git-receive-pack")


@dataclass(frozen=True)
class GitResponse:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


def basic(token):
    return b64encode(f"x-access-token:{token}".encode()).decode()


class GitHttpServer:
    """Serves the repositories below `root` to whoever shows one of `tokens`, a set that may change."""

    def __init__(self, root, tokens):
        self.root = root
        self.tokens = tokens
        self.requests = []
        self.intercept = lambda request: None  # may answer in the backend's place
        self.loses_push_answers = False
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                with suppress(ConnectionError):
                    outer._answer(self)

            do_GET = do_POST = answer

            def log_message(self, *args):
                """Stays quiet."""

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, handler):
        request = GitRequest(handler.command, handler.path, handler.headers["Authorization"])
        self.requests.append(request)
        body = _read_body(handler)
        response = self.intercept(request) or self._refusal(request) or self._backend(request, handler.headers, body)
        if request.is_push and self.loses_push_answers:
            return
        handler.send_response(response.status)
        for name, value in {"Content-Type": "text/plain", **response.headers}.items():
            handler.send_header(name, value)
        handler.send_header("Content-Length", str(len(response.body)))
        handler.end_headers()
        handler.wfile.write(response.body)

    def _refusal(self, request):
        if request.authorization not in {f"Basic {basic(token)}" for token in self.tokens.copy()}:
            return GitResponse(401, b"Invalid username or token.\n", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        return None

    def _backend(self, request, headers, body):
        path, _, query = request.target.partition("?")
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PROJECT_ROOT": str(self.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": headers.get("Git-Protocol", ""),
            "REMOTE_USER": "x-access-token",  # the backend takes pushes only from someone who has signed in
            "REQUEST_METHOD": request.method,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
            "HTTP_CONTENT_ENCODING": headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=environment, capture_output=True).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        fields = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return GitResponse(int(fields.pop("Status", "200")[:3]), content, fields)


def _read_body(handler):
    """Git sends a pack of over a megabyte in chunks."""
    if handler.headers["Transfer-Encoding"] != "chunked":
        return handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
    chunks = []
    while size := int(handler.rfile.readline() or b"0", 16):
        chunks.append(handler.rfile.read(size))
        handler.rfile.readline()
    handler.rfile.readline()
    return b"".join(chunks)
