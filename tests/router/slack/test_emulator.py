"""Success paths against an independent Slack.

It has no Socket Mode, buttons, slash commands or `users.conversations`, and it takes any block.
"""

from datetime import timedelta

import pytest

from adapters import clock
from router.messages.posts import Upload
from router.slack import reads
from router.slack.files import file_text
from router.slack.history import RateLimitedReader, written_since
from router.slack.manifest import BOT_SCOPES
from router.slack.posting import SlackPoster
from rules.events import Exposure
from tests.support.builders.slack_attempts import attempt, gate
from tests.support.fakes.slack import buttons_of, footer_of, markdown_of
from tests.support.rig.emulator import Emulator
from tickets.models.states import GateState
from tickets.models.writes import GateOutcome, GateRequest, OpenThread, Reaction, Whisper

pytestmark = pytest.mark.slow

BOT, BOT_TOKEN, PERSON_TOKEN = "U0EMULATED", "xoxb-emulated", "xoxp-emulated"


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    app = {"client_id": "1.1", "client_secret": "unused", "name": "Signalbox", "redirect_uris": []}
    slack = {
        "strict_scopes": True,  # so that every call proves BOT_SCOPES enough for it
        "users": [{"name": "member"}],
        "oauth_apps": [app | {"bot_id": "B0EMULATED", "bot_user_id": BOT, "scopes": BOT_SCOPES}],
        "tokens": [
            {"token": BOT_TOKEN, "type": "bot", "user_id": BOT, "bot_id": "B0EMULATED", "scopes": BOT_SCOPES},
            {"token": PERSON_TOKEN, "user": "member"},
        ],
    }
    emulator = Emulator(tmp_path_factory.mktemp("emulator"), {"slack": slack}, "slack")
    yield emulator
    emulator.stop()


@pytest.fixture
def member(emulator):
    with emulator.as_user(PERSON_TOKEN) as http:

        def call(method, **arguments):
            answer = http.post(f"/api/{method}", json=arguments).json()
            assert answer["ok"], answer
            return answer

        yield call


@pytest.fixture
def client(connect, emulator):
    return connect(f"{emulator.url}/api/", BOT_TOKEN)


@pytest.fixture
def poster(client):
    return SlackPoster(client, "signalbox", "https://github.com")


@pytest.fixture
def channel(member, request):
    created = member("conversations.create", name=request.node.name[:70])["channel"]["id"]
    member("conversations.invite", channel=created, users=BOT)
    return created


@pytest.fixture
def asked(member, channel):
    return {"channel": channel, "ts": member("chat.postMessage", channel=channel, text="a question")["ts"]}


def replies(member, asked):
    return member("conversations.replies", **asked)["messages"][1:]


def test_people_and_places_are_looked_up(run, client, member, channel):
    person = member("auth.test")["user_id"]
    private = member("conversations.create", name="private", is_private=True)["channel"]["id"]
    member("conversations.invite", channel=private, users=BOT)
    dm = member("conversations.open", users=BOT)["channel"]["id"]
    assert [run(reads.membership(client, each)) for each in (person, run(client.own_id()))] == ["member", "bot"]
    found = [run(reads.exposure(client, each)) for each in (channel, private, dm)]
    assert found == [Exposure.TEAM, Exposure.CLOSED, Exposure.DIRECT]


def test_a_long_reply_is_posted_once_and_found_again(run, poster, member, asked):
    reply = attempt(asked, "\n\n".join(f"Paragraph {number} is **here**." for number in range(500)))
    assert run(poster.find(reply)) is None
    assert run(poster.send(reply)) == run(poster.find(reply)) == run(poster.send(reply))
    assert "\n\n".join(map(markdown_of, replies(member, asked))) == reply.text


def test_a_request_follows_its_file_and_is_updated_in_place(run, client, poster, member, asked):
    request = attempt(asked, "Approve?", GateRequest, gate=gate(), upload=Upload("T-1.diff", "+ naïve\r\n"))
    receipt = run(poster.send(request))
    shared, message = replies(member, asked)
    assert list(buttons_of(message)) == ["Approve", "Reject"]
    assert run(file_text(client, shared["files"][0]["id"])) == "+ naïve\n"
    outcome = attempt(asked, "Approve?", GateOutcome, gate=gate(GateState.APPROVED, "operator"), edits=receipt.ref)
    run(poster.send(outcome))
    _, message = replies(member, asked)
    assert (buttons_of(message), footer_of(message)) == ({}, "Approved by operator.")
    assert run(poster.find(request)) == receipt


def test_a_thread_is_started_and_found_again(run, poster, member, channel):
    opening = attempt(f"slack:{channel}", "Scheduled", OpenThread, {"event_id": 1, "title": "Scheduled"})
    receipt = run(poster.send(opening))
    newest = member("conversations.history", channel=channel)["messages"][0]
    assert receipt.ref == f"slack:{channel}:{newest['ts']}" == run(poster.find(opening)).ref


def test_a_reaction_shows_and_a_whisper_does_not(run, poster, member, asked):
    for _ in range(2):
        run(poster.send(attempt(asked, kind=Reaction, write={"anchor": asked["ts"]})))
    run(poster.send(attempt(asked, "Only you.", Whisper, {"account": member("auth.test")["user_id"]})))
    [message] = member("conversations.replies", **asked)["messages"]
    assert [(each["name"], each["users"]) for each in message["reactions"]] == [("eyes", [BOT])]


def test_missed_messages_are_read_in_order(run, client, member, channel, asked):
    member("chat.postMessage", channel=channel, thread_ts=asked["ts"], text="a reply")
    member("chat.postMessage", channel=channel, text="another question")
    found = run(written_since(RateLimitedReader(client), channel, clock.now() - timedelta(minutes=1), []))
    assert [message["text"] for message in found if "subtype" not in message] == [
        "a question",
        "a reply",
        "another question",
    ]
