"""Each kind of write to Slack."""

from datetime import timedelta

from sqlalchemy import update

from adapters import clock
from signalbox.demo.script import calls, says
from tests.faults.crashes.points import visiting
from tests.support.fakes.slack import buttons_of, footer_of
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER, RANDOM, dm_of
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import PLAN, PROPOSE
from tickets.models.tables import PeriodicTask


@visiting(sends="thread status gate_request gate_outcome reply reaction notice whisper", commits="record_absent")
def test_a_request_from_a_slash_command(crashing):
    world, slack = crashing.shorten_waits(), crashing.slack
    world.start(rules=[slack_rule(scope="change", gates=["change"])])
    if not world.is_killing:
        world.arm(commits="begin_send")  # so that a write is looked for
    world.will(calls("write_file", path="notes.txt", content="a line of notes\n" * 400), PROPOSE)
    world.will(says("It is open."), says("You are welcome."))

    world.command("write the notes")
    world.arm(commits="record_sent", sends="status")  # an edit, this time
    world.press()
    world.reply(slack.messages()[0], "@signalbox status")
    world.command("status")
    world.command("status")
    world.reply(slack.messages()[0], "@signalbox thanks")

    assert [post.split("\n")[0] for post in slack.posts()] == [
        "**maintainer asked:** write the notes",
        "**T-1** · waiting for review of #1",
        "### T-1: approve this change?",
        "It is open.",
        "**T-1** · waiting for review of #1",
        "You are welcome.",
    ]
    request = slack.messages()[2]
    assert (buttons_of(request), footer_of(request)) == ({}, f"Approved by <@{MAINTAINER}>.")
    assert (len(slack.uploads()), len(slack.reactions)) == (1, 1)
    # Slack cannot be asked about a whisper, so the first, which may have arrived, is not sent again.
    assert len(slack.whispers) == (1 if world.is_killing else 2)


def _begin_yesterday(db):
    yesterday, digest = clock.after(-86_400), db.query(PeriodicTask).filter_by(root="digest").one()
    cursor = digest.cursor | {"began": yesterday.isoformat()}
    db.execute(
        update(PeriodicTask).filter_by(id=digest.id).values(cursor=cursor, started_at=yesterday, due_at=yesterday)
    )


def _has_read_the_digests_timetable(db):
    return any(feed.cursor for feed in db.query(PeriodicTask).filter_by(root="digest"))


@visiting(commits="queue_digest queue_reminder update_alarms", sends="digest reminder")
def test_a_digest_a_reminder_and_an_alarm(crashing):
    world, slack, due = crashing, crashing.slack, clock.now() - timedelta(hours=2)
    world.mines.clear()
    world.start(digest={"channel": RANDOM, "cron": f"{due.minute} {due.hour} * * *"}).will(PLAN)
    world.post()
    world.until(lambda: world.ledger.query(_has_read_the_digests_timetable))
    world.stop()
    world.ledger.commit(_begin_yesterday)

    def alarms():
        return [each for each in slack.messages(GENERAL) if "thread_ts" not in each]

    def until_posted(posts):
        world.until(lambda: posts() and not world.mines.armed and world.is_idle())
        world.stop()

    # One timer at a time, or a kill at one's point could overtake the only send of another.
    world.arm(commits="queue_digest", sends="digest")
    world.start()
    until_posted(lambda: slack.posts(RANDOM))

    world.arm(commits="queue_reminder", sends="reminder")
    world.start(reminders={"after_hours": 1e-6, "every_seconds": 0.2, "quiet_hours": "", "quiet_days": []})
    until_posted(lambda: slack.posts(dm_of(MAINTAINER)))

    world.arm(commits="update_alarms")
    world.start(watchdog={"channel": GENERAL, "gate_days": 1e-6, "every_seconds": 0.2})
    until_posted(alarms)

    world.start().settle()  # where each timer reads again
    assert (len(slack.posts(RANDOM)), len(slack.posts(dm_of(MAINTAINER))), len(alarms())) == (1, 1, 1)


@visiting(commits="periodic.hurry")
def test_catching_up_when_a_socket_opens(crashing):
    world, slack = crashing.use_socket_mode(), crashing.slack
    world.mines.clear()
    world.start().settle()
    world.stop()
    world.until(lambda: not slack.connections)
    slack.post(MAINTAINER, "@signalbox why?")
    world.arm()
    world.will(says("Because."))
    world.start().until(lambda: slack.posts() and not world.mines.armed and world.is_idle())
    assert (slack.posts(), len(world.tickets)) == (["Because."], 1)
