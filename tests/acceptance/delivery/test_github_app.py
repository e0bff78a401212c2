"""Whole tickets as a GitHub App, with git over HTTP."""

import json

import pytest

from signalbox.demo.script import calls, says
from tests.acceptance.releases.record import rows_of
from tests.support.builders.late_states import start_at_change_gate
from tests.support.fakes.faults import error
from tests.support.fakes.git_http import GitHttpServer, GitResponse, basic
from tests.support.fakes.github.keys import become_app, private_pem
from tests.support.rig.world import FIX, PLAN, PROPOSE, rule

pytestmark = pytest.mark.slow


@pytest.fixture
def as_app(world, monkeypatch, cleanup):
    """Not yet started."""
    become_app(world, monkeypatch)
    world.git_server = GitHttpServer(world.folder / "remotes", world.github.tokens)
    cleanup.callback(world.git_server.close)
    world.configure(github={"git_url": world.git_server.url})
    return world


def mints(world):
    return sum(request.path.endswith("/access_tokens") for request in world.github.requests)


def pushed_greeting(world):
    (branch,) = world.branches
    return world.remote.git("show", f"{branch}:greet.sh")


def test_a_ticket_runs_as_an_app_on_one_token(as_app):
    as_app.start().reach_deploy_gate()
    as_app.model.will(says("It is merged."))
    as_app.approve()
    assert as_app.remote.git("show", "main:greet.sh") == 'echo "Hello, $1!"'
    assert as_app.remote.git("log", "-1", "--format=%an", as_app.branches[0]) == "signalbox[bot]"
    assert any(request.is_push for request in as_app.git_server.requests)
    assert mints(as_app) == 1


def test_the_token_expires_mid_ticket(as_app):
    def expire_once(request):
        if not expired:
            expired.append(request)
            as_app.github.tokens.clear()

    as_app.start().model.will(PLAN, FIX, PROPOSE, says("I opened #2."))
    as_app.request()
    as_app.github.tokens.clear()  # the API finds out first
    as_app.approve()
    expired = []
    as_app.git_server.intercept = expire_once  # and this time git does
    as_app.approve()
    assert pushed_greeting(as_app) == 'echo "Hello, $1!"'
    assert as_app.github.posts().count("I opened #2.") == len(as_app.github.pulls) == 1
    assert mints(as_app) >= 3


@pytest.mark.parametrize("refused_by", ["git", "the API"])
def test_repeated_auth_errors_park_the_ticket_and_resume_carries_on(as_app, refused_by):
    start_at_change_gate(as_app)
    if refused_by == "git":
        as_app.git_server.intercept = lambda _: GitResponse(401, headers={"WWW-Authenticate": "Basic"})
    fault = as_app.github.fail("POST", "/pulls$", error(401, "Bad credentials"), times=None)
    as_app.approve()
    assert as_app.state() == ("parked", "delivery failed")
    assert "credential" in as_app.github.posts()[-1]
    assert [entry["attempt"] for entry in as_app.daemon.logged("write.failed")][-1] == 3
    assert (as_app.gates()["change"], as_app.github.pulls) == ("approved", {})
    assert [file.read_text() for file in as_app.workspace.rglob("greet.sh")] == ['echo "Hello, $1!"\n']

    fault.clear()
    as_app.git_server.intercept = lambda _: None
    as_app.model.otherwise = calls("stay_silent")
    as_app.say("@signalbox resume")
    assert pushed_greeting(as_app) == 'echo "Hello, $1!"'
    assert len(as_app.github.pulls) == 1
    assert as_app.state()[0] == "waiting"


def test_no_credential_is_logged_stored_posted_or_shown_to_the_model(as_app):
    look_around = calls("shell", command="env; git config --list; git remote -v; echo looked")
    as_app.start(rules=[rule(gates=["change"])]).model.will(look_around, FIX, PROPOSE, says("I opened #2."))
    as_app.request()
    # Servers that quote the credential back put it into error messages, which are logged and stored.
    (token,) = as_app.github.tokens
    as_app.github.fail("POST", "/pulls$", error(401, f"Cannot handle {token}"))
    quoting = [GitResponse(403, f"Cannot handle {basic(token)} or {token}".encode())]
    as_app.git_server.intercept = lambda _: quoting.pop() if quoting else None
    as_app.approve()
    assert len(as_app.github.pulls) == 1
    assert any("looked" in result for result in as_app.model.results)
    assert as_app.daemon.log_file.read_text().count("Cannot handle [redacted]") == 2

    as_app.daemon.stop()
    files = [each for each in as_app.folder.glob(".signalbox*/**/*") if each.is_file()]  # a worker host's too
    assert "config" in {file.name for file in files}
    places = {str(file): file.read_bytes() for file in files}
    places["logs"] = as_app.daemon.text.encode()
    places["ledger"] = repr(as_app.ledger.query(lambda db: rows_of(db.connection()))).encode()
    assert b"looked" in places["ledger"]
    places["model"] = json.dumps(as_app.model.requests).encode()
    places["posts"] = json.dumps([request.body for request in as_app.github.writes]).encode()
    sent = {request.headers["authorization"].partition(" ")[2] for request in as_app.github.requests}
    secrets = {*sent, *map(basic, sent), private_pem().splitlines()[5]}
    assert [place for place, content in places.items() if any(each.encode() in content for each in secrets)] == []


def test_serve_names_a_bad_key_in_one_line(world, monkeypatch):
    become_app(world, monkeypatch)
    world.configure(mode="observe")
    done = world.cli("serve", env={"SIGNALBOX_GITHUB_PRIVATE_KEY": private_pem()[:900]})
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "SIGNALBOX_GITHUB_PRIVATE_KEY is not an RSA private key" in line
