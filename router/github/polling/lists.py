"""Walking a list from its newest item back to the last one dealt with.

Its address never changes, so an unchanged list is a 304. A backlog too long for one reading is first paged
through to its far end, and then handed over oldest first, a stretch at a time.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import structlog

from router.github.api.client import GitHub
from router.github.polling.cursor import ListMark

log = structlog.get_logger()

PAGE_SIZE = 50
MAX_PAGES = 10
# GitHub refuses to page much deeper.
DEEPEST_PAGE = 200
# A list can show an item later than a newer one. Shorter, and such an item is missed for good.
_OVERLAP = timedelta(minutes=2)

Item = dict[str, Any]


@dataclass(frozen=True)
class Listing:
    path: str
    dated_by: str = "updated_at"

    def date(self, item: Item) -> datetime:
        return datetime.fromisoformat(item[self.dated_by])


# Remarks come before what they hang from, so that no reading has a comment without its new issue.
LISTINGS = {
    "comments": Listing("/issues/comments?sort=updated&direction=desc"),
    "inline": Listing("/pulls/comments?sort=updated&direction=desc"),
    "events": Listing("/issues/events", dated_by="created_at"),
    "pulls": Listing("/pulls?state=all&sort=updated&direction=desc"),
    "issues": Listing("/issues?state=all&sort=updated&direction=desc"),
}


@dataclass(frozen=True)
class ListSlice:
    listing: Listing
    items: list[Item]
    start: datetime
    mark: ListMark
    etag: str | None = None
    reached_start: bool = True

    @property
    def horizon(self) -> datetime | None:
        """Up to when nothing of the list is missing from `items`. None if nothing is missing at all."""
        if not self.reached_start:
            return self.start
        return self._newest if self.mark.page > 1 else None

    def until(self, horizon: datetime | None) -> list[Item]:
        """Oldest first."""
        ready = reversed(self.items) if self.reached_start else ()
        return [item for item in ready if horizon is None or self.listing.date(item) <= horizon]

    def next_mark(self, horizon: datetime | None) -> ListMark:
        """Once all up to `horizon`, which is the earliest of every list's, has been dealt with."""
        page = self.mark.page
        if not self.reached_start:
            return ListMark(start=self.start, page=min(page + MAX_PAGES, DEEPEST_PAGE))
        if horizon is not None and horizon < self._newest:
            return ListMark(start=max(self.start, horizon - _OVERLAP), page=page)
        if page > 1:
            # Only half a reading forward, because new items push the backlog onto later pages.
            return ListMark(start=self._newest, page=max(1, page - MAX_PAGES // 2))
        return ListMark(start=max(self.start, self._newest - _OVERLAP), etag=self.etag)

    @property
    def _newest(self) -> datetime:
        return max(map(self.listing.date, self.items), default=self.start)


async def walk(github: GitHub, repo: str, listing: Listing, mark: ListMark, floor: datetime) -> ListSlice:
    start = max(mark.start or floor, floor)
    items: dict[int, Item] = {}
    etag = None
    for number in range(mark.page, DEEPEST_PAGE + 1):
        page = await github.page(repo, listing.path, number, PAGE_SIZE, etag=mark.etag if number == 1 else None)
        if page is None:
            return ListSlice(listing, [], start, mark, mark.etag)
        etag = page.etag if number == 1 else etag
        found = page.items()
        items = items | {item["id"]: item for item in found if listing.date(item) >= start}
        if not (found and page.has_more) or (oldest := listing.date(found[-1])) < start:
            break
        # Never in the middle of one second's items, or the same ones would be read for ever.
        if number - mark.page + 1 >= MAX_PAGES and oldest > start and number < DEEPEST_PAGE:
            return ListSlice(listing, [], start, mark, reached_start=False)
    else:
        log.warning("feed.gap", repo=repo, list=listing.path, why=f"past the newest {DEEPEST_PAGE * PAGE_SIZE:,} items")
    return ListSlice(listing, list(items.values()), start, mark, etag)
