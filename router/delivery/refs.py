"""Writes that git carries. Each is guarded by the ref's expected value, so even a late repeat changes nothing."""

from adapters import clock
from router.commits import build_commit
from router.context import Router
from router.delivery.courier import Parcel
from router.failures import Refused, Stale, TryLater
from router.github import branches
from router.merges import trial_merge
from router.mirror import Mirror, Mirrors
from tickets.writes import Receipt, Tag


class PushCourier:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._mirrors = router.mirrors

    async def send(self, parcel: Parcel) -> Receipt:
        change = parcel.change
        if change.theirs and (why := await branches.why_lost(self._router.github, change.repo, change.theirs)):
            raise Stale(why)
        mirror = await self._mirrors.of(change.repo)
        await _ensure(mirror, change.parent, change.base_branch if change.is_first else change.branch)
        if change.merges:
            await _ensure(mirror, change.merges, change.base_branch)
            await trial_merge(mirror, change.parent, change.merges)  # the bundle builds on it
        async with mirror.quarantine(parcel.bundle) as git:
            if not await git.succeeds("cat-file", "-e", change.tree):
                raise Refused("the stored change does not hold the files that were approved")
            commit = await build_commit(
                git,
                tree=change.tree,
                parent=change.parent,
                merges=change.merges,
                message=change.message,
                name=change.author_name,
                email=change.author_email,
                timestamp=change.timestamp,
            )
            if commit != change.commit:
                raise Refused("the stored change does not give the commit that was approved")
            _check_deadline(parcel)
            expected = None if change.is_first else change.parent
            await mirror.push(git, commit, f"refs/heads/{change.branch}", expected=expected)
        return Receipt(ref=commit)

    async def find(self, parcel: Parcel) -> Receipt | None:
        change = parcel.change
        mirror = await self._mirrors.of(change.repo)
        head = await mirror.fetch(f"refs/heads/{change.branch}")
        return Receipt(ref=change.commit) if head and await mirror.contains(head, change.commit) else None


class TagCourier:
    def __init__(self, mirrors: Mirrors) -> None:
        self._mirrors = mirrors

    async def send(self, parcel: Parcel) -> Receipt:
        write = parcel.write
        assert isinstance(write, Tag)
        mirror = await self._mirrors.of(parcel.deploy.repo)
        await _ensure(mirror, write.commit, parcel.deploy.base_branch)
        _check_deadline(parcel)
        try:
            await mirror.push(mirror.git, write.commit, f"refs/tags/{write.tag}", expected=None)
        except Stale as error:
            raise Refused(f"the tag `{write.tag}` already names another commit") from error
        return Receipt(ref=write.commit)

    async def find(self, parcel: Parcel) -> Receipt | None:
        write = parcel.write
        assert isinstance(write, Tag)
        tagged = await (await self._mirrors.of(parcel.deploy.repo)).fetch(f"refs/tags/{write.tag}")
        return Receipt(ref=write.commit) if tagged == write.commit else None


async def _ensure(mirror: Mirror, commit: str, branch: str) -> None:
    if not await mirror.has(commit):
        await mirror.fetch(f"refs/heads/{branch}")
        if not await mirror.has(commit):
            raise TryLater(f"commit {commit[:12]} is not on `{branch}`")


def _check_deadline(parcel: Parcel) -> None:
    if clock.now() > parcel.deadline:
        raise TryLater("the push did not start before its deadline")
