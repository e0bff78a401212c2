"""Reading one issue or pull request afresh, as polling would find it."""

import asyncio
from dataclasses import dataclass
from datetime import datetime

from router.failures import Refused
from router.github.dependencies import GitHubDeps
from router.github.events import parse_thread
from router.github.polling.activity import Activity
from router.github.polling.edits import with_edits
from router.github.polling.lists import LISTINGS, Item
from router.github.polling.subjects import as_they_read
from rules.text.commands import Verb
from rules.text.heuristics import apparent_command
from tickets.intake.events import Arrival


@dataclass(frozen=True)
class IssueOrPull:
    """What a thread hangs from."""

    repo: str
    repository: Item
    issue: Item
    pull: Item | None

    @property
    def closed_at(self) -> datetime | None:
        """Of an issue that a person closed."""
        is_by_bot = (self.issue.get("closed_by") or {}).get("type") == "Bot"
        is_closed = self.issue["state"] == "closed" and not (self.pull or is_by_bot)
        return datetime.fromisoformat(at) if is_closed and (at := self.issue.get("closed_at")) else None


async def issue_or_pull(router: GitHubDeps, thread: str) -> IssueOrPull | None:
    """None if it was deleted."""
    github, (repo, number) = router.github, parse_thread(thread)
    try:
        repository, issue = await asyncio.gather(github.get(repo), github.get(repo, f"/issues/{number}"))
        pull = await github.get(repo, f"/pulls/{number}") if "pull_request" in issue else None
    except Refused as error:
        if error.status not in (404, 410):
            raise
        await github.get(repo)  # a repository that we cannot see is a 404 too, and people can still write there
        return None
    return IssueOrPull(repo, repository, issue, pull)


async def written_in(router: GitHubDeps, topic: IssueOrPull, since: datetime, own_pull: int | None) -> list[Arrival]:
    """What the ledger lacks, or has in another wording. `own_pull` is one whose closing is news too."""
    github, repo, number = router.github, topic.repo, topic.issue["number"]
    paths = [f"/issues/{number}/comments{{?since}}"]
    paths += [f"/pulls/{number}/reviews", f"/pulls/{number}/comments"] if topic.pull else []
    after = since.strftime("%Y-%m-%dT%H:%M:%SZ")
    comments, *of_pull = await asyncio.gather(*(github.list(repo, path, since=after) for path in paths))
    items = {name: list[Item]() for name in LISTINGS} | {"issues": [topic.issue], "comments": comments}
    activity = Activity(github, repo, topic.repository, items)
    texts = await activity.texts(since)
    if topic.pull:
        texts += await activity.of_reviews(topic.pull, *of_pull)
    # Any reply moves the issue's own date, and learning whether it was edited would cost a query each time.
    texts = [
        each
        for each in texts
        if each.item is not topic.issue or ((command := apparent_command(each.event)) and command.verb is Verb.STOP)
    ]
    seen = await as_they_read(github, repo, await with_edits(router, repo, texts, (), since), ())
    if topic.pull and number == own_pull and topic.pull["state"] == "closed" and not topic.pull.get("merged"):
        seen += activity.closing(topic.pull, topic.issue.get("closed_by"))
    return [each.arrival for each in seen]
