"""What the ledger knows of a workspace, and what a worker is told from that."""

import pytest

from adapters import clock
from adapters.llm.messages import Image, Reply, ToolCall
from rules.policy import Policy
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import LEASE, claim
from tickets.admin import retention
from tickets.db.live_config import LiveConfig
from tickets.models.settings import Budgets
from tickets.models.tables import Snapshot, Ticket
from tickets.queue.leases import LeaseLost, hold
from tickets.runs import images, snapshots, transcript, turns
from tickets.runs.snapshots import Edits, NewSnapshot, ScratchArchive
from worker.journal.base import NOT_RUN, TurnClock, result_of
from worker.journal.lead import LeadJournal
from worker.turn import restore_report

EDITS = Edits("base", "tree", b"bundle", ("head", "main"))
WHOLE = NewSnapshot(EDITS, None, ScratchArchive("digest", b"archive", ()), ())
NOTHING_LOST = "Nothing else is missing."


@pytest.fixture
def journal(ledger):
    ledger.commit(builders.open_ticket)
    return LeadJournal(TurnClock(*ledger.commit(claim, Ticket), LiveConfig(Policy(), Budgets())), run_id=1)


def use(ledger, tool, path, result="Done."):
    call = ToolCall(id="call", name=tool, arguments=f'{{"path": "{path}"}}')
    ledger.commit(transcript.append, 1, Reply(calls=(call,)), result_of(call, result, False))


def note(ledger):
    record = ledger.query(snapshots.record_of, 1)
    later = ledger.query(transcript.messages, 1, skip=record.edits_step or 0)
    return restore_report.describe(record, later, has_checkout=True, fate=None)


def test_only_later_calls_that_could_write_are_reported(ledger, journal):
    use(ledger, "write_file", "saved")
    ledger.commit(journal.save_snapshot, WHOLE)
    use(ledger, "read_file", "read")
    use(ledger, "write_file", "skipped", NOT_RUN)
    assert NOTHING_LOST in note(ledger)
    use(ledger, "write_file", "later")
    assert 'is gone: write_file {"path": "later"}.' in note(ledger) and NOTHING_LOST not in note(ledger)


def test_a_checkout_that_could_not_be_saved_is_reported_from_its_last_good_snapshot(ledger, journal):
    use(ledger, "write_file", "saved")
    ledger.commit(journal.save_snapshot, WHOLE)
    use(ledger, "shell", "unsaved")
    ledger.commit(
        journal.save_snapshot, NewSnapshot(None, "a file cannot be read", ScratchArchive("digest", None, ()), ())
    )
    assert 'The checkout lacks what these calls wrote: shell {"path": "unsaved"}.' in note(ledger)
    assert "a file cannot be read" in note(ledger)
    assert (ledger.query(snapshots.load, 1), ledger.query(snapshots.load_scratch, 1)) == (EDITS, b"archive")

    ledger.commit(journal.adopt_workspace, "second", None, has_edits=True)
    assert NOTHING_LOST in note(ledger)


def test_any_number_of_files_with_any_names_can_be_left_out(ledger, journal):
    names = ("caf\udce9\n", *(f"file-{number}" for number in range(10_000)))
    ledger.commit(journal.save_snapshot, NewSnapshot(EDITS, None, ScratchArchive("digest", None, names), ()))
    assert "cannot hold: caf\\udce9; file-0;" in note(ledger) and "file-18; and more." in note(ledger)


def test_a_released_snapshot_claims_no_more_than_is_known(ledger, journal):
    ledger.commit(lambda db: db.add(Snapshot(ticket_id=1, base="base", tree="tree")))
    ledger.commit(builders.add_missing_rows)
    assert ledger.query(snapshots.record_of, 1).nonce == ""  # as its marker on disk reads
    assert "since your last turn ended is gone. $SCRATCH is empty." in note(ledger)


def test_a_turn_that_was_taken_over_can_neither_save_nor_adopt(ledger, journal, advance):
    advance(LEASE)
    ledger.commit(claim, Ticket)
    with pytest.raises(LeaseLost):
        ledger.commit(journal.save_snapshot, WHOLE)
    with pytest.raises(LeaseLost):
        ledger.commit(journal.adopt_workspace, "stale", None, has_edits=False)
    assert (ledger.query(snapshots.load, 1), ledger.query(snapshots.record_of, 1).nonce) == (None, "")


def test_scratch_and_images_leave_the_ledger_with_the_transcript(ledger, journal, advance):
    def sweep():
        ledger.commit(retention.remove_transcript, 1, clock.after(-86_400))
        assert bool(ledger.query(images.load, 1, ["0"])) == bool(ledger.query(snapshots.load_scratch, 1))
        return ledger.query(snapshots.load_scratch, 1)

    def end(db):
        ticket = hold(db, journal.clock.lease)
        turns.read_inbox(db, ticket, journal._run(db))
        turns.end(db, ticket)

    use(ledger, "write_file", "$SCRATCH/draft")
    image = Image(name="a.png", sha256="0", media_type="image/png", width=1, height=1, data=b"pixels")
    ledger.commit(lambda db: images.store(db, hold(db, journal.clock.lease), [image]))
    ledger.commit(journal.save_snapshot, WHOLE)
    advance(2 * 86_400)
    assert sweep() == b"archive"
    ledger.commit(end)
    assert sweep() == b"archive"
    advance(2 * 86_400)
    assert (sweep(), ledger.query(snapshots.load, 1)) == (None, EDITS)
    assert "$SCRATCH is empty." in note(ledger)
