"""A provider's client, with all that a request needs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings as RequestSettings


class Caveat(NamedTuple):
    problem: str
    fix: str


@dataclass
class Connection:
    model: Model
    options: RequestSettings
    close: Callable[[], Awaitable[None]]
    log_in: Callable[[], None] | None = None  # blocks while it renews a cloud's short-lived credentials
    caveat: Caveat | None = None  # where the model will not reason as the settings say
