"""During an upgrade, hosts and routers of two releases wake each other, so the messages are fixed."""

import asyncio

import pytest

from signalbox.fleet import pubsub
from tests.support.harnesses.consumer import in_event_loop, until
from tickets.db.ledger import Work

CHANNEL = "signalbox:work"
MESSAGES = [(Work.JOBS, b"ERRANDS"), (Work.RPC, b"INQUIRIES"), (Work.PERIODIC, b"FEEDS"), (Work.SENDS, b"SENDS")]


@pytest.fixture
def channel(redis):
    with redis.client.pubsub() as subscription:
        subscription.subscribe(CHANNEL)
        assert subscription.get_message(timeout=30)["type"] == "subscribe"
        yield subscription


@in_event_loop
async def test_a_host_sends_what_an_earlier_router_understands(ledger, redis, channel):
    publisher = pubsub.Publisher(redis.url, ledger)
    try:
        for work, message in MESSAGES:
            ledger.wake(work)
            assert (await asyncio.to_thread(channel.get_message, timeout=30))["data"] == message
    finally:
        await publisher.close()


@in_event_loop
async def test_a_router_understands_what_an_earlier_host_sends(ledger, redis):
    woken = []
    for work in Work:
        ledger.on(work, lambda work=work: woken.append(work))
    listening = asyncio.create_task(pubsub.listen(redis.url, ledger))
    try:
        await until(lambda: redis.client.pubsub_numsub(CHANNEL)[0][1])
        for _, message in MESSAGES:
            redis.client.publish(CHANNEL, message)
        await until(lambda: Work.SENDS in woken)
    finally:
        listening.cancel()

    assert woken == [work for work, _ in MESSAGES]
