"""A whole source: a chat service that delivers by webhook, and whose posts are kept in a list."""

from starlette.responses import JSONResponse
from starlette.routing import Route

from adapters import clock
from router.source import Source
from rules.events import Actor, Event, Exposure, Form, Place
from tickets.intake.events import Arrival
from tickets.models.writes import Receipt

POSTS = {}


class Pager(Source):
    def routes(self, intake):
        async def receive(request):
            message = await request.json()
            event = Event(
                source="pager",
                kind="message",
                form=Form.MESSAGE,
                key=f"pager:{message['id']}",
                occurred_at=clock.now(),
                sender=Actor(source="pager", id=message["from"], login=message["from"]),
                exposure=Exposure.TEAM,
                place=Place(thread=f"pager:{message['room']}:{message['thread']}"),
                text=message["text"],
            )
            await intake.store(Arrival("pager", event.key, event.kind, await request.body(), event, message["from"]))
            return JSONResponse({})

        return [Route("/webhooks/pager", receive, methods=["POST"])]

    async def send(self, attempt):
        ref = attempt.edits or attempt.key
        POSTS[ref] = attempt.text
        return Receipt(ref=ref)

    async def find(self, attempt):
        return Receipt(ref=attempt.key) if attempt.key in POSTS else None


def connect(router, settings, secrets):
    return Pager()
