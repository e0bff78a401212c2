"""Opening an issue, for a worker or for work that has no thread, and finding it again."""

from adapters.text import one_line
from router.github.client import GitHub
from router.github.events import thread_of
from router.github.marker import key_posted_with, marked
from router.messages.markdown import defuse, postable
from rules.events import GITHUB
from tickets.models.repo_writes import CreateIssue
from tickets.models.writes import OpenThread, Receipt
from worker.building.setup import Attempt

# GitHub's limits are 256 and 65,536.
_MAX_TITLE_CHARS, _MAX_BODY_CHARS = 200, 65_000
# No later issue is opened there until this one is settled, so it is among our newest.
_LOOK_BACK = 500


class IssueCourier:
    def __init__(self, github: GitHub) -> None:
        self._github = github

    async def send(self, attempt: Attempt) -> Receipt:
        write, repo = _addressed(attempt)
        # A title is not Markdown, so only its mentions need breaking.
        title = one_line(write.title, _MAX_TITLE_CHARS).replace("@", "@\u200b")
        text = defuse(write.body) if isinstance(write, CreateIssue) else attempt.text
        body = marked(postable(text, _MAX_BODY_CHARS)[0], attempt.key)
        issue = await self._github.write("post", repo, "/issues", {"title": title, "body": body})
        return Receipt(ref=thread_of(repo, issue["number"]))

    async def find(self, attempt: Attempt) -> Receipt | None:
        _, repo = _addressed(attempt)
        path = "/issues?state=all&sort=created&direction=desc{&creator}"
        issues = await self._github.list(repo, path, at_most=_LOOK_BACK, creator=await self._github.login())
        for issue in reversed(issues):  # a copy is newer than its original
            if key_posted_with(issue) == attempt.key and await self._github.is_ours(issue):
                return Receipt(ref=thread_of(repo, issue["number"]))
        return None


def _addressed(attempt: Attempt) -> tuple[OpenThread | CreateIssue, str]:
    assert isinstance(attempt.write, OpenThread | CreateIssue)
    return attempt.write, attempt.write.place.audience.removeprefix(f"{GITHUB}:")
