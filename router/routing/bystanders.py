"""What an event means for tickets that the rules did not give it to. It grants nothing, whoever sent it."""

from sqlalchemy.orm import Session

from rules.decisions import Decision, Situation
from rules.events import GITHUB, Event, Form
from tickets.core import lifecycle
from tickets.intake import events
from tickets.models.states import ErrandKind
from tickets.models.tables import StoredEvent
from tickets.pulls import conflicts, updates
from tickets.queue import jobs

_PULL_NEWS = (Form.PULL_PUSHED, Form.PULL_MERGED, Form.PULL_CLOSED)


def inform(db: Session, stored: StoredEvent, event: Event, situation: Situation) -> None:
    if event.source != GITHUB or event.repo is None:
        return
    if event.subject and (event.form in _PULL_NEWS or event.is_review or event.form is Form.ACTIVITY):
        for ticket in [lifecycle.lock(db, each.id) for each in situation.tickets]:
            if ticket.pull != event.subject.number:
                continue
            jobs.hurry(db, ticket.id, ErrandKind.REVIEW_DEPLOY)  # a blocker may have gone
            # The rules still get the news of someone else's pull request, for a review of each push, say.
            if ticket.is_guest and event.form is Form.PULL_PUSHED:
                updates.pushed_to(db, ticket, event.head or "", by=event.sender.login)
            elif ticket.is_guest and event.form in _PULL_NEWS:
                updates.ended(db, ticket, merged=event.form is Form.PULL_MERGED, by=event.sender.login)
    if event.form is Form.PULL_MERGED:
        conflicts.base_moved(db, event.repo, None)  # for a webhook that is not sent pushes
    elif event.form is Form.PUSH and (tickets := conflicts.base_moved(db, event.repo, event.branch)):
        names = ", ".join(ticket.name for ticket in tickets)
        events.conclude(db, stored, Decision.FORWARDED, f"a push to the base of {names}, looked at for conflicts")
