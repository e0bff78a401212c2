"""What an event means for tickets that the rules did not give it to. It grants nothing, whoever sent it."""

from sqlalchemy.orm import Session

from rules.decisions import Decision, Situation
from rules.events import GITHUB, Event, Form
from tickets import errands, events, lifecycle, merging, pulls
from tickets.schema import StoredEvent
from tickets.states import ErrandKind

_PULL_NEWS = (Form.PULL_PUSHED, Form.PULL_MERGED, Form.PULL_CLOSED)


def inform(db: Session, stored: StoredEvent, event: Event, situation: Situation) -> None:
    if event.source != GITHUB or event.repo is None:
        return
    if event.subject and (event.form in _PULL_NEWS or event.is_review or event.form is Form.ACTIVITY):
        for ticket in [lifecycle.lock(db, each.id) for each in situation.tickets]:
            if ticket.pull != event.subject.number:
                continue
            errands.hurry(db, ticket.id, ErrandKind.REVIEW_DEPLOY)  # a blocker may have gone
            # The rules still get the news of someone else's pull request, for a review of each push, say.
            if ticket.is_guest and event.form is Form.PULL_PUSHED:
                pulls.pushed_to(db, ticket, event.head or "", by=event.sender.login)
            elif ticket.is_guest and event.form in _PULL_NEWS:
                pulls.ended(db, ticket, merged=event.form is Form.PULL_MERGED, by=event.sender.login)
    if event.form is Form.PULL_MERGED:
        merging.base_moved(db, event.repo, None)  # for a webhook that is not sent pushes
    elif event.form is Form.PUSH and (tickets := merging.base_moved(db, event.repo, event.branch)):
        names = ", ".join(ticket.name for ticket in tickets)
        events.conclude(db, stored, Decision.FORWARDED, f"a push to the base of {names}, looked at for conflicts")
