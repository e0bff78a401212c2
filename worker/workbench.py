"""One turn's workspace and sandbox, kept in step with what the ledger allows."""

from collections.abc import Awaitable, Callable

import structlog

from adapters.git import GitError
from tickets.records import Checkout
from tickets.snapshots import Edits
from worker.files import FileRefused
from worker.sandbox.base import CommandResult, Engine, Sandbox, SandboxError, SandboxSpec
from worker.workspace import Workspace

log = structlog.get_logger()


class Workbench:
    def __init__(self, name: str, workspace: Workspace, engine: Callable[[], Awaitable[Engine]]) -> None:
        self.workspace = workspace
        self.writable = False
        self.instructions = ""
        self._name = name
        self._engine = engine
        self._sandbox: Sandbox | None = None
        self._checkout: Checkout | None = None
        self._may_have_edits = False

    async def follow(self, checkout: Checkout | None, *, writable: bool) -> str | None:
        """Applies new commits and new permissions. Returns what the model should be told about it."""
        if writable != self.writable:
            await self.close()  # a sandbox's mounts are fixed when it starts
            self.writable = writable
        self._may_have_edits |= writable
        if checkout is None or checkout == self._checkout:
            return None
        await self.close()
        conflicts = await self.workspace.move_to(checkout)
        self.instructions = await self.workspace.instructions(checkout)
        self._checkout = checkout
        if conflicts is None:
            return None
        self._may_have_edits = True
        news = f"The checkout has moved to commit {checkout.commit[:12]}, and any edits of yours were carried over."
        return f"{news} Resolve the conflicts in: {', '.join(conflicts)}." if conflicts else news

    def beside(self, suffix: str, workspace: Workspace) -> "Workbench":
        """For a sub-agent, which may do to its copy what the lead may do to the original."""
        bench = Workbench(f"{self._name}.{suffix}", workspace, self._engine)
        bench.writable, bench.instructions, bench._checkout = self.writable, self.instructions, self._checkout
        return bench

    async def run(self, command: str, seconds: float) -> CommandResult:
        if self._sandbox is None:
            workspace = self.workspace
            if self._checkout:
                workspace.prepare_mount_point()
            git_dir = workspace.git_dir if self._checkout else None
            spec = SandboxSpec(self._name, workspace.files, git_dir, workspace.scratch, self.writable)
            self._sandbox = (await self._engine()).open(spec)
        try:
            return await self._sandbox.run(command, seconds)
        except SandboxError:
            await self.close()  # the next command gets a new one, on the same workspace
            raise

    async def proposal(self) -> Edits:
        await self.close()
        return await self.workspace.edits(for_proposal=True)

    async def snapshot(self) -> Edits | None:
        """Ends the sandbox, and returns the edits if there could be any and they fit in the ledger."""
        await self.close()
        if not (self._checkout and self._may_have_edits):
            return None
        try:
            return await self.workspace.edits()
        except (FileRefused, GitError) as error:
            log.warning("snapshot.skipped", turn=self._name, error=error)
            return None

    async def close(self) -> None:
        if self._sandbox:
            await self._sandbox.close()
            self._sandbox = None
