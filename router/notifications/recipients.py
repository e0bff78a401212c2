"""Who is reminded of something: those who may decide it, may read it, and have a Slack account that we know."""

from dataclasses import dataclass, field
from datetime import datetime

from adapters import clock
from router.dependencies import Router
from router.routing.lookups import with_facts
from router.slack import reads
from rules.access import Access
from rules.events import GITHUB, SLACK, Actor, Exposure, Place
from rules.facts import ExposureOf, Standing, known
from rules.policy import Rule
from rules.scope import GateName
from tickets.models.tables import Mandate, Ticket
from tickets.reports.need_items import Need


@dataclass(frozen=True)
class Matter:
    need: Need
    ticket: Ticket
    mandates: list[Mandate]
    rule: Rule
    askers: list[Actor]


@dataclass
class Deciders:
    """It keeps what it has looked up."""

    router: Router
    made_at: datetime = field(default_factory=lambda: clock.now())
    _zones: dict[str, str | None] = field(default_factory=dict)
    _facts: dict[str, str] = field(default_factory=dict)
    _joined: dict[str, set[str]] = field(default_factory=dict)

    async def of(self, matter: Matter) -> list[str]:
        """A requester who can decide is the only one, until the request is overdue."""
        everyone = [Access(self.router.policy, self._facts, matter.ticket.repo, each) for each in self._named(matter)]
        requester = matter.mandates[-1].requester
        if not matter.need.is_overdue:
            for access in everyone:
                if access.is_same_as(requester) and await self._can_decide(access, matter):
                    return [access.actor.id]
        return [access.actor.id for access in everyone if await self._can_decide(access, matter)]

    async def time_zone(self, account: str) -> str | None:
        if account not in self._zones:
            self._zones[account] = await reads.time_zone(self.router.slack, account)
        return self._zones[account]

    def _named(self, matter: Matter) -> list[Actor]:
        accounts = [person.slack for person in self.router.policy.people.values() if person.slack]
        accounts += [each.removeprefix(f"{SLACK}:") for each in matter.rule.steerers if each.startswith(f"{SLACK}:")]
        accounts += [each.requester.id for each in matter.mandates if each.requester.source == SLACK]
        people = (account for account in dict.fromkeys(accounts) if account.startswith(("U", "W")))
        return [Actor(source=SLACK, id=account, login=account) for account in people]

    async def _can_decide(self, access: Access, matter: Matter) -> bool:
        async def attempt() -> bool:
            if not _has_the_right(access, matter):
                return False
            is_outsider = known(self._facts, Standing(access.actor.id)) == reads.OUTSIDER
            if is_outsider and not matter.rule.shared_channels:
                return False  # a reminder quotes what their channel may not have been shown
            threads = {matter.ticket.thread, matter.ticket.confided_in, matter.need.thread}
            return all([await self._may_read(access, Place(thread=each), matter) for each in threads if each])

        return await with_facts(self.router, self._facts, attempt, tries=1)

    async def _may_read(self, access: Access, place: Place, matter: Matter) -> bool:
        if place.source not in (GITHUB, SLACK):  # asked in the console
            # No thread tells its approvers. They see it there, unless it has no repository or has read a private one.
            is_shared = matter.ticket.repo is not None and matter.ticket.confided_in is None
            return is_shared or access.is_same_as(matter.mandates[0].requester)
        exposure, account = known(self._facts, ExposureOf(place.audience)), access.actor.id
        if place.source == GITHUB:
            return exposure == Exposure.PUBLIC or access.has_permission("read")
        if exposure == Exposure.TEAM and access.is_workspace_member:
            return True
        if account not in self._joined:
            self._joined[account] = await reads.conversations_with(self.router.slack, account)
        return place.audience.removeprefix(f"{SLACK}:") in self._joined[account]


def _has_the_right(access: Access, matter: Matter) -> bool:
    if matter.need.gate is None:
        return access.may_steer(matter.rule)
    needs_another = matter.rule.four_eyes or matter.mandates[-1].four_eyes
    if needs_another and any(map(access.could_be, matter.askers)):
        return False
    return access.may_approve(matter.rule, GateName(matter.need.gate))
