from sqlalchemy import update

from adapters import clock
from rules.decisions import Situation
from signalbox.render.backtest_report import conclusions
from tests.support.harnesses.routing import moves, policy_of
from tests.support.rig.world import rule
from tickets.intake import events
from tickets.intake.events import Arrival
from tickets.models.tables import Routing


def test_a_fact_that_was_never_looked_up_is_reported_and_not_guessed(router):
    router.comment("Fix it", "reviewer", 1)
    router.comment("Fix it", "maintainer", 2)
    router.comment("@signalbox fix it", "maintainer", 3)
    result = router.backtest(rule(mention=False))
    assert moves(result) == [("E-1", "dropped", "pending"), ("E-2", "dropped", "pending")]
    never, elsewhere = result.changes
    assert (never["missing_fact"], never["likely"]) == ("reviewer's permission on acme/api", None)
    assert (elsewhere["likely"]["decision"], elsewhere["likely"]["going_by"]) == ("opened", "E-3")


def test_a_change_is_followed_through_to_duplicates_and_daily_caps(router, advance):
    router.comment("@signalbox help", "visitor", 1)
    router.comment("@signalbox help", "visitor", 1, comment_id=1)
    router.comment("@signalbox help", "visitor", 2)
    advance(25 * 3600)
    later = clock.now()
    router.comment("@signalbox help", "visitor", 3)
    public = rule(name="public", senders=["anyone"], scope="answer", per_sender_per_day=1)
    result = router.backtest(rule(), public)
    assert moves(result) == [
        ("E-1", "dropped", "opened"),
        ("E-2", "dropped", "duplicate"),
        ("E-4", "dropped", "opened"),
    ]
    assert result.changes[0]["missing_fact"] == "Signalbox's own login on github"
    assert moves(router.backtest(rule(), public, since=later)) == [("E-4", "dropped", "opened")]


def test_other_gates_are_a_change_and_an_earlier_policy_is_not(router):
    router.comment("@signalbox fix it", "reviewer")
    router.comment("@signalbox fix it", "reviewer", comment_id=1)
    [change] = router.backtest(rule(gates=["deploy"])).changes
    assert (change["was"]["terms"]["gates"], change["terms"]["gates"]) == (["plan", "change", "deploy"], ["deploy"])

    narrower = rule(senders=["maintainer"])
    assert moves(router.backtest(narrower)) == [("E-1", "opened", "dropped"), ("E-2", "duplicate", "dropped")]
    router.adopt(policy_of(narrower))
    same = router.backtest(narrower)
    assert (same.changes, same.under_earlier_policy) == ([], 2)


def test_the_current_policy_is_compared_with_the_record_and_not_with_itself(router):
    router.comment("@signalbox fix it")
    router.comment("And the docs too.")
    assert router.backtest(rule()).changes == []
    router.ledger.commit(lambda db: db.execute(update(Routing).values(situation=Situation())))
    assert moves(router.backtest(rule())) == [("E-2", "forwarded", "dropped")]


def test_under_a_personal_token_the_outbox_says_whether_a_newly_heard_event_is_an_echo(router):
    router.own_login = "maintainer"
    router.adopt(policy_of(rule(senders=["maintainer"])))
    router.comment("@signalbox fix it", number=1)
    router.comment("Fix this too", number=2)
    assert router.backtest(rule(senders=["maintainer"])).changes == []
    assert moves(router.backtest(rule(senders=["maintainer"], mention=False))) == [("E-2", "dropped", "opened")]


def test_requests_from_the_console_are_counted_as_not_replayed(router):
    router.ledger.commit(events.store_events, [Arrival("console", "maintainer:1", "console.request", b"Fix it")])
    assert list(conclusions(router.backtest(rule())))[1:] == ["Asked in the console, and not replayed: 1."]
