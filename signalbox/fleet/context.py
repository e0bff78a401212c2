"""What the processes of one worker host share."""

from dataclasses import dataclass
from pathlib import Path

from signalbox.config.model import Config
from signalbox.fleet.shutdown import Lifeline


@dataclass(frozen=True)
class Post:
    name: str
    config: Config
    redis_url: str
    lifeline: Lifeline
    config_file: Path | None  # as `--config` gave it
