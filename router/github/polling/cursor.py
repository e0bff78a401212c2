"""What one poll of a repository leaves for the next."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field


class ListMark(BaseModel, frozen=True):
    start: datetime | None = None  # whatever is dated earlier has been dealt with
    etag: str | None = None  # of the first page, once nothing in the list is left to deal with
    page: int = 1  # further back only while a backlog is worked off


class CommitMark(BaseModel, frozen=True):
    etags: dict[str, str | None] = Field(default_factory=dict)
    running: list[str] = Field(default_factory=list)  # the lists that still show an unfinished check


class Cursor(BaseModel):
    repository: dict[str, Any] = Field(default_factory=dict)
    repository_etag: str | None = None
    lists: dict[str, ListMark] = Field(default_factory=dict)
    pull_heads: dict[int, str] | None = None  # of open pull requests; the only sign of a push is that one differs
    default_heads: list[str] = Field(default_factory=list)  # the newest, then earlier ones whose checks still run
    default_etag: str | None = None
    base_etags: dict[str, str | None] = Field(default_factory=dict)
    commits: dict[str, CommitMark] = Field(default_factory=dict)
