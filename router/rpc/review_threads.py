"""A pull request's reviews, and its inline discussions."""

from router.dependencies import RouterDeps
from router.github.passages import inline, is_worth_reading, reviewed
from router.passages import MAX_ITEMS
from router.rpc import RpcResult
from router.rpc.authors import present
from router.rpc.issues import capped, repo_of, topic
from tickets.models.tables import Ticket
from tickets.queue.rpc_requests import ReadReviews


async def read_reviews(router: RouterDeps, ticket: Ticket, question: ReadReviews) -> RpcResult:
    repo, number = repo_of(ticket), question.number
    await topic(router, repo, "pulls", number)
    reviews = await router.github.list(repo, f"/pulls/{number}/reviews", at_most=MAX_ITEMS)
    comments = await router.github.list(repo, f"/pulls/{number}/comments", at_most=MAX_ITEMS)
    # With a personal token, GitHub also lists what its owner has drafted and shown to nobody.
    drafts = {review["id"] for review in reviews if review["state"] == "PENDING"}
    passages = [reviewed(each) for each in reviews if is_worth_reading(each)]
    passages += [
        inline(each)
        for each in sorted(comments, key=lambda each: (each.get("in_reply_to_id") or each["id"], each["id"]))
        if each.get("pull_request_review_id") not in drafts
    ]
    notes = capped(reviews, "reviews"), capped(comments, "comments")
    return await present(router, ticket, question, passages, *notes, None if passages else "It has no reviews.")
