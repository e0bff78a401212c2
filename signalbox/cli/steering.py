"""Commands that write the ledger as the operator. A running daemon notices within a second."""

from typing import TYPE_CHECKING, Annotated

import typer

from rules.scope import Scope
from signalbox.cli.options import ConfigFile, TicketName, existing_ledger, number_of
from signalbox.problem import Problem

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

app = typer.Typer()

Digest = Annotated[str | None, typer.Argument(help="From the request; with it, newer content is refused.")]


@app.command()
def approve(
    ticket: TicketName,
    digest: Digest = None,
    seen: Annotated[int, typer.Option(metavar="N", help="The last remark that you have read, as `show` gives it.")] = 0,
    config: ConfigFile = None,
) -> None:
    """Approve the gate that a ticket is waiting at."""
    from tickets import operator

    with existing_ledger(config, to_write=True) as (_, ledger):
        gate = ledger.commit(operator.approve_gate, number_of(ticket), digest, seen=seen)
        if isinstance(gate, Exception):
            raise gate
    print(f"Approved T-{gate.ticket_id}'s {gate.content.noun} ({gate.digest}).")


@app.command()
def reject(
    ticket: TicketName,
    digest: Digest = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Tell the worker why.")] = "",
    config: ConfigFile = None,
) -> None:
    """Reject the gate that a ticket is waiting at."""
    from tickets import operator

    with existing_ledger(config, to_write=True) as (_, ledger):
        gate = ledger.commit(operator.reject_gate, number_of(ticket), digest, reason)
    print(f"Rejected T-{gate.ticket_id}'s {gate.content.noun} ({gate.digest}).")


@app.command()
def stop(ticket: TicketName, config: ConfigFile = None) -> None:
    """Stop a ticket's work and withdraw its open requests."""
    from tickets import operator

    with existing_ledger(config, to_write=True) as (_, ledger):
        ledger.commit(operator.stop_ticket, number_of(ticket))
    print(f"Stopped T-{number_of(ticket)}.")


@app.command()
def resume(
    ticket: TicketName,
    resend: Annotated[bool, typer.Option("--resend", help="A write of unknown outcome did not arrive.")] = False,
    assume_sent: Annotated[bool, typer.Option("--assume-sent", help="A write of unknown outcome arrived.")] = False,
    config: ConfigFile = None,
) -> None:
    """Carry on with a parked or stopped ticket."""
    from router.delivery import receipts
    from tickets import operator

    def resume_ticket(db: "Session", ticket_id: int) -> None:
        if resend or assume_sent:
            receipts.settle_unknown(db, ticket_id, resend=resend)
        operator.resume_ticket(db, ticket_id)

    if resend and assume_sent:
        raise Problem("--resend and --assume-sent contradict each other; give one")
    with existing_ledger(config, to_write=True) as (_, ledger):
        ledger.commit(resume_ticket, number_of(ticket))
    print(f"Resumed T-{number_of(ticket)}.")


@app.command()
def reply(
    ticket: TicketName,
    text: str,
    scope: Annotated[Scope | None, typer.Option(help="Ask for more than the ticket may do now.")] = None,
    config: ConfigFile = None,
) -> None:
    """Send a ticket's worker a message, or answer its question."""
    from tickets import operator

    with existing_ledger(config, to_write=True) as (settings, ledger):
        ledger.commit(operator.reply_to_ticket, number_of(ticket), text, settings, settings.budgets.ticket, scope=scope)
    print(f"Sent to T-{number_of(ticket)}.")


@app.command()
def retry(
    item: Annotated[str, typer.Argument(metavar="ID", help="Such as E-1 or W-1.")], config: ConfigFile = None
) -> None:
    """Try a set-aside event, or a failed write, again."""
    from tickets import events, undelivered
    from tickets.records import OPERATOR

    with existing_ledger(config, to_write=True) as (_, ledger):
        if item.strip().upper().startswith("W"):
            ledger.commit(undelivered.retry, number_of(item, "W"), by=OPERATOR.login)
            print(f"W-{number_of(item, 'W')} will be sent again.")
        else:
            ledger.commit(events.retry, number_of(item, "E"))
            print(f"E-{number_of(item, 'E')} will be routed again.")


@app.command("pause")
def pause_all(
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown in the console.")] = "", config: ConfigFile = None
) -> None:
    """Stop all work and outside writes. Events are still stored."""
    from tickets import merging, pause
    from tickets.records import OPERATOR

    with existing_ledger(config, to_write=True) as (_, ledger):
        ledger.commit(pause.begin, by=OPERATOR.login, why=reason)
        queued = ledger.query(merging.in_queues)
    print("Paused. Events are still stored; `signalbox unpause` carries on.")
    if queued:
        print(f"GitHub's merge queue can still merge {', '.join(queued)}. To prevent that, dequeue on GitHub.")


@app.command()
def unpause(config: ConfigFile = None) -> None:
    """Carry on after a pause, with whatever arrived meanwhile."""
    from tickets import pause
    from tickets.records import OPERATOR

    with existing_ledger(config, to_write=True) as (_, ledger):
        ledger.commit(pause.end, by=OPERATOR.login)
    print("Unpaused.")
