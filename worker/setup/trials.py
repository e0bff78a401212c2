"""A throwaway checkout in which the worker tries a command. Like the checks' own, it has its own dependencies."""

import asyncio
from collections.abc import Callable
from secrets import token_hex
from typing import Literal

from adapters.text import first_few
from tickets.models.records import Checkout
from tickets.runs.snapshots import Edits
from worker.files import remove_tree
from worker.network.egress import Egress
from worker.sandbox.supervision import to_completion
from worker.setup import git_trees
from worker.setup.builder import create_staged
from worker.setup.sync import Setup
from worker.workspace.checkout import Workspace

# A function stands for the base with the changed files that it takes for tests.
Code = Literal["copy", "base"] | Callable[[str], bool]


class Trial:
    """It is kept for the next command on the same code, which may need what this one has built."""

    def __init__(self, own: Workspace) -> None:
        self._own = own
        self._workspace: Workspace | None = None
        self._content: tuple[str, str] | None = None  # its commit and its tree, once it is whole

    async def make(self, code: Code, checkout: Checkout, setup: Setup, egress: Egress) -> tuple[Workspace, str]:
        """Returns it with what it holds, in words. Except for the base, this reads the ticket's files."""
        checkout, edits, words = await self._choose(code, checkout)
        content = (checkout.commit, edits.tree if edits else checkout.commit)
        if self._workspace and self._content == content:
            await self._workspace.git("read-tree", "--reset", "-u", content[1])
            return self._workspace, words
        own, setup, self._content = self._own, setup.beside(), None
        for earlier in own.root.glob("trial-*"):
            await asyncio.to_thread(remove_tree, earlier)
        # Always a new folder, since a container can outlive a crash and go on writing the old one.
        fresh = Workspace(own.root / f"trial-{token_hex(4)}", own.settings, fetch=own.with_local_commits)
        self._workspace = fresh
        await create_staged(fresh, checkout, edits)
        attempt = await setup.bring_up_to_date(fresh, checkout, egress) if await setup.is_due(fresh) else None
        if attempt and attempt.failure:
            return fresh, f"{words}, whose set-up failed: {attempt.failure}"
        self._content = content
        return fresh, words

    async def remove(self) -> None:
        made, self._workspace = self._workspace, None
        if made:
            await to_completion(asyncio.to_thread(remove_tree, made.root))

    async def _choose(self, code: Code, checkout: Checkout) -> tuple[Checkout, Edits | None, str]:
        own = self._own
        if code == "copy":
            edits = await own.edits.whole()
            return checkout, edits if edits.bundle else None, "a copy of the checkout"
        commit = await own.base_commit(checkout)
        base, words = git_trees.at_base(checkout, commit), f"the base commit, {commit[:12]}"
        if code == "base":
            return base, None, words
        old, new = [
            await git_trees.blobs_of(own.git, each) for each in (commit, await own.edits.tree(own.edits.max_bytes))
        ]
        if not (tests := [path for path in git_trees.differing(old, new) if code(path)]):
            return base, None, f"{words}, alone: no changed file is named like a test"
        return base, await git_trees.mixed(own.git, commit, new, tests), f"{words}, with {first_few(tests, 10)}"
