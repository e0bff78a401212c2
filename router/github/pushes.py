"""Turns a delivery about a push into an `Event` in its commit's thread."""

from typing import Any

from pydantic import BaseModel

from adapters import clock
from router.github.payloads import Commit, Repository, Text, User, actor_of
from rules.events import GITHUB, PUSH, Actor, Event, Exposure, Form, Place
from tickets.intake.subscriptions import commit_thread

_BRANCHES = "refs/heads/"
_SOMEONE = Actor(source=GITHUB, id="0", login="someone", is_bot=True)


class _Push(BaseModel):
    ref: Text
    after: Commit
    deleted: bool = False
    repository: Repository
    sender: User | None = None


def push_event(payload: dict[str, Any]) -> Event | None:
    """None unless a branch has a new head. Raises ValidationError."""
    push = _Push.model_validate(payload)
    if push.deleted or not push.ref.startswith(_BRANCHES):
        return None
    repo, branch = push.repository, push.ref.removeprefix(_BRANCHES)[:255]
    return Event(
        source=GITHUB,
        kind=PUSH,
        form=Form.PUSH,
        key=f"{GITHUB}:{repo.id}:{PUSH}:{branch}:{push.after}",
        occurred_at=clock.now(),
        sender=actor_of(push.sender) if push.sender else _SOMEONE,
        repo=repo.full_name,
        exposure=Exposure.TEAM if repo.private else Exposure.PUBLIC,
        place=Place(thread=commit_thread(repo.full_name, push.after)),
        head=push.after,
        branch=branch,
    )
