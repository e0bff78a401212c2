"""Where a ticket stands in the operator's own checkout, who goes on working there meanwhile."""

from contextlib import suppress
from pathlib import Path

from adapters.git import GitError, git_in
from router.failures import Refused
from router.git.commits import reproducible_commit, trial_merge
from router.git.mirror import Mirror
from tickets.models.records import Checkout


async def starting_point(mirror: Mirror, repo: str, uncommitted: str | None = None) -> Checkout:
    """On HEAD, or on the commit that `ask` made of the working tree."""
    branch = "HEAD"
    with suppress(GitError):
        branch = await git_in(Path(repo), "symbolic-ref", "--short", "HEAD")
    base = await mirror.fetch(uncommitted or "HEAD")
    if base is None and uncommitted:
        raise Refused("Git has removed its copy of your uncommitted changes; `signalbox ask --ticket` makes another.")
    if base is None:
        raise Refused(f"{repo} has no commit on `{branch}`.")
    return (await mirror.checkout(base, branch)).model_copy(update={"is_uncommitted": uncommitted is not None})


async def replayed(mirror: Mirror, new: Checkout, old_base: str, tip: str) -> Checkout:
    """`new`, with what the ticket committed between `old_base` and `tip` on top, unless it has that already.

    Not a merge, since the old base may have been amended, or was uncommitted work that has changed since.
    """
    base = new.commit
    if tip == old_base or await mirror.contains(base, tip):
        return new
    with suppress(GitError):  # there may be no commit in common
        common = await mirror.git("merge-base", base, tip)
        if await mirror.contains(common, old_base):
            old_base = common  # a part of the branch has been merged
    merge = await trial_merge(mirror, tip, await _commit(mirror, base, old_base))
    if not await mirror.git("diff-tree", "--name-only", base, merge.commit):
        return new
    commit = await _commit(mirror, merge.commit, base)
    return new.model_copy(update={"commit": commit, "conflicts": merge.conflicts})


async def _commit(mirror: Mirror, files_of: str, parent: str) -> str:
    message = "Your earlier change, which is not merged yet\n"
    return await reproducible_commit(mirror, f"{files_of}^{{tree}}", message, parent)
