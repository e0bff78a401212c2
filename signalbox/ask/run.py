"""Opens the ticket in the current checkout, and runs it to its end."""

import asyncio
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import typer
from sqlalchemy.orm import Session

from adapters.git import GitError, git_in
from adapters.text import counted, one_line, printable
from router.github.settings import NO_CREDENTIALS, GitHubSecrets
from rules.scope import Scope
from rules.sources import TERMINAL
from signalbox.ask.terminal import Conversation
from signalbox.ask.uncommitted import WorkingTree
from signalbox.checkouts import name_of
from signalbox.config.model import DEFAULT_DATA_DIR, DEFAULT_FILE, Config
from signalbox.config.secrets import read_secrets
from signalbox.daemon.runtime import Runtime
from signalbox.errors import Problem
from signalbox.render.display import say
from signalbox.storage.opening import open_ledger
from tickets.admin import operator
from tickets.admin.attachments import Attachments
from tickets.db.ledger import Refusal
from tickets.delivery.outbox import is_local
from tickets.models.settings import MB
from tickets.models.states import TicketState
from tickets.models.tables import Ticket
from worker.sandbox.base import SandboxError

_NAMED_FILES = 5


@dataclass(frozen=True)
class _Start:
    """Where the operator's checkout stands."""

    commit: str
    is_uncommitted: bool


async def ask(
    config: Config,
    text: str,
    attached: Attachments,
    repo: str | None,
    ticket_id: int | None,
    *,
    uncommitted: bool | None = None,
) -> None:
    if config.models.problem:
        raise Problem(config.models.problem)
    secrets = read_secrets()
    target = await _target(repo, config, secrets.github) if ticket_id is None else None
    start = _start(target[0], config, uncommitted) if target else None
    with open_ledger(config) as ledger:
        if target:
            ticket_id = ledger.commit(_open_request, text, attached, *target, start, config)
        else:
            assert ticket_id is not None
            ticket = ledger.query(_own_ticket, ticket_id)
            if uncommitted is None and ledger.query(operator.uncommitted_start, ticket_id):
                uncommitted = True  # or the files that it has been working on would vanish
            if text or attached.names or ticket.state is not TicketState.DONE:
                ledger.commit(_carry_on, ticket_id, text, attached, _start(ticket.repo, config, uncommitted), config)
        conversation = Conversation(ledger, ticket_id, config)
        runtime = Runtime(config, secrets, ledger, only=ticket_id, terminal=conversation)
        assert runtime.turns
        runtime.turns.terminal = conversation
        stopping = asyncio.Event()
        working = asyncio.create_task(runtime.run(stopping))
        try:
            await _introduce(runtime, ticket_id)
            await conversation.run(working)
        finally:
            stopping.set()
            await working


async def refuse_committed_settings() -> None:
    """`ask` runs in other people's repositories, whose config could send a key elsewhere, or switch the sandbox off."""
    try:
        tracked = await git_in(Path.cwd(), "ls-files")
    except GitError:
        return
    for path in tracked.lower().split("\n"):  # some file systems ignore case
        name = path.strip('"').partition("/")[0]
        if name in (str(DEFAULT_FILE), str(DEFAULT_DATA_DIR)):
            raise Problem(
                f"{name} is committed to this repository, so it is not trusted by default; "
                "read it, then name it or a config of your own with --config"
            )


async def _target(repo: str | None, config: Config, secrets: GitHubSecrets) -> tuple[str | None, Scope]:
    try:
        name = await name_of(repo or ".")
    except Problem:
        if repo:
            raise
        return None, Scope.ANSWER
    if is_local(name):
        return name, Scope.CHANGE
    if not (secrets.token or secrets.app_id):
        raise Problem(f"{name} is not a folder, and {NO_CREDENTIALS}")
    if not config.is_live(None):
        say('Observe mode: this can read and answer, but not push. Set mode = "live" for changes.', "yellow")
    return name, Scope.CHANGE if config.is_live(None) else Scope.ANSWER


