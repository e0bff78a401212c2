"""Runs the tasks of a turn's `delegate` calls, each as soon as those before it are done.

A person's message ends the call at once. Its unfinished tasks are then paused: each finishes the step in flight, and
waits with its sandbox open until a later call resumes it or the turn ends. The lead's workspace is copied and written
only while the lead's own sandbox is closed.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any

from sqlalchemy.orm import Session

from adapters.git import GitError
from adapters.llm.messages import ModelFailure
from adapters.text import counted, first_few
from tickets.db.ledger import LedgerUnavailable, Refusal
from tickets.models.states import TaskEnd
from tickets.models.tables import Run
from tickets.runs import inbox, transcript
from tickets.runs.quoting import quoted
from worker import files
from worker.agent.loop import AgentFactory
from worker.context.window import Window, share_out
from worker.environment import Environment
from worker.files import FileRefused
from worker.goal import summing_up
from worker.journal.base import CapReached, TurnClock
from worker.journal.subagent import SubagentJournal, as_stored, create_task_runs, latest_task_runs
from worker.tools.base import Task, ToolContext
from worker.tools.registry import Toolbox
from worker.turn import task_names
from worker.turn.subagent_session import Ending, SubagentSession
from worker.workspace import copies
from worker.workspace.copies import Copy

_FRAME_BYTES = 250  # around each task's result
_INBOX_SECONDS = 0.5  # between looks
_INTERRUPTED = (
    "[signalbox] A message has come for you, so the unfinished tasks are paused, with their work kept. You can reply "
    "to it now. To carry them on, call delegate with `resume`: their names."
)
_REMADE = "Your copy of the workspace was lost, and has been made again. {} Check it before you go on."


@dataclass(frozen=True)
class _Started:
    name: str
    copy: Copy
    session: SubagentSession
    job: asyncio.Task[Ending]

    @property
    def has_ending(self) -> bool:
        return self.job.done() and not self.job.cancelled() and self.job.exception() is None


class Subagents:
    def __init__(self, clock: TurnClock, agents: AgentFactory, toolbox: Callable[[ToolContext], Toolbox]) -> None:
        self._clock = clock
        self._agents = agents
        self._toolbox = toolbox  # the lead's
        self._started: dict[int, _Started] = {}  # by run

    async def run(self, new: Sequence[Task], resume: Sequence[str], lead: ToolContext) -> str:
        """Raises what stopped a task that can carry on later, but only once the others have got as far as they can."""
        ledger = lead.deps.ledger
        earlier = await ledger.read(latest_task_runs, lead.ticket.id)
        call = await ledger.read(transcript.length, lead.run_id)
        tasks, kept = _with_earlier(task_names.named(new, resume, earlier, call), resume, earlier)
        ordered = _in_order(tasks)
        toolboxes = {task.name: self._toolbox(lead).for_task(task.tools) for task in tasks}
        await lead.environment.close()
        runs = await ledger.write(create_task_runs, self._clock, lead.run_id, tasks, kept)
        await self._stop([run.id for name, run in earlier.items() if runs.get(name, run).id != run.id])
        slots = asyncio.Semaphore(lead.deps.config.worker.subagents)
        jobs: dict[str, asyncio.Task[Run]] = {}

        async def job(task: Task) -> Run:
            before = [await asyncio.shield(jobs[other.name]) for other in _ancestors(task, ordered)]
            async with slots:
                run = runs[task.name]
                if run.end or message.done():
                    return run
                return await self._advance(task, run, before, toolboxes[task.name], lead, message)

        if await ledger.read(inbox.has_waking_message, lead.ticket.id):
            return await _reports([runs[task.name] for task in tasks], lead)
        message = asyncio.create_task(_until_a_message(lead))
        jobs.update({task.name: asyncio.create_task(job(task)) for task in ordered})
        try:
            await asyncio.gather(*jobs.values(), return_exceptions=True)
        except asyncio.CancelledError:
            await self.stop()
            raise
        finally:
            is_interrupted = not message.cancel()
        if is_interrupted:
            message.result()
        # A task that met a cap or an outage is as good as paused, and must not keep the message waiting.
        for name, each in jobs.items():
            with suppress(*((CapReached, ModelFailure) if is_interrupted else ())):
                runs[name] = each.result()
        return await _reports([runs[task.name] for task in tasks], lead)

    async def put_away(self, lead: Environment) -> None:
        """Before a turn's last snapshot, which then holds the edits of paused tasks too."""
        if left := Copy.left_in(lead.workspace):
            await lead.close()
            await self._stop([run_id for run_id, each in self._started.items() if not each.has_ending])
            for run_id in [*self._started]:
                await self._conclude(run_id)
            for copy in left:
                with suppress(FileRefused, GitError):  # the copy itself still has them
                    await copy.save()

    async def stop(self) -> None:
        await self._stop([*self._started])

    async def _stop(self, run_ids: Collection[int]) -> None:
        jobs = [self._started.pop(run_id).job for run_id in run_ids if run_id in self._started]
        for job in jobs:
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)

    async def _advance(
        self, task: Task, run: Run, before: list[Run], toolbox: Toolbox, lead: ToolContext, message: asyncio.Task[Any]
    ) -> Run:
        """Until the task ends, or `message` has come."""
        journal = SubagentJournal(self._clock, run.id, partial(summing_up.notice, max_steps=task.steps))
        write, started = lead.deps.ledger.write, self._started.get(run.id)
        if started is None or (started.job.done() and not started.has_ending):
            task_names.set_aside(lead.environment.workspace.scratch, run)
            copies.forget_results(lead.environment.workspace, task.name)
            if lacking := [other.name or "" for other in before if other.end is not TaskEnd.DONE]:
                return await write(journal.end_task, TaskEnd.SKIPPED, f"It needed {', '.join(lacking)}.", None)
            copy = Copy(lead.environment.workspace, run.id)
            try:
                started = self._started[run.id] = await self._start(task, journal, copy, before, toolbox, lead)
            except _NotCopied as error:
                await asyncio.to_thread(files.remove_tree, copy.workspace.root)
                return await write(journal.end_task, TaskEnd.FAILED, str(error), None)
        started.session.is_awaited.set()
        await asyncio.wait([started.job, message], return_when=asyncio.FIRST_COMPLETED)
        started.session.is_awaited.clear()
        return await self._conclude(run.id) if started.job.done() else run

    async def _start(
        self, task: Task, journal: SubagentJournal, copy: Copy, before: list[Run], toolbox: Toolbox, lead: ToolContext
    ) -> _Started:
        write, window, news = lead.deps.ledger.write, Window(lead.deps.models.subagent.window), None
        try:
            misfits = []
            if not copy.exists:
                misfits = await copy.make([other.name or "" for other in before])
                edits = (
                    "Your edits are as they were last saved." if copy.is_restored else "Any edits of yours are gone."
                )
                news = _REMADE.format(edits)
        except (OSError, GitError) as error:
            raise _NotCopied(f"The workspace could not be copied: {error}") from None
        history = await write(journal.open_run)
        await write(journal.save_task, _task_message(task, before, misfits, window), news)
        environment = lead.environment.beside(str(journal.run_id), copy.workspace)
        room = window.room_for_result(lead.deps.config.worker.output_bytes)
        own = replace(lead, environment=environment, run_id=journal.run_id, room=room, exits=AsyncExitStack())
        session = SubagentSession(journal, history, toolbox, replace(own, delegate=None), task.steps)
        return _Started(task.name, copy, session, asyncio.create_task(session.run(self._agents)))

    async def _conclude(self, run_id: int) -> Run:
        """For one whose job is done. Raises what the job raised."""
        started = self._started.pop(run_id)
        ending, session = started.job.result(), started.session
        try:
            brought = await started.copy.bring_back(started.name)
        except (FileRefused, GitError) as error:
            ending, brought = replace(ending, end=TaskEnd.FAILED), [f"Its edits are lost. {error}"]
        result = "\n".join([ending.text, *brought])
        run = await session.deps.ledger.write(session.journal.end_task, ending.end, result, ending.last)
        await started.copy.remove()
        return run


