"""Who is shown a ticket, and who counts as heard, where the console meets threads."""

from types import SimpleNamespace

import pytest

from router.console import asking
from router.console.viewer import Viewer, actor_of
from router.routing.visibility import is_visible
from rules.access import Access
from rules.events import Actor, Event, Exposure, Form, Place
from rules.facts import MEMBER, Permission, SlackMembership
from rules.policy import Policy
from rules.scope import Scope
from tickets.admin import operator
from tickets.core import mandates, opening
from tickets.core.mandates import MandateTerms
from tickets.core.visibility import EVERYTHING, Visibility
from tickets.intake import subscriptions
from tickets.models.settings import Budget, Budgets
from tickets.models.tables import Ticket, Token
from tickets.runs import mounts

pytestmark = pytest.mark.slow

REPO = "acme/api"
POLICY = Policy(
    mode="live",
    people={"maintainer": {"github": "maintainer"}, "visitor": {"github": "visitor", "slack": "U0VISITOR"}},
    rules=[{"name": "team", "repos": [REPO], "senders": ["maintainer"], "writes": {"labels": ["bug"]}}],
)


def ask(ledger):
    router, viewer = (
        SimpleNamespace(policy=POLICY, budgets=Budgets()),
        Viewer(Token(person="maintainer"), "", EVERYTHING),
    )
    return ledger.commit(
        asking.store_request, router, viewer, asking.ConsoleRequest("Why?", REPO, Scope.ANSWER, "key"), {}
    ).ticket_id


def open_in(db, thread, exposure):
    terms = MandateTerms(actor_of("maintainer"), "Why?", "policy", Scope.ANSWER, (), Budget())
    return opening.open_ticket(db, opening.NewTicket("Why?", Place(thread=thread), exposure, REPO), terms)


def test_a_request_in_the_console_has_its_rules_writes(ledger):
    assert ledger.query(mandates.governing, ask(ledger)).writes == POLICY.rules[0].writes


@pytest.mark.parametrize(("permission", "is_shown"), [("none", False), ("write", True)])
def test_being_in_slack_shows_nobody_a_request_from_the_console(ledger, permission, is_shown):
    sender = Actor(source="slack", id="U0VISITOR", login="U0VISITOR")
    about = {"kind": "message", "form": Form.MESSAGE, "key": "", "occurred_at": "2030-01-01T00:00:00Z"}
    event = Event(source="slack", sender=sender, place=Place(thread="slack:D1:1.1"), **about)
    facts = {SlackMembership(sender.id).key: MEMBER, Permission(REPO, "visitor", is_unverified=True).key: permission}
    number, access = ask(ledger), Access(POLICY, facts, None, sender)

    assert ledger.query(lambda db: is_visible(db, db.get(Ticket, number), event, access, privately=True)) is is_shown


def test_whoever_replies_in_the_console_must_be_entitled_to_what_the_ticket_reads(ledger):
    number = ask(ledger)
    for hand in (operator.Operator(), operator.Operator(actor_of("visitor"), "the console")):
        ledger.commit(operator.reply_to_ticket, number, "Read acme/billing too.", POLICY, Budget(), hand)

    assert set(ledger.query(mounts.participants, number)) == {actor_of("maintainer"), actor_of("visitor")}


def test_a_ticket_that_two_people_confided_in_is_shown_to_neither_alone(ledger):
    def confide(db):
        ticket = open_in(db, f"github:{REPO}#1", Exposure.PUBLIC)
        ticket.private_thread = "slack:D1:1.1"
        for thread in ("slack:D1:1.1", "slack:D2:2.2"):
            subscriptions.follow(db, ticket, thread)

    def sees(*channels):
        visibility = Visibility(frozenset({f"github:{REPO}", *(f"slack:{each}" for each in channels)}))
        return ledger.query(lambda db: db.query(Ticket).where(visibility.tickets).count())

    ledger.commit(confide)

    assert [sees("D1"), sees("D2"), sees("D1", "D2")] == [0, 0, 1]
