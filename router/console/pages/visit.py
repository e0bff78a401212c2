"""What every page does: read the ledger once, as far as its viewer may see, and render it inside the frame."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from sqlalchemy.orm import Session

from router.console.pages import fingerprint
from router.console.pages.prose import is_safe_link
from router.console.pages.rendering import render
from router.console.viewer import Routing, Viewer, Viewing
from router.dependencies import RouterDeps
from rules.events import Place
from rules.sources import GITHUB, SOURCES, TERMINAL, is_chat, url_of
from tickets.core.visibility import Visibility
from tickets.queue import pause
from tickets.reports import attention

Values = dict[str, Any]


@dataclass(frozen=True)
class Visit:
    request: Request
    viewer: Viewer
    router: RouterDeps

    @property
    def visibility(self) -> Visibility:
        return self.viewer.visibility

    async def show(self, template: str, read: Callable[[Session], Values]) -> HTMLResponse:
        values = await self.router.ledger.read(lambda db: self._frame(db) | read(db))
        # Off the event loop, which also answers webhooks.
        return await asyncio.to_thread(render, self.request, template, **values)

    def _frame(self, db: Session) -> Values:
        policy = self.router.policy
        return {
            "fingerprint": fingerprint.take(db, policy),  # first, so that the page is never older than its fingerprint
            "viewer": self.viewer,
            "policy": policy,
            "pause": pause.current(db),
            "attention_count": sum(attention.counts(db, self.visibility).values()),
            "thread_link": partial(to_thread, self.router.site),
        }


async def _visit(request: Request, viewer: Viewing, router: Routing) -> Visit:
    return Visit(request, viewer, router)


Visiting = Annotated[Visit, Depends(_visit)]


@dataclass(frozen=True)
class Link:
    label: str
    url: str | None = None


def to_thread(site: str, thread: str) -> Link:
    """`site` is where people see the repositories."""
    (source, _, name), url = thread.partition(":"), url_of(thread, site)
    url = url if url and is_safe_link(url) else None
    if source == GITHUB:
        return Link(re.sub(r"(@\w{7})\w+", r"\1", name), url)
    if is_chat(source):
        return Link(f"{SOURCES[source].label} {Place(thread=thread).audience.partition(':')[2]}", url)
    return Link("Asked directly" if source == TERMINAL else thread, url)
