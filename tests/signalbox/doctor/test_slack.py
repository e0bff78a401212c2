import os

import pytest

from tests.support.fakes.slack_server import APP_TOKEN, BOT_TOKEN
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER, PRIVATE, RANDOM, UNJOINED
from tests.support.harnesses.command import doctor, signalbox, troubles, write_config

RULE = {
    "name": "team",
    "source": "slack",
    "channels": [GENERAL, PRIVATE, "dm"],
    "senders": [MAINTAINER, "slack:members"],
}


@pytest.fixture
def configure(slack):
    def configure(**tables):
        write_config(**{"slack": {"api_url": slack.api_url}, "rules": [RULE], **tables})

    os.environ.update(SIGNALBOX_SLACK_BOT_TOKEN=BOT_TOKEN, SIGNALBOX_SLACK_APP_TOKEN=APP_TOKEN)
    configure()
    return configure


def only_trouble(name, status="failed"):
    findings = doctor()
    assert troubles(findings, "slack") == {f"slack {name}": status}
    return "{detail}; {fix}".format(**findings[f"slack {name}"])


def test_a_sound_set_up_passes_without_a_post_or_a_socket(slack, configure):
    findings = doctor()
    checks = [each["check"] for each in findings.values() if each["section"] == "slack" and each["status"] == "ok"]
    assert checks == ["bot token", "events", "scopes", "members", GENERAL, PRIVATE]
    assert not slack.writes and not slack.connections_made  # a second socket would take events from the daemon


def test_no_token_fails_only_where_slack_is_used():
    write_config()
    assert doctor()["slack bot token"]["status"] == "skipped"
    write_config(rules=[RULE])
    assert "SIGNALBOX_SLACK_BOT_TOKEN" in only_trouble("bot token")


@pytest.mark.parametrize(("token", "check", "name"), [(BOT_TOKEN, "bot token", "BOT"), (APP_TOKEN, "events", "APP")])
def test_each_token_is_judged_apart(slack, configure, token, check, name):
    slack.tokens.remove(token)
    assert f"SIGNALBOX_SLACK_{name}_TOKEN" in only_trouble(check)


def test_swapped_tokens_do_not_hide_github(configure, configure_github, slack):
    configure_github(slack={"api_url": slack.api_url})
    os.environ["SIGNALBOX_SLACK_BOT_TOKEN"] = APP_TOKEN
    findings = doctor()
    assert "xoxb-" in findings["slack tokens"]["fix"] and findings["github credential"]["status"] == "ok"


def test_events_need_an_app_token_or_a_signing_secret(configure):
    del os.environ["SIGNALBOX_SLACK_APP_TOKEN"]
    assert "connections:write" in only_trouble("events")
    os.environ["SIGNALBOX_SLACK_SIGNING_SECRET"] = "secret"
    assert "over HTTP" in doctor()["slack events"]["detail"]


def test_missing_scopes(slack, configure):
    slack.scopes -= {"chat:write", "files:read"}
    assert "lacks chat:write, files:read" in only_trouble("scopes")


@pytest.mark.parametrize(
    ("channel", "change", "said"),
    [
        (GENERAL, {"is_member": False}, "not in #general; type /invite @signalbox"),
        (PRIVATE, {"is_member": False}, "or it is private"),
        (GENERAL, {"is_archived": True}, "#general is archived"),
    ],
)
def test_a_channel_that_it_cannot_use(slack, configure, channel, change, said):
    slack.channels[channel] |= change
    assert said in only_trouble(channel)


def test_channels_that_are_reported_to_count_and_barred_ones_do_not(configure):
    bar = {"name": "bar", "channels": ["C0BARRED0"], "senders": ["anyone"], "action": "drop"}
    red = {"name": "red", "events": ["ci.failed"], "senders": [MAINTAINER], "report_to": RANDOM}
    daily = {"name": "daily", "cron": "0 9 * * *", "prompt": "Report.", "report_to": UNJOINED}
    configure(rules=[bar, red], schedules=[daily])
    findings = doctor()
    assert troubles(findings, "slack") == {f"slack {UNJOINED}": "failed"} and f"slack {RANDOM}" in findings


def test_a_mistyped_member(configure):
    configure(people={"someone": {"slack": "U0NOBODY0"}})
    assert "U0NOBODY0: no active member" in only_trouble("members")


def test_what_slack_says_is_printed_as_text(slack, configure):
    slack.channels[GENERAL]["name"] = f"\x1b]0;x\x07[red]a\nFAIL {BOT_TOKEN}"
    assert r"the app is in #\x1b]0;x\x07[red]a FAIL [redacted]" in signalbox("doctor").out
