"""Running commands in sandboxes that have a proxy."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.harnesses.sandbox import LONG
from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.sandbox.group import Group
from worker.settings import WebSettings

GET = "busybox wget -q -O -"
only_bubblewrap = pytest.mark.parametrize("kind", ["bubblewrap"])


def egress_to(*entries):
    web = WebSettings(egress=entries, internal_networks=["127.0.0.1"])
    return Egress("T-1.1", web, Allowlist(web))


@asynccontextmanager
async def grouped(engine, spec, egress):
    group = Group(engine, spec, egress, spec.files.parent / "egress")
    try:
        yield group
    finally:
        await group.close()
    assert not await engine.existing() and not (spec.files.parent / "egress").exists()


def run(engine, spec, egress, *commands):
    async def scenario():
        async with grouped(engine, spec, egress) as group:
            return [await group.run(command, LONG) for command in commands]

    return asyncio.run(scenario())
