"""One sandbox's container: how it is made, and how a command runs in it."""

import resource
import signal
from dataclasses import dataclass
from secrets import token_hex
from typing import TYPE_CHECKING, Any

from adapters.disk import MB
from adapters.text import one_line
from worker.files import REPOS, SCRATCH, SHARED, WORKSPACE
from worker.sandbox.base import CommandResult, SandboxError, SandboxSpec
from worker.sandbox.docker.api import DockerApi, DockerRefused
from worker.sandbox.docker.scripts import IDLE, read_report, supervised
from worker.sandbox.limits import CPU_PERIOD, LimitEvents, Limits, within_own
from worker.sandbox.output import Output
from worker.sandbox.supervision import Command
from worker.sandbox.variables import ENVIRONMENT, HOSTNAME

if TYPE_CHECKING:
    from docker import APIClient

INSTALLATION_LABEL = "signalbox.installation"
NAME_LABEL = "signalbox.sandbox"

# Podman can pass its own on to containers, and a proxy's address can hold a password.
_NO_PROXIES = {
    name: "" for kind in ("http", "https", "ftp", "no") for name in (f"{kind}_proxy", f"{kind}_proxy".upper())
}


@dataclass(frozen=True)
class ContainerTemplate:
    """What all of an installation's containers share."""

    installation: str
    user: str
    userns_mode: str | None
    limits: Limits
    is_in_vm: bool = False  # whether the engine is in a virtual machine
    network_of: str | None = None  # the container whose loopback they share

    def image_for(self, spec: SandboxSpec) -> str:
        return spec.image or self.limits.settings.image

    def create(self, api: "APIClient", name: str, spec: SandboxSpec) -> None:
        api.create_container(
            self.image_for(spec),
            name=name,
            entrypoint=["/bin/sh", "-c"],
            command=[IDLE],
            user=self.user,
            hostname=None if self.network_of else HOSTNAME,  # Docker refuses one beside a shared network
            working_dir=WORKSPACE,
            environment={**_NO_PROXIES, **ENVIRONMENT, **spec.env},
            use_config_proxy=False,
            labels={INSTALLATION_LABEL: self.installation, NAME_LABEL: spec.name},
            healthcheck={"Test": ["NONE"]},
            stop_signal="SIGKILL",  # process 1 ignores SIGTERM, and Podman would wait ten seconds for it
            host_config=api.create_host_config(**self._isolation(spec), **self._resources()),
        )

    def _isolation(self, spec: SandboxSpec) -> dict[str, Any]:
        folders = [
            (spec.files, WORKSPACE, not spec.writable),
            (spec.git_dir, f"{WORKSPACE}/.git", True),
            (spec.scratch, SCRATCH, False),
            (spec.shared, SHARED, False),
            (spec.repos, REPOS, True),
        ]
        return {
            "network_mode": f"container:{self.network_of}" if self.network_of else "none",
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges"],
            "userns_mode": self.userns_mode,
            "read_only": True,
            "log_config": {"type": "none"},
            "mounts": [
                {"Type": "bind", "Source": str(source.absolute()), "Target": target, "ReadOnly": read_only}
                for source, target, read_only in folders
                if source
            ],
        }

    def _resources(self) -> dict[str, Any]:
        limits, settings = self.limits, self.limits.settings
        # An engine's defaults can exceed what its host allows, and then no container starts.
        ceilings = {
            "nofile": within_own(resource.RLIMIT_NOFILE, 16_384),
            "nproc": within_own(resource.RLIMIT_NPROC, max(32_768, settings.processes)),
        }
        options: dict[str, Any] = {
            "tmpfs": {"/tmp": f"rw,exec,nosuid,nodev,mode=1777,size={settings.tmp_mb}m"},
            "shm_size": settings.tmp_mb * MB,
            "ulimits": [{"Name": name, "Soft": most, "Hard": most} for name, most in ceilings.items()],
        }
        if "memory" in limits.by_cgroup:
            options |= {"mem_limit": limits.memory_bytes, "memswap_limit": limits.memory_bytes}
        if "pids" in limits.by_cgroup:
            options |= {"pids_limit": settings.processes}
        if "cpu" in limits.by_cgroup:
            options |= {"cpu_period": CPU_PERIOD, "cpu_quota": limits.cpu_quota}
        return options


class Container:
    def __init__(self, api: DockerApi, template: ContainerTemplate, spec: SandboxSpec) -> None:
        self._api = api
        self._template = template
        self._spec = spec
        self.name: str | None = None  # set for as long as the container may exist
        self._is_clean = False  # started, with nothing left of any command
        self._limit_events = LimitEvents()

    async def run(self, command: Command) -> CommandResult:
        try:
            execution = await self._prepare(command)
            if execution is None or command.ended_by:
                return command.result(None)
            return await self._execute(execution, command)
        finally:
            if not self._is_clean:
                await self.release()  # the API cannot kill a command, and nothing inside can be trusted to

    async def release(self) -> None:
        self._is_clean = False
        if self.name:
            await self._api.remove(self.name)
            self.name = None

    async def _prepare(self, command: Command) -> str | None:
        """The id under which the engine will run the command, or None if it was ended first."""
        if self._is_clean:
            try:
                return await self._create_execution(command)
            except DockerRefused:
                pass  # the container has died since the last command
        await self.release()
        await command.prepare(self._api.fetch(self._template.image_for(self._spec)))  # it may have been pruned
        if command.ended_by:
            return None
        # Named by us, so that it can be removed even if the answer to its creation is lost.
        self.name = name = f"signalbox-{self._spec.name}-{token_hex(4)}"
        self._limit_events = LimitEvents()
        await self._api.request("create a container", lambda api: self._template.create(api, name, self._spec))
        await self._api.request("start a container", lambda api: api.start(name))
        return await self._create_execution(command)

    async def _create_execution(self, command: Command) -> str:
        name = self.name
        argv = supervised(
            command.text, command.seconds, self._template.limits, ends_with_daemon=self._spec.is_background
        )
        assert name
        created = await self._api.request("prepare a command", lambda api: api.exec_create(name, argv, stdin=True))
        return str(created["Id"])

    async def _execute(self, execution: str, command: Command) -> CommandResult:
        self._is_clean = False
        token, errors = token_hex(8), Output(4096)
        attachment = await self._api.attach(execution)
        reading = attachment.start_reading(token, command.printed, errors.add)
        try:
            await command.wait(reading)
        finally:
            attachment.interrupt()
            await reading
            attachment.close()
        if report := read_report(errors.text(), token):
            code, limit_events = report
            limit = self._template.limits.blame(code, command.seconds, self._limit_events, limit_events)
            self._limit_events, self._is_clean = limit_events, True
            return command.result(code, limit)
        if errors.size and not command.ended_by:
            raise SandboxError(f"docker could not run a command ({one_line(errors.text(), 300)}); try it again")
        return command.result(128 + signal.SIGKILL)  # the container was killed, or the script in it
