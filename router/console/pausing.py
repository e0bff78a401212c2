"""Who may pause everything, and end a pause: whoever may approve something."""

from fastapi import HTTPException
from sqlalchemy import select
from sqlalchemy.orm import Session

from router.console.viewer import Viewer
from router.dependencies import Router
from router.routing.lookups import with_facts
from rules.access import Access
from rules.events import CONSOLE, GITHUB
from rules.policy import Action
from rules.read_access import is_barred
from rules.repositories import MAX_CANDIDATES, covers_repo
from rules.scope import GateName
from rules.validation import REPO_NAME
from tickets.models.tables import Feed, Ticket


async def require_approver(router: Router, viewer: Viewer, doing: str) -> None:
    if viewer.is_operator:
        return
    facts: dict[str, str] = {}
    access = Access(router.policy, facts, None, viewer.actor)
    known = dict.fromkeys([*access.policy.known_repos, *await router.ledger.read(_repositories)])
    # Each can cost a look-up, so those in the person's sight come first.
    repos = sorted(known, key=lambda repo: not any(viewer.sight.covers(f"{each}:{repo}") for each in (GITHUB, CONSOLE)))

    async def attempt() -> bool:
        return _may_approve(access, repos)

    if not await with_facts(router, facts, attempt, tries=1):
        raise HTTPException(403, f"Only someone who may approve can {doing}, and no rule lets {viewer.name} approve.")


def _may_approve(access: Access, repos: list[str]) -> bool:
    for rule in (each for each in access.policy.all_rules if each.action is not Action.DROP):
        gates = (*rule.scope.gates, *([GateName.ACTION] if rule.scope.gates or rule.mcp else []))
        covered = [repo for repo in repos if covers_repo(rule, repo)][:MAX_CANDIDATES]
        for there in map(access.within, covered) if covered else [access]:
            if any(there.may_approve(rule, gate) for gate in gates) and not is_barred(None, rule, there):
                return True
    return False


def _repositories(db: Session) -> list[str]:
    """A rule with a pattern names none."""
    polled = (name.partition(":")[2] for name in db.scalars(select(Feed.name).where(Feed.root == GITHUB)))
    worked_on = (repo.lower() for repo in db.scalars(select(Ticket.repo).distinct()) if repo)
    return [repo for repo in (*worked_on, *polled) if REPO_NAME.fullmatch(repo)]
