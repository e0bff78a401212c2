"""What happened, in the same words for every source."""

from datetime import datetime
from enum import StrEnum

from pydantic import BaseModel


class Actor(BaseModel, frozen=True):
    source: str
    id: str  # logins can be renamed and reused, so "the same person" is decided by this
    login: str
    is_bot: bool = False

    @property
    def identity(self) -> str:
        return f"{self.source}:{self.id}"


class Form(StrEnum):
    """What an event means for routing, whatever its source calls it."""

    MESSAGE = "message"
    EDIT = "edit"
    LABEL = "label"
    PULL_PUSHED = "pull_pushed"
    PULL_MERGED = "pull_merged"
    PULL_CLOSED = "pull_closed"
    ACTIVITY = "activity"


class Subject(BaseModel, frozen=True):
    """The issue or pull request that a thread hangs from, as it read when the event happened."""

    number: int
    title: str
    body: str = ""
    author: Actor | None = None
    labels: tuple[str, ...] = ()
    is_pull: bool = False


class Place(BaseModel, frozen=True):
    """Where a message goes: a thread, or one inline discussion within it."""

    thread: str
    discussion: str | None = None

    @property
    def source(self) -> str:
        return self.thread.partition(":")[0]


class Event(BaseModel, frozen=True):
    source: str
    kind: str
    form: Form
    key: str  # names the thing itself, so that every delivery and edit of it agrees
    occurred_at: datetime
    sender: Actor
    repo: str
    is_private: bool = False
    place: Place
    subject: Subject
    text: str = ""  # only what the sender wrote in this event
    text_before: str | None = None  # of an edit
    created_as: str | None = None  # of an edit: the kind of event that first brought the message
    label: str | None = None
    head: str | None = None  # a pull request's newest commit
    is_review: bool = False
    context: str = ""  # a review's verdict, or the code that an inline comment is about
    anchor: str | None = None  # what a reaction attaches to
    url: str | None = None
    has_our_marker: bool = False

    @property
    def thread(self) -> str:
        return self.place.thread


_SHARED_ACTIONS = ("opened", "edited", "closed", "reopened", "labeled", "unlabeled", "assigned", "unassigned")

# The kinds that a rule can name. Any other delivery is recorded and dropped.
GITHUB_KINDS = frozenset(
    {
        *(f"{name}.{action}" for name in ("issues", "pull_request") for action in _SHARED_ACTIONS),
        "issue_comment.created",
        "issue_comment.edited",
        "pull_request.synchronize",
        "pull_request.ready_for_review",
        "pull_request.review_requested",
        "pull_request_review.submitted",
        "pull_request_review.edited",
        "pull_request_review_comment.created",
        "pull_request_review_comment.edited",
    }
)
