"""`POST /webhooks/slack`: events, button presses and slash commands. It answers 2xx only for what is on disk."""

import json
from typing import Any
from urllib.parse import parse_qsl

import structlog
from slack_sdk.signature import Clock, SignatureVerifier
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from adapters import clock
from router.http.intake import Intake, Rejected, off_the_loop, read_body
from router.slack.events import read_payload
from tickets.db.ledger import LedgerUnavailable

log = structlog.get_logger()

MAX_BODY_BYTES = 2 * 1024 * 1024
"""HTTP: a webhook from Slack."""
# Slack waits 3 seconds, the network included.
ACK_SECONDS = 2.4
_MAX_FIELDS = 100
_MAX_TIMESTAMP_DIGITS = 12


def parse_body(body: bytes) -> dict[str, Any]:
    """Events are JSON, commands are a form, and interactions are JSON in a form. Raises ValueError."""
    # By its look and not by its Content-Type, which is not signed.
    if body.lstrip().startswith((b"{", b"[")):
        payload = json.loads(body)
    else:
        form = dict(parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MAX_FIELDS))
        payload = json.loads(form["payload"]) if "payload" in form else form
        if "ssl_check" in form:
            return {"type": "ssl_check"}
    if not isinstance(payload, dict) or not payload.keys() & {"type", "command"}:
        raise ValueError("it is no event, interaction or command")
    return payload


class _OurClock(Clock):
    def now(self) -> float:
        return clock.timestamp()


class SlackWebhook:
    def __init__(self, intake: Intake, secret: str | None) -> None:
        self._intake = intake
        self._verifier = SignatureVerifier(secret, _OurClock()) if secret else None

    async def receive(self, request: Request) -> Response:
        try:
            payload = await self._store(request)
        except Rejected as rejection:
            log.warning("webhook.rejected", source="slack", status=rejection.status, why=rejection)
            return JSONResponse({"error": str(rejection)}, rejection.status)
        except LedgerUnavailable as error:
            log.error("webhook.not_stored", source="slack", error=error)
            return JSONResponse({"error": "the database is unavailable; deliver this again"}, 503)
        if payload.get("type") == "url_verification":
            return Response(json.dumps({"challenge": payload.get("challenge")}), media_type="application/json")
        return Response()  # Slack would show any body to whoever gave a command

    async def _store(self, request: Request) -> dict[str, Any]:
        if self._verifier is None:
            raise Rejected(401, "no signing secret is configured; set SIGNALBOX_SLACK_SIGNING_SECRET")
        body = await read_body(request, MAX_BODY_BYTES)
        sent_at, signature = (request.headers.get(f"x-slack-{name}", "") for name in ("request-timestamp", "signature"))
        if len(sent_at) > _MAX_TIMESTAMP_DIGITS or not self._verifier.is_valid(body, sent_at, signature):
            raise Rejected(
                401, "X-Slack-Signature is missing, wrong or over 5 minutes old; check the signing secret and the clock"
            )
        try:
            payload = parse_body(body)
            arrival = await off_the_loop(len(body), read_payload, payload)
        except (ValueError, RecursionError) as error:
            raise Rejected(400, f"the body is not a Slack payload: {error}") from None
        await self._intake.store(arrival, ACK_SECONDS)
        return payload
