"""Who gets the next free slot."""

from rules.sources import TERMINAL
from tests.support.builders import ledger as build
from tickets.core import lifecycle, opening
from tickets.models.states import JobKind
from tickets.models.tables import AuditEntry, Ticket
from tickets.queue import jobs
from tickets.runs import inbox, turns


def queue(ledger, repo=None):
    def add(db):
        ticket = lifecycle.lock(db, build.open_ticket(db))
        ticket.repo = repo
        return ticket.id

    return ledger.commit(add)


def rested(ledger):
    ticket_id = queue(ledger)
    ledger.commit(build.end_turn, ledger.commit(build.start_turn, ticket_id))
    return ticket_id


def take(ledger, slots=1, repo_slots=100):
    return [lease.id for lease in ledger.commit(turns.claim, slots, build.LEASE, None, repo_slots)]


def test_the_rescued_go_first_then_follow_ups_then_work_under_way_then_new_work(ledger, advance):
    new, under_way, written_to, dead = queue(ledger), rested(ledger), rested(ledger), queue(ledger)
    ledger.commit(build.start_turn, dead)
    ledger.commit(build.on_ticket, under_way, inbox.note, "The plan was approved.")
    ledger.commit(build.on_ticket, under_way, lifecycle.settle)
    ledger.commit(build.on_ticket, written_to, opening.deliver, "And the tests?", wakes=True, amends=True)
    advance(build.LEASE + 1)

    assert [take(ledger) for _ in range(5)] == [[dead], [written_to], [under_way], [new], []]


def test_repositories_take_turns_however_long_one_queue_is(ledger):
    burst = [queue(ledger, "acme/api") for _ in range(6)]
    other = queue(ledger, "acme/web")

    assert take(ledger, 2) == [burst[0], other]


def test_a_repository_stops_at_its_share_whatever_its_spelling_and_tickets_with_none_do_not(ledger):
    first, second, _ = queue(ledger, "acme/api"), queue(ledger, "Acme/API"), queue(ledger, "ACME/api")
    assert take(ledger, 8, repo_slots=2) == [first, second]

    research = [queue(ledger) for _ in range(3)]
    assert take(ledger, 8, repo_slots=2) == research


def test_a_host_gets_a_ticket_once_however_often_it_is_told(ledger):
    ticket_id = queue(ledger)

    claims = [ledger.commit(turns.claim_on, host, ticket_id, build.LEASE) for host in ("one", "one", "two")]

    assert [len(each) for each in claims] == [1, 0, 0]
    assert build.row(ledger, Ticket).host == "one"


def test_a_host_gets_nothing_that_is_not_ready_for_it(ledger):
    done, fetching, at_terminal = rested(ledger), queue(ledger), queue(ledger)
    ledger.commit(build.on_ticket, fetching, jobs.ask, JobKind.CHECKOUT)
    ledger.commit(build.on_ticket, at_terminal, lambda db, ticket: setattr(ticket, "source", TERMINAL))

    assert not any(ledger.commit(turns.claim_on, "one", each, build.LEASE) for each in (done, fetching, at_terminal, 9))


def test_a_move_between_hosts_is_audited(ledger, advance):
    ticket_id = queue(ledger)
    for host in ("one", "one", "two"):
        ledger.commit(turns.claim_on, host, ticket_id, build.LEASE)
        advance(build.LEASE + 1)

    moves = build.rows(ledger, AuditEntry, action="ticket.moved")
    assert [each.details for each in moves] == [{"left": "one", "host": "two"}]
