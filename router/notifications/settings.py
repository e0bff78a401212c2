"""The `[digest]` and `[reminders]` tables."""

import re
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, Field, PositiveInt, field_validator, model_validator

from rules.events import Place
from rules.validation import Cron, Destination, Zone

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Hours = Annotated[float, Field(gt=0, le=24 * 365, allow_inf_nan=False)]

_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"


def _check_recipient(name: str) -> str:
    if not re.fullmatch(r"[CGDUW][A-Z0-9]{2,20}", name):
        raise ValueError(f"\"{name}\" is not a Slack id; copy it from the channel's details or the person's profile")
    return name


Recipient = Annotated[str, AfterValidator(_check_recipient)]


class DigestSettings(BaseModel, extra="forbid", frozen=True):
    channel: Recipient
    """A channel that the app is in, or a member id for a direct message."""
    cron: Cron = "0 9 * * MON-FRI"
    """When it is sent. Each digest covers the time since the last one."""
    timezone: Zone = "UTC"
    """The zone of `cron`."""
    shows: tuple[Destination, ...] = ()
    """Private repositories and other channels whose tickets everybody in `channel` may read."""

    @field_validator("shows")
    @classmethod
    def _are_whole(cls, places: tuple[str, ...]) -> tuple[str, ...]:
        if any(Place(thread=each).is_thread for each in places):
            raise ValueError('name whole repositories and channels, such as "owner/name"')
        return places


class ReminderSettings(BaseModel, extra="forbid", frozen=True):
    enabled: bool = True
    """`false` turns reminders off."""
    after_hours: Hours = 4
    """How long something waits before its first reminder, and the least time between two messages to one person."""
    repeat_hours: Hours = 24
    """The time between reminders of the same thing."""
    give_up_days: float = Field(14, gt=0, le=3650, allow_inf_nan=False)
    """Anything that has waited longer appears only in the inbox and the digest."""
    daily_cap: PositiveInt = 2
    """The messages to one person in their calendar day."""
    quiet_hours: str = "18:00-09:00"
    """When none is sent, in the zone of the person's Slack profile. `""` means never."""
    quiet_days: tuple[Day, ...] = ("sat", "sun")
    """The days on which none is sent."""
    timezone: Zone = "UTC"
    """The zone of a person whose Slack profile has none."""
    every_seconds: float = Field(300, gt=0, le=86_400, allow_inf_nan=False)
    """How often Signalbox looks for something to remind people of."""

    @field_validator("quiet_hours")
    @classmethod
    def _is_a_span(cls, span: str) -> str:
        if span and (not re.fullmatch(f"{_CLOCK}-{_CLOCK}", span) or span[:5] == span[6:]):
            raise ValueError('write two different times, as in "18:00-09:00", or "" for none')
        return span

    @model_validator(mode="after")
    def _starts_before_it_gives_up(self) -> Self:
        if self.after_hours >= 24 * self.give_up_days:
            raise ValueError("after_hours is as long as give_up_days, so nobody would be reminded; raise give_up_days")
        return self

    def is_quiet(self, local: datetime) -> bool:
        if get_args(Day)[local.weekday()] in self.quiet_days:
            return True
        if not self.quiet_hours:
            return False
        start, end = map(time.fromisoformat, self.quiet_hours.split("-"))
        return start <= local.time() < end if start < end else not end <= local.time() < start

    def may_send_until(self, local: datetime) -> datetime:
        """The start of quiet hours, or midnight, after which a message would count towards another day's cap."""
        midnight = datetime.combine(local.date() + timedelta(days=1), time(), local.tzinfo)
        if not self.quiet_hours:
            return midnight
        start = datetime.combine(local.date(), time.fromisoformat(self.quiet_hours[:5]), local.tzinfo)
        return start if start > local else midnight
