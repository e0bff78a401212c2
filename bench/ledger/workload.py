"""Ninety days of a busy team, the same on every run."""

from datetime import timedelta

from adapters import clock
from bench.ledger.story import Story
from bench.ledger.team import MAINTAINERS, PUBLIC_REPOS, REPOS, VISITORS
from bench.ledger.traffic import Traffic
from rules.policy import Policy
from tickets.db.ledger import Ledger
from tickets.intake import policies
from tickets.models.states import TicketState
from tickets.models.tables import StoredEvent

DAYS = 90
EVENTS_PER_TICKET = 10
UNFINISHED = 200  # among the newest; one in four is parked, and the others wait at the change gate
LONGEST_RUN = 200  # commands, of the last ticket; the others run 2 to 18


def generate(ledger: Ledger, policy: Policy, tickets: int) -> None:
    start = clock.now() - timedelta(days=DAYS, minutes=5)
    traffic = Traffic(policy, start)
    ledger.commit(policies.adopt, policy)
    for number in range(1, tickets + 1):
        traffic.now = start + timedelta(days=DAYS) * number / tickets
        commands = LONGEST_RUN if number == tickets else traffic.chance.randint(2, 18)
        repos = PUBLIC_REPOS if number == tickets else REPOS  # so that both readers may see the longest
        Story(traffic, number, _state(tickets - number), repos).tell(commands)
        while traffic.rows.counts[StoredEvent] < number * EVENTS_PER_TICKET:
            _noise(traffic, tickets + number)
        if number % 200 == 0 or number == tickets:
            ledger.commit(traffic.rows.store)


def _state(age: int) -> TicketState:
    if age >= 2 * UNFINISHED or age % 2:
        return TicketState.CANCELLED if age % 50 == 49 else TicketState.DONE
    return TicketState.PARKED if age % 8 == 6 else TicketState.WAITING


def _noise(traffic: Traffic, issue: int) -> None:
    """What opens no ticket."""
    chance = traffic.chance
    thread, words, draw = f"github:{chance.choice(REPOS)}#{issue}", traffic.prose(50), chance.random()
    if draw < 0.25:
        traffic.unused_delivery()
    elif draw < 0.35:
        traffic.route(traffic.message(thread, chance.choice(VISITORS), f"@signalbox {words}"))
    elif draw < 0.45:
        traffic.route(traffic.message(thread, chance.choice(MAINTAINERS), f"Thanks, @signalbox. {words}"))
    else:
        traffic.route(traffic.message(thread, chance.choice([*MAINTAINERS, *VISITORS[:30]]), words))
