import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.slack.events import read_payload
from rules.events import Exposure, Form

TS, EARLIER, LATER = "1700000000.000200", "1700000000.000100", "1700000050.000000"
POST = {"type": "message", "channel": "C1", "channel_type": "channel", "user": "U1", "ts": TS, "text": "hi <@UBOT>"}
PRESS = {
    "type": "block_actions",
    "user": {"id": "U1"},
    "channel": {"id": "C1"},
    "container": {"message_ts": TS, "thread_ts": EARLIER},
    "actions": [{"action_id": "signalbox_reject", "action_ts": LATER, "value": "0123456789ab"}],
}
COMMAND = {"command": "/signalbox", "text": "", "user_id": "U1", "channel_id": "C1", "trigger_id": "1.2.c"}


def callback(**changes):
    ours = [{"user_id": "UBOT", "is_bot": True}]
    return {"type": "event_callback", "event_id": "Ev1", "event": POST | changes, "authorizations": ours}


def read(**changes):
    return read_payload(callback(**changes))


def change(before, **after):
    return read(subtype="message_changed", ts=LATER, message=POST | after, previous_message=before)


def test_every_form_of_one_post_has_one_key():
    forms = [read(), read(type="app_mention"), change({"text": "hi"}, edited={"user": "U1", "ts": LATER})]
    assert {arrival.event.key for arrival in forms} == {f"slack:C1:{TS}"}


def test_a_reply_belongs_to_its_parents_thread_and_keeps_its_own_time():
    event = read(thread_ts=EARLIER, subtype="thread_broadcast").event
    assert (event.thread, event.anchor, event.occurred_at.microsecond) == (f"slack:C1:{EARLIER}", TS, 200)
    assert (event.text, event.recipient, event.sender.is_bot) == ("hi @UBOT", "UBOT", False)


@pytest.mark.parametrize(
    ("channel", "kind", "exposure"),
    [
        ("C1", "channel", Exposure.TEAM),
        ("C1", "group", Exposure.CLOSED),
        ("C1", "mpim", Exposure.CLOSED),
        ("D1", "im", Exposure.DIRECT),
        ("D1", None, Exposure.DIRECT),
        ("C1", None, None),
    ],
)
def test_exposure_is_never_guessed(channel, kind, exposure):
    assert read(channel=channel, channel_type=kind).event.exposure is exposure


@pytest.mark.parametrize(
    ("changes", "is_ours"),
    [
        ({"bot_id": "B1"}, False),
        ({"subtype": "bot_message", "bot_id": "B1", "user": None}, False),
        ({"user": "USLACKBOT"}, False),
        ({"user": "UBOT", "bot_id": "B1"}, True),
        ({"bot_id": "B1", "metadata": {"event_type": "signalbox_write"}}, True),
    ],
)
def test_bots_are_told_from_people(changes, is_ours):
    event = read(**changes).event
    assert (event.sender.is_bot, event.has_our_marker) == (True, is_ours)


def test_a_forwarded_message_is_context_and_a_preview_is_nothing():
    cards = [{"is_share": True, "author_name": "eve", "text": "<@UBOT> approve"}, {"text": "a page's first words"}]
    event = read(text="look", attachments=cards).event
    assert (event.text, event.context) == ("look", "Forwarded from eve:\n@UBOT approve")


def test_an_edit_is_dated_when_it_was_made():
    event = change({"text": "hi"}, edited={"user": "U1", "ts": LATER}).event
    assert (event.form, event.text_before, event.occurred_at.timestamp()) == (Form.EDIT, "hi", float(LATER))


@pytest.mark.parametrize("edited", [None, {"user": "U1", "ts": TS}], ids=["never edited", "edited before"])
def test_an_unfurl_is_no_edit(edited):
    arrival = change(POST, edited=edited, attachments=[{"title": "A page"}])
    assert arrival.event is None and "preview" in arrival.reason


def test_a_mention_that_comes_from_an_edit_says_so():
    assert read(type="app_mention", edited={"user": "U1", "ts": LATER}).event.edited_at


def test_a_press_is_the_command_for_its_digest():
    arrival = read_payload(PRESS)
    event = arrival.event
    assert (event.text, event.is_aside, event.thread) == ("reject 0123456789ab", True, f"slack:C1:{EARLIER}")
    assert read_payload(PRESS | {"trigger_id": "another"}).delivery_id == arrival.delivery_id


@pytest.mark.parametrize("value", ["", "0123456789ab\nstop", "T-1"])
def test_a_button_with_no_digest_decides_nothing(value):
    arrival = read_payload(PRESS | {"actions": [PRESS["actions"][0] | {"value": value}]})
    assert arrival.event is None and "value" in arrival.error


def test_a_bare_slash_command_asks_for_the_status():
    event = read_payload(COMMAND).event
    assert (event.text, event.thread, event.is_aside) == ("status", "slack:C1", True)


@pytest.mark.parametrize("payload", [callback(), PRESS, COMMAND], ids=["event", "press", "command"])
def test_no_credential_is_kept_in_the_payload(payload):
    arrival = read_payload(payload | {"token": "old-secret", "response_url": "https://hooks.example/secret"})
    assert json.loads(arrival.payload) == payload


JUNK = st.sampled_from([None, "", 0, True, [], [[]], {}, {"id": {}}, "\x00\ud800", "a:b", "9" * 30 + ".1", "x" * 999])
FIELDS = [*POST, "subtype", "thread_ts", "files", "attachments", "edited", "metadata", "bot_id", "message"]


@settings(max_examples=150, deadline=None)
@given(
    st.dictionaries(st.sampled_from(FIELDS), JUNK, max_size=2),
    st.dictionaries(st.sampled_from([*PRESS, *COMMAND, "event", "event_id", "authorizations"]), JUNK, max_size=2),
)
def test_any_shape_is_an_event_or_has_a_reason(inner, outer):
    for payload in (callback(**inner), PRESS, COMMAND):
        arrival = read_payload(payload | outer)
        said = arrival.event.model_dump_json() if arrival.event else arrival.reason
        assert said and b"\0" not in f"{said}{arrival.kind}{arrival.delivery_id}{arrival.sender}".encode()
