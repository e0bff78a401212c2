"""Values that rows hold as JSON. These shapes are a released format: add fields, never change them."""

from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from rules.events import Actor, Place
from tickets.repo_writes import RepoWrite

TERMINAL = "terminal"
OPERATOR = Actor(source=TERMINAL, id="operator", login="operator")


class Published(BaseModel, frozen=True):
    """The last change that was pushed, so that a workspace does not merge it in a second time."""

    base: str
    tree: str


class TheirPull(BaseModel, frozen=True):
    """Someone else's pull request, whose branch takes the ticket's changes."""

    number: int
    branch: str
    author: str


class Checkout(BaseModel, frozen=True):
    """The commits that the router fetched for a ticket."""

    mirror: str
    commit: str
    parent: str  # of the next change; differs from `commit` for a fork's pull request, and during a merge
    base_branch: str
    instructions: str  # the commit that AGENTS.md is read from
    published: Published | None = None
    theirs: TheirPull | None = None
    detour: str | None = None  # why a change cannot go to the pull request that it was asked on
    merges: str | None = None  # the base's commit, while `commit` is a trial merge of it into `parent`
    rounds: int = 0  # times that newer commits had to be merged, since a person last asked for more

    @property
    def parents(self) -> tuple[str, ...]:
        return (self.parent, self.merges) if self.merges else (self.parent,)

    @property
    def merge_of(self) -> tuple[str, str] | None:
        return (self.parent, self.merges) if self.merges else None

    @property
    def start(self) -> str:
        """What approvers see the next change against: in a merge, the diff is the worker's and not the base's."""
        return self.commit if self.merges else self.parent


class PlanContent(BaseModel, frozen=True):
    noun: ClassVar = "plan"
    gate: Literal["plan"] = "plan"
    text: str


class ChangeContent(BaseModel, frozen=True):
    noun: ClassVar = "change"
    gate: Literal["change"] = "change"
    change_id: int
    repo: str
    branch: str
    base_branch: str
    parent: str
    tree: str
    message: str
    title: str
    body: str
    author_name: str
    author_email: str
    timestamp: int
    commit: str  # follows from the fields above, and any router can build it again from them
    is_first: bool  # the branch must not exist yet
    is_draft: bool = False
    theirs: TheirPull | None = None
    detour: str | None = None
    merges: str | None = None  # the second parent
    conflicts: tuple[str, ...] = ()

    @property
    def writes_pull(self) -> bool:
        """Otherwise the title and body are only the commit's message."""
        return self.theirs is None and self.merges is None


class DeployAction(BaseModel, extra="forbid", frozen=True):
    workflow: str | None = Field(None, pattern=r"^[\w.-]+$")
    environment: str | None = Field(None, min_length=1)


class DeployContent(BaseModel, frozen=True):
    QUEUE: ClassVar = "queue"  # as `merge_method`, since a merge queue chooses its own
    gate: Literal["deploy"] = "deploy"
    repo: str
    pull: int
    head: str
    base_branch: str
    merge_method: str
    action: DeployAction | None = None
    marks_ready: bool = False

    @property
    def noun(self) -> str:
        return "deploy" if self.action else "merge"

    @property
    def uses_queue(self) -> bool:
        return self.merge_method == self.QUEUE


class ReplyContent(BaseModel, frozen=True):
    """A reply that is held back until someone has read it."""

    gate: Literal["action"] = "action"
    kind: Literal["reply"] = "reply"
    place: Place
    text: str
    write: RepoWrite | None = None  # if it is posted in that form, of which `text` is every word

    @property
    def noun(self) -> str:
        return f"public {self.write.noun if self.write else 'reply'}"


class FileContent(BaseModel, frozen=True):
    """An artifact that is held back until someone has read it."""

    noun: ClassVar = "public file"
    gate: Literal["action"] = "action"
    kind: Literal["file"] = "file"
    place: Place
    artifact_id: int
    name: str
    sha256: str


class CallContent(BaseModel, frozen=True):
    """A call to an MCP tool that the operator has not marked read-only."""

    noun: ClassVar = "tool call"
    gate: Literal["action"] = "action"
    kind: Literal["call"] = "call"
    server: str
    tool: str
    arguments: str  # JSON, exactly as the approver reads it

    @property
    def name(self) -> str:
        return f"{self.server}.{self.tool}"


ActionContent = ReplyContent | FileContent | CallContent
GateContent = PlanContent | ChangeContent | DeployContent | ActionContent
