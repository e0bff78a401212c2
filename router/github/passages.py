"""Issues, comments and reviews as passages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from router.github.api.client import GitHub
from router.github.marker import key_of, unmarked, was_marked
from router.github.payloads import User, actor_of
from router.github.polling.revisions import MAX_REVISIONS, History, histories
from router.passages import Passage
from rules.events import Actor


def written(item: Mapping[str, Any], text: str, /, **about: str | None) -> Passage:
    """Of an issue, a comment or a review. `text` ends with its body."""
    user, key = item.get("user"), key_of(item.get("body"))
    author = actor_of(User.model_validate(user)) if user and user.get("login") != "ghost" else None
    about["at"] = item.get("created_at") or item.get("submitted_at")
    # Under a personal token, an edited post of ours would pass for its owner's own words.
    is_altered = key is None and was_marked(item.get("body"))
    return Passage(unmarked(text) if key else text, author, about, key, is_anybodys=is_altered)


def commented(comment: Mapping[str, Any], /, **about: str | None) -> Passage:
    passage = written(comment, comment.get("body") or "", **about)
    is_edited = comment.get("updated_at") != comment.get("created_at")
    return replace(passage, edited=comment["node_id"]) if is_edited else passage


def inline(comment: Mapping[str, Any]) -> Passage:
    if comment.get("in_reply_to_id"):
        return commented(comment, what="a reply")
    if line := comment.get("line"):
        return commented(comment, on=f"{comment['path']}:{line}")
    was = comment.get("original_line")
    return commented(comment, on=f"{comment['path']}:{was} (outdated)" if was else comment["path"])


def reviewed(review: Mapping[str, Any]) -> Passage:
    what = f"a review: {review['state'].lower().replace('_', ' ')}"
    return written(review, review.get("body") or "", what=what, commit=(review.get("commit_id") or "")[:12])


def is_worth_reading(review: Mapping[str, Any]) -> bool:
    """Not a draft, nor the empty review that holds inline comments."""
    return review["state"] != "PENDING" and bool(review.get("body") or review["state"] != "COMMENTED")


async def with_editors(github: GitHub, repo: str, passages: Sequence[Passage]) -> list[Passage]:
    told = await histories(github, repo, sorted({each.edited for each in passages if each.edited}))
    return [replace(each, editors=editors_in(told.get(each.edited))) if each.edited else each for each in passages]


def editors_in(history: History | None) -> tuple[Actor | None, ...]:
    """None stands for those whom GitHub does not name."""
    if history is None or len(history.revisions) >= MAX_REVISIONS:
        return (None,)
    return tuple({revision.author for revision in history.revisions})
