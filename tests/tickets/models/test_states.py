"""Waits are read from the words that earlier releases stored."""

import pytest
from sqlalchemy import select

from tickets.models.states import DeployWait, EventWait
from tickets.models.tables import StoredEvent


@pytest.mark.parametrize(
    ("progress", "wait"),
    [
        ("#2 cannot merge yet: it needs an approving review, and it is still a draft", DeployWait.BLOCKED),
        ("waiting for checks on the draft #2: test", DeployWait.DRAFT_CHECKS),
        ("looking for new checks on #2, which is no longer a draft", None),
        ("waiting for checks on #2: test", None),
        (None, None),
    ],
)
def test_what_holds_a_deploy_up(progress, wait):
    assert DeployWait.of(progress) is wait


def test_why_an_event_waits_in_python_and_in_sql(ledger):
    reasons = {
        "will be tried again: cannot look up a permission": EventWait.RETRY,
        "waiting for the earlier E-1, whose look-up fails": EventWait.EARLIER_EVENT,
        "waiting for the model: overloaded": EventWait.MODEL,
        "waiting for budget: today's budget is spent": EventWait.BUDGET,
        "triage will be tried again: overloaded": None,
    }
    rows = [
        StoredEvent(source="github", delivery_id=each, kind="", decision="pending", reason=each) for each in reasons
    ]
    ledger.commit(lambda db: db.add_all(rows))
    for wait in EventWait:
        in_sql = select(StoredEvent.reason).where(StoredEvent.waits_for(wait))
        (found,) = ledger.query(lambda db, query=in_sql: db.scalars(query).all())
        assert reasons[found] is wait and [row.reason for row in rows if row.waits_for(wait)] == [found]
