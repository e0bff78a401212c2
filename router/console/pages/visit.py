"""What every page does: read the ledger once, as far as its viewer may see, and render it inside the frame."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from router.console.pages import links, pulse
from router.console.pages.rendering import render
from router.console.viewer import Routing, Viewer, Viewing
from router.dependencies import Router
from tickets.core.visibility import Sight
from tickets.queue import pause
from tickets.reports import needs

Values = dict[str, Any]


@dataclass(frozen=True)
class Visit:
    request: Request
    viewer: Viewer
    router: Router

    @property
    def sight(self) -> Sight:
        return self.viewer.sight

    async def show(self, template: str, read: Callable[[Session], Values]) -> HTMLResponse:
        values = await self.router.ledger.read(lambda db: self._frame(db) | read(db))
        # Off the event loop, which also answers webhooks.
        return await asyncio.to_thread(render, self.request, template, **values)

    def _frame(self, db: Session) -> Values:
        policy = self.router.policy
        return {
            "pulse": pulse.take(db, policy),  # first, so that the page is never older than its pulse
            "viewer": self.viewer,
            "policy": policy,
            "pause": pause.standing(db),
            "need_count": sum(needs.counts(db, self.sight).values()),
            "thread_link": partial(links.to_thread, self.router.site),
        }


async def _visit(request: Request, viewer: Viewing, router: Routing) -> Visit:
    return Visit(request, viewer, router)


Visiting = Annotated[Visit, Depends(_visit)]
