"""How often a new config stops for a person. Under none of these is anything merged without one."""

from enum import StrEnum

from rules.policy import Rule
from rules.scope import GateName, Scope
from rules.validation import ANYONE


class Preset(StrEnum):
    SOLO = "solo"
    TEAM = "team"
    STRICT = "strict"

    @property
    def opens_drafts(self) -> bool:
        return self is not Preset.STRICT

    def gates(self, scope: Scope) -> tuple[GateName, ...]:
        return tuple(gate for gate in scope.gates if gate is GateName.DEPLOY or not self.opens_drafts)

    def describes(self, rule: Rule) -> bool:
        has_its_gates = rule.required_gates == self.gates(rule.scope) and rule.draft == self.opens_drafts
        return has_its_gates and (self is not Preset.SOLO or rule.is_for_slack or only_login(rule) is not None)


SUMMARIES = {
    Preset.SOLO: "only you, with your own token. Changes arrive as draft pull requests, and you merge them",
    Preset.TEAM: "whoever can push. Changes arrive as draft pull requests, and GitHub's review is the approval",
    Preset.STRICT: "whoever can push. A person approves each plan, each change and each merge",
}


def only_login(rule: Rule) -> str | None:
    """The one GitHub account that the rule lets in, beside Slack's."""
    others = [entry for entry in rule.named_senders if not entry.startswith("slack:")]
    return others[0] if len(others) == 1 and ":" not in others[0] and ANYONE not in rule.senders else None


def drafting_preset(rule: Rule) -> Preset | None:
    """The preset that wrote this rule, if its pull requests are drafts."""
    if not Preset.TEAM.describes(rule):
        return None
    return Preset.SOLO if only_login(rule) else Preset.TEAM
