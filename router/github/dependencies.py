"""The part of `RouterDeps` that this folder uses."""

from typing import Protocol

from router.github.api.client import GitHub
from rules.policy import Policy
from tickets.db.ledger import Ledger
from tickets.db.live_config import LiveConfig


class GitHubDeps(Protocol):
    @property
    def ledger(self) -> Ledger: ...
    @property
    def policy(self) -> Policy: ...
    @property
    def live_config(self) -> LiveConfig: ...
    @property
    def connection(self) -> GitHub | None: ...
    @property
    def github(self) -> GitHub: ...
