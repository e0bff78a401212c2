"""What the processes of one worker host share."""

from dataclasses import dataclass

from signalbox.config import Config
from signalbox.fleet.lifeline import Lifeline


@dataclass(frozen=True)
class Post:
    name: str
    config: Config
    redis_url: str
    lifeline: Lifeline