class _NotCopied(Exception):
    pass


async def _until_a_message(lead: ToolContext) -> None:
    while True:
        await asyncio.sleep(_INBOX_SECONDS)
        with suppress(LedgerUnavailable):
            if await lead.deps.ledger.read(inbox.has_waking_message, lead.ticket.id):
                return


def _with_earlier(
    new: Sequence[Task], resume: Sequence[str], earlier: Mapping[str, Run]
) -> tuple[list[Task], set[str]]:
    """All the tasks of a call, and the names of those that are not to start afresh."""
    known = {name: Task.model_validate_json(run.task) for name, run in earlier.items() if run.task}
    paused = [name for name in known if earlier[name].end is None]
    if unknown := [name for name in resume if name not in known]:
        others = first_few(paused, 24) or "none"
        raise Refusal(f"There is no task {first_few(unknown, 5)} to resume. Paused: {others}.")
    # To make an interrupted call again is to resume it.
    calls = {earlier[name].call for name in paused}
    same = {name: run.task for name, run in earlier.items() if run.call in calls}
    kept = {task.name for task in new if same.get(task.name) == as_stored(task)}
    tasks, wanted = [*new], [*resume]
    for name in wanted:  # which grows by what they depend on
        if name not in kept and (name in resume or all(task.name != name for task in new)):
            kept.add(name)
            tasks.append(known[name])
            wanted += known[name].after
    return tasks, kept


