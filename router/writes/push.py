"""Writes that git carries. Each is guarded by the ref's expected value, so even a late repeat changes nothing."""

from math import ceil

from adapters import clock
from adapters.git import Git
from router.dependencies import RouterDeps
from router.failures import Refused, Stale, TryLater
from router.git.commits import build_commit, obtain_start
from router.git.mirror import Mirrors
from router.github import branches
from tickets.models.writes import Receipt, Tag
from worker.building.setup import Attempt


class PushCourier:
    def __init__(self, router: RouterDeps) -> None:
        self._router = router
        self._mirrors = router.mirrors

    async def send(self, attempt: Attempt) -> Receipt:
        change = attempt.change
        if change.theirs and (why := await branches.why_lost(self._router.github, change.repo, change.theirs)):
            raise Stale(why)
        mirror = await self._mirrors.of(change.repo)
        start = attempt.bundled_on or change.parent
        if not (await mirror.obtain(change.parent) and await obtain_start(mirror, start, change.parent, change.merges)):
            raise Stale("the commits that it was made on can no longer be fetched or built again")
        async with mirror.quarantine(attempt.bundle) as git:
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
            not_after = await _check(attempt, git)
            expected = None if change.is_first else change.parent
            await mirror.push(git, commit, f"refs/heads/{change.branch}", expected=expected, not_after=not_after)
        return Receipt(ref=commit)

    async def find(self, attempt: Attempt) -> Receipt | None:
        change = attempt.change
        mirror = await self._mirrors.of(change.repo)
        head = await mirror.fetch(f"refs/heads/{change.branch}")
        return Receipt(ref=change.commit) if head and await mirror.contains(head, change.commit) else None


class TagCourier:
    def __init__(self, mirrors: Mirrors) -> None:
        self._mirrors = mirrors

    async def send(self, attempt: Attempt) -> Receipt:
        write = attempt.write
        assert isinstance(write, Tag)
        mirror = await self._mirrors.of(attempt.deploy.repo)
        if not await mirror.obtain(write.commit):
            raise TryLater(f"commit {write.commit[:12]} cannot be fetched")  # git can lag behind a merge
        not_after = await _check(attempt, mirror.git)
        try:
            await mirror.push(mirror.git, write.commit, f"refs/tags/{write.tag}", expected=None, not_after=not_after)
        except Stale as error:
            raise Refused(f"the tag `{write.tag}` already names another commit") from error
        return Receipt(ref=write.commit)

    async def find(self, attempt: Attempt) -> Receipt | None:
        write = attempt.write
        assert isinstance(write, Tag)
        tagged = await (await self._mirrors.of(attempt.deploy.repo)).fetch(f"refs/tags/{write.tag}")
        return Receipt(ref=write.commit) if tagged == write.commit else None


async def _check(attempt: Attempt, git: Git) -> int:
    """Returns the deadline, for git to test again once it has connected."""
    not_after = await git.time() + ceil((attempt.deadline - clock.now()).total_seconds())
    await attempt.last_check()
    if clock.now() > attempt.deadline:
        raise TryLater("the push did not start before its deadline")
    return not_after
