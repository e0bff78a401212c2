"""A throwaway checkout in which the worker tries a command. Like the checks' own, it has its own dependencies."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from secrets import token_hex
from typing import Literal

from adapters.git import GitError
from adapters.text import first_few
from tickets.models.records import Checkout
from tickets.runs.snapshots import Edits
from worker.files import FileRefused, remove_tree
from worker.network.egress import Egress
from worker.sandbox.supervision import to_completion
from worker.setup import git_trees
from worker.setup.builder import create_staged
from worker.setup.sync import Setup
from worker.workspace.checkout import Workspace
from worker.workspace.edits import tree_of

# A function stands for the base with the changed files that it takes for tests.
Code = Literal["copy", "base"] | Callable[[str], bool]

_WITH_CHANGES = ", with what earlier commands changed in it"
_MADE_ANEW = ", made anew: what earlier commands changed there is gone"


@dataclass
class Trial:
    workspace: Workspace
    code: Code
    commit: str
    tree: str
    failure: str = ""  # of its set-up
    is_changed: bool = False  # by a command, in files that git does not ignore


class Trials:
    """One is kept for the next command on the same code, which may need what this one has built.

    A copy that holds an edit lasts until its source changes. Any other that is changed is no longer what it is called.
    """

    def __init__(self, own: Workspace) -> None:
        self._own = own
        self._kept: list[Trial] = []
        self._changed_copy = own.root / "changed-copy"  # on disk, since the worker remembers it in its next turn

    async def make(self, code: Code, checkout: Checkout, setup: Setup, egress: Egress) -> tuple[Trial, str]:
        """Returns it with what it holds, in words. Except for the base, this reads the ticket's files."""
        checkout, edits, words = await self._choose(code, checkout)
        wanted = (code, checkout.commit, edits.tree if edits else checkout.commit)
        trial = next((each for each in self._kept if (each.code, each.commit, each.tree) == wanted), None)
        if trial and trial.is_changed and code == "copy":
            words += _WITH_CHANGES
        elif trial is None or trial.is_changed or trial.failure:
            was_changed = self._changed_copy.exists() if code == "copy" else trial is not None and trial.is_changed
            await self.remove(spare_edits=code != "copy")
            trial = await self._create(wanted, checkout, edits, setup.beside(), egress)
            words += _MADE_ANEW if was_changed else ""
        return trial, f"{words}; its set-up failed: {trial.failure}" if trial.failure else words

    async def note_changes(self, trial: Trial) -> None:
        """After each command, once its sandbox is closed."""
        workspace, trial.is_changed = trial.workspace, True
        with suppress(FileRefused, GitError):  # it has changed so much that git cannot read it
            now = await workspace.edits.tree(workspace.edits.max_bytes)
            trial.is_changed = now != await tree_of(workspace.git, trial.tree)
        if trial.code == "copy" and trial.is_changed:
            self._changed_copy.touch()
        elif trial.code == "copy":
            self._changed_copy.unlink(missing_ok=True)

    async def remove(self, *, spare_edits: bool = False) -> None:
        earlier = self._kept
        self._kept = [each for each in earlier if spare_edits and each.code == "copy" and each.is_changed]
        await _remove_all([each.workspace.root for each in earlier if each not in self._kept])

    async def _create(
        self, content: tuple[Code, str, str], checkout: Checkout, edits: Edits | None, setup: Setup, egress: Egress
    ) -> Trial:
        own = self._own
        await _remove_all({*own.root.glob("trial-*")} - {each.workspace.root for each in self._kept})  # a crash's
        # Always a new folder, since a container can outlive a crash and go on writing the old one.
        fresh = Workspace(own.root / f"trial-{token_hex(4)}", own.settings, fetch=own.with_local_commits)
        self._kept.append(trial := Trial(fresh, *content, failure="it was cut short"))
        await create_staged(fresh, checkout, edits)
        attempt = await setup.bring_up_to_date(fresh, checkout, egress) if await setup.is_due(fresh) else None
        trial.failure = str(attempt.failure) if attempt and attempt.failure else ""
        return trial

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


async def _remove_all(folders: Collection[Path]) -> None:
    for folder in folders:
        await to_completion(asyncio.to_thread(remove_tree, folder))
