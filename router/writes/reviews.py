"""Posting a review that only comments, and finding it again."""

from typing import Any

from adapters.redaction import redact
from router.dependencies import RouterDeps
from router.failures import Refused, Stale
from router.github import reads
from router.github.events import parse_thread
from router.github.marker import key_posted_with, marked
from router.messages.markdown import code_span, defuse, fenced
from router.messages.masking import masked
from router.send_attempt import Attempt
from router.writes.repo_write import RepoWriteHandler
from tickets.models.repo_writes import LineComment, Review
from tickets.models.writes import Receipt

_INVALID = 422


class ReviewHandler(RepoWriteHandler[Review]):
    how_to_mend = "Read its diff again, and review that."

    def masked(self, write: Review) -> Review:
        inline, outside_diff = (tuple(map(_masked_comment, each)) for each in (write.inline, write.outside_diff))
        return write.model_copy(
            update={"summary": masked(write.summary), "inline": inline, "outside_diff": outside_diff}
        )

    async def send(self, router: RouterDeps, attempt: Attempt[Review]) -> Receipt:
        review = attempt.write
        # GitHub takes all of a review or none, and does not say which comment it cannot place.
        unplaced = review.model_copy(update={"inline": (), "outside_diff": review.comments})
        repo, number = parse_thread(review.place.thread)
        for form in dict.fromkeys((review, unplaced)):
            try:
                posted = await router.github.write("post", repo, f"/pulls/{number}/reviews", body_of(form, attempt.key))
                return Receipt(ref=str(posted["id"]))
            except Refused as error:
                if error.status != _INVALID:
                    raise
                refusal = error
        if (await reads.pull(router.github, repo, number)).head != review.head:
            raise Stale(f"{review.head[:12]} is no longer part of #{number}")
        raise refusal

    async def find(self, router: RouterDeps, attempt: Attempt[Review]) -> Receipt | None:
        repo, number = parse_thread(attempt.write.place.thread)
        for review in await router.github.list(repo, f"/pulls/{number}/reviews"):
            if key_posted_with(review) == attempt.key and await router.github.is_ours(review):
                return Receipt(ref=str(review["id"]))
        return None


def body_of(review: Review, key: str) -> dict[str, Any]:
    moved = (f"{defuse(code_span(each.where))}\n\n{_text(each, '')}" for each in review.outside_diff)
    return {
        "commit_id": review.head,
        "event": "COMMENT",
        "body": marked("\n\n---\n\n".join([defuse(review.summary), *moved]), key),
        "comments": [_inline(each, f"{key}.{number}") for number, each in enumerate(review.inline, 1)],
    }


def _inline(comment: LineComment, key: str) -> dict[str, Any]:
    side = "LEFT" if comment.is_on_old_side else "RIGHT"
    start = {"start_line": comment.first, "start_side": side} if comment.first < comment.last else {}
    body = marked(_text(comment, "suggestion"), key)  # each comment comes back as an event of its own
    return {"path": comment.path, "line": comment.last, "side": side, **start, "body": body}


def _text(comment: LineComment, language: str) -> str:
    """A suggestion is committed as it stands, so it is fenced and never altered."""
    if comment.suggestion is None:
        return defuse(comment.body)
    removal = "```suggestion\n```" if language else "Suggestion: remove these lines."
    return f"{defuse(comment.body)}\n\n{fenced(comment.suggestion, language) if comment.suggestion else removal}"


def _masked_comment(comment: LineComment) -> LineComment:
    """A suggestion is committed as it stands, so one with a mask in it is shown only as code."""
    body, code = comment.body, comment.suggestion
    if code and redact(code) != code:
        body, code = f"{body}\n\n{fenced(code)}", None
    return comment.model_copy(update={"body": masked(body), "suggestion": code})
