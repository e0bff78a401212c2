"""`signalbox ask`: one ticket, worked on by this process and approved in this terminal."""

import asyncio
import re
from pathlib import Path

from sqlalchemy.orm import Session

from adapters.git import GitError, git_in
from router.github.settings import NO_CREDENTIALS, GitHubSecrets
from rules.scope import Scope
from signalbox.ask_terminal import Conversation
from signalbox.config import Config
from signalbox.display import say
from signalbox.problem import Problem
from signalbox.runtime import Runtime
from signalbox.secrets import read_secrets
from signalbox.storage import open_ledger
from tickets import operator
from tickets.ledger import Refusal
from tickets.records import TERMINAL
from tickets.schema import Ticket
from tickets.states import TicketState
from worker.sandbox.base import SandboxError


async def ask(config: Config, text: str | None, repo: str | None, ticket_id: int | None) -> None:
    if config.models.problem:
        raise Problem(config.models.problem)
    secrets = read_secrets()
    target = await _target(repo, config, secrets.github) if ticket_id is None else None
    with open_ledger(config) as ledger:
        if target:
            budget = config.budgets.ticket
            ticket_id = ledger.commit(operator.open_request, text or "", *target, config, budget)
        else:
            assert ticket_id is not None
            ledger.commit(_carry_on, ticket_id, text, config)
        conversation = Conversation(ledger, ticket_id, config)
        runtime = Runtime(config, secrets, ledger, only=ticket_id, terminal=conversation)
        stopping = asyncio.Event()
        working = asyncio.create_task(runtime.run(stopping))
        try:
            await _introduce(runtime, ticket_id)
            await conversation.hold(working)
        finally:
            stopping.set()
            await working


async def _target(repo: str | None, config: Config, secrets: GitHubSecrets) -> tuple[str | None, Scope]:
    folder = Path(repo or ".").expanduser()
    if repo and not folder.exists():
        if not re.fullmatch(r"\w[\w-]*/\w[\w.-]*", repo):
            raise Problem(f"{repo} does not exist; --repo takes a folder, or OWNER/NAME on GitHub")
        if not (secrets.token or secrets.app_id):
            raise Problem(f"{repo} is not a folder, and {NO_CREDENTIALS}")
        if not config.is_live(None):
            say('Observe mode: this can read and answer, but not push. Set mode = "live" for changes.', "yellow")
        return repo, Scope.CHANGE if config.is_live(None) else Scope.ANSWER
    try:
        root = Path(await git_in(folder, "rev-parse", "--show-toplevel"))
    except (GitError, NotADirectoryError) as error:
        if repo:
            raise Problem(f"{repo} is not a git checkout ({error}); run `git init` there and commit") from None
        return None, Scope.ANSWER
    try:
        await git_in(root, "rev-parse", "--verify", "HEAD")
    except GitError:
        raise Problem(f"{root} has no commit yet; commit something first") from None
    if await git_in(root, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no"):
        say("It works from your last commit, and will not see uncommitted changes.", "yellow")
    return str(root), Scope.CHANGE


def _carry_on(db: Session, ticket_id: int, text: str | None, config: Config) -> None:
    ticket = db.get(Ticket, ticket_id)
    if ticket is None or ticket.source != TERMINAL:
        raise Refusal(f"T-{ticket_id} is not a ticket that `ask` opened; `signalbox reply` reaches any ticket.")
    if ticket.state in (TicketState.PARKED, TicketState.CANCELLED):
        operator.resume_ticket(db, ticket_id)
    if text:
        operator.reply_to_ticket(db, ticket_id, text, config, config.budgets.ticket)


async def _introduce(runtime: Runtime, ticket_id: int) -> None:
    assert runtime.turns
    ticket = await runtime.router.ledger.read(Session.get_one, Ticket, ticket_id)
    heading = f"{ticket.name} · {ticket.repo or 'no repository'} · {runtime.turns.kit.models.work.name}"
    try:
        say(f"{heading} · sandbox: {(await runtime.turns.engine()).name}", "dim")
    except SandboxError as error:
        say(heading, "dim")
        say(f"It cannot run commands, because {error}. `--sandbox none` runs them as you, unconfined.", "yellow")
