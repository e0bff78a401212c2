"""A task's results are filed under its name, so no task may wipe out another's by having the same one."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count
from os.path import lexists
from pathlib import Path

from tickets.db.ledger import Refusal
from tickets.models.tables import Run
from worker.journal.subagent import as_stored
from worker.tools.base import Task
from worker.tools.delegate import UNNAMED
from worker.workspace.copies import RESULTS


def named(tasks: Sequence[Task], resume: Collection[str], earlier: Mapping[str, Run], call: int) -> list[Task]:
    """Each that has no name gets one that the ticket has not used.

    After a crash, or when an interrupted call is made again, it gets the one that it had.
    """
    used = {name.lower() for name in (*resume, *(task.name for task in tasks))}
    interrupted = {run.call for run in earlier.values() if run.end is None}
    own = [name for name, run in earlier.items() if run.call == call]
    again = [*own, *(name for name, run in earlier.items() if run.call in interrupted)]
    taken = used | {name.lower() for name in earlier}
    fresh = (name for number in count(1) if (name := f"task-{number}") not in taken)

    def with_name(task: Task) -> Task:
        for name in again:
            same = task.model_copy(update={"name": name})
            if name.lower() not in used and as_stored(same) == earlier[name].task:
                used.add(name.lower())
                return same
        return task.model_copy(update={"name": next(fresh)})

    return [with_name(task) if task.name == UNNAMED else task for task in tasks]


def set_aside(scratch: Path, run: Run) -> None:
    """Keeps what an earlier task of the same name brought back. No sandbox may be open on `scratch`."""
    folder, aside = scratch / RESULTS / (run.name or ""), scratch / _aside(run)
    # Once it has taken a step, what is there can only be its own.
    if run.spent_steps or folder.parent.is_symlink() or lexists(aside) or not lexists(folder):
        return
    try:
        folder.rename(aside)
    except OSError as error:
        raise Refusal(f"$SCRATCH/{RESULTS}/{run.name} cannot be moved: {error.strerror}. Use another name.") from None


def note_on_earlier(scratch: Path, run: Run) -> str:
    if not lexists(scratch / _aside(run)):
        return ""
    return f"\nThe patch and files of the earlier task of this name have moved to $SCRATCH/{_aside(run)}"


def _aside(run: Run) -> str:
    return f"{RESULTS}/{run.name}.earlier-{run.id}"  # no task's name has a dot
