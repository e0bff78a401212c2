"""The real routing job on a real ledger, with no daemon: facts come from a table."""

from itertools import count

from sqlalchemy import delete

from adapters import clock
from router.explain.backtest import backtest
from router.explain.why import explain
from router.routing import own_writes
from router.routing.handler import RoutingHandler
from rules.events import Actor, Exposure
from rules.facts import FactNeeded, OwnLogin, OwnWrite
from rules.policy import Policy
from tests.support.builders.ledger import TIMING, arrival, claim, thread
from tests.support.builders.router import offline_router
from tests.support.rig.world import rule
from tickets.core.visibility import EVERYTHING
from tickets.db.live_config import LiveConfig
from tickets.intake import events, policies
from tickets.intake.events import Arrival
from tickets.models.settings import Budgets
from tickets.models.tables import AdoptedPolicy, Routing, StoredEvent


def policy_of(*rules, **settings):
    return Policy.model_validate({"mode": "live", "rules": rules} | settings)


class RoutingHarness:
    def __init__(self, ledger):
        self.ledger = ledger
        self.permissions = {"maintainer": "maintain", "reviewer": "write", "visitor": "read"}
        self.own_login = "signalbox[bot]"
        self.live_config = LiveConfig(Policy(), Budgets())
        self._job = RoutingHandler(offline_router(ledger, self.live_config, TIMING))
        self._ids = count(1)
        self.adopt(policy_of(rule()))

    def adopt(self, policy):
        self.live_config.replace(policy, Budgets())
        self.ledger.commit(policies.adopt, policy)

    def comment(self, text, login="maintainer", number=1, comment_id=None, **fields):
        """Its id on GitHub is its event's number, unless it is a repeat of `comment_id`."""
        delivery, sender = next(self._ids), Actor(source="github", id=login, login=login)
        usual = {"key": f"github:1:issue_comment:{comment_id or delivery}", "exposure": Exposure.PUBLIC}
        event = arrival(
            delivery, thread(number), text=text, sender=sender, occurred_at=clock.now(), **usual | fields
        ).event
        self.ledger.commit(events.store_events, [Arrival("github", f"d-{delivery}", event.kind, b"{}", event, login)])
        while leases := self.ledger.commit(claim, StoredEvent):
            for lease in leases:
                self._route(lease)

    def _route(self, lease):
        facts = {}
        while True:
            try:
                return self.ledger.commit(self._job.route_event, lease, facts)
            except FactNeeded as need:
                facts[need.fact.key] = self._look_up(need.fact)

    def _look_up(self, fact):
        if isinstance(fact, OwnWrite):
            return self.ledger.query(own_writes.cause_of, fact.event)
        return self.own_login if isinstance(fact, OwnLogin) else self.permissions[fact.login]

    def why(self, asked, visibility=EVERYTHING):
        return self.ledger.query(explain, asked, self.live_config.policy, visibility)

    def backtest(self, *rules, since=None, **settings):
        return backtest(self.ledger, policy_of(*rules, **settings), self.live_config.policy, since)


def forget_routings(db):
    """Leaves what a release that kept neither would have stored."""
    db.execute(delete(Routing))
    db.execute(delete(AdoptedPolicy))


def moves(result):
    return [(each["id"], each["was"]["decision"], each["decision"]) for each in result.changes]
