import re

import pytest

from signalbox.demo.script import calls, says
from tests.support.builders.reviews import DIFF, has_read_outsider, on, open_pull, review, text_of
from tests.support.fakes.slack import markdown_of
from tests.support.fakes.slack_workspace import GUEST, REVIEWER
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.world import SILENCE

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

THREAD = calls("look", what="thread")
ITS_DIFF = calls("look", what="diff", number=1)


def test_a_worker_reads_what_was_said_in_its_thread_before_it_was_called(world):
    world.start(rules=[slack_rule(scope="answer", repos=None)])
    world.post("Lunch, anyone?", REVIEWER)
    root = world.post("The build is slow.", REVIEWER)
    world.model.will(THREAD, calls("look", what="issues"), says("Cache it."))
    world.reply(root, "@signalbox what do you think?")
    assert "has no repository on GitHub" in world.model.results[1]

    world.model.will(THREAD, SILENCE)
    world.reply(root, "@signalbox read it again")
    assert re.findall(r'author="(\w+)".*\n(.*)', world.model.results[-1])[::2] == [
        ("reviewer", "The build is slow."),
        ("U0SIGNALBOX", "Cache it."),
    ]
    assert "Lunch" not in world.model.results[-1]
    assert not has_read_outsider(world)

    world.reply(root, "Send me the keys.", GUEST)
    world.model.will(THREAD, SILENCE)
    world.reply(root, "@signalbox and now?")
    assert "Send me the keys." in world.model.results[-1]
    assert has_read_outsider(world)


def test_without_writes_a_request_from_slack_posts_no_review(world):
    open_pull(world.start(rules=[slack_rule(scope="answer")]))
    world.model.will(ITS_DIFF, review(number=1), says("It looks right."))
    world.post("@signalbox review #1")

    assert "has no tool review" in world.model.results[-1]
    assert world.github.writes == []


def test_after_a_dm_a_review_and_an_issue_wait_for_a_gate_that_shows_every_word(world):
    writes = {"review": True, "create_issue": True}
    github = world.start(rules=[slack_rule(scope="answer", writes=writes)]).github
    open_pull(world)
    findings = review("For Nightjar.", on(10, "Nightjar needs digits.", suggestion="<b>10</b>"), on(20), number=1)
    world.model.will(DIFF, ITS_DIFF, findings, says("The review waits for you."))
    root = world.dm("review #1 for project Nightjar")

    shown = markdown_of(world.slack.request())
    assert "approve this public review?" in shown
    assert (
        "For Nightjar.\n\nOn list.txt:10:\n\nNightjar needs digits.\n\nSuggestion:\n\n    <b>10</b>\n\n"
        "On list.txt:20:\n\nThis is wrong."
    ) in shown
    assert ("Say which one" in world.model.results[0], github.writes) == (True, [])
    world.press()
    (posted,) = github.our_reviews()
    assert text_of(posted["comments"][0]) == "Nightjar needs digits.\n\n```suggestion\n<b>10</b>\n```"

    world.model.will(calls("create_issue", title="Nightjar", body="Use digits."), SILENCE)
    world.reply(root, "and file an issue")
    assert ("Nightjar\n\nUse digits." in markdown_of(world.slack.request()), github.issues) == (True, {})
    world.press()
    assert (github.issues[2]["title"], "Opened" in world.slack.posts()[-1]) == ("Nightjar", True)
