"""Runs a recipe's set-up, in a checkout and a home that no model has touched."""

import asyncio
import glob
import re
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from posixpath import basename

from adapters.redaction import redact
from adapters.text import head_and_tail, one_line, printable
from tickets.models.records import Checkout
from tickets.runs.snapshots import Edits
from worker import files
from worker.files import FileRefused
from worker.network.egress import Egress
from worker.network.registries import clients, lock_urls
from worker.sandbox.base import Engine, SandboxSpec
from worker.sandbox.group import Group
from worker.sandbox.quota import Quota
from worker.sandbox.supervision import to_completion
from worker.settings import WorkerSettings
from worker.setup import package_managers
from worker.setup.cache import Entry, Manifest
from worker.setup.git_trees import MAX_FILE_BYTES
from worker.setup.lock_files import LockFiles
from worker.setup.recipe import Recipe, Step, digest_of
from worker.setup.settings import BuildSettings
from worker.setup.terminal import Terminal
from worker.workspace.checkout import Workspace

MAX_LOG_CHARS = 1_000_000
"""Recipes: the log of a failed set-up in `$SCRATCH/setup.log`."""
_KEPT_LOG_CHARS = 50_000
FAILED = "[failed: "  # starts the line that follows such a command in the log
REWRITTEN = "rewritten"  # in the home folder
_NAMES_MIRROR = "{} could not be updated without naming this host's package mirror, so a person has to update it."
# Tests that commit in a repository of their own expect the user to have a name.
_GIT_USER = b"[user]\nname = Signalbox\nemail = signalbox@localhost\n"
# Copies of what is installed already, which would double the size of every workspace.
_NOT_KEPT = (".cache/pip", ".cache/uv", ".cache/pypoetry", ".cache/pdm", ".cache/yarn", ".cache/pnpm", ".npm")
# What installing dependencies leaves. Anything else may have been made from the sources, whatever it is called.
_INSTALLED = re.compile(
    r"""(^|/)(
      node_modules | \.?venv | vendor | __pypackages__ | \.(yarn|pnp|npm|husky|tox|nox|eggs|bundle|pdm|python)[^/]*
    | __pycache__ | \.[^/]*cache | [^/]+\.(egg-info|dist-info|lockb?) | [^/]+-lock\.(json|yaml) | _?version\.py
    )(/|$)""",
    re.VERBOSE,
)


class SetupFailed(Exception):
    def __init__(self, why: str, log: str = "") -> None:
        super().__init__(redact(why))
        self.log = _readable(log)


@dataclass(frozen=True)
class Builder:
    """For one repository."""

    repo: str
    settings: BuildSettings
    worker: WorkerSettings
    engine: Callable[[], Awaitable[Engine]]
    terminal: Terminal | None = None
    quota: Quota | None = None  # of the ticket

    def show_progress(self, line: str) -> None:
        if self.terminal:
            self.terminal.show_progress(line)

    async def key(self, recipe: Recipe, checkout: Checkout, lock_files: Mapping[str, str]) -> str:
        access = self.settings.model_dump(mode="json", include={"egress", "registries"})
        sandbox = (await self.engine()).name, recipe.image or self.worker.image
        return digest_of(
            self.repo, sandbox, access, replace(recipe, check=()).digest, lock_files, checkout.submodule_pins
        )

    async def build(
        self, recipe: Recipe, entry: Entry, checkout: Checkout, edits: Edits | None, egress: Egress, owner: str
    ) -> None:
        """Fills `entry`, or removes it. With `edits` it is `owner`'s alone. Raises SetupFailed and SandboxError."""
        built, engine = entry.workspace, await self.engine()
        try:
            await create_staged(built, checkout, edits)
            package_managers.prepare(built.scratch)
            files.write(built.scratch, ".gitconfig", _GIT_USER)
            spec = SandboxSpec(egress.owner, built.files, built.git_dir, built.scratch, True, image=recipe.image)
            running = _Running(self, Group(engine, spec, egress, built.root / "egress", recipe.env, self.quota), egress)
            try:
                await running.run_all((*package_managers.steps(recipe.tools), *recipe.setup))
            finally:
                await running.group.close()
            await to_completion(asyncio.to_thread(_tidy, built))
            added = await built.untracked()
            paths = [path.rstrip("/") for path in added if files.below(built.files, path)]
            # A fallback that an outage made necessary is not what later tickets should get.
            met_outage = bool(running.notes) and egress.had_outage
            rewritten, unfit = await _keep_rewritten(built, LockFiles(recipe), egress) if edits else ([], [])
            manifest = Manifest(
                source=checkout.commit if edits is None and not met_outage else owner,
                notes=(*dict.fromkeys(running.notes), *(_NAMES_MIRROR.format(path) for path in unfit)),
                log=_readable(head_and_tail(running.log, _KEPT_LOG_CHARS)) if running.notes else "",
                rewritten=tuple(rewritten),
                has_build=await _holds_build(built, paths),
                met_outage=met_outage,
                is_unconfined=engine.name == "none",
            )
            await to_completion(asyncio.to_thread(entry.keep, paths, manifest))
        except BaseException:
            await to_completion(asyncio.to_thread(entry.discard))
            raise


