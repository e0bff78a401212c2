import os
from contextlib import closing

import pytest

from signalbox.demo.serving import Response
from tests.support.fakes.faults import error
from tests.support.fakes.git_http import GitHttpServer, GitResponse
from tests.support.fakes.github.apps import ALL_EVENTS, USUAL_PERMISSIONS
from tests.support.harnesses.command import doctor, troubles, write_config
from tests.support.rig.world import REPO, rule

HOOK = "https://bot.example.com/webhooks/github"


def only_trouble(name, status="failed"):
    findings = doctor()
    assert troubles(findings, "github") == {f"github {name}": status}
    return "{detail}; {fix}".format(**findings[f"github {name}"])


@pytest.fixture
def git_server(github, remotes):
    with closing(GitHttpServer(remotes[0], github.tokens)) as server:
        yield server


@pytest.mark.parametrize("as_app", [False, True])
def test_a_sound_set_up_passes_and_nothing_is_written(github, configure_github, git_server, as_app):
    configure_github(as_app=as_app, site={"git_url": git_server.url})
    findings = doctor()
    assert not troubles(findings, "github") and findings[f"github {REPO} git"]["detail"] == "can fetch and push"
    assert "polling every 30 s" in findings["github events"]["detail"]
    assert all(request.path.endswith("/access_tokens") for request in github.writes)
    assert not any(request.is_push for request in git_server.requests)
    assert github.remote.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_no_credential_fails_only_where_a_rule_needs_one():
    write_config(rules=[rule(action="drop", repos=[REPO])])
    assert doctor()["github credential"]["status"] == "skipped"
    write_config(rules=[rule()])
    assert "init --create-app" in only_trouble("credential")


@pytest.mark.parametrize(
    ("as_app", "name", "value", "said"),
    [
        (False, "TOKEN", "ghp_expired", "SIGNALBOX_GITHUB_TOKEN"),
        (True, "APP_ID", "8", "clock"),
        (True, "PRIVATE_KEY", "BEGIN PRIVATE KEY", "not an RSA private key"),
        (True, "TOKEN", "ghp_both", "unset one"),
    ],
)
def test_a_bad_credential(configure_github, as_app, name, value, said):
    configure_github(as_app=as_app)
    os.environ[f"SIGNALBOX_GITHUB_{name}"] = value
    assert said in only_trouble("credential")


def test_a_token_of_someone_who_makes_requests(github, configure_github):
    github.login = "Maintainer"
    configure_github(people={"me": {"github": "maintainer"}})
    credential = doctor()["github credential"]
    assert credential["status"] == "ok" and "Maintainer. Signalbox writes as them" in credential["detail"]


def test_a_classic_token_without_its_scope(github, configure_github):
    github.token_scopes = "gist, read:org"
    configure_github()
    assert "scope repo" in only_trouble("permissions")


def test_a_fine_grained_token_is_tried(github, configure_github):
    github.token_scopes = None
    github.fail("GET", "/status$", error(403, "Resource not accessible by personal access token"))
    configure_github()
    assert "lacks Commit statuses (read)" in only_trouble(REPO)


def test_an_app_that_lacks_a_permission_is_told_once(github, configure_github):
    github.app_permissions["pull_requests"] = "read"
    configure_github(as_app=True)
    said = only_trouble("permissions")
    assert "Pull requests (write)" in said and "/organizations/acme/settings/apps/signalbox/permissions" in said


def test_an_installation_that_has_not_accepted_a_permission(github, configure_github):
    github.accepted_permissions = USUAL_PERMISSIONS | {"contents": "read"}
    configure_github(as_app=True)
    assert "/settings/installations/70" in only_trouble(REPO)


@pytest.mark.parametrize(("repos", "check"), [([REPO], REPO), (["acme/*"], "patterns")])
def test_an_app_that_is_not_installed(github, configure_github, repos, check):
    configure_github(as_app=True, rules=[rule(repos=repos)])
    assert doctor()[f"github {check}"]["status"] == "ok"
    github.is_installed = False
    assert "/installations/new" in only_trouble(check)


def test_one_missing_repository_hides_no_other(configure_github):
    configure_github(rules=[rule(repos=["acme/gone", REPO])])
    findings = doctor()
    assert troubles(findings, "github") == {"github acme/gone": "failed"} and f"github {REPO} git" in findings


