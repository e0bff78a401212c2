"""The baseline: a route that checks the signature, parses, and stores nothing, served as the daemon's are."""

import hashlib
import hmac
import json
import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from bench.intake.load import PATH


@contextmanager
def bare_server(secret: str) -> Iterator[str]:
    """Yields its URL. It runs in a process of its own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=(listener, secret))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.kill()
            process.join()


def _serve(listener: socket.socket, secret: str) -> None:
    async def receive(request: Request) -> JSONResponse:
        body = await request.body()
        expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        if not hmac.compare_digest(expected, request.headers["x-hub-signature-256"]):
            return JSONResponse({"error": "wrong signature"}, 401)
        json.loads(body)
        return JSONResponse({"status": "parsed"}, 202)

    app = Starlette(routes=[Route(PATH, receive, methods=["POST"])])
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", server_header=False)
    uvicorn.Server(config).run([listener])
