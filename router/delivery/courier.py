"""What carries one kind of write."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from tickets.records import ChangeContent, DeployContent, GateContent
from tickets.schema import Ticket
from tickets.writes import Receipt, Write


@dataclass(frozen=True)
class Parcel:
    key: str
    write: Write
    deadline: datetime
    is_uncertain: bool = False
    text: str = ""
    edits: str | None = None  # the message that it replaces
    ticket: Ticket | None = None
    content: GateContent | None = None  # of its gate
    bundle: bytes = b""

    @property
    def change(self) -> ChangeContent:
        assert isinstance(self.content, ChangeContent)
        return self.content

    @property
    def deploy(self) -> DeployContent:
        assert isinstance(self.content, DeployContent)
        return self.content


class Courier(Protocol):
    async def send(self, parcel: Parcel) -> Receipt:
        """Makes one attempt. Raises a Failure."""
        ...

    async def find(self, parcel: Parcel) -> Receipt | None:
        """None only if sending again is safe. A look-up that fails raises a Failure."""
        ...
