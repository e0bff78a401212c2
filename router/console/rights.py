"""What a signed-in person may do: the same as in a ticket's own thread. Any check may raise FactNeeded."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from fastapi import HTTPException
from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from router.console.viewer import Viewer
from router.dependencies import RouterDeps
from router.routing.lookups import with_facts
from rules.access import Access
from rules.events import Event, Exposure, Form, Place
from rules.facts import Facts
from rules.policy import Action, Policy, Rule
from rules.read_access import is_barred
from rules.repositories import MAX_CANDIDATES, covers_repo
from rules.routing import may_steer
from rules.scope import GateName
from rules.sources import CONSOLE, GITHUB, SLACK
from rules.validation import REPO_NAME
from tickets.admin.operator import Operator
from tickets.approval import requesters
from tickets.core import lifecycle, mandates
from tickets.models.tables import Gate, PeriodicTask, Ticket

T = TypeVar("T")


def number_in(name: str, prefix: str) -> int:
    match = re.fullmatch(rf"(?:{prefix}-)?([0-9]{{1,15}})", name, re.IGNORECASE)
    if match is None:
        raise HTTPException(404, f"That is not an id; write one like {prefix}-1.")
    return int(match[1])


def seen_ticket(db: Session, viewer: Viewer, name: str) -> Ticket:
    """One that the viewer may not see cannot be told from one that does not exist."""
    number = number_in(name, "T")
    ticket = db.scalar(select(Ticket).where(Ticket.id == number, viewer.visibility.tickets))
    if ticket is None:
        raise HTTPException(404, f"There is no ticket T-{number} that can be shown to you.")
    return ticket


def require_operator(viewer: Viewer, doing: str) -> None:
    if not viewer.is_operator:
        raise HTTPException(403, f"Only the operator can {doing}.")


@dataclass(frozen=True)
class Rights:
    """Over one locked ticket, within one transaction."""

    db: Session
    policy: Policy
    facts: Facts
    viewer: Viewer
    ticket: Ticket

    @property
    def acting_as(self) -> Operator:
        return Operator(self.viewer.actor, self.viewer.via, self.access.identities)

    @property
    def access(self) -> Access:
        return Access(self.policy, self.facts, self.ticket.repo, self.viewer.actor)

    @property
    def is_requester(self) -> bool:
        return bool(self.access.identities & mandates.requesters(self.db, self.ticket.id))

    def require_say(self, text: str = "") -> Rule | None:
        """Returns the rule that gives it. The operator needs none."""
        if self.viewer.is_operator:
            return None
        rule = self.policy.rule(mandates.governing(self.db, self.ticket.id).rule)
        if not may_steer(self._as_message(rule, text), rule, self.access):
            raise HTTPException(403, f"No rule gives {self.viewer.name} a say over {self.ticket.name}.")
        return rule

    def require_live(self, text: str = "") -> Rule | None:
        """Observing, a person's word changes nothing, here as in the thread."""
        rule = self.require_say(text)
        if rule and not self.policy.is_live(rule.name):
            raise HTTPException(409, f'The rule "{rule.name}" only observes, so nothing was done.')
        return rule

    def require_approver(self, gate: Gate, *, is_approving: bool) -> None:
        rule, ticket, who = self.require_live(), self.ticket, self.viewer.name
        if rule is None:
            return
        if not self.access.may_approve(rule, gate.name):
            raise HTTPException(403, f"{who} is not an approver of {ticket.name}'s {gate.content.noun}.")
        if is_approving and (rule.four_eyes or mandates.governing(self.db, ticket.id).four_eyes):
            people = requesters.of(self.db, ticket.id, gate.name)
            if any(map(self.access.is_same_as, people)):
                raise HTTPException(403, f"{who} asked for {ticket.name}, so someone else has to approve it.")
            if any(map(self.access.could_be, people)):
                fix = f"Approve it in its thread, or have the operator list all of {who}'s accounts under [people]."
                raise HTTPException(403, f"{ticket.name} needs a second person. {fix}")

    def _as_message(self, rule: Rule | None, text: str) -> Event:
        """So that a drop rule which bars someone from the thread bars them here too."""
        ticket = self.ticket
        source = SLACK if ticket.source == SLACK or (rule and rule.is_for_slack) else GITHUB
        return Event(
            source=source,
            kind="message" if source == SLACK else "issue_comment.created",
            form=Form.MESSAGE,
            key="",
            occurred_at=clock.now(),
            sender=self.viewer.actor,
            exposure=Exposure(ticket.exposure),
            place=Place(thread=ticket.thread),
            text=f"@{self.policy.name} {text}",
        )


async def act(router: RouterDeps, viewer: Viewer, name: str, action: Callable[[Rights], T]) -> T:
    """Rights are looked up afresh, and checked in the transaction that acts on them."""
    facts: dict[str, str] = {}

    def act_in_console(db: Session) -> T:
        ticket = lifecycle.lock(db, seen_ticket(db, viewer, name).id)
        return action(Rights(db, router.policy, facts, viewer, ticket))

    return await with_facts(router, facts, lambda: router.ledger.write(act_in_console), tries=1)


async def require_approver(router: RouterDeps, viewer: Viewer, doing: str) -> None:
    """Whoever may approve something may pause everything, and end a pause."""
    if viewer.is_operator:
        return
    facts: dict[str, str] = {}
    access = Access(router.policy, facts, None, viewer.actor)
    known = dict.fromkeys([*access.policy.known_repos, *await router.ledger.read(_repositories)])
    # Each can cost a look-up, so those that the person can see come first.
    repos = sorted(
        known, key=lambda repo: not any(viewer.visibility.covers(f"{each}:{repo}") for each in (GITHUB, CONSOLE))
    )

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
    polled = (
        name.partition(":")[2] for name in db.scalars(select(PeriodicTask.name).where(PeriodicTask.root == GITHUB))
    )
    worked_on = (repo.lower() for repo in db.scalars(select(Ticket.repo).distinct()) if repo)
    return [repo for repo in (*worked_on, *polled) if REPO_NAME.fullmatch(repo)]
