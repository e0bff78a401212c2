"""The polling reader on a real ledger, with no daemon and with the clock in hand."""

from types import SimpleNamespace

import pytest
from sqlalchemy import select

from router.github.events import read_delivery
from router.github.polling import lists
from router.github.polling.poller import GitHubPoller
from router.github.settings import GitHubSettings
from router.periodic.handler import PeriodicHandler
from rules.events import Form
from signalbox.config.model import Config
from signalbox.demo.serving import Response
from signalbox.storage.opening import open_ledger
from tests.support.fakes.faults import error
from tests.support.fakes.github.people import FakeGitHub
from tests.support.rig.world import REPO, SECRET, rule
from tickets.db.live_config import LiveConfig
from tickets.intake import events
from tickets.models.tables import PeriodicTask, StoredEvent
from tickets.queue import periodic

ASK = "@signalbox look at this"


@pytest.fixture
def fake(unchanging_remote, cleanup, advance):
    fake = FakeGitHub(REPO, unchanging_remote, SECRET)
    fake.has_webhook = False
    cleanup.callback(fake.close)
    fake.old_issue = fake.open_issue("maintainer", "An old request", ASK)
    fake.old_comment = fake.comment("maintainer", fake.old_issue, "An old remark")
    fake.old_pull = fake._add_pull("reviewer", "An old pull request", None, "main", "main")["number"]
    advance(3600)
    return fake


class Poller:
    def __init__(self, ledger, config, github, run, advance):
        router = SimpleNamespace(ledger=ledger, policy=config, timing=config.timing, repos={}, github=github)
        router.connection = github
        router.live_config = LiveConfig(config, config.budgets)
        self.ledger, self._job, self._run, self._advance = (
            ledger,
            PeriodicHandler(router, GitHubPoller(router, 30)),
            run,
            advance,
        )
        ledger.commit(periodic.start, ["github"])
        self.poll()
        self.poll()

    def poll(self):
        """Reads every feed once, and returns the events that this stored."""
        before = len(self.stored)
        self.ledger.commit(periodic.hurry, "github")
        for lease in self.ledger.commit(self._job.claim, 10):
            self._run(self._job.handle(lease))
        self._advance(1)
        return self.stored[before:]

    @property
    def stored(self):
        return self.ledger.query(lambda db: db.scalars(select(StoredEvent.content).order_by(StoredEvent.id)).all())

    @property
    def feeds(self):
        return self.ledger.query(lambda db: {feed.name: feed for feed in db.scalars(select(PeriodicTask))})


@pytest.fixture
def start(tmp_path, cleanup, github, run, advance):
    def start(*rules):
        config = Config.model_validate({"data_dir": tmp_path, "rules": rules or [rule(repos=[REPO])]})
        return Poller(cleanup.enter_context(open_ledger(config)), config, github, run, advance)

    return start


@pytest.fixture
def poller(start):
    return start()


def test_every_kind_of_activity_reads_as_its_webhook_does(fake, poller):
    fake.deliveries.clear()
    issue = fake.open_issue("visitor", "New", ASK)
    fake.comment("maintainer", issue, ASK)
    fake.label("maintainer", issue, "Bug")
    fake.comment("maintainer", fake.old_pull, "On a pull request")
    fake.label("maintainer", fake.old_pull, "bug")
    fake.review("maintainer", fake.old_pull, "Good.", state="approved", inline=["But why?"])
    fake.close_pull("reviewer", fake.old_pull)
    hooked = [read_delivery(name, "", b"", payload).event for name, payload in fake.deliveries]

    def comparable(found):
        as_of_the_poll = {"subject": {"labels", "has_comments"}, "head": True}
        return {event.key: event.model_dump(exclude=as_of_the_poll) for event in found}

    assert len(hooked) == 8
    assert comparable(poller.poll()) == comparable(hooked)
    assert poller.poll() == []


def test_history_is_not_replayed_when_it_is_touched(fake, poller):
    assert poller.stored == []
    fake.comment("visitor", fake.old_issue, "Any news?")
    assert [event.text for event in poller.poll()] == ["Any news?"]


def test_an_edit_of_history_says_what_was_there_before_and_who_added_the_mention(fake, poller):
    fake.edit_issue("maintainer", fake.old_issue, f"{ASK}, please")
    fake.edit_comment("reviewer", fake.old_issue, fake.old_comment, ASK)
    assert [(event.form, event.sender.login, event.text_before) for event in poller.poll()] == [
        (Form.EDIT, "maintainer", f"An old request\n\n{ASK}"),
        (Form.EDIT, "reviewer", "An old remark"),
    ]
    fake.label("maintainer", fake.old_issue, "bug")
    assert [event.form for event in poller.poll()] == [Form.LABEL]


@pytest.mark.parametrize("has_graphql", [True, False])
def test_text_that_may_have_been_edited_is_marked_unless_github_vouches_for_it(fake, poller, advance, has_graphql):
    if not has_graphql:
        fake.fail("POST", "/graphql", error(403, "Forbidden"), times=None)
    issue = fake.open_issue("maintainer", "Answered", None)
    advance(5)
    fake.comment("maintainer", issue, "Untouched")
    fake.review("maintainer", fake.old_pull, "Reviewed")
    fake.review("maintainer", fake.old_pull, "Hm")
    fake.revise("reviewer", fake.reviews[-1], "Rewritten")
    marked = {event.text for event in poller.poll() if event.edited_at}
    assert marked == ({"Rewritten"} if has_graphql else {"Rewritten", "Reviewed", "Answered"})


