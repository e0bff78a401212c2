"""Whether and when a leased row is tried again after an error.

Each handler has a `RetryPolicy`, and applies it in its `record_error` transaction. The handler only logs the error,
says why its row waits, and in `on_give_up` deals with a row that gets no further attempt.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto

from sqlalchemy.orm import Session

from adapters import clock
from adapters.llm.messages import ModelFailure, Unanswered
from tickets.models.settings import Timing
from tickets.models.tables import Leased
from tickets.queue import downtime, leases, model_outages


class ServiceFailure(Exception):
    """What a policy needs to know of a failed call to GitHub, Slack or the like."""

    after: float | None = None  # the seconds that the service asked us to wait
    may_be_the_network = False


class RetryDecision(Enum):
    BACK_OFF = auto()
    WAIT_FOR_NETWORK = auto()  # the machine is offline, so the attempt does not count
    WAIT_FOR_MODEL = auto()  # the model is down, and the row is in line for it
    GIVE_UP = auto()  # the row is still leased, for its handler to finish


def may_pass(error: Exception) -> bool:
    """Whether a later attempt could succeed. Only a request that the model rejects never will."""
    return not isinstance(error, ModelFailure) or error.may_be_outage


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    attempts: int  # in all, counting any that its process did not survive
    on: Callable[[Exception], bool] = may_pass  # which errors get `attempts`
    otherwise: int = 1  # the attempts for other errors
    attempts_for: Mapping[type[Exception], int] = field(default_factory=dict)  # overrides both
    seconds_for: Mapping[type[Exception], float] = field(default_factory=dict)  # the shortest wait after these
    waits_for_network: bool = True
    waits_for_model: bool = True

    def limit(self, error: Exception) -> int:
        usual = self.attempts if self.on(error) else self.otherwise
        return next((most for kind, most in self.attempts_for.items() if isinstance(error, kind)), usual)

    def apply(
        self, db: Session, row: Leased, error: Exception, timing: Timing, *, deadline: datetime | None = None
    ) -> RetryDecision:
        """Postpones a row that the transaction holds, unless the decision is to give up."""
        asked, may_be_offline = None, False
        if isinstance(error, ServiceFailure):
            asked, may_be_offline = error.after, error.may_be_the_network
        elif isinstance(error, ModelFailure):
            if self.waits_for_model and model_outages.defer_for_outage(db, row, error, timing):
                return RetryDecision.WAIT_FOR_MODEL
            asked, may_be_offline = error.retry_after, isinstance(error, Unanswered)
        if self.waits_for_network and may_be_offline and downtime.defer_for_downtime(row, timing, asked):
            return RetryDecision.WAIT_FOR_NETWORK
        at_least = next((seconds for kind, seconds in self.seconds_for.items() if isinstance(error, kind)), asked)
        pause = timing.backoff(row.attempts, at_least)
        if row.attempts >= self.limit(error) or (deadline and clock.after(pause) >= deadline):
            return RetryDecision.GIVE_UP
        leases.postpone(row, pause)
        return RetryDecision.BACK_OFF
