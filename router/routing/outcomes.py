"""Carrying out a verdict of the rules."""

from router.routing import commands, linking
from router.routing.dispatch import Acting
from rules.decisions import Decision, Situation, Verdict
from rules.events import Form, Place
from rules.hints import could_earn_hint, hint_for
from rules.linked_tickets import repos_meant
from tickets.core import lifecycle
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.tables import Ticket
from tickets.models.writes import OpenThread, Whisper
from tickets.pulls import checks

_NEEDS_THREAD = (Decision.OPENED, Decision.TRIAGE, Decision.ANSWERED)


def carry_out(acting: Acting, verdict: Verdict, situation: Situation) -> None:
    grant = verdict.grant
    if grant and verdict.decision in _NEEDS_THREAD and not acting.event.place.is_thread:
        _find_thread(acting, Place(thread=grant.rule.report_to or acting.event.place.audience))
    elif grant and verdict.decision is Decision.OPENED:
        linking.open_tickets(acting, grant, repos_meant(acting.event, grant, acting.router.policy.name) or ())
    elif grant and verdict.decision is Decision.ANSWERED:
        acting.ask_which_repo(grant)
    elif verdict.decision is Decision.COMMAND:
        acting.stored.reason = commands.obey(acting, verdict)
    elif verdict.is_rewording:
        acting.stored.ticket_id = verdict.tickets[0]
        for ticket_id in sorted(verdict.tickets):
            acting.note_remark(lifecycle.lock(acting.db, ticket_id))
    elif verdict.decision is Decision.FORWARDED:
        for each in (*verdict.also, verdict):  # the event is recorded against the last
            _forward(acting, each)
    elif verdict.decision is Decision.DROPPED and acting.event.is_aside:
        _refuse_aside(acting, verdict, situation)
    elif verdict.decision is Decision.DROPPED and verdict.rule is None:
        _hint_once(acting, situation)


def _forward(acting: Acting, verdict: Verdict) -> None:
    ticket = lifecycle.lock(acting.db, verdict.tickets[0])
    if acting.event.form is Form.CHECK:
        acting.stored.ticket_id = ticket.id
        acting.stored.reason = checks.reported(acting.db, ticket, acting.event)
    elif not verdict.is_pull_news:
        acting.forward(ticket, verdict.grant, wakes=verdict.wakes)
    elif not acting.report_pull_news(ticket):
        events.conclude(acting.db, acting.stored, Decision.DROPPED, f"the echo of {ticket.name}'s own write")


def _find_thread(acting: Acting, destination: Place) -> None:
    """A slash command, a schedule and a red branch come with no thread. Each is routed again once it has one."""
    db, stored, event = acting.db, acting.stored, acting.event
    if event.is_aside:
        destination = event.place
    if destination.is_thread:
        events.move_to(db, stored, destination.thread)
        return
    title = acting.briefing.title
    text = {
        Form.DUE: f"Scheduled: {title}",
        Form.CHECK: "\n\n".join(filter(None, (title, event.url))),
    }.get(event.form, f"**{acting.router.policy.called(event.sender.login)} asked:** {title}")
    if event.passed_from:
        text += f"\n\nPassed on from {db.get_one(Ticket, event.passed_from).thread.partition(':')[2]}."
    outbox.post_without_ticket(
        db, stored.rule, OpenThread(place=destination, event_id=stored.id, title=title, text=text)
    )
    events.conclude(db, stored, Decision.FORWARDED, f"waiting for its thread to be started in {destination.thread}")


def _refuse_aside(acting: Acting, verdict: Verdict, situation: Situation) -> None:
    """A button that does nothing looks broken, so whoever pressed it is told, and nobody else."""
    rule = verdict.rule or next((ticket.rule for ticket in situation.tickets), None)
    if acting.router.policy.is_live(rule):
        acting.stored.rule = rule
        acting.tell("Nothing was done: no rule gives you a say here.")


def _hint_once(acting: Acting, situation: Situation) -> None:
    """Tells a refused teammate why, privately: once for each person in each channel, for good."""
    db, event, policy = acting.db, acting.event, acting.router.policy
    if situation.cannot_look_up or not could_earn_hint(event, policy.name):
        return  # a courtesy is not worth keeping an event pending for
    key = f"hint:{event.place.audience}:{event.sender.id}"
    if events.trigger_holder(db, key) or not (hint := hint_for(event, policy, situation)):
        return
    if events.claim_triggers(db, acting.stored.id, [key]) == acting.stored.id:
        # Slack shows nothing in a thread that has no replies yet.
        place = Place(thread=event.place.audience) if event.thread.endswith(f":{event.anchor}") else event.place
        outbox.post_without_ticket(db, hint.rule, Whisper(place=place, account=event.sender.id, text=hint.text))
        acting.stored.reason += "; the sender is told privately"
