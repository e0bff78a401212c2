from dataclasses import replace

import pytest

from router.failures import Refused, TryLater, Uncertain, Unknowable
from router.messages.posts import Upload
from router.slack import response_urls, uploads
from router.slack.events import read_payload
from router.slack.posting import SlackPoster
from signalbox.demo.serving import Response
from tests.support.builders.slack_attempts import DIGEST, attempt, gate
from tests.support.fakes.faults import DROP
from tests.support.fakes.slack import FakeSlack, buttons_of, footer_of, thread_of
from tests.support.fakes.slack_server import rate_limit
from tests.support.fakes.slack_workspace import BOT, GENERAL, MAINTAINER, OTHER_BOT, REVIEWER, UNJOINED, dm_of
from tickets.models.states import GateState
from tickets.models.writes import GateOutcome, GateRequest, OpenThread, Reaction, Whisper

CODE = [f"line_{number} = {number}" for number in range(1200)]
LONG = "Here it is:\n\n```python\n" + "\n".join(CODE) + "\n```\n\nThat is all."
DIFF = Upload("T-1.diff", "+ naïve\n")


@pytest.fixture
def poster(client):
    return SlackPoster(client, "signalbox", "https://github.com")


@pytest.fixture
def asked(fake):
    return fake.post(MAINTAINER, "a question")


def test_a_reply_goes_to_its_thread_and_unfurls_nothing(run, poster, fake, asked):
    receipt = run(poster.send(attempt(asked, "See https://a.example")))
    [message], [call] = fake.messages(asked), fake.calls("chat.postMessage")
    assert (receipt.ref, call["unfurl_links"], call["unfurl_media"]) == (message["ts"], False, False)
    assert "link_names" not in call


def test_a_long_reply_is_split_with_its_fences_intact(run, poster, fake, asked):
    run(poster.send(attempt(asked, LONG)))
    posts = fake.posts(asked)
    assert [post.count("```") for post in posts] == [2, 2, 2]
    assert [line for post in posts for line in post.split("\n") if line.startswith("line_")] == CODE


def test_a_very_long_reply_is_a_file_and_its_start(run, poster, fake, asked):
    text = f"{LONG}\n\n{LONG}"
    run(poster.send(attempt(asked, text)))
    [(_, uploaded)], [post] = fake.uploads(asked), fake.posts(asked)
    assert uploaded == f"{text}\n"
    assert post.startswith("Here it is:") and post.endswith("are in the file above.**") and post.count("```") == 2


def test_markdown_that_slack_refuses_arrives_as_typed(run, poster, fake, asked):
    text = "\n\n".join(f"# Heading {number}\n\n{'word ' * 30}end" for number in range(40))
    run(poster.send(attempt(asked, text)))
    assert fake.posts(asked) == [text]


@pytest.mark.parametrize("failure", [rate_limit(1), DROP], ids=["refused", "accepted"])
def test_a_reply_that_broke_off_goes_on_where_it_stopped(run, connect, poster, fake, asked, failure):
    reply = attempt(asked, LONG)
    fake.fail("chat.postMessage", failure, containing=f"{reply.key}.1", after_accepting=failure is DROP)
    with pytest.raises((TryLater, Uncertain)):
        run(poster.send(reply))
    restarted = SlackPoster(connect(fake.api_url), "signalbox", "")
    assert run(restarted.find(reply)) is None
    receipt = run(restarted.send(reply))
    keys = [message["metadata"]["event_payload"]["key"] for message in fake.messages(asked)]
    assert keys == [reply.key, f"{reply.key}.1", f"{reply.key}.2"]
    assert run(restarted.find(reply)) == receipt


def test_a_look_up_reads_every_page_and_trusts_only_our_own_messages(run, poster, fake, asked):
    fake.page_size, reply = 2, attempt(asked, "An answer")
    copied = {"event_type": "signalbox_write", "event_payload": {"key": reply.key}}
    for _ in range(5):
        fake.reply(OTHER_BOT, asked, "", metadata=copied)
    assert run(poster.find(reply)) is None
    assert run(poster.send(reply)) == run(poster.find(reply))


def test_a_failed_look_up_is_not_absence(run, poster, fake, asked):
    fake.fail("conversations.replies", Response(500, b""))
    with pytest.raises(TryLater):
        run(poster.find(attempt(asked, "An answer")))


def test_a_new_thread_is_named_by_its_receipt(run, poster, fake):
    opening = attempt(f"slack:{GENERAL}", "Scheduled: a report", OpenThread, {"event_id": 1, "title": "a report"})
    receipt = run(poster.send(opening))
    assert receipt.ref == thread_of(fake.messages(GENERAL)[0]) == run(poster.find(opening)).ref


