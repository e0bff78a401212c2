"""Building commits and trial merges. The same inputs give the same commit on any router."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from adapters.git import Git, GitError, git_in
from router.failures import Refused
from router.git.mirror import Mirror
from tickets.models.records import Checkout

# The labels of the conflict markers. They never vary, so a half-made resolution still fits a later merge.
_OURS, _THEIRS = "pull-request", "base"


async def build_commit(
    git: Git, *, tree: str, parent: str, merges: str | None = None, message: str, name: str, email: str, timestamp: int
) -> str:
    who = {"NAME": name, "EMAIL": email, "DATE": f"{timestamp} +0000"}
    env = {f"GIT_{role}_{field}": value for role in ("AUTHOR", "COMMITTER") for field, value in who.items()}
    parents = ["-p", parent, *(["-p", merges] if merges else [])]
    return await git("commit-tree", tree, *parents, stdin=message.encode(), env=env)


class CannotMerge(Refused):
    """Not a conflict: git cannot even try."""


@dataclass(frozen=True)
class TrialMerge:
    """Never pushed. A worker starts from it, and approvers see what differs from it."""

    commit: str  # its files hold the conflict markers
    conflicts: tuple[str, ...]


async def trial_merge(mirror: Mirror, head: str, base: str) -> TrialMerge:
    """Leaves it in the mirror. It follows from the two commits alone, so any router can build it again."""
    with TemporaryDirectory(prefix="signalbox-") as folder:
        git, env = Git(Path(folder)), {"GIT_OBJECT_DIRECTORY": str(mirror.path / "objects")}
        await git_in(git.git_dir, "init", "--quiet", "--bare", "--template=")
        if (mirror.path / "shallow").exists():
            shutil.copy(mirror.path / "shallow", folder)
        names = f"create refs/heads/{_OURS} {head}\ncreate refs/heads/{_THEIRS} {base}\n"
        await git("update-ref", "--stdin", stdin=names.encode(), env=env)
        merge = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", _OURS, _THEIRS)
        try:
            output = await git.raw(*merge, env=env, tolerating=1)
        except GitError as error:
            if "usage: git merge-tree" in error.output or "unknown rev --write-tree" in error.output:
                raise CannotMerge("merging needs git 2.38 or newer on the router") from error
            if "unrelated histories" in error.output:
                raise CannotMerge("the branch and its base have no commit in common") from error
            raise
    tree, *conflicts = (part.decode(errors="surrogateescape") for part in output.split(b"\0") if part)
    commit = await reproducible_commit(mirror, tree, "Merge the base\n", head, base)
    return TrialMerge(commit, tuple(dict.fromkeys(conflicts)))


async def reproducible_commit(mirror: Mirror, tree: str, message: str, parent: str, merges: str | None = None) -> str:
    """Never pushed, and kept in the mirror."""
    who = {"name": "Signalbox", "email": "signalbox@localhost"}
    commit = await build_commit(
        mirror.git, tree=tree, parent=parent, merges=merges, message=message, timestamp=10**9, **who
    )
    await mirror.git("update-ref", f"refs/known/{commit}", commit)
    return commit


async def obtain_checkout(mirror: Mirror, checkout: Checkout) -> bool:
    """Gives this mirror all that a checkout names, whichever router made it. False if that can no longer be done."""
    if not await mirror.obtain(*checkout.parents, checkout.instructions):
        return False
    return await obtain_start(mirror, checkout.commit, checkout.parent, checkout.merges)


async def obtain_start(mirror: Mirror, start: str, parent: str, merges: str | None) -> bool:
    """The commit that a worker stood on. A trial merge is on no remote, so it is built again."""
    if merges is None:
        return await mirror.obtain(start)
    if await mirror.has(start):
        return True
    return await mirror.obtain(parent, merges) and (await trial_merge(mirror, parent, merges)).commit == start
