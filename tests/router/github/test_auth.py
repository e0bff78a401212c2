import asyncio
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import PrivateFormat

from adapters.redaction import REDACTED, redact_known
from router.failures import Refused, TryLater, Unauthorized
from router.github.api import client
from router.github.settings import GitHubSettings
from signalbox.config.secrets import read_secrets
from signalbox.demo.github import user
from signalbox.errors import Problem
from tests.support.fakes.faults import DROP, error
from tests.support.fakes.github.api import TOKEN
from tests.support.fakes.github.keys import APP_ID, private_pem, public_pem
from tests.support.rig.world import REPO


def credential(request):
    return request.headers["authorization"].partition(" ")[2]


def mints(fake):
    return [request for request in fake.requests if request.path.endswith("/access_tokens")]


@pytest.fixture
def from_environment(monkeypatch, fake, run, cleanup):
    """Connects as the daemon does."""

    def from_environment(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"SIGNALBOX_GITHUB_{name}", str(value))
        if github := client.connect(GitHubSettings(api_url=fake.url), read_secrets().github, 20):
            cleanup.callback(lambda: run(github.close()))
        return github

    return from_environment


def test_a_token_is_sent_with_a_pinned_version_and_a_user_agent(from_environment, fake, run):
    run(from_environment(TOKEN=f" {TOKEN}\r\n").get(REPO))
    (request,) = fake.requests
    assert credential(request) == TOKEN
    assert request.headers["x-github-api-version"] == "2022-11-28"
    assert request.headers["user-agent"] == "signalbox-agent"


@pytest.mark.parametrize(("kind", "path"), [("github", "/user"), ("app", "/app")])
def test_our_own_account_is_looked_up_once(request, fake, run, kind, path):
    github = request.getfixturevalue(kind)
    for _ in range(2):
        assert run(github.account(REPO)).email == f"{user(fake.login)['id']}+signalbox[bot]@users.noreply.github.com"
        assert run(github.is_ours({"user": user("SignalBox[bot]")}))
        assert not run(github.is_ours({"user": user("signalbox")}))
        assert not run(github.is_ours({"user": None}))
    paths = [each.path for each in fake.requests]
    assert (paths.count(path), paths.count("/users/signalbox[bot]")) == (1, 1)


def test_the_jwt_is_backdated_and_lasts_under_ten_minutes(app, fake, run):
    before = int(time.time())
    run(app.login())
    (request,) = fake.requests
    claims = jwt.decode(credential(request), public_pem(), algorithms=["RS256"])
    assert request.headers["authorization"].lower().startswith("bearer ")
    assert claims["iss"] == APP_ID
    assert before - 60 <= claims["iat"] <= time.time() - 60
    assert before + 300 < claims["exp"] < time.time() + 590  # with room for a clock that runs ahead


def test_the_key_is_not_parsed_again_for_each_jwt(app, run, monkeypatch):
    parsed, parse = [], jwt.algorithms.load_pem_private_key
    monkeypatch.setattr(jwt.algorithms, "load_pem_private_key", lambda *a, **k: parsed.append(a) or parse(*a, **k))
    assert run(app.get(REPO))["full_name"] == REPO
    assert not any(b"PRIVATE" in pem for pem, *_ in parsed)  # the fake tries its public key this way too


def test_a_token_is_minted_at_first_use_for_that_repository_alone(app, fake, run):
    assert fake.requests == []
    run(app.get(REPO))
    assert [mint.body for mint in mints(fake)] == [{"repositories": ["api"]}]
    assert {credential(fake.requests[-1])} == fake.tokens - {TOKEN}
    assert redact_known(credential(fake.requests[-1])) == REDACTED


def test_each_repository_has_a_token_of_its_own(app, fake, run):
    run(app.get(REPO))
    first = credential(fake.requests[-1])
    fake.repository["full_name"] = "acme/web"
    run(app.get("acme/web"))
    assert [mint.body["repositories"] for mint in mints(fake)] == [["api"], ["web"]]
    assert credential(fake.requests[-1]) != first


def test_calls_at_once_and_in_any_case_share_one_token(app, fake, run):
    async def at_once():
        await asyncio.gather(*(app.get(repo) for repo in (REPO, REPO.upper()) * 4), app.remote(REPO))

    run(at_once())
    assert len(mints(fake)) == 1


def test_a_token_is_reused_and_then_renewed_before_it_expires(app, fake, run, advance):
    used = []
    for minutes in (0, 49, 2):
        advance(minutes * 60)
        run(app.get(REPO))
        used.append(credential(fake.requests[-1]))
    assert used[0] == used[1] != used[2]


