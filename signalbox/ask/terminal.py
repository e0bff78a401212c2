"""The terminal's side of `signalbox ask`: it shows the work, and reads answers and decisions."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy.orm import Session

from adapters.llm.messages import Message
from router.failures import Refused
from router.messages import approval
from router.send_attempt import Attempt
from router.source import Source
from signalbox.ask.steps import StepPrinter
from signalbox.config.model import Config
from signalbox.errors import Problem
from signalbox.render.approval import print_request
from signalbox.render.display import print_answer, quote, say
from signalbox.storage import artifacts
from tickets.admin import operator
from tickets.core import audit
from tickets.db.ledger import Ledger, Refusal
from tickets.delivery import outbox
from tickets.memory import extractions
from tickets.models.states import UNSENT, Queued, TicketState, Waiting
from tickets.models.tables import Ticket
from tickets.models.writes import Notice, Receipt, Say, ThreadWrite
from tickets.runs import transcript

_POLL_SECONDS = 0.1
_LEARNING_SECONDS = 30


@dataclass(frozen=True)
class _Progress:
    ticket: Ticket
    is_delivered: bool
    skipped: int  # the messages before the new ones
    new_messages: list[Message]
    retrying: str | None


class Conversation(Source):
    """With the person at the keyboard. It is also the source that posts to this terminal."""

    def __init__(self, ledger: Ledger, ticket_id: int, config: Config) -> None:
        self._ledger = ledger
        self._id = ticket_id
        self._config = config
        self._steps = StepPrinter(shown=len(ledger.query(self._read_progress, 0).new_messages))
        self._detail: str | None = None

    def show_progress(self, line: str) -> None:
        # The step that this belongs to may be newer than the last poll, and has to be printed first.
        self._print(self._ledger.query(self._read_progress, self._steps.shown))
        self._steps.begin(line)

    async def confirm(self, commands: Sequence[str]) -> bool:
        await self._show_progress()
        self._steps.end()
        say("\nThere is no sandbox, so this repository's set-up and checks would run as you, unconfined:\n", "yellow")
        quote("\n".join(f"$ {command}" for command in commands))
        while answer := await _ask_line("Run them? y or n: "):
            if answer.strip().lower() in ("y", "yes", "n", "no"):
                return answer.strip().lower().startswith("y")
        say("Nobody is here to answer, so they are not run.", "yellow")
        return False

    async def send(self, attempt: Attempt[ThreadWrite]) -> Receipt:
        if isinstance(attempt.write, Say | Notice):
            await self._show_progress()
            self._steps.end()
            say()
            if isinstance(attempt.write, Say):
                print_answer(attempt.text)
            else:
                say(attempt.text.replace("**", ""), indent=2)  # not wrapped here, since it can hold a command to paste
        elif attempt.artifact:
            folder = self._config.data_dir / "artifacts" / f"T-{self._id}"
            try:
                path = await asyncio.to_thread(artifacts.save_artifact, attempt.artifact, folder)
            except Problem as problem:
                raise Refused(str(problem)) from None
            await self._show_progress()
            self._steps.end()
            say(f"\nAttached: {path}")
        return Receipt()

    async def find(self, attempt: Attempt[ThreadWrite]) -> Receipt | None:
        return None  # the terminal that might have shown it is gone

    async def run(self, working: asyncio.Task[None]) -> None:
        talking = asyncio.create_task(self._talk())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, talking.cancel)
        working.add_done_callback(lambda _: talking.cancel())
        try:
            await talking
        except asyncio.CancelledError:
            raise Problem(f"interrupted; `signalbox ask --ticket T-{self._id}` carries on") from None
        finally:
            self._steps.end()

    async def _talk(self) -> None:
        while True:
            progress = await self._show_progress()
            ticket = progress.ticket
            if not progress.is_delivered or ticket.state in (TicketState.QUEUED, TicketState.RUNNING):
                self._steps.tick()
                await asyncio.sleep(_POLL_SECONDS)
                continue
            self._steps.end()
            if ticket.state is TicketState.DONE or ticket.reason == Waiting.REVIEW:
                if ticket.pull:
                    say(f"\nPull request #{ticket.pull} is open on {ticket.repo}.")
                elif self._config.memory.is_learning:
                    await self._let_it_learn()
                return
            if ticket.state is not TicketState.WAITING:
                raise Problem(
                    f"{ticket.name} is {ticket.state} ({ticket.reason}); `signalbox show {ticket.name}` says more"
                )
            if ticket.reason == Waiting.GATE:
                await self._decide_gate()
            elif ticket.reason == Waiting.ANSWER:
                await self._reply(await self._prompt("Your answer: "))
            else:
                await asyncio.sleep(_POLL_SECONDS)

    async def _let_it_learn(self) -> None:
        """The answer is out, so Ctrl-C is no failure. What is cut short is left to the next `ask` or the daemon."""
        with suppress(asyncio.CancelledError):
            for waited in range(round(_LEARNING_SECONDS / _POLL_SECONDS)):
                if not await self._ledger.read(extractions.is_under_way, self._id):
                    return
                if waited == round(2 / _POLL_SECONDS) and sys.stdout.isatty():
                    say("\nNoting what it learned; Ctrl-C leaves that for later.", "dim")
                await asyncio.sleep(_POLL_SECONDS)

    async def _decide_gate(self) -> None:
        if (request := await self._ledger.read(approval.pending, self._id)) is None:
            return
        print_request(request)
        answer = await self._prompt("Approve? y, n to stop, or say what to do differently: ")
        try:
            if answer.lower() in ("y", "yes"):
                seen = max((each.id for each in request.remarks), default=0)
                outcome = await self._ledger.write(operator.approve_gate, self._id, request.gate.digest, seen=seen)
                if isinstance(outcome, Refusal):
                    raise outcome
            elif answer.lower() in ("n", "no"):
                await self._ledger.write(operator.stop_ticket, self._id)
            else:
                await self._ledger.write(operator.reject_gate, self._id, request.gate.digest, answer)
        except Refusal as refusal:
            say(str(refusal), "yellow")

    async def _reply(self, text: str) -> None:
        await self._ledger.write(operator.reply_to_ticket, self._id, text, self._config, self._config.budgets.ticket)

    async def _prompt(self, question: str) -> str:
        while True:
            line = await _ask_line(question)
            if not line:
                raise Problem(f"nobody is here to answer; `signalbox ask --ticket T-{self._id}` carries on")
            if line.strip():
                return line.strip()

    async def _show_progress(self) -> _Progress:
        progress = await self._ledger.read(self._read_progress, self._steps.shown)
        self._print(progress)
        return progress

    def _print(self, progress: _Progress) -> None:
        for message in progress.new_messages[self._steps.shown - progress.skipped :]:
            self._steps.print(message)
        if progress.retrying and progress.retrying != self._detail:
            self._detail = progress.retrying
            self._steps.end()
            say(progress.retrying, "yellow", indent=2)

    def _read_progress(self, db: Session, shown: int) -> _Progress:
        ticket = db.get_one(Ticket, self._id)
        unsent = [row for row in outbox.of_ticket(db, self._id, *UNSENT) if row.destination == ticket.thread]
        steps = transcript.messages(db, transcript.lead_run(db, self._id), skip=shown)
        retrying = ticket.detail if ticket.reason == Queued.RETRYING else None
        if (last := audit.newest(db, self._id)).action == "errand.failed":
            retrying = f"trying again after an error: {last.details.get('error')}"
        return _Progress(ticket, not unsent, shown, steps, retrying)


async def _ask_line(question: str) -> str:
    """Empty if nobody is there."""
    print(f"\n{question}", end="", flush=True)
    line = await _read_line()
    if not (line and sys.stdin.isatty()):
        say(line.strip())
    return line


async def _read_line() -> str:
    """On a daemon thread, because an executor's thread would keep the process alive after Ctrl-C."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[str] = asyncio.Queue()

    def read() -> None:
        line = b""
        # Unbuffered: a thread that holds the lock of sys.stdin crashes the interpreter's shutdown.
        with suppress(OSError):
            while not line.endswith(b"\n") and (byte := os.read(0, 1)):
                line += byte
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(lines.put_nowait, line.decode(errors="replace"))

    threading.Thread(target=read, daemon=True).start()
    return await lines.get()
