"""Trading a token, or the operator's one-time link, for a session."""

from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import JSONResponse, RedirectResponse, Response
from sqlalchemy.orm import Session

from router.console.guard import COOKIE, SIGN_IN, SIGN_OUT
from router.console.pages.rendering import render
from router.console.viewer import Routing, Viewing
from rules.policy import Policy
from tickets.admin import tokens
from tickets.db.ledger import Refusal
from tickets.models.tables import TokenKind

routes = APIRouter(include_in_schema=False)


@routes.get(SIGN_IN)
async def show_form(request: Request) -> Response:
    return render(request, "sign_in.html")


@routes.post(SIGN_IN)
async def sign_in(request: Request, router: Routing, token: Annotated[str, Form()] = "") -> Response:
    try:
        # Read first, so that strangers' guesses never queue for the database's one writer.
        await router.ledger.read(_require_good, token, router.policy)
        session = await router.ledger.write(tokens.sign_in, token)
    except Refusal as refusal:
        return render(request, "sign_in.html", 401, error=str(refusal))
    response = RedirectResponse("/", 303)
    # Behind a proxy that ends TLS, only the browser knows the scheme.
    is_secure = request.headers.get("origin", str(request.url)).startswith("https://")
    response.set_cookie(COOKIE, session, tokens.SESSION_DAYS * 86_400, httponly=True, samesite="lax", secure=is_secure)
    return response


@routes.post(SIGN_OUT)
async def sign_out(router: Routing, viewer: Viewing) -> Response:
    await router.ledger.write(tokens.sign_out, viewer.token.id)
    response = JSONResponse({})
    response.delete_cookie(COOKIE)
    return response


def _require_good(db: Session, secret: str, policy: Policy) -> None:
    token = tokens.find(db, secret, TokenKind.TOKEN, TokenKind.LINK)
    if token is None:
        raise Refusal(tokens.NO_GOOD)
    if token.person and token.person not in policy.people:
        raise Refusal(f"This token is {token.person}'s, who is no longer listed under [people].")
