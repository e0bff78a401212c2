"""One refusal, as JSON for programs and as a page for people."""

from collections.abc import Callable
from typing import Any

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from adapters.redaction import redact
from adapters.text import one_line, storable
from router.console.pages.rendering import render
from router.failures import Failure
from tickets.admin.attachments import AttachmentRefused
from tickets.db.ledger import IN_DOUBT, CommitInDoubt, LedgerUnavailable, Refusal


def is_for_programs(request: Request) -> bool:
    return request.url.path.startswith(("/api/", "/metrics", "/webhooks/"))


def refusal(request: Request, status: int, message: str) -> Response:
    message = storable(one_line(redact(message), 1000))
    if not is_for_programs(request):
        return render(request, "error.html", status, message=message)
    return JSONResponse({"error": message}, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def _invalid(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    if first["type"] == "json_invalid" or first["loc"] == ("body",):
        return refusal(request, 422, "Send one JSON object, with `Content-Type: application/json`.")
    return refusal(request, 422, f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}")


HANDLERS: dict[int | type[Exception], Callable[[Request, Any], Any]] = {
    HTTPException: lambda request, error: refusal(request, error.status_code, error.detail),
    RequestValidationError: _invalid,
    AttachmentRefused: lambda request, error: refusal(request, 422, str(error)),
    Refusal: lambda request, error: refusal(request, 409, str(error)),
    Failure: lambda request, error: refusal(request, 503, f"Nothing was done: {error}"),
    LedgerUnavailable: lambda request, _: refusal(request, 503, "The database is unavailable. Try again shortly."),
    CommitInDoubt: lambda request, _: refusal(request, 503, f"The database is unavailable. {IN_DOUBT}"),
}
