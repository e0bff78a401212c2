"""Leads from a network's loopback to the host's proxy. It has a sandbox to itself, where no command can touch it."""

import shutil
from contextlib import AsyncExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from adapters.hostnames import FIRST_UNPRIVILEGED_PORT, Target
from adapters.text import one_line
from worker.network.egress import Egress
from worker.network.proxy import Proxy
from worker.sandbox.background import Background
from worker.sandbox.base import Network, SandboxError, SandboxSpec, VmNetwork
from worker.sandbox.bridge.scripts import GAVE_UP, PROGRAMS, READY, bridging, socket_name
from worker.sandbox.bridge.vm import VmBridge

PROXY_PORT = 31280
_LOWER_CASE = {
    "http_proxy": f"http://127.0.0.1:{PROXY_PORT}",
    "https_proxy": f"http://127.0.0.1:{PROXY_PORT}",
    "no_proxy": "localhost,127.0.0.1,::1",
}
PROXY_ENVIRONMENT = {
    **_LOWER_CASE,
    **{name.upper(): value for name, value in _LOWER_CASE.items()},
    "NODE_USE_ENV_PROXY": "1",
}

_START_SECONDS = 60
_LIFE_SECONDS = 86_400


class Bridge:
    def __init__(self, name: str, folder: Path, egress: Egress) -> None:
        self._spec = SandboxSpec(name, folder / "sockets", None, folder / "scratch", writable=False, is_background=True)
        self._folder = folder
        self._egress = egress
        self._exits = AsyncExitStack()
        self._running: Background | VmBridge | None = None

    async def ensure(self, network: Network) -> None:
        """Starts it unless it is running."""
        if self._running and self._running.is_running:
            return
        await self.close()
        # Clients skip the proxy for loopback, so a listed port of the host's is given the same port here.
        own = self._egress.allowlist.on_loopback
        ports: dict[int, Target | None] = {each.port: each for each in own if each.port >= FIRST_UNPRIVILEGED_PORT}
        ports[PROXY_PORT] = None
        try:
            folder = self._folder_for_sockets(network)
            sockets = {port: folder / socket_name(port) for port in ports}
            proxy = Proxy(self._egress)
            for port, only in ports.items():
                await self._exits.enter_async_context(proxy.listening(sockets[port], only))
        except OSError as error:
            raise SandboxError(f"the egress proxy could not listen ({error}); check data_dir") from error
        if isinstance(network, VmNetwork):
            bridge = VmBridge(sockets)
            self._exits.push_async_callback(bridge.stop)
            await bridge.start(network, _START_SECONDS)
            self._running = bridge
        else:
            self._running = await self._start_local(network, list(ports))

    async def close(self) -> None:
        self._running = None
        await self._exits.aclose()

    async def _start_local(self, network: Network, ports: list[int]) -> Background:
        running = Background(network.open(self._spec), bridging(ports, PROGRAMS.values()), _LIFE_SECONDS)
        self._exits.push_async_callback(running.stop)
        said = ""
        while said.count(READY) < len(ports):
            if not await running.has_printed(_START_SECONDS):
                await running.stop()
                raise SandboxError(running.failure or _why_not(said))
            said += running.take_output()
        return running

    def _folder_for_sockets(self, network: Network) -> Path:
        if isinstance(network, VmNetwork):  # nothing mounts it, and macOS has no way round a long path
            return Path(self._exits.enter_context(TemporaryDirectory(prefix="signalbox-")))
        self._exits.callback(shutil.rmtree, self._folder, ignore_errors=True)
        for folder in (self._spec.files, self._spec.scratch):
            folder.mkdir(mode=0o700, parents=True)
        return self._spec.files


def _why_not(said: str) -> str:
    if GAVE_UP not in said:
        return f"the bridge to the egress proxy did not start ({one_line(said, 300) or 'it said nothing'}); try again"
    return (
        f"egress needs a working one of {', '.join(PROGRAMS)} in the sandbox, and there is none; "
        "add one to worker.image, or to the host for bubblewrap"
    )
