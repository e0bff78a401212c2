"""An invented team's fortnight: fifty tickets in every state, written straight into the ledger."""

import json
import random
from datetime import timedelta
from unittest.mock import patch

from sqlalchemy import select, update

from adapters import clock
from adapters.llm.messages import Input, Reply, ToolCall, ToolResult
from rules.decisions import Decision
from rules.events import Actor, Exposure, Place
from rules.scope import STAGES, Scope
from tests.support.builders import ledger as builders
from tests.support.builders.ledger import CHANGE, DEPLOY, PLAN, TIMING
from tests.support.builders.screenshots import screenshot
from tickets.admin import attachments, operator
from tickets.approval import approvals, gates
from tickets.core import alarms, controls, lifecycle, opening
from tickets.core.mandates import MandateTerms
from tickets.delivery import replies
from tickets.intake import events
from tickets.memory.tables import Fact
from tickets.models.records import CallContent, CheckResult, DeployAction, Evidence, PlanContent, SetupContent
from tickets.models.settings import Budget
from tickets.models.states import JobState, Parked, TaskEnd, TicketState, WriteState
from tickets.models.tables import Change, Job, ModelCall, Outgoing, Run, StoredEvent
from tickets.runs import artifacts, transcript, turns
from tickets.runs.quoting import quoted

REPOS = ("acme/api", "acme/web", "acme/billing")
PEOPLE = ("maintainer", "reviewer", "release-manager")
TITLES = (
    "Retry webhook deliveries with a capped backoff",
    "Invoice totals are off by a cent in JPY",
    "Upgrade the PostgreSQL driver and fix what breaks",
    "Why does the nightly export take 40 minutes?",
    "Flaky test: test_session_expiry fails around midnight",
    "Add pagination to GET /v2/customers",
    "Remove the legacy coupon endpoint",
    "The date picker is unreadable in dark mode",
    "Rate-limit password reset requests per account",
    "CI has failed on the default branch",
    "Document the refund API's error codes",
    "Search returns archived projects to guests who were removed from the workspace before the migration",
    "Cache exchange rates for an hour",
    "Rename `user_id` to `account_id` in the audit log",
    "Summarise what changed since the last release",
    "Avatar uploads over 5 MB fail with no message",
    "Drop support for Node 18",
)
PLAN_TEXT = """The delay between attempts doubles without a limit, so the ninth retry waits over four hours.

1. Cap the delay in `webhooks/retry.py` at **15 minutes**, and add jitter.
2. Stop after 12 attempts, and mark the delivery as failed.
3. Add a test for the cap, and run `make test`.

Nothing changes for deliveries that succeed."""
DIFF = """diff --git a/webhooks/retry.py b/webhooks/retry.py
index 3f1a2b4..9c0d7e1 100644
--- a/webhooks/retry.py
+++ b/webhooks/retry.py
@@ -14,6 +14,8 @@ class RetryPolicy:
     def delay(self, attempt: int) -> float:
-        seconds = self.base * 2**attempt
+        seconds = min(self.base * 2**attempt, MAX_DELAY)
         return seconds * random.uniform(0.8, 1.2)
\x20
+    def is_spent(self, attempt: int) -> bool:
+        return attempt >= MAX_ATTEMPTS
diff --git a/tests/test_retry.py b/tests/test_retry.py
new file mode 100644
index 0000000..51be2c8
--- /dev/null
+++ b/tests/test_retry.py
@@ -0,0 +1,2 @@
+def test_the_delay_is_capped():
+    assert RetryPolicy(base=30).delay(20) <= MAX_DELAY * 1.2"""
COMMANDS = (
    ("rg -n 'def delay' webhooks", "webhooks/retry.py:14:    def delay(self, attempt: int) -> float:\n[exit code 0]"),
    ("pytest -q tests/test_retry.py", "F\nE   assert 31457280.0 <= 1080.0\n1 failed in 0.21s\n[exit code 1]"),
    ("make test", "........................................ [100%]\n412 passed in 38.02s\n[exit code 0]"),
)
FACTS = (
    "Run `make test` before proposing a change; `pytest` alone skips the contract tests.",
    "Amounts are stored in minor units, and JPY has none.",
    "Migrations must be reversible, and are reviewed by the release manager.",
    "The staging database is reset every Monday at 06:00 UTC.",
)
PYTEST = CheckResult(command="uv run pytest", exit_code=0, seconds=38.2, runner="pytest", passed=412, failed=0)
PROVEN = Evidence(
    tree="b" * 40,
    status="passed",
    checks=(PYTEST,),
    fail_before=1,
    fail_before_names=("tests/test_retry.py::test_the_delay_is_capped",),
)
# By a ticket's age. The others' changes are proven.
EVIDENCE = {
    9: Evidence(
        tree="b" * 40,
        status="failed",
        reason="1 new failure: `tests/test_retry.py::test_the_first_retry_is_prompt`.",
        checks=(PYTEST.model_copy(update={"exit_code": 1, "passed": 409, "failed": 1, "skipped": 2}),),
        notes=("2 tests newly skipped: `tests/test_hooks.py::test_replay`, `tests/test_hooks.py::test_signature`.",),
    ),
    12: Evidence(tree="b" * 40, status="not_run", reason="No check command was found."),
}
LOCK_DIFF = """diff --git a/requirements.txt b/requirements.txt
--- a/requirements.txt
+++ b/requirements.txt
@@ -1 +1,2 @@
 httpx==0.28.1
+stamina==25.1.0"""
# The newest first; all the others are done.
FATES = "change plan deploy question setup call running budget running change question stuck review stopped running"
DROPS = ("no rule matched", "it is from a bot", "it is our own")


