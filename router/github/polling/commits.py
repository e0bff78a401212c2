"""CI results, which GitHub lists only commit by commit."""

from collections.abc import Collection

from router.failures import Refused
from router.github.api.client import GitHub
from router.github.failed_checks import is_unfinished
from router.github.polling.cursor import CommitMark, Cursor
from router.github.polling.items import PolledItem, visibility
from router.github.polling.lists import Item

MAX_DEFAULT_HEADS = 5
_PAGE_SIZE = 100
_LISTS = {"check_runs": "/commits/{commit}/check-runs", "statuses": "/commits/{commit}/status"}


async def note_default_head(github: GitHub, repo: str, cursor: Cursor) -> None:
    branch = cursor.repository["default_branch"]
    try:
        page = await github.get_if_changed(
            repo, "/git/ref/heads{/branch*}", cursor.default_etag, branch=branch.split("/")
        )
    except Refused as error:
        if error.status not in (404, 409):  # it has no commit yet
            raise
        return
    heads = [page.body["object"]["sha"], *cursor.default_heads] if page else cursor.default_heads
    running = (head for head in heads[1:] if cursor.commits.get(head, CommitMark()).running)
    cursor.default_heads = list(dict.fromkeys([*heads[:1], *running]))[:MAX_DEFAULT_HEADS]
    cursor.default_etag = page.etag if page else cursor.default_etag


async def results(github: GitHub, repo: str, cursor: Cursor, owned: Collection[str]) -> list[PolledItem]:
    """Those of the tickets' commits, and the failures of the default branch. Updates `cursor` only if all are read."""
    found, marks = [], {}
    for commit in dict.fromkeys([*owned, *cursor.default_heads]):
        mark = cursor.commits.get(commit, CommitMark())
        etags, running = dict(mark.etags), set(mark.running)
        for kind, path in _LISTS.items():
            page = await github.page(repo, path, 1, _PAGE_SIZE, etag=etags.get(kind), commit=commit)
            if page is None:
                continue
            # An ETag covers one page, so a longer list is read whole each time.
            items = await github.list(repo, path, within=kind, commit=commit) if page.has_more else page.items(kind)
            etags[kind] = None if page.has_more else page.etag
            running = running | {kind} if any(map(is_unfinished, items)) else running - {kind}
            seen = (each for item in items for each in _visibility(kind, item, commit, cursor))
            found += [each for each in seen if commit in owned or each.event.has_failed]
        marks[commit] = CommitMark(etags=etags, running=sorted(running))
    cursor.commits = marks
    return found


def _visibility(kind: str, item: Item, commit: str, cursor: Cursor) -> list[PolledItem]:
    branch = cursor.repository["default_branch"] if commit in cursor.default_heads else None
    payload = {"repository": cursor.repository}
    if kind == "statuses":
        branches = [{"name": branch}] if branch else []
        return visibility("status", payload | item | {"sha": commit, "branches": branches}, item, item.get("id"))
    if item["status"] != "completed":
        return []
    run = item | {"head_sha": commit, "check_suite": {"head_branch": branch}}
    identity = f"{item.get('id')}:{item['conclusion']}:{item.get('completed_at')}"
    return visibility("check_run", payload | {"action": "completed", "check_run": run}, item, identity)
