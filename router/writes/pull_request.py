"""Opening and updating a ticket's pull request."""

import re
from typing import Any

from adapters.redaction import redact
from router.dependencies import RouterDeps
from router.failures import Refused
from router.github.marker import key_of, key_posted_with, marked, unmarked
from router.messages import evidence
from router.messages.markdown import BREAK, defuse
from router.messages.masking import masked
from tickets.models.records import ChangeContent
from tickets.models.writes import Receipt
from worker.building.setup import Attempt


class PullCourier:
    def __init__(self, router: RouterDeps) -> None:
        self._github = router.github

    async def send(self, attempt: Attempt) -> Receipt:
        change = attempt.change
        number = attempt.ticket.pull if attempt.ticket else None
        if change.merges and number:
            text = {"body": await self._with_new_evidence(attempt, number)}
        else:
            # A title is not Markdown, and only a team of the repository's owner can be pinged.
            teams = f"(?i)@(?={re.escape(change.repo.partition('/')[0])}/)"
            title = re.sub(teams, f"@{BREAK}", redact(change.title))
            body = _below_evidence(change.model_copy(update={"body": defuse(change.body)}))
            text = {"title": title, "body": marked(masked(body, title), attempt.key)}
        if number is None:
            try:
                return _receipt(await self._open(change, text))
            except Refused as error:
                existing = [each for each in await self._from_branch(attempt) if each["state"] == "open"]
                if error.status != 422 or not existing:
                    raise
                number = existing[0]["number"]
        return _receipt(await self._github.write("patch", change.repo, "/pulls/{number}", text, number=number))

    async def find(self, attempt: Attempt) -> Receipt | None:
        for pull in await self._from_branch(attempt):
            # If someone rewrote the description of a new one, it is still the only one from our branch.
            is_new = attempt.ticket is not None and attempt.ticket.pull is None
            if await self._github.is_ours(pull) and (is_new or key_posted_with(pull) == attempt.key):
                return _receipt(pull)
        return None

    async def _with_new_evidence(self, attempt: Attempt, number: int) -> str:
        """The description as it stands on GitHub, where people may have edited it."""
        pull = await self._github.get(attempt.change.repo, "/pulls/{number}", number=number)
        body = pull.get("body") or ""
        kept = {"title": pull["title"], "body": evidence.without_report(body)}
        text = _below_evidence(attempt.change.model_copy(update=kept))
        # A new marker would vouch for their edits as our own words.
        return marked(unmarked(text), attempt.key) if key_of(body) else text

    async def _open(self, change: ChangeContent, text: dict[str, str]) -> Any:
        request = text | {"head": change.branch, "base": change.base_branch}
        if change.is_draft:
            try:
                return await self._github.write("post", change.repo, "/pulls", request | {"draft": True})
            except Refused as error:
                if "draft pull requests are not supported" not in str(error).lower():
                    raise
        return await self._github.write("post", change.repo, "/pulls", request)

    async def _from_branch(self, attempt: Attempt) -> list[Any]:
        change = attempt.change
        head = f"{change.repo.partition('/')[0]}:{change.branch}"
        found = await self._github.list(change.repo, "/pulls?state=all{&head}", head=head)
        return [pull for pull in found if pull["head"]["ref"] == change.branch]


def _below_evidence(change: ChangeContent) -> str:
    summary = evidence.of_change(change)
    return f"{evidence.as_markdown(summary)}\n\n{change.body}".rstrip() if summary else change.body


def _receipt(pull: dict[str, Any]) -> Receipt:
    return Receipt(ref=str(pull["number"]), is_draft=bool(pull.get("draft")))
