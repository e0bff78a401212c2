"""Environments on one repository and one cache, with no daemon. Run as a script, it sets one up."""

import asyncio
import sys
from pathlib import Path

from adapters.git import Git
from tickets.approval.setups import Network
from tickets.models.records import Checkout
from worker.environment import Environment
from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.sandbox.choose import choose_engine
from worker.settings import WebSettings, WorkerSettings
from worker.setup.builder import Builder
from worker.setup.cache import Cache
from worker.setup.resolver import RecipeResolver
from worker.setup.settings import BuildSettings
from worker.setup.sync import Setup
from worker.workspace.checkout import Workspace


class SetupHarness:
    def __init__(self, folder, setup, *, worker=None, cache_bytes=10**9, **settings):
        self.folder, self.attempts = folder, []
        self.settings = BuildSettings(setup=setup, **settings)
        self.worker = worker or WorkerSettings(sandbox="bubblewrap")
        self._cache = Cache(folder, cache_bytes)
        self._engine = None

    @property
    def entries(self):
        return list((self.folder / "setups").glob("*-*"))

    @property
    def outcomes(self):
        return ["failed" if each.failure else "reused" if each.was_cached else "ran" for each in self.attempts]

    async def record(self, attempt):
        self.attempts.append(attempt)

    async def network_for(self, key):
        return Network.OPEN

    async def engine(self):
        self._engine = self._engine or await choose_engine(self.worker, self.folder)
        return self._engine

    async def checkout(self, head="main", base="main"):
        mirror = self.folder / "api.git"
        commit, instructions = (await Git(mirror)("rev-parse", head, base)).split()
        return Checkout(mirror=str(mirror), commit=commit, parent=commit, base_branch=base, instructions=instructions)

    async def bench(self, ticket, head="main", base="main"):
        checkout, workspace, web = await self.checkout(head, base), Workspace(self.folder / ticket), WebSettings()
        if workspace.nonce is None:
            await workspace.create(checkout, None)
        builder = Builder("acme/api", self.settings, self.worker, self.engine)
        setup = Setup(builder, RecipeResolver(self.worker, self.folder, self.engine), self._cache, ticket, self)
        egress = Egress(f"{ticket}.1", web, Allowlist(web))
        bench = Environment(f"{ticket}.1", workspace, egress, setup)
        await bench.follow(checkout, writable=True)
        return bench

    async def turn(self, ticket, *commands, **branches):
        """Returns the last command's output."""
        bench = await self.bench(ticket, **branches)
        try:
            return [await bench.run(command, 120) for command in commands][-1].output
        finally:
            await bench.close()

    def run(self, ticket, *commands, **branches):
        return asyncio.run(self.turn(ticket, *commands, **branches))


if __name__ == "__main__":
    SetupHarness(Path(sys.argv[1]), sys.argv[2]).run("T-9", ":")
