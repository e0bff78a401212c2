"""Opening an issue for a worker."""

from adapters.redaction import redact
from router.dependencies import RouterDeps
from router.github.issues import find_issue, open_issue
from router.messages.markdown import defuse
from router.messages.masking import masked
from router.send_attempt import Attempt
from router.writes.base import Entry
from router.writes.repo_write import RepoWriteHandler
from rules.sources import GITHUB
from tickets.core import mandates
from tickets.delivery import outbox
from tickets.models.repo_writes import CreateIssue
from tickets.models.writes import Receipt
from tickets.runs import inbox


class IssueHandler(RepoWriteHandler[CreateIssue]):
    def masked(self, write: CreateIssue) -> CreateIssue:
        title = redact(write.title)
        return write.model_copy(update={"title": title, "body": masked(write.body, title)})

    async def send(self, router: RouterDeps, attempt: Attempt[CreateIssue]) -> Receipt:
        write = attempt.write
        return await open_issue(router.github, write.place, attempt.key, write.title, defuse(write.body))

    async def find(self, router: RouterDeps, attempt: Attempt[CreateIssue]) -> Receipt | None:
        return await find_issue(router.github, attempt.write.place, attempt.key)

    def on_sent(self, entry: Entry[CreateIssue], receipt: Receipt, what: str | None = None) -> None:
        super().on_sent(entry, receipt)
        news = f"Opened {receipt.ref.removeprefix(f'{GITHUB}:')}."
        inbox.note(entry.db, entry.ticket, news, wakes=False)
        if not mandates.governing(entry.db, entry.ticket.id).is_quiet:
            outbox.notify(entry.db, entry.ticket, news)
