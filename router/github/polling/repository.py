"""One poll of one repository."""

from collections.abc import Collection
from fnmatch import fnmatchcase

from router.failures import Refused
from router.github import renames
from router.github.api.client import GitHub
from router.github.dependencies import GitHubDeps
from router.github.polling import commits
from router.github.polling.activity import Activity
from router.github.polling.cursor import Cursor, ListMark
from router.github.polling.edits import with_edits
from router.github.polling.items import PolledItem, visibility
from router.github.polling.lists import LISTINGS, Item, walk
from router.github.polling.subjects import as_they_read
from router.source import PollPosition, PollResult
from rules.events import CI_FAILED, CI_KINDS, PUSH
from rules.policy import Rule
from rules.repositories import covers_repo
from rules.sources import GITHUB
from tickets.core import repositories
from tickets.pulls import checks, conflicts

MAX_PULL_HEADS = 1000
"""Polling: the open pull requests that are watched for pushes, besides tickets' own."""
_AFTER_RENAME_SECONDS = 1
_KEPT = ("id", "full_name", "private", "default_branch")


async def poll(router: GitHubDeps, repo: str, position: PollPosition, again_in: float) -> PollResult:
    github, floor = router.github, position.floor
    cursor = await _identified(router, repo, Cursor.model_validate(position.cursor))
    if cursor is None:
        # If the feed has moved with its repository, it is read at once under the new name.
        has_moved = bool(position.cursor.get("repository"))
        again_in = min(again_in, _AFTER_RENAME_SECONDS) if has_moved else again_in
        return PollResult(again_in, cursor=position.cursor, is_partial=has_moved)
    owned = await router.ledger.read(checks.heads_in, repo)  # first, so that no list shows an older head
    stretches = {
        name: await walk(github, repo, listing, cursor.lists.get(name, ListMark()), floor)
        for name, listing in LISTINGS.items()
    }
    # No list may run ahead of another, or an approval could be heard without the stop that came before it.
    horizon = min((each.horizon for each in stretches.values() if each.horizon), default=None)
    items = {name: each.until(horizon) for name, each in stretches.items()}
    cursor.lists = {name: each.next_mark(horizon) for name, each in stretches.items()}

    heads = cursor.pull_heads if cursor.pull_heads is not None else await _open_heads(github, repo)
    activity = Activity(github, repo, cursor.repository, items)
    seen = await with_edits(router, repo, await activity.texts(floor), items["events"], floor)
    # A ticket's own knowledge comes first, since its pull request may be newer than the last poll.
    seen += await activity.pushes(heads | {pull: head for head, pull in owned.items() if pull})
    seen = await as_they_read(github, repo, [*seen, *await activity.happenings()], items["events"])
    cursor.pull_heads = _after(heads, items["pulls"])
    seen += await _base_pushes(github, repo, cursor, await router.ledger.read(conflicts.bases_in, repo))

    problem = None
    try:
        seen += await _results(router, repo, cursor, list(owned))
    except Refused as error:
        problem = f"CI results cannot be read: {error}"  # a missing permission must not silence people too
    return PollResult(
        again_in if horizon is None else 0,
        [each.arrival for each in sorted(seen, key=lambda each: each.event.occurred_at)],
        cursor.model_dump(mode="json"),
        is_partial=horizon is not None,
        problem=problem,
    )


async def _identified(router: GitHubDeps, repo: str, cursor: Cursor) -> Cursor | None:
    """None if the name does not lead to the repository that it did, or is a former one."""
    try:
        page = await router.github.get_if_changed(repo, "", cursor.repository_etag)
    except Refused as error:
        if await renames.follow(router, repo) or await router.ledger.read(repositories.is_former, repo):
            return None
        if error.status != 404:
            raise
        raise Refused(
            f"{repo} is gone, or hidden from the GitHub credential; give access or correct the config"
        ) from error
    if page is None:
        return cursor
    found = page.body
    is_named_so, is_known = found["full_name"].lower() == repo, found["id"] == cursor.repository.get("id")
    if not (is_named_so and is_known) and (await renames.follow(router, repo) or not is_named_so):
        return None
    cursor = cursor if is_known else Cursor()
    cursor.repository, cursor.repository_etag = {key: found[key] for key in _KEPT}, page.etag
    return cursor


async def _open_heads(github: GitHub, repo: str) -> dict[int, str]:
    pulls = await github.list(repo, "/pulls?state=open&sort=updated&direction=desc", at_most=MAX_PULL_HEADS)
    return _after({}, pulls[::-1])


def _after(heads: dict[int, str], pulls: list[Item]) -> dict[int, str]:
    changed = {pull["number"] for pull in pulls}
    kept = [(number, head) for number, head in heads.items() if number not in changed]
    kept += [(pull["number"], pull["head"]["sha"]) for pull in pulls if pull["state"] == "open"]
    return dict(kept[-MAX_PULL_HEADS:])


async def _results(router: GitHubDeps, repo: str, cursor: Cursor, owned: list[str]) -> list[PolledItem]:
    rules = (rule for rule in router.policy.rules if rule.applies_to(GITHUB) and covers_repo(rule, repo))
    if any(map(_wants_results, rules)):
        await commits.note_default_head(router.github, repo, cursor)
    else:
        cursor.default_heads, cursor.default_etag = [], None
    return await commits.results(router.github, repo, cursor, owned)


def _wants_results(rule: Rule) -> bool:
    patterns = () if rule.events == ("*",) else rule.events or ()
    return any(fnmatchcase(kind, pattern) for kind in (*CI_KINDS, CI_FAILED) for pattern in patterns)


async def _base_pushes(github: GitHub, repo: str, cursor: Cursor, branches: Collection[str]) -> list[PolledItem]:
    """Pushes to the branches that tickets' pull requests are to merge into."""
    found, etags = [], {}
    for branch in sorted(branches):
        etag = cursor.base_etags.get(branch)
        try:
            page = await github.get_if_changed(repo, "/git/ref/heads{/branch*}", etag, branch=branch.split("/"))
        except Refused:
            continue  # it was deleted, and GitHub then closes or retargets its pull requests
        etags[branch] = page.etag if page else etag
        if page:
            head = page.body["object"]["sha"]
            payload = {"repository": cursor.repository, "ref": f"refs/heads/{branch}", "after": head}
            found += visibility(PUSH, payload, page.body, f"{branch}:{head}")
    cursor.base_etags = etags
    return found
