"""What a check concludes, and running one so that it cannot hold up or hide another."""

import asyncio
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from adapters.llm.messages import ModelFailure
from router.failures import Failure
from signalbox.errors import Problem


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Verdict:
    status: Status
    detail: str
    fix: str | None = None
    log: str | None = None  # shown line by line
    data: Mapping[str, object] = field(default_factory=dict)  # more fields for --json


def ok(detail: str) -> Verdict:
    return Verdict(Status.OK, detail)


def warning(detail: str, fix: str) -> Verdict:
    return Verdict(Status.WARNING, detail, fix)


def failed(detail: str, fix: str) -> Verdict:
    return Verdict(Status.FAILED, detail, fix)


def skipped(detail: str) -> Verdict:
    return Verdict(Status.SKIPPED, detail)


def failed_with(error: Exception, fix: str) -> Verdict:
    """Signalbox's messages end in "; " and their fix, where they know one. `fix` is for those that do not."""
    cause, separator, own_fix = str(error).rpartition("; ")
    is_ours = separator and cause.count("(") == cause.count(")")  # in brackets, it is part of a quotation
    return failed(cause, own_fix) if is_ours else failed(str(error), fix)


@dataclass(frozen=True)
class Finding:
    section: str
    check: str
    verdict: Verdict

    @property
    def has_failed(self) -> bool:
        return self.verdict.status is Status.FAILED


@dataclass(frozen=True)
class Section:
    name: str
    seconds: float
    usual_fix: str

    def note(self, check: str, verdict: Verdict) -> Finding:
        return Finding(self.name, check, verdict)

    async def examine(self, check: str, work: Awaitable[Verdict], fix: str | None = None) -> Finding:
        fix = fix or self.usual_fix
        try:
            async with asyncio.timeout(self.seconds):
                verdict = await work
        except TimeoutError:
            verdict = failed(f"no answer in {self.seconds:g} seconds", f"{fix}, or give a longer --timeout")
        except (Problem, Failure, ModelFailure) as error:
            verdict = failed_with(error, fix)
        except Exception as error:  # such as an answer in a shape that nobody expected
            verdict = failed(f"the check broke off ({type(error).__name__}: {error})", fix)
        return self.note(check, verdict)
