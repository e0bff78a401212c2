"""The few fields of GitHub's webhook payloads that Signalbox reads."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, BeforeValidator, Field

from adapters.text import storable
from rules.events import Actor
from rules.sources import GITHUB

# GitHub's own limit for a body is 65,536 characters of up to four bytes.
_MAX_TEXT = 262_144


def _text(value: Any) -> Any:
    return storable(value[:_MAX_TEXT]) if isinstance(value, str) else value or ""


Text = Annotated[str, BeforeValidator(_text)]
Date = Annotated[AwareDatetime, Field(gt=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Number = Annotated[int, Field(gt=0, lt=2**63)]


class User(BaseModel):
    id: int
    login: Text = Field(pattern=r"^[^\s/?#]{1,100}$")
    type: str = "User"


class Repository(BaseModel):
    id: int
    full_name: str = Field(pattern=r"^\w[\w-]*/[\w.-]*[\w-][\w.-]*$", max_length=200)
    private: bool = False
    default_branch: Text | None = None


class Label(BaseModel):
    name: Text


class Head(BaseModel):
    sha: Commit


class Topic(BaseModel):
    """An issue or a pull request."""

    id: int
    number: Number
    title: Text = ""
    body: Text = ""
    user: User | None = None
    labels: list[Label] | None = None
    html_url: Text = ""
    created_at: Date | None = None
    updated_at: Date | None = None
    pull_request: dict[str, Any] | None = None
    head: Head | None = None
    merged: bool | None = None
    comments: int | None = None


class Comment(BaseModel):
    """A comment, an inline comment or a review."""

    id: Number
    user: User | None = None
    body: Text = ""
    html_url: Text = ""
    created_at: Date | None = None
    updated_at: Date | None = None
    submitted_at: Date | None = None
    state: Text = ""
    in_reply_to_id: Number | None = None
    pull_request_review_id: int | None = None
    path: Text = ""
    line: int | None = None
    diff_hunk: Text = ""


class Previous(BaseModel):
    text: Text = Field("", alias="from")


class Changes(BaseModel):
    title: Previous | None = None
    body: Previous | None = None


class Payload(BaseModel):
    repository: Repository
    sender: User | None = None
    issue: Topic | None = None
    pull_request: Topic | None = None
    comment: Comment | None = None
    review: Comment | None = None
    label: Label | None = None
    changes: Changes | None = None


def actor_of(user: User) -> Actor:
    is_bot = user.type == "Bot" or user.login.endswith("[bot]")
    return Actor(source=GITHUB, id=str(user.id), login=user.login, is_bot=is_bot)
