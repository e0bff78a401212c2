"""Fifty tickets and nobody watching, from Friday evening to Monday morning. The clock jumps whenever all is still."""

import json
import re
from collections import Counter, defaultdict
from datetime import timedelta
from importlib import import_module

import pytest
from sqlalchemy import exists, or_, select

from adapters import clock
from signalbox.demo.script import calls, completion, says
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER, RANDOM, REVIEWER, dm_of
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, PROPOSE, REPO, rule
from tickets.models.states import UNSENT, Queued
from tickets.models.tables import Alarm, Outgoing, PeriodicTask, StoredEvent, Ticket
from tickets.queue import pause, periodic

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.one_process, pytest.mark.with_slack]

SLOTS = 4
TICKET_CAP, DAY_CAP = 20_000, 60_000
ODD_ONES = {3: "hangs", 5: "runaway", 8: "archived", 11: "plan", 24: "plan", 38: "plan"}
ODD_ONES |= {14: "question", 43: "question", 20: "change", 31: "change"}
JOBS = {number: ODD_ONES.get(number, "answer") for number in range(1, 51)}


class Bill:
    """The model's side: it plays each job's part, and keeps its own record of the tokens that it has served."""

    def __init__(self, model):
        self.by_day, self.by_job = defaultdict(list), defaultdict(list)
        self.hang = model.pause()
        model.otherwise = self._work
        model.aside_steps = {verb: self._aside(step) for verb, step in model.aside_steps.items()}

    def _work(self, request):
        job = int(re.search(r"Job (\d+)", json.dumps(request["messages"]))[1])
        if JOBS[job] == "hangs" and not self.hang.reached.is_set():
            return self.hang.hold()
        done = len(self.by_job[job])
        scripts = {
            "runaway": [calls("read_file", path=f"notes-{done}.md")] * (done + 1),
            "plan": [PLAN],
            "question": [calls("ask", question="Which release should this go into?")],
            "change": [FIX, PROPOSE, says("The pull request is open.")],
        }
        step = scripts.get(JOBS[job], [says(f"Here is the answer to job {job}.")])[done]
        self.by_job[job].append(self._serve(step, request))
        return step

    def _aside(self, step):
        return lambda request: self._serve(step, request) and step

    def _serve(self, step, request):
        tokens = completion(step, request)["usage"]["total_tokens"]
        self.by_day[f"{clock.now():%A}"].append(tokens)
        return tokens


def ask_for_everything(world):
    for job, kind in JOBS.items():
        text = f"@signalbox Job {job}: {'a small fix' if kind == 'change' else 'please look into the greeting'}"
        if job % 10 and kind in ("answer", "hangs", "question"):
            world.slack.post(REVIEWER if job == 43 else MAINTAINER, text, GENERAL)
        elif kind == "archived":
            world.slack.post(MAINTAINER, text, RANDOM)
        else:
            world.github.open_issue("maintainer", f"Job {job}: the greeting", text)


def is_still(db):
    """One statement, so that it sees one moment."""
    now = clock.now()
    busy = (
        (Ticket.state == "running") | (Ticket.reason == "delivery"),
        (Ticket.state == "queued") & (Ticket.reason.is_distinct_from(Queued.BUDGET) | (Ticket.due_at <= now)),
        PeriodicTask.name.in_(("digest", "reminders")) & (PeriodicTask.due_at <= now),
        StoredEvent.decision == "pending",
        Outgoing.state.in_(UNSENT),
        Alarm.active_key.is_not(None) & (~Alarm.is_told | (Alarm.raised_at < now.replace(hour=0))),
    )
    return not db.scalar(select(or_(*(exists().where(each) for each in busy))))


