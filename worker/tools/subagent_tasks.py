"""What the lead asks of its sub-agents."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from pydantic import BaseModel, Field

from tickets.db.ledger import Refusal


class Task(BaseModel, extra="forbid", frozen=True):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$")
    task: str = Field(min_length=1, max_length=20_000)
    after: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None
    steps: int = Field(15, ge=1, le=100)


def in_order(tasks: Sequence[Task]) -> list[Task]:
    """Each after those that it depends on. Raises Refusal if there is no such order."""
    by_name = {task.name: task for task in tasks}
    if len({name.lower() for name in by_name}) < len(tasks):
        raise Refusal("Give each task a name of its own.")
    if unknown := sorted({name for task in tasks for name in task.after} - by_name.keys()):
        raise Refusal(f"`after` names no task of this call: {', '.join(unknown)}.")
    try:
        return [by_name[name] for name in TopologicalSorter({task.name: task.after for task in tasks}).static_order()]
    except CycleError as error:
        raise Refusal(f"These tasks wait for each other: {' → '.join(error.args[1])}.") from None


def ancestors(task: Task, ordered: Sequence[Task]) -> list[Task]:
    """All that it depends on, directly or not, in order."""
    names = set(task.after)
    for other in reversed(ordered):
        if other.name in names:
            names.update(other.after)
    return [other for other in ordered if other.name in names]
