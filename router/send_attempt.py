"""One try at sending a write, or at finding it again."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Generic, TypeVar

from router.messages.posts import Upload
from tickets.models.records import ChangeContent, DeployContent
from tickets.models.tables import Artifact, Gate, Ticket
from tickets.models.writes import Write

W_co = TypeVar("W_co", bound=Write, covariant=True)


async def _unchecked() -> None: ...


@dataclass(frozen=True)
class Attempt(Generic[W_co]):
    key: str
    write: W_co
    deadline: datetime
    queued_at: datetime | None = None  # no look-up needs to read further back
    is_uncertain: bool = False
    text: str = ""
    edits: str | None = None  # the message that it replaces
    ticket: Ticket | None = None
    gate: Gate | None = None
    rule: str | None = None
    bundle: bytes = b""
    bundled_on: str | None = None  # the commit that it builds on: the parent, a fork's head or a trial merge
    upload: Upload | None = None  # goes ahead of the text, on Slack
    artifact: Artifact | None = None
    is_guarded: bool = False
    # To be awaited when all is ready, as the last thing before the write.
    last_check: Callable[[], Awaitable[None]] = _unchecked

    @property
    def change(self) -> ChangeContent:
        """Like `deploy`, it has the repository's present name."""
        assert self.gate and isinstance(self.gate.content, ChangeContent)
        return self.gate.content.model_copy(update={"repo": self.ticket.repo} if self.ticket else {})

    @property
    def deploy(self) -> DeployContent:
        assert self.gate and isinstance(self.gate.content, DeployContent)
        return self.gate.content.model_copy(update={"repo": self.ticket.repo} if self.ticket else {})
