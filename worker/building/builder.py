"""Runs a repository's set-up commands, in a checkout and a home that no model has touched."""

import asyncio
import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass

from adapters.redaction import redact
from adapters.text import head_and_tail, one_line, printable
from tickets.records import Checkout
from tickets.snapshots import Edits
from worker.building import folders
from worker.building.cache import Entry
from worker.building.settings import BuildSettings
from worker.registries import clients
from worker.sandbox.base import Engine, SandboxSpec
from worker.sandbox.group import Group
from worker.sandbox.supervision import to_completion
from worker.settings import WorkerSettings
from worker.web.egress import Egress
from worker.workspace import Workspace

MAX_LOG_CHARS = 1_000_000
# Copies of what is installed already, which would double the size of every workspace.
_NOT_KEPT = (".cache/pip", ".cache/uv", ".npm/_cacache", ".npm/_logs", clients.FOLDER)


class SetupFailed(Exception):
    def __init__(self, why: str, log: str = "") -> None:
        super().__init__(redact(why))
        self.log = head_and_tail(printable(redact(log.strip())), MAX_LOG_CHARS)


@dataclass(frozen=True)
class Builder:
    repo: str
    settings: BuildSettings
    worker: WorkerSettings

    def key(self, engine: Engine, lock_files: Mapping[str, str]) -> str:
        settings = self.settings.model_dump(mode="json", include=set(BuildSettings.model_fields))
        image = self.settings.image or self.worker.image
        facts = json.dumps([self.repo, engine.name, image, settings, lock_files], sort_keys=True)
        return hashlib.sha256(facts.encode()).hexdigest()[:32]

    async def build(
        self, entry: Entry, source: str, checkout: Checkout, edits: Edits | None, engine: Engine, egress: Egress
    ) -> None:
        """Fills `entry`, or removes it. Raises SetupFailed, SandboxError and what a checkout can."""
        built = Workspace(entry.folder / "workspace")
        try:
            await built.create(checkout, edits)
            if edits:
                await built.git("read-tree", edits.tree)  # or the worker's new files would pass for set-up's
            built.prepare_mount_point()
            await self._run(built, engine, egress)
            await to_completion(asyncio.to_thread(_tidy, built))
            added = await built.git.paths("ls-files", "-z", "--others", "--directory")
            paths = [path.rstrip("/") for path in added if folders.below(built.files, path)]
            await to_completion(asyncio.to_thread(entry.keep, built, paths, source))
        except BaseException:
            await to_completion(asyncio.to_thread(entry.discard))
            raise

    async def _run(self, built: Workspace, engine: Engine, egress: Egress) -> None:
        spec = SandboxSpec(egress.owner, built.files, built.git_dir, built.scratch, True, image=self.settings.image)
        group = Group(engine, spec, egress, built.root / "egress", self.settings.env)
        seconds, log = self.worker.setup_seconds, ""
        deadline = time.monotonic() + seconds
        try:
            for command in self.settings.setup:
                result = await group.run(command, max(deadline - time.monotonic(), 0.001))
                news = "".join(f"[network: {each}]\n" for each in egress.take_news())
                log += f"$ {command}\n{result.whole.rstrip()}\n{news}"
                if result.exit_code != 0:
                    ending = f"was {result.ending}" if result.ended_by else f"ended with {result.ending}"
                    if result.ended_by and time.monotonic() >= deadline:
                        ending = f"was killed by the time limit of {seconds:g} seconds"
                    raise SetupFailed(f"`{one_line(command, 120)}` {ending}", log)
        finally:
            await group.close()


def _tidy(built: Workspace) -> None:
    for folder in (built.files, built.scratch):
        folders.open_up(folder)
    for path in _NOT_KEPT:
        if unwanted := folders.below(built.scratch, path):
            folders.remove(unwanted)