@pytest.mark.parametrize(
    ("change", "said"), [({"archived": True}, "archived"), ({"full_name": "acme/new"}, "acme/new")]
)
def test_a_repository_that_is_not_what_it_was(github, configure_github, change, said):
    github.fail("GET", f"{REPO}$", Response(200, github.repository | change))
    configure_github()
    assert said in only_trouble(REPO)


def test_read_permission_on_a_public_repository_is_everybody(configure_github):
    configure_github(rules=[rule(repos=[REPO], senders=["permission:read"])])
    assert "everybody" in only_trouble(REPO, "warning")


@pytest.mark.parametrize(("service", "said"), [("upload-pack", "may read Contents"), ("receive-pack", "not push")])
def test_git_is_tried_apart_from_the_api(configure_github, git_server, service, said):
    git_server.intercept = lambda request: GitResponse(403) if service in request.target else None
    configure_github(site={"git_url": git_server.url})
    assert said in only_trouble(f"{REPO} git")


def test_a_rule_that_only_answers_needs_no_push(github, configure_github, git_server):
    github.app_permissions["contents"] = "read"
    git_server.intercept = lambda request: GitResponse(403) if "receive-pack" in request.target else None
    configure_github(as_app=True, site={"git_url": git_server.url}, rules=[rule(repos=[REPO], scope="answer")])
    assert not troubles(doctor(), "github")


@pytest.mark.parametrize(
    ("workflows", "status", "said"),
    [
        ({"deploy.yml": ("active", "on: [push, workflow_dispatch]")}, "ok", "can be dispatched"),
        ({}, "failed", "there is no .github/workflows/deploy.yml"),
        ({"deploy.yml": ("disabled_manually", "on: workflow_dispatch")}, "failed", "disabled manually"),
        ({"deploy.yml": ("active", "on: push\n# workflow_dispatch")}, "failed", "cannot be dispatched"),
    ],
)
def test_the_deploy_workflow(github, configure_github, workflows, status, said):
    github.workflows = workflows
    configure_github(repos={REPO: {"deploy": {"workflow": "deploy.yml"}}})
    finding = doctor()[f"github {REPO} deploy"]
    assert finding["status"] == status and said in finding["detail"]


def test_the_deploy_environment(github, configure_github):
    configure_github(as_app=True, repos={REPO: {"deploy": {"environment": "eu west"}}})
    assert troubles(doctor(), "github") == {"github permissions": "failed", f"github {REPO} deploy": "warning"}
    github.environments.add("eu west")
    github.app_permissions["deployments"] = "write"
    assert not troubles(doctor(), "github")


@pytest.mark.parametrize(
    ("has_secret", "app", "status", "said"),
    [
        (True, {}, "ok", f"by webhook to {HOOK}, and by polling every 300 s"),
        (True, {"hook_url": None}, "failed", "no webhook"),
        (True, {"hook_url": "https://bot.example.com/"}, "failed", "make it end in /webhooks/github"),
        (True, {"app_events": ALL_EVENTS[1:]}, "failed", "is not sent issues"),
        (True, {"app_events": [each for each in ALL_EVENTS if each != "push"]}, "warning", "is not sent push"),
        (True, {"app_events": [each for each in ALL_EVENTS[1:] if each != "push"]}, "failed", "issues, push"),
        (True, {"hook_deliveries": [{"status_code": 401}]}, "warning", "signature was refused"),
        (True, {"hook_deliveries": [{"status_code": 0, "status": "timed out"}]}, "warning", "timed out"),
        (False, {}, "warning", "are refused"),
    ],
)
def test_how_events_arrive(github, configure_github, has_secret, app, status, said):
    vars(github).update({"hook_url": HOOK, "app_events": ALL_EVENTS} | app)
    os.environ["SIGNALBOX_GITHUB_WEBHOOK_SECRET"] = "secret" * has_secret
    configure_github(as_app=True, rules=[rule()])
    finding = doctor()["github events"]
    assert finding["status"] == status and said in str(finding)


def test_no_webhook_and_no_polling(configure_github):
    configure_github(site={"poll_seconds": 0})
    assert "none can arrive" in only_trouble("events")


def test_an_answer_in_another_shape_is_a_failure_and_not_a_crash(github, configure_github):
    github.fail("GET", "/user$", Response(200, ["hello"]))
    configure_github()
    assert "check api_url" in only_trouble("credential")
