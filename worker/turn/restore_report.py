"""Telling a worker what its restored workspace lacks."""

from collections.abc import Sequence

from adapters.llm.messages import Message, Reply, ToolCall, ToolResult
from adapters.text import one_line, printable
from tickets.runs.snapshots import MAX_NAMED, WorkspaceRecord
from worker.journal.base import NOT_RUN

# Any other tool is taken to write files, so that a new one errs towards saying too much.
READ_ONLY = frozenset({"read_file", "search", "recall", "remember", "todo", "web_search"})


def describe(record: WorkspaceRecord, later: Sequence[Message], *, has_checkout: bool, fate: str | None) -> str:
    """`later` are the steps after `record.edits_step`. `fate` is that of edits whose commit is gone."""
    losses = [fate] if fate else []
    if record.step is None:
        losses.append("Whatever you wrote since your last turn ended is gone.")
    else:
        unsaved = record.step - (record.edits_step or 0)
        if calls := _writing_calls(later[unsaved:]):
            losses.append(f"These calls came after it, so whatever they wrote is gone: {_listed(calls)}.")
        if record.refusal and (calls := _writing_calls(later[:unsaved])):
            losses.append(f"The checkout lacks what these calls wrote: {_listed(calls)}.")
            losses.append(f"It could not be saved: {record.refusal}")
    if record.too_large:
        losses.append(
            f"Your edits to these files are gone, being past workspaces.change_mb: {_listed(record.too_large)}."
        )
    if record.scratch_digest is None and record.step != 0:
        losses.append("$SCRATCH is empty.")
    elif record.left_out:
        losses.append(f"$SCRATCH lacks what a snapshot cannot hold: {_listed(record.left_out)}.")
    if record.mounts:
        losses.append(f"$REPOS is empty: mount {', '.join(record.mounts)} again if you need to.")
    source = "the start of this ticket" if record.step == 0 else "the snapshot"
    never = "ignored files, nested repositories, " if has_checkout else ""
    return " ".join(
        [
            f"Your workspace was lost and is restored from {source}.",
            *losses,
            f"A snapshot never holds {never}hidden files at the top of $SCRATCH or running commands.",
            *([] if losses else ["Nothing else is missing."]),
        ]
    )


def _writing_calls(steps: Sequence[Message]) -> list[str]:
    """A result with no call before it is of one that a snapshot interrupted, and only sub-agents carry on from that."""
    calls: dict[str, ToolCall] = {}
    found = []
    for step in steps:
        if isinstance(step, Reply):
            calls = {call.id: call for call in step.calls}
        elif isinstance(step, ToolResult) and step.name not in READ_ONLY and step.text != NOT_RUN:
            if call := calls.get(step.call_id):
                found.append(f"{call.name} {call.arguments}")
            elif step.name == "delegate":
                found.append(step.name)
    return found


def _listed(names: Sequence[str]) -> str:
    more = "; and more" if len(names) > MAX_NAMED else ""
    return "; ".join(one_line(printable(name), 100) for name in names[:MAX_NAMED]) + more
