"""Other repositories in a workspace, each at $REPOS/owner/name with its history. Only the host writes there."""

import asyncio
from pathlib import Path

from adapters.text import one_line, printable
from rules.policy import Rule
from rules.repositories import may_read
from rules.sources import GITHUB
from tickets.db.ledger import Ledger, Refusal
from tickets.models.tables import Ticket
from tickets.runs import mounts
from tickets.runs.mounts import Fetched, RecheckSubmodules
from worker.files import remove_tree
from worker.rpc import call_router
from worker.workspace import lfs_and_gitlinks
from worker.workspace.checkout import MirrorMissing, Workspace

MAX_MOUNTED = 10
"""Repositories: the repositories that one ticket mounts."""


def names(workspace: Workspace) -> list[str]:
    return sorted(f"{folder.parent.name}/{folder.name}" for folder in workspace.repos.glob("*/*"))


async def mount(workspace: Workspace, repo: str, fetched: Fetched) -> str:
    """Built aside and then renamed, so that half of one is never seen. Returns what its checkout lacks."""
    staging = Workspace(workspace.root / "mounting")
    await staging.create(fetched.checkout, None)
    lacking = await lfs_and_gitlinks.describe(staging.git, fetched.checkout.commit)
    staging.git_dir.rename(staging.files / ".git")
    target, record = workspace.repos / repo, _record_of(workspace, repo)
    for path in (target, record):
        path.parent.mkdir(parents=True, exist_ok=True)
    await _unmount(workspace, target)
    record.write_text(fetched.checked_for)
    staging.files.rename(target)
    await asyncio.to_thread(remove_tree, staging.root)
    return lacking


async def review(ledger: Ledger, workspace: Workspace, ticket: Ticket, rule: Rule | None) -> str | None:
    """Takes away what the rule has lost, and what a newcomer may not read. Returns what to tell the model."""
    return await _review_submodules(ledger, ticket, rule) or await _review_mounts(ledger, workspace, ticket, rule)


async def _review_submodules(ledger: Ledger, ticket: Ticket, rule: Rule | None) -> str | None:
    """The router takes them out of the ticket's checkout, which the workspace follows before the next step."""
    if not (ticket.checkout and (private := [each.repo for each in ticket.checkout.submodules if each.is_private])):
        return None
    participants_key = mounts.participants_key(await ledger.read(mounts.participants, ticket.id))
    if participants_key == ticket.checkout.checked_for and rule and all(may_read(rule, repo) for repo in private):
        return None
    try:
        lost = await call_router(ledger, ticket, RecheckSubmodules())
    except Refusal as refusal:
        raise MirrorMissing(f"Who may read the private submodules could not be checked. {refusal}") from refusal
    paths = one_line(printable(", ".join(lost.paths)), 400)
    return f"Submodules that this ticket may no longer read are now empty folders: {paths}." if paths else None


async def _review_mounts(ledger: Ledger, workspace: Workspace, ticket: Ticket, rule: Rule | None) -> str | None:
    if not (present := names(workspace)):
        return None
    participants_key = mounts.participants_key(await ledger.read(mounts.participants, ticket.id))
    private = await ledger.read(mounts.private_readings, ticket.id)
    unchecked = [
        repo for repo in present if f"{GITHUB}:{repo}" in private and not _is_for(workspace, repo, participants_key)
    ]
    lost = [repo for repo in present if rule is None or not may_read(rule, repo) or repo in unchecked]
    for repo in lost:
        await _unmount(workspace, workspace.repos / repo)
    why = "the rule has changed, or somebody new has written. Mounting one again checks whether that is allowed"
    return f"$REPOS no longer holds {', '.join(lost)}, because {why}." if lost else None


def _record_of(workspace: Workspace, repo: str) -> Path:
    """Of those whose access the router checked for this mount."""
    return workspace.root / "mounted-for" / repo


def _is_for(workspace: Workspace, repo: str, participants_key: str) -> bool:
    record = _record_of(workspace, repo)
    return record.is_file() and record.read_text() == participants_key


async def _unmount(workspace: Workspace, folder: Path) -> None:
    aside = workspace.root / "unmounted"
    await asyncio.to_thread(remove_tree, aside)
    if folder.exists():
        folder.rename(aside)
        await asyncio.to_thread(remove_tree, aside)
