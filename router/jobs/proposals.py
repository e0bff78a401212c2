"""What a proposed commit stands on, and which protected paths it touches."""

import posixpath
from collections.abc import Sequence

from adapters.git import Git
from router.git.mirror import Mirror
from router.jobs.diffs import COMPARE
from router.merges import obtain_checkout, trial_merge
from rules.protected import protected_paths
from tickets.models.records import Checkout


async def conflicts_if_current(
    mirror: Mirror, checkout: Checkout, branch: str | None, proposed_on: str
) -> tuple[str, ...] | None:
    """None unless the change was made on the commits that the branch has now."""
    if branch and await mirror.fetch(f"refs/heads/{branch}") != checkout.parent:
        return None
    if proposed_on != checkout.commit or not await obtain_checkout(mirror, checkout):
        return None
    if checkout.merges is None:
        return checkout.conflicts if checkout.commit != checkout.parent else ()
    trial = await trial_merge(mirror, checkout.parent, checkout.merges)
    return trial.conflicts if trial.commit == proposed_on else None


async def protected_in(git: Git, checkout: Checkout, commit: str, conflicts: Sequence[str]) -> list[str]:
    paths = await _paths_between(git, checkout.start, commit)
    if checkout.merges:
        # A file that neither parent has in this form is new too, even if git merged it by itself.
        ours, theirs = [{*await _paths_between(git, parent, commit)} for parent in checkout.parents]
        paths = sorted({*paths, *conflicts, *(ours & theirs)})
    return protected_paths(paths, also=await _instructions_target(git, checkout.instructions))


async def _paths_between(git: Git, start: str, commit: str) -> list[str]:
    return await git.paths(*COMPARE, "-z", "--name-only", "--no-renames", start, commit)


async def _instructions_target(git: Git, commit: str) -> list[str]:
    """The file that AGENTS.md links to, which is then just as protected."""
    if not (await git("ls-tree", commit, "AGENTS.md")).startswith("120000"):
        return []
    return [posixpath.normpath(await git("cat-file", "blob", f"{commit}:AGENTS.md"))]