def test_an_unattended_weekend(world, advance):
    def wait_until(moment):
        advance((moment - clock.now()).total_seconds())
        if world.ledger.query(pause.current):
            world.ledger.commit(pause.end, by="operator")
            world.ledger.commit(periodic.hurry, "digest")  # if it looked while paused, it would wait a minute
        until(lambda: world.ledger.query(is_still), f"{moment:%A}'s work", seconds=300, every=0.5)

    import_module("adapters.llm.provider")  # or the first turns would wait for it, and look hung
    bill = Bill(world.model)
    world.config["models"]["default"]["price"] = {"input": 3, "output": 15}
    world.start(
        rules=[
            slack_rule(scope="answer", repos=None),
            rule(name="small", text="a small fix", scope="change", gates=[]),
            rule(source="github"),
        ],
        worker={"slots": SLOTS},
        budgets={"ticket": {"tokens": TICKET_CAP}, "day": {"tokens": DAY_CAP}},
        watchdog={"every_seconds": 1, "stalled_minutes": 0.25, "channel": REVIEWER},
        digest={"channel": GENERAL, "shows": [REPO]},
    )
    # The fakes keep the real time, so everything is asked before the clock moves.
    world.ledger.commit(pause.begin, by="operator")
    ask_for_everything(world)
    world.slack.channels[RANDOM]["is_archived"] = True
    friday = (clock.now() + timedelta(days=11 - clock.now().weekday())).replace(hour=18, minute=0, second=0)
    for hours in (0, 16, 40):
        wait_until(friday + timedelta(hours=hours))
    assert world.slack.posts(dm_of(MAINTAINER)) == []
    wait_until(friday + timedelta(hours=63))

    tickets = {int(re.search(r"Job (\d+)", each["title"])[1]): each for each in world.tickets}
    assert Counter((JOBS[job], each["state"], each["reason"]) for job, each in tickets.items()) == {
        ("answer", "done", None): 40,
        ("hangs", "done", None): 1,
        ("change", "waiting", "review"): 2,
        ("plan", "waiting", "gate"): 3,
        ("question", "waiting", "answer"): 2,
        ("runaway", "parked", "budget"): 1,
        ("archived", "parked", "delivery failed"): 1,
    }
    answers = [text for text in (*world.github.posts(), *world.slack.posts()) if "Here is the answer" in text]
    assert len(answers) == len(set(answers)) == 41
    assert [entry["ticket"] for entry in world.daemon.logged("watchdog.repaired")] == [tickets[3]["id"]]
    assert not {entry["feed"] for entry in world.daemon.logged("feed.gap")} & {"watchdog", "digest", "reminders"}

    runaway = bill.by_job[5]
    assert sum(runaway[:-1]) < TICKET_CAP <= sum(runaway)
    assert sum(bill.by_day["Friday"]) >= DAY_CAP
    for served in bill.by_day.values():
        in_flight = sorted(served)[-(SLOTS + 1) :]  # one call a slot, and one that learns
        assert sum(served) - sum(in_flight) < DAY_CAP
    assert sum(map(sum, bill.by_day.values())) > 1.5 * DAY_CAP

    ranks = {"plan": 0, "question": 1, "runaway": 2, "archived": 2}
    open_decisions = {tickets[job]["id"]: ranks[kind] for job, kind in JOBS.items() if kind in ranks}
    report = json.loads(world.cli("digest", "--since", "1h", "--json").stdout)
    assert {each["ticket"] for each in report["decisions"]} == set(open_decisions)
    assert [open_decisions[each["ticket"]] for each in report["decisions"]] == sorted(open_decisions.values())
    assert (report["alarms"], report["counts"]["finished"]) == ([], 43)
    counted = report["spend"]["input_tokens"] + report["spend"]["output_tokens"]
    hung_call = counted - sum(map(sum, bill.by_day.values()))
    assert bill.by_job[3][0] / 2 < hung_call < bill.by_job[3][0] * 2  # by estimate, and no more than once

    _, monday = [text for text in world.slack.posts(GENERAL) if text.startswith("**Since")]
    (reminder,) = world.slack.posts(dm_of(MAINTAINER))
    first_section = monday.split("\n\n")[1]
    archived = tickets[8]["id"]
    assert first_section.startswith("**Decisions (7)**")
    assert re.findall(r"^- \[?(T-\d+)", first_section, re.MULTILINE) == [
        each["ticket"] for each in report["decisions"] if each["ticket"] != archived
    ]
    assert "1 that cannot be shown in this channel" in first_section
    assert set(re.findall(r"T-\d+", reminder)) == set(open_decisions) - {archived, tickets[43]["id"]}
