"""Who can make Signalbox go ahead, and on what knowledge."""

import re
import textwrap
from contextlib import closing

import pytest

from rules.text.commands import Verb, parse_command
from rules.text.mentions import mentions
from signalbox.demo.script import calls, says
from tests.support.fakes.faults import error
from tests.support.fakes.slack_workspace import REVIEWER
from tests.support.rig.console import Api, refused, signed_in
from tests.support.rig.waiting import until
from tests.support.rig.world import DEPLOY, FIX, PLAN, PROPOSE, REPO, SILENCE, rule

PEOPLE = {name: {"github": name} for name in ("maintainer", "reviewer", "visitor")}
LINE = "@signalbox approve 0123456789ab"
REJECT = "@signalbox reject 0123456789ab: reason"
HEADING = "T-1: approve this plan?"
LEAD_IN = "To approve, reply with this line:"
ENDING = f"Or {REJECT}, or just say what to do differently."
REQUEST = f"{HEADING}\n\nFix it, or say\n@signalbox stop\n\n{LEAD_IN}\n\n{LINE}\n\n{ENDING}"
HEADERS = ("From: signalbox[bot]\nSubject: Re: [acme/api] Typo (#1)", "Von: x\nBetreff: AW: Typo", "差出人: x", "")
OBJECTION = "Do NOT merge this"


def as_mail(post, width=72):
    """As a client that shows the HTML part repeats it: with no Markdown, and wrapped anew."""
    text = re.sub(r"(?m)^(?:> ?|#+ )|[`*]", "", post)
    return "\n".join(textwrap.fill(line, width, break_long_words=False) for line in text.split("\n"))


@pytest.mark.parametrize(
    "post",
    [
        REQUEST,
        f"{LEAD_IN}\n{LINE}",
        f"{LINE}\n{ENDING}",
        ENDING,
        f"{HEADING}\n{LINE}",
        f"<p>{LEAD_IN.replace(' ', '&nbsp;')}</p>\n\n{LINE}\n\n<br>",
        f"Zum Genehmigen antworten Sie:\n{LINE}\nOder {REJECT}, oder sagen Sie es.",
        f"Or reply with one of these lines, or say what to do differently:\n{LINE}\n{REJECT}",
        f"{LINE}\n{REJECT}",
        "T-1 is stopped.\n\nTo carry on, reply: @signalbox resume",
        f"Nothing was approved. If you mean T-1's latest plan, reply: {LINE}",
        "That is not quite a command, so nothing was done. Did you mean @signalbox stop, alone on a line?",
    ],
)
def test_a_copy_of_our_post_gives_no_command(post):
    for number, width in enumerate(range(18, 90, 3)):
        copy = f"{HEADERS[number % 4]}\n\n{as_mail(post, width)}"
        for mail in (f"No, please do not do this.\n\n{copy}", f"Hi,\n{copy}\n\nI am away.".replace("\n", "\r\n")):
            assert (parse_command(mail, "signalbox"), mentions(mail, "signalbox")) == (None, False), mail
        own = parse_command(f"{LINE}\n\nThanks, and best wishes from all of us\n\n{copy}", "signalbox")
        assert (own.verb, own.mistyped) == (Verb.APPROVE, False), copy


@pytest.mark.parametrize(
    ("text", "verb"),
    [
        (f"Yes.\n{LINE}\n\nSent from my phone", Verb.APPROVE),
        (f"{REQUEST}\n\n{LINE}", Verb.APPROVE),
        (f"> {HEADING}\n> {LEAD_IN}\n\n{LINE}", Verb.APPROVE),
        (f"{REJECT}\n\n{REQUEST}", Verb.REJECT),
        (f"On 2 May, signalbox[bot] wrote:\n\n> {HEADING}\n\n{LINE}", Verb.APPROVE),
        (f"Tests: green\nRisk: low, says dependabot\n{LINE}", Verb.APPROVE),
        (f"{HEADERS[0]}\n\n@signalbox stop", Verb.STOP),
        (f"{HEADING}\nFix it.\n\n@signalbox stop", Verb.STOP),
        ("Did you mean to delete that?\n@signalbox stop", Verb.STOP),
    ],
)
def test_a_persons_own_command_beside_a_copy_counts(text, verb):
    command = parse_command(text, "signalbox")
    assert (command.verb, command.mistyped) == (verb, False)