def test_a_refused_token_is_replaced_on_the_next_attempt(app, fake, run):
    run(app.get(REPO))
    fake.tokens.clear()
    with pytest.raises(Unauthorized, match="Bad credentials"):
        run(app.get(REPO))
    assert run(app.get(REPO))["full_name"] == REPO
    assert len(mints(fake)) == 2


@pytest.mark.parametrize("response", [DROP, error(502, "Bad Gateway")])
def test_a_failed_mint_leaves_no_doubt_about_the_write_that_needed_it(app, fake, run, response):
    fake.fail("POST", "/access_tokens", response)
    with pytest.raises(TryLater):
        run(app.write("post", REPO, "/issues/1/comments", {"body": "Hello"}))
    assert fake.writes == mints(fake)


def test_a_repository_without_the_app_is_named(app, run):
    with pytest.raises(Refused, match="the GitHub App is not installed on acme/other"):
        run(app.get("acme/other"))


def test_another_apps_key_is_unauthorized(from_environment, run):
    github = from_environment(APP_ID=APP_ID, PRIVATE_KEY=private_pem(rsa.generate_private_key(65_537, 2048)))
    with pytest.raises(Unauthorized, match="check the GitHub credential"):
        run(github.get(REPO))


def saved(text, encoding="utf-8"):
    def save(folder):
        (folder / "app key.pem").write_bytes(text().encode(encoding))
        return folder / "app key.pem"

    return save


KEYS = {
    "PKCS#1": lambda _: private_pem(),
    "PKCS#8": lambda _: private_pem(form=PrivateFormat.PKCS8),
    "CRLF": lambda _: private_pem().replace("\n", "\r\n"),
    "literal newlines": lambda _: private_pem().replace("\n", "\\n"),
    "literal CRLF": lambda _: private_pem().replace("\n", "\\r\\n"),
    "quoted": lambda _: '"' + private_pem().replace("\n", "\\n") + '"',
    "path": saved(private_pem),
    "path to CRLF with a BOM": saved(lambda: private_pem().replace("\n", "\r\n"), "utf-8-sig"),
}


@pytest.mark.parametrize("form", KEYS)
def test_the_key_is_taken_in_every_usual_form(from_environment, run, tmp_path, form):
    github = from_environment(APP_ID=f"{APP_ID}\r", PRIVATE_KEY=KEYS[form](tmp_path))
    assert run(github.login()) == "signalbox[bot]"


BAD_KEYS = {
    "cut short": lambda _: private_pem()[:900],
    "public": lambda _: public_pem(),
    "path to a public key": saved(public_pem),
    "encrypted": lambda _: private_pem(password=b"a passphrase"),
    "not RSA": lambda _: private_pem(ec.generate_private_key(ec.SECP256R1())),
    "no armour": lambda _: "".join(private_pem().splitlines()[1:-1]),
    "missing file": lambda folder: folder / "missing.pem",
    "folder": lambda folder: folder,
    "unknown home": lambda _: "~no-such-account/app.pem",
    "empty file": saved(lambda: ""),
}


@pytest.mark.parametrize("form", BAD_KEYS)
def test_a_bad_key_is_named_and_never_shown(from_environment, tmp_path, form):
    with pytest.raises((Problem, ValueError), match=r"^SIGNALBOX_GITHUB_PRIVATE_KEY .* PEM") as caught:
        from_environment(APP_ID=APP_ID, PRIVATE_KEY=BAD_KEYS[form](tmp_path))
    assert len(str(caught.value)) < 120


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({"APP_ID": APP_ID}, "set both"),
        ({"PRIVATE_KEY": "a PRIVATE KEY"}, "set both"),
        ({"APP_ID": " ", "PRIVATE_KEY": "a PRIVATE KEY"}, "set both"),
        ({"APP_ID": APP_ID, "PRIVATE_KEY": "a PRIVATE KEY", "TOKEN": TOKEN}, "both set; unset one"),
        ({"TOKEN": f"\u201c{TOKEN}\u201d"}, "SIGNALBOX_GITHUB_TOKEN holds"),
        ({"TOKEN": f"{TOKEN}\n{TOKEN}"}, "SIGNALBOX_GITHUB_TOKEN holds"),
        ({"TOKEN": f"Bearer {TOKEN}"}, "SIGNALBOX_GITHUB_TOKEN holds"),
    ],
)
def test_muddled_credentials_are_refused_with_the_fix(from_environment, variables, advice):
    with pytest.raises(Problem, match=advice) as caught:
        from_environment(**variables)
    assert TOKEN not in str(caught.value)


@pytest.mark.parametrize("variables", [{}, {"TOKEN": "", "APP_ID": "", "PRIVATE_KEY": ""}, {"TOKEN": " \n"}])
def test_without_a_credential_there_is_no_client(from_environment, variables):
    assert from_environment(**variables) is None
