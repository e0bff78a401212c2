import asyncio

import pytest

from router.slack.api.client import Slack
from router.slack.settings import SlackSettings
from tests.support.fakes.slack import FakeSlack
from tests.support.fakes.slack_server import BOT_TOKEN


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
