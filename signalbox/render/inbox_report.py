"""The inbox and the digest in a terminal. All of it goes through `say`, which spells out escape sequences."""

from collections.abc import Sequence
from datetime import timedelta

from adapters import clock
from adapters.text import counted, duration, one_line
from router.messages.attention import Links
from router.messages.evidence import as_text, summarize
from signalbox.config.model import Config
from signalbox.render.display import TONE_COLOURS, say, say_indented
from tickets.models.tables import Pause
from tickets.reports.attention import Page
from tickets.reports.attention_items import AttentionItem, Kind
from tickets.reports.daily_digest import DigestEntry, DigestReport

_TEXT_CHARS = 400


def print_inbox(page: Page, pause: Pause | None, flags: str, config: Config) -> None:
    """`flags` is added to each command, so that it acts on the same ledger when it is pasted."""
    _print_pause(pause.by if pause else None, pause.why if pause else None)
    if not page.total:
        say("Nothing needs you.")
        return
    say(f"{counted(page.total, 'thing')} {'needs' if page.total == 1 else 'need'} you.", "bold")
    alarms = page.counts[Kind.ALARM]
    _print_items(
        "Decisions", [each for each in page.items if each.kind is not Kind.ALARM], page.total - alarms, flags, config
    )
    _print_items("Alarms", [each for each in page.items if each.kind is Kind.ALARM], alarms, flags, config)


def print_digest(account: DigestReport, flags: str, config: Config) -> None:
    start, counts = account.since.astimezone(), account.counts
    _print_pause(account.paused_by, account.pause_reason)
    say(f"Since {start:%A} {start.day} {start:%B, %H:%M}: {account.headline}.", "bold")
    _print_items("Decisions", account.decisions, counts["decisions"], flags, config)
    _print_items("Alarms", account.alarms, counts["alarms"], flags, config)
    _print_entries("Finished", account.finished, counts["finished"])
    _print_entries("Failures", account.failures, counts["failures"])
    say("\nSpend", "bold")
    say(account.spend_line if account.spend.calls else "No model was called.", indent=2)


def _print_pause(by: str | None, why: str | None) -> None:
    if by:
        say(
            f"Paused by {by}{f' ({why})' if why else ''}: nothing is done or sent until `signalbox unpause`.\n",
            "yellow",
        )


def _print_items(heading: str, items: Sequence[AttentionItem], total: int, flags: str, config: Config) -> None:
    if total:
        say(f"\n{heading} ({total:,})", "bold")
    for item in items:
        waited = duration((clock.now() - item.since).total_seconds())
        say(
            f"\n{item.ticket or item.id}  {item.headline}", "yellow" if item.kind is not Kind.ALARM else "red", indent=2
        )
        about = (
            item.title,
            config.called(item.requester or ""),
            item.thread and (Links(config.github.git_root, console=None).thread(item.thread) or item.thread),
            f"{waited}, overdue" if item.is_overdue else waited,
        )
        say(" · ".join(one_line(each, 200) for each in about if each), "dim", indent=4)
        if item.evidence:
            summary = summarize(item.evidence)
            say_indented(f"{summary.sign} {summary.title}. {as_text(summary.headline)}", TONE_COLOURS[summary.tone], 4)
        if item.text:
            # Marked, and on one line, so that nobody's text can pass for a command to paste.
            say(f"> {one_line(item.text, _TEXT_CHARS)}", indent=4)
        for remark in item.remarks:
            say(f"> {config.called(remark['author'])} has since written: {remark['text']}", "yellow", indent=4)
        reading = [f"signalbox show {item.ticket}"] if item.kind is Kind.GATE else []
        for command in (*reading, *(action.command for action in item.actions)):
            say(f"{command}{flags}", "cyan", indent=4)
    _print_rest(total - len(items))


def _print_entries(heading: str, entries: Sequence[DigestEntry], total: int) -> None:
    if total:
        say(f"\n{heading} ({total:,})", "bold")
    for entry in entries:
        is_this_week = clock.now() - entry.at < timedelta(days=6)
        when = entry.at.astimezone().strftime("%a %H:%M" if is_this_week else "%Y-%m-%d")
        name = f"{when}  " + (f"{entry.ticket}  " if entry.ticket else "")
        say(f"{name}{one_line(entry.title, 80)} · {one_line(entry.outcome, 200)}", indent=2)
    _print_rest(total - len(entries))


def _print_rest(count: int) -> None:
    if count > 0:
        say(f"and {count:,} more; --limit shows them", "dim", indent=2)
