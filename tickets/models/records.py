"""Values that rows hold as JSON. These shapes are a released format: add fields, never change them."""

from enum import StrEnum
from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from rules.events import Actor, Place
from rules.sources import TERMINAL
from tickets.models.repo_writes import AnyRepoWrite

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


MAX_SUBMODULES = 50
"""Repositories: the submodules of a checkout."""
MAX_SUBMODULE_DEPTH = 3
"""Repositories: how deep submodules are nested."""


class Submodule(BaseModel, frozen=True):
    path: str  # from the top of the checkout, for a nested one too
    repo: str = ""
    mirror: str = ""
    commits: tuple[str, ...] = ()  # what the checkout's commit, parents and base pin it to
    tags: str = ""
    is_private: bool = False
    why_empty: str | None = None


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
    tags: str = ""  # a digest of the mirror's tags, by which a copy knows that its own are out of date
    submodules: tuple[Submodule, ...] = ()
    checked_for: str = ""  # the `participants_key` of those who were found to be allowed to read the private submodules
    is_uncommitted: bool = False  # `instructions` is a commit of the operator's working tree
    conflicts: tuple[str, ...] = ()  # from replaying a local ticket's earlier change on the operator's new commits

    @property
    def submodule_pins(self) -> list[tuple[str, str, tuple[str, ...]]]:
        """For the key of anything that is shared between tickets and was built from the checkout."""
        return [(each.path, each.repo, each.commits) for each in self.submodules if each.commits]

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


class EvidenceStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"  # in a way that the base commit does not
    ALREADY_FAILING = "already_failing"
    TIMED_OUT = "timed_out"
    NOT_RUN = "not_run"


class CheckResult(BaseModel, frozen=True):
    command: str
    exit_code: int | None  # none if a limit ended it
    seconds: float
    runner: str | None = None  # such as "pytest"; this and the counts are none if it reported no test
    passed: int | None = None
    failed: int | None = None
    skipped: int | None = None


class Evidence(BaseModel, frozen=True):
    """What the host saw when it ran the checks on a tree. Test names and commands in it are a repository's text."""

    tree: str
    status: EvidenceStatus
    reason: str | None = None  # a sentence, for every status but `passed`
    checks: tuple[CheckResult, ...] = ()
    fail_before: int | None = None  # added or edited tests that fail on the base's code, and pass now
    fail_before_edited: int = 0  # how many of those the base has too
    fail_before_names: tuple[str, ...] = ()  # the first few
    has_fewer_tests: bool = False  # fewer ran than on the base
    notes: tuple[str, ...] = ()  # sentences, with names in `backticks`
    good_news: tuple[str, ...] = ()  # the same, where they speak for the change
    base: str | None = None  # the commit that it was compared with
    recipe: str | None = None  # a hash of the commands, variables and image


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
    evidence: Evidence | None = None
    left_out: int = 0  # files that the diff has no room for
    left_out_names: tuple[str, ...] = ()  # the first few
    secrets: tuple[str, ...] = ()  # where it adds what looks like one

    @property
    def writes_pull(self) -> bool:
        """Otherwise the title and body are only the commit's message."""
        return self.theirs is None and self.merges is None


class DeployAction(BaseModel, extra="forbid", frozen=True):
    workflow: str | None = Field(None, pattern=r"^[\w.-]+$")
    """The file name of a workflow, which is dispatched on the tag `signalbox-deploy/COMMIT`."""
    environment: str | None = Field(None, min_length=1)
    """The environment of a GitHub deployment of the merged commit."""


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
    write: AnyRepoWrite | None = None  # if it is posted in that form, of which `text` is every word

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


class SetupContent(BaseModel, frozen=True):
    """Lets set-up read the registries with these lock files, which could carry private text out in a URL."""

    noun: ClassVar = "set-up"
    gate: Literal["action"] = "action"
    kind: Literal["setup"] = "setup"
    key: str  # of the set-up, which covers the lock files' content
    diff: str  # of the lock files, against the base branch's


ActionContent = ReplyContent | FileContent | CallContent | SetupContent
GateContent = PlanContent | ChangeContent | DeployContent | ActionContent
