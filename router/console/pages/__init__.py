"""The console's pages. They only read: their script acts through `/api/v1`."""

from fastapi import APIRouter

from router.console.pages import activity, ask, events, fingerprint, home, memory, ticket, tickets, why

routes = APIRouter(include_in_schema=False)
for _page in (home, tickets, ticket, events, why, activity, memory, ask, fingerprint):
    routes.include_router(_page.routes)
