"""Reading a ticket's transcripts a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Text, cast, or_, select
from sqlalchemy.orm import Session

from adapters.llm.messages import Reply, ToolCall, ToolResult
from router.console.pages.paging import Page, Window
from tickets.models.tables import Run, Step
from tickets.reports.tool_calls import gist
from tickets.runs import transcript

_COMMAND_TOOLS = ("shell", "background")


@dataclass(frozen=True)
class Command:
    key: str
    run: Run
    step: Step  # that of its result, once there is one
    line: str
    output: str = ""
    ending: str | None = None  # none while it runs

    @property
    def tone(self) -> str:
        if self.ending is None or "running for" in self.ending:
            return "busy"
        return "good" if self.ending.endswith("exit code 0") else "calm" if self.ending.endswith("stopped") else "bad"


def of_run(db: Session, run: Run, window: Window) -> Page[Step]:
    steps = select(Step).where(Step.run_id == run.id, Step.seq > window.start, Step.seq <= window.stop)
    return window.page(db.scalars(steps.order_by(Step.seq)).all())


def commands(db: Session, runs: Sequence[Run], window: Window) -> Page[Command]:
    """Newest first, those of sub-agents too."""
    by_id = {run.id: run for run in runs}
    stored = cast(Step.message, Text)
    asking = select(Step).where(
        Step.run_id.in_(by_id),
        transcript.IS_REPLY,
        or_(*(stored.contains(f'"name": "{tool}"') for tool in _COMMAND_TOOLS)),
    )
    newest = asking.order_by(Step.created_at.desc(), Step.seq.desc()).slice(window.start, window.stop)
    replies = window.page(db.scalars(newest).all())
    calls = [(step, step.message.calls) for step in replies.rows if isinstance(step.message, Reply)]
    after = [
        (Step.run_id == step.run_id) & Step.seq.between(step.seq + 1, step.seq + len(made)) for step, made in calls
    ]
    results = {(step.run_id, step.seq): step for step in db.scalars(select(Step).where(or_(*after)))} if after else {}
    found = [
        _command(by_id[step.run_id], step, position, call, results.get((step.run_id, step.seq + position)))
        for step, made in calls
        for position, call in reversed(list(enumerate(made, 1)))
        if call.name in _COMMAND_TOOLS
    ]
    return Page(found, replies.number, replies.has_more)


def _command(run: Run, asked: Step, position: int, call: ToolCall, answered: Step | None) -> Command:
    key, line = f"{run.id}-{asked.seq}-{position}", gist(call) or f"{call.name} {call.arguments}"
    if answered is None or not isinstance(answered.message, ToolResult):
        return Command(key, run, asked, line)
    output, _, last = answered.message.text.rpartition("\n")
    if last.startswith("[") and last.endswith("]"):
        return Command(key, run, answered, line, output, last[1:-1])
    return Command(key, run, answered, line, answered.message.text, "no exit code")
