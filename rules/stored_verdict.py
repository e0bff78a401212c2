"""A verdict as a plain value, to store and to compare. A stored shape: add only fields with defaults."""

from typing import Self

from pydantic import BaseModel

from rules.decisions import Decision, Verdict
from rules.scope import GateName, Scope

UNHEARD = (Decision.DROPPED, Decision.DUPLICATE)


class StoredGrant(BaseModel, frozen=True):
    """What a grant allows."""

    scope: Scope
    gates: tuple[GateName, ...] = ()
    repos: tuple[str, ...] = ()
    four_eyes: bool = False
    as_anyone: bool = False


class StoredVerdict(BaseModel, frozen=True):
    decision: Decision
    reason: str
    rule: str | None = None
    observed: bool = False
    tickets: tuple[int, ...] = ()
    wakes: bool = False
    terms: StoredGrant | None = None

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        terms = None
        if grant := verdict.grant:
            terms = StoredGrant(
                scope=grant.scope,
                gates=grant.rule.required_gates,
                repos=grant.repos,
                four_eyes=grant.rule.four_eyes,
                as_anyone=grant.as_anyone,
            )
        return cls(
            decision=verdict.decision,
            reason=verdict.reason,
            rule=verdict.rule,
            observed=verdict.observed,
            tickets=tuple(number for each in (verdict, *verdict.also) for number in each.tickets),
            wakes=verdict.wakes,
            terms=terms,
        )

    @property
    def effect(self) -> tuple[object, ...]:
        """Equal for rulings that come to the same in the same mode. Which rule drops an event makes no difference."""
        if self.decision in UNHEARD:
            return (self.decision,)
        return (self.decision, self.rule, self.tickets, self.wakes, self.terms)
