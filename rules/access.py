"""Who may ask, steer and approve."""

from collections.abc import Sequence
from dataclasses import dataclass

from rules.events import Actor
from rules.facts import PERMISSIONS, Facts, has_permission
from rules.policy import Policy, Rule
from rules.scope import GateName


@dataclass(frozen=True)
class Access:
    """One person's rights in one repository. Any question may raise FactNeeded."""

    policy: Policy
    facts: Facts
    repo: str
    actor: Actor

    def is_among(self, entries: Sequence[str]) -> bool:
        """Whether a list of logins, groups and permissions covers this person. "anyone" is not a login."""
        if any(entry.lower() == self.actor.login.lower() for entry in entries):
            return True
        if self.actor.is_bot:
            return False
        if any(f"group:{group}" in entries for group in self._groups()):
            return True
        # Last, because it is the only test that costs a look-up.
        lowest = next((level for level in PERMISSIONS if f"permission:{level}" in entries), None)
        return lowest is not None and has_permission(self.facts, self.repo, self.actor.login, lowest)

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

    def _groups(self) -> set[str]:
        login = self.actor.login.lower()
        people = [person for person in self.policy.people.values() if (person.github or "").lower() == login]
        return {group for person in people for group in person.groups}
