"""What a rule lets its tickets write to a repository, beside replies and changes."""

from typing import Annotated

from pydantic import BaseModel, StrictBool, StringConstraints

from rules.validation import Login

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50)]  # GitHub's limit


class Writes(BaseModel, extra="forbid", frozen=True):
    labels: tuple[Label, ...] = ()
    """The only labels that may be added. GitHub creates one that does not exist."""
    review: StrictBool = False
    """`true` allows a review that nobody asked for on GitHub. A Slack rule needs this to post one."""
    assign: StrictBool | tuple[Login, ...] = False
    """The logins that may be assigned, or `true` for whomever GitHub accepts."""
    create_issue: StrictBool = False
    """`true` allows up to three new issues in the ticket's repository."""

    def __bool__(self) -> bool:
        return bool(self.labels or self.review or self.assign or self.create_issue)

    def label(self, name: str) -> str | None:
        """As the rule spells it. None if it is not listed."""
        return next((each for each in self.labels if each.lower() == name.strip().lower()), None)

    def may_assign(self, login: str) -> bool:
        return self.assign if isinstance(self.assign, bool) else login.lower() in map(str.lower, self.assign)

    def within(self, other: "Writes") -> "Writes":
        """What both allow."""
        assign = self.assign and other.assign
        if isinstance(self.assign, tuple):
            assign = tuple(filter(other.may_assign, self.assign))
        return Writes(
            labels=tuple(filter(other.label, self.labels)),
            review=self.review and other.review,
            assign=assign,
            create_issue=self.create_issue and other.create_issue,
        )


NO_WRITES = Writes()
