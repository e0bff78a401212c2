"""Puts the console together, behind its guard."""

from pathlib import Path

from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles

from router.console import api, errors, pages, sign_in
from router.console.guard import Guard
from router.console.rights import require_operator
from router.console.viewer import Routing, Viewing
from router.dependencies import RouterDeps
from router.http import metrics


def create_console(router: RouterDeps, public_url: str | None, cannot_work: str | None) -> FastAPI:
    """`cannot_work` is why no ticket can be asked for here."""
    app = FastAPI(
        title="Signalbox",
        version="1",
        docs_url=None,
        redoc_url=None,
        openapi_url=None,
        exception_handlers=errors.HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.router, app.state.cannot_work = router, cannot_work
    app.add_middleware(Guard, router=router, public_url=public_url)
    for part in (sign_in, api, pages):
        app.include_router(part.routes)
    app.add_api_route("/metrics", _scrape, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    return app


async def _scrape(router: Routing, viewer: Viewing) -> Response:
    require_operator(viewer, "read the metrics, which count every audience's work")
    figures = await router.ledger.read(metrics.exposition, uses_hosts=router.uses_hosts)
    return Response(figures, media_type=metrics.CONTENT_TYPE)
