import json

import pytest

from signalbox.demo.script import says
from tests.support.fakes.github.keys import become_app
from tests.support.fakes.slack_workspace import GUEST, MAINTAINER, REVIEWER
from tests.support.rig.slack_world import slack_rule
from tests.support.rig.waiting import until
from tests.support.rig.world import FIX, PLAN, PROPOSE, rule

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]


def test_only_active_members_of_a_team_ask_and_approve(world, monkeypatch):
    become_app(world, monkeypatch)
    team = world.github.teams["acme/core"] = {"maintainer": "active", "reviewer": "active", "visitor": "pending"}
    world.start(
        rules=[rule(senders=["team:acme/core"]), rule(name="hidden", senders=["team:acme/secret"], text="hush")]
    )
    world.model.will(PLAN, FIX, PROPOSE)
    world.request()
    del team["reviewer"]
    for login in ("visitor", "reviewer"):
        world.approve(login)
        assert (world.last_event(login)["decision"], world.gates()["plan"]) == ("dropped", "pending")
    world.approve()
    assert world.gates()["plan"] == "approved"
    assert {"permissions": {"members": "read"}} in [each.body for each in world.github.writes]

    world.github.open_issue("visitor", "Quiet", "@signalbox hush")
    until(lambda: "acme/secret does not exist, or is hidden" in world.last_event("visitor")["reason"])
    assert world.last_event("visitor")["decision"] == "pending"
    saved = world.folder / "saved.json"
    saved.write_text(json.dumps(world.github.deliveries[0][1]))
    assert "whether maintainer is in the team acme/core" in world.cli("observe", saved, "--json").stdout


def test_a_user_group_covers_its_full_members_while_it_is_enabled(world):
    group = {"id": "S0CORE", "handle": "core", "date_delete": 0, "users": [MAINTAINER, GUEST]}
    world.slack.groups.append(group)
    world.slack.scopes.add("usergroups:read")
    world.start(rules=[slack_rule(senders=["slack-group:S0CORE"]), rule(senders=["slack-group:S0CORE"])])
    world.model.otherwise = says("It greets.")
    for user in (MAINTAINER, REVIEWER, GUEST):
        world.post(user=user)
    world.request()
    assert [ticket["requester"] for ticket in world.tickets] == [MAINTAINER, "maintainer"]
    group["date_delete"] = 1_700_000_000
    world.post()
    assert len(world.tickets) == 2
    world.slack.groups.clear()
    world.github.open_issue("maintainer", "Again", "@signalbox hello")
    until(lambda: "no user group S0CORE" in world.last_event("maintainer")["reason"])
    assert world.last_event("maintainer")["decision"] == "pending"
