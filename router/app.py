"""The HTTP routes."""

from fastapi import FastAPI
from fastapi.responses import JSONResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from router.github.webhook import GitHubWebhook
from router.intake import Intake
from router.slack.webhook import SlackWebhook
from tickets.ledger import Ledger, LedgerUnavailable
from tickets.schema import Ticket


def create_app(
    ledger: Ledger, intake: Intake, github_secret: str | None, slack_secret: str | None, console: FastAPI
) -> FastAPI:
    """Webhooks and health are open, and everything else is the console's, behind its guard."""
    app = FastAPI(title="Signalbox", docs_url=None, redoc_url=None, openapi_url=None)
    app.add_route("/webhooks/github", GitHubWebhook(intake, github_secret).receive, methods=["POST"])
    app.add_route("/webhooks/slack", SlackWebhook(intake, slack_secret).receive, methods=["POST"])

    @app.get("/healthz")
    async def alive() -> JSONResponse:
        return JSONResponse({"status": "ok"})

    @app.get("/readyz")
    async def ready() -> JSONResponse:
        try:
            await ledger.read(_probe)
        except LedgerUnavailable:
            return JSONResponse({"error": "the database is unavailable"}, 503)
        return JSONResponse({"status": "ok"})

    app.mount("/", console)
    return app


def _probe(db: Session) -> None:
    db.execute(select(Ticket.id).limit(1))
