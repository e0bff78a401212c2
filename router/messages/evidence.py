"""What people are told about a change's checks. It is worded once here, and each surface only gives it a form."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from adapters.redaction import redact
from adapters.text import counted, one_line, printable
from router.messages.markdown import code_span
from tickets.models.records import ChangeContent, CheckResult, Evidence, EvidenceStatus
from tickets.models.tables import Gate

_MAX_CHECKS, _MAX_NAMES, _MAX_NOTES, _MAX_GOOD_NEWS = 6, 5, 12, 2
_NAME_CHARS, _SENTENCE_CHARS = 120, 400
# No surface makes a link, a mention or markup of such a word. Any other word is shown as code.
_PLAIN_WORD = re.compile(r"\(?(?:\d+(?:[.,]\d+)+|[^\W_]+(?:['-][^\W\d_]+)*)'?\)?[.,;:]?")
_LONG_HEX = re.compile(r"[0-9a-f]{7}")  # GitHub links it to a commit
_CLAIM = re.compile(
    r"\b(?:tests?|checks?|suite|specs?|ci|pytest|everything)\b[^.\n]{0,40}?\b(?:pass(?:e[sd]|ing)?|green|succeed\w*)\b"
    r"|\b(?:all|\d+) (?:pass(?:ed|ing)?|green)\b|\bpass(?:es|ed|ing) (?:\w+ ){0,3}(?:tests|checks|suite|ci)\b"
)
_DENIAL = re.compile(r"\b(?:not|never|cannot|unable|whether)\b|n['\u2019]t\b")
_IMITATION = re.compile(
    r"\[!\w+\]|\b(?:run|checked|verified|tested) by signalbox|\bsignalbox (?:ran|checked|verified|tested)\b"
    r"|^[^\w\n]*+(?:checks (?:passed|failed)|no checks ran)[^\w\n]*+$",
    re.MULTILINE,
)
_REPORT = re.compile(r"^> \[![A-Z]+\]\r?\n(?:>(?! \[!).*\n)*?> \w+ by Signalbox, with no model, .*\s*", re.MULTILINE)


class Tone(StrEnum):
    PASS = "pass"
    WARNING = "warning"
    FAILURE = "failure"


class Code(str):
    """A part of a line that is shown verbatim, in a fixed width."""


Line = tuple[str, ...]
T = TypeVar("T")


@dataclass(frozen=True)
class Summary:
    tone: Tone
    label: str  # for a badge
    title: str
    headline: Line
    warnings: tuple[Line, ...]
    details: tuple[Line, ...]
    footer: Line

    @property
    def sign(self) -> str:
        return {Tone.PASS: "✓", Tone.WARNING: "!", Tone.FAILURE: "✗"}[self.tone]


def of_gate(gate: Gate | None) -> Summary | None:
    return of_change(gate.content) if gate and isinstance(gate.content, ChangeContent) else None


def of_change(change: ChangeContent) -> Summary | None:
    """None for a change that an earlier release stored."""
    if change.evidence is None:
        return None
    return summarize(change.evidence, f"{change.title}\n\n{change.body}", change.commit)


def summarize(evidence: Evidence, description: str = "", commit: str | None = None) -> Summary:
    """`description` is the model's title and body, and `commit` is one that holds the tree."""
    has_passed = evidence.status is EvidenceStatus.PASSED
    warnings = _about_description(description, has_passed) + _first(evidence.notes, _MAX_NOTES, "note", _sentence)
    tone, label, title = _verdict(evidence, has_notes=bool(warnings))
    details = _first(evidence.checks, _MAX_CHECKS, "command", _command) + _failed_before(evidence)
    details += _first(evidence.good_news, _MAX_GOOD_NEWS, "note", _sentence)
    verb = "Reported" if evidence.status is EvidenceStatus.NOT_RUN else "Run"
    noun, name = ("commit", commit) if commit else ("tree", evidence.tree)
    footer = (f"{verb} by Signalbox, with no model, on {noun} ", Code(name[:12]), ".")
    return Summary(tone, label, title, _headline(evidence), tuple(warnings), tuple(details), footer)


def as_markdown(summary: Summary) -> str:
    """One of GitHub's alerts, whose syntax `defuse` breaks in everyone else's text."""
    kind = {Tone.PASS: "TIP", Tone.WARNING: "WARNING", Tone.FAILURE: "CAUTION"}[summary.tone]
    headline, footer = _markdown(summary.headline), _markdown(summary.footer)
    items = [f"- {_markdown(line)}" for line in (*summary.warnings, *summary.details)]
    lines = [f"[!{kind}]", f"**{summary.title}.** {headline}", "", *items, *([""] if items else []), footer]
    return "\n".join(f"> {line}".rstrip() for line in lines)


def without_report(text: str) -> str:
    """Takes out what `as_markdown` wrote. GitHub's editor may have changed its line ends."""
    return _REPORT.sub("", text, count=1)


def as_text(line: Line) -> str:
    return "".join(f"`{part}`" if isinstance(part, Code) else part for part in line)


def _markdown(line: Line) -> str:
    # A line that starts "1. " would be a list.
    return re.sub(r"^(\d+)([.)](?: |$))", r"\1\\\2", "".join(code_span(x) if isinstance(x, Code) else x for x in line))


