"""The daemon: the HTTP server beside the runtime."""

import asyncio
import gc
import os
import resource
import signal
import socket
import sys
from pathlib import Path

import structlog

from adapters.secret_scan import load_scanner
from router.console.app import create_console
from router.http.app import create_app
from router.http.intake import Intake
from router.http.server import Server
from router.periodic.schedules import SchedulePoller
from signalbox.config import reload
from signalbox.config.model import Config
from signalbox.config.secrets import Secrets, read_secrets
from signalbox.daemon import periodic, readiness
from signalbox.daemon.clock_sync import ClockSync
from signalbox.daemon.runtime import Runtime
from signalbox.errors import Problem
from signalbox.storage.opening import open_ledger
from tickets.admin import tokens
from tickets.db.ledger import Ledger

log = structlog.get_logger()

_OPEN_FILES = 10_240  # the most that macOS allows


class Daemon:
    def __init__(self, config: Config, secrets: Secrets, ledger: Ledger, *, cannot_work: str | None = None) -> None:
        self.stopping = asyncio.Event()
        self._cannot_work = config.models.problem or cannot_work
        self._config = config
        self._secrets = secrets
        self._ledger = ledger
        self._runtime = Runtime(config, secrets, ledger)
        self._socket = _listen(config.listen)
        self.url = f"http://{config.listen.rpartition(':')[0]}:{self._socket.getsockname()[1]}"
        self.live_config = self._runtime.router.live_config
        self.loaded = self._runtime.loaded
        self._sources = self._runtime.router.sources.values()
        clocks = [source.clock_url for source in self._sources if source.clock_url]
        self._clock_sync = ClockSync(ledger, config.timing, self._runtime.monitor, clocks)
        self._clock_sync.check()
        ledger.commit(reload.adopt_policy, config)
        readiness.report_pause(ledger)
        self._intake = Intake(ledger)
        tasks = periodic.tasks(self._runtime.router, config)
        self._runtime.follow([SchedulePoller(self.live_config), *tasks])

    async def run(self) -> None:
        console = create_console(self._runtime.router, self._config.public_url, self._cannot_work)
        routes = [route for source in self._sources for route in source.routes(self._intake)]
        app = create_app(self._runtime.health.trouble, routes, console)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(Server(app, self._socket, self.stopping).serve())
            tasks.create_task(self._runtime.run(self.stopping))
            readiness.report(self._config, self._secrets, self._runtime.router, self.url)
            background = [tasks.create_task(readiness.report_sandbox(self._runtime.turns))]
            background.append(tasks.create_task(self._clock_sync.watch()))
            listeners = (source.listen(self._intake, self._runtime.monitor) for source in self._sources)
            background += [tasks.create_task(each) for each in listeners if each]
            await self.stopping.wait()
            log.info("daemon.stopping")
            for task in background:
                task.cancel()
        log.info("daemon.stopped")


async def serve(config: Config, file: Path) -> None:
    secrets = read_secrets()
    _allow_more_files()
    reload.require_sandbox(config)
    if config.redis_url and config.models.problem:  # or it would only observe whichever events it happened to claim
        raise Problem(f"a router with a redis_url needs a model, but {config.models.problem}")
    with open_ledger(config, is_rolling=not config.sqlite_file) as ledger:
        is_unconfined = config.worker.sandbox == "none" and not config.redis_url
        daemon = Daemon(config, secrets, ledger, cannot_work='worker.sandbox is "none"' if is_unconfined else None)
        _offer_sign_in(config, ledger, daemon.url)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, daemon.stopping.set)
        reloader = reload.Reloader(file, config, daemon.live_config, ledger)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reloader.asked.set)
        async with asyncio.TaskGroup() as tasks:
            startup = (reloader.watch(), _freeze_gc(daemon.loaded), asyncio.to_thread(load_scanner))
            background = [tasks.create_task(each) for each in startup]
            await daemon.run()
            for task in background:
                task.cancel()


def _allow_more_files() -> None:
    """The usual soft limits, 1,024 and on macOS 256, are too few for fifty tickets and their deliveries."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


async def _freeze_gc(loaded: asyncio.Event) -> None:
    """What start-up made lives for good, and each full collection would stop the process for 0.3 s to look at it."""
    await loaded.wait()
    gc.freeze()


def _offer_sign_in(config: Config, ledger: Ledger, url: str) -> None:
    """Past the log, and only if a person is watching: under a service manager, standard output is a log too."""
    if sys.stdout.isatty():
        console = config.model_copy(update={"listen": url.removeprefix("http://")}).console_url
        link = tokens.link_to(console, ledger.commit(tokens.create_link))
        print(f"The console: {link}\nThat link works once; `signalbox sign-in` prints another.", flush=True)


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        server = socket.create_server((host.strip("[]"), int(port)), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise Problem(f"cannot listen on {address}: {reason}; change `listen` in the config") from None
    # Accepted sockets inherit this. Without it, each answer on a kept-alive connection waits 40 ms.
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server