def fill(db):
    chance, now = random.Random(1), clock.now()
    fates = [*FATES.split(), *["done"] * 35]
    for age, fate in reversed(list(enumerate(fates))):
        hours = 3.2 - 0.19 * age if age < 15 else (age - 14) * 8.5
        with patch.object(clock, "now", _ticking(now - timedelta(hours=hours))):
            _other_events(db, chance, age)
            _ticket(db, chance, age, fate)
    for number, text in enumerate(FACTS):
        db.add(Fact(repo=REPOS[number % 3], text=text, confidence=0.95 - number / 10, sources=(f"T-{number + 3}",)))
    # Nothing is left for a daemon to do.
    db.execute(update(Outgoing).values(state=WriteState.SENT))
    db.execute(update(Job).values(state=JobState.DONE))


def raise_alarm(db):
    alarms.raise_once(db, "sample", "Slack has been silent for 6 hours", "Run `signalbox doctor` to test the socket.")


def _ticking(moment):
    def now():
        nonlocal moment
        moment += timedelta(seconds=4)
        return moment

    return now


def _event(db, name, thread, decision, reason, login, text, **fields):
    sender = Actor(source="github", id=login, login=login)
    arrival = builders.arrival(name, thread, text=text, sender=sender)
    events.store_events(db, [arrival])
    stored = db.scalars(select(StoredEvent).where(StoredEvent.delivery_id == name)).one()
    for field, value in {"decision": decision, "reason": reason, "sender": login, **fields}.items():
        setattr(stored, field, value)
    return stored


def _other_events(db, chance, age):
    kinds = [(Decision.DROPPED, reason) for reason in DROPS * 2] + [
        (Decision.IGNORED, "triage: people are talking among themselves"),
        (Decision.FORWARDED, "a follow-up in its thread"),
        (Decision.ANSWERED, "triage: a question about a ticket's state"),
        (Decision.COMMAND, "approved the plan"),
        (Decision.DUPLICATE, "it was first seen by polling"),
    ]
    for number in range(chance.randint(2, 4) if age < 15 else chance.randint(4, 22)):
        thread = f"github:{chance.choice(REPOS)}#{chance.randint(100, 400)}"
        _event(db, f"{age}-{number}", thread, *chance.choice(kinds), chance.choice((*PEOPLE, "visitor")), "Same here.")