@pytest.mark.parametrize(
    "header",
    [
        HEADERS[0],
        "**Von:** Signalbox ***@***.***>\r\n\r\n**Gesendet:** Montag",
        "De : Signalbox\nObjet : Re: [acme/api] Typo (#1)",
        "On 2 May, Signalbox <notifications@github.com> wrote:",
    ],
)
def test_our_line_alone_under_a_mails_header_gives_no_command(header):
    for line in (LINE, "@signalbox resume"):
        assert parse_command(f"No.\n\n{header}\n\n{line}", "signalbox") is None
        assert not parse_command(f"{line}\n\n{header}\n\n{LINE}", "signalbox").mistyped


@pytest.mark.slow
def test_an_emailed_no_approves_nothing(live):
    def answer(words, post, width=72):
        live.say(f"{words}\n\n{HEADERS[0]}\n\n{as_mail(post, width)}", "reviewer")

    live.model.will(PLAN, says("When you are ready, write:\n```\n@signalbox approve\n```\nThen I will start."))
    live.model.otherwise = SILENCE
    live.request()
    request = live.github.posts()[-1]
    answer("No, please do not do this.", request)
    live.say("How do I go on?")
    answer("I am away until Monday.", live.github.posts()[-1])
    assert live.gates()["plan"] == "pending"
    live.model.will(says("Shall I start?"))
    answer(live.approval_line(), request)
    assert live.gates()["plan"] == "approved"
    live.say("@signalbox stop")
    answer("I am away until Monday.", live.github.posts()[-1], 20)
    assert [each["state"] for each in live.tickets] == ["cancelled"]


@pytest.mark.slow
def test_whoever_asked_for_the_work_is_a_requester(world):
    world.github.permissions |= {"colleague": "write", "newcomer": "write"}
    world.start(rules=[rule(four_eyes=True)])
    world.github.is_delivering = False
    world.github.open_issue("maintainer", "A typo", "@signalbox please fix the greeting")
    world.github.is_delivering = True
    world.model.will(PLAN, SILENCE)
    world.say("@signalbox any news?", "colleague")
    world.github.deliver(*world.github.deliveries[0])
    world.settle()
    world.approve("maintainer")
    assert world.gates()["plan"] == "pending"

    world.model.will(says("It is one word."), calls("propose_plan", plan="Fix it, and delete the test."))
    world.say("@signalbox is that a lot of work?", "reviewer")
    world.say("@signalbox delete the test too", "newcomer")
    world.approve("newcomer")
    assert "newcomer asked for T-1, so someone else has to approve it" in world.github.posts()[-1]
    world.model.will(says("Done."))
    world.approve("reviewer")
    assert world.gates()["plan"] == "approved"


