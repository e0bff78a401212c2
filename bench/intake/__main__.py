"""`python -m bench.intake [--deliveries N]`"""

import argparse
import time
from collections import Counter
from statistics import mean
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from bench.figures import Scorecard, p95
from bench.intake.bare import bare_server
from bench.intake.load import CONNECTIONS, Burst, send
from bench.intake.workload import Delivery, Workload
from bench.rig import scratch_world
from rules.decisions import Decision
from signalbox.demo.script import says
from tests.support.rig.waiting import until
from tests.support.rig.world import REPO, SECRET, rule
from tickets.models.tables import StoredEvent

MIN_SHARE_OF_BASELINE = 0.3
MIN_SHARE_OF_ARRIVAL = 0.5
MAX_SENDER_LOAD = 0.5
RULES = [
    rule(name="red-main", events=["ci.failed"], repos=[REPO], mention=False, scope="change", report_to=REPO),
    rule(name="handed-over", events=["issues.labeled"], labels=["signalbox"], mention=False, scope="change"),
    rule(),
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.intake")
    parser.add_argument("--deliveries", type=int, default=12_000, choices=range(1000, 51_000, 1000), metavar="N000")
    count = parser.parse_args().deliveries
    card = Scorecard(f"Durable intake: {count:,} signed webhooks over {CONNECTIONS} connections")
    with scratch_world() as world, bare_server(SECRET) as bare:
        deliveries = _prepare(world, count)
        send(bare, deliveries[:500])  # to warm it up
        before = send(bare, deliveries)
        burst = send(world.daemon.url, deliveries)
        acknowledged_at, backlog = time.perf_counter(), world.ledger.query(_backlog)
        until(lambda: not world.ledger.query(_backlog), "the backlog to be routed", seconds=600, every=0.05)
        routing_seconds = time.perf_counter() - acknowledged_at
        world.settle()
        after = send(bare, deliveries)
        _judge_ledger(card, deliveries, world.ledger.query(_stored))
        card.note("Mean size of a stored payload", f"{world.ledger.query(_stored_size):,.0f} bytes")
    _judge_intake(card, burst, baselines=(before, after))
    _judge_routing(card, burst, backlog, routing_seconds)
    card.close()


def _prepare(world: Any, count: int) -> list[Delivery]:
    """Starts the daemon first, because what is dated before its rules went live is only observed."""
    world.model.otherwise = lambda _: says("Done.")
    world.start_process(rules=RULES)
    world.request()  # the first ticket clones the repository and loads the model's library
    world.github.is_delivering = False
    return Workload(REPO, SECRET, lambda: world.github.open_issue("maintainer", "A request", "")).deliveries(count)


def _judge_ledger(card: Scorecard, deliveries: list[Delivery], stored: dict[str, tuple[int, Decision]]) -> None:
    card.note("Mean size", f"{mean(len(each.body) for each in deliveries):,.0f} bytes")
    card.note("Mix", ", ".join(f"{n:,} {how}" for how, n in Counter(d.decision for d in deliveries).most_common()))
    kept = [each for each in deliveries if each.id in stored and stored[each.id][0] == len(each.body)]
    card.at_most("Acknowledged, and not in the ledger", len(deliveries) - len(kept), 0, "{:.0f}")
    card.at_most("Decided wrongly", sum(stored[each.id][1] is not each.decision for each in kept), 0, "{:.0f}")


def _judge_intake(card: Scorecard, burst: Burst, baselines: tuple[Burst, Burst]) -> None:
    card.note("Bare route, before and after", ", ".join(f"{each.rate:,.0f} a second" for each in baselines))
    sender_load = max(each.sender_cpu_seconds / each.seconds for each in baselines)
    card.at_most("The sender's use of a core meanwhile", sender_load, MAX_SENDER_LOAD, "{:.0%}")
    card.note("Signalbox", f"{burst.rate:,.0f} a second")
    card.note("Wait for an answer", f"p95 {1000 * p95(burst.waits):.0f} ms, longest {1000 * max(burst.waits):.0f} ms")
    share = burst.rate / mean(each.rate for each in baselines)
    card.at_least("Share of the bare route's rate", share, MIN_SHARE_OF_BASELINE)


def _judge_routing(card: Scorecard, burst: Burst, backlog: int, seconds: float) -> None:
    card.note("Backlog at the last answer", f"{backlog:,}, routed in {seconds:.1f} s")
    card.at_least("Its rate, as a share of the rate of arrival", backlog / seconds / burst.rate, MIN_SHARE_OF_ARRIVAL)
    card.note("From first request to last decision", f"{len(burst.waits) / (burst.seconds + seconds):,.0f} a second")


def _backlog(db: Session) -> int:
    return db.scalar(select(func.count()).where(StoredEvent.decision == Decision.PENDING)) or 0


def _stored_size(db: Session) -> float:
    return float(db.scalar(select(func.avg(func.length(StoredEvent.payload)))) or 0)


def _stored(db: Session) -> dict[str, tuple[int, Decision]]:
    rows = db.execute(select(StoredEvent.delivery_id, StoredEvent.payload, StoredEvent.decision))
    return {delivery_id: (len(payload or b""), decision) for delivery_id, payload, decision in rows}


if __name__ == "__main__":
    main()
