"""Pushes to the branches that tickets' pull requests are to merge into."""

from collections.abc import Collection

from router.failures import Refused
from router.github.client import GitHub
from router.github.polling.cursor import Cursor
from router.github.polling.observation import Sighting, sight
from rules.events import PUSH


async def pushes(github: GitHub, repo: str, cursor: Cursor, branches: Collection[str]) -> list[Sighting]:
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
            found += sight(PUSH, payload, page.body, f"{branch}:{head}")
    cursor.base_etags = etags
    return found
