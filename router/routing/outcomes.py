"""Carrying out a verdict of the rules."""

from router.routing import commands, linking
from router.routing.briefing import title_of
from router.routing.dispatch import RoutingContext
from rules.decisions import Decision, Situation, Verdict
from rules.events import Form, Place
from rules.linked_tickets import repos_meant
from rules.refusal_hints import could_earn_hint, hint_for
from tickets.core import lifecycle
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.tables import Ticket
from tickets.models.writes import OpenThread, Whisper
from tickets.pulls import checks

_NEEDS_THREAD = (Decision.OPENED, Decision.TRIAGE, Decision.ANSWERED)


def carry_out(context: RoutingContext, verdict: Verdict, situation: Situation) -> None:
    grant = verdict.grant
    if grant and verdict.decision in _NEEDS_THREAD and not context.event.place.is_thread:
        _find_thread(context, Place(thread=grant.rule.report_to or context.event.place.audience))
    elif grant and verdict.decision is Decision.OPENED:
        linking.open_tickets(context, grant, repos_meant(context.event, grant, context.router.policy.name) or ())
    elif grant and verdict.decision is Decision.ANSWERED:
        context.ask_which_repo(grant)
    elif verdict.decision is Decision.COMMAND:
        context.stored.reason = commands.obey(context, verdict)
    elif verdict.is_rewording:
        context.stored.ticket_id = verdict.tickets[0]
        for ticket_id in sorted(verdict.tickets):
            context.note_remark(lifecycle.lock(context.db, ticket_id))
    elif verdict.decision is Decision.FORWARDED:
        for each in (*verdict.also, verdict):  # the event is recorded against the last
            _forward(context, each)
    elif verdict.decision is Decision.DROPPED and context.event.is_aside:
        _refuse_aside(context, verdict, situation)
    elif verdict.decision is Decision.DROPPED and verdict.rule is None:
        _hint_once(context, situation)


def _forward(context: RoutingContext, verdict: Verdict) -> None:
    ticket = lifecycle.lock(context.db, verdict.tickets[0])
    if context.event.form is Form.CHECK:
        context.stored.ticket_id = ticket.id
        context.stored.reason = checks.reported(context.db, ticket, context.event)
    elif not verdict.is_pull_news:
        context.forward(ticket, verdict.grant, wakes=verdict.wakes)
    elif not context.report_pull_news(ticket):
        events.conclude(context.db, context.stored, Decision.DROPPED, f"the echo of {ticket.name}'s own write")


def _find_thread(context: RoutingContext, destination: Place) -> None:
    """A slash command, a schedule and a red branch come with no thread. Each is routed again once it has one."""
    db, stored, event = context.db, context.stored, context.event
    if event.is_aside:
        destination = event.place
    if destination.is_thread:
        events.move_to(db, stored, destination.thread)
        return
    title = title_of(event, context.router.policy.name)
    text = {
        Form.DUE: f"Scheduled: {title}",
        Form.CHECK: "\n\n".join(filter(None, (title, event.url))),
    }.get(event.form, f"**{context.router.policy.called(event.sender.login)} asked:** {title}")
    if event.passed_from:
        text += f"\n\nPassed on from {db.get_one(Ticket, event.passed_from).thread.partition(':')[2]}."
    outbox.post_without_ticket(
        db, stored.rule, OpenThread(place=destination, event_id=stored.id, title=title, text=text)
    )
    events.conclude(db, stored, Decision.FORWARDED, f"waiting for its thread to be started in {destination.thread}")


def _refuse_aside(context: RoutingContext, verdict: Verdict, situation: Situation) -> None:
    """A button that does nothing looks broken, so whoever pressed it is told, and nobody else."""
    rule = verdict.rule or next((ticket.rule for ticket in situation.tickets), None)
    if context.router.policy.is_live(rule):
        context.stored.rule = rule
        context.tell("Nothing was done: no rule gives you a say here.")


def _hint_once(context: RoutingContext, situation: Situation) -> None:
    """Tells a refused teammate why, privately: once for each person in each channel, for good."""
    db, event, policy = context.db, context.event, context.router.policy
    if situation.cannot_look_up or not could_earn_hint(event, policy.name):
        return  # a courtesy is not worth keeping an event pending for
    key = f"hint:{event.place.audience}:{event.sender.id}"
    if events.trigger_holder(db, key) or not (hint := hint_for(event, policy, situation)):
        return
    if events.claim_triggers(db, context.stored.id, [key]) == context.stored.id:
        # Slack shows nothing in a thread that has no replies yet.
        place = Place(thread=event.place.audience) if event.thread.endswith(f":{event.anchor}") else event.place
        outbox.post_without_ticket(db, hint.rule, Whisper(place=place, account=event.sender.id, text=hint.text))
        context.stored.reason += "; the sender is told privately"
