"""The part of `RouterDeps` that this folder uses."""

from typing import Protocol

from router.slack.api.client import Slack
from rules.policy import Policy
from tickets.db.ledger import Ledger
from tickets.models.settings import Timing


class SlackDeps(Protocol):
    @property
    def ledger(self) -> Ledger: ...
    @property
    def policy(self) -> Policy: ...
    @property
    def timing(self) -> Timing: ...
    @property
    def site(self) -> str: ...
    @property
    def slack_connection(self) -> Slack | None: ...
    @property
    def slack(self) -> Slack: ...
