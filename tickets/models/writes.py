"""The kinds of outside write. These shapes are a released format: add fields, never change them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from rules.events import Place
from tickets.models.repo_writes import RepoWrite


class Say(BaseModel, frozen=True):
    """Words from a model."""

    kind: Literal["reply"] = "reply"
    place: Place
    text: str


class Share(BaseModel, frozen=True):
    """A file from a model."""

    kind: Literal["artifact"] = "artifact"
    place: Place
    artifact_id: int


class Notice(BaseModel, frozen=True):
    """Words from Signalbox itself."""

    kind: Literal["notice"] = "notice"
    place: Place
    text: str
    offers_resume: bool = False
    is_for_anyone: bool = False  # it tells nothing about its ticket
    is_alarm: bool = False  # it may tell of any ticket or repository
    repos: tuple[str, ...] = ()  # those that it tells of, if it has no ticket
    remarks: tuple[int, ...] = ()  # those that it shows


class GateRequest(BaseModel, frozen=True):
    kind: Literal["gate_request"] = "gate_request"
    place: Place
    remarks: tuple[int, ...] = ()


class GateOutcome(BaseModel, frozen=True):
    """Replaces a request's buttons with what became of it."""

    kind: Literal["gate_outcome"] = "gate_outcome"
    place: Place


class Whisper(BaseModel, frozen=True):
    """Words from Signalbox that only one person in Slack sees."""

    kind: Literal["whisper"] = "whisper"
    place: Place
    account: str
    text: str


class OpenThread(BaseModel, frozen=True):
    """Starts a thread, or an issue, for an event that has none. The receipt's `ref` is the thread."""

    kind: Literal["thread"] = "thread"
    place: Place
    event_id: int
    title: str
    text: str


class Digest(BaseModel, frozen=True):
    """A scheduled digest. Like a reminder, it is worded when it is sent."""

    kind: Literal["digest"] = "digest"
    place: Place
    due: datetime
    since: datetime
    timezone: str
    shows: tuple[str, ...] = ()  # the audiences that the operator has opened to the channel
    console: str | None = None


class Reminder(BaseModel, frozen=True):
    """A DM to one person. Its place is their Slack id."""

    kind: Literal["reminder"] = "reminder"
    place: Place
    needs: tuple[tuple[int, str], ...]  # each one's ticket, and its id on the list of what waits
    not_after: datetime
    console: str | None = None


class Status(BaseModel, frozen=True):
    """Creates or edits the ticket's one status message. Its text is the ticket's state when it is sent."""

    kind: Literal["status"] = "status"
    place: Place


class Reaction(BaseModel, frozen=True):
    kind: Literal["reaction"] = "reaction"
    place: Place
    anchor: str


class Push(BaseModel, frozen=True):
    kind: Literal["push"] = "push"


class OpenPull(BaseModel, frozen=True):
    """Opens the ticket's pull request, or updates the one that is open."""

    kind: Literal["pull_request"] = "pull_request"


class Merge(BaseModel, frozen=True):
    kind: Literal["merge"] = "merge"


class MarkReady(BaseModel, frozen=True):
    """Ends the draft state of the ticket's own pull request, on the way to merging it."""

    kind: Literal["ready_mark"] = "ready_mark"


class Enqueue(BaseModel, frozen=True):
    kind: Literal["queue_entry"] = "queue_entry"


class Dequeue(BaseModel, frozen=True):
    """Takes back an `Enqueue`. It goes because its gate no longer stands, and for a stopped ticket too."""

    kind: Literal["queue_exit"] = "queue_exit"


class Tag(BaseModel, frozen=True):
    """Names the merged commit, because a workflow can be dispatched only on a branch or a tag."""

    kind: Literal["tag"] = "tag"
    commit: str
    tag: str


class Dispatch(BaseModel, frozen=True):
    kind: Literal["dispatch"] = "dispatch"
    commit: str
    tag: str
    workflow: str


class Deployment(BaseModel, frozen=True):
    kind: Literal["deployment"] = "deployment"
    commit: str
    environment: str


class CallTool(BaseModel, frozen=True):
    kind: Literal["tool_call"] = "tool_call"


Post = Say | Notice | GateRequest | GateOutcome | Status | Whisper | OpenThread
ThreadWrite = Post | Digest | Reminder | Share | Reaction
# These take their arguments from a gate's content, and are sent only while that gate is passed.
GatedWrite = Push | OpenPull | MarkReady | Merge | Enqueue | Tag | Dispatch | Deployment | CallTool
Write = Annotated[ThreadWrite | GatedWrite | Dequeue | RepoWrite, Field(discriminator="kind")]


class Receipt(BaseModel, frozen=True):
    ref: str = ""  # a comment's id, a pull request's number, a commit
    at: datetime | None = None  # by the service's clock
    is_draft: bool = False  # of a pull request
    earlier: tuple[str, ...] = ()  # the ids of a long post's other parts
