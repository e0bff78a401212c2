"""Who may ask, steer and approve. A person under [people] has the same rights on every source."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rules.events import Actor
from rules.facts import MEMBER, PERMISSIONS, Facts, InSlackGroup, InTeam, Permission, SlackMembership, known
from rules.policy import Policy, Rule
from rules.scope import GateName
from rules.sources import CONSOLE, GITHUB, SLACK, services
from rules.validation import SLACK_GROUP, SLACK_MEMBERS, TEAM, prefixed

_LINKED = (GITHUB, SLACK, CONSOLE)  # the sources whose accounts [people] ties together


@dataclass(frozen=True)
class Access:
    """One person's rights in one repository, or outside any. Any question may raise FactNeeded."""

    policy: Policy
    facts: Facts
    repo: str | None
    actor: Actor

    def within(self, repo: str | None) -> "Access":
        return self if repo == self.repo else Access(self.policy, self.facts, repo, self.actor)

    def account_on(self, source: str) -> str | None:
        if source == self.actor.source:
            return self.actor.login
        if source == CONSOLE:
            return self.policy.name_of(self.actor)
        person = self.policy.person(self.actor)
        return person.account_on(source) if person else None

    @property
    def identities(self) -> frozenset[str]:
        """To compare with those of a ticket's requesters."""
        others = {source: self.account_on(source) for source in _LINKED if source != self.actor.source}
        linked = (Actor.alias_of(source, account) for source, account in others.items() if account)
        return frozenset({self.actor.identity, *linked})

    def is_among(self, entries: Sequence[str]) -> bool:
        """Whether a list of accounts, groups and permissions covers this person. "anyone" is not an account."""
        login = self.account_on(GITHUB)
        if login and login.lower() in map(str.lower, entries):
            return True
        accounts = ((source, self.account_on(source)) for source in services() if source != GITHUB)
        if any(account and f"{source}:{account}" in entries for source, account in accounts):
            return True
        if self.actor.is_bot:
            return False
        person = self.policy.person(self.actor)
        if person and any(f"group:{group}" in entries for group in person.groups):
            return True
        # Last, because only these cost a look-up.
        if SLACK_MEMBERS in entries and self.is_workspace_member:
            return True
        lowest = next((level for level in PERMISSIONS if f"permission:{level}" in entries), None)
        if lowest is not None and self.has_permission(lowest):
            return True
        teams, groups = prefixed(entries, TEAM), prefixed(entries, SLACK_GROUP)
        return any(map(self._is_in_team, teams)) or any(map(self._is_in_slack_group, groups))

    def _is_in_team(self, team: str) -> bool:
        login = self.account_on(GITHUB)
        return login is not None and known(self.facts, InTeam(team, login)) == "yes"

    def _is_in_slack_group(self, group: str) -> bool:
        """Slack adds no guest to a group, but a member who was in it can have become one."""
        account = self.account_on(SLACK)
        is_listed = account is not None and known(self.facts, InSlackGroup(group, account)) == "yes"
        return is_listed and self.is_workspace_member

    def has_permission(self, at_least: str) -> bool:
        login = self.account_on(GITHUB)
        if login is None or self.repo is None:
            return False
        role = known(self.facts, Permission(self.repo, login, is_unverified=self.actor.source != GITHUB))
        return role in PERMISSIONS[PERMISSIONS.index(at_least) :]

    @property
    def is_workspace_member(self) -> bool:
        """False for guests, and for people from another organisation in a shared channel."""
        slack_id = self.account_on(SLACK)
        return slack_id is not None and known(self.facts, SlackMembership(slack_id)) == MEMBER

    @property
    def is_anyone(self) -> bool:
        return not self.actor.is_bot and (self.actor.source != SLACK or self.is_workspace_member)

    def may_ask(self, rule: Rule) -> bool:
        return self.is_among(rule.named_senders)

    def may_approve(self, rule: Rule, gate: GateName) -> bool:
        return not self.actor.is_bot and self.is_among(rule.approvers_of(gate))

    def may_steer(self, rule: Rule) -> bool:
        return self.is_among(rule.steerers)

    def is_outsider(self, rule: Rule) -> bool:
        """Whether this person's text could carry instructions that the team never gave."""
        # On a public repository everyone can read, so the lower permissions vouch for nobody.
        named = [entry for entry in rule.steerers if not entry.startswith("permission:")]
        return self.actor.is_bot or not self.is_among([*named, "permission:write"])

    def is_same_as(self, other: Actor) -> bool:
        return bool(self.identities & {other.identity, Actor.alias_of(other.source, other.login)})

    def could_be(self, other: Actor) -> bool:
        """Two accounts on different sources could be one person, unless [people] shows otherwise."""
        if other.source == self.actor.source or other.source not in _LINKED:
            return other.identity == self.actor.identity
        if mine := self.account_on(other.source):
            return mine.lower() == other.login.lower()
        return replace(self, actor=other).account_on(self.actor.source) is None
