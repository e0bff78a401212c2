"""Opening and updating a ticket's pull request."""

import re
from datetime import UTC, datetime
from typing import Any

from sqlalchemy.orm import Session

from adapters.redaction import redact
from router.dependencies import RouterDeps
from router.failures import Refused
from router.github.events import thread_of
from router.github.marker import key_of, key_posted_with, marked, unmarked
from router.messages import evidence
from router.messages.markdown import BREAK, defuse
from router.messages.masking import masked
from router.send_attempt import Attempt
from router.writes.base import Entry, GitHubHandler
from rules.scope import GateName
from tickets.core import mandates
from tickets.delivery import outbox
from tickets.intake import events, subscriptions
from tickets.models.records import ChangeContent
from tickets.models.tables import Ticket
from tickets.models.writes import OpenPull, Receipt
from tickets.pulls import conflicts
from tickets.runs import inbox


class PullHandler(GitHubHandler[OpenPull]):
    async def send(self, router: RouterDeps, attempt: Attempt[OpenPull]) -> Receipt:
        change = attempt.change
        number = attempt.ticket.pull if attempt.ticket else None
        if change.merges and number:
            text = {"body": await self._with_new_evidence(router, attempt, number)}
        else:
            # A title is not Markdown, and only a team of the repository's owner can be pinged.
            teams = f"(?i)@(?={re.escape(change.repo.partition('/')[0])}/)"
            title = re.sub(teams, f"@{BREAK}", redact(change.title))
            body = _below_evidence(change.model_copy(update={"body": defuse(change.body)}))
            text = {"title": title, "body": marked(masked(body, title), attempt.key)}
        if number is None:
            try:
                return _receipt(await self._open(router, change, text))
            except Refused as error:
                existing = [each for each in await self._from_branch(router, attempt) if each["state"] == "open"]
                if error.status != 422 or not existing:
                    raise
                number = existing[0]["number"]
        return _receipt(await router.github.write("patch", change.repo, "/pulls/{number}", text, number=number))

    async def find(self, router: RouterDeps, attempt: Attempt[OpenPull]) -> Receipt | None:
        for pull in await self._from_branch(router, attempt):
            # If someone rewrote the description of a new one, it is still the only one from our branch.
            is_new = attempt.ticket is not None and attempt.ticket.pull is None
            if await router.github.is_ours(pull) and (is_new or key_posted_with(pull) == attempt.key):
                return _receipt(pull)
        return None

    async def _with_new_evidence(self, router: RouterDeps, attempt: Attempt[OpenPull], number: int) -> str:
        """The description as it stands on GitHub, where people may have edited it."""
        pull = await router.github.get(attempt.change.repo, "/pulls/{number}", number=number)
        body = pull.get("body") or ""
        kept = {"title": pull["title"], "body": evidence.without_report(body)}
        text = _below_evidence(attempt.change.model_copy(update=kept))
        # A new marker would vouch for their edits as our own words.
        return marked(unmarked(text), attempt.key) if key_of(body) else text

    async def _open(self, router: RouterDeps, change: ChangeContent, text: dict[str, str]) -> Any:
        request = text | {"head": change.branch, "base": change.base_branch}
        if change.is_draft:
            try:
                return await router.github.write("post", change.repo, "/pulls", request | {"draft": True})
            except Refused as error:
                if "draft pull requests are not supported" not in str(error).lower():
                    raise
        return await router.github.write("post", change.repo, "/pulls", request)

    async def _from_branch(self, router: RouterDeps, attempt: Attempt[OpenPull]) -> list[Any]:
        change = attempt.change
        head = f"{change.repo.partition('/')[0]}:{change.branch}"
        found = await router.github.list(change.repo, "/pulls?state=all{&head}", head=head)
        return [pull for pull in found if pull["head"]["ref"] == change.branch]

    def on_sent(self, entry: Entry[OpenPull], receipt: Receipt) -> None:
        _pull_written(entry.db, entry.ticket, entry.content(ChangeContent), receipt)


def _below_evidence(change: ChangeContent) -> str:
    summary = evidence.of_change(change)
    return f"{evidence.as_markdown(summary)}\n\n{change.body}".rstrip() if summary else change.body


def _receipt(pull: dict[str, Any]) -> Receipt:
    return Receipt(ref=str(pull["number"]), is_draft=bool(pull.get("draft")))


def _pull_written(db: Session, ticket: Ticket, change: ChangeContent, receipt: Receipt) -> None:
    if ticket.branch != change.branch:
        return
    number, verb = int(receipt.ref), "updated" if ticket.pull else "opened as a draft" if receipt.is_draft else "opened"
    if ticket.pull is None:
        ticket.pull = number
        thread = thread_of(ticket.repo or "", number)
        subscriptions.follow(db, ticket, thread, pull=number)
        # After a crash, people may have reviewed it before this receipt could be recorded.
        events.reroute_since(db, thread, datetime.fromtimestamp(0, UTC))
        if change.is_draft and not receipt.is_draft:
            outbox.notify(db, ticket, f"#{number} is an ordinary pull request, because GitHub offers no drafts here.")
    tell_worker(db, ticket, verb)


def tell_worker(db: Session, ticket: Ticket, verb: str) -> None:
    outbox.refresh_status(db, ticket)
    conflicts.compare_with_base(db, ticket)
    can_deploy = GateName.DEPLOY in mandates.governing(db, ticket.id).scope.gates
    then = "Call request_deploy if shipping it was asked for. Otherwise reply" if can_deploy else "Reply"
    news = f"The change is pushed, and pull request #{ticket.pull} is {verb}."
    inbox.note(db, ticket, f"{news} {then} in a line or two.")
