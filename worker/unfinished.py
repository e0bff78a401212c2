"""Saying what is left when a ticket reaches a cap."""

from adapters.text import counted
from rules.scope import Scope
from tickets.runs.snapshots import Edits
from worker.journal import Standing
from worker.workspace import Workspace


async def at_cap(standing: Standing, workspace: Workspace, edits: Edits | None) -> str:
    paths = await workspace.edits.paths(edits) + list(edits.too_large) if edits else []
    if paths:
        names = ", ".join(f"`{path}`" for path in paths[:5]) + (", …" if len(paths) > 5 else "")
        left = f"Edits to {counted(len(paths), 'file')} ({names}) are kept, but are not pushed."
    elif standing.ticket.pull:
        left = f"#{standing.ticket.pull} is left as it is."
    elif standing.mandate.scope is Scope.ANSWER:
        left = "It has not answered yet."
    else:
        left = "It has not yet answered or proposed " + ("a change." if standing.may_edit else "a plan.")
    crew = " Its sub-agents were stopped partway." if standing.open_calls else ""
    return f"It reached its limit of {standing.cap}. {left}{crew}"
