import json

import pytest

from signalbox.demo.script import calls, says
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import SILENCE, rule

pytestmark = pytest.mark.slow


@pytest.mark.usefixtures("installed")
def test_sigterm_hands_a_running_ticket_over_at_once(sandboxed):
    world = sandboxed.start_process(timing={"lease_seconds": 600})
    world.model.will(calls("shell", command='touch "$SCRATCH/started"; sleep 600'), says("Carried on."))
    world.github.open_issue("maintainer", "A job", "@signalbox do it")
    until(lambda: list(world.worker_data.glob("workspaces/*/scratch/started")))
    assert world.daemon.stop() == 0
    assert world.daemon.log[-1]["event"] == "daemon.stopped"
    assert world.state()[0] == "queued"
    world.start().settle()
    assert world.github.posts() == ["Carried on."]


def test_with_no_model_it_observes_and_says_what_to_set(sandboxed):
    world = sandboxed.start_process(models=None)
    world.request()
    assert "set ANTHROPIC_API_KEY or OPENAI_API_KEY" in world.daemon.logged("setup.model")[0]["fix"]
    [event] = json.loads(world.cli("events", "--json").stdout)
    assert (event["decision"], event["observed"], event["ticket"]) == ("opened", True, None)
    assert world.github.writes == []


def test_going_back_to_observe_holds_what_was_waiting_to_be_sent(live):
    live.reach_change_gate()
    live.start(mode="observe")
    live.github.requests.clear()
    live.cli("approve", "T-1")
    live.github.comment("maintainer", 1, "@signalbox status")
    until(lambda: live.events[-1]["decision"] == "command")
    live.daemon.stop()
    assert (live.github.writes, live.branches) == ([], [])
    live.model.will(SILENCE)
    live.start(mode="live").settle()
    assert len(live.branches) == 1


def test_it_refuses_to_be_live_without_a_sandbox(world):
    world.configure(mode="observe", rules=[rule(mode="live")])
    done = world.cli("serve")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert 'worker.sandbox = "none"' in done.stderr


def test_a_port_in_use_is_one_line_with_the_fix(world):
    address = world.github.url.removeprefix("http://")
    world.configure(mode="observe", listen=address)
    expected = f"signalbox: cannot listen on {address}: Address already in use; change `listen` in the config\n"
    assert world.cli("serve").stderr == expected


@pytest.mark.parametrize(
    ("unset", "slack_token", "rules", "warnings"),
    [
        (["WEBHOOK_SECRET"], None, [rule()], []),
        (["WEBHOOK_SECRET", "TOKEN"], "xoxb-a-token", [slack_rule(repos=None, scope="answer")], []),
        (["WEBHOOK_SECRET", "TOKEN"], "xoxb-a-token", [slack_rule()], ["setup.github"]),
        ([], None, [slack_rule()], ["setup.slack"]),
    ],
    ids=["only GitHub, polled", "only Slack", "Slack with a repository", "a Slack rule with no token"],
)
def test_it_warns_only_about_a_service_that_the_team_uses(world, monkeypatch, unset, slack_token, rules, warnings):
    for name in unset:
        monkeypatch.delenv(f"SIGNALBOX_GITHUB_{name}")
    if slack_token:
        monkeypatch.setenv("SIGNALBOX_SLACK_BOT_TOKEN", slack_token)
        monkeypatch.setenv("SIGNALBOX_SLACK_SIGNING_SECRET", "a-signing-secret")
    world.configure(github={"poll_seconds": 3600})
    world.start(rules=rules, repos=None, slack={"api_url": world.github.url, "catch_up_seconds": 0})
    assert [entry["event"] for entry in world.daemon.log if entry["event"].startswith("setup.")] == warnings


def test_it_warns_when_github_has_neither_a_webhook_nor_polling(world):
    world.poll_only(seconds=0).start()
    assert "no event from GitHub can arrive" in world.daemon.logged("setup.webhook")[0]["fix"]