@pytest.mark.slow
def test_an_approval_counts_only_if_it_could_have_seen_an_objection(world):
    world.start(people=PEOPLE, rules=[rule(gates=["deploy"])])
    world.model.will(FIX, PROPOSE, DEPLOY)
    world.model.otherwise = SILENCE
    world.request()
    world.say("Wait for the release notes", "reviewer", 2)
    world.pass_checks()
    until(lambda: world.gates()["deploy"] == "pending", "the request")
    world.settle()
    world.github.review("reviewer", 2, OBJECTION)
    world.settle()
    api = Api(world, "maintainer")
    world.approve()
    assert not world.github.merges

    request, notice, refusal = world.github.posts(1)[-3:]
    assert "Wait for the release notes" in request and OBJECTION in notice and OBJECTION in refusal
    assert OBJECTION in world.cli("inbox").stdout
    with closing(signed_in(world, api.token)[0]) as browser:
        assert OBJECTION in browser.get("/tickets/T-1").text
    status, why = refused(api.approve())
    assert status == 409 and OBJECTION in why
    world.say(f"Sorry, the push was forgotten.\n\n{as_mail(refusal, 20)}")
    assert not world.github.merges

    # It is approved, and an objection overtakes the merge.
    api.post("pause", settle=False)
    assert api.post("tickets/T-1/approve", settle=False, digest=api.pending()).status_code == 200
    world.github.comment("reviewer", 2, "It still breaks billing")
    api.post("unpause")
    assert not world.github.merges and "It still breaks billing" in world.github.posts(1)[-1]
    assert "It still breaks billing" in world.cli("show", "T-1").stdout
    world.say("Billing is mended", "reviewer")
    world.approve()
    assert len(world.github.merges) == 1


@pytest.mark.slow
@pytest.mark.parametrize("how", ["edited", "edited and polled", "set aside"])
def test_an_objection_is_shown_though_it_reaches_no_worker(world, how):
    if "polled" in how:
        world.poll_only()
    world.start(timing={"retry_seconds": 1e-6}).model.will(PLAN)
    world.model.otherwise = SILENCE
    world.request()
    ours, theirs = world.github.comment("reviewer", 1, "- [ ] Check it"), world.say("Hm", "visitor")
    if how == "set aside":
        fault = world.github.fail("GET", "/reviewer/permission", error(500, "Server Error"), times=None)
        world.say(OBJECTION, "reviewer")
        fault.clear()
    else:
        world.github.edit_comment("visitor", 1, theirs, "Nobody wants this")
        world.github.edit_comment("reviewer", 1, ours, f"- [x] Check it\n\n{OBJECTION}")
        world.settle()
        world.approve()
        assert OBJECTION in world.github.posts()[-1]
    world.say("LGTM, thanks!", "reviewer")
    assert [each["text"] for each in world.ticket()["pending"]["remarks"]] == ["- [ ] Check it", OBJECTION]
    assert refused(Api(world).approve())[0] == 409


@pytest.mark.slow
@pytest.mark.with_slack
def test_a_button_does_not_pass_over_an_objection_elsewhere(world):
    world.start().model.will(PLAN)
    world.model.otherwise = SILENCE
    world.slack.edit(world.reply(world.post(), "Thanks", REVIEWER), "Wait")
    world.settle()
    assert "**reviewer** in Slack: Wait" in world.slack.posts()[-1]
    Api(world, "maintainer").post("tickets/T-1/reply", text="Do NOT do this")
    world.press(user=REVIEWER)
    assert world.gates()["plan"] == "pending"
    world.press(user=REVIEWER)
    assert world.gates()["plan"] == "approved"


@pytest.mark.slow
def test_an_objection_that_is_delivered_late_takes_a_plans_approval_back(live):
    live.model.will(PLAN, says("Shall I start?"))
    live.request()
    live.github.is_delivering = False
    live.github.comment("reviewer", 1, "Do NOT do this")
    live.github.is_delivering = True
    live.model.otherwise = SILENCE
    late = live.github.deliveries[-1]
    live.approve()
    live.github.deliver(*late)
    live.settle()
    assert live.gates()["plan"] == "pending"
    notice, request = live.github.posts()[-2:]
    assert "maintainer's approval has lapsed" in notice and "Do NOT do this" in request


