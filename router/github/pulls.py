"""Opening and merging a ticket's pull request."""

from typing import Any

from router.context import Router
from router.delivery.courier import Parcel
from router.failures import Refused, Stale, TryLater
from router.github import reads
from router.github.marker import key_of, marked
from router.settings import settings_for
from tickets.writes import Receipt


class PullCourier:
    def __init__(self, router: Router) -> None:
        self._github = router.github

    async def send(self, parcel: Parcel) -> Receipt:
        change = parcel.change
        text = {"title": change.title, "body": marked(change.body, parcel.key)}
        number = parcel.ticket.pull if parcel.ticket else None
        if number is None:
            try:
                branches = {"head": change.branch, "base": change.base_branch}
                return _receipt(await self._github.write("post", change.repo, "/pulls", text | branches))
            except Refused as error:
                existing = [each for each in await self._from_branch(parcel) if each["state"] == "open"]
                if error.status != 422 or not existing:
                    raise
                number = existing[0]["number"]
        return _receipt(await self._github.write("patch", change.repo, "/pulls/{number}", text, number=number))

    async def find(self, parcel: Parcel) -> Receipt | None:
        for pull in await self._from_branch(parcel):
            # If someone rewrote the description of a new one, it is still the only one from our branch.
            is_new = parcel.ticket is not None and parcel.ticket.pull is None
            if await self._github.is_ours(pull) and (is_new or key_of(pull.get("body")) == parcel.key):
                return _receipt(pull)
        return None

    async def _from_branch(self, parcel: Parcel) -> list[Any]:
        change = parcel.change
        head = f"{change.repo.partition('/')[0]}:{change.branch}"
        found = await self._github.list(change.repo, "/pulls?state=all{&head}", head=head)
        return [pull for pull in found if pull["head"]["ref"] == change.branch]


class MergeCourier:
    def __init__(self, router: Router) -> None:
        self._github = router.github
        self._repos = router.repos

    async def send(self, parcel: Parcel) -> Receipt:
        deploy = parcel.deploy
        pull = await reads.pull(self._github, deploy.repo, deploy.pull)
        # GitHub guards the head for us, but would merge into a new base or over red checks.
        if not pull.is_open:
            raise Stale(f"#{deploy.pull} is no longer open")
        if (pull.head, pull.base_branch) != (deploy.head, deploy.base_branch):
            raise Stale(f"#{deploy.pull} has a new head or a new base branch")
        required = settings_for(self._repos, deploy.repo).required_checks
        checks = await reads.checks(self._github, deploy.repo, deploy.head, required)
        if checks.failed:
            raise Stale(f"checks have since failed: {', '.join(checks.failed)}")
        if checks.awaited:
            raise TryLater(f"checks are running again: {', '.join(checks.awaited)}")
        guarded = {"sha": deploy.head, "merge_method": deploy.merge_method}
        try:
            merged = await self._github.write("put", deploy.repo, "/pulls/{number}/merge", guarded, number=deploy.pull)
        except Refused as error:
            if error.status == 409:
                raise Stale(f"#{deploy.pull} has a new head") from error
            if error.status == 405 and "try the merge again" in str(error):
                raise TryLater(str(error)) from error
            raise
        return Receipt(ref=merged["sha"])

    async def find(self, parcel: Parcel) -> Receipt | None:
        deploy = parcel.deploy
        pull = await reads.pull(self._github, deploy.repo, deploy.pull)
        is_as_approved = (pull.head, pull.base_branch) == (deploy.head, deploy.base_branch)
        return Receipt(ref=pull.merge_commit) if pull.merge_commit and is_as_approved else None


def _receipt(pull: dict[str, Any]) -> Receipt:
    return Receipt(ref=str(pull["number"]))
