"""The daemon: the HTTP server beside the runtime."""

import asyncio
import gc
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog
import uvicorn
from pydantic import SecretStr

from router.app import create_app
from router.console.app import create_console
from router.feeds import Reader
from router.feeds.schedules import ScheduleReader
from router.github.settings import NO_CREDENTIALS
from router.intake import Intake
from router.slack.catch_up import SlackReader
from router.slack.settings import NO_TOKEN
from router.slack.socket_mode import SocketMode
from rules.events import GITHUB, SLACK
from signalbox import reloading, supervision
from signalbox.config import Config
from signalbox.problem import Problem
from signalbox.runtime import Runtime
from signalbox.secrets import Secrets, read_secrets
from signalbox.storage import open_ledger
from tickets import tokens
from tickets.ledger import Ledger
from worker.sandbox.base import SandboxError

log = structlog.get_logger()

_REQUEST_GRACE_SECONDS = 10


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: asyncio.Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def main_loop(self) -> None:
        """Uvicorn's own looks for a signal ten times a second, which is much of what an idle daemon would do."""
        while not self._stopping.is_set():
            await self.on_tick(0)  # renews the Date header
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._stopping.wait()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the daemon stops the server, and has more to do afterwards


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
        self.in_force = self._runtime.router.in_force
        self.loaded = self._runtime.loaded
        ledger.commit(reloading.adopt_policy, config)
        self._intake = Intake(ledger)
        self._socket_mode: SocketMode | None = None
        if app_token := _revealed(secrets.slack.app_token):
            self._socket_mode = SocketMode(config.slack, app_token, config.timing, ledger, self._intake)
            self._runtime.vigil.on_waking.append(self._socket_mode.start_over)
            self._runtime.vigil.on_reconnecting.append(self._socket_mode.hurry)
        timers = supervision.timers(self._runtime.router, config, secrets)
        self._runtime.follow([ScheduleReader(self.in_force), *self._slack_readers(), *timers])

    def _slack_readers(self) -> list[Reader]:
        router, seconds = self._runtime.router, self._config.slack.catch_up_seconds
        if router.slack_connection is None or not seconds:
            return []
        return [SlackReader(router, seconds, self._socket_mode.note_missed if self._socket_mode else None)]

    async def run(self) -> None:
        github, slack = self._secrets.github, self._secrets.slack
        console = create_console(self._runtime.router, self._config.public_url, self._cannot_work)
        signing = (_revealed(github.webhook_secret), _revealed(slack.signing_secret))
        app = create_app(self._ledger, self._intake, *signing, console)
        server = _Server(
            uvicorn.Config(
                app,
                log_config=None,
                access_log=False,
                lifespan="off",
                server_header=False,
                timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
            ),
            self.stopping,
        )
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(server.serve([self._socket]))
            tasks.create_task(self._runtime.run(self.stopping))
            self._report_setup()
            aside = [tasks.create_task(self._report_sandbox())]
            if self._socket_mode:
                aside.append(tasks.create_task(self._socket_mode.run()))
            await self.stopping.wait()
            log.info("daemon.stopping")
            for task in aside:
                task.cancel()
        log.info("daemon.stopped")

    def _report_setup(self) -> None:
        config, policy = self._config, self._runtime.router.policy
        live = [rule.name for rule in policy.all_rules if policy.is_live(rule.name)]
        log.info("daemon.listening", url=self.url, mode=policy.mode, rules=len(policy.all_rules), live_rules=len(live))
        if config.models.problem:
            log.warning("setup.model", fix=f"only observing, because {config.models.problem}")
        self._report_github()
        self._report_slack()
        if not policy.all_rules:
            log.warning("setup.rules", fix="every event is dropped; add [[rules]] to signalbox.toml")

    def _report_github(self) -> None:
        has_webhook = self._secrets.github.webhook_secret is not None
        is_wanted = self._config.repos or any(rule.source == GITHUB or rule.repos for rule in self._config.all_rules)
        poll_seconds = self._config.github.poll_interval(has_webhook=has_webhook)
        if self._runtime.router.connection is None:
            if has_webhook or is_wanted or self._runtime.router.slack_connection is None:
                log.warning("setup.github", fix=NO_CREDENTIALS)
        elif has_webhook or poll_seconds:
            log.info("github.ready", webhook=has_webhook, poll_seconds=poll_seconds)
        else:
            fix = "set SIGNALBOX_GITHUB_WEBHOOK_SECRET, or remove github.poll_seconds = 0"
            log.warning("setup.webhook", fix=f"no event from GitHub can arrive; {fix}")

    def _report_slack(self) -> None:
        secrets = self._secrets.slack
        if secrets.bot_token is None:
            if secrets.signing_secret or any(rule.source == SLACK for rule in self._config.all_rules):
                log.warning("setup.slack", fix=NO_TOKEN)
        elif secrets.app_token or secrets.signing_secret:
            log.info("slack.ready", events="socket" if secrets.app_token else "webhook")
        else:
            fix = "set SIGNALBOX_SLACK_APP_TOKEN for Socket Mode, or SIGNALBOX_SLACK_SIGNING_SECRET for HTTP"
            log.warning("setup.slack", fix=f"Slack has no way to deliver messages, buttons or commands; {fix}")

    async def _report_sandbox(self) -> None:
        if self._runtime.turns:
            try:
                engine = await self._runtime.turns.engine()
            except SandboxError as error:
                log.warning("setup.sandbox", fix=f"workers cannot run commands, because {error}")
            else:
                log.info("sandbox.ready", kind=engine.name, limits=engine.limits)


async def serve(config: Config, file: Path) -> None:
    secrets = read_secrets()
    reloading.require_sandbox(config)
    if config.redis_url and config.models.problem:  # or it would only observe whichever events it happened to claim
        raise Problem(f"a router with a redis_url needs a model, but {config.models.problem}")
    with open_ledger(config) as ledger:
        is_unconfined = config.worker.sandbox == "none" and not config.redis_url
        daemon = Daemon(config, secrets, ledger, cannot_work='worker.sandbox is "none"' if is_unconfined else None)
        _offer_sign_in(config, ledger, daemon.url)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, daemon.stopping.set)
        reloader = reloading.Reloader(file, config, daemon.in_force, ledger)
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reloader.asked.set)
        async with asyncio.TaskGroup() as tasks:
            aside = [tasks.create_task(each) for each in (reloader.watch(), _spare_the_collector(daemon.loaded))]
            await daemon.run()
            for task in aside:
                task.cancel()


async def _spare_the_collector(loaded: asyncio.Event) -> None:
    """What start-up made lives for good, and each full collection would stop the process for 0.3 s to look at it."""
    await loaded.wait()
    gc.freeze()


def _offer_sign_in(config: Config, ledger: Ledger, url: str) -> None:
    """Past the log, and only if a person is watching: under a service manager, standard output is a log too."""
    if sys.stdout.isatty():
        console = config.model_copy(update={"listen": url.removeprefix("http://")}).console_url
        link = tokens.link_to(console, ledger.commit(tokens.create_link))
        print(f"The console: {link}\nThat link works once; `signalbox sign-in` prints another.", flush=True)


def _revealed(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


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
