"""Merging a pull request, directly or through the queue."""

from router.dependencies import RouterDeps
from router.failures import Refused, Stale, TryLater, Uncertain
from router.github import mergeability, reads
from router.github.marker import unmarked
from router.github.reads import Pull
from router.messages.evidence import without_report
from router.messages.markdown import BREAK, defuse
from router.send_attempt import Attempt
from router.settings import settings_for
from router.writes.base import Entry, GitHubHandler
from router.writes.deploys import after_merge, announce
from tickets.approval import gates
from tickets.delivery import outbox
from tickets.models.records import ChangeContent, DeployContent
from tickets.models.states import JobKind
from tickets.models.writes import Dequeue, Enqueue, MarkReady, Merge, Receipt
from tickets.pulls import updates
from tickets.queue import jobs

_MARK_READY = "mutation($id: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
# Not REST's merge-async, which also merges the pull requests below a stacked one. No approval covers those.
_ENQUEUE = """mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
_DEQUEUE = "mutation($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
_MESSAGE_SETTINGS = {"squash": "squash_merge_commit_message", "merge": "merge_commit_message"}
_UNMERGEABLE = {"dirty": "it conflicts with its base", "behind": "it is behind its base"}


class MarkReadyHandler(GitHubHandler[MarkReady]):
    async def send(self, router: RouterDeps, attempt: Attempt[MarkReady]) -> Receipt:
        pull = await _unchanged(router, attempt.deploy)
        if pull.is_draft:
            await router.github.mutate(attempt.deploy.repo, _MARK_READY, id=pull.node_id)
        return Receipt()

    async def find(self, router: RouterDeps, attempt: Attempt[MarkReady]) -> Receipt | None:
        return None if (await _pull(router, attempt.deploy)).is_draft else Receipt()

    def on_sent(self, entry: Entry[MarkReady], receipt: Receipt) -> None:
        then = Enqueue() if entry.content(DeployContent).uses_queue else Merge()
        outbox.perform(entry.db, entry.ticket, then, entry.approval)


class MergeHandler(GitHubHandler[Merge]):
    async def send(self, router: RouterDeps, attempt: Attempt[Merge]) -> Receipt:
        deploy = attempt.deploy
        pull = await _unchanged(router, deploy)
        guarded = {
            "sha": deploy.head,
            "merge_method": deploy.merge_method,
            **await self._message(router, attempt, pull),
        }
        if deploy.merge_method == "squash" and BREAK in pull.title:
            guarded["commit_title"] = f"{pull.title.replace(BREAK, '')} (#{deploy.pull})"
        await _require_mergeable(router, deploy, pull)
        try:
            merged = await router.github.write("put", deploy.repo, "/pulls/{number}/merge", guarded, number=deploy.pull)
        except Refused as error:
            if error.status == 409:
                raise Stale(f"#{deploy.pull} has a new head") from error
            if error.status == 405 and "try the merge again" in str(error):
                raise TryLater(str(error)) from error
            if error.status == 405 and "already in progress" in str(error):
                raise Uncertain(str(error)) from error  # it may be our own, whose answer was lost
            raise
        return Receipt(ref=merged["sha"])

    async def _message(self, router: RouterDeps, attempt: Attempt[Merge], pull: Pull) -> dict[str, str]:
        """Where GitHub would commit the description, which holds our report, our marker and escaped Markdown."""
        deploy, setting = attempt.deploy, _MESSAGE_SETTINGS.get(attempt.deploy.merge_method)
        if not (setting and attempt.ticket) or (await router.github.get(deploy.repo)).get(setting) != "PR_BODY":
            return {}
        text = without_report(unmarked(pull.body.replace("\r\n", "\n")))
        history = await router.ledger.read(gates.history, attempt.ticket.id)
        for change in (gate.content for gate in reversed(history)):
            if isinstance(change, ChangeContent) and change.writes_pull and (posted := defuse(change.body)) in text:
                return {"commit_message": text.replace(posted, change.message.partition("\n\n")[2].strip(), 1).strip()}
        return {"commit_message": text.strip()}  # a person has rewritten it

    async def find(self, router: RouterDeps, attempt: Attempt[Merge]) -> Receipt | None:
        pull = await _pull(router, attempt.deploy)
        return Receipt(ref=pull.merge_commit) if pull.merge_commit and _is_as_approved(pull, attempt.deploy) else None

    def on_sent(self, entry: Entry[Merge], receipt: Receipt) -> None:
        after_merge(entry.db, entry.ticket, entry.approval, entry.content(DeployContent), receipt.ref)


class EnqueueHandler(GitHubHandler[Enqueue]):
    async def send(self, router: RouterDeps, attempt: Attempt[Enqueue]) -> Receipt:
        deploy = attempt.deploy
        pull = await _unchanged(router, deploy)
        if not (await mergeability.details(router.github, deploy.repo, pull)).is_queued:
            await _require_mergeable(router, deploy, pull)
            await router.github.mutate(deploy.repo, _ENQUEUE, id=pull.node_id, head=deploy.head)
        return Receipt()

    async def find(self, router: RouterDeps, attempt: Attempt[Enqueue]) -> Receipt | None:
        deploy = attempt.deploy
        # The queue first: one that leaves it between the two readings then shows as merged.
        is_queued = (await mergeability.details(router.github, deploy.repo, await _pull(router, deploy))).is_queued
        return Receipt() if is_queued or (await _pull(router, deploy)).merge_commit else None

    def on_sent(self, entry: Entry[Enqueue], receipt: Receipt) -> None:
        if entry.approval.state.is_passed:
            jobs.ask(entry.db, entry.ticket, JobKind.WATCH_QUEUE, entry.approval.id)
        else:  # it was withdrawn while it was on its way
            outbox.perform(entry.db, entry.ticket, Dequeue(), entry.approval)


class DequeueHandler(GitHubHandler[Dequeue]):
    """Its receipt names the merged commit if the queue was quicker."""

    async def send(self, router: RouterDeps, attempt: Attempt[Dequeue]) -> Receipt:
        pull = await _pull(router, attempt.deploy)
        try:
            await router.github.mutate(attempt.deploy.repo, _DEQUEUE, id=pull.node_id)
        except Refused:
            if receipt := await self.find(router, attempt):
                return receipt
            raise
        return Receipt()

    async def find(self, router: RouterDeps, attempt: Attempt[Dequeue]) -> Receipt | None:
        deploy = attempt.deploy
        if (await mergeability.details(router.github, deploy.repo, await _pull(router, deploy))).is_queued:
            return None
        return Receipt(ref=(await _pull(router, deploy)).merge_commit or "")

    def on_sent(self, entry: Entry[Dequeue], receipt: Receipt) -> None:
        pull = entry.content(DeployContent).pull
        if not receipt.ref:
            announce(entry, f"#{pull} is out of the merge queue.")
            return
        news = f"The queue merged #{pull} as {receipt.ref[:12]} before it could be taken out."
        announce(entry, f"{news} It is **not deployed**.")
        if entry.ticket.pull == pull:
            updates.ended(entry.db, entry.ticket, merged=True, by="the merge queue")

    def do_without(self, entry: Entry[Dequeue], error: str, *, tell: bool = True) -> None:
        news = "**The pull request could not be taken out of the merge queue.**"
        advice = "It may still be merged, though not deployed, so take it out on GitHub."
        outbox.notify(entry.db, entry.ticket, f"{news} {advice} {error}")


def _is_as_approved(pull: Pull, deploy: DeployContent) -> bool:
    return (pull.head, pull.base_branch) == (deploy.head, deploy.base_branch)


async def _pull(router: RouterDeps, deploy: DeployContent) -> Pull:
    return await reads.pull(router.github, deploy.repo, deploy.pull)


async def _unchanged(router: RouterDeps, deploy: DeployContent) -> Pull:
    pull = await _pull(router, deploy)
    if not pull.is_open:
        raise Stale(f"#{deploy.pull} is no longer open")
    if not _is_as_approved(pull, deploy):
        raise Stale(f"#{deploy.pull} has a new head or a new base branch")
    return pull


async def _require_mergeable(router: RouterDeps, deploy: DeployContent, pull: Pull) -> None:
    """GitHub guards the head for us, but would merge over red checks, and lets an admin's token past its rules."""
    required = settings_for(router.repos, deploy.repo).required_checks
    checks = await reads.checks(router.github, deploy.repo, deploy.head, required)
    if checks.failed:
        raise Stale(f"checks have since failed: {', '.join(checks.failed)}")
    if checks.awaited:
        raise TryLater(f"checks are running again: {', '.join(checks.awaited)}")
    if pull.merge_state == "unknown":
        raise TryLater(f"GitHub is working out whether #{deploy.pull} can merge")
    details = await mergeability.details_if_shown(router.github, deploy.repo, pull)
    if details.has_queue and not deploy.uses_queue:
        raise Stale(f"`{deploy.base_branch}` now has a merge queue")
    blocker = "it is a draft" if pull.is_draft else None
    if pull.merge_state == "blocked":
        blocker = mergeability.blocker(pull, details)
    elif not (deploy.uses_queue and pull.merge_state == "behind"):
        blocker = blocker or _UNMERGEABLE.get(pull.merge_state)
    if blocker == mergeability.PROTECTION and deploy.marks_ready:
        raise TryLater(blocker)  # leaving the draft state starts checks
    if blocker:
        raise Stale(f"#{deploy.pull} can no longer merge: {blocker}")
