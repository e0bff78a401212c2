"""Who is reminded of something: those who may decide it, may read it, and have a Slack account that we know."""

from dataclasses import dataclass, field
from datetime import datetime

from adapters import clock
from router.dependencies import RouterDeps
from router.routing.lookups import with_facts
from router.slack import reads
from rules.access import Access
from rules.events import Actor, Exposure, Place
from rules.facts import ExposureOf, SlackMembership, known
from rules.policy import Rule
from rules.scope import GateName
from rules.sources import GITHUB, SLACK, is_service
from tickets.models.tables import Mandate, Ticket
from tickets.reports.attention_items import AttentionItem


@dataclass(frozen=True)
class Subject:
    """Something to remind people of, with what decides who they are."""

    item: AttentionItem
    ticket: Ticket
    mandates: list[Mandate]
    rule: Rule
    requesters: list[Actor]


@dataclass
class Recipients:
    """It keeps what it has looked up."""

    router: RouterDeps
    made_at: datetime = field(default_factory=lambda: clock.now())
    _zones: dict[str, str | None] = field(default_factory=dict)
    _facts: dict[str, str] = field(default_factory=dict)
    _joined: dict[str, set[str]] = field(default_factory=dict)

    async def of(self, subject: Subject) -> list[str]:
        """A requester who can decide is the only one, until the request is overdue."""
        everyone = [Access(self.router.policy, self._facts, subject.ticket.repo, each) for each in self._named(subject)]
        requester = subject.mandates[-1].requester
        if not subject.item.is_overdue:
            for access in everyone:
                if access.is_same_as(requester) and await self._can_decide(access, subject):
                    return [access.actor.id]
        return [access.actor.id for access in everyone if await self._can_decide(access, subject)]

    async def time_zone(self, account: str) -> str | None:
        if account not in self._zones:
            self._zones[account] = await reads.time_zone(self.router.slack, account)
        return self._zones[account]

    def _named(self, subject: Subject) -> list[Actor]:
        accounts = [person.slack for person in self.router.policy.people.values() if person.slack]
        accounts += [each.removeprefix(f"{SLACK}:") for each in subject.rule.steerers if each.startswith(f"{SLACK}:")]
        accounts += [each.requester.id for each in subject.mandates if each.requester.source == SLACK]
        people = (account for account in dict.fromkeys(accounts) if account.startswith(("U", "W")))
        return [Actor(source=SLACK, id=account, login=account) for account in people]

    async def _can_decide(self, access: Access, subject: Subject) -> bool:
        async def attempt() -> bool:
            if not _has_the_right(access, subject):
                return False
            is_outsider = known(self._facts, SlackMembership(access.actor.id)) == reads.OUTSIDER
            if is_outsider and not subject.rule.shared_channels:
                return False  # a reminder quotes what their channel may not have been shown
            threads = {subject.ticket.thread, subject.ticket.private_thread, subject.item.thread}
            return all([await self._may_read(access, Place(thread=each), subject) for each in threads if each])

        return await with_facts(self.router, self._facts, attempt, tries=1)

    async def _may_read(self, access: Access, place: Place, subject: Subject) -> bool:
        if not is_service(place.source):  # asked in the console
            # No thread tells its approvers. They see it there, unless it has no repository or has read a private one.
            is_shared = subject.ticket.repo is not None and subject.ticket.private_thread is None
            return is_shared or access.is_same_as(subject.mandates[0].requester)
        exposure, account = known(self._facts, ExposureOf(place.audience)), access.actor.id
        if place.source == GITHUB:
            return exposure == Exposure.PUBLIC or access.has_permission("read")
        if place.source != SLACK:
            return exposure == Exposure.PUBLIC
        if exposure == Exposure.TEAM and access.is_workspace_member:
            return True
        if account not in self._joined:
            self._joined[account] = await reads.conversations_with(self.router.slack, account)
        return place.audience.removeprefix(f"{SLACK}:") in self._joined[account]


def _has_the_right(access: Access, subject: Subject) -> bool:
    if subject.item.gate is None:
        return access.may_steer(subject.rule)
    needs_another = subject.rule.four_eyes or subject.mandates[-1].four_eyes
    if needs_another and any(map(access.could_be, subject.requesters)):
        return False
    return access.may_approve(subject.rule, GateName(subject.item.gate))
