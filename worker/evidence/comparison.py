"""What runs of the checks show, when they are compared with each other."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import product

from adapters.redaction import redact
from adapters.text import counted, one_line, printable
from tickets.models.records import CheckResult, EvidenceStatus
from worker.evidence.runs import Check, Run

NAMED = 5
_NOT_FOUND = 127


@dataclass(frozen=True)
class FailBefore:
    count: int | None = None
    edited: int = 0
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def fails_anew(now: Check, base: Check | None) -> bool:
    if now.timed_out:  # only what it had reported by then
        return bool(new_failures(now, base))
    if not now.is_red:
        return False
    if base is None or not base.is_red or new_failures(now, base):
        return True
    if now.results and base.results:
        # With no failed test, what fails now is something else, such as the next command of `jest && tsc`.
        return now.results.failed > base.results.failed or (base.results.failed > 0 and now.results.failed == 0)
    return base.results is not None or base.timed_out or bool(now.results and now.results.failed)


def new_failures(now: Check, base: Check | None) -> set[str]:
    return now.named("failed") - (base.named("failed") if base else set())


def status_of(now: Run, base: Run, *others: Run) -> tuple[EvidenceStatus, str | None]:
    for check, earlier in product(now.checks, (base, *others)):
        if fails_anew(check, before := earlier.check(check.command)):
            return EvidenceStatus.FAILED, _how_it_fails(check, before, earlier.name)
    for check in now.checks:
        if check.timed_out:
            return EvidenceStatus.TIMED_OUT, f"{code(check.command)} was ended by {check.ended_by}."
    red = [check for check in now.checks if check.is_red]
    if len(red) == len(now.checks) and all(check.exit_code == _NOT_FOUND for check in red):
        return EvidenceStatus.NOT_RUN, f"{code(red[0].command)} needs a program that the sandbox lacks."
    if not tests_run(now) and any(check.results for check in (*now.checks, *base.checks)):
        return EvidenceStatus.NOT_RUN, "The checks ran no test."
    if failing := sorted(name for check in red for name in check.named("failed")):
        return EvidenceStatus.ALREADY_FAILING, f"The base commit fails in the same way: {listed(failing)}."
    if red:
        unseen = "" if red[0].results else " It reports no single tests, so it could hide a new failure."
        return EvidenceStatus.ALREADY_FAILING, f"{code(red[0].command)} fails on the base commit too.{unseen}"
    return EvidenceStatus.PASSED, None


def _how_it_fails(now: Check, base: Check | None, name: str) -> str:
    if names := new_failures(now, base):
        return f"{counted(len(names), 'new failure')}: {listed(names)}."
    ending = f"was ended by {now.ended_by}" if now.ended_by else f"ended with exit code {now.exit_code}"
    if now.results and now.results.failed:
        ending = f"reported {counted(now.results.failed, 'failure')}"
    if base is None or base.timed_out:
        return f"{code(now.command)} {ending}, and {name} gave no result to compare with."
    return f"{code(now.command)} {ending}, {'which is worse than' if base.is_red else 'and passes'} on {name}."


def tests_run(run: Run) -> int:
    return sum(check.ran for check in run.checks)


def has_fewer_tests(now: Run, earlier: Run) -> bool:
    """A total would hide a test that is skipped while another is added, and a hang where none is counted."""
    pairs = [(check, before) for check in now.checks if (before := earlier.check(check.command))]
    return tests_run(now) < tests_run(earlier) or any(
        (check.timed_out and not before.timed_out) or check.named("skipped") & before.named("passed")
        for check, before in pairs
    )


def gone_from(now: Run, *earlier: Run) -> set[str]:
    pairs = ((check, run.check(check.command) or check) for check, run in product(now.checks, earlier))
    whole = ((check, before) for check, before in pairs if check.named() and not check.timed_out)
    return {name for check, before in whole for name in _missing(before.named(), check.named())}


def broken_and_gone(now: Run, restored: Run, *earlier: Run) -> set[str]:
    """`restored` had the earlier test files, on the change's code. A test that was only renamed passes there."""
    had_passed = {name for run in earlier for check in run.checks for name in check.named("passed")}
    still_pass = {name for check in restored.checks for name in check.named("passed")}
    is_red = any(fails_anew(check, now.check(check.command)) for check in restored.checks)
    return (gone_from(now, *earlier) & had_passed) - still_pass if is_red else set()


