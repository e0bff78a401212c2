"""One turn's workspace and sandbox, kept in step with what the ledger allows."""

import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property

from tickets.db.ledger import Refusal
from tickets.models.records import Checkout
from tickets.runs.snapshots import Edits
from worker.network.egress import Egress
from worker.sandbox import toolchain
from worker.sandbox.background import Backgrounds
from worker.sandbox.base import CommandResult, SandboxError, SandboxSpec
from worker.sandbox.group import Group
from worker.setup import reports
from worker.setup.guides import Guides
from worker.setup.sync import Setup
from worker.setup.trials import Code, Trials
from worker.workspace import lfs_and_gitlinks
from worker.workspace.checkout import Workspace
from worker.workspace.orientation import Orientation


class Environment:
    def __init__(self, name: str, workspace: Workspace, egress: Egress, setup: Setup) -> None:
        self.workspace = workspace
        self.egress = egress
        self.backgrounds = Backgrounds(workspace.root / "background")
        self.writable = False
        self.may_have_edits = False
        self.is_in_step = False  # with the ledger's checkout, and not partway to it
        self.guides = Guides()
        self.missing_content = ""  # what the checkout lacks
        self._name = name
        self.setup = setup
        self._setup_news: str | None = None
        self._group: Group | None = None
        self._checkout: Checkout | None = None
        self.trials = Trials(workspace)

    @property
    def system(self) -> str:
        """What commands run on, in words. Empty until this process has seen such a sandbox."""
        recipe = self.setup.recipe
        found = toolchain.known(self.setup.builder.worker, recipe.image)
        return found.describe(dict(tool.partition("@")[::2] for tool in recipe.tools)) if found else ""

    @cached_property
    def orientation(self) -> Orientation:
        return Orientation.of(self.workspace, self.system)

    async def follow(self, checkout: Checkout | None, *, writable: bool) -> str | None:
        """Applies new commits and new permissions. Returns what the model should be told about it."""
        self.is_in_step = False
        news = [await self._move(checkout, writable=writable), self.backgrounds.news(), self._take_setup_news()]
        self.is_in_step = True
        return " ".join(filter(None, news)) or None

    async def prepare(self) -> str | None:
        """Runs set-up now, and not at the first command. Returns what the model should be told about it."""
        if not self.setup.has_looked:
            await self.set_up()
            if not (self.system or Orientation.is_recorded(self.workspace)):  # the first prompt names the shell
                with suppress(SandboxError):  # which the first command will report
                    await self._learn_system()
        return self._take_setup_news()

    async def _learn_system(self) -> None:
        engine = await self.setup.builder.engine()  # choosing one tries it out
        if (image := self.setup.recipe.image) and not self.system:
            await toolchain.learn(engine, image, self.workspace.root)

    async def set_up(self) -> None:
        """If it is due. The next command or step passes on how it went."""
        if self._checkout and await self.setup.is_due(self.workspace):
            await self.close()
            if attempt := await self.setup.bring_up_to_date(self.workspace, self._checkout, self.egress):
                self._setup_news = reports.for_model(attempt, self.setup.recipe, self.workspace.scratch)

    def _take_setup_news(self) -> str | None:
        news, self._setup_news = self._setup_news, None
        return news

    async def _move(self, checkout: Checkout | None, *, writable: bool) -> str | None:
        if writable != self.writable:
            await self.close()  # a sandbox's mounts are fixed when it starts
            self.writable = writable
        self.may_have_edits |= writable
        if checkout is None or checkout == self._checkout:
            return None
        await self.close()
        conflicts = await self.workspace.move_to(checkout)
        self.guides = await Guides.of(self.workspace.git, checkout.instructions)
        self.missing_content = await lfs_and_gitlinks.describe(self.workspace.git, checkout.commit)
        await self.setup.follow(self.workspace, checkout)
        self._checkout = checkout
        if conflicts is None:
            return None
        self.may_have_edits = True
        news = f"The checkout has moved to commit {checkout.commit[:12]}, and any edits of yours were carried over."
        return f"{news} Resolve the conflicts in: {', '.join(conflicts)}." if conflicts else news

    def beside(self, suffix: str, workspace: Workspace) -> "Environment":
        """For a sub-agent, which may do to its copy what the lead may do to the original."""
        name = f"{self._name}.{suffix}"
        environment = Environment(name, workspace, self.egress.beside(name), self.setup.beside())
        environment.writable, environment.guides, environment._checkout = self.writable, self.guides, self._checkout
        environment.missing_content = self.missing_content
        return environment

    async def run(self, command: str, seconds: float) -> CommandResult:
        async with self._sandboxes() as group:
            result = await group.run(command, seconds)
        return self._with_setup_news(result)

    async def try_on(self, code: Code, command: str, seconds: float) -> tuple[CommandResult, str]:
        """Runs it in a throwaway checkout, and says what that holds."""
        if self._checkout is None:
            raise Refusal("There is no repository, so leave `on` out.")
        await self.set_up()
        if code != "base" and self.writable:
            await self._end_commands()  # the host's git is about to read the files
        trial, words = await self.trials.make(code, self._checkout, self.setup, self.egress)
        there = trial.workspace
        async with self._sandboxes() as group:
            result = await group.run_on(there.files, there.git_dir, there.scratch, command, seconds)
        await self.trials.note_changes(trial)
        return self._with_setup_news(result), words

    def _with_setup_news(self, result: CommandResult) -> CommandResult:
        news = self._take_setup_news()
        return replace(result, whole=f"[Before this command: {news}]\n{result.whole}") if news else result

    async def start(self, command: str) -> int:
        """Returns its number among `backgrounds`."""
        async with self._sandboxes() as group:
            return await self.backgrounds.start(group.start, command)

    @asynccontextmanager
    async def _sandboxes(self) -> AsyncIterator[Group]:
        await self.set_up()
        if self._group is None:
            workspace, recipe = self.workspace, self.setup.recipe
            if self._checkout:
                workspace.prepare_mount_point()
            for left_by_a_crash in workspace.root.glob("egress-*"):
                shutil.rmtree(left_by_a_crash, ignore_errors=True)
            git_dir = workspace.git_dir if self._checkout else None
            workspace.repos.mkdir(exist_ok=True)  # while it is empty too, so that a later arrival needs no new sandbox
            spec = SandboxSpec(
                self._name,
                workspace.files,
                git_dir,
                workspace.scratch,
                self.writable,
                repos=workspace.repos,
                image=recipe.image,
            )
            builder, sockets = self.setup.builder, workspace.root / f"egress-{self._name}"
            self._group = Group(await builder.engine(), spec, self.egress, sockets, recipe.env, builder.quota)
        try:
            await self._learn_system()
            yield self._group
        except SandboxError:
            await self.close()  # the next command gets a new one, on the same workspace
            raise

    async def proposal(self) -> Edits:
        await self.close()
        return await self.workspace.edits.whole(for_proposal=True)

    async def snapshot(self) -> Edits | None:
        """Ends the sandbox, and returns the edits if there could be any."""
        await self._end_commands()
        if not (self._checkout and self.may_have_edits):
            return None
        return replace(await self.workspace.edits.fitting(), merge_of=self._checkout.merge_of)

    async def close(self) -> None:
        """Ends every command, those in the background too. Only then may the host's git touch the workspace."""
        await self._end_commands()
        await self.trials.remove(spare_edits=True)

    async def _end_commands(self) -> None:
        if self._group:
            await self._group.close()
            self._group = None