def _start(repo: str | None, config: Config, uncommitted: bool | None) -> _Start | None:
    """None unless `repo` is a local checkout."""
    if not (repo and is_local(repo)):
        if uncommitted:
            raise Problem("--uncommitted needs a git checkout on this machine; run it in one, or give --repo PATH")
        return None
    if not Path(repo).is_dir():
        raise Problem(f"the ticket's checkout, {repo}, is gone; put it back, or ask anew")
    tree = WorkingTree.read(Path(repo))
    if not (tree.is_dirty and (_offer(tree) if uncommitted is None else uncommitted)):
        return _Start(tree.head, is_uncommitted=False)
    commit = tree.commit(config.workspaces.change_mb * MB)
    say(f"It works from your working tree, with {_summary(tree)}.", "dim")
    if tree.left_out:
        names = one_line(printable(", ".join(tree.left_out)), 300)
        say(f"Left out, as they may hold secrets: {names}. To include one, `git add` it.", "yellow")
    return _Start(commit, is_uncommitted=commit != tree.head)


def _offer(tree: WorkingTree) -> bool:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        say("It works from your last commit, and will not see uncommitted changes; --uncommitted adds them.", "yellow")
        return False
    say(f"You have {_summary(tree)}.", "yellow")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would let the prompt go on waiting
    try:
        return typer.confirm("Start from your working tree, and not from your last commit?", default=True)
    finally:
        signal.signal(signal.SIGINT, handler)


def _summary(tree: WorkingTree) -> str:
    """Names the untracked files, since one of them may be a secret that nobody has told git to ignore."""
    parts = [counted(len(tree.changed), "changed file")] if tree.changed else []
    if tree.untracked:
        names = one_line(printable(", ".join(tree.untracked[:_NAMED_FILES])), 300)
        more = ", …" if len(tree.untracked) > _NAMED_FILES else ""
        parts.append(f"{counted(len(tree.untracked), 'untracked file')} ({names}{more})")
    return " and ".join(parts)


def _open_request(
    db: Session, text: str, attached: Attachments, repo: str | None, scope: Scope, start: _Start | None, config: Config
) -> int:
    ticket_id = operator.open_request(db, text, repo, scope, config, config.budgets.ticket, attached)
    if start and start.is_uncommitted:
        operator.start_from(db, ticket_id, start.commit, is_uncommitted=True)
    return ticket_id


def _own_ticket(db: Session, ticket_id: int) -> Ticket:
    ticket = db.get(Ticket, ticket_id)
    if ticket is None or ticket.source != TERMINAL:
        raise Refusal(f"T-{ticket_id} is not a ticket that `ask` opened; `signalbox reply` reaches any ticket.")
    return ticket


def _carry_on(
    db: Session, ticket_id: int, text: str, attached: Attachments, start: _Start | None, config: Config
) -> None:
    if db.get_one(Ticket, ticket_id).state in (TicketState.PARKED, TicketState.CANCELLED):
        operator.resume_ticket(db, ticket_id)
    if text or attached.names:
        operator.reply_to_ticket(db, ticket_id, text, config, config.budgets.ticket, attached=attached)
    if start:
        operator.start_from(db, ticket_id, start.commit, is_uncommitted=start.is_uncommitted)


async def _introduce(runtime: Runtime, ticket_id: int) -> None:
    assert runtime.turns
    ticket = await runtime.router.ledger.read(Session.get_one, Ticket, ticket_id)
    heading = f"{ticket.name} · {ticket.repo or 'no repository'} · {runtime.turns.deps.models.work.name}"
    try:
        say(f"{heading} · sandbox: {(await runtime.turns.engine()).name}", "dim")
    except SandboxError as error:
        say(heading, "dim")
        hint = "`--sandbox none` runs them as you, unconfined, and asks before the repository's own set-up and checks."
        say(f"It cannot run commands, because {error}. {hint}", "yellow")
    for name, caveat in (await runtime.turns.deps.models.load()).items():
        say(f"{name}: {caveat.problem}; {caveat.fix}.", "yellow")
