import re
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from adapters import clock
from router.http import metrics
from tests.support.builders.ledger import PLAN, arrival, post, ticket_at_gate
from tickets.core import alarms
from tickets.intake import events
from tickets.models.tables import ModelCall, PeriodicTask
from tickets.queue import pause, periodic


def scrape(ledger, **options):
    families = text_string_to_metric_families(ledger.query(metrics.exposition, **options))
    samples = (sample for family in families for sample in family.samples)
    return {" ".join((each.name.removeprefix("signalbox_"), *each.labels.values())): each.value for each in samples}


def test_metrics_show_what_to_alert_on_and_name_nobody(ledger, advance):
    assert set(scrape(ledger).values()) == {0}

    def trouble(db):
        ticket_at_gate(db, PLAN)
        events.store_events(db, [arrival(1)])
        post(db)
        periodic.start(db, ["slack"])
        db.add(
            PeriodicTask(
                name="slack:C0SECRET", root="slack", started_at=clock.now(), read_until=clock.now(), error="no"
            )
        )
        alarms.raise_once(db, "watchdog:outbox:slack:C0SECRET", "Stuck", "In acme/api")
        pause.begin(db, by="maintainer")
        for usd in (0.25, None):
            db.add(ModelCall(purpose="step", model="m", input_tokens=9, output_tokens=1, cached_tokens=0, usd=usd))

    ledger.commit(trouble)
    advance(600)
    figures = scrape(ledger)
    ones = (
        "events pending",
        "needs gate",
        "alarms outbox",
        "paused",
        "feeds_failing slack",
        "model_unpriced_calls_total",
    )
    assert [figures[name] for name in ones] == [1] * len(ones)
    assert (figures["model_usd_total"], figures["model_tokens_total input"]) == (0.25, 18)
    waits = [f"oldest_waiting_seconds {queue}" for queue in ("routing", "write", "approval")]
    assert all(600 <= figures[name] < 660 for name in (*waits, "feed_lag_seconds slack"))
    assert not [word for word in ("acme", "C0SECRET", "maintainer") if word in ledger.query(metrics.exposition)]


def test_the_example_alerts_name_only_metrics_that_exist(ledger):
    named = set(re.findall(r"signalbox_(\w+)", (Path(__file__).parents[3] / "deploy" / "alerts.yml").read_text()))

    assert named and named <= {sample.split()[0] for sample in scrape(ledger, uses_hosts=True)}
