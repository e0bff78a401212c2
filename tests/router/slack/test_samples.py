"""Public example deliveries: recordings, and templates that hold every field but no values."""

import json
from collections import Counter

import pytest

from router.slack.events import is_from_slack
from signalbox.config.model import load_config
from signalbox.observe import observe
from tests.support.fakes.slack import http_body
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER
from tests.support.rig.parts import sample_payloads
from tests.support.rig.slack_world import slack_rule

pytestmark = pytest.mark.with_slack


@pytest.fixture
def folder():
    return sample_payloads().with_name("slack")


def deliveries(folder):
    for file in sorted(folder.rglob("*.json")):
        saved = json.loads(file.read_text())
        if file.parent.name == "replay":  # several deliveries, beside notes on the recording
            yield from (each for each in saved.values() if isinstance(each, dict) and is_from_slack(each))
        else:
            yield saved


def test_every_sample_gets_a_2xx_and_a_reason(world, folder):
    world.start(mode="observe", rules=[slack_rule(mention=None)], slack={"catch_up_seconds": 0})
    samples = list(deliveries(folder))
    for number, sample in enumerate(samples):
        sample.pop("response_url", None)  # it names the real Slack
        for name in sample.keys() & {"event_id", "trigger_id"}:  # some were anonymised to the same one
            sample[name] = f"id-{number}"
        if isinstance(user := sample.get("event", {}).get("user"), str):
            world.slack.add_user(user)
    assert [world.slack.send_http(http_body(sample)).status_code for sample in samples] == [200] * len(samples)
    world.settle()
    events = world.events
    print(len(samples), "samples:", Counter(event["decision"].value for event in events))
    assert len(events) == len(samples) > 90
    assert all(event["reason"] and event["decision"] != "pending" for event in events)
    assert [event for event in events if event["error"] and event["sender"]] == []  # only the empty templates
    assert world.slack.writes == []


def test_observe_reads_every_sample(world, folder):
    world.configure(rules=[slack_rule(mention=None)])
    reports = observe([folder], None, load_config(world.folder / "signalbox.toml"))
    assert len(reports) == len(list(deliveries(folder)))
    assert all(report["source"] == "slack" and report["reason"] for report in reports)


def test_observe_reads_each_form_that_a_delivery_can_be_saved_in(world):
    slack = world.slack
    world.configure(rules=[slack_rule(senders=[f"slack:{MAINTAINER}"])])
    mention = slack.callback(slack.post(MAINTAINER, "@signalbox why?"))
    saved = {
        "event.json": http_body(mention),
        "envelope.json": json.dumps({"envelope_id": "1", "type": "events_api", "payload": mention}).encode(),
        "command.txt": http_body(slack.command(MAINTAINER, "why?", GENERAL)) + b"\n",
    }
    for name, body in saved.items():
        (world.folder / name).write_bytes(body)
    reports = observe([world.folder / name for name in saved], None, load_config(world.folder / "signalbox.toml"))
    assert [report["decision"] for report in reports] == ["opened", "duplicate", "opened"]
