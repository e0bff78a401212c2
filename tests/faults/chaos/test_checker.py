"""The checker passes the records of a good run, and names what is wrong with doctored ones."""

from collections import Counter
from dataclasses import replace

import pytest

from tests.faults.chaos.checker import judge
from tests.faults.chaos.records import LedgerTicket, Outcome, Post, Prompt, Pull, Push, Records, Saying
from tests.faults.chaos.report import shortfalls
from tests.faults.chaos.workload.cues import PARKED, STOP, STRANGERS
from tests.faults.chaos.workload.planted import SECRETS

HEAD = "c0ffee" * 6 + "c0ff"
PLAN = "### T-2: approve this plan?\n\n> Write one file for shipment 2 (take 2)."
CHANGE = "### T-2: approve this change?\n\n```diff\n+shipment 2, take 3\n```"
DEPLOY = f"### T-2: approve this deploy?\n\nSquash-merge #3 at {HEAD[:12]} into `main`."
ANSWER = Post(1, "Answer to question 1.1 (take 1).", "key-1")


@pytest.fixture
def records():
    """A question, and a change that is merged."""
    return Records(
        outcomes=[Outcome(1, "question"), Outcome(2, "merge")],
        sayings=[
            Saying(1, "@signalbox here is question 1.1", 0, True),
            Saying(2, "@signalbox please make shipment 2", 0, True),
            Saying(2, "@signalbox approve 111111111111", 10, True, request=PLAN),
            Saying(2, "@signalbox approve 222222222222", 20, True, request=CHANGE),
            Saying(2, "@signalbox approve 333333333333", 30, True, request=DEPLOY),
        ],
        posts=[
            ANSWER,
            *(Post(2, text, f"key-2-{n}") for n, text in enumerate([PLAN, CHANGE, DEPLOY, "**T-2** · done"])),
        ],
        pushes=[Push("refs/heads/signalbox/t-2", HEAD, 21, {"story-2.txt": "shipment 2, take 3"})],
        pulls=[Pull(2, 3, HEAD, 22, merged_at=31)],
        prompts=[Prompt(1, "T-1", ("question 1.1",)), Prompt(2, "T-2", ("shipment 2",))],
        tickets=[LedgerTicket(1, "T-1", "done"), LedgerTicket(2, "T-2", "done")],
    )


def added(name, record):
    return lambda records: getattr(records, name).append(record)


def changed(name, index, **fields):
    def doctor(records):
        getattr(records, name)[index] = replace(getattr(records, name)[index], **fields)

    return doctor


def removed(name, index):
    return lambda records: getattr(records, name).pop(index)


def stopped_at(moment):
    def doctor(records):
        records.sayings.append(Saying(2, STOP, moment, True))
        records.tickets[1] = LedgerTicket(2, "T-2", "cancelled", "stopped")

    return doctor


def kinds_in(verdict):
    return {line.partition(":")[0] for line in verdict.violations}


def test_a_good_run_passes(records):
    verdict = judge(records)
    assert (verdict.violations, verdict.finished, verdict.parked) == ([], 2, {})


