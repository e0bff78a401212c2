"""What piles up: requests that nobody decides, writes that do not go, and calls to a model that fails."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from adapters import clock
from adapters.text import counted, duration
from router.watchdog import PREFIX, Anomaly
from router.watchdog.settings import WatchdogSettings
from rules.policy import Policy
from rules.sources import GITHUB, SOURCES, TERMINAL
from tickets.core import alarms
from tickets.delivery import outbox
from tickets.models.states import UNSENT, GateState
from tickets.models.tables import Gate, Mandate, Outgoing
from tickets.queue import model_outages

_PURPOSES = {"subagent": "sub-agents", "summary": "summaries", "learn": "learning"}


def stale_gates(db: Session, settings: WatchdogSettings, policy: Policy) -> Iterator[Anomaly]:
    """The gate is on the list already, so its alarm only marks it overdue. People can decide while we sleep."""
    age = timedelta(days=settings.gate_days)
    newest_rule = select(Mandate.rule).where(Mandate.ticket_id == Gate.ticket_id).order_by(Mandate.id.desc()).limit(1)
    is_old = (Gate.state == GateState.PENDING) & (Gate.requested_at < clock.now() - age)
    for gate, rule in db.execute(select(Gate, newest_rule.scalar_subquery()).where(is_old).order_by(Gate.id)):
        name = f"T-{gate.ticket_id}"
        yield Anomaly(
            alarms.stale_gate_key(gate.id),
            0 if policy.is_live(rule) else float("inf"),
            f"{name}'s {gate.content.noun} has waited {duration(age.total_seconds())} for a decision",
            f"`signalbox show {name}` prints it, with the command that approves it.",
            ticket_id=gate.ticket_id,
            is_listed=False,
        )


def stuck_writes(db: Session, settings: WatchdogSettings, policy: Policy) -> Iterator[Anomaly]:
    """One for each service, however many threads wait for it."""
    unsent = select(Outgoing.id, Outgoing.destination, Outgoing.error).where(
        Outgoing.state.in_(UNSENT),
        outbox.may_go(Outgoing, policy),
        ~Outgoing.destination.startswith(f"{TERMINAL}:"),
        Outgoing.created_at < clock.after(-settings.every_seconds),
    )
    waiting: dict[str, list[tuple[int, str | None]]] = {}
    for number, destination, error in db.execute(unsent.order_by(Outgoing.id)):
        waiting.setdefault(_service_of(destination), []).append((number, error))
    grace = 60 * settings.outbox_minutes
    for service, rows in waiting.items():
        error = next((error for _, error in rows if error), None)
        text = f"{counted(len(rows), 'write')} cannot go, the oldest for {duration(grace)}."
        text += f" The last error: {error.rstrip('.')}." if error else ""
        text += " None is lost, and they are still being tried. `signalbox doctor` tests the connection."
        yield Anomaly(f"{PREFIX}outbox:{service}", grace, f"Writes to {service} are stuck", text, str(rows[0][0]))


def failing_models(db: Session, settings: WatchdogSettings) -> Iterator[Anomaly]:
    """One for every purpose and host, since one cause usually stops them all."""
    if not (outages := model_outages.lasting(db)):
        return
    purposes = sorted({_PURPOSES.get(name, name) for name in map(model_outages.purpose_of, outages)})
    title = f"The model for {' and '.join(purposes)} is failing"
    meanwhile = "The work waits, and carries on by itself."
    if where := sorted({each.host for each in outages if each.host}):
        title += f" on {', '.join(where)}"
        meanwhile = "Tickets go to any host that can use it. With none, they wait, and carry on by themselves."
    errors = "; ".join(dict.fromkeys(each.error.rstrip(".") for each in outages))
    # Waiting will not mend a refusal.
    grace = 0 if any(each.is_refused for each in outages) else 60 * settings.model_minutes
    yield Anomaly(f"{PREFIX}model", grace, title, f"{errors}. {meanwhile} `signalbox doctor` tests the model.")


def _service_of(destination: str) -> str:
    prefix = destination.partition(":")[0]
    return "MCP servers" if prefix == "mcp" else SOURCES.get(prefix, SOURCES[GITHUB]).label
