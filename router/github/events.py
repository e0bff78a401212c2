"""Turns a GitHub delivery into an `Event`, or into the reason why it is none."""

from typing import Any

from pydantic import BaseModel, ValidationError

from adapters import clock
from adapters.text import one_line, storable
from router.github.ci_events import result_event
from router.github.marker import key_of
from router.github.payloads import Changes, Comment, Commit, Payload, Repository, Text, Topic, User, actor_of
from rules.events import CI_KINDS, GITHUB_KINDS, PUSH, Actor, Event, Exposure, Form, Place, Subject
from rules.sources import GITHUB
from tickets.intake.events import Arrival
from tickets.intake.subscriptions import commit_thread

_RENAMES = {"repository.renamed", "repository.transferred"}
_KINDS = GITHUB_KINDS | CI_KINDS | {PUSH} | _RENAMES
_CREATED_BY = {
    "issues": "opened",
    "pull_request": "opened",
    "issue_comment": "created",
    "pull_request_review": "submitted",
    "pull_request_review_comment": "created",
}
_ANCHORS = {"issue_comment": "issues/comments", "pull_request_review_comment": "pulls/comments"}
_HUNK_LINES = 8
_MEMBERS = ("OWNER", "MEMBER", "COLLABORATOR")
_BRANCHES = "refs/heads/"
_SOMEONE = Actor(source=GITHUB, id="0", login="someone", is_bot=True)


class _NoEvent(Exception):
    """Well formed, but nothing to route."""


class _Incomplete(Exception):
    pass


def thread_of(repo: str, number: int) -> str:
    return f"{GITHUB}:{repo.lower()}#{number}"


def parse_thread(thread: str) -> tuple[str, int]:
    repo, _, number = thread.removeprefix(f"{GITHUB}:").partition("#")
    return repo, int(number)


def read_delivery(name: str, delivery_id: str, body: bytes, payload: dict[str, Any]) -> Arrival:
    action, sender = payload.get("action"), payload.get("sender")
    kind = storable(f"{name}.{action}" if isinstance(action, str) else name)[:100]
    login = sender.get("login") if isinstance(sender, dict) else None
    login = storable(login)[:100] if isinstance(login, str) else None
    event = reason = error = None
    try:
        if kind not in _KINDS or "." in name:
            raise _NoEvent(f"Signalbox does not act on {kind} events")
        if kind == PUSH:
            if (event := push_event(payload)) is None:
                raise _NoEvent("a tag, or a branch that was deleted")
        elif kind in _RENAMES:
            event = _rename(kind, Payload.model_validate(payload))
        elif kind not in CI_KINDS:
            event = _event(name, kind, Payload.model_validate(payload))
        elif (event := result_event(name, kind, payload)) is None:
            raise _NoEvent("a check that has no result yet")
    except _NoEvent as why:
        reason = str(why)
    except (ValidationError, _Incomplete) as problem:
        error = _describe(problem)
        reason = f"set aside: the payload cannot be read ({error})"
    remark = payload.get("comment") or payload.get("review")
    is_from_member = isinstance(remark, dict) and remark.get("author_association") in _MEMBERS
    return Arrival(GITHUB, delivery_id, kind, body, event, login, reason, error, is_from_member)


def _describe(problem: Exception) -> str:
    if not isinstance(problem, ValidationError):
        return str(problem)
    first = problem.errors()[0]
    return one_line(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 200)


def _rename(kind: str, payload: Payload) -> Event:
    if payload.sender is None:
        raise _Incomplete("it has no sender")
    repo = payload.repository
    return Event(
        source=GITHUB,
        kind=kind,
        key=f"{GITHUB}:{repo.id}:{kind}",
        form=Form.RENAME,
        occurred_at=clock.now(),
        sender=actor_of(payload.sender),
        repo=repo.full_name,
        place=Place(thread=f"{GITHUB}:{repo.full_name.lower()}"),
    )


