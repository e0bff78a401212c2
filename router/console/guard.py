"""Stands before every route of the console, so that a new one is closed unless it is named here."""

import hashlib
import hmac
import re
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from router.console.errors import is_for_programs, refusal
from router.console.viewer import Viewer
from router.console.visibility import VisibilityCache
from router.dependencies import RouterDeps
from router.http.intake import Rejected, read_body
from tickets.admin import attachments, tokens
from tickets.core.visibility import EVERYTHING
from tickets.db.ledger import LedgerUnavailable
from tickets.models.settings import MB
from tickets.models.tables import TokenKind

COOKIE = "signalbox_session"
SIGN_IN, SIGN_OUT = "/sign-in", "/api/v1/sign-out"
MAX_BODY_BYTES = 2**20
"""HTTP: a request to the console or the API."""
_MAX_MESSAGE_BYTES = 34 * 2**20
"""HTTP: a request that can attach files, which base64 makes a third larger."""

_TAKES_FILES = re.compile(r"/api/v1/tickets(/[^/]+/(reply|reject))?")
_READS = ("GET", "HEAD")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    def __init__(self, app: ASGIApp, router: RouterDeps, public_url: str | None) -> None:
        self._app = app
        self._router = router
        self._public_host = urlsplit(public_url).netloc if public_url else None
        self._visibilities = VisibilityCache(router)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        request, path = Request(scope, receive), scope["path"]
        is_static = path.startswith("/static/")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in (*_HEADERS.items(), ("Cache-Control", "no-cache" if is_static else "no-store")):
                    headers.setdefault(name, value)
            await send(message)

        app = self._app
        try:
            self._require_same_origin(request)
            if not (is_static or path == SIGN_IN):
                request.state.viewer = await self._admit(request)
            if request.method not in _READS:
                receive = _replaying(await _body_of(request), receive)
        except Rejected as rejected:
            is_lost_person = rejected.status == 401 and request.method in _READS and not is_for_programs(request)
            app = RedirectResponse(SIGN_IN, 303) if is_lost_person else refusal(request, rejected.status, str(rejected))
        except LedgerUnavailable:
            app = refusal(request, 503, "The database is unavailable. Try again shortly.")
        await app(scope, receive, send_guarded)

    def _require_same_origin(self, request: Request) -> None:
        """Another site may link to a page, and do nothing else. Another port of this host is another site."""
        headers = request.headers
        if request.method in _READS and headers.get("sec-fetch-dest") == "document":
            return
        origin = headers.get("origin")
        if site := headers.get("sec-fetch-site"):
            is_ours = site in ("same-origin", "none")
        else:  # browsers leave that header out over plain HTTP
            is_ours = origin is None or origin.partition("://")[2] in (headers.get("host"), self._public_host)
        if not is_ours:
            raise Rejected(403, "Requests from other sites are refused.")

    async def _admit(self, request: Request) -> Viewer:
        ledger = self._router.ledger
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        is_bearer = scheme.lower() == "bearer"
        secret = bearer if is_bearer else request.cookies.get(COOKIE, "")
        token = (
            await ledger.read(tokens.find, secret, TokenKind.TOKEN if is_bearer else TokenKind.SESSION)
            if secret
            else None
        )
        if token is None or (token.person and token.person not in self._router.policy.people):
            raise Rejected(401, "Sign in, or send `Authorization: Bearer TOKEN` with a token that still stands.")
        csrf = hashlib.sha256(f"csrf:{secret}".encode()).hexdigest()
        if request.method not in _READS:
            if not (is_bearer or hmac.compare_digest(request.headers.get("x-csrf-token", "").encode(), csrf.encode())):
                raise Rejected(403, "This page is from another sign-in. Reload it, and try again.")
            if token.is_read_only and request.scope["path"] != SIGN_OUT:
                raise Rejected(403, f'The token "{token.name}" can only read.')
        if token.use_is_news:
            await ledger.write(tokens.note_use, token.id)
        return Viewer(token, csrf, await self._visibilities.of(token.person) if token.person else EVERYTHING)


async def _body_of(request: Request) -> bytes:
    if not _TAKES_FILES.fullmatch(request.scope["path"]):
        return await read_body(request, MAX_BODY_BYTES)
    try:
        return await read_body(request, _MAX_MESSAGE_BYTES)
    except Rejected as rejected:
        if rejected.status != 413:
            raise
        raise Rejected(413, f"{rejected}; a message's files may hold {attachments.MAX_TOTAL_BYTES // MB} MB") from None


def _replaying(body: bytes, then: Receive) -> Receive:
    unread = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        return unread.pop() if unread else await then()

    return receive
