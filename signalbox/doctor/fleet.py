"""Redis, this machine's clock, and the worker hosts."""

import asyncio
from contextlib import closing

from redis import RedisError

import migrations
from adapters.redaction import redact
from adapters.text import counted
from signalbox.config.model import Config
from signalbox.doctor.findings import Finding, Section, Verdict, failed, ok, skipped, warning
from signalbox.fleet import wakeups
from signalbox.storage.opening import connect_ledger, has_ledger
from tickets.db import database
from tickets.db.ledger import LedgerUnavailable
from tickets.queue import hosts

_REDIS_FIX = "check redis_url and the server"


async def examine_fleet(section: Section, config: Config) -> list[Finding]:
    if config.redis_url is None:
        return []
    return list(
        await asyncio.gather(
            section.examine("redis", asyncio.to_thread(_check_redis, config.redis_url), _REDIS_FIX),
            section.examine("worker hosts", asyncio.to_thread(_check_hosts, config), "check the database"),
        )
    )


def _check_redis(url: str) -> Verdict:
    try:
        with wakeups.connect(url) as redis:
            redis.ping()
    except RedisError as error:
        return failed(redact(str(error)).rstrip("."), _REDIS_FIX)
    return ok("it answers")


def _check_hosts(config: Config) -> Verdict:
    nobody = warning("none is running, so no ticket can start", "run `signalbox work` on some machine")
    if config.unshared_ledger:
        nobody = warning("none is running on this ledger, so no ticket can start", config.unshared_ledger)
    if not has_ledger(config):
        return nobody
    try:
        with closing(connect_ledger(config)) as ledger:
            if (apart := ledger.query(lambda db: database.clock_error(db.connection()))) > config.timing.clock_seconds:
                return failed(f"this clock is {apart:.0f} seconds from the database's", "set both by NTP")
            is_current = ledger.query(lambda db: migrations.is_current(db.connection()))
            alive = ledger.query(hosts.alive) if is_current else []
    except LedgerUnavailable:
        return skipped("needs the database")
    if troubled := [f"{host.name} takes no work: {host.trouble}" for host in alive if host.trouble]:
        return failed(". ".join(troubled), "mend that; a host takes work again by itself")
    return ok(", ".join(f"{host.name} ({counted(host.slots, 'slot')})" for host in alive)) if alive else nobody