def _ticket(db, chance, age, fate):
    title, repo, login = TITLES[age % len(TITLES)], REPOS[age % 3], PEOPLE[age * 2 % 3]
    place, text = Place(thread=f"github:{repo}#{480 - age}"), f"@signalbox please take this one: {title}"
    stored = _event(db, str(age), place.thread, Decision.OPENED, 'rule "maintainers" allows it', login, text)
    terms = MandateTerms(
        stored.content.sender, text, "5d41402abc4b", Scope.DEPLOY, STAGES, Budget(), "maintainers", stored.id
    )
    ticket = opening.open_ticket(db, opening.NewTicket(title, place, Exposure.TEAM, repo), terms)
    stored.ticket_id, stored.rule = ticket.id, "maintainers"
    files = [("dashboard.png", screenshot(size=(800, 450))), ("retries.log", b"attempt 31")] if ticket.id == 50 else []
    operator.deliver(db, ticket, quoted("request", text, author=login), attachments.checked(files), terms.requester)
    _work(db, chance, ticket)
    if fate == "running":
        ticket.lease_until = clock.after(86_400)
        return lifecycle.move(db, ticket, TicketState.RUNNING)
    if fate in ("budget", "stuck"):
        ticket.spent_steps = 200 if fate == "budget" else 31
        why = "It has used its 200 steps." if fate == "budget" else "It ran the same failing command five times."
        return lifecycle.park(db, ticket, Parked(fate), why)
    if fate == "stopped":
        return controls.stop(db, ticket, by="maintainer")
    if fate == "question":
        ticket.awaits_answer = True
        replies.say(db, ticket, "Should guests keep read access to projects that they **created**, or lose it?", TIMING)
    elif fate == "call":
        arguments = json.dumps({"project": "OPS", "summary": title, "priority": "High"}, indent=2)
        gates.request_action(
            db, ticket, CallContent(server="tracker", tool="create_issue", arguments=arguments), TIMING
        )
    elif fate == "setup":
        gates.request_action(db, ticket, SetupContent(key="0" * 64, diff=LOCK_DIFF), TIMING)
    elif fate == "done":
        replies.say(
            db, ticket, "The export scans `orders` once per customer. An index on `customer_id` fixes it.", TIMING
        )
    else:
        _reach(db, ticket, fate, EVIDENCE.get(age, PROVEN))
    db.execute(update(Outgoing).values(state=WriteState.SENT))
    return lifecycle.move_on(db, ticket)


def _work(db, chance, ticket):
    lead = db.get(Run, transcript.lead_run(db, ticket.id))
    turns.read_inbox(db, ticket, lead)
    for number, (command, output) in enumerate(COMMANDS):
        call = ToolCall(id=f"c{number}", name="shell", arguments=json.dumps({"command": command}))
        words = "The delay has no upper limit. I will write a test that shows it." if number == 1 else ""
        transcript.append(
            db, lead.id, Reply(text=words, calls=(call,)), ToolResult(call_id=call.id, name="shell", text=output)
        )
    task = Run(ticket_id=ticket.id, role=transcript.TASK, name="find-callers", end=TaskEnd.DONE)
    db.add(task)
    db.flush()
    transcript.append(db, task.id, Input(text="List the callers of RetryPolicy.delay."), Reply(text="There are two."))
    ticket.spent_steps, ticket.spent_seconds = chance.randint(8, 60), chance.uniform(60, 900)
    for purpose in ("work", "work", "work", "subagent"):
        sent, received = chance.randint(20_000, 160_000), chance.randint(2_000, 14_000)
        ticket.spent_tokens += sent + received
        costs = {
            "input_tokens": sent,
            "output_tokens": received,
            "cached_tokens": 0,
            "usd": sent * 3e-6 + received * 15e-6,
        }
        db.add(ModelCall(ticket_id=ticket.id, purpose=purpose, model="sample", repo=ticket.repo, **costs))


def _reach(db, ticket, fate, evidence):
    gate = gates.request(db, ticket, PlanContent(text=PLAN_TEXT), TIMING)
    if fate == PLAN:
        return
    _approve(db, ticket, gate)
    artifacts.store(db, ticket, "retry-delays.csv", b"attempt,seconds\n" * 200)
    ticket.branch = f"signalbox/t-{ticket.id}"
    gate = propose(db, ticket, DIFF, evidence)
    if fate == CHANGE:
        return
    _approve(db, ticket, gate)
    ticket.pull = 500 + ticket.id
    if fate == DEPLOY:
        where = {"repo": ticket.repo, "pull": ticket.pull, "action": DeployAction(environment="production")}
        gates.request(db, ticket, builders.content(DEPLOY, "9c0d7e1f52" * 4).model_copy(update=where), TIMING)


def propose(db, ticket, diff, evidence=None):
    change = Change(ticket_id=ticket.id, base="a", tree="b", bundle=b"", title="", body="", stat="", diff=diff)
    db.add(change)
    db.flush()
    words = {
        "title": "Cap the delay between webhook retries",
        "body": "The ninth retry waited over four hours. Delays now stop growing at 15 minutes. All 412 tests pass.",
        "evidence": evidence,
        "commit": "9c0d7e1f52" * 4,
        "repo": ticket.repo or "acme/api",
        "branch": f"signalbox/t-{ticket.id}",
    }
    return gates.request(db, ticket, builders.content(CHANGE, "Cap it", change.id).model_copy(update=words), TIMING)


def _approve(db, ticket, gate):
    approvals.approve(db, ticket, gate, by="reviewer", via="github")
    turns.read_inbox(db, ticket, db.get(Run, transcript.lead_run(db, ticket.id)))
