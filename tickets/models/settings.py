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
    tokens: PositiveInt = 5_000_000
    minutes: PositiveFloat = 60  # of running; waiting for people is free
    usd: Amount | None = None


class DailyBudget(BaseModel, extra="forbid", frozen=True):
    """For one day."""

    steps: PositiveInt | None = None
    tokens: PositiveInt | None = None
    minutes: Amount | None = None
    usd: Amount | None = None

    @property
    def is_set(self) -> bool:
        return any(cap for _, cap in self)


class Day(DailyBudget, frozen=True):
    """For everything together. `usd = false` turns its default off."""

    # Earlier releases stored null where it was not set.
    usd: Annotated[Amount | Literal[False], BeforeValidator(lambda usd: DAILY_USD if usd is None else usd)] = DAILY_USD


class Budgets(BaseModel, extra="forbid", frozen=True):
    ticket: Budget = Budget()
    person: DailyBudget = DailyBudget()
    repo: DailyBudget = DailyBudget()
    day: Day = Day()
    timezone: Zone = "UTC"  # where a day ends


class Timing(BaseModel, extra="forbid", frozen=True):
    # How long a dead process keeps its work. Too short, and one slow commit hands healthy work to another.
    lease_seconds: PositiveFloat = 25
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
    # A standstill this long is taken for sleep. Too short, and a busy machine restarts healthy work.
    sleep_seconds: float = Field(15, ge=1)
    # How long failures cost no attempt while neither GitHub nor Slack can be reached. 0: they always do.
    offline_hours: float = Field(24, ge=0, le=24 * 90)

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
    repo_mb: PositiveInt = 2_000  # as GitHub reports it, history included
    # A change is one value in the ledger, and both databases refuse one of a gigabyte.
    change_mb: int = Field(20, ge=1, le=500)
    keep_days: float = Field(7, ge=0, le=3_650)  # after its ticket has ended
    cache_days: float = Field(30, ge=1, le=3_650)  # for a mirror or a set-up that nothing uses
    scratch_mb: int = Field(20, ge=0, le=500)  # of $SCRATCH, in a snapshot
    snapshot_seconds: float = Field(30, ge=0, allow_inf_nan=False)  # between two snapshots of one turn

    @property
    def scratch_bytes(self) -> int:
        return self.scratch_mb * MB
