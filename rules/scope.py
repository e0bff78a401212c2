"""How far a ticket may go, and the gates on the way."""

from enum import StrEnum


class GateName(StrEnum):
    PLAN = "plan"
    CHANGE = "change"
    DEPLOY = "deploy"
    ACTION = "action"  # one other write; any number can wait, beside the stages

    @property
    def and_later(self) -> tuple["GateName", ...]:
        return STAGES[STAGES.index(self) :]


STAGES = (GateName.PLAN, GateName.CHANGE, GateName.DEPLOY)


class Scope(StrEnum):
    ANSWER = "answer"
    CHANGE = "change"
    DEPLOY = "deploy"

    @property
    def gates(self) -> tuple[GateName, ...]:
        """The gates that work of this scope can reach."""
        return _REACHES[self]

    def exceeds(self, other: "Scope") -> bool:
        return len(self.gates) > len(other.gates)


_REACHES = {
    Scope.ANSWER: (),
    Scope.CHANGE: (GateName.PLAN, GateName.CHANGE),
    Scope.DEPLOY: STAGES,
}
