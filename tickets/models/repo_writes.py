"""Reviews, labels, assignments and new issues. These shapes are a released format: add fields, never change them."""

from textwrap import indent
from typing import ClassVar, Literal

from pydantic import BaseModel

from rules.events import Place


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


class Review(BaseModel, frozen=True):
    """It has no verdict, so nothing that is stored can make it an approval."""

    noun: ClassVar = "review"
    kind: Literal["review"] = "review"
    place: Place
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


class AddLabels(BaseModel, frozen=True):
    noun: ClassVar = "labelling"
    kind: Literal["labelling"] = "labelling"
    place: Place
    labels: tuple[str, ...]

    @property
    def words(self) -> str:
        return f"Labels: {', '.join(self.labels)}"


class Assign(BaseModel, frozen=True):
    noun: ClassVar = "assignment"
    kind: Literal["assignment"] = "assignment"
    place: Place
    logins: tuple[str, ...]

    @property
    def words(self) -> str:
        return f"Assignees: {', '.join(self.logins)}"


class CreateIssue(BaseModel, frozen=True):
    noun: ClassVar = "new issue"
    kind: Literal["new_issue"] = "new_issue"
    place: Place  # the repository
    title: str
    body: str

    @property
    def words(self) -> str:
        return f"{self.title}\n\n{self.body}"


RepoWrite = Review | AddLabels | Assign | CreateIssue
