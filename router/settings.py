"""The `[repos]` tables."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, field_validator

from rules.validation import Name
from tickets.models.records import DeployAction


class RepoSettings(BaseModel, extra="forbid", frozen=True):
    required_checks: tuple[Name, ...] | None = None
    """The checks that a deploy waits for. Unset, it waits for every check that reports, and at least one. `[]` waits
    for none."""
    deploy: DeployAction | None = None
    """What follows a merge into the default branch. Give one of its two keys."""
    merge_method: Literal["squash", "merge", "rebase"] | None = None
    """Unset, it is the first of these that the repository permits. One that is not permitted parks the ticket."""

    @field_validator("deploy")
    @classmethod
    def _names_one_action(cls, action: DeployAction | None) -> DeployAction | None:
        if action and (action.workflow is None) == (action.environment is None):
            raise ValueError("give exactly one of workflow and environment, or leave deploy out to merge only")
        return action


def settings_for(repos: Mapping[str, RepoSettings], repo: str) -> RepoSettings:
    return next((each for name, each in repos.items() if name.lower() == repo.lower()), RepoSettings())
