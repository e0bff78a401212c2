"""`sandbox = "docker"`: a container for each sandbox, on any engine that speaks the Docker API."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from worker.sandbox import toolchain
from worker.sandbox.base import Network, Sandbox, SandboxError, SandboxSpec, Stream, installation_id
from worker.sandbox.docker.api import DockerApi, DockerRefused
from worker.sandbox.docker.container import INSTALLATION_LABEL, NAME_LABEL, Container, ContainerTemplate
from worker.sandbox.docker.scripts import SHOW_LIMITS, limits_in_force
from worker.sandbox.limits import CONTROLLERS, Controller, Limits
from worker.sandbox.output import Output
from worker.sandbox.probe import try_out
from worker.sandbox.supervision import Supervised
from worker.settings import WorkerSettings

# Some engines refuse a container whose limits they cannot apply. Rootless ones often lack just the CPU controller.
_FEWER_CONTROLLERS: tuple[tuple[Controller, ...], ...] = (("memory", "pids"), ())
_NETWORK = ".network"
_START_SECONDS = 60


@dataclass(frozen=True)
class _Network:
    """An idle container holds it, because one that runs commands is removed whenever a command has to be killed."""

    api: DockerApi
    template: ContainerTemplate
    holder: Sandbox

    def open(self, spec: SandboxSpec) -> Sandbox:
        return Supervised(Container(self.api, self.template, spec), self.template.limits.settings)

    async def close(self) -> None:
        await self.holder.close()


class _VmNetwork(_Network):
    @asynccontextmanager
    async def run_program(self, argv: list[str]) -> AsyncIterator[Stream]:
        holder, loop = self.template.network_of, asyncio.get_running_loop()
        assert holder
        output, errors = asyncio.StreamReader(), Output(4096)

        def printed(chunk: bytes) -> bool:
            loop.call_soon_threadsafe(output.feed_data, chunk)
            return True

        by_shell = ["/bin/sh", "-c", 'exec "$@"', "sh", *argv]  # whose error for a missing program is always the same
        created = await self.api.request("prepare a command", lambda api: api.exec_create(holder, by_shell, stdin=True))
        attachment = await self.api.attach(created["Id"])
        reading = attachment.start_reading("", printed, errors.add)
        reading.add_done_callback(lambda _: output.feed_eof())
        try:
            yield Stream(output, attachment.send, errors.text)
        finally:
            attachment.interrupt()
            await reading
            attachment.close()


class DockerEngine:
    name = "docker"

    def __init__(self, api: DockerApi, template: ContainerTemplate) -> None:
        self._api = api
        self._template = template
        self.limits = template.limits.describe()

    @classmethod
    async def start(cls, settings: WorkerSettings, data_dir: Path) -> "DockerEngine":
        api = DockerApi()
        try:
            await api.connect()
            info = await api.request("describe itself", lambda client: client.info())
            await api.fetch(settings.image)
            user, userns_mode = daemons_user(info)
            limits = Limits(settings, frozenset(CONTROLLERS))
            template = ContainerTemplate(
                installation_id(data_dir), user, userns_mode, limits, is_in_a_virtual_machine(info)
            )
            for fewer in _FEWER_CONTROLLERS:
                try:
                    return await cls(api, template)._verified(data_dir)
                except DockerRefused:
                    template = replace(template, limits=Limits(settings, frozenset(fewer)))
            return await cls(api, template)._verified(data_dir)
        except BaseException:
            api.close()
            raise

    def open(self, spec: SandboxSpec) -> Sandbox:
        return Supervised(Container(self._api, self._template, spec), self._template.limits.settings)

    async def network(self, spec: SandboxSpec) -> Network:
        idle = replace(spec, name=spec.name + _NETWORK, git_dir=None, writable=False, image=None)
        container = Container(self._api, self._template, idle)
        holder = Supervised(container, self._template.limits.settings)
        try:
            await holder.run(":", _START_SECONDS)
            if container.name is None:
                raise SandboxError("docker could not keep a container running for the network; see the engine's log")
        except BaseException:
            await holder.close()
            raise
        kind = _VmNetwork if self._template.is_in_vm else _Network
        return kind(self._api, replace(self._template, network_of=container.name), holder)

    async def existing(self) -> Collection[str]:
        return set((await self._containers()).values())

    async def remove(self, names: Collection[str]) -> None:
        found = (await self._containers()).items()
        # Podman keeps a container for as long as another is on its network.
        for container, name in sorted(found, key=lambda each: each[1].endswith(_NETWORK)):
            if name in names:
                await self._api.remove(container)

    async def close(self) -> None:
        self._api.close()

    async def _verified(self, data_dir: Path) -> "DockerEngine":
        """This engine, with rlimits for whatever a trial container turns out not to have from its cgroup."""
        answer = await try_out(self.name, self.open, data_dir, f"{SHOW_LIMITS}; {toolchain.PROBE}")
        *shown, probed = answer.split("==\n", 3)
        asked = self._template.limits
        toolchain.of_images[asked.settings.image] = toolchain.Toolchain.parse(probed)
        limits = replace(asked, by_cgroup=limits_in_force("==\n".join([*shown, ""]), asked))
        return DockerEngine(self._api, replace(self._template, limits=limits))

    async def _containers(self) -> dict[str, str]:
        """Sandbox names by container id."""
        ours = {"label": f"{INSTALLATION_LABEL}={self._template.installation}"}
        found = await self._api.request("list containers", lambda api: api.containers(all=True, filters=ours))
        return {each["Id"]: each["Labels"][NAME_LABEL] for each in found if NAME_LABEL in each["Labels"]}


def is_in_a_virtual_machine(info: Mapping[str, Any]) -> bool:
    """Under WSL, Docker Desktop has the daemon's kernel version and is in a machine of its own all the same."""
    return info.get("KernelVersion") != os.uname().release or "Docker Desktop" in info.get("OperatingSystem", "")


def daemons_user(info: Mapping[str, Any]) -> tuple[str, str | None]:
    """The user and the user namespace mode under which a container writes files as the daemon's user."""
    features = {option.split(",")[0] for option in info.get("SecurityOptions") or ()}
    if "name=rootless" in features or info.get("Rootless"):  # Podman has a field of its own
        return "0:0", None  # a rootless engine maps root to the user who runs it
    return f"{os.getuid()}:{os.getgid()}", "host" if "name=userns" in features else None