def test_a_file_shows_above_its_request_however_late_slack_shares_it(run, poster, fake, asked):
    fake.share_after_reads = 2
    run(poster.send(attempt(asked, "Approve?", GateRequest, gate=gate(), upload=DIFF)))
    assert ["files" in message for message in fake.history if message["user"] == BOT] == [True, False]
    assert fake.uploads(asked) == [(DIFF.name, DIFF.content)]


@pytest.mark.parametrize("after_accepting", [False, True])
@pytest.mark.parametrize("step", ["getUploadURL", "upload", "completeUpload", "postMessage"])
def test_a_file_is_shared_once_wherever_the_attempt_broke_off(run, poster, fake, asked, step, after_accepting):
    fake.reply(MAINTAINER, asked, "not yours", files={DIFF.name: b"another"})
    request = attempt(asked, "Approve?", GateRequest, gate=gate(), upload=DIFF)
    fake.fail(step, DROP, after_accepting=after_accepting)
    with pytest.raises((TryLater, Uncertain)):
        run(poster.send(request))
    assert run(poster.find(request)) or run(poster.send(request))
    assert (fake.uploads(asked), fake.posts(asked)) == ([(DIFF.name, DIFF.content)], ["Approve?"])


def test_there_is_no_request_while_its_file_does_not_show(run, poster, fake, asked, monkeypatch):
    monkeypatch.setattr(uploads, "_PAUSES_SECONDS", (0, 0))
    fake.share_after_reads = 9
    with pytest.raises(Uncertain):
        run(poster.send(attempt(asked, "Approve?", GateRequest, gate=gate(), upload=DIFF)))
    assert fake.posts() == []


@pytest.mark.parametrize(
    ("state", "by", "outcome"),
    [
        (GateState.APPROVED, MAINTAINER, f"Approved by <@{MAINTAINER}>."),
        (GateState.REJECTED, "operator", "Rejected by operator."),
        (GateState.SUPERSEDED, MAINTAINER, "but the approval has since lapsed"),
        (GateState.SUPERSEDED, None, "This request has lapsed"),
        (GateState.EXPIRED, None, "nobody decided in time"),
    ],
)
def test_the_outcome_replaces_the_buttons_and_nothing_else(run, poster, fake, asked, state, by, outcome):
    receipt = run(poster.send(attempt(asked, LONG, GateRequest, gate=gate())))
    before, request = fake.posts(asked), fake.request()
    assert {button["value"] for button in buttons_of(request).values()} == {DIGEST}
    assert f"@signalbox approve {DIGEST}" in footer_of(request).split("\n")
    run(poster.send(attempt(asked, LONG, GateOutcome, gate=gate(state, by), edits=receipt.ref)))
    assert fake.posts(asked) == before and not any(map(buttons_of, fake.messages()))
    assert outcome in footer_of(fake.messages()[-1])


def test_reacting_twice_is_no_failure(run, poster, fake, asked):
    for _ in range(2):
        run(poster.send(attempt(asked, kind=Reaction, write={"anchor": asked["ts"]})))
    assert fake.reactions == [(GENERAL, asked["ts"], "eyes")]


def whisper_for(command):
    read_payload(command)
    fields = {"account": MAINTAINER}
    return attempt(f"slack:{command['channel_id']}", "**No** ticket.", Whisper, fields)


@pytest.mark.parametrize(("channel", "text"), [(GENERAL, "**No** ticket."), (UNJOINED, "No ticket.")])
def test_a_command_is_answered_in_any_channel(run, poster, fake, channel, text):
    whisper = whisper_for(fake.command(MAINTAINER, "status", channel))
    run(poster.send(whisper))
    assert (fake.whispered(MAINTAINER), fake.posts()) == ([text], [])
    with pytest.raises(Unknowable):
        run(poster.find(replace(whisper, is_uncertain=True)))


def test_a_command_that_another_process_took_is_answered_by_dm(run, poster, fake, monkeypatch):
    monkeypatch.setattr(response_urls, "_newest", {})
    run(poster.send(attempt(f"slack:{UNJOINED}", "No ticket.", Whisper, {"account": REVIEWER})))
    assert fake.posts(dm_of(REVIEWER)) == ["No ticket."]


def test_a_response_url_on_another_host_is_not_called(run, poster, fake):
    elsewhere = FakeSlack()
    try:
        with pytest.raises(Refused, match="not_in_channel"):
            run(poster.send(whisper_for(elsewhere.command(MAINTAINER, "status", UNJOINED))))
        assert elsewhere.requests == []
    finally:
        elsewhere.close()
