"""What all the turns of one process share."""

from dataclasses import dataclass
from pathlib import Path

from adapters.llm.roles import Roles
from rules.policy import Policy
from tickets.db.ledger import Ledger
from tickets.db.live_config import LiveConfig
from tickets.models.settings import Timing
from worker.settings import WorkerConfig


@dataclass(frozen=True)
class WorkerDeps:
    live_config: LiveConfig
    ledger: Ledger
    models: Roles
    config: WorkerConfig
    timing: Timing
    data_dir: Path

    @property
    def policy(self) -> Policy:
        """A reload changes it, though never within a transaction, so keep no copy."""
        return self.live_config.policy

    @property
    def workspaces(self) -> Path:
        return self.data_dir / "workspaces"
