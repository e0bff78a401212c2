"""Prints the findings. They quote other services, so every text is redacted and escaped."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from rich.text import Text

from adapters.redaction import redact
from adapters.text import counted, one_line, printable
from signalbox.doctor.findings import Finding, Status
from signalbox.render.display import console, say

_MARKS = {
    Status.OK: ("ok", "green"),
    Status.WARNING: ("warn", "yellow"),
    Status.FAILED: ("FAIL", "bold red"),
    Status.SKIPPED: ("skip", "dim"),
}
_TITLES = {"signalbox": "Signalbox", "github": "GitHub", "slack": "Slack"}
_MAX_CHARS = 1000
_NAME_WIDTH = 22


def as_json(findings: Sequence[Finding]) -> list[dict[str, object]]:
    return [
        {
            "section": each.section,
            "check": _clean(each.check),
            "status": each.verdict.status,
            "detail": _clean(each.verdict.detail),
            "fix": each.verdict.fix and _clean(each.verdict.fix),
            **({"log": printable(redact(each.verdict.log))} if each.verdict.log else {}),
            **each.verdict.data,
        }
        for each in findings
    ]


def print_findings(findings: Sequence[Finding]) -> None:
    width = min(max(len(each.check) for each in findings), _NAME_WIDTH)
    for section, members in groupby(findings, lambda each: each.section):
        say(_TITLES[section], "bold")
        for finding in members:
            _print_finding(finding, width)
        say()
    counts = Counter(each.verdict.status for each in findings)
    if not counts[Status.FAILED]:
        caveat = f", with {counted(counts[Status.WARNING], 'warning')}" if counts[Status.WARNING] else ""
        say(f"{counted(counts[Status.OK], 'check')} passed{caveat}.")


def failure_line(findings: Sequence[Finding]) -> str | None:
    names = [
        each.check if each.section == "signalbox" else f"{_TITLES[each.section]} {each.check}"
        for each in findings
        if each.has_failed
    ]
    return f"{counted(len(names), 'check')} failed ({', '.join(names)}); see each one's fix" if names else None


def _print_finding(finding: Finding, width: int) -> None:
    terminal, verdict = console(), finding.verdict
    mark, colour = _MARKS[verdict.status]
    name = f"  {_clean(finding.check):{width}}  "
    margin = " " * (len("  FAIL") + width + 4)

    def wrapped(text: str, first_margin: int) -> str:
        # A link or a variable's name is never broken, so that it can be copied.
        lines = textwrap.wrap(
            _clean(text),
            max(terminal.width, len(margin) + 30),
            initial_indent=" " * first_margin,
            subsequent_indent=margin,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return "\n".join(lines).lstrip()

    head = Text.assemble((f"  {mark:4}", colour), name)
    terminal.print(head + Text(wrapped(verdict.detail, len(head))), soft_wrap=True)
    if verdict.log:
        terminal.print(Text(textwrap.indent(printable(redact(verdict.log)), "        | "), "dim"), soft_wrap=True)
    if verdict.fix:
        terminal.print(Text(margin + wrapped(f"Fix: {verdict.fix}", len(margin)), "cyan"), soft_wrap=True)


def _clean(text: str) -> str:
    return printable(one_line(redact(text), _MAX_CHARS))
