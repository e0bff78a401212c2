import pytest

from tests.building.registries import TOKEN
from tests.web.conftest import certificate, names, proxy, site, sites, unlisted  # noqa: F401
from worker.registries import authority
from worker.web import http


@pytest.fixture
def registry(sites, names, certificate, monkeypatch):  # noqa: F811
    """At `root`, over TLS that only the daemon trusts."""
    server = sites(certificate)
    server.root = f"https://index.test:{server.port}"
    names["index.test"] = ["127.0.0.1"]
    monkeypatch.setenv("PACKAGES", TOKEN)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    for cached in (http._trust, authority.trusted_bundle):
        cached.cache_clear()
    yield server
    for cached in (http._trust, authority.trusted_bundle):
        cached.cache_clear()
