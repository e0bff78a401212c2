"""Gets the evidence for a proposed tree: its checks, the base commit's, and its tests on the base's code."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from secrets import token_hex

import structlog

from adapters.text import one_line
from tickets.models.records import Checkout, Evidence, EvidenceStatus
from tickets.runs.snapshots import Edits
from worker.evidence import comparison, paths
from worker.evidence.baselines import Baselines
from worker.evidence.comparison import FailBefore, fails_anew, listed
from worker.evidence.runs import Check, Run, run_checks
from worker.files import remove_tree
from worker.network.egress import Egress
from worker.sandbox.base import SandboxError
from worker.setup import git_trees
from worker.setup.git_trees import Blobs
from worker.setup.recipe import Recipe, digest_of
from worker.setup.resolver import REPOSITORY_FILE
from worker.setup.sync import Attempt, Setup
from worker.workspace.checkout import Workspace
from worker.workspace.edits import tree_of

log = structlog.get_logger()

_LAST_COMMIT = "the branch's last commit"
_NO_BASE = "The base commit could not be set up, so nothing is compared."


@dataclass(frozen=True)
class CollectedEvidence:
    evidence: Evidence
    log: str = ""  # of what fails anew, for the worker
    awaits_approval: bool = False  # of its set-up
    litter: tuple[str, ...] = ()  # what the checks leave behind without the change


@dataclass(frozen=True)
class EvidenceCollector:
    setup: Setup
    workspace: Workspace  # the ticket's, with no sandbox open on it
    checkout: Checkout
    egress: Egress
    baselines: Baselines
    announce: Callable[[str], Awaitable[None]]  # before each run, with what it is on

    async def collect(self, edits: Edits) -> CollectedEvidence:
        recipe = self.setup.recipe
        if not recipe.check:
            return CollectedEvidence(
                Evidence(tree=edits.tree, status=EvidenceStatus.NOT_RUN, reason=why_no_checks(recipe))
            )
        git, commit = self.workspace.git, await self.workspace.base_commit(self.checkout)
        old, last, new = [await git_trees.blobs_of(git, each) for each in (commit, edits.base, edits.tree)]
        changed = git_trees.differing(old, new)
        base, others, now, attempt, sources = Run(), list[Run](), Run(), Attempt(), list[str]()

        def is_new_failure(check: Check) -> bool:
            return any(fails_anew(check, each.check(check.command)) for each in (base, *others))

        try:
            base = await self._run_base(commit)
            others = await self._run_last_commit(commit)
            # A cached set-up that built from the sources would have the checks test the base's code.
            sources = [path for path in changed if not paths.is_test(path)] if base.has_build else []
            now, attempt = await self._run("the change", self.checkout, edits, is_new_failure, sources)
            Baselines(self.workspace.root).put(await self._key(edits.tree), now)  # for the next revision
        except SandboxError as error:  # which can name the operator's machine
            log.warning("checks.no_sandbox", turn=self.egress.owner, error=error)
        status, reason = comparison.status_of(now, base, *others) if now.checks else _without_checks(attempt, base)
        before, broken = FailBefore(), set[str]()
        is_fewer = any(comparison.has_fewer_tests(now, each) for each in (base, *others))
        if status in (EvidenceStatus.PASSED, EvidenceStatus.ALREADY_FAILING) and base.checks:
            before = await self._try_tests_on_base(commit, new, changed, now, base)
            if not is_fewer and comparison.gone_from(now, base, *others):
                restored = await self._try_old_tests(edits, last, new, sources)
                broken = comparison.broken_and_gone(now, restored, base, *others)
        runners = await paths.runner_edits(git, recipe, changed, (commit, old), (edits.tree, new))
        deleted = [path for path in {*old, *last} - new.keys() if paths.is_test(path)]
        notes = [
            *comparison.notes_on(now, base, *others),
            *([f"Deleted, and no longer passing with this change: {listed(broken)}."] if broken else []),
            *([f"Test files deleted or moved: {listed(deleted)}."] if deleted else []),
            *([f"It edits what runs the tests: {listed(runners)}."] if runners else []),
            *([_NO_BASE] if now.checks and not base.checks else []),
            *now.setup_notes,
            *recipe.problems,
        ]
        evidence = Evidence(
            tree=edits.tree,
            status=status,
            reason=reason,
            checks=tuple(map(comparison.summary_of, now.checks)),
            fail_before=before.count,
            fail_before_edited=before.edited,
            fail_before_names=before.names,
            has_fewer_tests=is_fewer or bool(broken),
            notes=tuple(notes),
            good_news=(*comparison.fixed(now, base), *before.notes),
            base=commit,
            recipe=recipe.digest,
        )
        output = "\n".join(f"$ {each.command}\n{each.output}" for each in now.checks if is_new_failure(each))
        litter = tuple(path for run in (base, *others) for path in run.left)
        return CollectedEvidence(
            evidence, attempt.failure.log if attempt.failure else output, attempt.request is not None, litter
        )

    async def _run_base(self, commit: str) -> Run:
        return await self._baseline(self.baselines, commit, Run().name, git_trees.at_base(self.checkout, commit))

    async def _run_last_commit(self, base: str) -> list[Run]:
        """A pull request's own tests are not on its base. In a merge, those that the base deleted would seem lost."""
        checkout, own = self.checkout, Baselines(self.workspace.root)
        if checkout.commit == base or checkout.merges:
            return []
        run = await self._baseline(own, await tree_of(self.workspace.git, checkout.commit), _LAST_COMMIT, checkout)
        return [run] if run.checks else []

    async def _baseline(self, kept: Baselines, content: str, name: str, checkout: Checkout) -> Run:
        async def run() -> Run:
            return (await self._run(name, checkout, None, lambda _: True))[0]

        worker = self.setup.builder.worker
        seconds = worker.setup_seconds + 2 * len(self.setup.recipe.check) * worker.command_seconds
        return (await kept.get(await self._key(content), run, seconds)).model_copy(update={"name": name})

    async def _key(self, content: str) -> str:
        recipe = self.setup.recipe
        return digest_of(await self.setup.builder.key(recipe, self.checkout, {}), recipe.digest, content)

    async def _try_tests_on_base(self, commit: str, new: Blobs, changed: list[str], now: Run, base: Run) -> FailBefore:
        tests = [path for path in changed if paths.is_test(path)]
        if not any(path in new for path in tests):
            return FailBefore()
        if tests == changed:  # then that is the very tree that has just passed
            return comparison.fail_before(now, base, now)
        edits = await git_trees.mixed(self.workspace.git, commit, new, tests)
        checkout, repeat = git_trees.at_base(self.checkout, commit), partial(_could_be_flaky, base=base)
        before, _ = await self._run("its tests without the rest", checkout, edits, repeat)
        return comparison.fail_before(now, base, before)

    async def _try_old_tests(self, edits: Edits, last: Blobs, new: Blobs, sources: list[str]) -> Run:
        code = [path for path in git_trees.differing(last, new) if not paths.is_test(path)]
        if not code:  # so it has broken nothing
            return Run()
        restored = await git_trees.mixed(self.workspace.git, edits.base, new, code)
        return (await self._run("the tests that it deletes", self.checkout, restored, lambda _: True, sources))[0]

    async def _run(
        self,
        what: str,
        checkout: Checkout,
        edits: Edits | None,
        is_worth_repeating: Callable[[Check], bool],
        built_from: Iterable[str] = (),
    ) -> tuple[Run, Attempt]:
        await self.announce(what)
        self.setup.builder.show_progress(f"Checking {what}")
        # A set-up that ran on an earlier state of the ticket's files could have been rigged by what is now gone.
        setup = self.setup.beside(f"-{edits.tree if edits else checkout.commit}", built_from)
        own = self.workspace
        for left_by_a_crash in own.root.glob("checks-*"):
            await asyncio.to_thread(remove_tree, left_by_a_crash)
        # Always a new folder, since a container can outlive a crash and go on writing the old one.
        fresh = Workspace(own.root / f"checks-{token_hex(4)}", own.settings, fetch=own.with_local_commits)
        return await run_checks(setup, fresh, checkout, edits, self.egress, is_worth_repeating)


