"""Caps and timers, and the `[workspaces]` table."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from rules.validation import Zone

Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]

DAILY_USD = 100.0
# What a million tokens count as in the day's `usd`, where their price is unknown.
ASSUMED_PRICE = 5
_LONGEST_BACKOFF = 900
MB = 1_000_000


class Budget(BaseModel, extra="forbid", frozen=True):
    steps: PositiveInt = 200
    """The model calls of the worker and its sub-agents."""
    tokens: PositiveInt = 5_000_000
    """Tokens in and out, cached ones included, with those of triage, summaries, the judge, images and embeddings."""
    minutes: PositiveFloat = 60
    """Time spent running, set-up and checks included. Waiting is free."""
    usd: Amount | None = None
    """Dollars for those tokens. Every model needs a known price."""


class DailyBudget(BaseModel, extra="forbid", frozen=True):
    """For one day."""

    steps: PositiveInt | None = None
    """As for a ticket."""
    tokens: PositiveInt | None = None
    """As for a ticket, with those spent on recalling and learning facts."""
    minutes: Amount | None = None
    """As for a ticket."""
    usd: Amount | None = None
    """Dollars for those tokens. Every model needs a known price."""

    @property
    def is_set(self) -> bool:
        return any(cap for _, cap in self)


class Day(DailyBudget, frozen=True):
    """For everything together. `usd = false` turns its default off."""

    # A policy stored at schema 0011 has null where it was not set.
    usd: Annotated[Amount | Literal[False], BeforeValidator(lambda usd: DAILY_USD if usd is None else usd)] = DAILY_USD
    """Dollars, or `false` for no cap. Under the default, an unpriced model counts at $5 for a million tokens."""


class Budgets(BaseModel, extra="forbid", frozen=True):
    ticket: Budget = Budget()
    """For each request. At a cap the ticket parks, and `resume` grants the same again."""
    person: DailyBudget = DailyBudget()
    """For one person in a day. Each schedule counts as a person. At a cap, their messages that need triage are
    dropped."""
    repo: DailyBudget = DailyBudget()
    """For one repository in a day."""
    day: Day = Day()
    """For everything together in a day."""
    timezone: Zone = "UTC"
    """Where a day ends."""


class Timing(BaseModel, extra="forbid", frozen=True):
    lease_seconds: PositiveFloat = 25
    """How long a dead process keeps its work. Too short, and one slow commit hands healthy work to another."""
    send_seconds: PositiveFloat = 20
    """A write must start within this, and is given as long again to land. Below the service's own cut-off (10 seconds
    on GitHub), a slow write could be sent twice. Raise it for uploads to Slack on a slow link."""
    retry_seconds: PositiveFloat = 4
    """The first pause after a failure. Each further pause is twice as long."""
    settle_seconds: NonNegativeFloat = 2
    """How long quick messages, or the parts of a review, may gather before a model sees them."""
    checks_poll_seconds: PositiveFloat = 20
    """The shortest time between two reads of a pull request's checks."""
    checks_minutes: PositiveFloat = 120
    """How long a deploy waits for checks before its ticket parks."""
    approval_days: PositiveFloat = 14
    """How long a request for approval stays open."""
    catch_up_hours: float = Field(24, ge=0.25, le=24 * 90)
    """How far back missed messages and schedules are picked up. Too long, and stale requests start work."""
    sleep_seconds: float = Field(15, ge=1)
    """A standstill this long is taken for sleep. Too short, and a busy machine restarts healthy work."""
    offline_hours: float = Field(24, ge=0, le=24 * 90)
    """How long failures use up no retries while neither GitHub nor Slack can be reached. With 0, they always do."""

    @property
    def host_seconds(self) -> float:
        """How long a silent worker host counts as alive. It is known to be dead before its leases end."""
        return self.lease_seconds / 2

    @property
    def clock_seconds(self) -> float:
        """How far a machine's clock may be from the database's. Work ends a tenth of a lease early."""
        return max(self.lease_seconds / 20, 1)

    def backoff(self, attempts: int, at_least: float | None = None) -> float:
        doubled = self.retry_seconds * 2.0 ** min(attempts - 1, 20)
        return max(min(doubled, _LONGEST_BACKOFF), at_least or 0)


class WorkspaceSettings(BaseModel, extra="forbid", frozen=True):
    repo_mb: PositiveInt = 2_000
    """A ticket on a larger repository fails. The size is the one that GitHub reports, history included."""
    # A change is one value in the ledger, and both databases refuse one of a gigabyte.
    change_mb: int = Field(20, ge=1, le=500)
    """The size of a change's files together. A larger change is refused."""
    keep_days: float = Field(7, ge=0, le=3_650)
    """How long a workspace is kept after its ticket ends. A reopened ticket gets it back from its snapshot."""
    cache_days: float = Field(30, ge=1, le=3_650)
    """How long an unused mirror or cached set-up is kept."""
    scratch_mb: int = Field(20, ge=0, le=500)
    """How much of `$SCRATCH` a snapshot holds."""
    snapshot_seconds: float = Field(30, ge=0, allow_inf_nan=False)
    """The least time between two snapshots within a turn, on PostgreSQL. 0 takes one after every write."""

    @property
    def scratch_bytes(self) -> int:
        return self.scratch_mb * MB
