"""Caps and timers."""

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, PositiveInt

_LONGEST_BACKOFF = 900


class Budget(BaseModel, extra="forbid", frozen=True):
    steps: PositiveInt = 200
    tokens: PositiveInt = 5_000_000
    minutes: PositiveFloat = 60  # of running; waiting for people is free


class Budgets(BaseModel, extra="forbid", frozen=True):
    ticket: Budget = Budget()


class Timing(BaseModel, extra="forbid", frozen=True):
    # How long a dead process keeps its work. Too short, and one slow commit hands healthy work to another.
    lease_seconds: PositiveFloat = 30
    # A write must start within this, and is given as long again to land. Shorter than the service's own
    # cut-off (10 seconds on GitHub), and a slow write could be looked for too early and sent twice.
    send_seconds: PositiveFloat = 20
    # The first pause after a failure. Each further one is twice as long.
    retry_seconds: PositiveFloat = 4
    # How long a burst (quick messages, the parts of a review) may gather before a model sees it.
    settle_seconds: NonNegativeFloat = 2
    checks_poll_seconds: PositiveFloat = 20
    checks_minutes: PositiveFloat = 120
    approval_days: PositiveFloat = 14
    # How far back missed messages and due times are made up. Too long, and stale requests start work.
    catch_up_hours: float = Field(24, ge=0.25, le=24 * 90)

    def backoff(self, attempts: int, at_least: float | None = None) -> float:
        doubled = self.retry_seconds * 2.0 ** min(attempts - 1, 20)
        return max(min(doubled, _LONGEST_BACKOFF), at_least or 0)
