"""Where a workspace gets its commits: a mirror in this data_dir, or else the host's own copy, which routers fill."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile

import structlog

from adapters.git import Git, GitError, git_in
from tickets.db.ledger import Refusal
from tickets.models.records import Checkout, Submodule
from tickets.models.tables import Ticket
from tickets.queue.rpc_requests import FetchCommits, SendCommits, Supplied, Wanted
from tickets.runs.snapshots import Edits
from worker import file_locks
from worker.dependencies import WorkerDeps
from worker.files import write_atomically
from worker.rpc import call_router
from worker.workspace.checkout import BaseGone, MirrorMissing

log = structlog.get_logger()

# The newest commits, and not only the tips: a router whose mirror is behind this copy would know none of those.
_MAX_HELD = 500
_TAGS_DIGEST = "tags-digest"


@dataclass(frozen=True)
class Commits:
    deps: WorkerDeps
    ticket: Ticket  # as its turn read it
    repo: str

    async def with_local_commits(self, checkout: Checkout, edits: Edits | None = None) -> Checkout:
        """The same checkout, with a `mirror` on this disk that holds its commits. Raises MirrorMissing."""
        wanted = {checkout.instructions: None, checkout.commit: checkout.merge_of}
        if edits:
            wanted.setdefault(edits.base, edits.merge_of)
        asked = [Wanted(commit=each, merge_of=of) for each, of in wanted.items()]
        holder = await self._find(checkout, asked, (checkout.commit, checkout.instructions))
        submodules = [await self._reach_submodule(each) if each.commits else each for each in checkout.submodules]
        return checkout.model_copy(update={"mirror": str(holder), "submodules": tuple(submodules)})

    async def _reach_submodule(self, submodule: Submodule) -> Submodule:
        wanted = [Wanted(commit=pin) for pin in submodule.commits]
        holder = await replace(self, repo=submodule.repo)._find(submodule, wanted, submodule.commits)
        return submodule.model_copy(update={"mirror": str(holder)})

    async def _find(self, source: Checkout | Submodule, wanted: list[Wanted], needed: Sequence[str]) -> Path:
        try:
            holder = await self._holder(source, wanted, needed)
            os.utime(holder)  # one that goes unused expires
            return holder
        except (Refusal, GitError, OSError) as error:
            raise MirrorMissing(f"The commits of {self.repo} did not reach this host. {error}") from error

    async def _holder(self, source: Checkout | Submodule, wanted: list[Wanted], needed: Sequence[str]) -> Path:
        # Only its name is used, since the path may be another machine's.
        named, mirrors = Path(source.mirror), self.deps.data_dir / "mirrors"
        copy = self.deps.data_dir / "repositories" / named.name
        if await _holds(mirror := mirrors / named.name, wanted):
            return mirror
        if _has_tags(copy, source.tags) and await _holds(copy, wanted):
            return copy
        if named.parent == mirrors:  # the router is probably beside us, and then nothing has to travel
            supplied = await call_router(
                self.deps.ledger, self.ticket, FetchCommits(repo=self.repo, wanted=tuple(wanted))
            )
            _require_all(supplied, needed)
            if await _holds(mirror := mirrors / Path(supplied.mirror).name, wanted):
                return mirror
        busy = "Another turn has not finished receiving them."
        async with file_locks.held(copy.with_suffix(".lock"), SendCommits.seconds, busy):
            if not (_has_tags(copy, source.tags) and await _holds(copy, wanted)):
                _require_all(await self._receive(copy, wanted, source.tags), needed)
        return copy

    async def _receive(self, copy: Path, wanted: list[Wanted], digest: str) -> Supplied:
        git = await _opened(copy)
        held = (await git("rev-list", f"--max-count={_MAX_HELD}", "--all")).split()
        tags = await git.tags()
        request = SendCommits(repo=self.repo, wanted=tuple(wanted), tags=digest, held=(*held, *tags.values()))
        with TemporaryFile(dir=copy) as pack:
            supplied = await call_router(self.deps.ledger, self.ticket, request, into=pack)
            size = pack.tell()
            pack.seek(0)
            _add_shallow(copy, supplied.shallow)
            await git.pipe("index-pack", "--stdin", "--fix-thin", source=pack)
        for each in wanted:
            if each.commit not in supplied.gone:
                await git("update-ref", f"refs/known/{each.commit}", each.commit)
        await _replace_tags(git, tags, supplied.tags)
        (copy / _TAGS_DIGEST).write_text(digest)
        await git.succeeds("gc", "--auto", "--quiet")
        log.info("commits.received", ticket=self.ticket.name, repo=self.repo, bytes=size)
        return supplied


async def _holds(folder: Path, wanted: Sequence[Wanted]) -> bool:
    whole = ("rev-list", "--quiet", "--objects", *(each.commit for each in wanted), "--not", "--all")
    return folder.is_dir() and await Git(folder).succeeds(*whole)


def _has_tags(copy: Path, digest: str) -> bool:
    record = copy / _TAGS_DIGEST
    return digest == (record.read_text() if record.exists() else "")


async def _replace_tags(git: Git, old: dict[str, str], new: dict[str, str]) -> None:
    """Deletes first, since `v1` stands in the way of `v1/final`. A tag that this disk cannot hold stops nothing."""
    deletions = "".join(f"delete {ref}\n" for ref in old.keys() - new.keys())
    updates = "".join(f"update {ref} {target}\n" for ref, target in new.items() - old.items())
    for commands in filter(None, (deletions, updates)):
        try:
            await git("update-ref", "--stdin", stdin=commands.encode())
            await git("pack-refs")
        except GitError as error:
            log.warning("tags.not_updated", error=error)


def _require_all(supplied: Supplied, needed: Sequence[str]) -> None:
    if lost := sorted(set(needed).intersection(supplied.gone)):
        raise MirrorMissing(f"Commit {lost[0][:12]} can no longer be fetched.")
    if supplied.gone:
        raise BaseGone(f"commit {supplied.gone[0][:12]} can no longer be fetched")


async def _opened(copy: Path) -> Git:
    """Call with its lock held. Makes it if need be, and clears away what a killed transfer left."""
    if not copy.exists():
        staging = copy.with_suffix(".new")
        shutil.rmtree(staging, ignore_errors=True)
        await git_in(copy.parent, "init", "--quiet", "--bare", "--template=", str(staging))
        staging.rename(copy)
    for leftover in (*copy.glob("objects/pack/tmp_*"), *copy.glob("refs/**/*.lock"), copy / "packed-refs.lock"):
        leftover.unlink(missing_ok=True)
    return Git(copy)


def _add_shallow(copy: Path, commits: Sequence[str]) -> None:
    if commits:
        boundary = copy / "shallow"
        before = boundary.read_text().split() if boundary.exists() else []
        write_atomically(boundary, "".join(f"{commit}\n" for commit in sorted({*before, *commits})))
