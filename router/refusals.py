"""The rights of senders who were just refused, so that a flood of comments is no flood of look-ups.

They can only refuse: whatever they would allow is looked up afresh.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from adapters import clock
from rules.events import Event
from rules.facts import Facts

_KEPT = timedelta(seconds=30)
_MOST_SENDERS = 10_000
_RIGHTS = ("permission:", "team:", "slack-group:", "standing:")


@dataclass(frozen=True)
class _Refusal:
    rights: Facts
    at: datetime
    times: int


class Refusals:
    def __init__(self) -> None:
        self._by_sender: dict[str, _Refusal] = {}

    def remember(self, event: Event, facts: Facts) -> None:
        """`facts` were looked up for an event that was then dropped."""
        if rights := {key: value for key, value in facts.items() if key.startswith(_RIGHTS)}:
            before = self._recent(event)
            if len(self._by_sender) >= _MOST_SENDERS:
                self._by_sender = {}
            self._by_sender[event.sender.identity] = _Refusal(rights, clock.now(), before.times + 1 if before else 1)

    def recall(self, event: Event) -> Facts:
        """Someone who is refused, is given the right, and asks again must be heard. So asking takes two refusals."""
        may_ask = "@" in event.text or event.is_answered_privately
        refusal = self._recent(event)
        return refusal.rights if refusal and refusal.times > may_ask else {}

    def _recent(self, event: Event) -> _Refusal | None:
        refusal = self._by_sender.get(event.sender.identity)
        return refusal if refusal and refusal.at <= clock.now() < refusal.at + _KEPT else None
