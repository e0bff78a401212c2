"""What was said on an issue or a pull request before an event, in a few calls however long the thread is."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from router.failures import TryLater
from router.github.api.client import GitHub
from router.github.marker import unmarked
from router.github.passages import commented, editors_in, inline, is_worth_reading, reviewed
from router.github.polling.lists import Item
from router.github.polling.revisions import History, histories
from router.passages import MAX_ITEMS, Excerpt, Passage, ends_of
from rules.events import Event, Form
from rules.facts import BackgroundOf

_PAGE_SIZE = 100
_READERS: dict[str, Callable[[Item], Passage]] = {
    "issue_comment": commented,
    "pull_request_review": reviewed,
    "pull_request_review_comment": inline,
}


@dataclass(frozen=True)
class _Remark:
    kind: str
    item: Item
    key: str

    @property
    def at(self) -> datetime:
        return datetime.fromisoformat(self.item.get("created_at") or self.item["submitted_at"])


def can_precede(event: Event) -> bool:
    subject = event.subject
    if subject is None or (event.kind.endswith(".opened") and event.form is Form.MESSAGE):
        return False
    return subject.has_comments or subject.is_pull


async def before(github: GitHub, asked: BackgroundOf) -> list[Excerpt]:
    event, subject = asked.event, asked.event.subject
    assert subject
    repo, pull = event.repo or "", f"/pulls/{subject.number}"
    with_reviews = subject.is_pull and (asked.with_thread or asked.with_discussion)
    (comments, more_comments), (reviews, more_reviews), discussion = await asyncio.gather(
        _ends(github, repo, f"/issues/{subject.number}/comments", is_wanted=asked.with_thread and subject.has_comments),
        _ends(github, repo, f"{pull}/reviews", is_wanted=with_reviews),
        _discussion(github, repo, f"{pull}/comments", event.place.discussion if asked.with_discussion else None),
    )
    # With a personal token, GitHub also lists what its owner has drafted and shown to nobody.
    drafts = {review["id"] for review in reviews if review["state"] == "PENDING"}
    discussion = [each for each in discussion if each.get("pull_request_review_id") not in drafts]
    reviews = [each for each in reviews if asked.with_thread and is_worth_reading(each)]
    talk = _earlier(asked, "issue_comment", comments) + _earlier(asked, "pull_request_review", reviews)
    talk = sorted((each for each in talk if not asked.since or each.at >= asked.since), key=lambda each: each.at)
    parts = [ends_of(talk), ends_of(_earlier(asked, "pull_request_review_comment", discussion))]
    told: dict[str, History] = {}
    with suppress(TryLater):  # what is edited then counts as anybody's
        told = await histories(github, repo, [each.item["node_id"] for one, two, _ in parts for each in (*one, *two)])

    def read(remarks: list[_Remark]) -> tuple[Passage, ...]:
        return tuple(filter(None, (_as_it_read(each, told.get(each.item["node_id"]), event) for each in remarks)))

    main, side = [Excerpt(read(start), read(newest), between) for start, newest, between in parts]
    unread = 0 if asked.since or not asked.with_thread else more_comments + more_reviews
    return [replace(main, between=main.between + unread), replace(side, is_discussion=True)]


async def _ends(github: GitHub, repo: str, path: str, *, is_wanted: bool) -> tuple[list[Item], int]:
    """A list's first page and its last two, since the very last may hold one item. And how many lie between."""
    first = await github.page(repo, path, 1, _PAGE_SIZE, etag=None) if is_wanted else None
    if first is None:
        return [], 0
    last = first.last or (2 if first.has_more else 1)
    numbers = range(max(2, last - 1), last + 1)
    pages = [first, *await asyncio.gather(*(github.page(repo, path, each, _PAGE_SIZE, etag=None) for each in numbers))]
    items = {item["id"]: item for page in pages if page for item in page.items()}
    return [*items.values()], (last - len(pages)) * len(first.items())


async def _discussion(github: GitHub, repo: str, path: str, root: str | None) -> list[Item]:
    listed = await github.list(repo, f"{path}?sort=created&direction=desc", at_most=MAX_ITEMS) if root else []
    return [each for each in listed if str(each.get("in_reply_to_id") or each["id"]) == root]


def _earlier(asked: BackgroundOf, kind: str, items: list[Item]) -> list[_Remark]:
    """Oldest first. What was written later reaches the ticket as a follow-up."""
    event = asked.event
    source, repo_id, own_kind, own_id = event.key.split(":")[:4]
    remarks = (_Remark(kind, item, f"{source}:{repo_id}:{kind}:{item['id']}") for item in items)
    # GitHub dates in whole seconds. Within one, ids rise.
    last = (event.occurred_at, int(own_id) if kind == own_kind and event.form is Form.MESSAGE else 2**63)
    kept = (each for each in remarks if (each.at, each.item["id"]) < last and not each.item.get("minimized"))
    return sorted((each for each in kept if each.key not in asked.except_for), key=lambda each: each.item["id"])


def _as_it_read(remark: _Remark, history: History | None, event: Event) -> Passage | None:
    """When the request was made, since its sender vouched for no later edit. None if it is hidden."""
    passage = replace(_READERS[remark.kind](remark.item), event_key=remark.key)
    if history is None:
        is_overtaken = bool(passage.edited) and datetime.fromisoformat(remark.item["updated_at"]) > event.occurred_at
        passage = replace(passage, editors=(None,)) if passage.edited else passage
    elif history.is_hidden:
        return None
    else:
        passage = replace(passage, editors=editors_in(history))
        is_overtaken = history.edited_at is not None and history.edited_at > event.occurred_at
        then = next((each.text for each in history.revisions if each.at <= event.occurred_at), None)
        if is_overtaken and then is not None:
            return replace(passage, text=unmarked(then))
    return replace(passage, text="(edited since the request, and so left out)") if is_overtaken else passage
