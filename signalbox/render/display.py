"""Printing to the terminal. Other people's text is always text: never markup, never an escape sequence."""

import json
import re
from collections.abc import Sequence
from datetime import datetime

from rich.cells import chop_cells
from rich.console import Console
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from adapters.text import counted, one_line, printable
from router.messages.evidence import Code, Line, Summary, Tone, summarize
from rules.policy import Policy
from tickets.budgets.spend import Spend
from tickets.models.records import Evidence
from tickets.reports.json_output import Report

_COLOURS = {
    **dict.fromkeys(("opened", "done", "approved", "sent"), "green"),
    **dict.fromkeys(("pending", "triage", "waiting", "unknown"), "yellow"),
    **dict.fromkeys(("parked", "failed", "rejected", "expired"), "red"),
    **dict.fromkeys(("dropped", "duplicate", "ignored", "cancelled", "unrequested", "superseded"), "dim"),
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
TONE_COLOURS = {Tone.PASS: "green", Tone.WARNING: "yellow", Tone.FAILURE: "red"}
_MARGIN = "  │ "
# Off a terminal nothing wraps, so that one row is one line for grep.
_UNWRAPPED = 10_000


def console() -> Console:
    plain = Console(highlight=False, markup=False, emoji=False)
    if not plain.is_terminal:
        plain.width = _UNWRAPPED
    return plain


def say(text: str = "", style: str = "", *, indent: int = 0) -> None:
    lines = printable(text).split("\n")
    output = console()
    whole = "\n".join(f"{' ' * indent}{line}".rstrip() for line in lines).expandtabs()
    output.print(Segments([Segment(whole, output.get_style(style)), Segment.line()]), soft_wrap=True)


def quote(text: str, style: str = "") -> None:
    """A model's or a repository's words, behind a margin, so that they cannot pass for Signalbox's own."""
    _print_behind(Text(_MARGIN, "dim"), [Text(line, style) for line in printable(text).split("\n")])


def print_answer(text: str) -> None:
    """A program that reads it gets it with no margin, unless it has the kind of mark that evidence has."""
    if console().is_terminal or re.search("[\u2580-\u259f]", text):
        quote(text)
    else:
        say(text)


def say_indented(text: str, style: str = "", indent: int = 2) -> None:
    """Signalbox's own words, with others' in them. No part of them reaches the column where evidence starts."""
    _print_behind(Text(" " * indent), [Text(line, style) for line in printable(text).split("\n")])


def _print_behind(margin: Text, lines: Sequence[Text], *, are_words: bool = True) -> None:
    """Wraps the lines itself: where the terminal wrapped one, its rest would start with no margin."""
    output = console()
    width = max(output.width - margin.cell_len, 10)
    start = Segment(margin.plain, output.get_style(margin.style))
    blank = Segment(margin.plain.rstrip(), start.style)
    shown: list[Segment] = []  # to print one Text of many lines takes ten times as long
    for line in lines:
        if line.cell_len <= width and "\t" not in line.plain and "\n" not in line.plain:
            rows = [line]
        elif are_words:
            rows = list(line.wrap(output, width, overflow="fold", tab_size=4))
        else:
            rows = [Text(row, line.style) for row in chop_cells(line.plain.expandtabs(4), width) or [""]]
        for row in rows:
            row.rstrip()
            words = row.render(output) if row.spans else [Segment(row.plain, output.get_style(row.style))]
            shown += [start if row else blank, *words, Segment.line()]
    output.print(Segments(shown), soft_wrap=True)


def print_evidence(summary: Summary) -> None:
    colour = TONE_COLOURS[summary.tone]
    lines = [
        Text.assemble((f"{summary.sign} {summary.title}. ", f"bold {colour}"), _styled(summary.headline, "bold")),
        *(_styled(("- ", *line), "yellow") for line in summary.warnings),
        *(_styled(("- ", *line), "") for line in summary.details),
        _styled(summary.footer, "dim"),
    ]
    say()
    _print_behind(Text("█ ", colour), lines)


def _styled(line: Line, style: str) -> Text:
    return Text.assemble(*((part, "cyan" if isinstance(part, Code) else "") for part in line), style=style)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_events(reports: Sequence[Report]) -> None:
    rows = [
        (
            each["id"],
            each["kind"],
            each["sender"],
            (each["thread"] or "").removeprefix("github:"),
            coloured(each["decision"], " (observed)" if each["observed"] and each["received_at"] else ""),
            each["ticket"],
            each["reason"],
        )
        for each in reports
    ]
    print_table(("Event", "Kind", "Sender", "Thread", "Decision", "Ticket", "Reason"), rows)


def print_tickets(reports: Sequence[Report], policy: Policy) -> None:
    rows = [
        (
            each["id"],
            coloured(each["state"]),
            each["scope"],
            policy.called(each["requester"]),
            each["title"],
            each["detail"],
        )
        for each in reports
    ]
    print_table(("Ticket", "State", "Scope", "Requester", "Title", "Detail"), rows)


def print_facts(rows: Sequence[Sequence[str]]) -> None:
    print_table(("Fact", "Repository", "Confidence", "Source", "Text"), rows)


def print_ticket(report: Report, policy: Policy) -> None:
    usage = report["usage"]
    say(f"{report['id']}  {report['title']}", "bold")
    facts = {
        "State": coloured(report["state"], f": {report['detail']}" if report["detail"] else ""),
        "Requester": policy.called(report["requester"]),
        "Thread": report["thread"],
        "Mandate": f"scope {report['scope']}" + (f", rule {report['rule']}" if report["rule"] else ""),
        "Repository": report["repo"],
        "Linked": ", ".join(f"{each['id']} ({each['repo'] or 'no repository'})" for each in report["linked"]),
        "Branch": report["branch"],
        "Pull request": report["pull_request"] and f"#{report['pull_request']}",
        **{f"{name.capitalize()} gate": _gate_line(gate, policy) for name, gate in report["gates"].items()},
        "Usage": f"{counted(usage['calls'], 'model call')}, "
        f"{usage['input_tokens']:,} tokens in, {usage['output_tokens']:,} out; {_money(usage)}",
    }
    print_table((), [row for row in facts.items() if row[1]])
    pending = report["pending"]
    if report["evidence"] and not (pending and pending.get("evidence")):
        print_evidence(summarize(Evidence.model_validate(report["evidence"])))
    if unsent := [row for row in report["outbox"] if row["state"] not in ("sent", "withdrawn")]:
        say("\nNot delivered", "bold")
        print_table((), [(row["kind"], coloured(row["state"]), row["error"]) for row in unsent])
    if report["artifacts"]:
        say("\nArtifacts", "bold")
        print_artifacts(report["artifacts"])
    if report["images"]:
        say("\nImages", "bold")
        print_table((), [(each["name"], f"{each['width']}x{each['height']}") for each in report["images"]])
    print_audit(report["audit"])
    if "transcript" in report:
        say("\nTranscript", "bold")
        for message in report["transcript"]:
            say(message.get("name", message["role"]), "cyan")
            calls = [f"{call['name']} {call['arguments']}" for call in message.get("calls", ())]
            images = [f"[{image_line(image)}]" for image in message.get("images", ())]
            quote("\n".join([message["text"], *calls, *images]).strip())


def image_line(image: Report) -> str:
    return f"image: {image['name']}, {image['width']}x{image['height']}"


def print_artifacts(reports: Sequence[Report]) -> None:
    print_table((), [(each["name"], counted(each["bytes"], "byte"), each.get("path")) for each in reports])


def print_audit(entries: Sequence[Report]) -> None:
    say("\nAudit trail", "bold")
    rows = [
        (
            datetime.fromisoformat(entry["at"]).astimezone().strftime("%m-%d %H:%M:%S"),
            entry["actor"],
            entry["action"],
            ", ".join(f"{name}: {_short(value)}" for name, value in entry["details"].items()),
        )
        for entry in entries
    ]
    print_table((), rows)


def print_diff(diff: str) -> None:
    lines = [Text(line, _DIFF_COLOURS.get(line[:1], "")) for line in printable(diff).split("\n")]
    _print_behind(Text(_MARGIN, "dim"), lines, are_words=False)


def _short(value: str) -> str:
    is_commit = len(value) == 40 and not value.strip("0123456789abcdef")
    return value[:12] if is_commit else one_line(value, 300)


def _gate_line(gate: Report, policy: Policy) -> Text:
    by = f" by {policy.called(gate['approved_by'])}" if gate["approved_by"] else ""
    return coloured(gate["state"], by + (f" ({gate['digest']})" if gate["digest"] else ""))


def coloured(word: str, rest: str = "") -> Text:
    return Text.assemble((word, _COLOURS.get(word, "")), printable(rest))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    table = Table(box=None, show_header=bool(headings), pad_edge=False)
    for column in range(len(rows[0]) if rows else 0):
        table.add_column(headings[column] if headings else "", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(_cell(cell)) for cell in row))
    output = console()
    with output.capture() as captured:
        output.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def _cell(value: object) -> str:
    return printable(" ".join(str(value or "").split("\n")))


def _money(usage: Report) -> str:
    priced = usage["calls"] - usage["unpriced_calls"]
    return Spend(usage["calls"], priced_calls=priced, known_usd=usage["known_usd"]).money
