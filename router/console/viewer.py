"""Who is using the console. The guard has established it before any route runs."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from router.dependencies import RouterDeps
from rules.events import Actor
from rules.sources import CONSOLE
from tickets.core.visibility import Visibility
from tickets.models.records import OPERATOR
from tickets.models.tables import Token


@dataclass(frozen=True)
class Viewer:
    token: Token
    csrf: str
    visibility: Visibility

    @property
    def is_operator(self) -> bool:
        return self.token.person is None

    @property
    def is_read_only(self) -> bool:
        return self.token.is_read_only

    @property
    def actor(self) -> Actor:
        return actor_of(self.token.person) if self.token.person else OPERATOR

    @property
    def name(self) -> str:
        return self.actor.login

    @property
    def via(self) -> str:
        """For the audit trail."""
        return f'the console, with the token named "{self.token.name}"'


def actor_of(person: str) -> Actor:
    return Actor(source=CONSOLE, id=person, login=person)


async def _viewer(request: Request) -> Viewer:
    viewer: Viewer = request.state.viewer
    return viewer


async def _router(request: Request) -> RouterDeps:
    router: RouterDeps = request.app.state.router
    return router


Viewing = Annotated[Viewer, Depends(_viewer)]
Routing = Annotated[RouterDeps, Depends(_router)]
