"""What happened, in the same words for every source."""

import re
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

    @staticmethod
    def alias_of(source: str, login: str) -> str:
        """How an account is recognised from another source, where only [people] says whose it is."""
        return f"{source}:@{login.lower()}"


class Form(StrEnum):
    """What an event means for routing, whatever its source calls it."""

    MESSAGE = "message"
    EDIT = "edit"
    LABEL = "label"
    PULL_PUSHED = "pull_pushed"
    PULL_MERGED = "pull_merged"
    PULL_CLOSED = "pull_closed"
    ACTIVITY = "activity"
    CHECK = "check"  # a CI result for the commit `head`
    DUE = "due"
    RENAME = "rename"  # of the repository
    PUSH = "push"  # `branch` has moved to `head`


class Exposure(StrEnum):
    """Who can read a place."""

    PUBLIC = "public"  # a public repository
    TEAM = "team"  # a private repository, or a channel that the whole workspace can join
    CLOSED = "closed"  # a private channel, or a group DM
    DIRECT = "direct"

    @property
    def is_confidential(self) -> bool:
        return self in (Exposure.CLOSED, Exposure.DIRECT)


class Attachment(BaseModel, frozen=True):
    id: str
    name: str


class Subject(BaseModel, frozen=True):
    """The issue or pull request that a thread hangs from, as it read when the event happened."""

    number: int
    title: str
    body: str = ""
    author: Actor | None = None
    labels: tuple[str, ...] = ()
    is_pull: bool = False
    has_comments: bool = True  # false only if the payload counts none. Reviews are not counted


class Place(BaseModel, frozen=True):
    """Where a message goes: a thread, or one inline discussion within it.

    Threads are `github:acme/api#7` and `slack:CHANNEL:TS`. A bare repository or channel, and a commit
    (`github:acme/api@SHA`), are places too, but nothing can be said there until a thread is started.
    """

    thread: str
    discussion: str | None = None

    @property
    def source(self) -> str:
        return self.thread.partition(":")[0]

    @property
    def audience(self) -> str:
        """The repository or channel."""
        return f"{self.source}:{re.split('[#@:]', self.thread.partition(':')[2])[0]}"

    @property
    def is_thread(self) -> bool:
        return self.thread[len(self.audience) :].startswith(("#", ":"))


class Event(BaseModel, frozen=True):
    source: str
    kind: str
    form: Form
    key: str  # names the thing itself, so that every delivery and edit of it agrees
    occurred_at: datetime
    sender: Actor
    repo: str | None = None  # none on Slack, where rules choose it
    exposure: Exposure | None = None  # none if the payload does not say
    place: Place
    subject: Subject | None = None
    text: str = ""  # only what the sender wrote in this event, as Markdown
    author: Actor | None = None  # of edited text, if that is someone else
    text_before: str | None = None  # of an edit
    created_as: str | None = None  # of an edit: the kind of event that first brought the message
    label: str | None = None
    head: str | None = None  # a pull request's newest commit, or the one that CI ran on
    branch: str | None = None  # of a push
    has_failed: bool = False  # of a CI result
    breaks_default_branch: bool = False  # if the branch that it names is ours, and not a fork's
    is_review: bool = False
    approves_pull: bool = False  # of a review
    in_review: str | None = None  # the id of the review that an inline comment came with
    context: str = ""  # a review's verdict, the code that an inline comment is about, a forwarded message
    files: tuple[Attachment, ...] = ()
    embedded: tuple[Attachment, ...] = ()  # the files that `context` names, which its sender may have no right to see
    anchor: str | None = None  # what a reaction attaches to
    url: str | None = None
    has_our_marker: bool = False
    own_labels: tuple[str, ...] = ()  # those that Signalbox put on the subject, in lower case
    is_echo: bool = False  # of a label or an assignment by Signalbox
    edited_at: datetime | None = None  # of text that polling found already edited, by nobody knows whom
    recipient: str | None = None  # our own Slack id, if the payload gives it
    is_aside: bool = False  # a button or a slash command, which only its sender sees
    answer: str | None = None  # the end of `text`, where that answers a question about the rest
    passed_from: int | None = None  # the ticket in another repository that passed this request on

    @property
    def thread(self) -> str:
        return self.place.thread

    @property
    def is_inline_reply(self) -> bool:
        return self.place.discussion is not None and not self.key.endswith(f":{self.place.discussion}")

    @property
    def is_answered_privately(self) -> bool:
        return self.is_aside or self.exposure is Exposure.DIRECT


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
CI_KINDS = frozenset({"check_run.completed", "check_suite.completed", "workflow_run.completed", "status"})
PUSH = "push"  # no rule can name it
CI_FAILED = "ci.failed"  # any of those
KINDS = GITHUB_KINDS | CI_KINDS | {CI_FAILED, "message", "app_mention", "slash_command"}