@dataclass
class _Running:
    builder: Builder
    group: Group
    egress: Egress
    log: str = ""
    notes: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    async def run_all(self, steps: Sequence[Step]) -> None:
        for step in steps:
            try:
                await self._run(step.command)
            except SetupFailed:
                if not step.fallback or self._seconds_left <= 0:
                    raise
                self.notes += filter(None, [step.note])
                await self.run_all(step.fallback)

    @property
    def _seconds_left(self) -> float:
        return self.started + self.builder.worker.setup_seconds - time.monotonic()

    async def _run(self, command: str) -> None:
        self.builder.show_progress(f"set-up: {command}")
        result = await self.group.run(command, max(self._seconds_left, 0.001))
        news = "".join(f"[network: {each}]\n" for each in self.egress.take_news())
        output = redact(result.whole).rstrip()
        failed = f"{FAILED}{result.ending}]\n" if result.exit_code != 0 else ""
        self.log = head_and_tail(f"{self.log}$ {command}\n{output}\n{news}{failed}", MAX_LOG_CHARS)
        if result.exit_code != 0:
            ending = f"was {result.ending}" if result.ended_by else f"ended with {result.ending}"
            if result.ended_by and self._seconds_left <= 0:
                ending = f"was killed by the time limit of {self.builder.worker.setup_seconds:g} seconds"
            raise SetupFailed(f"`{one_line(command, 120)}` {ending}", self.log)


async def create_staged(workspace: Workspace, checkout: Checkout, edits: Edits | None) -> None:
    """With the edits in git's index, or new files would pass for set-up's, and be missed by `git ls-files`."""
    await workspace.create(checkout, edits)
    if edits:
        await workspace.git("read-tree", "--reset", edits.tree)
        await workspace.git.refresh_index()
    workspace.prepare_mount_point()


async def _keep_rewritten(built: Workspace, lock_files: LockFiles, egress: Egress) -> tuple[list[str], list[str]]:
    """The worker has no network, so this is how it gets a lock file that matches its manifest.

    Returns those that are kept, and those that would give the host's mirror away.
    """
    await built.git.refresh_index()
    changed = await built.git.paths("diff-files", "-z", "--name-only", "--ignore-submodules=all")
    kept, unfit = [], []
    for path in lock_files.among(dict.fromkeys(changed, "")):
        with suppress(FileRefused):
            content = files.read(built.files, path, limit=MAX_FILE_BYTES)
            before = await built.git.raw("cat-file", "blob", f":0:{path}")
            public = await asyncio.to_thread(lock_urls.without_mirrors, content, before, egress.allowlist)
            if public is None:
                unfit.append(printable(path))
                continue
            files.write(built.scratch, f"{REWRITTEN}/{path}", public, limit=MAX_FILE_BYTES)
            kept.append(printable(path))
    return kept, unfit


def _tidy(built: Workspace) -> None:
    for folder in (built.files, built.scratch):
        files.make_accessible(folder)
    for path in (*_NOT_KEPT, clients.FOLDER):
        if unwanted := files.below(built.scratch, path):
            files.remove(unwanted)


def _readable(log: str) -> str:
    return head_and_tail(printable(redact(log.strip())), MAX_LOG_CHARS)


async def _holds_build(built: Workspace, added: Sequence[str]) -> bool:
    """Whether set-up made anything from the sources, which an edit to them would leave out of date.

    That is new files that are no dependencies, or a package of the checkout's that was installed as a copy.
    """
    if not all(map(_INSTALLED.search, added)):
        return True
    manifests = [path for path in await built.git.paths("ls-files", "-z") if basename(path) == "package.json"]

    def look() -> bool:
        records = [(built.files, path) for path in manifests]
        for root, folder in [*((built.files, path) for path in added), (built.scratch, ".local")]:
            found = root.glob(f"{glob.escape(folder)}/lib/python*/site-packages/*/direct_url.json")
            records += [(root, str(path.relative_to(root))) for path in found]
        return any(_names_a_copy(root, path) for root, path in records)

    return await asyncio.to_thread(look)


def _names_a_copy(root: Path, path: str) -> bool:
    """npm's manifests and pip's records both name a local package by a `file:` URL."""
    with suppress(FileRefused):
        text = files.read(root, path).replace(b" ", b"")
        return b'"injected":true' in text or (b'"file:' in text and b'"editable":true' not in text)
    return False
