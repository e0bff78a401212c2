"""One run of a recipe's checks: a fresh checkout, a fresh home and a fresh sandbox, which no model has touched."""

import asyncio
import time
from collections.abc import Callable

from pydantic import BaseModel

from adapters.redaction import redact
from adapters.text import head_and_tail, printable
from tickets.models.records import Checkout
from tickets.runs.snapshots import Edits
from worker.evidence import results
from worker.evidence.report import Verdict
from worker.evidence.results import Results
from worker.files import remove_tree
from worker.network.egress import Egress
from worker.sandbox.base import SandboxSpec
from worker.sandbox.group import Group
from worker.sandbox.supervision import to_completion
from worker.setup.builder import create_staged
from worker.setup.sync import Attempt, Setup
from worker.workspace.checkout import Workspace

MAX_OUTPUT_CHARS = 200_000
_MAX_LEFT = 2_000
_UNFINISHED = ("the time limit", "the output limit", "the CPU limit", "the disk")


class Check(BaseModel, frozen=True):
    command: str
    exit_code: int | None
    ended_by: str | None = None
    seconds: float = 0
    results: Results | None = None
    output: str = ""
    flaky: tuple[str, ...] = ()  # tests that failed in only one of two tries, or else the command

    @property
    def is_red(self) -> bool:
        """A command can exit with 0 although its tests failed, and with 1 for the sake of flaky ones alone."""
        return bool(self.results and self.results.failed) or (self.exit_code != 0 and not self.flaky)

    @property
    def timed_out(self) -> bool:
        return (self.ended_by or "").startswith(_UNFINISHED)

    @property
    def ran(self) -> int:
        return self.results.passed + self.results.failed if self.results else 0

    def named(self, *verdicts: Verdict) -> set[str]:
        """With no verdict given, all that a runner named which names every test."""
        if self.results is None:
            return set()
        names = {name for name, verdict in self.results.tests.items() if verdict in verdicts or not verdicts}
        return names.union(self.results.failures) if "failed" in verdicts else names


class Run(BaseModel, frozen=True):
    checks: tuple[Check, ...] = ()  # none if set-up failed
    setup_notes: tuple[str, ...] = ()
    has_build: bool = False  # its set-up built from the sources
    met_outage: bool = False  # so its set-up may have left something out
    left: tuple[str, ...] = ()  # the files that its checks left in the checkout
    name: str = "the base commit"

    def check(self, command: str) -> Check | None:
        return next((each for each in self.checks if each.command == command), None)


async def run_checks(
    setup: Setup,
    workspace: Workspace,
    checkout: Checkout,
    edits: Edits | None,
    egress: Egress,
    is_worth_repeating: Callable[[Check], bool],
) -> tuple[Run, Attempt]:
    """Makes `workspace`, and removes it again. Raises SandboxError."""
    try:
        await create_staged(workspace, checkout, edits)
        is_due = await setup.is_due(workspace)
        attempt = (await setup.bring_up_to_date(workspace, checkout, egress) if is_due else None) or Attempt()
        if attempt.failure:
            return Run(), attempt
        checks = await _run_all(setup, workspace, egress.for_checks(), is_worth_repeating)
        kept = attempt.manifest
        left = tuple(map(printable, (await workspace.edits.new_files.classify(())).taken[:_MAX_LEFT]))
        run = Run(
            checks=checks, setup_notes=kept.notes, has_build=kept.has_build, met_outage=kept.met_outage, left=left
        )
        return run, attempt
    finally:
        await to_completion(asyncio.to_thread(remove_tree, workspace.root))


async def _run_all(
    setup: Setup, workspace: Workspace, egress: Egress, is_worth_repeating: Callable[[Check], bool]
) -> tuple[Check, ...]:
    recipe, builder, home = setup.recipe, setup.builder, workspace.scratch
    spec = SandboxSpec(egress.owner, workspace.files, workspace.git_dir, home, writable=True, image=recipe.image)
    # Test runners take CI to mean: do not watch for changes, and do not write snapshots that are missing.
    env = {"CI": "true", **recipe.env}
    group = Group(await builder.engine(), spec, egress, workspace.root / "egress", env, builder.quota)

    async def run(command: str) -> Check:
        builder.show_progress(f"check: {command}")
        reporting, started = results.prepare(home), time.monotonic()
        result = await group.run(reporting + command, builder.worker.command_seconds)
        return Check(
            command=command,
            exit_code=result.exit_code,
            ended_by=result.ended_by,
            seconds=round(time.monotonic() - started, 1),
            results=await asyncio.to_thread(results.read, home, result.whole),
            output=head_and_tail(redact(result.whole), MAX_OUTPUT_CHARS),
        )

    checks = []
    try:
        for command in dict.fromkeys(recipe.check):
            check = await run(command)
            if check.is_red and not check.timed_out and is_worth_repeating(check):
                check = better_of(check, await run(command))
            checks.append(check)
    finally:
        await group.close()
    return tuple(checks)


def better_of(first: Check, second: Check) -> Check:
    """A test has failed unless it passed in one of the two tries."""
    if second.timed_out or second.ran < first.ran:  # it proves nothing of what it left out
        return first
    recovered = first.named("failed") & second.named("passed")
    if not second.is_red:
        return second.model_copy(update={"flaky": tuple(sorted(recovered)) or (second.command,)})
    if second.results and (unsteady := second.named("failed") & first.named("passed")):
        found, count = second.results, len(unsteady)
        tests = found.tests | dict.fromkeys(unsteady, "passed")
        update = {"tests": tests, "passed": found.passed + count, "failed": found.failed - count}
        second, recovered = second.model_copy(update={"results": found.model_copy(update=update)}), recovered | unsteady
    elif not second.named("failed"):  # what failed this time was no test, so nothing is cleared
        return second
    return second.model_copy(update={"flaky": tuple(sorted(recovered))})
