"""All that passes through Redis. None of it is truth: a wake-up only asks a host to try for a ticket's lease."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer

from adapters.redaction import register_secret
from tickets.queue.scheduler import Rank, Ready

TIMEOUT_SECONDS = 3
_NO_TIMEOUT = -1
_TALLY_WAKEUPS = 120  # as long as this many would last
# The other fields of a job can name functions to import and addresses to call.
_HARMLESS = {b"data", b"origin", b"status", b"created_at", b"enqueued_at", b"timeout", b"result_ttl", b"failure_ttl"}


class WakeUp(Job):
    def restore(self, raw_data: dict[bytes, bytes]) -> None:
        super().restore({field: value for field, value in raw_data.items() if field in _HARMLESS})

    @property
    def ticket_id(self) -> int:
        match self.args:
            case [int(number)] if 0 < number < 2**63:
                return number
        raise ValueError("a job must carry one ticket's number")


def connect(url: str) -> Redis:
    register_secret(parse_url(url).get("password"))  # type: ignore[no-untyped-call]
    waits: dict[str, Any] = {"socket_timeout": TIMEOUT_SECONDS, "socket_connect_timeout": TIMEOUT_SECONDS}
    return Redis.from_url(url, retry=Retry(NoBackoff(), 1), **waits)


def queue_of(redis: Redis, host: str) -> Queue:
    return Queue(f"signalbox-{host}", connection=redis, job_class=WakeUp, serializer=JSONSerializer)


def wake(redis: Redis, host: str, ticket: Ready, seconds: float) -> None:
    """If nothing comes of it within `seconds` it lapses, and the ticket can be woken again."""
    queue, name, lasts = queue_of(redis, host), f"T-{ticket.id}-{ticket.epoch}-{ticket.key}", math.ceil(seconds)
    queue.remove(name)
    queue.enqueue_call(
        "signalbox.wake",  # for whoever looks at the queue; no host imports it
        args=(ticket.id,),
        job_id=name,
        at_front=ticket.rank <= Rank.FOLLOW_UP,
        timeout=_NO_TIMEOUT,
        ttl=lasts,
        result_ttl=0,
        failure_ttl=lasts,
    )
    with redis.pipeline() as writes:
        writes.set(_mark(ticket), host, ex=lasts)
        writes.hincrby(_tally(ticket), host, 1)
        writes.expire(_tally(ticket), lasts * _TALLY_WAKEUPS)
        writes.execute()


def unanswered(redis: Redis, tickets: Sequence[Ready]) -> dict[Ready, str]:
    """Those that some router has sent a wake-up for, each with its host."""
    hosts: Any = redis.mget([_mark(ticket) for ticket in tickets]) if tickets else []
    return {ticket: host.decode(errors="replace") for ticket, host in zip(tickets, hosts, strict=True) if host}


def tallies(redis: Redis, tickets: Sequence[Ready]) -> dict[Ready, Counter[str]]:
    """How often each host has been woken for each ticket since its last turn began."""
    with redis.pipeline(transaction=False) as reads:
        for ticket in tickets:
            reads.hgetall(_tally(ticket))
        found = zip(tickets, reads.execute(), strict=True)
    return {
        ticket: Counter({host.decode(errors="replace"): int(n) for host, n in counts.items() if n.isdigit()})
        for ticket, counts in found
    }


def _tally(ticket: Ready) -> str:
    return f"signalbox:tally:{ticket.key}:{ticket.epoch}"


def _mark(ticket: Ready) -> str:
    return f"signalbox:rung:{ticket.key}:{ticket.epoch}"
