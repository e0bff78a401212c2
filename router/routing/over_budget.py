"""What becomes of a message that needs triage when an allowance is spent."""

from router.routing.dispatch import Acting
from rules.decisions import Decision
from rules.text.mentions import mentions
from tickets.budgets import daily
from tickets.budgets.daily import AWAITS_BUDGET, Hold
from tickets.intake import events


def put_off(acting: Acting, hold: Hold) -> None:
    """One person's spent budget must not hold up a thread that others write in, so their message is refused."""
    db, stored = acting.db, acting.stored
    is_news = not stored.reason.startswith(AWAITS_BUDGET)
    daily.raise_alarm(db, hold)
    if hold.table == "person" and not stored.handed_back:
        events.conclude(db, stored, Decision.DROPPED, f"not triaged: {hold.why}")
        news = f"Nothing is started, because {hold.why}. Ask again after {hold.renewal}."
    else:
        events.conclude(db, stored, Decision.TRIAGE, AWAITS_BUDGET + hold.why)
        stored.due_at = hold.until
        news = f"This waits until {hold.renewal}, because {hold.why}."
    if is_news and not stored.observed and mentions(acting.event.text, acting.router.policy.name):
        acting.tell(news)
