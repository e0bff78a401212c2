import os

import pytest

from tests.support.fakes.slack_server import APP_TOKEN, BOT_TOKEN
from tests.support.fakes.slack_workspace import GUEST, MAINTAINER
from tests.support.harnesses.command import doctor, troubles, write_config
from tests.support.harnesses.init import CONFIG, GITHUB, GITHUB_MANIFEST, SLACK, SLACK_MANIFEST, init, read
from tests.support.rig.world import REPO, rule


def test_the_apps_ask_for_members_only_once_the_config_names_a_team_or_group():
    def asked():
        scopes = read(SLACK_MANIFEST)["oauth_config"]["scopes"]["bot"]
        return read(GITHUB_MANIFEST)["default_permissions"].get("members"), "usergroups:read" in scopes

    init(*GITHUB, *SLACK)
    assert asked() == (None, False)
    CONFIG.write_text(CONFIG.read_text() + '[[rules]]\nname = "a"\nsenders = ["team:acme/core", "slack-group:S0CORE"]')
    init("--force")
    assert asked() == ("read", True)


@pytest.mark.slow
def test_doctor_reads_each_team(github, configure_github):
    configure_github(as_app=True, rules=[rule(repos=[REPO], senders=["team:acme/core", "team:acme/typo"])])
    github.teams["acme/core"], github.org_permissions = {"maintainer": "active"}, {}
    findings = doctor()
    assert "lacks Members (read)" in findings["github permissions"]["detail"]
    assert "grant it Members (read)" in findings["github team acme/core"]["fix"]
    github.org_permissions = {"members": "read"}
    findings = doctor()
    assert findings["github team acme/core"]["detail"] == "core, with 1 member"
    assert "does not exist, or is hidden" in findings["github team acme/typo"]["detail"]


@pytest.mark.slow
def test_doctor_reads_each_group_and_points_out_a_guest(slack):
    os.environ.update(SIGNALBOX_SLACK_BOT_TOKEN=BOT_TOKEN, SIGNALBOX_SLACK_APP_TOKEN=APP_TOKEN)
    senders = [MAINTAINER, GUEST, "slack-group:S0CORE"]
    write_config(slack={"api_url": slack.api_url}, rules=[{"name": "a", "source": "slack", "senders": senders}])
    slack.groups.append({"id": "S0CORE", "handle": "core", "date_delete": 1, "users": [MAINTAINER]})
    assert "lacks usergroups:read" in doctor()["slack scopes"]["detail"]
    slack.scopes.add("usergroups:read")
    findings = doctor()
    assert troubles(findings, "slack") == {"slack members": "warning", "slack group S0CORE": "warning"}
    assert findings["slack members"]["detail"] == f"{GUEST} is guest00, a guest"
