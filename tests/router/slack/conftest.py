import asyncio

import pytest

from router.slack.client import Slack
from router.slack.settings import SlackSettings
from tests.fakes.slack import FakeSlack
from tests.fakes.slack_server import BOT_TOKEN
from tests.rig.slack_world import SlackWorld


@pytest.fixture
def world(_sealed_environment, tmp_path, monkeypatch):
    """Not yet started. The `live` and `sandboxed` fixtures build on this one here."""
    world = SlackWorld(tmp_path, monkeypatch)
    yield world
    world.close()


@pytest.fixture
def fake():
    fake = FakeSlack()
    yield fake
    fake.close()


@pytest.fixture
def run():
    """Runs coroutines one after another, on one loop."""
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture
def connect(run):
    clients = []

    def connect(api_url, token=BOT_TOKEN, seconds=10, posts_per_second=1000):
        clients.append(Slack(SlackSettings(api_url=api_url, posts_per_second=posts_per_second), token, seconds))
        return clients[-1]

    yield connect
    for client in clients:
        run(client.close())


@pytest.fixture
def client(connect, fake):
    return connect(fake.api_url)