def why_no_checks(recipe: Recipe) -> str:
    if origin := recipe.origins.get("check"):
        return f"Checks are turned off in {origin}."
    return " ".join(recipe.problems) or f"No test command was found; `check` in {REPOSITORY_FILE} can name one."


def _without_checks(attempt: Attempt, base: Run) -> tuple[EvidenceStatus, str]:
    if attempt.failure is None:
        return EvidenceStatus.NOT_RUN, "No sandbox could run the checks; `signalbox doctor` says why."
    if attempt.is_withheld:
        return EvidenceStatus.NOT_RUN, f"Set-up did not run: {attempt.failure}."
    if not attempt.failure.log:
        return EvidenceStatus.NOT_RUN, "Set-up could not be run; `signalbox doctor` says why."
    why = one_line(str(attempt.failure), 300)
    if base.checks and not attempt.is_of_base:
        return EvidenceStatus.FAILED, f"Set-up works on the base commit, and fails with this change: {why}."
    return EvidenceStatus.NOT_RUN, f"Set-up failed: {why}."


def _could_be_flaky(check: Check, base: Run) -> bool:
    """New tests are meant to fail here. An old one that does is either edited, or would pass for edited."""
    old = base.check(check.command)
    return old is not None and bool(check.named("failed") & old.named("passed"))
