"""One sub-agent's loop."""

from dataclasses import dataclass

from adapters.llm import meter
from adapters.llm.messages import Completion, ModelFailure, Reply
from adapters.text import counted, one_line
from tickets.db.ledger import Refusal
from tickets.models.states import TaskEnd
from tickets.queue.leases import LeaseLost
from worker.agent import prompt
from worker.agent.builtin import Conversation
from worker.context.history import as_text
from worker.goal import repetition
from worker.journal.base import CapReached
from worker.journal.subagent import SubagentJournal
from worker.tools.base import ToolContext
from worker.tools.outcome import Outcome
from worker.tools.registry import Toolbox


@dataclass(frozen=True)
class Ending:
    end: TaskEnd
    text: str
    last: Completion | None = None  # not saved yet


async def carry_out(journal: SubagentJournal, toolbox: Toolbox, context: ToolContext, steps: int) -> Ending:
    """Raises CapReached, and a ModelFailure that may be an outage."""
    deps, write = context.deps, context.deps.ledger.write
    talk = Conversation(deps, journal, deps.models.subagent, await write(journal.open_run))
    while True:
        state = await talk.begin_step()
        if state.cap or state.hold:
            raise CapReached
        if fault := _why_stop(talk, state.run.spent_steps, steps):
            await write(journal.return_step)
            return Ending(TaskEnd.UNFINISHED, fault)
        try:
            completion = await talk.complete(prompt.for_task(context, talk.window, steps), toolbox.specs)
        except CapReached:
            await write(journal.return_step)
            raise
        except ModelFailure as failure:
            await write(journal.return_step)
            if failure.may_be_outage:
                raise
            return Ending(TaskEnd.FAILED, f"Its model cannot be used. {failure}")
        reply = completion.reply
        fault = None if reply.calls else prompt.fault_of(reply)
        if not (reply.calls or fault):
            return Ending(TaskEnd.DONE, reply.text, completion)
        async with meter.if_lost(completion.usage, LeaseLost):
            await write(journal.save_reply, completion, fault)
        for call in reply.calls:
            try:
                await write(journal.save_result, call, await toolbox.use(call, context))
            except Refusal as refusal:
                await write(journal.save_result, call, Outcome(str(refusal), failed=True))


def _why_stop(talk: Conversation, spent: int, steps: int) -> str | None:
    recent = talk.history.lately
    if repeated := repetition.repeated_tools(recent):
        return f"It kept repeating {', '.join(repeated)} with the same result."
    if spent < steps:
        return None
    last = next((f" Its last: {one_line(as_text(each), 200)}" for each in recent[::-1] if isinstance(each, Reply)), "")
    return f"It reached its limit of {counted(steps, 'step')}.{last}"
