"""A team that uses Slack as well as GitHub."""

from sqlalchemy import select

from adapters import clock
from tests.support.fakes.slack import SIGNING_SECRET, FakeSlack
from tests.support.fakes.slack_server import APP_TOKEN, BOT_TOKEN
from tests.support.fakes.slack_workspace import GENERAL, MAINTAINER, REVIEWER
from tests.support.rig.waiting import until
from tests.support.rig.world import REPO, World, rule
from tickets.models.tables import PeriodicTask
from tickets.queue import periodic


def slack_rule(**overrides):
    """Members' mentions and DMs open a ticket that may go all the way. None removes a key."""
    return rule(**{"name": "slack", "source": "slack", "senders": ["slack:members"], "repos": [REPO]} | overrides)


class SlackWorld(World):
    """Two members have GitHub accounts too. Helpers here act and then settle; `slack`'s only act."""

    def __init__(self, folder, monkeypatch, repo=REPO):
        super().__init__(folder, monkeypatch, repo)
        self.slack = FakeSlack()
        self._cleanup.callback(self.slack.close)
        self._has_socket = False
        self.config |= {
            "slack": {"api_url": self.slack.api_url, "posts_per_second": 1000},
            "people": {
                "maintainer": {"github": "maintainer", "slack": MAINTAINER},
                "reviewer": {"github": "reviewer", "slack": REVIEWER},
            },
            "rules": [slack_rule(repos=[repo]), rule(source="github")],
        }
        monkeypatch.setenv("SIGNALBOX_SLACK_SIGNING_SECRET", SIGNING_SECRET)
        monkeypatch.setenv("SIGNALBOX_SLACK_BOT_TOKEN", BOT_TOKEN)

    def use_socket_mode(self):
        """From the next start on, and with no signing secret."""
        self._has_socket = True
        self._monkeypatch.setenv("SIGNALBOX_SLACK_APP_TOKEN", APP_TOKEN)
        self._monkeypatch.delenv("SIGNALBOX_SLACK_SIGNING_SECRET", raising=False)
        return self

    def attach(self, launch):
        made = self.slack.connections_made
        super().attach(launch)
        self.slack.webhook_url = None if self._has_socket else f"{self.daemon.url}/webhooks/slack"
        if self._has_socket and APP_TOKEN in self.slack.tokens:
            until(lambda: self._has_connected(made) or not self.daemon.is_running, "the socket to open")
        return self.daemon

    def _has_connected(self, made_before):
        """The log line follows the call to catch up, which `settle` would otherwise not wait for."""
        return self.slack.connections_made > made_before and self.daemon.logged("slack.connected")

    def is_idle(self):
        echoes = self.slack.wait_for_echoes()
        return not self.ledger.query(_feeds_due) and super().is_idle() and echoes == self.slack.wait_for_echoes()

    def catch_up(self):
        """As if `catch_up_seconds` had passed."""
        self.settle()
        self.ledger.commit(periodic.hurry, "slack")
        self.settle()

    def post(self, text="@signalbox please fix the greeting", user=MAINTAINER, channel=GENERAL, **fields):
        return self._settled(self.slack.post(user, text, channel, **fields))

    def reply(self, to, text, user=MAINTAINER, **fields):
        return self._settled(self.slack.reply(user, to, text, **fields))

    def dm(self, text, user=MAINTAINER, **fields):
        return self._settled(self.slack.dm(user, text, **fields))

    def press(self, label="Approve", user=MAINTAINER, message=None):
        """On the newest request, unless `message` is given."""
        return self._settled(self.slack.press(user, message or self.slack.request(), label))

    def command(self, text, user=MAINTAINER, channel=GENERAL, **fields):
        return self._settled(self.slack.command(user, text, channel, **fields))

    def _settled(self, result):
        self.settle()
        return result


def _feeds_due(db):
    due_times = db.scalars(
        select(PeriodicTask.due_at).where(PeriodicTask.root == "slack", PeriodicTask.error.is_(None))
    ).all()
    # The clock is read last, or a feed that is added or hurried in between would seem to be due later.
    return any(due_at <= clock.now() for due_at in due_times)
