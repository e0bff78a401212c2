"""Posting to a GitHub thread, and finding a post again."""

import asyncio
from datetime import datetime
from typing import Any

from router.github import uploads
from router.github.api.client import GitHub
from router.github.events import parse_thread
from router.github.issues import find_issue, open_issue
from router.github.marker import key_posted_with, marked
from router.http.intake import off_the_loop
from router.messages.attachments import as_comments
from router.messages.markdown import postable
from router.send_attempt import Attempt
from rules.events import Place
from tickets.models.writes import OpenThread, Reaction, Receipt, ThreadWrite

# GitHub's limit is 65,536, less room for the marker.
MAX_COMMENT_CHARS = 65_000
"""Posts: one GitHub comment. A longer text is split."""


class CommentPoster:
    def __init__(self, github: GitHub) -> None:
        self._github = github

    async def send(self, attempt: Attempt[ThreadWrite]) -> Receipt:
        write = attempt.write
        if isinstance(write, OpenThread):
            return await open_issue(self._github, write.place, attempt.key, write.title, attempt.text)
        repo, number = parse_thread(write.place.thread)
        if isinstance(write, Reaction):
            await self._github.write("post", repo, f"/{write.anchor}/reactions", {"content": "eyes"})
            return Receipt()
        if attempt.edits:
            body = {"body": marked(attempt.text, attempt.key)}
            return _receipt(await self._github.write("patch", repo, "/issues/comments/{id}", body, id=attempt.edits))
        parts = await _parts(attempt)
        # A rate limit between two parts leaves the first one posted.
        posted = await self._ours(write.place) if len(parts) > 1 else {}
        if not posted.keys() & parts and (shown := await uploads.as_comment(self._github, repo, attempt)):
            parts = {[*parts][-1]: shown}  # the key that `find` looks for
        path = f"/issues/{number}/comments"
        if write.place.discussion:
            path = f"/pulls/{number}/comments/{write.place.discussion}/replies"
        for key, text in parts.items():
            if key not in posted:
                posted[key] = await self._github.write("post", repo, path, {"body": marked(text, key)})
        return _receipt(*(posted[key] for key in parts))

    async def find(self, attempt: Attempt[ThreadWrite]) -> Receipt | None:
        write = attempt.write
        if isinstance(write, OpenThread):
            return await find_issue(self._github, write.place, attempt.key)
        if isinstance(write, Reaction) or attempt.edits:
            return None  # doing these twice changes nothing
        posted, keys = await self._ours(write.place), [*await _parts(attempt)]
        return _receipt(*(posted[key] for key in keys if key in posted)) if keys[-1] in posted else None

    async def _ours(self, place: Place) -> dict[str | None, Any]:
        """Our own comments there, by key. Anyone can copy a marker, so authorship counts, and then who was first."""
        repo, number = parse_thread(place.thread)
        comments = await self._github.list(repo, f"/{'pulls' if place.discussion else 'issues'}/{number}/comments")
        return {key_posted_with(each): each for each in reversed(comments) if await self._github.is_ours(each)}


async def _parts(attempt: Attempt[ThreadWrite]) -> dict[str, str]:
    if attempt.artifact:
        texts = await asyncio.to_thread(as_comments, attempt.artifact)
    else:
        texts = await off_the_loop(len(attempt.text), postable, attempt.text, MAX_COMMENT_CHARS)
    return {f"{attempt.key}.{number}" if number else attempt.key: text for number, text in enumerate(texts)}


def _receipt(*parts: dict[str, Any]) -> Receipt:
    *earlier, last = (str(comment["id"]) for comment in parts)
    return Receipt(ref=last, at=datetime.fromisoformat(parts[-1]["created_at"]), earlier=tuple(earlier))
