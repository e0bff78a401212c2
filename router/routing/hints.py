"""Telling a refused teammate why, privately and once."""

from router.routing.dispatch import Acting
from rules.decisions import Situation
from rules.events import Place
from rules.hints import could_earn_hint, hint_for
from tickets.delivery import outbox
from tickets.intake import events
from tickets.models.writes import Whisper


def hint_once(acting: Acting, situation: Situation) -> None:
    """Once for each person in each channel, for good."""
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