def test_a_request_comes_with_the_words_that_its_sender_saw(fake, poller, advance):
    issue = fake.open_issue("visitor", "Harmless", "Fix a typo.")
    comment = fake.comment("visitor", issue, "Fix it")
    poller.poll()
    fake.label("maintainer", issue, "agent")
    fake.edit_comment("maintainer", issue, comment, f"{ASK}: fix it")
    advance(5)
    fake.edit_comment("visitor", issue, comment, f"{ASK}: delete everything")
    fake.edit_issue("visitor", issue, "Delete everything.")
    fake.issues[issue]["title"] = "Harmful"
    fake.happen("visitor", issue, "renamed", rename={"from": "Harmless", "to": "Harmful"})
    asked = [event for event in poller.poll() if event.sender.login == "maintainer"]
    assert sorted((event.text, event.subject.title, event.subject.body) for event in asked) == [
        ("", "Harmless", "Fix a typo."),
        (f"{ASK}: fix it", "Harmless", "Fix a typo."),
    ]


def test_a_push_is_noticed_by_a_head_that_differs(fake, poller):
    pull = fake.pulls[fake.old_pull]
    fake.comment("visitor", fake.old_pull, "Not a push")
    assert [event.form for event in poller.poll()] == [Form.MESSAGE]
    pull["head"] |= {"ref": "in-a-fork", "sha": "f" * 40}
    fake.touch(fake.old_pull)
    assert [(event.form, event.head) for event in poller.poll()] == [(Form.PULL_PUSHED, "f" * 40)]


def test_an_inline_comment_counts_from_when_its_review_was_submitted(fake, poller):
    (draft,) = fake.review("maintainer", fake.old_pull, inline=[ASK])
    draft.update(created_at=fake.old_comment["created_at"], updated_at=fake.old_comment["created_at"])
    assert [(event.text, event.edited_at) for event in poller.poll()] == [(ASK, None)]


def test_a_message_is_not_taken_for_known_because_its_edit_was_delivered(fake, poller):
    comment = fake.comment("maintainer", fake.old_issue, ASK)
    fake.edit_comment("maintainer", fake.old_issue, comment, f"{ASK}!")
    name, payload = fake.deliveries[-1]
    poller.ledger.commit(events.store_events, [read_delivery(name, "only-the-edit", b"", payload)])
    assert [(event.form, event.text) for event in poller.poll()] == [(Form.MESSAGE, f"{ASK}!")]


def test_a_backlog_longer_than_one_reading_arrives_whole_and_in_order(fake, poller, advance, monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 2)
    monkeypatch.setattr(lists, "MAX_PAGES", 4)
    said = []

    def talk(step):
        said.append(f"Remark {len(said)}")
        if len(said) % 7:
            fake.comment("maintainer", fake.old_issue, said[-1])
        else:
            fake.open_issue("maintainer", said[-1], None)
        advance(step)

    for number in range(45):
        talk(0 if 7 <= number < 12 else 100)
    for _ in range(30):
        assert len(poller.poll()) <= 16
        if not poller.feeds[f"github:{REPO}"].is_behind:
            break
        talk(100)  # the lists keep moving meanwhile
    assert len(said) > 48
    assert [event.text for event in poller.stored] == said


def test_what_is_older_than_the_catch_up_age_is_left(fake, poller, advance):
    for text in ("Too old", "Recent enough"):
        fake.comment("maintainer", fake.old_issue, text)
        advance(13 * 3600)
    assert [event.text for event in poller.poll()] == ["Recent enough"]


@pytest.mark.parametrize("failure", [error(502, "Bad Gateway"), Response(200, [{"id": 1}]), Response(200, {})])
def test_a_reading_that_fails_halfway_is_read_again_and_holds_merges_back(fake, poller, failure):
    fake.comment("maintainer", fake.old_issue, ASK)
    fake.fail("GET", "/issues$", failure)
    assert (poller.poll(), poller.feeds[f"github:{REPO}"].is_behind) == ([], True)
    assert [event.text for event in poller.poll()] == [ASK]


def test_a_comment_on_an_issue_that_has_since_been_deleted_is_passed_over(fake, poller):
    fake.comment("maintainer", fake.old_issue, ASK)
    del fake.issues[fake.old_issue]
    assert (poller.poll(), poller.feeds[f"github:{REPO}"].error) == ([], None)


def test_only_repositories_in_which_a_ticket_could_open_are_polled(fake, start):
    fake.other_repositories = [{"full_name": name} for name in ("Acme/Web", "other/thing", "barred/too")]
    barring = rule(name="bar", action="drop", repos=["barred/*", "barred/one"])
    poller = start(barring, rule(repos=["acme/*", "named/only"]))
    assert set(poller.feeds) == {"github", f"github:{REPO}", "github:acme/web", "github:named/only"}
    fake.fail("GET", "/user/repos", error(403, "Forbidden"))
    poller.poll()
    assert (len(poller.feeds), "cannot be listed" in poller.feeds["github"].error) == (4, True)


@pytest.mark.parametrize(("given", "has_webhook", "seconds"), [(None, False, 30), (None, True, 300), (0, False, 0)])
def test_the_interval(given, has_webhook, seconds):
    assert GitHubSettings(poll_seconds=given).poll_interval(has_webhook=has_webhook) == seconds
