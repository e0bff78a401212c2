"""GitHub's manifest flow, with a browser played by a thread."""

import json
import os
import signal
import socket
import stat
from concurrent.futures import Future
from pathlib import Path

import httpx
import pytest

from signalbox.config.model import load_config
from signalbox.config.secrets_file import SecretsFile
from tests.support.fakes.faults import error
from tests.support.fakes.github.apps import WEBHOOK_SECRET, Form
from tests.support.fakes.github.keys import private_pem
from tests.support.harnesses.command import doctor, signalbox

FORM_FILE, KEY_FILE = Path(".signalbox/github-app-form.html"), Path(".signalbox/github-app.pem")


def get(address):
    return httpx.get(address, trust_env=False, verify=False, timeout=30)


def saved():
    return SecretsFile(load_config(None)).read()


@pytest.fixture
def create(github, monkeypatch):
    """Runs the flow while `browse` is given its link. Returns the command's outcome, and what `browse` returned."""

    def create(browse, *flags):
        browsed = Future()

        def open_link(link):
            try:
                browsed.set_result(browse(link))
            except Exception as failure:
                browsed.set_exception(failure)

        monkeypatch.setenv("DISPLAY", ":0")
        monkeypatch.setattr("webbrowser.open", open_link)
        site = ("--repo", "acme/api", "--github-api-url", github.url)
        return signalbox("init", *site, "--create-app", "--wait", 30, *flags), browsed.result(30)

    return create


@pytest.fixture
def accept(github):
    def accept(link):
        form = Form(get(link).text)
        return form, get(github.confirm(form))

    return accept


@pytest.fixture
def abandoned(github):
    """The form of a run that gave up waiting."""
    outcome = signalbox("init", "--repo", "acme/api", "--github-api-url", github.url, "--create-app", "--wait", 0)
    assert outcome.code == 1 and "--code" in outcome.err
    return Form(FORM_FILE.read_text())


def test_the_key_is_saved_for_its_owner_alone_and_works(create, accept, github):
    outcome, (form, page) = create(accept, "--public-url", "https://bot.example.com")
    install = f"{github.server.url}/github-apps/signalbox/installations/new"
    assert outcome.code == 0 and install in outcome.out and install in page.text
    assert form.action.startswith(f"{github.server.url}/organizations/acme/settings/apps/new?state=")
    assert KEY_FILE.read_text() == private_pem() and saved()["SIGNALBOX_GITHUB_WEBHOOK_SECRET"] == WEBHOOK_SECRET
    files = {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path(".signalbox").glob("[!.]*")}
    assert files == {"secrets.env": 0o600, "github-app.pem": 0o600}
    for text in (outcome.out, outcome.err, page.text):
        assert WEBHOOK_SECRET not in text and private_pem().split("\n")[1] not in text
    with pytest.raises(httpx.ConnectError):
        get(form.manifest["redirect_url"])
    findings = doctor()
    assert [findings[f"github {name}"]["status"] for name in ("credential", "permissions", "events")] == ["ok"] * 3


def test_without_a_webhook_no_secret_is_kept_that_would_slow_polling(create, accept):
    create(accept)
    assert set(saved()) == {"SIGNALBOX_GITHUB_APP_ID", "SIGNALBOX_GITHUB_PRIVATE_KEY"}


@pytest.mark.parametrize(("owner_type", "flags"), [("User", ()), ("Organization", ("--user",))])
def test_a_persons_app_is_created_in_their_own_settings(create, accept, github, owner_type, flags):
    github.owner_type = owner_type
    _, (form, _) = create(accept, *flags)
    assert form.action.startswith(f"{github.server.url}/settings/apps/new?")


def test_an_owner_that_cannot_be_looked_up_is_not_guessed(github):
    github.fail("GET", "/users/acme", error(401, "Must authenticate to access this API."))
    outcome = signalbox("init", "--repo", "acme/api", "--github-api-url", github.url, "--create-app")
    assert outcome.code == 1 and "--org or --user" in outcome.err


