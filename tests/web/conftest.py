from contextlib import ExitStack, closing

import pytest

from tests.web.proxied import proxy
from tests.web.sites import Names, Site, write_certificate

__all__ = ["proxy"]


@pytest.fixture(autouse=True)
def names(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return Names(monkeypatch)


@pytest.fixture
def sites():
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(closing(Site(*args, **options)))


@pytest.fixture
def site(sites):
    return sites()


@pytest.fixture
def unlisted(sites):
    return sites()


@pytest.fixture
def certificate(tmp_path):
    return write_certificate(tmp_path / "site.pem", "index.test", "neighbour.test")
