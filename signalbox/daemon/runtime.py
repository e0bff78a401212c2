"""Wires a router to its workers, in this process or on worker hosts. `serve`, `demo` and `ask` all run this."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from router.delivery.handler import DeliveryHandler
from router.dependencies import RouterDeps
from router.git.mirror import Mirrors, Remote
from router.github.api import client
from router.jobs.handler import JobHandler
from router.periodic import Task
from router.periodic.handler import PeriodicHandler
from router.routing.handler import RoutingHandler
from router.routing.triage import TriageHandler
from router.rpc.handler import RpcHandler
from router.slack.api import client as slack_client
from router.source import Poller, Source
from rules.sources import SOURCES, TERMINAL
from signalbox.config.model import Config
from signalbox.config.secrets import Secrets
from signalbox.daemon.cleanup import run_cleanup
from signalbox.daemon.health import Health
from signalbox.daemon.worker import turn_handler
from signalbox.errors import Problem
from signalbox.fleet.dispatcher import Dispatcher
from tickets.db.ledger import Ledger
from tickets.db.live_config import LiveConfig
from tickets.queue import notifier, periodic
from tickets.queue.consumer import Consumer, Handler
from tickets.queue.downtime import DowntimeMonitor
from worker.dependencies import WorkerDeps
from worker.memory.handler import LEARNING_SLOTS, LearningHandler
from worker.turn.handler import TurnHandler

# Tasks that wait on the network, so many can be open. GitHub allows 100 requests at once.
_ROUTER_SLOTS = 24
# On shutdown a send in flight gets this long to finish, which spares the next start a look-up.
_SEND_GRACE_SECONDS = 5
# For each service. Few, so that catching up leaves most of a rate limit to live work.
_PERIODIC_SLOTS = 3


def connect_sources(router: RouterDeps, config: Config, secrets: Secrets) -> None:
    """Each gets the table of the config and the secrets that bear its name, if there are any."""
    for name in (name for name, traits in SOURCES.items() if traits.takes_posts):
        connect = import_module(f"router.{name}.source").connect
        router.sources[name] = connect(router, getattr(config, name, None), getattr(secrets, name, None))


class Runtime:
    def __init__(
        self,
        config: Config,
        secrets: Secrets,
        ledger: Ledger,
        *,
        only: int | None = None,
        terminal: Source | None = None,
    ) -> None:
        try:
            github = client.connect(config.github, secrets.github, config.timing.send_seconds)
        except ValueError as error:
            raise Problem(str(error)) from None
        for server in config.mcp.values():
            server.read_secrets()  # redacted from now on, and not only once it has been used
        self.router: RouterDeps = RouterDeps(
            ledger=ledger,
            live_config=LiveConfig(config.usable, config.budgets, config.repos),
            timing=config.timing,
            mirrors=Mirrors(config.data_dir / "mirrors", self._remote_of),
            connection=github,
            slack_connection=slack_client.connect(config.slack, secrets.slack, config.timing.send_seconds),
            site=config.github.git_root,
            only=only,
            mcp=config.mcp,
            workspaces=config.workspaces,
            uses_hosts=config.redis_url is not None,
        )
        connect_sources(self.router, config, secrets)
        if terminal:
            self.router.sources[TERMINAL] = terminal
        self.health = Health(config, ledger)
        self.monitor = DowntimeMonitor(ledger, config.timing)
        self.loaded = asyncio.Event()  # the models' libraries, which take seconds
        self._consumers: list[Consumer[Any]] = []
        self._worker_deps: WorkerDeps | None = None
        self.turns: TurnHandler | None = None
        self._dispatcher: Dispatcher | None = None
        self._add(JobHandler(self.router))
        self._add(RpcHandler(self.router))
        self._add(DeliveryHandler(self.router), grace_seconds=_SEND_GRACE_SECONDS)
        if only is None:
            self._add(RoutingHandler(self.router))
        if not config.models.problem:
            self._add_model_jobs(config)

    async def run(self, stopping: asyncio.Event) -> None:
        """Works until `stopping` is set, then gives every lease back."""
        try:
            async with asyncio.TaskGroup() as tasks:
                watches = [tasks.create_task(notifier.run(self.router.ledger))]
                if self.router.only is None:  # at a terminal, being told of a failure beats waiting it out
                    watches.append(tasks.create_task(self.monitor.run()))
                    watches.append(tasks.create_task(self.health.watch()))
                for consumer in self._consumers:
                    tasks.create_task(consumer.run(stopping))
                tasks.create_task(self._load())
                if self._worker_deps:
                    tasks.create_task(run_cleanup(self._worker_deps, self.turns, stopping, self.router.mirrors))
                if self._dispatcher:
                    tasks.create_task(self._dispatcher.run(stopping))
                await stopping.wait()
                for watch in watches:
                    watch.cancel()
        finally:
            models = self._worker_deps.models if self._worker_deps else None
            for part in (models, self.turns, *self.router.sources.values()):
                if part:
                    await part.close()

    def follow(self, tasks: Sequence[Task | Poller]) -> None:
        """Runs these, and each source's pollers."""
        tasks = [*tasks, *(poller for source in self.router.sources.values() for poller in source.pollers())]
        self.monitor.roots = [task.root for task in tasks]
        self.router.ledger.commit(periodic.start, self.monitor.roots)
        for task in tasks:
            self._add(PeriodicHandler(self.router, task), slots=_PERIODIC_SLOTS)

    async def _load(self) -> None:
        if self._worker_deps:
            await self._worker_deps.models.load()
        self.loaded.set()

    def _add_model_jobs(self, config: Config) -> None:
        router = self.router
        turns = turn_handler(config, router.ledger, router.live_config, router.only)
        self._worker_deps = turns.deps
        if config.redis_url and router.only is None:
            self._dispatcher = Dispatcher(config.redis_url, router.ledger, config.timing, config.worker.repo_slots)
        else:
            self.turns = turns
            self._add(turns, slots=config.worker.slots)
        if config.memory.is_learning:
            self._add(LearningHandler(turns.deps, terminal_only=router.only is not None), slots=LEARNING_SLOTS)
        if router.only is None:
            self._add(TriageHandler(router, turns.deps.models.triage))

    async def _remote_of(self, repo: str) -> Remote:
        remote = await self.router.github.remote(repo)
        return replace(remote, earlier_holders=self.router.live_config.earlier_holders(repo))

    def _add(self, handler: Handler[Any], *, slots: int = _ROUTER_SLOTS, grace_seconds: float = 0) -> None:
        lease_seconds = self.router.timing.lease_seconds
        self._consumers.append(
            Consumer(
                self.router.ledger,
                handler,
                slots=slots,
                lease_seconds=lease_seconds,
                grace_seconds=grace_seconds,
                monitor=self.monitor,
                allows=lambda work: self.router.only is not None or self.health.allows(work),
            )
        )
