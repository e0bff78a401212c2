"""Commands that write the ledger as the operator. A running daemon notices within a second."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from rules.scope import Scope
from signalbox.cli.attaching import Attach, read_attachments
from signalbox.cli.options import ConfigFile, TicketName, existing_ledger, number_of
from signalbox.errors import Problem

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
    from tickets.admin import operator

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
    attach: Attach = None,
    config: ConfigFile = None,
) -> None:
    """Reject the gate that a ticket is waiting at."""
    from tickets.admin import operator

    with existing_ledger(config, to_write=True) as (settings, ledger):
        attached = read_attachments(attach, settings)
        gate = ledger.commit(operator.reject_gate, number_of(ticket), digest, reason, attached=attached)
    print(f"Rejected T-{gate.ticket_id}'s {gate.content.noun} ({gate.digest}).")


@app.command()
def stop(
    tickets: Annotated[list[str], typer.Argument(metavar="TICKET...", help="Such as T-1.")], config: ConfigFile = None
) -> None:
    """Stop tickets' work and withdraw their open requests.

    If one ticket is refused, the others are still stopped, and the exit code is 1.
    """
    from tickets.admin import operator

    numbers = list(map(number_of, tickets))
    with existing_ledger(config, to_write=True) as (_, ledger):
        _for_each(numbers, "Stopped", lambda number: ledger.commit(operator.stop_ticket, number))


@app.command()
def resume(
    tickets: Annotated[list[str] | None, typer.Argument(metavar="[TICKET]...", help="Such as T-1.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every parked ticket, except those of `ask`.")] = False,
    resend: Annotated[bool, typer.Option("--resend", help="A write of unknown outcome did not arrive.")] = False,
    assume_sent: Annotated[bool, typer.Option("--assume-sent", help="A write of unknown outcome arrived.")] = False,
    config: ConfigFile = None,
) -> None:
    """Carry on with parked or stopped tickets."""
    from router.delivery import receipts
    from tickets.admin import operator
    from tickets.db.ledger import Refusal

    def resume_ticket(db: "Session", ticket_id: int) -> None:
        if every and not operator.parked(db, ticket_id):
            raise Refusal(f"T-{ticket_id} is no longer parked.")
        if resend or assume_sent:
            receipts.settle_unknown(db, ticket_id, resend=resend)
        operator.resume_ticket(db, ticket_id)

    if resend and assume_sent:
        raise Problem("--resend and --assume-sent contradict each other; give one")
    if every == bool(tickets):
        raise Problem("name the tickets, or give --all for every parked one")
    if every and (resend or assume_sent):
        raise Problem("--resend and --assume-sent tell what you have checked, so name the tickets")
    numbers = list(map(number_of, tickets or ()))
    with existing_ledger(config, to_write=True) as (_, ledger):
        if not (numbers := numbers or ledger.query(operator.parked)):
            print("No ticket is parked.")
        _for_each(numbers, "Resumed", lambda number: ledger.commit(resume_ticket, number))


def _for_each(numbers: list[int], done: str, act: Callable[[int], object]) -> None:
    """One that is refused does not hold up the others."""
    from tickets.db.ledger import Refusal

    refusals = []
    for number in dict.fromkeys(numbers):
        try:
            act(number)
            print(f"{done} T-{number}.")
        except Refusal as refusal:
            refusals.append(str(refusal))
    if refusals:
        raise Refusal(" ".join(refusals))


@app.command()
def reply(
    ticket: TicketName,
    text: Annotated[str, typer.Argument(help="The message. With --attach, it can be left out.")] = "",
    scope: Annotated[Scope | None, typer.Option(help="Ask for more than the ticket may do now.")] = None,
    attach: Attach = None,
    config: ConfigFile = None,
) -> None:
    """Send a ticket's worker a message, or answer its question."""
    from tickets.admin import operator

    with existing_ledger(config, to_write=True) as (settings, ledger):
        terms, attached = (settings, settings.budgets.ticket), read_attachments(attach, settings)
        ledger.commit(operator.reply_to_ticket, number_of(ticket), text, *terms, scope=scope, attached=attached)
    print(f"Sent to T-{number_of(ticket)}.")


@app.command()
def retry(
    item: Annotated[str, typer.Argument(metavar="ID", help="Such as E-1 or W-1.")], config: ConfigFile = None
) -> None:
    """Try a set-aside event, or a failed write, again."""
    from tickets.delivery import undelivered
    from tickets.intake import events
    from tickets.models.records import OPERATOR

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
    from tickets.models.records import OPERATOR
    from tickets.pulls import conflicts
    from tickets.queue import pause

    with existing_ledger(config, to_write=True) as (_, ledger):
        ledger.commit(pause.begin, by=OPERATOR.login, why=reason)
        queued = ledger.query(conflicts.in_queues)
    print("Paused. Events are still stored; `signalbox unpause` carries on.")
    if queued:
        print(f"GitHub's merge queue can still merge {', '.join(queued)}. To prevent that, dequeue on GitHub.")


@app.command()
def unpause(config: ConfigFile = None) -> None:
    """Carry on after a pause, with whatever arrived meanwhile."""
    from tickets.models.records import OPERATOR
    from tickets.queue import pause

    with existing_ledger(config, to_write=True) as (_, ledger):
        ledger.commit(pause.end, by=OPERATOR.login)
    print("Unpaused.")