def _task_message(task: Task, before: list[Run], misfits: list[str], window: Window) -> str:
    parts = [quoted("task", task.task), *share_out([_report(run) for run in before], window.share(10))]
    if before:
        but = f", but for those of {', '.join(misfits)}, which do not fit" if misfits else ""
        parts.append(f"[signalbox] The patches of these earlier tasks are applied to your checkout{but}.")
    return "\n".join(parts)


async def _reports(runs: list[Run], lead: ToolContext) -> str:
    results = [run.result or "" if run.end else await lead.deps.ledger.read(_progress, run.id) for run in runs]
    reports = await asyncio.to_thread(_fitted, runs, results, lead)
    return "\n".join(reports if all(run.end for run in runs) else [*reports, _INTERRUPTED])


def _progress(db: Session, run_id: int) -> str:
    if not (length := transcript.length(db, run_id)):
        return "It has not started."
    last = transcript.messages(db, run_id, skip=max(length - summing_up.LAST_MESSAGES, 0))
    return f"It has taken {counted(db.get_one(Run, run_id).spent_steps, 'step')}. {summing_up.last_steps(last)}"


def _fitted(runs: list[Run], results: list[str], lead: ToolContext) -> list[str]:
    """Shares the room out, because cutting the whole in the middle would hide some tasks altogether."""
    results = [
        result + task_names.note_on_earlier(lead.environment.workspace.scratch, run)
        for run, result in zip(runs, results, strict=True)
    ]
    shown = share_out(results, max(lead.room - _FRAME_BYTES * len(runs) - len(_INTERRUPTED), lead.room // 4))
    reports = []
    for run, result, text in zip(runs, results, shown, strict=True):
        path = f"{copies.RESULTS}/{run.name}.md"
        with suppress(FileRefused):
            if text != result:
                files.write(lead.environment.workspace.scratch, path, result.encode())
                text += f"\nThe whole result: $SCRATCH/{path}"
        reports.append(quoted("data", text, task=run.name, outcome=run.end or "paused"))
    return reports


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
