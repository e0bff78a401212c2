"""What all the turns of one process share."""

from dataclasses import dataclass
from pathlib import Path

from adapters.llm.roles import Roles
from rules.policy import Policy
from tickets.ledger import Ledger
from tickets.settings import Timing
from worker.settings import Equipment


@dataclass(frozen=True)
class Kit:
    policy: Policy
    ledger: Ledger
    models: Roles
    equipment: Equipment
    timing: Timing
    data_dir: Path