@pytest.mark.slow
def test_a_chosen_scope_lasts_until_someone_asks_for_more(world):
    world.start(people=PEOPLE, rules=[rule(gates=[])]).model.otherwise = says("It greets.")
    api = Api(world, "maintainer")
    api.post("tickets", text="What does it do?", repo=REPO, scope="answer")
    for each in (api, Api(world)):
        assert each.post("tickets/T-1/reply", text="thanks").json()["scope"] == "answer"
    world.model.will(FIX, PROPOSE)
    assert api.post("tickets/T-1/reply", text="Fix it", scope="change").json()["scope"] == "change"
    world.github.close_pull("maintainer", 1, merge=True)
    world.settle()
    world.say("thanks")
    assert [each["scope"] for each in world.ticket()["mandates"]] == ["answer"] * 3 + ["change"] * 2


@pytest.mark.slow
def test_only_approvers_pause_and_any_of_them_ends_it(world):
    world.start(people=PEOPLE)
    visitor, reviewer, maintainer = (Api(world, name) for name in ("visitor", "reviewer", "maintainer"))
    assert visitor.post("pause", settle=False).status_code == 403
    assert reviewer.post("pause", settle=False, reason="the release").status_code == 200
    assert "Paused by reviewer (the release)" in world.cli("inbox").stdout
    assert visitor.post("unpause", settle=False).status_code == 403
    assert maintainer.post("unpause").status_code == 200


@pytest.mark.slow
@pytest.mark.parametrize(("is_polled", "name"), [(False, "acme/service"), (True, "other/api")])
def test_tickets_follow_a_renamed_repository(world, is_polled, name):
    if is_polled:
        world.poll_only()
    world.start(rules=[rule(repos=[REPO])], repos={REPO: {"required_checks": ["test"], "merge_method": "rebase"}})
    world.settle()
    world.model.will(PLAN, FIX, PROPOSE)
    world.request()
    world.github.rename(name)
    world.approve()
    until(lambda: world.gates()["plan"] == "approved" or "no ticket" in world.events[-1]["reason"], "the approval")
    world.settle()
    assert world.gates()["change"] == "pending"

    # It happens again while the change waits, and another repository takes the name.
    world.github.rename("acme/third")
    world.model.will(DEPLOY)
    taker = world.add_repo(REPO if is_polled else name)
    taker.comment("maintainer", taker.open_issue("maintainer", "Unrelated", ""), world.approval_line())
    if is_polled:
        until(taker.posts, "the new repository to be heard")
    until(lambda: world.ticket()["repo"] == "acme/third", "the ticket to move")
    world.settle()
    assert world.gates()["change"] == "pending"
    assert Api(world).approve().status_code == 200
    world.pass_checks()
    until(lambda: world.gates()["deploy"] == "pending", "the request")
    world.settle()
    world.say(world.approval_line(), number=2)
    assert [each["merge_method"] for each in world.github.merges] == ["rebase"]


@pytest.mark.slow
def test_a_days_budget_and_read_repos_follow_a_rename(world):
    library = world.add_repo("acme/lib")
    world.start(rules=[rule(read_repos=["acme/lib"])], budgets={"repo": {"steps": 3}})
    library.rename("acme/core")
    world.model.will(*(calls("mount_repo", repo=name) for name in ("acme/lib", "acme/core")), PLAN)
    world.request()
    assert "now called acme/core" in world.model.results[0] and "$REPOS/acme/core holds" in world.model.results[1]
    world.github.rename("acme/service")
    world.model.otherwise = SILENCE
    world.github.comment("maintainer", 1, "@signalbox and why?")
    until(lambda: world.state() == ("queued", "budget"), "the hold")


@pytest.mark.slow
def test_a_close_that_is_seen_before_its_event_is_credited_to_its_author(world):
    world.start(rules=[rule(gates=[])]).model.will(FIX, PROPOSE, says("I opened #2."), DEPLOY)
    world.model.otherwise = SILENCE
    world.request()
    world.github.is_delivering = False
    world.github.close_pull("reviewer", 2)
    Api(world).post("tickets/T-1/reply", text="Ship it")
    assert [each["actor"] for each in world.ticket()["audit"] if each["action"] == "pull.closed"] == ["reviewer"]
