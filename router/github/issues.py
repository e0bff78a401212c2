"""Opening an issue, for a worker or for work that has no thread, and finding it again."""

from adapters.text import one_line
from router.github.api.client import GitHub
from router.github.events import thread_of
from router.github.marker import key_posted_with, marked
from router.messages.markdown import postable
from rules.events import Place
from rules.sources import GITHUB
from tickets.models.writes import Receipt

# GitHub's limits are 256 and 65,536.
_MAX_TITLE_CHARS, _MAX_BODY_CHARS = 200, 65_000
# No later issue is opened there until this one is settled, so it is among our newest.
_LOOK_BACK = 500


async def open_issue(github: GitHub, place: Place, key: str, title: str, text: str) -> Receipt:
    repo = _repo_of(place)
    # A title is not Markdown, so only its mentions need breaking.
    title = one_line(title, _MAX_TITLE_CHARS).replace("@", "@\u200b")
    body = marked(postable(text, _MAX_BODY_CHARS)[0], key)
    issue = await github.write("post", repo, "/issues", {"title": title, "body": body})
    return Receipt(ref=thread_of(repo, issue["number"]))


async def find_issue(github: GitHub, place: Place, key: str) -> Receipt | None:
    repo, path = _repo_of(place), "/issues?state=all&sort=created&direction=desc{&creator}"
    issues = await github.list(repo, path, at_most=_LOOK_BACK, creator=await github.login())
    for issue in reversed(issues):  # a copy is newer than its original
        if key_posted_with(issue) == key and await github.is_ours(issue):
            return Receipt(ref=thread_of(repo, issue["number"]))
    return None


def _repo_of(place: Place) -> str:
    return place.audience.removeprefix(f"{GITHUB}:")
