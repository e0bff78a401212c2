"""Whether GitHub would merge a pull request now, and what stands in the way."""

from dataclasses import dataclass

from adapters.text import counted
from router.failures import Refused
from router.github import reads
from router.github.api.client import GitHub
from router.github.reads import Pull

# REST says only "blocked", and knows nothing of the queue.
_QUERY = """query($id: ID!) { node(id: $id) { ... on PullRequest {
  reviewDecision isMergeQueueEnabled isInMergeQueue
  reviewThreads(last: 100) { nodes { isResolved } }
  timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
    nodes { ... on RemovedFromMergeQueueEvent { reason } }
  }
} } }"""
_REVIEW_BLOCKERS = {
    "REVIEW_REQUIRED": "it needs an approving review",
    "CHANGES_REQUESTED": "a reviewer has requested changes",
}
PROTECTION = "a rule of its base branch blocks it, such as a required check"


@dataclass(frozen=True)
class Details:
    review_decision: str | None = None
    unresolved: int = 0
    has_queue: bool = False
    is_queued: bool = False
    left_queue_for: str | None = None


async def details(github: GitHub, repo: str, pull: Pull) -> Details:
    found = (await github.query(repo, _QUERY, id=pull.node_id)).get("node")
    if not found:
        raise Refused("GitHub's GraphQL API does not show the pull request")
    threads, removals = ((found.get(key) or {}).get("nodes") or () for key in ("reviewThreads", "timelineItems"))
    return Details(
        review_decision=found.get("reviewDecision"),
        unresolved=sum(not thread["isResolved"] for thread in threads if thread),
        has_queue=bool(found.get("isMergeQueueEnabled")),
        is_queued=bool(found.get("isInMergeQueue")),
        left_queue_for=next((removal.get("reason") for removal in removals if removal), None),
    )


async def details_if_shown(github: GitHub, repo: str, pull: Pull) -> Details:
    """Without them, REST's verdict still holds, and only its reason is vaguer."""
    try:
        return await details(github, repo, pull)
    except Refused:
        return Details()


def blocker(pull: Pull, more: Details) -> str | None:
    """What people have to do first. Being a draft, behind or in conflict is left to the caller, who may mend it."""
    # Those three states hide a missing review.
    if pull.merge_state in ("blocked", "draft", "behind") and more.review_decision in _REVIEW_BLOCKERS:
        return _REVIEW_BLOCKERS[more.review_decision]
    if pull.merge_state != "blocked":
        return None
    if more.unresolved:
        return f"it has {counted(more.unresolved, 'unresolved conversation')}"
    return None if more.has_queue else PROTECTION  # a queue can itself be what blocks a direct merge


def merge_method(pull: Pull, repository: reads.Repository, barred: frozenset[str], wanted: str | None) -> str:
    allowed = [each for each in repository.merge_methods if each not in barred]
    usable = [each for each in allowed if each != "rebase" or pull.can_rebase]
    if wanted and wanted not in usable:
        choice = f"; it permits {' or '.join(usable)}" if usable else ""
        raise Refused(f'GitHub does not permit `merge_method = "{wanted}"` for this pull request{choice}.')
    if not usable:
        cause = "permits only a rebase, which it cannot make of this branch" if allowed else "permits no merge method"
        raise Refused(f"For `{pull.base_branch}`, GitHub {cause}.")
    return wanted or usable[0]
