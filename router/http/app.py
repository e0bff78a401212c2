"""The HTTP routes."""

from collections.abc import Awaitable, Callable

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from router.github.webhook import GitHubWebhook
from router.http.intake import Intake
from router.slack.webhook import SlackWebhook


def create_app(
    find_trouble: Callable[[], Awaitable[str | None]],
    intake: Intake,
    github_secret: str | None,
    slack_secret: str | None,
    console: ASGIApp,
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
            Route("/webhooks/github", GitHubWebhook(intake, github_secret).receive, methods=["POST"]),
            Route("/webhooks/slack", SlackWebhook(intake, slack_secret).receive, methods=["POST"]),
            Route("/healthz", alive),
            Route("/readyz", ready),
            Mount("/", console),
        ]
    )
