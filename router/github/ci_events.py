"""Turns a delivery about CI into an `Event` in its commit's thread."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from adapters import clock
from adapters.text import one_line
from router.github.payloads import Commit, Date, Repository, Text, User, actor_of
from rules.events import Actor, Event, Exposure, Form, Place
from rules.sources import GITHUB
from tickets.intake.subscriptions import commit_thread

# A cancelled run is not green, but there is nothing in it to repair: a newer push cancels runs all the time.
FAILURES = frozenset({"failure", "error", "timed_out", "startup_failure"})
_CI = Actor(source=GITHUB, id="0", login="ci", is_bot=True)


class _Suite(BaseModel):
    head_branch: str | None = None


class _Owner(BaseModel):
    id: int


class _Run(BaseModel):
    """A check run, a check suite or a workflow run."""

    id: int
    head_sha: Commit
    name: Text = ""
    conclusion: Text = ""
    html_url: Text = ""
    head_branch: str | None = None
    head_repository: _Owner | None = None
    check_suite: _Suite | None = None
    completed_at: Date | None = None
    updated_at: Date | None = None


class _Branch(BaseModel):
    name: str


class _Status(BaseModel):
    id: int
    sha: Commit
    context: Text = ""
    state: Text
    target_url: Text = ""
    updated_at: Date | None = None
    branches: list[_Branch] = []


class _Envelope(BaseModel):
    repository: Repository
    sender: User | None = None


@dataclass(frozen=True)
class _Result:
    id: int
    commit: str
    name: str
    outcome: str
    at: datetime | None
    url: str
    branches: list[str | None]


def result_event(name: str, kind: str, payload: dict[str, Any]) -> Event | None:
    """None while there is no result yet. Raises ValidationError."""
    envelope = _Envelope.model_validate(payload)
    repo = envelope.repository
    result = _of_status(payload) if name == "status" else _of_run(payload.get(name), repo)
    if result.outcome in ("", "pending"):
        return None
    has_failed = result.outcome in FAILURES
    is_red = has_failed and repo.default_branch is not None and repo.default_branch in result.branches
    at, check = result.at or clock.now(), one_line(result.name, 100) or "a check"
    # However many jobs fail, and under whichever names GitHub reports them, a commit goes red once.
    key = f"red:{result.commit}" if is_red else f"{name}:{result.id}:{result.outcome}:{at.timestamp():.0f}"
    headline = f"CI failed on {repo.default_branch}" if is_red else f"CI reported {one_line(result.outcome, 30)}"
    return Event(
        source=GITHUB,
        kind=kind,
        form=Form.CHECK,
        key=f"{GITHUB}:{repo.id}:{key}",
        occurred_at=at,
        sender=actor_of(envelope.sender) if envelope.sender else _CI,
        repo=repo.full_name,
        exposure=Exposure.TEAM if repo.private else Exposure.PUBLIC,
        place=Place(thread=commit_thread(repo.full_name, result.commit)),
        text=f"{headline} at {result.commit[:12]}: {check}",
        head=result.commit,
        has_failed=has_failed,
        breaks_default_branch=is_red,
        url=result.url or None,
    )


def _of_run(part: object, repo: Repository) -> _Result:
    run = _Run.model_validate(part)
    is_fork = run.head_repository is not None and run.head_repository.id != repo.id
    branches = [] if is_fork else [(run.check_suite or run).head_branch]
    at = run.completed_at or run.updated_at
    return _Result(run.id, run.head_sha, run.name, run.conclusion, at, run.html_url, branches)


def _of_status(payload: dict[str, Any]) -> _Result:
    status = _Status.model_validate(payload)
    branches: list[str | None] = [branch.name for branch in status.branches]
    return _Result(status.id, status.sha, status.context, status.state, status.updated_at, status.target_url, branches)
