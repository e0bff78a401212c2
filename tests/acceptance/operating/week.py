"""A history with every kind of decision, made by the real daemon."""

from datetime import timedelta

import pytest
from sqlalchemy import select, update

from adapters import clock
from signalbox.demo.script import calls, says
from tests.support.fakes.model import chooses
from tests.support.fakes.slack_workspace import GENERAL, GUEST
from tests.support.rig.slack_world import SlackWorld, slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import PLAN, REPO, SILENCE, rule
from tickets.models.tables import LiveRule, PeriodicTask

RULES = [
    rule(name="barred", senders=["spammer"], mention=False, action="drop", scope=None),
    rule(name="red", events=["ci.failed"], repos=[REPO], mention=False, scope="answer", report_to=REPO),
    rule(name="trial", mode="observe", text="(?i)trial"),
    rule(name="questions", text=r"\?$", action="triage", scope="answer"),
    rule(name="bots", senders=["ping[bot]"], scope="answer"),
    rule(source="github", approvers=["maintainer"]),
    rule(name="public", senders=["anyone"], scope="answer", per_sender_per_day=1),
    slack_rule(channels=[GENERAL]),
]
HOURLY = {"name": "hourly", "cron": "0 * * * *", "prompt": "Report.", "repo": REPO, "report_to": f"{REPO}#1"}


@pytest.fixture(scope="session")
def busy_week(tmp_path_factory):
    """The daemon has stopped. `marks` names some of the messages."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        world = SlackWorld(tmp_path_factory.mktemp("week"), monkeypatch)
        try:
            world.marks = _live_through(world.start(rules=RULES, schedules=[HOURLY]))
            world.daemon.stop()
            monkeypatch.undo()
            yield world
        finally:
            world.close()


def _live_through(world):
    model, marks = world.model, {}
    world.reach_change_gate()
    model.otherwise = says("Noted.")
    marks["refused"] = world.approve("reviewer")
    marks["approval"] = world.approve()
    world.github.finish_job(world.github.pull(2)["head"]["sha"], "test", "success")
    marks["chatter"] = world.say("Looks fine to me.", "reviewer")
    marks["stranger"] = world.say("Me too!", "visitor")
    marks["barred"] = world.say("@signalbox buy this", "spammer")
    world.github.review("reviewer", 2, inline=["Why this word?"])
    world.settle()
    world.github.deliver(*world.github.deliveries[0])

    model.will_triage(chooses("ignore", reason="Only a greeting."), chooses("answer", reply="Nothing is running."))
    marks["ignored"] = world.request("@signalbox how are you?")
    marks["answered"] = world.request("@signalbox what is running?")
    marks["observed"] = world.request("@signalbox a trial run")
    model.will(calls("hand_back", reason="Only a status question."))
    model.will_triage(chooses("answer", reply="All is well.", reason="The list answers it."))
    marks["handed_back"] = world.request("@signalbox tell me the state of things")
    for _ in range(2):
        marks["capped"] = world.request("@signalbox help me", "visitor")
    for _ in range(6):
        world.say("@signalbox your turn", "ping[bot]", marks["observed"])
    world.github.finish_job(world.remote.head("main"), "test", "failure", "Error", branch="main")
    world.settle()

    model.will(PLAN, SILENCE)
    marks["slack"] = world.post()
    marks["slack_reply"] = world.reply(marks["slack"], "Keep it short.")
    marks["guest"] = world.post("@signalbox do it for me", GUEST)
    world.command("status")
    world.reply(marks["slack"], "@signalbox stop")
    _let_an_hour_pass(world)
    return marks


def _let_an_hour_pass(world):
    def backdate(db):
        earlier = clock.now() - timedelta(hours=1)
        db.execute(update(LiveRule).where(LiveRule.name == "hourly").values(since=earlier))
        db.execute(update(PeriodicTask).where(is_hourly).values(started_at=earlier, read_until=earlier, due_at=earlier))

    is_hourly = PeriodicTask.name == "schedule:hourly"
    until(lambda: world.ledger.query(lambda db: db.scalar(select(PeriodicTask.cursor).where(is_hourly))))
    world.ledger.commit(backdate)
    until(lambda: any(each["kind"] == "schedule.due" for each in world.events))
    world.settle()
