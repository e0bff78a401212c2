"""Runs the tasks of one `delegate` call, each as soon as those before it are done."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter

from adapters.git import GitError
from tickets.db.ledger import Refusal
from tickets.models.states import TaskEnd
from tickets.models.tables import Run
from tickets.runs.quoting import quoted
from worker import files
from worker.agent.loop import AgentFactory
from worker.context.window import Window, share_out
from worker.files import FileRefused
from worker.journal.base import TurnClock
from worker.journal.subagent import SubagentJournal, create_task_runs
from worker.tools.base import Task, ToolContext
from worker.tools.registry import Toolbox
from worker.turn.subagent_session import Ending, SubagentSession
from worker.workspace import copies
from worker.workspace.copies import Copy

_FRAME_BYTES = 250  # around each task's result


@dataclass(frozen=True)
class Subagents:
    clock: TurnClock
    agents: AgentFactory
    toolbox: Callable[[], Toolbox]  # the lead's

    async def run(self, tasks: Sequence[Task], lead: ToolContext) -> str:
        """Raises what stopped a task that can carry on later, but only once the others have got as far as they can."""
        ordered = _in_order(tasks)
        toolboxes = {task.name: self.toolbox().for_task(task.tools) for task in tasks}
        await lead.environment.close()
        runs = await lead.deps.ledger.write(create_task_runs, self.clock, lead.run_id, list(toolboxes))
        slots = asyncio.Semaphore(lead.deps.config.worker.subagents)
        jobs: dict[str, asyncio.Task[Run]] = {}

        async def job(task: Task) -> Run:
            before = [await asyncio.shield(jobs[other.name]) for other in _ancestors(task, ordered)]
            async with slots:
                run = runs[task.name]
                return run if run.end else await self._finish(task, run, before, toolboxes[task.name], lead)

        jobs.update({task.name: asyncio.create_task(job(task)) for task in ordered})
        await asyncio.gather(*jobs.values(), return_exceptions=True)
        return await asyncio.to_thread(_reports, [jobs[task.name].result() for task in tasks], lead)

    async def _finish(self, task: Task, run: Run, before: list[Run], toolbox: Toolbox, lead: ToolContext) -> Run:
        write, journal = lead.deps.ledger.write, SubagentJournal(self.clock, run.id)
        copy = Copy(lead.environment.workspace, run.id)
        copies.forget_results(lead.environment.workspace, task.name)
        if lacking := [other.name or "" for other in before if other.end is not TaskEnd.DONE]:
            return await write(journal.end_task, TaskEnd.SKIPPED, f"It needed {', '.join(lacking)}.", None)
        try:
            misfits = await copy.make([other.name or "" for other in before])
        except (OSError, GitError) as error:
            ending, brought = Ending(TaskEnd.FAILED, f"The workspace could not be copied: {error}"), []
        else:
            window = Window(lead.deps.models.subagent.window)
            await write(journal.save_task, _task_message(task, before, misfits, window))
            async with AsyncExitStack() as exits:
                environment = lead.environment.beside(str(run.id), copy.workspace)
                exits.push_async_callback(environment.close)
                room = window.room_for_result(lead.deps.config.worker.output_bytes)
                context = replace(lead, environment=environment, run_id=run.id, room=room, exits=exits, delegate=None)
                session = SubagentSession(journal, await write(journal.open_run), toolbox, context, task.steps)
                ending = await session.run(self.agents)
            try:
                brought = await copy.bring_back(task.name)
            except (FileRefused, GitError) as error:
                ending, brought = replace(ending, end=TaskEnd.FAILED), [f"Its edits are lost. {error}"]
        run = await write(journal.end_task, ending.end, "\n".join([ending.text, *brought]), ending.last)
        await copy.remove()
        return run


def _task_message(task: Task, before: list[Run], misfits: list[str], window: Window) -> str:
    parts = [quoted("task", task.task), *share_out([_report(run) for run in before], window.share(10))]
    if before:
        but = f", but for those of {', '.join(misfits)}, which do not fit" if misfits else ""
        parts.append(f"[signalbox] The patches of these earlier tasks are applied to your checkout{but}.")
    return "\n".join(parts)


def _reports(runs: list[Run], lead: ToolContext) -> str:
    """Shares the room out, because cutting the whole in the middle would hide some tasks altogether."""
    shown = share_out([run.result or "" for run in runs], max(lead.room - _FRAME_BYTES * len(runs), lead.room // 4))
    reports = []
    for run, text in zip(runs, shown, strict=True):
        path = f"{copies.RESULTS}/{run.name}.md"
        with suppress(FileRefused):
            if run.result and text != run.result:
                files.write(lead.environment.workspace.scratch, path, run.result.encode())
                text += f"\nThe whole result: $SCRATCH/{path}"
        reports.append(quoted("data", text, task=run.name, outcome=run.end))
    return "\n".join(reports)


def _report(run: Run) -> str:
    return quoted("data", run.result or "", task=run.name, outcome=run.end)


def _in_order(tasks: Sequence[Task]) -> list[Task]:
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


def _ancestors(task: Task, ordered: Sequence[Task]) -> list[Task]:
    """All that it depends on, directly or not, in order."""
    names = set(task.after)
    for other in reversed(ordered):
        if other.name in names:
            names.update(other.after)
    return [other for other in ordered if other.name in names]
