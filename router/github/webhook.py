"""`POST /webhooks/github`. It answers 2xx only for what is on disk."""

import asyncio
import hashlib
import hmac
import json
from typing import Any
from urllib.parse import parse_qs

import structlog
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse

from router.github.events import read_delivery
from router.intake import Intake
from tickets.ledger import LedgerUnavailable

log = structlog.get_logger()

MAX_BODY_BYTES = 25 * 1024 * 1024
_MAX_HEADER_CHARS = 200
_READ_SECONDS = 30
_PARSE_OFF_LOOP_BYTES = 256 * 1024


class _Rejected(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def parse_body(body: bytes) -> dict[str, Any]:
    """JSON, or the form encoding that is GitHub's default. Raises ValueError."""
    try:
        # By its look and not by its Content-Type, which is not signed and which proxies rewrite.
        if body.startswith(b"payload="):
            payload = json.loads(parse_qs(body.decode(), errors="strict").get("payload", [""])[0])
        else:
            payload = json.loads(body)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(payload, dict):
        raise ValueError("it is not a JSON object")
    return payload


class GitHubWebhook:
    def __init__(self, intake: Intake, secret: str | None) -> None:
        self._intake = intake
        self._secret = secret

    async def receive(self, request: Request) -> JSONResponse:
        try:
            is_new = await self._store(request)
        except _Rejected as rejection:
            log.warning("webhook.rejected", status=rejection.status, why=rejection)
            return JSONResponse({"error": str(rejection)}, rejection.status)
        except LedgerUnavailable as error:
            log.error("webhook.not_stored", error=error)
            return JSONResponse({"error": "the database is unavailable; redeliver this event"}, 503)
        return JSONResponse({"status": "stored" if is_new else "duplicate"}, 202 if is_new else 200)

    async def _store(self, request: Request) -> bool:
        if self._secret is None:
            raise _Rejected(401, "no webhook secret is configured; set SIGNALBOX_GITHUB_WEBHOOK_SECRET")
        body = await _read(request)
        expected = "sha256=" + hmac.new(self._secret.encode(), body, hashlib.sha256).hexdigest()
        if not hmac.compare_digest(expected.encode(), request.headers.get("x-hub-signature-256", "").encode()):
            raise _Rejected(401, "X-Hub-Signature-256 is missing or wrong; the webhook's secret must match ours")
        name, delivery_id = _header(request, "X-GitHub-Event"), _header(request, "X-GitHub-Delivery")
        try:
            is_large = len(body) > _PARSE_OFF_LOOP_BYTES
            payload = await asyncio.to_thread(parse_body, body) if is_large else parse_body(body)
        except ValueError as error:
            raise _Rejected(400, f"the body is not a webhook payload: {error}") from None
        return await self._intake.store(read_delivery(name, delivery_id, body, payload))


async def _read(request: Request) -> bytes:
    too_large = _Rejected(413, "the body is larger than 25 MB")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_READ_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise _Rejected(408, f"the body did not arrive whole within {_READ_SECONDS} seconds") from None
    return bytes(body)


def _header(request: Request, name: str) -> str:
    value = request.headers.get(name, "")
    if not 0 < len(value) <= _MAX_HEADER_CHARS:
        raise _Rejected(400, f"the {name} header is missing, or longer than {_MAX_HEADER_CHARS} characters")
    return value
