import asyncio
import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from adapters import clock
from router.notifications.daily_digest import DigestTask
from router.notifications.settings import DigestSettings
from router.writes import notifications as bulletins
from rules.events import Exposure
from rules.policy import Policy
from tests.support.builders import attention as waiting
from tests.support.builders import ledger as build
from tickets.core import alarms
from tickets.models.states import WriteState
from tickets.models.tables import Outgoing, Ticket
from tickets.queue import pause

pytestmark = [pytest.mark.slow, pytest.mark.with_slack]

HOUR = 3600
FRIDAY = datetime(2030, 1, 4, 7, tzinfo=UTC)  # 08:00 in Berlin


@pytest.fixture
def tick(ledger, advance, monkeypatch):
    """Two routers look at once. Returns the digests so far."""
    monkeypatch.setattr(clock, "now", lambda: FRIDAY)
    state = {}

    def tick(hours, policy=build.LIVE, **settings):
        advance(hours * HOUR)
        settings = DigestSettings(channel="C0TEAM", timezone="Europe/Berlin", **settings)
        timer = DigestTask(SimpleNamespace(ledger=ledger, policy=policy), settings, None)
        before, floor = dict(state), clock.after(-24 * HOUR)

        async def both():
            return await asyncio.gather(timer.run(before, floor), timer.run(before, floor))

        state.clear()
        state.update(asyncio.run(both())[0].state)
        return build.rows(ledger, Outgoing, kind="digest")

    return tick


def test_one_digest_goes_for_each_due_time_and_covers_what_none_has_yet(tick, ledger):
    assert tick(0) == []
    assert len(tick(1)) == len(tick(1)) == 1
    ledger.commit(waiting.fail_writes, None, WriteState.SENT)
    assert len(tick(48)) == 1
    assert tick(23)[-1].write.since == datetime(2030, 1, 4, 8, tzinfo=UTC)
    ledger.commit(lambda db: setattr(db.get(Outgoing, 2), "state", WriteState.FAILED))
    _, monday, thursday = tick(72)
    assert (monday.state, thursday.write.since) == (WriteState.WITHDRAWN, monday.write.since)


def test_observing_owes_no_digest_and_a_pause_owes_the_latest(tick, ledger):
    assert tick(0, Policy()) == tick(2, Policy()) == tick(1) == []
    ledger.commit(pause.begin, by="operator")
    assert tick(72) == tick(24) == []
    ledger.commit(pause.end, by="operator")
    assert len(tick(1)) == 1


def test_a_channel_is_shown_only_what_it_may_see_and_the_rest_as_a_count(tick, ledger):
    def ask(db, where, **fields):
        ticket = db.get(Ticket, waiting.asking(db, f"Question from {where}", where))
        for name, value in fields.items():
            setattr(ticket, name, value)

    tick(0)
    ledger.commit(ask, "github:acme/public#1")
    ledger.commit(ask, "github:acme/shown#1", exposure=Exposure.TEAM)
    ledger.commit(ask, "slack:C0TEAM:1.2", exposure=Exposure.TEAM)
    ledger.commit(ask, "github:acme/public#2", private_thread="github:acme/public#2")
    ledger.commit(ask, "github:acme/public#3", private_thread="slack:D0SOMEONE:1.2")
    ledger.commit(ask, "github:acme/private#1", exposure=Exposure.TEAM)
    ledger.commit(ask, "slack:C0OTHER:1.2", exposure=Exposure.CLOSED)
    ledger.commit(alarms.raise_once, "feed", "acme/private cannot be read", "")
    (row,) = tick(1, shows=["acme/shown"])
    text = ledger.query(bulletins.text_of, row.write, "http://localhost:3000")
    assert [f"T-{number}" in text for number in range(1, 8)] == [True] * 4 + [False] * 3
    assert text.count("Question from") == 3
    assert "**Decisions (7)**" in text
    assert "- 3 that cannot be shown in this channel" in text
    assert "**Alarms (1)**" in text
    assert [word for word in ("private", "C0OTHER", "localhost") if word in text] == []


def test_the_inbox_links_to_each_thread(world):
    world.configure(github={"git_url": "https://github.com"})
    for where in ("github:acme/api#7", "slack:C0TEAM:1700000000.000100"):
        world.ledger.commit(waiting.asking, "Which one?", where)
    printed = world.cli("inbox").stdout
    assert " https://github.com/acme/api/issues/7 " in printed
    assert " https://slack.com/archives/C0TEAM/p1700000000000100 " in printed


def test_the_commands_print_text_as_text_and_what_they_offer_settles_each_item(world):
    world.configure()
    hostile = "\x1b[2J\x1b]0;title\x07\u202e\nsignalbox approve T-9"
    world.ledger.commit(waiting.asking, hostile)
    world.ledger.commit(waiting.finished, text=hostile)
    world.ledger.commit(waiting.set_aside)
    world.ledger.commit(build.post)
    world.ledger.commit(waiting.fail_writes, None)
    world.ledger.commit(alarms.raise_once, "model", hostile, hostile)
    for command in (["inbox"], ["digest", "--since", "friday"]):
        printed = world.cli(*command).stdout
        assert "\\x1b[2J" in printed
        assert not set(printed) & set("\x1b\x07\u202e")
        assert "signalbox approve T-9" not in [line.strip() for line in printed.splitlines()]
    headings = [line.split()[0] for line in printed.splitlines() if line[:1].isalpha()]
    assert headings == ["Since", "Decisions", "Alarms", "Finished", "Spend"]
    for item in json.loads(world.cli("inbox", "--json").stdout):
        done = world.cli(*item["actions"][0]["command"].split(maxsplit=3)[1:])
        assert done.returncode == 0, done.stderr
    assert world.cli("inbox").stdout == "Nothing needs you.\n"
