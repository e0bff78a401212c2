"""Other repositories in a workspace, each at $REPOS/owner/name with its history. Only the host writes there."""

import asyncio
from pathlib import Path

from sqlalchemy.orm import Session

from rules.events import GITHUB
from rules.policy import Rule
from rules.repositories import may_read
from tickets import other_repos
from tickets.ledger import Ledger
from tickets.records import Checkout
from tickets.schema import Ticket
from worker import placeholders
from worker.files import remove_tree
from worker.workspace import Workspace

MAX_MOUNTED = 10
_VOICES = "mounted-for"


def names(workspace: Workspace) -> list[str]:
    return sorted(f"{folder.parent.name}/{folder.name}" for folder in workspace.repos.glob("*/*"))


async def mount(workspace: Workspace, repo: str, checkout: Checkout) -> str:
    """Built aside and then renamed, so that half of one is never seen. Returns what its checkout lacks."""
    staging = Workspace(workspace.root / "mounting")
    await staging.create(checkout, None)
    lacking = await placeholders.describe(staging.git)
    staging.git_dir.rename(staging.files / ".git")
    target = workspace.repos / repo
    target.parent.mkdir(parents=True, exist_ok=True)
    await _unmount(workspace, target)
    staging.files.rename(target)
    await asyncio.to_thread(remove_tree, staging.root)
    return lacking


async def note_voices(ledger: Ledger, workspace: Workspace, ticket: Ticket) -> None:
    """Who had written to the ticket when the router checked their access."""
    (workspace.root / _VOICES).write_text(await ledger.read(_voices, ticket.id))


async def review(ledger: Ledger, workspace: Workspace, ticket: Ticket, rule: Rule | None) -> str | None:
    """Takes away what the rule has lost, and what a newcomer may not read. Returns what to tell the model."""
    if not (present := names(workspace)):
        return None
    checked = workspace.root / _VOICES
    is_checked = checked.exists() and checked.read_text() == await ledger.read(_voices, ticket.id)
    unchecked = [] if is_checked else await ledger.read(other_repos.private_readings, ticket.id)
    lost = [repo for repo in present if rule is None or not may_read(rule, repo) or f"{GITHUB}:{repo}" in unchecked]
    for repo in lost:
        await _unmount(workspace, workspace.repos / repo)
    why = "the rule has changed, or somebody new has written. Mounting one again checks whether that is allowed"
    return f"$REPOS no longer holds {', '.join(lost)}, because {why}." if lost else None


def _voices(db: Session, ticket_id: int) -> str:
    return " ".join(sorted({actor.identity for actor in other_repos.voices(db, ticket_id)}))


async def _unmount(workspace: Workspace, folder: Path) -> None:
    aside = workspace.root / "unmounted"
    await asyncio.to_thread(remove_tree, aside)
    if folder.exists():
        folder.rename(aside)
        await asyncio.to_thread(remove_tree, aside)
