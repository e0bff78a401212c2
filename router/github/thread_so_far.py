"""What was said on an issue or a pull request before an event, in a few calls however long the thread is."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from router.failures import TryLater
from router.github.api.client import GitHub
from router.github.marker import unmarked
from router.github.passages import commented, editors_in, inline, is_worth_reading, reviewed
from router.github.polling.lists import Item
from router.github.polling.revisions import History, histories
from router.passages import MAX_ITEMS, Excerpt, Passage, Sift, ends_of
from rules.events import Event, Form
from rules.facts import BackgroundOf

_PAGE_SIZE = 100
_INLINE = "pull_request_review_comment"


@dataclass(frozen=True)
class _Remark:
    kind: str
    item: Item
    key: str

    @property
    def at(self) -> datetime:
        return datetime.fromisoformat(self.item.get("created_at") or self.item["submitted_at"])

    @property
    def passage(self) -> Passage:
        if self.kind != _INLINE:
            is_review = self.kind == "pull_request_review"
            return replace((reviewed if is_review else commented)(self.item), event_key=self.key, is_review=is_review)
        # Discussions are interleaved here, so a reply names its line too.
        placed = inline({**self.item, "in_reply_to_id": None})
        return replace(placed, about={**inline(self.item).about, **placed.about}, event_key=self.key)


def can_precede(event: Event) -> bool:
    subject = event.subject
    if subject is None or (event.kind.endswith(".opened") and event.form is Form.MESSAGE):
        return False
    return subject.has_comments or subject.is_pull


async def before(github: GitHub, asked: BackgroundOf, sift: Sift) -> list[Excerpt]:
    event, subject = asked.event, asked.event.subject
    assert subject
    repo, pull = event.repo or "", f"/pulls/{subject.number}"
    root = event.place.discussion if asked.with_discussion else None
    (comments, more_comments), (reviews, more_reviews), (on_lines, more_on_lines) = await asyncio.gather(
        _ends(github, repo, f"/issues/{subject.number}/comments", is_wanted=asked.with_thread and subject.has_comments),
        _ends(github, repo, f"{pull}/reviews", is_wanted=subject.is_pull),
        _newest(github, repo, f"{pull}/comments")
        if root
        else _ends(github, repo, f"{pull}/comments", is_wanted=subject.is_pull),
    )
    # With a personal token, GitHub also lists what its owner has drafted and shown to nobody.
    drafts = {review["id"] for review in reviews if review["state"] == "PENDING"}
    on_lines = [each for each in on_lines if each.get("pull_request_review_id") not in drafts]
    notes = _earlier(asked, _INLINE, on_lines)
    own = [each for each in notes if str(each.item.get("in_reply_to_id") or each.item["id"]) == root]
    notes = [each for each in notes if not _is_sent_with(event, each)]
    talk = _earlier(asked, "issue_comment", comments)
    talk += _earlier(asked, "pull_request_review", [*filter(is_worth_reading, reviews)])

    def wanted(remarks: list[_Remark]) -> list[_Remark]:
        recent = (each for each in remarks if asked.with_thread and (not asked.since or each.at >= asked.since))
        return sorted(recent, key=lambda each: each.at)

    read = partial(_read, github, event, sift)
    main, side = await asyncio.gather(ends_of(wanted(talk), read), ends_of(own if root else wanted(notes), read))
    if asked.with_thread and not asked.since:
        main = replace(main, between=main.between + more_comments + more_reviews)
        side = replace(side, between=side.between + more_on_lines)
    elsewhere = sum(each not in own for each in wanted(notes)) if root else 0
    return [main, replace(side, is_inline=True, elsewhere=elsewhere)]


async def _read(github: GitHub, event: Event, sift: Sift, remarks: list[_Remark]) -> list[Passage]:
    items = {each.key: each.item for each in remarks}
    news = [(each, items[each.event_key]) for each in await sift([each.passage for each in remarks])]
    told: dict[str, History] = {}
    with suppress(TryLater):  # what is edited then counts as anybody's
        told = await histories(github, event.repo or "", [item["node_id"] for _, item in news])
    return [*filter(None, (_as_it_read(each, item, told.get(item["node_id"]), event) for each, item in news))]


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


async def _newest(github: GitHub, repo: str, path: str) -> tuple[list[Item], int]:
    """With no gap, since one discussion's comments can be anywhere in the list."""
    return await github.list(repo, f"{path}?sort=created&direction=desc", at_most=MAX_ITEMS), 0


def _is_sent_with(event: Event, remark: _Remark) -> bool:
    """As a part of the same review, which then reaches the ticket as its sender's follow-up."""
    _, _, kind, own_id = event.key.split(":")[:4]
    review = own_id if kind == "pull_request_review" else event.in_review
    return str(remark.item.get("pull_request_review_id")) == review and remark.at >= event.occurred_at


def _earlier(asked: BackgroundOf, kind: str, items: list[Item]) -> list[_Remark]:
    """Oldest first. What was written later reaches the ticket as a follow-up."""
    event = asked.event
    source, repo_id, own_kind, own_id = event.key.split(":")[:4]
    remarks = (_Remark(kind, item, f"{source}:{repo_id}:{kind}:{item['id']}") for item in items)
    # GitHub dates in whole seconds. Within one, ids rise.
    last = (event.occurred_at, int(own_id) if kind == own_kind and event.form is Form.MESSAGE else 2**63)
    kept = (each for each in remarks if (each.at, each.item["id"]) < last and not each.item.get("minimized"))
    return sorted((each for each in kept if each.key not in asked.except_for), key=lambda each: each.item["id"])


def _as_it_read(passage: Passage, item: Item, history: History | None, event: Event) -> Passage | None:
    """When the request was made, since its sender vouched for no later edit. None if it is hidden."""
    if history is None:
        is_overtaken = bool(passage.edited) and datetime.fromisoformat(item["updated_at"]) > event.occurred_at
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
