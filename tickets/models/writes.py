"""The kinds of outside write. These shapes are a released format: add fields, never change them.

A kind's traits say which checks it gets. What sends it is its handler, in `router/writes`.
"""

from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, SerializeAsAny

from rules.events import Place
from rules.sources import GITHUB

KINDS: dict[str, type["Write"]] = {}


class Write(BaseModel, frozen=True):
    """Each kind is a subclass that gives `kind` a default."""

    kind: str

    # It takes its arguments from a gate's content, and is sent only while that gate is passed.
    is_gated: ClassVar[bool] = False
    # It is sent for a stopped ticket too. Otherwise a stop withdraws it, and a gate that it names must be passed.
    survives_stop: ClassVar[bool] = False
    # Nobody misses it, so its failure is not listed for a person.
    is_optional: ClassVar[bool] = False
    # It carries an approval out, so a late objection holds it back. Those that follow only finish what has begun.
    yields_to_objection: ClassVar[bool] = True
    # It is no longer wanted once the ticket's issue is closed. From the merge on, the merge has closed that.
    precedes_merge: ClassVar[bool] = False

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        if not (kind := cls.model_fields["kind"]).is_required():
            KINDS[kind.default] = cls

    @property
    def goes_to_repository(self) -> bool:
        return True

    def acts_for_ticket(self, *, has_gate: bool) -> bool:
        """Whether it does more than talk, so that it waits for any stop that may be coming."""
        return not self.survives_stop


def _as_its_kind(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if value.get("kind") not in KINDS:
        raise ValueError(f"{value.get('kind')!r} is not a kind of write")
    return KINDS[value["kind"]].model_validate(value)


AS_ITS_KIND = BeforeValidator(_as_its_kind)
AnyWrite = Annotated[SerializeAsAny[Write], AS_ITS_KIND]


class ThreadWrite(Write, frozen=True):
    """It goes to a place where people talk."""

    place: Place

    # Everyone there can read words in it, so it is kept out of places that are shared with outsiders.
    is_read_by_all: ClassVar[bool] = True

    @property
    def goes_to_repository(self) -> bool:
        return self.place.source == GITHUB


class ModelPost(ThreadWrite, frozen=True):
    """What a model says or shares."""

    def acts_for_ticket(self, *, has_gate: bool) -> bool:
        return has_gate


class OwnPost(ThreadWrite, frozen=True):
    """What Signalbox itself says."""

    survives_stop = True
    yields_to_objection = False


class GatedWrite(Write, frozen=True):
    is_gated = True


class Say(ModelPost, frozen=True):
    """Words from a model."""

    kind: Literal["reply"] = "reply"
    text: str


class Share(ModelPost, frozen=True):
    """A file from a model."""

    kind: Literal["artifact"] = "artifact"
    artifact_id: int


class Notice(OwnPost, frozen=True):
    """Words from Signalbox itself."""

    kind: Literal["notice"] = "notice"
    text: str
    offers_resume: bool = False
    is_for_anyone: bool = False  # it tells nothing about its ticket
    is_alarm: bool = False  # it may tell of any ticket or repository
    repos: tuple[str, ...] = ()  # those that it tells of, if it has no ticket
    remarks: tuple[int, ...] = ()  # those that it shows


class GateRequest(OwnPost, frozen=True):
    kind: Literal["gate_request"] = "gate_request"
    remarks: tuple[int, ...] = ()


class GateOutcome(OwnPost, frozen=True):
    """Replaces a request's buttons with what became of it."""

    kind: Literal["gate_outcome"] = "gate_outcome"

    is_optional = True
    is_read_by_all = False


class Whisper(OwnPost, frozen=True):
    """Words from Signalbox that only one person in Slack sees."""

    kind: Literal["whisper"] = "whisper"
    account: str
    text: str

    is_optional = True
    is_read_by_all = False


class OpenThread(OwnPost, frozen=True):
    """Starts a thread, or an issue, for an event that has none. The receipt's `ref` is the thread."""

    kind: Literal["thread"] = "thread"
    event_id: int
    title: str
    text: str

    is_optional = True  # its event is listed as set aside


class Digest(OwnPost, frozen=True):
    """A scheduled digest. Like a reminder, it is worded when it is sent."""

    kind: Literal["digest"] = "digest"
    due: datetime
    since: datetime
    timezone: str
    shows: tuple[str, ...] = ()  # the audiences that the operator has opened to the channel
    console: str | None = None


class Reminder(OwnPost, frozen=True):
    """A DM to one person. Its place is their Slack id."""

    kind: Literal["reminder"] = "reminder"
    needs: tuple[tuple[int, str], ...]  # each one's ticket, and its id on the list of what waits
    not_after: datetime
    console: str | None = None

    is_optional = True
    is_read_by_all = False


class Status(OwnPost, frozen=True):
    """Creates or edits the ticket's one status message. Its text is the ticket's state when it is sent."""

    kind: Literal["status"] = "status"


class Reaction(OwnPost, frozen=True):
    kind: Literal["reaction"] = "reaction"
    anchor: str

    is_optional = True
    is_read_by_all = False


class Push(GatedWrite, frozen=True):
    kind: Literal["push"] = "push"

    precedes_merge = True


class OpenPull(GatedWrite, frozen=True):
    """Opens the ticket's pull request, or updates the one that is open."""

    kind: Literal["pull_request"] = "pull_request"

    precedes_merge = True
    yields_to_objection = False


class Merge(GatedWrite, frozen=True):
    kind: Literal["merge"] = "merge"

    precedes_merge = True


class MarkReady(GatedWrite, frozen=True):
    """Ends the draft state of the ticket's own pull request, on the way to merging it."""

    kind: Literal["ready_mark"] = "ready_mark"

    precedes_merge = True


class Enqueue(GatedWrite, frozen=True):
    kind: Literal["queue_entry"] = "queue_entry"

    precedes_merge = True


class Dequeue(Write, frozen=True):
    """Takes back an `Enqueue`. It goes because its gate no longer stands, and for a stopped ticket too."""

    kind: Literal["queue_exit"] = "queue_exit"

    survives_stop = True
    yields_to_objection = False


class Tag(GatedWrite, frozen=True):
    """Names the merged commit, because a workflow can be dispatched only on a branch or a tag."""

    kind: Literal["tag"] = "tag"
    commit: str
    tag: str

    yields_to_objection = False


class Dispatch(GatedWrite, frozen=True):
    kind: Literal["dispatch"] = "dispatch"
    commit: str
    tag: str
    workflow: str

    yields_to_objection = False


class Deployment(GatedWrite, frozen=True):
    kind: Literal["deployment"] = "deployment"
    commit: str
    environment: str

    yields_to_objection = False


class CallTool(GatedWrite, frozen=True):
    kind: Literal["tool_call"] = "tool_call"

    @property
    def goes_to_repository(self) -> bool:
        return False


class Receipt(BaseModel, frozen=True):
    ref: str = ""  # a comment's id, a pull request's number, a commit
    at: datetime | None = None  # by the service's clock
    is_draft: bool = False  # of a pull request
    earlier: tuple[str, ...] = ()  # the ids of a long post's other parts
