"""The commit of a step's last result also begins the next step."""

from functools import partial

import pytest

from adapters.llm.messages import Completion, Image, Input, Reply, ToolCall, Usage
from rules.events import Place
from rules.policy import Policy
from rules.scope import Scope
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import PLAN, claim, on_ticket, terms
from tickets.core import audit, mandates, opening
from tickets.db.live_config import LiveConfig
from tickets.delivery import outbox
from tickets.models.settings import Budgets
from tickets.models.tables import Ticket
from tickets.queue import pause
from tickets.queue.leases import LeaseLost, give_back
from tickets.runs import images, inbox, transcript
from tickets.runs.goals import Goal
from worker.journal.base import TurnClock, result_of
from worker.journal.lead import LeadJournal
from worker.tools.outcome import Outcome

CALL = ToolCall(id="call", name="shell", arguments="{}")
REPLY, RESULT = Reply(calls=(CALL,)), result_of(CALL, "Done.", False)


@pytest.fixture
def journal(ledger):
    ledger.commit(builders.open_ticket, terms(PLAN))
    return LeadJournal(TurnClock(*ledger.commit(claim, Ticket), LiveConfig(Policy(), Budgets())), run_id=1)


@pytest.fixture
def finish_step(ledger, journal):
    """Of a run whose command is under way."""
    history = ledger.commit(journal.open_run)
    first = ledger.commit(journal.begin_step, history, Goal({}))
    history.recent += first.new_messages
    ledger.commit(journal.save_reply, Completion(REPLY, Usage("scripted", 10, 5)))
    begin = partial(journal.read_state, history=history, goal=first.goal)
    return lambda: ledger.commit(journal.save_result, CALL, Outcome("Done."), begin)


def test_what_came_during_the_command_is_heeded_after_its_result(ledger, finish_step):
    ledger.commit(builders.say, 1, "Only look.")
    ledger.commit(on_ticket, 1, mandates.add, terms(scope=Scope.ANSWER))
    ledger.commit(on_ticket, 1, inbox.add_files, {"log.txt": b"failed"})
    standing = finish_step()
    assert standing.new_messages == [REPLY, RESULT, Input(text="Only look.")]
    assert (standing.mandate.scope, standing.has_files, standing.run.spent_steps) == (Scope.ANSWER, True, 1)


def test_another_tickets_news_is_not_this_ones(ledger, finish_step):
    other = ledger.commit(builders.open_ticket, terms(scope=Scope.ANSWER), builders.thread(2))
    ledger.commit(on_ticket, other, inbox.add_files, {"log.txt": b"failed"})
    standing = finish_step()
    assert standing.new_messages == [REPLY, RESULT]
    assert (standing.mandate.scope, standing.has_files, standing.may_edit) == (Scope.DEPLOY, False, False)


def test_a_pause_keeps_the_result_and_begins_no_step(ledger, finish_step):
    ledger.commit(builders.say, 1, "Only look.")
    ledger.commit(pause.begin, by="maintainer")
    assert finish_step() is None
    assert ledger.query(transcript.messages, 1, skip=1) == [REPLY, RESULT]


def test_a_worker_that_lost_its_lease_saves_no_result(ledger, journal, finish_step):
    ledger.commit(give_back, journal.clock.lease)
    with pytest.raises(LeaseLost):
        finish_step()
    assert ledger.query(transcript.messages, 1, skip=1) == [REPLY]


def test_a_sender_hears_once_that_the_model_missed_their_image_and_not_if_another_model_saw_it(ledger, journal):
    image = Image(name="a.png", sha256="0", media_type="image/png", width=1, height=1, data=b"pixels")
    history, place = ledger.commit(journal.open_run), Place(thread=builders.thread(1))

    def notices_after(*, sent, missed):
        ledger.commit(on_ticket, 1, partial(opening.deliver, wakes=True, place=place, images=sent), "See.")
        ledger.commit(journal.begin_step, history, Goal({}))
        ledger.commit(
            journal.save_reply,
            Completion(Reply(text="Hm\0"), Usage("scripted"), frozenset(["0"] if missed else []), True),
        )
        return [row.write.text for row in ledger.query(outbox.of_ticket, 1) if row.kind == "notice"]

    assert notices_after(sent=[image], missed=False) == notices_after(sent=[], missed=True) == []
    (notice,) = notices_after(sent=[image, image], missed=True)
    assert "cannot see images" in notice and notices_after(sent=[], missed=True) == [notice]
    assert ledger.query(images.load, 1, ["0"]) == {"0": b"pixels"} and ledger.query(images.load, 2, ["0"]) == {}


def test_a_reminder_reaches_the_model_but_is_no_change_of_the_workspace(ledger, journal, finish_step):
    ledger.commit(journal.save_note, "The checkout has moved.")
    ledger.commit(journal.save_note, "Guide for web/: use tabs.", False)
    assert "use tabs" in finish_step().new_messages[-1].text
    assert "has moved" in ledger.query(audit.latest, 1, "workspace.changed").details["note"]


@pytest.mark.parametrize(("missed", "told"), [("a", [1]), ("b", [2]), ("thread", [2]), ("a tool's", []), ("old", [])])
def test_only_those_whose_image_was_refused_are_told(ledger, journal, missed, told):
    def shown(name):
        return [Image(name="a.png", sha256=name, media_type="image/png", width=1, height=1, data=b"pixels")]

    history = ledger.commit(journal.open_run)
    for name, number in (("a", 1), ("b", 2)):
        place = Place(thread=builders.thread(number))
        ledger.commit(on_ticket, 1, partial(opening.deliver, wakes=True, place=place, images=shown(name)), "See.")
    ledger.commit(on_ticket, 1, partial(opening.deliver, wakes=False, amends=True, images=shown("thread")), "Above.")
    ledger.commit(on_ticket, 1, partial(inbox.note, images=shown("a tool's")), "It returned.")
    ledger.commit(journal.begin_step, history, Goal({}))
    ledger.commit(journal.save_reply, Completion(Reply(text="Hm"), Usage("scripted"), frozenset([missed])))
    notices = [row.write for row in ledger.query(outbox.of_ticket, 1) if row.kind == "notice"]
    assert [each.place.thread for each in notices] == list(map(builders.thread, told))
    assert all("refused 1 image" in each.text for each in notices)
