"""All of one run's sandboxes: the foreground, the background ones, and the network that they share."""

import asyncio
import re
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

from worker.files import SHARED
from worker.network.egress import Egress
from worker.network.presets import PRESETS
from worker.network.registries import clients
from worker.sandbox.background import Background
from worker.sandbox.base import CommandResult, Engine, Network, Sandbox, SandboxError, SandboxSpec
from worker.sandbox.bridge.base import PROXY_ENVIRONMENT, Bridge
from worker.sandbox.probe import try_out
from worker.sandbox.quota import Quota
from worker.sandbox.supervision import to_completion
from worker.sandbox.variables import exporting

_MAX_LINKS = 2_000
_preset_urls: dict[tuple[str, str | None, str], tuple[str, ...]] = {}


class Group:
    """With no egress and nothing in the background, it is one sandbox and costs no more."""

    def __init__(
        self,
        engine: Engine,
        spec: SandboxSpec,
        egress: Egress,
        folder: Path,
        env: Mapping[str, str] | None = None,
        quota: Quota | None = None,
    ) -> None:
        """`folder` is for the proxy's sockets, and must lie outside what `spec` mounts."""
        self._engine = engine
        self._spec = spec
        self._quota = quota
        self._egress = egress
        self._bridge: Bridge | None = None
        self._folder = folder
        self._env = env or {}
        self._exports = exporting(self._env)
        self._is_prepared = False
        self._no_bridge: str | None = None
        self._network: Network | None = None
        self._foreground: Sandbox | None = None
        self._backgrounds: list[Background] = []

    async def run(self, command: str, seconds: float) -> CommandResult:
        await self._prepare()
        if self._bridge:
            await self._connect()
        self._foreground = self._foreground or self._open(self._network or self._engine, self._spec_for_command)
        return await self._foreground.run(self._exports + command, seconds)

    async def run_on(self, files: Path, git_dir: Path, home: Path, command: str, seconds: float) -> CommandResult:
        """With other, writable files and another home in the usual places, which are those that set-up has named.

        $SCRATCH is still the usual folder, so it is seen at another path.
        """
        await self._prepare()
        where = await self._connect() if self._bridge or self._network else self._engine
        usual = self._spec_for_command
        spec = replace(usual, name=f"{usual.name}.trial", files=files, git_dir=git_dir, writable=True)
        seen_at = str(usual.scratch) if self._engine.name == "none" else SHARED
        await asyncio.to_thread(_link_files, usual.scratch, seen_at, home)
        sandbox = self._open(where, replace(spec, scratch=home, shared=usual.scratch))
        try:
            return await sandbox.run(f"{self._exports}SCRATCH={shlex.quote(seen_at)}; {command}", seconds)
        finally:
            await sandbox.close()

    async def start(self, suffix: str, command: str, seconds: float) -> Background:
        await self._prepare()
        network = await self._connect()
        spec = replace(self._spec_for_command, name=f"{self._spec.name}.{suffix}", is_background=True)
        self._backgrounds.append(Background(self._open(network, spec), self._exports + command, seconds))
        return self._backgrounds[-1]

    async def close(self) -> None:
        await to_completion(self._close())

    def _open(self, where: Engine | Network, spec: SandboxSpec) -> Sandbox:
        return self._quota.around(where.open(spec), spec) if self._quota else where.open(spec)

    @property
    def _spec_for_command(self) -> SandboxSpec:
        return replace(self._spec, env=PROXY_ENVIRONMENT) if self._bridge and not self._no_bridge else self._spec

    async def _prepare(self) -> None:
        if self._is_prepared:
            return
        egress, allowlist = self._egress, self._egress.allowlist
        if egress.is_for_setup:
            await egress.open_registries(self._spec.files)
            self._exports += clients.node_headers(allowlist)
        if self._engine.name == "none":
            if allowlist.defaults:
                env = await asyncio.to_thread(clients.unconfined, allowlist, self._spec.scratch, self._env)
                self._exports = exporting(env) + self._exports
        elif allowlist.destinations or allowlist.defaults:
            self._bridge = Bridge(f"{self._spec.name}.bridge", self._folder, egress)
        self._is_prepared = True

    async def _connect(self) -> Network:
        if self._network is None:
            if self._bridge:
                await self._point_clients()
            if self._foreground:
                await self._foreground.close()  # it is idle, and on a network of its own
                self._foreground = None
            self._network = await self._engine.network(self._spec)
        if self._bridge and not self._no_bridge:
            try:
                await self._bridge.ensure(self._network)
            except SandboxError as error:
                self._no_bridge = f"nothing can be reached, because {error}"  # most commands can do without
                await self._bridge.close()
                self._egress.refuse(self._no_bridge)
        return self._network

    async def _point_clients(self) -> None:
        allowlist, spec = self._egress.allowlist, self._spec
        for name in [name for name, urls in allowlist.presets.items() if not urls]:
            try:
                urls = await self._ask(name)
            except SandboxError:
                self._egress.tell(f'the preset "{name}" opens nothing, because the sandbox lacks its tool')
            else:
                allowlist.open_preset(name, urls)
        if allowlist.defaults and allowlist.entries and self._engine.name == "docker":
            for name in PRESETS:  # the image may be set up for a listed mirror, which a variable would outrank
                with suppress(SandboxError):
                    allowlist.defaults.of_image[name] = await self._ask(name)
        proxy = PROXY_ENVIRONMENT["https_proxy"]
        env = await asyncio.to_thread(clients.configure, allowlist, spec.scratch, proxy, self._env)
        self._exports = exporting(env) + self._exports

    async def _ask(self, preset: str) -> tuple[str, ...]:
        return await _ask_tool(preset, self._engine, self._spec.image, exporting(self._env), self._folder.parent)

    async def _close(self) -> None:
        # Each is closed even if another fails, and the network last.
        async with AsyncExitStack() as exits:
            for part in (self._network, self._bridge, self._foreground):
                if part:
                    exits.push_async_callback(part.close)
            for background in self._backgrounds:
                exits.push_async_callback(background.stop)


def _link_files(scratch: Path, seen_at: str, home: Path) -> None:
    """So that /scratch/NAME still leads to the worker's file. What is hidden is its tools', and stays out."""
    with suppress(OSError):  # a command can close either folder, which harms only itself
        names = sorted(each.name for each in scratch.iterdir() if not each.name.startswith("."))
        for name in (clients.FOLDER, *names[:_MAX_LINKS]):
            with suppress(FileExistsError):
                (home / name).symlink_to(f"{seen_at}/{name}")


async def _ask_tool(preset: str, engine: Engine, image: str | None, exports: str, folder: Path) -> tuple[str, ...]:
    """The URLs that the tool names. `exports` sets the repository's `env`. Raises SandboxError."""
    query = exports + PRESETS[preset]
    key = (engine.name, image, query)
    if key not in _preset_urls:
        printed = await try_out(engine.name, lambda spec: engine.open(replace(spec, image=image)), folder, query)
        # Go adds a key after a "+", and words such as "direct".
        words = (word.partition("+")[0] for word in re.split(r"[\s,|]+", printed))
        _preset_urls[key] = tuple(word if "://" in word else f"https://{word}" for word in words if "." in word)
    return _preset_urls[key]
