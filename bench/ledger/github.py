"""As much of GitHub as the console asks about a reader: the public repositories are open, and the others are not."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench.ledger.team import OWN_LOGIN, PUBLIC_REPOS


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        answer: object
        match self.path.partition("?")[0].split("/")[1:]:
            case ["repos", owner, name]:
                repo = f"{owner}/{name}"
                answer = {"full_name": repo, "default_branch": "main", "private": repo not in PUBLIC_REPOS}
            case ["repos", _, _, "collaborators", _, "permission"]:
                answer = {"permission": "none"}
            case ["user"]:
                answer = {"login": OWN_LOGIN}
            case _:
                answer = []
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Requests would be printed among the figures."""


@contextmanager
def serving() -> Iterator[str]:
    """Gives the config's table for it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield f'\n[github]\napi_url = "{url}"\ngit_url = "{url}"\npoll_seconds = 0\n'
        finally:
            server.shutdown()