def _verdict(evidence: Evidence, *, has_notes: bool) -> tuple[Tone, str, str]:
    match evidence.status:
        case EvidenceStatus.PASSED if evidence.has_fewer_tests:
            return Tone.WARNING, "fewer tests", "Checks passed, but fewer tests ran"
        case EvidenceStatus.PASSED if has_notes:
            return Tone.WARNING, "read the notes", "Checks passed, but read the notes"
        case EvidenceStatus.PASSED:
            return Tone.PASS, "checks passed", "Checks passed"
        case EvidenceStatus.FAILED:
            return Tone.FAILURE, "checks failed", "Checks failed"
        case EvidenceStatus.ALREADY_FAILING:
            return Tone.WARNING, "already failing", "Checks were already failing"
        case EvidenceStatus.TIMED_OUT:
            return Tone.WARNING, "timed out", "Checks timed out"
        case EvidenceStatus.NOT_RUN:
            return Tone.WARNING, "not checked", "No checks ran"


def _headline(evidence: Evidence) -> Line:
    by_runner: dict[str, list[CheckResult]] = {}
    for check in evidence.checks:
        if check.passed is not None:
            by_runner.setdefault(one_line(check.runner or "Tests", 30), []).append(check)
    sentences = [
        f"{runner.replace('node:test', 'Node')}: {_counts(*checks)}."
        for runner, checks in list(by_runner.items())[:_MAX_CHECKS]
    ]
    if evidence.reason:
        sentences.append(one_line(evidence.reason, _SENTENCE_CHARS))
    elif not by_runner:
        sentences.append("No single tests were reported, so only exit codes were read.")
    if count := evidence.fail_before:
        edited = evidence.fail_before_edited
        noun = "edited test" if edited == count else "new or edited test" if edited else "new test"
        sentences.append(f"{counted(count, noun)} {'fails' if count == 1 else 'fail'} without this change.")
    elif count == 0 and evidence.status is EvidenceStatus.PASSED:
        sentences.append("No new test fails without this change.")
    return tuple(part for sentence in sentences for part in (" ", *_sentence(sentence)))[1:]


def _counts(*checks: CheckResult) -> str:
    totals = {word: sum(getattr(check, word) or 0 for check in checks) for word in ("failed", "passed", "skipped")}
    return ", ".join(f"{total:,} {word}" for word, total in totals.items() if total) or "no tests"


def _command(check: CheckResult) -> Line:
    ending = "stopped at a limit" if check.exit_code is None else f"exit code {check.exit_code}"
    seconds = f"{max(check.seconds, 0.1):,.{1 if check.seconds < 10 else 0}f} s"
    return _code(check.command), f": {ending} after {seconds}"


def _failed_before(evidence: Evidence) -> list[Line]:
    names = evidence.fail_before_names[:_MAX_NAMES]
    if not names:
        return []
    rest = (evidence.fail_before or 0) - len(names)
    listed = [part for name in names for part in (", ", _code(name))][1:]
    return [("Failing without this change: ", *listed, f" and {rest:,} more" if rest > 0 else "")]


def _first(items: Sequence[T], shown: int, noun: str, word: Callable[[T], Line]) -> list[Line]:
    rest = [(f"And {counted(len(items) - shown, f'more {noun}')}.",)] if len(items) > shown else []
    return [*map(word, items[:shown]), *rest]


def _about_description(description: str, has_passed: bool) -> list[Line]:
    """Only a courtesy, since wording can evade it. What cannot be imitated is the block's form and position."""
    # Some characters stand for a whole phrase, and none of those is in English.
    forms = {ord(each): unicodedata.normalize("NFKC", each)[:4] for each in set(description)}
    visible = description.translate(forms | {each: "" for each in forms if unicodedata.category(chr(each)) == "Cf"})
    text = re.sub(r"[*_`\\]", "", visible).casefold()
    lines: list[Line] = []
    if _IMITATION.search(text):
        lines.append(("The description imitates this report. Only this one comes from Signalbox.",))
    clauses = re.split(r"[.,;!]\s|\n", text)
    if not has_passed and any(_CLAIM.search(each) and not _DENIAL.search(each) for each in clauses):
        lines.append(("The description says that tests pass. Signalbox's own checks do not show that.",))
    return lines


def _sentence(text: str) -> Line:
    """Names are in backticks, but a name can hold a backtick, so the words between them are not trusted either."""
    parts: list[str] = []
    for name, word, space in re.findall(r"`([^`]+)(?:`|$)|([^ `]+|`)|( )", _bounded(text, _SENTENCE_CHARS)):
        is_plain = space or (_PLAIN_WORD.fullmatch(word) and not _LONG_HEX.search(word))
        is_plain = is_plain or (parts and isinstance(parts[-1], Code) and re.fullmatch(r"\)?[.,;:]?", word or "-"))
        if not is_plain and parts and isinstance(parts[-1], Code):
            parts[-1] = Code(parts[-1] + (name or word))  # two spans that touch would run their marks together
        elif (name or word).strip() or space:
            parts.append(word or space if is_plain else Code(name or word))
    return tuple(parts)


def _code(text: str) -> Code:
    return Code(_bounded(text, _NAME_CHARS) or "?")


def _bounded(text: str, limit: int) -> str:
    return one_line(printable(redact(text)), limit)