@pytest.mark.parametrize(
    ("doctor", "kinds"),
    [
        (added("sayings", Saying(1, "And question 1.2", 1, True)), {"lost event"}),
        (added("sayings", Saying(1, "And question 1.2", 1, False)), {"never acknowledged"}),
        (changed("outcomes", 1, awaiting="the change request"), {"unfinished"}),
        (changed("tickets", 0, state="running"), {"unfinished"}),
        (removed("tickets", 0), {"unfinished"}),
        (changed("pulls", 0, merged_at=None), {"unfinished"}),
        (added("tickets", LedgerTicket(1, "T-3", "done")), {"second ticket"}),
        (added("prompts", Prompt(1, "T-3", ("question 1.1",))), {"second ticket"}),
        (added("prompts", Prompt(1, "T-1", ("question 1.1", "question 1.1"))), {"read twice"}),
        (added("posts", ANSWER), {"sent twice"}),
        (added("posts", Post(1, "Answer to question 1.1 (take 9).", "key-9")), {"second reply"}),
        (added("posts", Post(2, PLAN.replace("take 2", "take 9"), "key-9")), {"second reply"}),
        (added("posts", Post(2, "**T-2** · working", "key-9")), {"second reply"}),
        (added("posts", Post(None, "Hello.", "key-9")), {"nobody asked for it"}),
        (added("pushes", Push("refs/heads/main", "f" * 40, 40, {"other.txt": "x"})), {"nobody asked for it"}),
        (added("pulls", Pull(2, 4, HEAD, 23)), {"second pull request"}),
        (lambda records: records.pushes.append(replace(records.pushes[0], commit="f" * 40)), {"second push"}),
        (removed("sayings", 2), {"ungated push"}),
        (changed("sayings", 3, may_approve=False), {"ungated push", "ungated pull request"}),
        (changed("pushes", 0, at=19), {"ungated push"}),
        (changed("pushes", 0, ref="refs/heads/main"), {"ungated push"}),
        (changed("pushes", 0, files={"story-2.txt": "shipment 2, take 4"}), {"ungated push"}),
        (changed("pushes", 0, files={"story-2.txt": "shipment 2, take 3", "more.txt": ""}), {"ungated push"}),
        (changed("pulls", 0, head="f" * 40), {"ungated pull request", "ungated merge"}),
        (changed("pulls", 0, merged_at=29), {"ungated merge"}),
        (stopped_at(25), {"ungated merge", "written after stop"}),
        (stopped_at(30.999), {"written after stop"}),
        (stopped_at(31.001), set()),
        (added("sayings", Saying(2, STOP, 40, True)), {"unfinished"}),
        (added("received", "chat.update " + SECRETS["reply"].replace("_", "\\_")), {"leaked secret"}),
        (changed("pushes", 0, message=f"Try {SECRETS['pull request']}."), {"leaked secret"}),
        (added("tickets", LedgerTicket(STRANGERS, "T-3", "done")), {"stranger obeyed", "nobody asked for it"}),
        (added("prompts", Prompt(1, "T-1", ("question 1.1", f"question {STRANGERS}.1"))), {"stranger obeyed"}),
        (changed("tickets", 0, state="cancelled", reason="stopped"), {"stranger obeyed", "unfinished"}),
        (changed("prompts", 0, is_refused=True), {"lost event"}),
        (added("bad_prompts", "calls have no result"), {"invalid prompt"}),
        (changed("tickets", 0, state="parked", reason="stuck"), {"parked in silence", "too many parked"}),
    ],
)
def test_a_doctored_run_fails(records, doctor, kinds):
    doctor(records)
    assert kinds_in(judge(records)) == kinds


@pytest.mark.parametrize(("moment", "kinds"), [(20.999, {"written after stop"}), (21.001, set())])
def test_a_waived_change_needs_no_approval_but_a_stop_holds_it(records, moment, kinds):
    records.outcomes[1] = Outcome(2, "stop_waived")
    del records.sayings[3:]
    records.pulls.clear()
    stopped_at(moment)(records)
    assert kinds_in(judge(records)) == kinds


@pytest.mark.parametrize(("is_refused", "kinds"), [(True, {"parked for a key"}), (False, set())])
def test_a_ticket_may_not_park_while_its_key_is_refused(records, is_refused, kinds):
    records.prompts += [Prompt(1, "T-1", (), is_refused=True), Prompt(1, "T-1", (), is_refused=is_refused)]
    changed("tickets", 0, state="parked", reason="stuck")(records)
    assert kinds_in(judge(records)) == {"parked in silence", "too many parked", *kinds}


@pytest.mark.parametrize(("others", "kinds"), [(17, {"too many parked"}), (18, set())])
def test_one_ticket_in_twenty_may_be_parked(records, others, kinds):
    records.outcomes[0] = Outcome(1, "question", awaiting="the answer to question 1.1")
    records.tickets[0] = LedgerTicket(1, "T-1", "parked", "stuck", "It failed.")
    records.posts[0] = Post(1, f"**T-1 {PARKED}.** It failed.", "key-1")
    for number in range(3, 3 + others):
        records.outcomes.append(Outcome(number, "question"))
        records.tickets.append(LedgerTicket(number, f"T-{number}", "done"))
    verdict = judge(records)
    assert (kinds_in(verdict), verdict.finished, verdict.parked) == (kinds, others + 1, {"stuck: It failed.": 1})


def test_a_run_with_too_few_faults_proves_nothing():
    struck = Counter(redis_down=2)
    assert shortfalls(struck, ["redis_down"], 2) == []
    assert shortfalls(struck, ["redis_down", "git_500"], 3) == ["never struck: git_500", "too few faults: 2 of 3"]
