"""Opening an issue, for a worker or for work that has no thread, and finding it again."""

from adapters.text import one_line
from router.delivery.sender import Parcel
from router.github.client import GitHub
from router.github.events import thread_of
from router.github.marker import key_posted_with, marked
from router.messages.markdown import defuse, postable
from rules.events import GITHUB
from tickets.models.repo_writes import CreateIssue
from tickets.models.writes import OpenThread, Receipt

# GitHub's limits are 256 and 65,536.
_MAX_TITLE_CHARS, _MAX_BODY_CHARS = 200, 65_000
# No later issue is opened there until this one is settled, so it is among our newest.
_LOOK_BACK = 500


class IssueCourier:
    def __init__(self, github: GitHub) -> None:
        self._github = github

    async def send(self, parcel: Parcel) -> Receipt:
        write, repo = _addressed(parcel)
        # A title is not Markdown, so only its mentions need breaking.
        title = one_line(write.title, _MAX_TITLE_CHARS).replace("@", "@\u200b")
        text = defuse(write.body) if isinstance(write, CreateIssue) else parcel.text
        body = marked(postable(text, _MAX_BODY_CHARS)[0], parcel.key)
        issue = await self._github.write("post", repo, "/issues", {"title": title, "body": body})
        return Receipt(ref=thread_of(repo, issue["number"]))

    async def find(self, parcel: Parcel) -> Receipt | None:
        _, repo = _addressed(parcel)
        path = "/issues?state=all&sort=created&direction=desc{&creator}"
        issues = await self._github.list(repo, path, at_most=_LOOK_BACK, creator=await self._github.login())
        for issue in reversed(issues):  # a copy is newer than its original
            if key_posted_with(issue) == parcel.key and await self._github.is_ours(issue):
                return Receipt(ref=thread_of(repo, issue["number"]))
        return None


def _addressed(parcel: Parcel) -> tuple[OpenThread | CreateIssue, str]:
    assert isinstance(parcel.write, OpenThread | CreateIssue)
    return parcel.write, parcel.write.place.audience.removeprefix(f"{GITHUB}:")