def test_a_wrong_state_is_refused_and_the_wait_goes_on(create, github):
    def browse(link):
        address = github.confirm(Form(get(link).text))
        bare = address.partition("&")[0]
        refused = [get(each).status_code for each in (link[:-1], f"{bare}&state=é", bare, bare.partition("?")[0])]
        return refused, len(github.writes), get(address).status_code

    outcome, seen = create(browse)
    assert seen == ([404, 400, 400, 400], 0, 200) and outcome.code == 0


def test_a_failed_exchange_is_shown_as_text_and_can_be_tried_again(create, github):
    github.fail("POST", "conversions", error(503, "<script>down</script>\x1b[2J"))

    def browse(link):
        address = github.confirm(Form(get(link).text))
        return get(address), get(address)

    outcome, (first, second) = create(browse)
    assert (first.status_code, second.status_code, outcome.code) == (502, 200, 0)
    assert "script" not in Form(first.text).tags and "down" in outcome.out and "\x1b" not in outcome.out


def test_an_edited_manifest_is_the_one_posted_and_stays_text(abandoned, create, accept):
    file, name = Path("github-app-manifest.json"), "\"'><script>&amp;é"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"name": name}))
    _, (form, _) = create(accept)
    assert form.manifest["name"] == name and "script" not in form.tags


@pytest.mark.parametrize("paste", [str, lambda url: f" '{url}#' ", lambda url: httpx.URL(url).params["code"]])
def test_a_later_run_finishes_it_with_the_address_or_the_code(abandoned, github, paste):
    outcome = signalbox("init", "--code", paste(github.confirm(abandoned)))
    assert outcome.code == 0 and saved()["SIGNALBOX_GITHUB_APP_ID"] == "7" and not FORM_FILE.exists()


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda url: url[:-3], "not from this set-up"),
        (lambda url: url.partition("?")[0], "holds no code"),
        (lambda url: "", "holds no code"),
        (lambda url: "0123456789abcdef", "works once"),
    ],
)
def test_a_bad_paste_saves_nothing_and_spoils_nothing(abandoned, github, spoil, said):
    address = github.confirm(abandoned)
    outcome = signalbox("init", "--code", spoil(address))
    assert outcome.code == 1 and said in outcome.err and not saved()
    assert signalbox("init", "--code", address).code == 0


def test_ctrl_c_keeps_the_files_and_the_form_stays_good(create, github):
    def browse(link):
        form = Form(get(link).text)
        os.kill(os.getpid(), signal.SIGINT)
        return form

    outcome, form = create(browse)
    assert outcome.code == 130 and "--code" in outcome.out and load_config(None).rules
    assert signalbox("init", "--code", github.confirm(form)).code == 0


def test_ctrl_c_during_the_exchange_does_not_lose_the_key(create, accept, github, monkeypatch):
    convert = github._convert

    def interrupted(*args):
        os.kill(os.getpid(), signal.SIGINT)
        return convert(*args)

    monkeypatch.setattr(github, "_convert", interrupted)
    outcome, _ = create(accept)
    assert outcome.code == 0 and KEY_FILE.read_text() == private_pem()


def test_an_earlier_credential_or_key_is_never_replaced(abandoned, github):
    KEY_FILE.write_text("an earlier key")
    assert signalbox("init", "--code", github.confirm(abandoned)).code == 0
    assert KEY_FILE.read_text() == "an earlier key"
    assert Path(saved()["SIGNALBOX_GITHUB_PRIVATE_KEY"]).read_text() == private_pem()
    outcome = signalbox("init", "--create-app")
    assert outcome.code == 1 and "SIGNALBOX_GITHUB_APP_ID is set already" in outcome.err


def test_a_port_in_use_is_named(abandoned):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = signalbox("init", "--create-app", "--port", taken.getsockname()[1])
    assert outcome.code == 1 and "another --port" in outcome.err
