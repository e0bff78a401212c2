"""Parcels as the outbox would hand them to the poster."""

from itertools import count

from adapters import clock
from router.messages.markdown import defuse
from router.send_attempt import Attempt
from rules.events import Place
from tests.support.fakes.slack import thread_of
from tickets.models.states import GateState
from tickets.models.tables import Gate, Ticket
from tickets.models.writes import Say

DIGEST = "0123456789ab"
_keys = count(1)


def attempt(under, text="", kind=Say, write=None, **fields):
    """In the thread of the message `under`. `write` holds the write's further fields."""
    place = Place(thread=under if isinstance(under, str) else thread_of(under))
    usual = {"key": f"key-{next(_keys)}", "deadline": clock.after(30), "queued_at": clock.now()}
    usual["ticket"] = Ticket(id=1, repo="acme/api")
    return Attempt(write=kind(place=place, text=text, **write or {}), text=defuse(text), **usual | fields)


def gate(state=GateState.PENDING, by=None):
    return Gate(digest=DIGEST, state=state, decided_by=by)