def notes_on(now: Run, *earlier: Run) -> list[str]:
    """What a status and a count could hide."""
    notes, most = [], max(earlier, key=tests_run)
    if (had := tests_run(most)) > (has := tests_run(now)):
        notes.append(f"Fewer tests ran: {has:,}, against {had:,} on {most.name}.")
    gone, skipped = gone_from(now, *earlier), set[str]()
    for check, run in product(now.checks, earlier):
        before = run.check(check.command) or check
        skipped |= check.named("skipped") - before.named("skipped")
    flaky = {name for check in now.checks for name in check.flaky}
    for names, what in ((gone, "deleted or renamed"), (skipped, "newly skipped")):
        if names:
            notes.append(f"{counted(len(names), 'test')} {what}: {listed(names)}.")
    if flaky:
        notes.append(f"Flaky, having failed in one of two tries: {listed(flaky)}.")
    return notes


def fixed(now: Run, base: Run) -> list[str]:
    pairs = ((check, base.check(check.command) or check) for check in now.checks)
    names = {name for check, before in pairs for name in check.named("passed") & before.named("failed")}
    return [f"{counted(len(names), 'test')} fixed, having failed on the base commit: {listed(names)}."] if names else []


def _missing(old: set[str], new: set[str]) -> set[str]:
    """A test's cases are often numbered, as in `test_size[3]`, so adding one renames those after it."""
    had, has = (Counter(name.partition("[")[0] for name in names) for names in (old, new))
    return {name for name in old - new if has[test := name.partition("[")[0]] <= had[test]}


def fail_before(now: Run, base: Run, before: Run) -> FailBefore:
    """`before` had the change's test files, on the base's code."""
    new, edited, unnamed, notes, is_known = set[str](), set[str](), 0, [], False
    for check in now.checks:
        old, tried = base.check(check.command), before.check(check.command)
        if old is None or tried is None or old.timed_out:
            continue
        if check.named() and not tried.timed_out:
            is_known, passing, failing = True, check.named("passed"), tried.named("failed")
            new |= (passing & failing) - old.named()
            edited |= passing & failing & old.named("passed", "skipped")
            # A file that imports what the change adds is not even loaded, and names none of its tests.
            if failing - check.named() - old.named("failed") or (tried.is_red and not tried.results):
                new |= passing - tried.named() - old.named()
        elif check.results and tried.results and old.results and not tried.timed_out:
            is_known, unnamed = True, unnamed + max(tried.results.failed - old.results.failed, 0)
        elif tried.is_red and not (old.is_red or check.is_red):
            verb = "does not finish" if tried.timed_out else "fails"
            notes.append(f"With this change's tests and without the rest, {code(check.command)} {verb}.")
    names = tuple(_short(name) for name in [*sorted(new), *sorted(edited)][:NAMED])
    return FailBefore(len(new) + len(edited) + unnamed if is_known else None, len(edited), names, tuple(notes))


def summary_of(check: Check) -> CheckResult:
    counts = check.results.model_dump(exclude={"tests", "failures"}) if check.results else {}
    return CheckResult(command=check.command, exit_code=check.exit_code, seconds=check.seconds, **counts)


def listed(names: Collection[str]) -> str:
    shown = ", ".join(map(code, sorted(names)[:NAMED]))
    return f"{shown} and {len(names) - NAMED:,} more" if len(names) > NAMED else shown


def code(text: str) -> str:
    return f"`{_short(text)}`"


def _short(text: str) -> str:
    return one_line(printable(redact(text)).replace("`", "'"), 160)
