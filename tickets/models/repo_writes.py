"""Reviews, labels, assignments and new issues. These shapes are a released format: add fields, never change them."""

from abc import abstractmethod
from textwrap import indent
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, SerializeAsAny

from rules.write_permissions import Writes
from tickets.models.writes import AS_ITS_KIND, ThreadWrite


class RepoWrite(ThreadWrite, frozen=True):
    """What a rule's `writes` can allow."""

    noun: ClassVar[str]
    max_per_ticket: ClassVar[int]

    @property
    @abstractmethod
    def words(self) -> str:
        """All that it would publish, for whoever approves it."""

    @abstractmethod
    def why_beyond(self, allowed: Writes) -> str | None: ...


AnyRepoWrite = Annotated[SerializeAsAny[RepoWrite], AS_ITS_KIND]


class LineComment(BaseModel, frozen=True):
    path: str
    first: int
    last: int
    is_on_old_side: bool = False
    body: str
    suggestion: str | None = None  # replaces the lines; empty to delete them

    @property
    def where(self) -> str:
        lines = f"{self.first}-{self.last}" if self.first < self.last else str(self.last)
        return f"{self.path}:{lines}{' (old side)' if self.is_on_old_side else ''}"

    @property
    def words(self) -> str:
        code = "" if self.suggestion is None else f"\n\nSuggestion:\n\n{indent(self.suggestion, '    ')}"
        return f"On {self.where}:\n\n{self.body}{code}"


class Review(RepoWrite, frozen=True):
    """It has no verdict, so nothing that is stored can make it an approval."""

    noun = "review"
    max_per_ticket = 30

    kind: Literal["review"] = "review"
    head: str
    request: int  # the inbox message that it answers
    summary: str
    inline: tuple[LineComment, ...] = ()
    outside_diff: tuple[LineComment, ...] = ()  # these go in the summary

    @property
    def comments(self) -> tuple[LineComment, ...]:
        return (*self.inline, *self.outside_diff)

    @property
    def words(self) -> str:
        return "\n\n".join([f"A review of {self.head[:12]}:", self.summary, *(each.words for each in self.comments)])

    def why_beyond(self, allowed: Writes) -> str | None:
        return None if allowed.review else "the rule does not let it review there"


class AddLabels(RepoWrite, frozen=True):
    noun = "labelling"
    max_per_ticket = 30

    kind: Literal["labelling"] = "labelling"
    labels: tuple[str, ...]

    @property
    def words(self) -> str:
        return f"Labels: {', '.join(self.labels)}"

    def why_beyond(self, allowed: Writes) -> str | None:
        unlisted = ", ".join(label for label in self.labels if allowed.label(label) is None)
        listed = ", ".join(allowed.labels) or "none"
        return f"the rule does not list {unlisted}. Its labels are: {listed}" if unlisted else None


class Assign(RepoWrite, frozen=True):
    noun = "assignment"
    max_per_ticket = 10

    kind: Literal["assignment"] = "assignment"
    logins: tuple[str, ...]

    @property
    def words(self) -> str:
        return f"Assignees: {', '.join(self.logins)}"

    def why_beyond(self, allowed: Writes) -> str | None:
        unlisted = ", ".join(login for login in self.logins if not allowed.may_assign(login))
        return f"the rule does not let it assign {unlisted}" if unlisted else None


class CreateIssue(RepoWrite, frozen=True):
    """Its place is the repository."""

    noun = "new issue"
    max_per_ticket = 3

    kind: Literal["new_issue"] = "new_issue"
    title: str
    body: str

    @property
    def words(self) -> str:
        return f"{self.title}\n\n{self.body}"

    def why_beyond(self, allowed: Writes) -> str | None:
        return None if allowed.create_issue else "the rule does not let it open issues"
