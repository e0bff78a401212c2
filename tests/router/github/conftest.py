import asyncio
from datetime import timedelta

import pytest

from adapters import clock
from router.github.api import client
from router.github.settings import GitHubSecrets, GitHubSettings
from signalbox.demo.remote import BareRepository
from signalbox.demo.serving import JsonServer
from tests.support.fakes.github.api import TOKEN, FakeGitHubApi
from tests.support.fakes.github.keys import app_secrets, public_pem
from tests.support.rig.world import FILES, REPO, SECRET


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def run(cleanup):
    """Like asyncio.run, on one loop for the whole test, so that a client keeps its connections."""
    return cleanup.enter_context(asyncio.Runner()).run


@pytest.fixture
def connect(run, cleanup):
    def connect(api_url, *, git_url=None, seconds=20, **secrets):
        settings = GitHubSettings(api_url=api_url, git_url=git_url)
        github = client.connect(settings, GitHubSecrets(**secrets or {"token": TOKEN}), seconds)
        cleanup.callback(lambda: run(github.close()))
        return github

    return connect


@pytest.fixture
def serve(cleanup):
    """Starts a server that answers with `respond` and keeps its requests."""

    def serve(respond):
        requests = []

        def record(request):
            requests.append(request)
            return respond(request)

        server = JsonServer(record)
        server.requests = requests
        cleanup.callback(server.close)
        return server

    return serve


@pytest.fixture(scope="session")
def unchanging_remote(tmp_path_factory):
    return BareRepository(tmp_path_factory.mktemp("remote") / "api.git", FILES)


@pytest.fixture
def fake(unchanging_remote, cleanup, request):
    """Has issue #1. An indirect parameter is the prefix of its paths."""
    fake = FakeGitHubApi(REPO, unchanging_remote, SECRET, prefix=getattr(request, "param", ""))
    cleanup.callback(fake.close)
    fake.issues[1] = fake._topic("maintainer", "The greeting is misspelt", None)
    fake.app_public_key = public_pem()
    return fake


@pytest.fixture
def github(connect, fake):
    return connect(fake.url)


@pytest.fixture
def app(connect, fake):
    return connect(fake.url, **app_secrets())


@pytest.fixture
def advance(monkeypatch):
    """Stops the clock, and moves it on by so many seconds."""
    moments = [clock.now().replace(microsecond=0)]
    monkeypatch.setattr(clock, "now", lambda: moments[-1])
    return lambda seconds: moments.append(moments[-1] + timedelta(seconds=seconds))
