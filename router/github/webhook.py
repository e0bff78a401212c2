"""`POST /webhooks/github`. It answers 2xx only for what is on disk."""

import asyncio
import hashlib
import hmac
import json
from typing import Any
from urllib.parse import parse_qs

import structlog
from starlette.requests import Request
from starlette.responses import JSONResponse

from router.github.events import read_delivery
from router.http.intake import Intake, Rejected, read_body
from tickets.db.ledger import LedgerUnavailable
from tickets.intake.events import Arrival

log = structlog.get_logger()

MAX_BODY_BYTES = 25 * 1024 * 1024
"""HTTP: a webhook from GitHub."""
_MAX_HEADER_CHARS = 200
_PARSE_OFF_LOOP_BYTES = 256 * 1024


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
            is_new = await self._intake.store(await self._read(request))
        except Rejected as rejection:
            log.warning("webhook.rejected", status=rejection.status, why=rejection)
            return JSONResponse({"error": str(rejection)}, rejection.status)
        except LedgerUnavailable as error:
            log.error("webhook.not_stored", error=error)
            return JSONResponse({"error": "the database is unavailable; redeliver this event"}, 503)
        return JSONResponse({"status": "stored" if is_new else "duplicate"}, 202 if is_new else 200)

    async def _read(self, request: Request) -> Arrival:
        if self._secret is None:
            raise Rejected(401, "no webhook secret is configured; set SIGNALBOX_GITHUB_WEBHOOK_SECRET")
        body = await read_body(request, MAX_BODY_BYTES)
        expected = "sha256=" + hmac.new(self._secret.encode(), body, hashlib.sha256).hexdigest()
        if not hmac.compare_digest(expected.encode(), request.headers.get("x-hub-signature-256", "").encode()):
            raise Rejected(401, "X-Hub-Signature-256 is missing or wrong; the webhook's secret must match ours")
        name, delivery_id = _header(request, "X-GitHub-Event"), _header(request, "X-GitHub-Delivery")
        try:
            is_large = len(body) > _PARSE_OFF_LOOP_BYTES
            payload = await asyncio.to_thread(parse_body, body) if is_large else parse_body(body)
        except ValueError as error:
            raise Rejected(400, f"the body is not a webhook payload: {error}") from None
        return read_delivery(name, delivery_id, body, payload)


def _header(request: Request, name: str) -> str:
    value = request.headers.get(name, "")
    if not 0 < len(value) <= _MAX_HEADER_CHARS:
        raise Rejected(400, f"the {name} header is missing, or longer than {_MAX_HEADER_CHARS} characters")
    return value
