"""What a person reads about a ticket's state, in its thread and in a list."""

import pytest

from router.messages import posts, ticket_status
from rules.events import Place
from rules.policy import Policy
from rules.scope import Scope
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import CHANGE, PLAN, on_ticket
from tickets.approval import approvals, gates
from tickets.core import audit, controls, lifecycle
from tickets.delivery import outbox
from tickets.models.states import Parked, WriteState
from tickets.models.tables import Ticket
from tickets.pulls import updates
from tickets.reports import daily_digest

ON_GITHUB, IN_SLACK = Place(thread=builders.THREAD), Place(thread="slack:C00000001:1700000000.000100")
POLICY = Policy(people={"maintainer": {"slack": "U00000001"}})


@pytest.fixture
def backend():
    return "sqlite"


def idle_ticket(db, *required, scope=Scope.CHANGE, place=ON_GITHUB, pull=None):
    ticket_id = builders.open_ticket(db, builders.terms(*required, scope=scope), place.thread)
    builders.end_turn(db, builders.start_turn(db, ticket_id))
    ticket = lifecycle.lock(db, ticket_id)
    ticket.repo, ticket.pull = "acme/api", pull
    lifecycle.settle(db, ticket)
    return ticket


def status(db, ticket):
    return ticket_status.status(db, ticket, POLICY, ON_GITHUB)


def test_a_status_names_the_pull_request_once_and_no_gate_that_nobody_was_asked(ledger):
    def story(db):
        ticket = idle_ticket(db, pull=2)
        builders.request(db, ticket.id, CHANGE)
        for row in outbox.unsent_gated(db, ticket.id):
            outbox.close(db, row, WriteState.SENT)
        lifecycle.settle(db, ticket)
        return status(db, ticket)

    assert ledger.commit(story) == "**T-1** · waiting for review of #2"


def test_a_status_lists_decisions_once_there_are_some(ledger):
    def story(db):
        ticket = idle_ticket(db, PLAN, CHANGE)
        builders.request(db, ticket.id, PLAN)
        first = status(db, ticket)
        approvals.approve(db, ticket, gates.pending(db, ticket.id), by="U00000001", via="E-1")
        builders.end_turn(db, builders.start_turn(db, ticket.id))
        builders.request(db, ticket.id, CHANGE)
        return first, status(db, ticket)

    assert ledger.commit(story) == (
        "**T-1** · waiting for approval of the plan",
        "**T-1** · waiting for approval of the change\n\n"
        "- \u2713 Plan: approved by maintainer\n- \u25cb Change: waiting for approval",
    )


def test_a_ticket_that_may_merge_says_that_it_waits_to_be_asked(ledger):
    text = ledger.commit(lambda db: status(db, idle_ticket(db, scope=Scope.DEPLOY, pull=2)))
    assert text.endswith("\n\nMerge it yourself, or ask me to.")


@pytest.mark.parametrize(("merged", "said"), [(True, "merged {}#2"), (False, "closed {}#2 without merging it")])
def test_a_done_ticket_says_what_became_of_its_pull_request(ledger, merged, said):
    def story(db):
        ticket = idle_ticket(db, pull=2)
        audit.record(db, ticket, audit.ROUTER, "push.sent")
        updates.ended(db, ticket, merged=merged, by="reviewer")
        return status(db, ticket), daily_digest.result_of_last_request(db, ticket)

    assert ledger.commit(story) == (
        f"**T-1** · done: reviewer {said.format('')}",
        f"reviewer {said.format('acme/api')}",
    )


def test_a_later_question_is_no_second_merge_and_does_not_hide_the_first(ledger):
    def story(db):
        ticket = idle_ticket(db, pull=2)
        updates.ended(db, ticket, merged=True, by="reviewer")
        audit.record(db, ticket, "maintainer", "mandate.added")
        return status(db, ticket), daily_digest.result_of_last_request(db, ticket)

    assert ledger.commit(story) == ("**T-1** · done: reviewer merged #2", "answered")


@pytest.mark.parametrize(("place", "line"), [(ON_GITHUB, "`@signalbox resume`"), (IN_SLACK, "@signalbox resume")])
def test_a_stop_names_the_person_and_offers_a_line_that_works_when_pasted(ledger, place, line):
    def story(db):
        ticket = idle_ticket(db, place=place, pull=2)
        controls.stop(db, ticket, by="U00000001")
        notice = outbox.of_ticket(db, ticket.id)[-1].write
        return status(db, ticket), posts.post_text(db, notice, ticket, None, POLICY)

    shown, notice = ledger.commit(story)
    assert shown == "**T-1** · stopped by maintainer\n\nPull request: #2"
    assert notice.endswith(f"\n\nTo carry on, reply: {line}")


def test_a_list_leads_to_each_thread_and_pull_request(ledger):
    def story(db):
        tickets = [idle_ticket(db, pull=2), idle_ticket(db, place=IN_SLACK)]
        on_ticket(db, 2, lifecycle.park, Parked.BUDGET, "It reached its limit of 200 steps.")
        db.get_one(Ticket, 2).title = "[Sign in](https://example.com)"
        return ticket_status.overview(tickets, IN_SLACK, "https://github.com")

    assert ledger.commit(story).split("\n") == [
        "- [T-1](https://github.com/acme/api/issues/1) Fix it · waiting for review of acme/api#2",
        "- [T-2](https://slack.com/archives/C00000001/p1700000000000100) "
        "\\[Sign in\\](https:\u200b//example.com) · parked (budget)",
    ]