def _event(name: str, kind: str, payload: Payload) -> Event:
    topic = payload.issue if name.startswith("issue") else payload.pull_request
    if topic is None:
        raise _Incomplete("it has no issue or pull request")
    if payload.sender is None or payload.sender.login == "ghost":
        raise _NoEvent("its sender's account was deleted")
    repo = payload.repository
    created_as = f"{name}.{_CREATED_BY[name]}"
    is_edit = kind.endswith(".edited")
    if name not in ("issues", "pull_request"):
        remark = payload.review if name == "pull_request_review" else payload.comment
        if remark is None:
            raise _Incomplete("it has no comment or review")
        fields = _remark_fields(name, remark, is_edit, payload.changes or Changes())
        if is_edit and remark.user and remark.user.id != payload.sender.id:
            fields["author"] = actor_of(remark.user)
    elif is_edit or kind == created_as:
        fields = _topic_fields(name, topic, is_edit, payload.changes or Changes())
        if is_edit and topic.user and topic.user.id != payload.sender.id:
            fields["author"] = actor_of(topic.user)
    else:
        fields = _activity_fields(kind, topic, payload)
    return Event(
        source=GITHUB,
        kind=kind,
        key=f"{GITHUB}:{repo.id}:{fields.pop('key')}",
        form=fields.pop("form", Form.EDIT if is_edit else Form.MESSAGE),
        created_as=created_as if is_edit else None,
        occurred_at=fields.pop("occurred_at") or clock.now(),
        sender=actor_of(payload.sender),
        repo=repo.full_name,
        exposure=Exposure.TEAM if repo.private else Exposure.PUBLIC,
        place=Place(thread=thread_of(repo.full_name, topic.number), discussion=fields.pop("discussion", None)),
        subject=_subject(topic, is_pull=not name.startswith("issue") or topic.pull_request is not None),
        head=topic.head.sha if topic.head else None,
        **fields,
    )


def _remark_fields(name: str, remark: Comment, is_edit: bool, changes: Changes) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "key": f"{name}:{remark.id}",
        "occurred_at": remark.updated_at if is_edit else remark.created_at or remark.submitted_at,
        "text": remark.body,
        "has_our_marker": key_of(remark.body) is not None,
        "text_before": (changes.body.text if changes.body else remark.body) if is_edit else None,
        "url": remark.html_url,
        "anchor": f"{_ANCHORS[name]}/{remark.id}" if name in _ANCHORS else None,
        "is_review": name != "issue_comment",
    }
    if name == "pull_request_review":
        if remark.state.lower() == "commented" and not remark.body.strip():
            raise _NoEvent("an empty review, which GitHub sends with every inline comment")
        fields["approves_pull"] = remark.state.lower() == "approved"
        fields["context"] = f"review: {remark.state.lower().replace('_', ' ')}"
    elif name == "pull_request_review_comment":
        hunk = "\n".join(remark.diff_hunk.splitlines()[-_HUNK_LINES:])
        fields["context"] = f"on {remark.path}{f' line {remark.line}' if remark.line else ''}:\n{hunk}"
        fields["discussion"] = str(remark.in_reply_to_id or remark.id)
        fields["in_review"] = str(remark.pull_request_review_id or "") or None
    return fields


def _topic_fields(name: str, topic: Topic, is_edit: bool, changes: Changes) -> dict[str, Any]:
    title_before = changes.title.text if changes.title else topic.title
    body_before = changes.body.text if changes.body else topic.body
    return {
        "key": f"{name}:{topic.id}",
        "occurred_at": topic.updated_at if is_edit else topic.created_at,
        "text": f"{topic.title}\n\n{topic.body}".strip(),
        # Anyone can retitle what we opened.
        "has_our_marker": key_of(topic.body) is not None and not (is_edit and changes.title and not changes.body),
        "text_before": f"{title_before}\n\n{body_before}".strip() if is_edit else None,
        "url": topic.html_url,
        "anchor": f"issues/{topic.number}",
    }


def _activity_fields(kind: str, topic: Topic, payload: Payload) -> dict[str, Any]:
    """Carries no text: whoever labels or closes an issue did not write the mention in it."""
    label = payload.label.name if payload.label else None
    form = Form.LABEL if kind.endswith(".labeled") else Form.ACTIVITY
    detail = (label or "").lower()
    if kind == "pull_request.synchronize":
        if topic.head is None:
            raise _Incomplete("its pull request has no head")
        form, detail = Form.PULL_PUSHED, topic.head.sha
    elif kind == "pull_request.closed":
        form = Form.PULL_MERGED if topic.merged else Form.PULL_CLOSED
        detail = form
    return {
        "key": f"{kind}:{topic.id}:{detail}",
        "form": form,
        "occurred_at": topic.updated_at,
        "label": label,
        "url": topic.html_url,
        "anchor": f"issues/{topic.number}",
    }


def _subject(topic: Topic, *, is_pull: bool) -> Subject:
    return Subject(
        number=topic.number,
        title=topic.title,
        body=topic.body,
        author=actor_of(topic.user) if topic.user else None,
        labels=tuple(label.name for label in topic.labels or ()),
        is_pull=is_pull,
        has_comments=topic.comments != 0,
    )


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
