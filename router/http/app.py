"""The HTTP routes."""

from collections.abc import Awaitable, Callable, Sequence

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp


def create_app(
    find_trouble: Callable[[], Awaitable[str | None]], webhooks: Sequence[Route], console: ASGIApp
) -> Starlette:
    """Webhooks and health are open, and everything else is the console's, behind its guard."""

    async def alive(_: Request) -> JSONResponse:
        return JSONResponse({"status": "ok"})

    async def ready(_: Request) -> JSONResponse:
        if trouble := await find_trouble():
            return JSONResponse({"error": trouble}, 503)
        return JSONResponse({"status": "ok"})

    # Not FastAPI, whose middleware every webhook would pay for.
    return Starlette(
        routes=[
            *webhooks,
            Route("/healthz", alive),
            Route("/readyz", ready),
            Mount("/", console),
        ]
    )
