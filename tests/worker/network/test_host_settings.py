"""What is read from the host's package settings, and what a set-up's clients are told. Nothing is contacted."""

import asyncio
from base64 import b64encode

import pytest

from tests.support.fakes.registries import BASIC, BEARER, SPELLINGS, TOKEN
from worker.network.allowlist import Allowlist
from worker.network.egress import Egress
from worker.network.registries import clients, host
from worker.network.registries.host import cargo, go, npm, python
from worker.network.registries.host.client import Client
from worker.network.registries.settings import Registry
from worker.network.registries.upstream import Trust, Upstream
from worker.sandbox.bubblewrap import mounts
from worker.settings import WebSettings


def seen(client):
    return [(each.url, each.credential and each.credential.authorization) for each in (client.main, *client.others)]


def test_pip_and_uv_are_followed_and_a_checkouts_settings_are_not(host_settings, monkeypatch, tmp_path):
    (host_settings / "pip.conf").write_text(
        f"[global]\nindex-url = https://builder:{TOKEN}@a.test/simple\ncert = /ca.pem\nproxy = http://proxy.test:3128\n"
        "[install]\nextra-index-url =\n  https://b.test/simple/\n  file:///wheels\ntrusted-host = b.test\n"
    )
    (host_settings / "uv.toml").write_text('[[index]]\nname = "our-own"\nurl = "https://c.test/simple"\n')
    (host_settings / ".netrc").write_text(f"machine b.test login builder password {TOKEN}\ndefault login x password y")
    (tmp_path / "uv.toml").write_text('index-url = "https://planted.test"')
    (tmp_path / "pip.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "builder")
    monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", TOKEN)
    client = python.read()
    assert seen(client) == [(f"https://{name}.test/simple/", BASIC) for name in "abc"]
    assert (client.main.trust, client.main.proxy) == (Trust("/ca.pem"), "http://proxy.test:3128")
    assert [each.trust.is_verified for each in client.others] == [False, True]
    assert client.public.endswith("/simple/") and client.companions[0].credential is None


@pytest.mark.parametrize(
    ("lines", "authorization"),
    [
        ("//a.test/npm/:_authToken=${PACKAGES}\n//a.test/:_authToken=other", BEARER),
        (f'//a.test/:_auth = "{BASIC.split()[1]}" ', BASIC),
        (f"//a.test/npm:username=builder\n//a.test/npm:_password={b64encode(TOKEN.encode()).decode()}", BASIC),
        ("//a.test/np/:_authToken=other\n//a.test:444/:_authToken=other\n; //a.test/:_authToken=other", None),
    ],
)
def test_npms_credential_is_that_of_the_longest_path(host_settings, monkeypatch, lines, authorization):
    monkeypatch.setenv("PACKAGES", TOKEN)
    (host_settings / "npmrc").write_text("registry=https://outranked.test\n@acme:registry=https://b.test ; ours")
    (host_settings / ".npmrc").write_text(f"registry = https://a.test/npm\n{lines}\n")
    assert seen(npm.read()) == [("https://a.test/npm/", authorization), ("https://b.test/", None)]


def test_a_host_with_no_clients_has_the_public_registries(host_settings, monkeypatch):
    monkeypatch.setenv("PATH", str(host_settings))
    monkeypatch.delenv("NPM_CONFIG_GLOBALCONFIG")
    found = host.clients()
    assert all(each.main.url == each.public and each.public.startswith("https://") for each in found.values())
    assert len({each.main.target for each in found.values()}) == 4 and host.clients() is found


def test_gos_proxies_and_cargos_replaced_source_are_followed(host_settings, monkeypatch):
    monkeypatch.setenv("GOPROXY", f"https://builder:{TOKEN}@a.test/go|https://b.test,direct")
    (host_settings / ".cargo").mkdir()
    (host_settings / ".cargo/config.toml").write_text(
        'source.crates-io.replace-with = "ours"\nregistries.ours.index = "sparse+https://a.test/cargo/"\n'
    )
    (host_settings / ".cargo/credentials.toml").write_text(f'registries.ours.token = "{BEARER}"')
    assert seen(go.read()) == [("https://a.test/go/", BASIC), ("https://b.test/", None)]
    assert seen(cargo.read())[0] == ("https://a.test/cargo/", BEARER)


def test_unreadable_settings_are_named_and_the_public_registry_does_not_step_in(host_settings, tmp_path):
    (host_settings / "uv.toml").write_text("index = [")
    egress = set_up(tmp_path)
    assert "uv.toml" in str(egress.take_news())
    assert "PIP_INDEX_URL" not in clients.addresses(egress.allowlist, {})


def set_up(folder, *listed, registries=()):
    web = WebSettings(egress=listed)
    egress = Egress("T-1.1", web, Allowlist(web, (), [Registry(**each) for each in registries])).for_setup()
    asyncio.run(egress.open_registries(folder))
    return egress


MIRROR, EXTRA, PUBLIC, PRIVATE = (f"https://{name}.test/simple/" for name in ("mirror", "extra", "public", "private"))
OURS = [{"kind": "python", "url": "https://private.test"}]


@pytest.mark.parametrize(
    ("listed", "registries", "own", "lock", "expected"),
    [
        ((), (), {}, "", (MIRROR, EXTRA, MIRROR, EXTRA)),
        ((), (), {}, PUBLIC, (MIRROR, EXTRA, None, None)),
        ((), (), {}, MIRROR, (MIRROR, EXTRA, MIRROR, None)),
        ((), (), {"PIP_INDEX_URL": PRIVATE}, "", (PRIVATE, None, PRIVATE, None)),
        ((), OURS, {}, "", (PRIVATE, None, PRIVATE, None)),
        (["python"], OURS, {}, "", (MIRROR, f"{PRIVATE} {EXTRA}", MIRROR, f"{PRIVATE} {EXTRA}")),
    ],
)
def test_which_python_indexes_a_setup_is_given(monkeypatch, tmp_path, listed, registries, own, lock, expected):
    main, extra = (Upstream("python", url, trust=Trust()) for url in (MIRROR, EXTRA))
    monkeypatch.setattr(host, "clients", lambda: {"python": Client(main, (extra,), PUBLIC)})
    (tmp_path / "uv.lock").write_text(f'source = {{ registry = "{lock[:-1]}" }}' if lock else "")
    allowlist = set_up(tmp_path, *listed, registries=registries).allowlist
    env = clients.addresses(allowlist, own)
    assert tuple(map(env.get, ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX"))) == expected
    assert allowlist.is_registry(main.target) is (not registries or bool(listed))


@pytest.mark.parametrize(("listed", "expected"), [((), "https://mirror.test/"), (["own.test"], "https://own.test/")])
def test_a_checkouts_npmrc_counts_only_for_a_host_that_is_listed(monkeypatch, tmp_path, listed, expected):
    mirror = Upstream("npm", "https://mirror.test/", trust=Trust())
    monkeypatch.setattr(host, "clients", lambda: {"npm": Client(mirror, (), "https://public.test/")})
    (tmp_path / ".npmrc").write_text("registry=https://own.test/\n")
    assert clients.addresses(set_up(tmp_path, *listed).allowlist, {})["npm_config_registry"] == expected


@pytest.mark.parametrize(("text", "is_hidden"), [("fund=false", False), (f"//a.test/:_auth={SPELLINGS[1]}", True)])
def test_bubblewrap_hides_a_clients_settings_that_hold_a_credential(monkeypatch, tmp_path, text, is_hidden):
    (npmrc := tmp_path / "npmrc").write_text(text)
    monkeypatch.setattr(mounts, "_CLIENT_SETTINGS", [npmrc])
    assert (str(npmrc) in mounts.system_mounts(tmp_path, 1)) is is_hidden
