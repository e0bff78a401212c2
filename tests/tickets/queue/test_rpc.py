"""A worker's question and the router's answer, with nothing between them but the database."""

import asyncio
from contextlib import asynccontextmanager, closing
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from router.failures import Refused, TryLater
from router.rpc import RpcResult
from router.rpc.handler import ANSWERERS, RpcHandler, answer_call
from tests.support.builders.ledger import LEASE, on_ticket, open_ticket, row, rows, start_turn
from tickets.core import controls
from tickets.db import database
from tickets.db.ledger import Ledger, Refusal
from tickets.models.settings import Timing
from tickets.models.tables import Ticket
from tickets.queue import notifier, rpc
from tickets.queue.consumer import Consumer
from tickets.queue.leases import LeaseLost
from tickets.queue.rpc import RpcCall, RpcRequest
from tickets.runs import turns
from worker.rpc import call_router

pytestmark = pytest.mark.slow


class Words(BaseModel):
    text: str


class Echo(RpcRequest[Words], frozen=True):
    kind = "echo"
    text: str = "hello"


@pytest.fixture
def ticket(ledger):
    ledger.commit(start_turn, ledger.commit(open_ticket))
    return row(ledger, Ticket)


@asynccontextmanager
async def routing(ledger):
    router = SimpleNamespace(ledger=ledger, timing=Timing(retry_seconds=0.001), only=None)
    stopping = asyncio.Event()
    consumer = asyncio.create_task(Consumer(ledger, RpcHandler(router), slots=4, lease_seconds=LEASE).run(stopping))
    watch = asyncio.create_task(notifier.run(ledger))
    try:
        yield
    finally:
        watch.cancel()
        stopping.set()
        await consumer


def ask(ledger, ticket, *, router_ledger=None):
    async def asking():
        async with routing(router_ledger or ledger):
            return await call_router(ledger, ticket, Echo())

    return asyncio.run(asking())


def test_a_router_elsewhere_answers_and_marks_the_ticket(ledger, url, ticket, monkeypatch):
    async def shout(router, asker, question):
        return RpcResult(Words(text=question.text.upper()), lambda db, now: setattr(now, "read_outsider", True))

    monkeypatch.setitem(ANSWERERS, Echo, shout)
    with closing(Ledger(database.connect(url))) as elsewhere:
        assert ask(ledger, ticket, router_ledger=elsewhere) == Words(text="HELLO")

    assert row(ledger, Ticket).read_outsider
    assert rows(ledger, RpcCall) == []


@pytest.mark.parametrize(
    ("error", "attempts"),
    [(TryLater("it is down"), 3), (TryLater("it is limited", 3_600), 1), (Refused("it is gone"), 1), (KeyError(1), 1)],
)
def test_a_failure_is_tried_again_only_while_that_can_help(ledger, ticket, monkeypatch, error, attempts):
    asked = []

    async def fail(router, asker, question):
        asked.append(question)
        raise error

    monkeypatch.setitem(ANSWERERS, Echo, fail)
    with pytest.raises(Refusal, match=str(error)):
        ask(ledger, ticket)

    assert (len(asked), rows(ledger, RpcCall)) == (attempts, [])


def test_with_no_router_the_worker_gives_up_at_the_deadline(ledger, ticket, monkeypatch):
    monkeypatch.setattr(Echo, "seconds", 0.05)
    with pytest.raises(Refusal, match=r"within 0\.05 seconds"):
        asyncio.run(call_router(ledger, ticket, Echo()))

    assert rows(ledger, RpcCall) == []


@pytest.mark.parametrize("ending", ["stopped", "rescued", "expired"])
def test_the_question_of_a_dead_worker_is_dropped_unanswered(ledger, ticket, advance, monkeypatch, ending):
    monkeypatch.setattr(Echo, "seconds", 10 * LEASE)
    ledger.commit(rpc.open_call, ticket.id, ticket.epoch, Echo())
    if ending == "stopped":
        ledger.commit(on_ticket, ticket.id, controls.stop, by="maintainer")
    elif ending == "rescued":
        advance(LEASE + 1)
        assert ledger.commit(turns.claim, 1, LEASE, None)
    else:
        advance(10 * LEASE + 1)

    assert ledger.commit(rpc.claim, 9, LEASE, None) == []
    assert rows(ledger, RpcCall) == []


def test_a_late_answer_cannot_go_to_the_next_question(ledger, ticket):
    first = ledger.commit(rpc.open_call, ticket.id, ticket.epoch, Echo())
    (late,) = ledger.commit(rpc.claim, 9, LEASE, None)
    ledger.commit(rpc.drop_call, first)
    ledger.commit(rpc.open_call, ticket.id, ticket.epoch, Echo(text="another"))
    ledger.commit(rpc.claim, 9, LEASE, None)

    with pytest.raises(LeaseLost):
        ledger.commit(answer_call, late, ticket.id, RpcResult(Words(text="hello")))


def test_a_stopped_turn_cannot_ask(ledger, ticket):
    ledger.commit(on_ticket, ticket.id, controls.stop, by="maintainer")
    with pytest.raises(LeaseLost):
        asyncio.run(call_router(ledger, ticket, Echo()))
