"""What the processes of one worker host share."""

from dataclasses import dataclass
from pathlib import Path

from signalbox.config.model import Config
from signalbox.fleet.shutdown import ShutdownSignal


@dataclass(frozen=True)
class HostContext:
    name: str
    config: Config
    redis_url: str
    shutdown_signal: ShutdownSignal
    config_file: Path | None  # as `--config` gave it
